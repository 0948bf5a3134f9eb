"""Calls a backend, with a cap on calls, bounded retries and a validated answer.

Each call gets a row in a ledger, with its tokens and cost but without its prompt or reply.
"""

import re
import time
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from dreamcheck import clock, config
from dreamcheck.db.database import Database
from dreamcheck.llm import anthropic_api, claude_cli, openai_api
from dreamcheck.llm.base import BackendFailure, Reply
from dreamcheck.text import load_json

BACKENDS = {"claude": claude_cli.BACKEND, "anthropic": anthropic_api.BACKEND, "openai": openai_api.BACKEND}

Answer = TypeVar("Answer")

_TRANSIENT = ("rate_limit", "server", "connection", "timeout")


class ModelCall(Struct):
    """One row of the ledger."""

    at: str
    backend: str
    model: str
    task: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float
    outcome: str  # `ok`, a failure's class, or how far an interrupted call got: `sent` or `received`.


_COLUMNS = ModelCall.__struct_fields__


def logged_calls(db: Database) -> list[ModelCall]:
    """Returns the project's calls, newest first."""
    sql = f"SELECT {', '.join(_COLUMNS)} FROM model_calls WHERE project = :project ORDER BY seq DESC"
    return [ModelCall(*row) for row in db.run(sql)]


def schema_of(answer: type) -> dict[str, Any]:
    """Returns an answer's JSON schema with the object itself at the root, as model APIs require."""
    _, parts = msgspec.json.schema_components([answer])
    root: dict[str, Any] = parts.pop(answer.__name__)
    return root | {"$defs": parts} if parts else root


def settings_for(settings: config.BackendSettings, name: str) -> config.BackendSettings:
    """Returns the settings for a backend by name. The model, address and key of one are never sent to another."""
    if settings.name not in (name, "none"):
        limits = {field: getattr(settings, field) for field in ("timeout", "retries", "max_calls")}
        settings = config.BackendSettings(**limits)
    model = settings.model or BACKENDS[name].default_model
    key_variable = settings.api_key_env or BACKENDS[name].key_variable
    return structs.replace(settings, name=name, model=model, api_key_env=key_variable)


class LlmClient:
    def __init__(self, settings: config.BackendSettings, db: Database) -> None:
        self._settings, self._db = settings, db
        self._calls = 0

    def ask(self, task: str, prompt: str, answer: type[Answer]) -> Answer:
        """Returns the model's answer. Raises BackendFailure once retrying is of no use."""
        attempt = 0
        while True:
            try:
                return self._ask_once(task, prompt, answer)
            except BackendFailure as failure:
                if attempt == self._settings.retries or failure.kind not in (*_TRANSIENT, "invalid_reply"):
                    raise
                if failure.kind in _TRANSIENT:
                    time.sleep(min(2**attempt, 20))
            attempt += 1

    def _ask_once(self, task: str, prompt: str, answer: type[Answer]) -> Answer:
        if self._calls == self._settings.max_calls:
            raise BackendFailure("cap", f"this run has made its {self._calls} calls (backend.max_calls)")
        self._calls += 1
        settings, start = self._settings, time.monotonic()
        row = self._add_row(task)
        try:
            reply = BACKENDS[settings.name].call(settings, prompt, schema_of(answer))
        except BackendFailure as failure:
            self._record(row, failure.spent, start, failure.kind)
            raise
        # The cost is recorded first, since reading the reply can fail.
        self._record(row, reply, start, "received")
        text = re.sub(r"\A\s*```\w*|```\s*\Z", "", reply.text)
        try:
            load_json(text)  # This rejects nesting that is too deep for msgspec to skip.
            value = msgspec.json.decode(text.encode(errors="replace"), type=answer)
        except ValueError as error:
            self._update_row(row, outcome="invalid_reply")
            raise BackendFailure("invalid_reply", str(error)) from error
        self._update_row(row, outcome="ok")
        return value

    def _add_row(self, task: str) -> int:
        """Records a call before it is sent, since a provider also bills an interrupted one."""
        call = ModelCall(clock.now(), self._settings.name, self._settings.model, task, 0, 0, None, 0, "sent")
        sql = f"INSERT INTO model_calls (project, {', '.join(_COLUMNS)}) VALUES (:project, :{', :'.join(_COLUMNS)})"
        return self._db.run(sql, **structs.asdict(call)).lastrowid or 0

    def _update_row(self, row: int, **values: object) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        self._db.run(f"UPDATE model_calls SET {assignments} WHERE seq = :row", row=row, **values)

    def _record(self, row: int, reply: Reply, start: float, outcome: str) -> None:
        settings, cost = self._settings, reply.cost_usd
        if cost is None and (settings.input_price or settings.output_price):
            cost = (reply.input_tokens * settings.input_price + reply.output_tokens * settings.output_price) / 1e6
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens, "cost_usd": cost}
        self._update_row(row, **usage, seconds=round(time.monotonic() - start, 2), outcome=outcome)
