"""The backend for the Anthropic Messages API, with structured output."""

from typing import Any

from dreamcheck import config
from dreamcheck.llm import base
from dreamcheck.llm.base import Backend, Failure, Reply


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    try:
        import anthropic
    except ImportError as error:
        raise base.missing_package("anthropic") from error
    if not base.api_key(settings):
        raise Failure("auth", f"{settings.api_key_env} is not set")
    try:
        with anthropic.Anthropic(
            api_key=base.api_key(settings), base_url=settings.base_url or None, timeout=settings.timeout, max_retries=0
        ) as client:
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
    except anthropic.APITimeoutError as error:
        raise base.timed_out(settings) from error
    except anthropic.APIStatusError as error:
        raise Failure(base.classify_status(error.status_code), error.message) from error
    except anthropic.APIError as error:
        raise Failure("connection", error.message) from error
    except (AttributeError, TypeError, ValueError) as error:  # The SDK does not validate what a server sends.
        raise Failure("invalid_reply", "the server's answer is not a message") from error


BACKEND = Backend("claude-sonnet-5-6", "ANTHROPIC_API_KEY", _complete, package="anthropic")
