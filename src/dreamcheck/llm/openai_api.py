"""Any server that speaks OpenAI's chat completions: OpenAI, OpenRouter, Ollama, llama.cpp."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm.base import (
    MOST_OUTPUT_TOKENS,
    SYSTEM,
    Backend,
    Failure,
    Reply,
    api_key,
    class_of,
    missing_package,
    timed_out,
)

_MOST_REPETITIONS = 1000


def _for_a_grammar(schema: Any) -> Any:
    """Without long limits, for which llama.cpp drops the whole schema and tells only its log. Code checks them."""
    if isinstance(schema, list):
        return [_for_a_grammar(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _for_a_grammar(value)
        for key, value in schema.items()
        if not (key in ("maxLength", "maxItems") and isinstance(value, int) and value > _MOST_REPETITIONS)
    }


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    try:
        import openai
    except ImportError as error:
        raise missing_package("openai") from error
    if not settings.model:
        raise Failure("setup", "backend.model is not set")
    if not api_key(settings) and not settings.base_url:
        raise Failure("auth", f"neither {settings.api_key_env} nor backend.base_url is set")
    try:
        # A local server needs no key, but the SDK wants one.
        with openai.OpenAI(
            api_key=api_key(settings) or "none",
            base_url=settings.base_url or None,
            timeout=settings.timeout,
            max_retries=0,
        ) as client:
            completion = client.chat.completions.create(
                model=settings.model,
                max_completion_tokens=MOST_OUTPUT_TOKENS,
                messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "schema": _for_a_grammar(schema)},
                },
            )
        usage, text = completion.usage, completion.choices[0].message.content or ""
        return (
            Reply(text, usage.prompt_tokens, usage.completion_tokens, getattr(usage, "cost", None))
            if usage
            else Reply(text)
        )
    except openai.APITimeoutError as error:
        raise timed_out(settings) from error
    except openai.APIStatusError as error:
        raise Failure(class_of(error.status_code), error.message) from error
    except openai.APIError as error:
        raise Failure("connection", error.message) from error
    except (
        AttributeError,
        IndexError,
        TypeError,
        ValueError,
    ) as error:  # The SDK does not validate what a server sends.
        raise Failure("invalid_reply", "the server's answer is not a completion") from error


BACKEND = Backend("", "OPENAI_API_KEY", _complete)
