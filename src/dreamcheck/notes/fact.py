"""One memory in one file, in the client's format, with our own fields under `metadata`."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from dreamcheck import clock, redact
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile

FORMAT = 1
FactType = Literal["user", "feedback", "project", "reference"]
TYPES: tuple[FactType, ...] = get_args(FactType)
PREFERENCES = ("user", "feedback")
Verdict = Literal["confirmed", "changed", "stale", "unverified"]
Checker = Literal["code", "user", "model"]

_WARNING = re.compile(r"\b(?:never|not|no|only|must|unless|except|warning|danger)\b|n['’]t\b", re.I)
_EXPLANATION = re.compile(r"\W*(?:why|how to apply|reason|related)\W*:", re.I)
_FOLLOWS_ON = re.compile(r"(?:it|this|that|because|otherwise|unless|except)\b", re.I)
_NAME_FILLERS = frozenset("a an the we i to is are it that of in on for and please here".split())


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    kind: Literal["user", "file", "commit", "error"]
    path: str = ""
    lines: str = ""
    commit: str = ""
    session: str = ""
    turn: str = ""
    at: str = ""
    quote: str = ""

    @property
    def source(self) -> str:
        """What it comes from. Two quotes from one session, file or commit are one source."""
        return self.path or self.commit or self.session

    @property
    def citation(self) -> str:
        if self.kind == "file":
            return f"{self.path}:{self.lines}" if self.lines else self.path
        return f"commit {self.commit[:7]}" if self.kind == "commit" else f"session {self.session[:8]}"


def _as_evidence(item: object) -> Evidence | None:
    try:
        return msgspec.convert(item, Evidence)
    except msgspec.ValidationError:
        return None


def _in_any_case(fields: object) -> dict[str, Any]:
    return {key.lower(): value for key, value in fields.items()} | fields if isinstance(fields, dict) else {}


@dataclass(frozen=True)
class Fact:
    note: Note

    @classmethod
    def of(cls, path: Path, file: TextFile) -> "Fact":
        """For a text that is not, or not yet, on disk."""
        return cls(Note.of(path, file, 0))

    @classmethod
    def stored(cls, path: Path, content: bytes) -> "Fact":
        """From the bytes that a journal or snapshot holds."""
        return cls.of(path, TextFile.decode(content))

    @property
    def path(self) -> Path:
        return self.note.path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """Clients have kept fields both at the top level and under `metadata`, and people write `Type:`."""
        fields = _in_any_case(self.note.header.fields)
        return fields | _in_any_case(fields.get("metadata"))

    def _raw(self, key: str) -> Any:
        return self._fields.get(key)

    def get(self, key: str) -> str:
        value = self._raw(key)
        return " ".join(value.split()) if isinstance(value, str) else ""

    def names(self, key: str) -> list[str]:
        """A field that holds a list, in YAML or with commas."""
        value = self._raw(key)
        items = value.strip("[]").split(",") if isinstance(value, str) else value if isinstance(value, list) else []
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]

    @property
    def description(self) -> str:
        return self.get("description")

    @property
    def type(self) -> str:
        return self.get("type").lower()

    @property
    def is_preference(self) -> bool:
        return self.type in PREFERENCES

    @cached_property
    def statement(self) -> str:
        """The first paragraph: what the fact says, before its reasons."""
        lead = next((block.text for block in self.note.blocks if block.kind == "text"), self.description)
        return redact.join_lines(re.split(r"\n\*\*(?:Why|How to apply)", lead)[0])

    @cached_property
    def points(self) -> list[tuple[int, str]]:
        """Each thing that the fact says, with its line: its sentences, without those that only explain."""
        found: list[tuple[int, str]] = []
        for line, sentence in self.note.sentences:
            if _EXPLANATION.match(sentence):
                break
            if not (found and _FOLLOWS_ON.match(sentence)):
                found.append((line, sentence))
        return found

    @cached_property
    def evidence(self) -> list[Evidence]:
        return [ours for item in self._evidence_items if (ours := _as_evidence(item))]

    @property
    def foreign_evidence(self) -> list[Any]:
        """What someone else keeps under the same key."""
        return [item for item in self._evidence_items if not _as_evidence(item)]

    @property
    def _evidence_items(self) -> list[Any]:
        items = self._raw("evidence")
        return items if isinstance(items, list) else [items] if items else []

    @property
    def stated_at(self) -> float | None:
        """When it was said or written, where the file records that."""
        said = [time for item in self.evidence if item.kind == "user" and (time := clock.parse(item.at))]
        return max(said) if said else clock.parse(self.get("modified"))

    @property
    def written_at(self) -> float:
        return clock.parse(self.get("modified")) or self.note.mtime


def stamp(checked_by: Checker | None, evidence: list[Evidence]) -> dict[str, Any]:
    """The `metadata` fields that say what was proved just now, and by whom. None removes a field."""
    return {
        "modified": clock.now(),
        "verdict": "confirmed" if checked_by else "unverified",
        "checked_by": checked_by,
        "evidence": msgspec.to_builtins(evidence) or None,
        "dreamcheck_format": FORMAT,
    }


def compose(name: str, description: str, metadata: dict[str, Any], body: str) -> str:
    fields = {"name": name, "description": description, "metadata": {k: v for k, v in metadata.items() if v}}
    return "\n".join(["---", *frontmatter.dump(fields), "---", "", body, ""])


def name_for(text: str) -> str:
    """A file name from the first telling words, in any script."""
    words = re.findall(r"[^\W_]+", re.sub(r"['’]|\[redacted:[\w-]+\]", "", text.lower()))
    name = "-".join([word for word in words if word not in _NAME_FILLERS][:6])[:48].strip("-")
    return name if is_name(name) else f"{name}-fact".lstrip("-")


def is_name(name: str) -> bool:
    """Whether a fact can take this file name on every platform, and not be taken for another note."""
    reserved = re.fullmatch(r"memory|claude|agents|con|prn|aux|nul|(?:com|lpt)\d", name, re.I)
    return bool(re.fullmatch(r"[^\W_][\w.-]*", name)) and len(name.encode()) <= 200 and not reserved


def warns(text: str) -> bool:
    return bool(_WARNING.search(text))


def description_for(text: str) -> str:
    """The index line's words: the first sentence, and every later one that warns. None is cut short."""
    found = [" ".join(sentence.split()) for _, sentence in markdown.sentences(text.strip().split("\n\n")[0])]
    whole = " ".join(found)
    return whole if len(whole) <= 140 else " ".join([found[0], *filter(warns, found[1:])])
