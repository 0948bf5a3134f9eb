"""Stores a struct as JSON, also if it holds a path that is not valid UTF-8, which msgspec cannot write or read."""

import json
from typing import TypeVar

import msgspec

Value = TypeVar("Value")


def encode(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace").decode()  # Python's escape of a surrogate is also JSON's.


def decode(text: str, kind: type[Value]) -> Value:
    return msgspec.convert(json.loads(text), kind) if "\\udc" in text else msgspec.json.decode(text, type=kind)
