"""The backend for the Anthropic Messages API, with structured output."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm.base import MAX_OUTPUT_TOKENS, SYSTEM, Backend, BackendFailure, Reply, api_key, sdk_failures

_UNFINISHED: dict[str | None, str] = {
    "refusal": "the model refused to answer",
    "max_tokens": f"the answer was cut off at {MAX_OUTPUT_TOKENS:,} tokens",
}


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    import anthropic

    key, url = api_key(settings), settings.base_url or None
    with sdk_failures(anthropic, settings):
        with anthropic.Anthropic(api_key=key, base_url=url, timeout=settings.timeout, max_retries=0) as client:
            message = client.messages.create(
                model=settings.model,
                max_tokens=MAX_OUTPUT_TOKENS,
                system=SYSTEM,
                messages=[{"role": "user", "content": prompt}],
                # The API takes only part of JSON Schema; this moves the rest into descriptions.
                output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}},
            )
        text = "".join(block.text for block in message.content if block.type == "text")
        reply = Reply(text, message.usage.input_tokens, message.usage.output_tokens)
    if message.stop_reason in _UNFINISHED:  # Asking again would end in the same way.
        raise BackendFailure("request", _UNFINISHED[message.stop_reason], reply)
    return reply


BACKEND = Backend("claude-sonnet-5-6", "ANTHROPIC_API_KEY", _complete, package="anthropic")
