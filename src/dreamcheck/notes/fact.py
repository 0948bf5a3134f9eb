"""One memory in one file, in the client's format, with our own fields under `metadata`."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from dreamcheck import clock, redact, triggers
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile

FORMAT = 1
FactType = Literal["user", "feedback", "project", "reference"]
TYPES: tuple[FactType, ...] = get_args(FactType)
PREFERENCES = ("user", "feedback")
Verdict = Literal["confirmed", "changed", "stale", "unverified"]
EvidenceKind = Literal["user", "file", "commit", "error", "call", "agent"]
Checker = Literal["code", "user", "model"]

# A sentence that a shortened description must keep: "NEVER on prod."
_WARNING = re.compile(r"\b(?:never|not|no|only|must|unless|except|warning|danger)\b|n['’]t\b", re.I)
# The label from which a fact only gives reasons: "**Why:** ...".
_EXPLANATION = re.compile(r"\W*(?:why|how to apply|reason|related)\W*:", re.I)
# A sentence that depends on the one before it: "Otherwise it hangs."
_FOLLOWS_ON = re.compile(r"(?:it|this|that|because|otherwise|unless|except)\b", re.I)
# Left out of file names. This is not the stop list of search: a name keeps "not", and must never change.
_NAME_FILLERS = frozenset("a an the we i to is are it that of in on for and please here".split())


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What supports a fact: lines of a file, a commit, a tool call that failed or worked, or someone's words."""

    kind: EvidenceKind
    path: str = ""
    lines: str = ""
    commit: str = ""
    session: str = ""
    turn: str = ""
    at: str = ""
    quote: str = ""

    @property
    def source(self) -> str:
        """Returns the file, commit or session that it comes from. Two quotes from the same one are one source."""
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
    """A note read as a fact."""

    note: Note

    @classmethod
    def from_file(cls, path: Path, file: TextFile) -> "Fact":
        """Returns the fact for a text that need not be on disk."""
        return cls(Note.parse(path, file, 0))

    @classmethod
    def from_bytes(cls, path: Path, content: bytes) -> "Fact":
        """Returns the fact for the bytes that a journal or snapshot holds."""
        return cls.from_file(path, TextFile.decode(content))

    @property
    def path(self) -> Path:
        return self.note.path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """Merges the top-level fields with those under `metadata`. Clients use both, and people write `Type:`."""
        fields = _in_any_case(self.note.frontmatter.fields)
        return fields | _in_any_case(fields.get("metadata"))

    def get(self, key: str) -> str:
        """Returns a text field on one line, or ""."""
        value = self._fields.get(key)
        return " ".join(value.split()) if isinstance(value, str) else ""

    def get_list(self, key: str) -> list[str]:
        """Returns the items of a field that holds a list, in YAML or with commas."""
        value = self._fields.get(key)
        if isinstance(value, str):
            value = re.split(r",(?![^{}]*\})", value.strip("[]"))  # Not the comma in `*.{ts,tsx}`.
        if not isinstance(value, list):
            return []
        return [item.strip() for item in value if isinstance(item, str) and item.strip()]

    @property
    def description(self) -> str:
        return self.get("description")

    @property
    def type(self) -> str:
        return self.get("type").lower()

    @property
    def is_preference(self) -> bool:
        return self.type in PREFERENCES

    @property
    def works_unread(self) -> bool:
        """Tells whether it is of use though no session opens it, as a preference or a reminder is."""
        return self.is_preference or bool(self.triggers)

    @property
    def triggers(self) -> triggers.Triggers:
        """Returns the commands and globs before which the agent is reminded of it, without any that cannot be used."""
        usable = {key: [t for t in self.get_list(key) if not triggers.problem({key: [t]})] for key in triggers.FIELDS}
        return {key: items for key, items in usable.items() if items}

    @cached_property
    def statement(self) -> str:
        """Returns the first paragraph: what the fact says, before its reasons."""
        lead = next((block.text for block in self.note.blocks if block.kind == "text"), self.description)
        return redact.join_lines(re.split(r"\n\*\*(?:Why|How to apply)", lead)[0])

    @cached_property
    def main_sentences(self) -> list[tuple[int, str]]:
        """Returns each sentence with its line, without those that only explain an earlier one."""
        kept: list[tuple[int, str]] = []
        for line, sentence in self.note.sentences:
            if _EXPLANATION.match(sentence):
                break
            if not (kept and _FOLLOWS_ON.match(sentence)):
                kept.append((line, sentence))
        return kept

    @cached_property
    def evidence(self) -> list[Evidence]:
        return list(filter(None, map(_as_evidence, self._evidence_items)))

    @property
    def foreign_evidence(self) -> list[Any]:
        """Returns the items under `evidence` that another tool wrote."""
        return [item for item in self._evidence_items if not _as_evidence(item)]

    @property
    def _evidence_items(self) -> list[Any]:
        items = self._fields.get("evidence") or []
        return items if isinstance(items, list) else [items]

    @property
    def stated_at(self) -> float | None:
        """Returns when it was said or written, if the file records that."""
        times = (clock.parse(item.at) for item in self.evidence if item.kind == "user")
        return max(filter(None, times), default=None) or clock.parse(self.get("modified"))

    @property
    def written_at(self) -> float:
        return clock.parse(self.get("modified")) or self.note.mtime


def verdict_fields(checked_by: Checker | None, evidence: list[Evidence]) -> dict[str, Any]:
    """Returns the `metadata` fields that say what was proved just now, and by whom. A value of None removes a field."""
    return {
        "modified": clock.now(),
        "verdict": "confirmed" if checked_by else "unverified",
        "checked_by": checked_by,
        "evidence": msgspec.to_builtins(evidence) or None,
        "dreamcheck_format": FORMAT,
    }


def new_fact_text(name: str, description: str, metadata: dict[str, Any], body: str) -> str:
    """Returns the text of a new fact file."""
    fields = {"name": name, "description": description, "metadata": {k: v for k, v in metadata.items() if v}}
    return "\n".join(["---", *frontmatter.dump(fields), "---", "", body, ""])


def name_for(text: str) -> str:
    """Returns a file name made of the text's first content words, in any script."""
    words = re.findall(r"[^\W_]+", re.sub(r"['’]|\[redacted:[\w-]+\]", "", text.lower()))
    name = "-".join([word for word in words if word not in _NAME_FILLERS][:6])[:48].strip("-")
    return name if is_name(name) else f"{name}-fact".lstrip("-")


def is_name(name: str) -> bool:
    """Tells whether a fact can take this file name on every platform, and not be taken for another note."""
    reserved = re.fullmatch(r"memory|claude|agents|con|prn|aux|nul|(?:com|lpt)\d", name, re.I)
    return bool(re.fullmatch(r"[^\W_][\w.-]*", name)) and len(name.encode()) <= 200 and not reserved


def is_warning(text: str) -> bool:
    return bool(_WARNING.search(text))


def description_for(text: str) -> str:
    """Returns an index description: the first paragraph if it is short, or else its first sentence and warnings."""
    sentences = [" ".join(sentence.split()) for _, sentence in markdown.sentences(text.strip().split("\n\n")[0])]
    whole = " ".join(sentences)
    return whole if len(whole) <= 140 else " ".join([sentences[0], *filter(is_warning, sentences[1:])])
