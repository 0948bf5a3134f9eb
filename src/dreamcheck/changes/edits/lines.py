"""Edits of single lines and statements, in any note."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dreamcheck import redact
from dreamcheck.changes.draft import Draft, FileEdit
from dreamcheck.errors import Conflict
from dreamcheck.notes import index, markdown
from dreamcheck.notes.generated import generated_lines
from dreamcheck.notes.note import Note
from dreamcheck.notes.restate import identity, restated
from dreamcheck.notes.store import link_key
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile

_BULLET = re.compile(r"[-*+] +")
_PADDED_COMMENT = re.compile(r"(?<=[\w/]) {2,}(?=#|//|<-|[←→—–(]|- )")


class _LineEdit(FileEdit, frozen=True):
    line: int
    seen: str  # The digest of the text to edit. Where a safe fix will change that text, a second one follows.

    def _find(self, draft: Draft) -> tuple[TextFile, int]:
        """Returns the file and the number of the line that the proposal saw, wherever that has moved."""
        file = draft.expect(self.path)
        return file, self._nearest(file, list(enumerate(file.lines, 1)))

    def _nearest(self, file: TextFile, texts: list[tuple[int, str]]) -> int:
        """Returns the position of the text that the proposal saw, among texts that each come with their line."""
        same = [n for n, (_, text) in enumerate(texts) if digest(text) in self.seen.split()]
        if not same:
            raise Conflict(f"{self.path}: line {self.line} has changed since this was proposed")
        nearest = min(same, key=lambda n: abs(texts[n][0] - self.line))
        if texts[nearest][0] in generated_lines(Note.parse(self.path, file, 0)):
            raise Conflict(f"{self.path}: line {self.line} is in a generated block")
        return nearest


def substituted(text: str, pairs: dict[str, str], kept: Sequence[range] = ()) -> str:
    """Replaces whole references, apart from those that start in a `kept` span: `x.ts`, but not `x.ts.bak`."""
    options = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))

    def new(old: re.Match[str]) -> str:
        return old[0] if any(old.start() in span for span in kept) else pairs[old[0]]

    return re.sub(rf"(?<![\w./-])(?:{options})(?![\w/-]|\.\w)", new, text) if pairs else text


def _realigned(old: str, new: str) -> str:
    """Returns a changed line with its comment in the column where it was, as in a drawn tree, if there is room."""
    was, now = _PADDED_COMMENT.search(old), _PADDED_COMMENT.search(new)
    return new[: now.start()].ljust(was.end() - 1) + f" {new[now.end() :]}" if was and now else new


class Substitute(_LineEdit, frozen=True):
    """Replaces whole references on one line."""

    pairs: dict[str, str]

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        # A link to a fact of the store is no reference to a file of the repo that had the same name.
        links = markdown.LINK.finditer(file.lines[at]) if self.path.is_relative_to(draft.project.memory_dir) else ()
        kept = [range(*link.span()) for link in links if markdown.is_within_store(link[2] or link[3], self.path)]
        line = substituted(file.lines[at], self.pairs, kept)
        if line == file.lines[at]:
            raise Conflict(f"{self.path}: line {self.line} does not hold {', '.join(self.pairs)} as written")
        draft.write(self.path, file.splice(at, at + 1, [_realigned(file.lines[at], line)]))


class Restate(_LineEdit, frozen=True):
    """Replaces one statement, or removes it if the text is empty. The rest of its lines may have changed meanwhile."""

    text: str

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path)
        stored = replace(Note.parse(self.path, file, 0), lines=file.lines)  # A secret beside it stays as it is.
        known: dict[str, str] = {}
        redact.scan(file.text, known=known)  # A statement may only echo a secret that another one labels.
        texts = [
            (s.line, redact.redact(identity(s), known) if stored.secrets else identity(s)) for s in stored.statements
        ]
        draft.write(self.path, restated(stored, stored.statements[self._nearest(file, texts)], self.text))


class Strike(_LineEdit, frozen=True):
    """Takes one sentence out of a line, and the line with it if nothing else is left."""

    sentence: str

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        rest = re.sub(rf"{re.escape(self.sentence)} *", "", file.lines[at], count=1).rstrip()
        draft.write(self.path, file.splice(at, at + 1, [rest] if re.search(r"[^\W\d]", rest) else []))


class SetLine(_LineEdit, frozen=True):
    """Replaces a line, or removes it if the text is empty."""

    text: str

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        draft.write(self.path, file.splice(at, at + 1, [self.text] if self.text else []))


class AddLine(FileEdit, frozen=True):
    """Adds a line at the end of a section or of the file, as a list item if the line above is one."""

    text: str
    section: str = ""

    def apply(self, draft: Draft) -> None:
        note = Note.parse(self.path, draft.expect(self.path), 0)
        lines, end = note.file.lines, len(note.file.lines)
        if self.section:
            headings = [block for block in note.blocks if block.kind == "heading"]
            at = next((n for n, block in enumerate(headings) if block.text.lower() == self.section.lower()), None)
            if at is None:
                raise Conflict(f"{self.path}: has no section {self.section}")
            end = headings[at + 1].line - 1 if at + 1 < len(headings) else end
        while end and not lines[end - 1].strip():
            end -= 1
        bullet = _BULLET.match(next((line for line in reversed(lines[:end]) if not line.startswith(" ")), ""))
        added = [bullet[0] + self.text] if bullet else ["", self.text] if end else [self.text]
        draft.write(self.path, note.file.splice(end, end, added))


class Relink(FileEdit, frozen=True):
    """Points a note's links to some facts at the fact that replaced them."""

    names: tuple[str, ...]
    successor: str

    def apply(self, draft: Draft) -> None:
        keys = set(map(link_key, self.names))

        def wiki(link: re.Match[str]) -> str:
            return link[0].replace(link[1], self.successor, 1) if link_key(link[1]) in keys else link[0]

        def inline(link: re.Match[str]) -> str:
            target = markdown.local_target(link) or ""
            is_theirs = markdown.is_within_store(target, self.path) and link_key(target) in keys
            return f"[{link[1]}]({self.successor}.md)" if is_theirs else link[0]

        if file := draft.read(self.path):
            draft.write(self.path, replace(file, raw=markdown.LINK.sub(inline, markdown.WIKI_LINK.sub(wiki, file.raw))))


