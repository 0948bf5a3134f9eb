"""The backend for the Anthropic Messages API, with structured output."""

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


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    try:
        import anthropic
    except ImportError as error:
        raise missing_package("anthropic") from error
    if not api_key(settings):
        raise BackendFailure("auth", f"{settings.api_key_env} is not set")
    try:
        with anthropic.Anthropic(
            api_key=api_key(settings), base_url=settings.base_url or None, timeout=settings.timeout, max_retries=0
        ) as client:
            message = client.messages.create(
                model=settings.model,
                max_tokens=MAX_OUTPUT_TOKENS,
                system=SYSTEM,
                messages=[{"role": "user", "content": prompt}],
                # The API takes only part of JSON Schema; this moves the rest into descriptions.
                output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}},
            )
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(text, message.usage.input_tokens, message.usage.output_tokens)
    except anthropic.APITimeoutError as error:
        raise timed_out(settings) from error
    except anthropic.APIStatusError as error:
        raise BackendFailure(classify_status(error.status_code), error.message) from error
    except anthropic.APIError as error:
        raise BackendFailure("connection", error.message) from error
    except (AttributeError, TypeError, ValueError) as error:  # The SDK does not validate what a server sends.
        raise BackendFailure("invalid_reply", "the server's answer is not a message") from error


BACKEND = Backend("claude-sonnet-5-6", "ANTHROPIC_API_KEY", _complete, package="anthropic")
