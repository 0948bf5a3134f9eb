"""The backend for the Anthropic Messages API, with structured output."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm import base
from dreamcheck.llm.base import Backend, BackendFailure, Reply


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    try:
        import anthropic
    except ImportError as error:
        raise base.missing_package("anthropic") from error
    key, url = base.api_key(settings), settings.base_url or None
    if not key:
        raise BackendFailure("auth", f"{settings.api_key_env} is not set")
    with base.sdk_failures(anthropic, settings):
        with anthropic.Anthropic(api_key=key, base_url=url, timeout=settings.timeout, max_retries=0) as client:
            message = client.messages.create(
                model=settings.model,
                max_tokens=base.MAX_OUTPUT_TOKENS,
                system=base.SYSTEM,
                messages=[{"role": "user", "content": prompt}],
                # The API takes only part of JSON Schema; this moves the rest into descriptions.
                output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}},
            )
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(text, message.usage.input_tokens, message.usage.output_tokens)


BACKEND = Backend("claude-sonnet-5-6", "ANTHROPIC_API_KEY", _complete, package="anthropic")
