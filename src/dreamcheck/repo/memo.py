"""Records what each answer about the repo was worked out from, so that a later run can tell whether it still holds.

Three decorators mark the functions that take part. The first argument of each is the view or one of its parts, and the
others are strings, numbers or booleans. Callers share a result, and must not change it.

- `observed` looks at the disk. Every run calls it again.
- `kept` derives a small answer from other marked functions. It is stored, and is worked out again only if one of their
  answers has changed. If it then comes out the same, whatever rests on it still holds.
- `shared` derives something that is too large to store, or holds text of the code. It is worked out once in a run.

A function that has no mark is simply part of its caller, so leaving a mark out costs only time. But the view and its
parts must keep no answer in another way, such as `cached_property`, since later callers would rest on nothing.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from dreamcheck.errors import Notices
from dreamcheck.repo.cachefiles import CacheFiles
from dreamcheck.text import digest

F = TypeVar("F", bound=Callable[..., Any])
Parts = dict[str, Callable[[], Any]]  # What makes the first argument of a marked function, by the name of its class.
_Convert = Callable[[Any], Any]

_encode = json.JSONEncoder(separators=(",", ":"), default=partial(msgspec.to_builtins, order="sorted")).encode
_QUESTIONS: dict[str, tuple[Callable[..., Any], str]] = {}  # Observed and kept functions, and whose they are.


class Trace(NamedTuple):
    inputs: dict[str, str]  # The questions that were asked, in order, each with the digest of its answer.
    notices: list[str]


class Answer(msgspec.Struct, array_like=True):
    value: str  # JSON, with the notices that came with it.
    digest: str
    inputs: dict[str, str]


class _TracedNotices(Notices):
    """Makes a notice part of the answer that is being worked out, so that it is repeated with that."""

    def __init__(self, include: Callable[[Trace], None]) -> None:
        self._include = include

    def add(self, message: object) -> None:
        self._include(Trace({}, [str(message)]))


class Memo:
    """One run's answers, and those of earlier runs."""

    def __init__(self, files: CacheFiles, notices: Notices, parts: Parts) -> None:
        self.files, self.parts, self.notices = files, parts, _TracedNotices(self._include)
        self._traces = [Trace({}, notices)]
        self._results: dict[tuple[object, ...], tuple[Any, Trace]] = {}
        self._digests: dict[str, str] = {}  # Of the answers that are known to hold now.
        self.is_changed = False

    @cached_property
    def answers(self) -> dict[str, Answer]:
        return self.files.load("answers", dict[str, Answer]) or {}

    def _include(self, trace: Trace) -> None:
        inputs, notices = self._traces[-1]
        inputs.update(trace.inputs)
        if trace.notices:
            notices += [notice for notice in trace.notices if notice not in notices]

    @contextmanager
    def apart(self) -> Iterator[Trace]:
        """Yields the trace of a block. The answer that is being worked out does not come to rest on what it asks."""
        self._traces.append(Trace({}, []))
        try:
            yield self._traces[-1]
        finally:
            self._traces.pop()

    def once(self, call: tuple[object, ...], compute: Callable[[], Any]) -> Any:
        """Returns the result of a call, which is made once. Each caller comes to rest on all that it asked."""
        if call not in self._results:
            with self.apart() as trace:
                self._results[call] = compute(), trace
        value, trace = self._results[call]
        self._include(trace)
        return value

    def observe(self, key: str, compute: Callable[[], Any]) -> Any:
        with self.apart() as trace:
            value = compute()
        self._digests[key] = digest(_encode([trace.notices, value]))
        self._include(Trace({key: self._digests[key]}, trace.notices))
        return value

    def keep(self, key: str, compute: Callable[[], Any], restore: _Convert, store: _Convert = lambda v: v) -> Any:
        """Returns the stored answer to a question if it still holds, or else works it out and stores it."""
        if self.holds(key):
            notices, stored = json.loads(self.answers[key].value)
            value = restore(stored)
        else:
            with self.apart() as (inputs, notices):
                value = compute()
            text = _encode([notices, store(value)])
            self.answers[key], self.is_changed = Answer(text, digest(text), inputs), True
        self._digests[key] = self.answers[key].digest
        self._include(Trace({key: self._digests[key]}, notices))
        return value

    def holds(self, key: str) -> bool:
        """Tells whether an answer is stored, and all that it rests on is as it was."""
        answer = self.answers.get(key)
        if answer and key not in self._digests and all(self._now(k) == was for k, was in answer.inputs.items()):
            self._digests[key] = answer.digest
        return answer is not None and key in self._digests

    def _now(self, key: str) -> str:
        """Returns the digest of a question's present answer."""
        if key not in self._digests and not self.holds(key):
            name, *arguments = json.loads(key)
            question, owner = _QUESTIONS[name]
            with self.apart():
                question(self.parts[owner](), *arguments)
        return self._digests[key]

    def save(self, roots: list[str]) -> None:
        """Stores these answers, with all that they rest on."""
        reached: dict[str, Answer] = {}
        pending = list(roots)
        while pending:
            key = pending.pop()
            if key in self.answers and key not in reached:
                reached[key] = self.answers[key]
                pending += reached[key].inputs
        self.files.save("answers", reached)


def _marked(function: F, answer: Callable[[Memo, str, Callable[[], Any]], Any]) -> F:
    name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
    first = function.__annotations__.get(function.__code__.co_varnames[0])
    owner = first.__name__ if first else function.__qualname__.partition(".")[0]

    @wraps(function)
    def ask(part: Any, *arguments: object) -> Any:
        def work_out() -> Any:
            return answer(part.memo, _encode([name, *arguments]), partial(function, part, *arguments))

        return part.memo.once((name, *arguments), work_out)

    _QUESTIONS[name] = ask, owner
    return cast(F, ask)


def observed(function: F) -> F:
    return _marked(function, Memo.observe)


def kept(function: F) -> F:
    restore = partial(msgspec.convert, type=function.__annotations__["return"])
    return _marked(function, lambda memo, key, compute: memo.keep(key, compute, restore))


def shared(function: F) -> F:
    return _marked(function, lambda memo, key, compute: compute())