class MendLink(FileEdit, frozen=True):
    """Points a dead link at another fact, or without one leaves only the link's words."""

    written: str  # A whole `[[link]]`, or the target of any other.
    target: str = ""  # From the note's folder.

    def apply(self, draft: Draft) -> None:
        note = Note.parse(self.path, draft.expect(self.path), 0)
        pattern = markdown.WIKI_LINK if self.written.startswith("[[") else markdown.LINK
        file = note.file
        for number in {line for line, _ in markdown.find_in_prose(pattern, note.blocks)}:
            line = file.lines[number - 1]
            for found in reversed(list(pattern.finditer(markdown.without_code(line, "x")))):
                link = pattern.match(line, found.start())
                if link and self.written in (link[0], *link.groups()[1:]):
                    line = line[: link.start()] + self._mended(link) + line[link.end() :]
            file = file.splice(number - 1, number, [line])
        if file == note.file:
            raise Conflict(f"{self.path}: no longer holds {self.written} as written")
        draft.write(self.path, file)

    def _mended(self, link: re.Match[str]) -> str:
        if link.re is markdown.LINK:
            return f"[{link[1]}]({index.quoted(self.target)})" if self.target else link[1]
        if self.target:
            return link[0].replace(link[1], Path(self.target).stem, 1)
        return link[0][2:-2].rpartition("|")[2]


class Redact(FileEdit, frozen=True):
    """Takes the credentials out of a note."""

    seen: str

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        clean = redact.scan(file.text, credentials_only=True)[0].split("\n")
        for at, (old, new) in enumerate(zip(file.text.split("\n"), clean, strict=True)):
            if old != new:
                file = file.splice(at, at + 1, [new])
        draft.write(self.path, file)
