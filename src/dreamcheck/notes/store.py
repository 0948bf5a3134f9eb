"""A folder of facts with its index."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from dreamcheck import fs
from dreamcheck.config import Limits
from dreamcheck.errors import DreamcheckError, NewerFormat, Notices, StorageError, ambiguous, storage_error
from dreamcheck.notes import index, markdown
from dreamcheck.notes.fact import FORMAT, Fact, description_for
from dreamcheck.notes.index import Pointer
from dreamcheck.notes.note import Note, read_or_skip
from dreamcheck.textfile import TextFile, readable

# The client lists every folder but a hidden one when it rebuilds a missing index.
ARCHIVE = ".archive"
TOPIC_PREFIX = "index-"
MARKER = ".consolidation-state.json"
CYCLE_LOG = ".consolidation-log.jsonl"
# The losing version that a file sync service or merge tool leaves: "a (Ana's conflicted copy 2026-03-01).md",
# "a.sync-conflict-20260301-….md", "a_conflict-20260301.md", "a_BASE_123.md", "MEMORY 2.md", "MEMORY-LAPTOP.md".
_CONFLICT_COPY = re.compile(
    r"[(\[][^()\[\]]*(?:conflict(?:ed|o|\b)|konflikt|conflit|競合|冲突)[^()\[\]]*[)\]]"
    r"|[._](?:sync-)?conflict-\d{4}|_\d{4}_\w*conflict\.md$|(?-i:_(?:BACKUP|BASE|LOCAL|REMOTE)_\d+)\.md$"
    r"|(?-i:^MEMORY)(?: \d+| ?\(\d+\)|(?: -)? copy(?: \d+)?|-(?:desktop|laptop|[\w’' ]*macbook)[\w -]*)\.md$",
    re.I,
)
# Two globs that span a numbered series: "`p6-*`…`p16-*`".
_GLOB_RANGE = re.compile(r"`([^\d\s`*]+)(\d{1,3})[\w-]*\*(?:\.md)?` ?(?:…|\.{2,3}|–|to|through) ?`\1(\d{1,3})[\w-]*\*")


class NoSuchFact(DreamcheckError):
    """No fact has the given name."""


def link_key(name: str) -> str:
    """Returns what `[[links]]` are matched by: case, separators and a date at the end do not count."""
    stem = index.normalize_target(name.strip()).lower().removesuffix(".md").rpartition("/")[2]
    return re.sub(r"-\d{4}-?\d\d-?\d\d$", "", re.sub(r"[-_ ]+", "-", stem))


@dataclass(frozen=True)
class Store:
    folder: Path
    index: Note | None
    facts: list[Fact]
    sub_indexes: list[Note]
    unread: list[Path]

    @property
    def index_path(self) -> Path:
        return self.folder / index.NAME

    @property
    def indexes(self) -> list[Note]:
        return [*([self.index] if self.index else []), *self.sub_indexes]

    @property
    def notes(self) -> list[Note]:
        return [*self.indexes, *(f.note for f in self.facts)]

    def listing(self, path: Path) -> tuple[Note, Pointer] | None:
        """Returns the first index that links to a file, with that link."""
        links = ((note, pointer) for note in self.indexes for pointer in index.pointers(note))
        return next(((note, pointer) for note, pointer in links if note.path.parent / pointer.target == path), None)

    def target(self, path: Path) -> str:
        """Returns a file of the store as the index would name it."""
        return index.normalize_target(path.relative_to(self.folder).as_posix())

    def pointer_line(self, fact: Fact) -> str:
        description = fact.description or description_for(fact.statement)
        return index.pointer_line(self.target(fact.path), fact.get("name") or fact.name, description)

    @cached_property
    def by_path(self) -> dict[Path, Fact]:
        return {fact.path: fact for fact in self.facts}

    @cached_property
    def listed(self) -> list[tuple[int, Fact]]:
        """Returns the facts that the main index links to, each with the number of its line."""
        facts = {self.target(fact.path): fact for fact in self.facts}
        pointers = index.pointers(self.index) if self.index else []
        return [(pointer.line, facts[pointer.target]) for pointer in pointers if pointer.target in facts]

    @cached_property
    def by_link_key(self) -> dict[str, list[Note]]:
        """Returns the notes that each `[[link]]` may mean, by their file names and titles."""
        notes = defaultdict(list)
        for note in self.notes:
            for key in {link_key(note.path.name), link_key(Fact(note).get("name") or note.path.name)}:
                notes[key].append(note)
        return dict(notes)

    @cached_property
    def successors(self) -> dict[str, list[Fact]]:
        """Returns the facts that say that they replace another, by the link key of that one."""
        facts = defaultdict(list)
        for fact in self.facts:
            for key in set(map(link_key, fact.get_list("supersedes") + fact.get_list("merged_from"))):
                facts[key].append(fact)
        return dict(facts)

    @cached_property
    def _by_numbers(self) -> dict[tuple[str, ...], list[Fact]]:
        facts = defaultdict(list)
        for fact in self.facts:
            facts[tuple(re.findall(r"\d+", fact.name))].append(fact)
        return dict(facts)

    def with_same_numbers(self, name: str) -> list[Fact]:
        """Returns the facts whose names hold just the numbers that this name does."""
        return self._by_numbers.get(tuple(re.findall(r"\d+", name)), [])

    @cached_property
    def _by_target(self) -> dict[str, Note]:
        return {index.normalize_target(note.path.as_posix()): note for note in self.notes}

    def linked_from(self, note: Note) -> list[Note]:
        """Returns the notes that a note leads to: by a link, a `[[link]]` or a file name in backticks."""
        targets = [pointer.target for pointer in index.pointers(note)] + re.findall(r"`([^`\n]+\.md)`", note.body)
        by_path = (self._by_target.get(index.normalize_target((note.path.parent / t).as_posix())) for t in targets)
        keys = map(link_key, markdown.WIKI_LINK.findall(note.body))
        return [*filter(None, by_path), *(linked for key in keys for linked in self.by_link_key.get(key, []))]

    def named_by_index(self) -> set[Path]:
        """Returns the facts that a session can open though the index only names them: `old-plan`, or `old-*`."""
        text = self.index.file.text if self.index else ""
        names = (span[0].strip("`").removesuffix(".md") for span in markdown.CODE_SPAN.finditer(text))
        # A plain word such as `deploy` may be a command, and `*.md` names nothing in particular.
        globs = {name for name in names if re.search(r"[^\W_][-_]|[-_][^\W_]", name)}
        for prefix, first, last in _GLOB_RANGE.findall(text):
            globs.update(f"{prefix}{number}[!0-9]*" for number in range(int(first), int(last) + 1))
        patterns = [glob for glob in globs if "*" in glob]
        return {f.path for f in self.facts if f.name in globs or any(fnmatchcase(f.name, glob) for glob in patterns)}

    @property
    def archive_folder(self) -> Path:
        return self.folder / ARCHIVE

    def archived(self) -> list[Path]:
        return sorted(self.archive_folder.glob("*.md"))

    @cached_property
    def loaded_index(self) -> TextFile | None:
        """Returns the index, or where there is none the one that the client would write from the facts."""
        if self.index:
            return self.index.file
        return self.new_index(self.facts) if self.facts else None

    def new_index(self, facts: list[Fact]) -> TextFile:
        """Returns a new index that lists these facts."""
        return TextFile("\n".join([index.HEADING, "", *map(self.pointer_line, facts), ""]))

    def find(self, name: str, by_prefix: bool = False) -> Fact:
        """Returns the fact with this file name or title. Commands that only read may allow a prefix."""
        wanted = link_key(name)
        exact = [f for f in self.facts if name in (f.name, f.path.name, self.target(f.path), str(f.path))]
        alike = [f for f in self.facts if wanted in (link_key(f.name), link_key(f.get("name") or f.name))]
        matches = exact or alike or [f for f in self.facts if link_key(f.name).startswith(wanted)]
        if len(matches) == 1 and (exact or alike or by_prefix):
            return matches[0]
        if len(matches) == 1:
            raise NoSuchFact(f"no fact named {name}; did you mean {matches[0].name}?")
        if matches:
            raise ambiguous(name, (self.target(f.path) for f in matches))
        raise NoSuchFact(f"no fact named {name} in {self.folder}")


def _is_conflict_copy(name: str, beside: list[str]) -> bool:
    numbered = re.fullmatch(r"(\S+) (?:\(\d+\)|\d)(\.md)", name)  # "a (1).md" and "a 2.md" count only beside "a.md".
    return bool(_CONFLICT_COPY.search(name) or (numbered and numbered[1] + numbered[2] in beside))


def markdown_files(folder: Path, limit: int, notices: Notices) -> list[Path]:
    """Returns the markdown files in and below a folder, apart from hidden ones."""

    def report(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            notices.add(f"skipped {storage_error(error)}")

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in (name for name in names if name.lower().endswith(".md") and not name.startswith(".")):
            if readable(name) != name:
                notices.add(f"skipped {Path(parent, readable(name))}: its name is not valid UTF-8")
            elif _is_conflict_copy(name, names):
                notices.add(f"skipped {Path(parent, name)}: is a conflicting copy; merge it by hand, and delete it")
            elif name.lower() == index.NAME.lower() and index.NAME not in names and Path(parent, index.NAME).exists():
                files.append(Path(parent, index.NAME))  # This disk ignores case, so the client loads it as the index.
            else:
                files.append(Path(parent, name))
        if len(files) > limit + 1:
            raise StorageError(f"{folder}: holds more than {limit:,} facts (limits.facts)")
    return sorted(files)


def load(folder: Path, limits: Limits, notices: Notices) -> Store:
    """Reads a store. A file that cannot be read, or has a newer format, is skipped with a notice."""
    main_index, facts, sub_indexes, unread = None, [], [], []
    if problem := fs.broken_link(folder):
        notices.add(f"skipped {problem}")
    for path in markdown_files(folder, limits.facts, notices):
        note = read_or_skip(path, limits, notices)
        version = Fact(note).get("dreamcheck_format") if note else ""
        if note is None:
            if problem := fs.broken_link(path):
                notices.add(f"skipped {problem}")
            unread.append(path)
        elif path == folder / index.NAME:
            main_index = note
        elif not note.frontmatter.end and (path.name.startswith(TOPIC_PREFIX) or len(index.pointers(note)) >= 3):
            # A list of links without frontmatter, such as `index-testing.md`, is a further index.
            sub_indexes.append(note)
        elif version.isdecimal() and int(version[:9]) > FORMAT:
            notices.add(f"skipped {NewerFormat(path, version, FORMAT)}")
            unread.append(path)
        else:
            facts.append(Fact(note))
    return Store(folder, main_index, facts, sub_indexes, unread)
