"""The backend for any server with OpenAI's chat completions: OpenAI, OpenRouter, Ollama, llama.cpp."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm.base import (
    MAX_OUTPUT_TOKENS,
    SYSTEM,
    Backend,
    BackendFailure,
    Reply,
    api_key,
    classify_status,
    missing_package,
    timed_out,
)

_MAX_SIZE_LIMIT = 1000


def _without_large_limits(schema: Any) -> Any:
    """Drops large size limits, for which llama.cpp silently ignores the whole schema. Validation checks them later."""
    if isinstance(schema, list):
        return [_without_large_limits(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_large_limits(value)
        for key, value in schema.items()
        if not (key in ("maxLength", "maxItems") and isinstance(value, int) and value > _MAX_SIZE_LIMIT)
    }


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    try:
        import openai
    except ImportError as error:
        raise missing_package("openai") from error
    if not settings.model:
        raise BackendFailure("setup", "backend.model is not set")
    if not api_key(settings) and not settings.base_url:
        raise BackendFailure("auth", f"neither {settings.api_key_env} nor backend.base_url is set")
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
                max_completion_tokens=MAX_OUTPUT_TOKENS,
                messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "schema": _without_large_limits(schema)},
                },
            )
        usage, text = completion.usage, completion.choices[0].message.content or ""
        if not usage:
            return Reply(text)
        return Reply(text, usage.prompt_tokens, usage.completion_tokens, getattr(usage, "cost", None))
    except openai.APITimeoutError as error:
        raise timed_out(settings) from error
    except openai.APIStatusError as error:
        raise BackendFailure(classify_status(error.status_code), error.message) from error
    except openai.APIError as error:
        raise BackendFailure("connection", error.message) from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:  # The SDK does not validate replies.
        raise BackendFailure("invalid_reply", "the server's answer is not a completion") from error


BACKEND = Backend("", "OPENAI_API_KEY", _complete, package="openai", has_local_servers=True)
