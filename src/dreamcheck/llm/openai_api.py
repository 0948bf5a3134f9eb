"""The backend for any server with OpenAI's chat completions: OpenAI, OpenRouter, Ollama, llama.cpp."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm.base import MAX_OUTPUT_TOKENS, SYSTEM, Backend, Reply, api_key, sdk_failures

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
    import openai

    key, url = api_key(settings), settings.base_url or None
    schema = _without_large_limits(schema)
    with sdk_failures(openai, settings):
        # A local server needs no key, but the SDK wants one.
        with openai.OpenAI(api_key=key or "none", base_url=url, timeout=settings.timeout, max_retries=0) as client:
            completion = client.chat.completions.create(
                model=settings.model,
                max_completion_tokens=MAX_OUTPUT_TOKENS,
                messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}],
                response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
            )
        usage, text = completion.usage, completion.choices[0].message.content or ""
        if not usage:
            return Reply(text)
        return Reply(text, usage.prompt_tokens, usage.completion_tokens, getattr(usage, "cost", None))


BACKEND = Backend("", "OPENAI_API_KEY", _complete, package="openai", has_local_servers=True)
