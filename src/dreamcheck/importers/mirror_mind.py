"""Imports from Mirror Mind's database: memories, identity documents, and pending consolidations."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dreamcheck import clock
from dreamcheck.clients.base import project_root
from dreamcheck.errors import StorageError
from dreamcheck.importers import readers
from dreamcheck.importers.base import ImportBatch, Importer, ImportRequest, description_of
from dreamcheck.importers.readers import ForeignDatabase, Row
from dreamcheck.notes import fact
from dreamcheck.redact import redact
from dreamcheck.text import digest, first_few, load_json

_FILE = "memory.db"
_NO_JOURNEY = "none"  # What `--journey` calls the memories that have none.
_LAYERS = ("self", "ego", "shadow")
_PERSONAL_TYPES = ("pattern", "reflection", "tension", "commitment")
_IDENTITY_TYPES = {"organization": "reference", "persona": "reference", "journey": "project", "journey_path": "project"}
_MAX_VALUE_CHARS = 200_000
_UNREAD_TABLES = {"tasks": "journey", "conversations": "journey", "attachments": "journey_id"}  # With their columns.
_PARAGRAPH_END = re.compile(r"\n\s*\n|^(?:#{1,6} .*|---+)$", re.M)
_USER_NAME = re.compile(r"^I am (.{1,80}?)'s mirror|^You are speaking with (.{1,80}?)\. Address", re.M)


def _without_template(text: str) -> str:
    """Returns what the user has added to an identity document, or changed in it, since Mirror Mind was installed."""
    stock = Path(__file__).with_name("mirror_templates.txt").read_text("ascii").split()
    name = "".join(found.groups("")) if (found := _USER_NAME.search(text)) else "{{user_name}}"
    named = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    paragraphs = list(filter(None, map(str.strip, _PARAGRAPH_END.split(text))))
    own = [p for p in paragraphs if digest(*named.sub("{{user_name}}", p).split(), length=8) not in stock]
    return text if own == paragraphs else "\n\n".join(own)


def _databases(request: ImportRequest, folder: Path) -> list[Path]:
    homes = (folder, *readers.list_folder(request.workspace, folder))
    return [home / _FILE for home in homes if (home / _FILE).is_file()]


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path and path.is_file():
        # control.sqlite is the registry of consolidate-memory.
        return [path] if path.name == _FILE or (path.name != "control.sqlite" and readers.is_database(path)) else []
    paths = _databases(request, path or Path.home() / ".mirror-minds")
    if not paths and not path:
        paths = _databases(request, Path.home() / ".mirror")
    if len(paths) > 1:
        choices = ", ".join(map(str, paths))
        request.workspace.notices.add(f"Mirror Mind has several users; give yours as PATH: {choices}")
        return []
    return paths


def read(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    with readers.open_database(path) as database:
        if not (database.columns("memories") or database.columns("identity")):
            raise StorageError(f"{path}: has neither memories nor identity; is it from a newer version?")
        reader = _Reader(request, database, batch)
        steps = reader.read_memories, reader.read_identity, reader.read_consolidations
        for read_table in (reader.find_folders, *steps, reader.count_rest):
            try:
                read_table()
            except StorageError as error:
                request.workspace.notices.add(f"skipped the rest of {error}")
    if others := reader.other_journeys:
        batch.left_out["of other journeys, or of none"] += others.total()
        names = [f"{redact(name)[:60]} ({n:,})" for name, n in others.most_common()]
        batch.remarks.append(f"--journey NAME takes a journey that belongs here: {first_few(names, 12)}.")


class _Reader:
    def __init__(self, request: ImportRequest, database: ForeignDatabase, batch: ImportBatch) -> None:
        self._request, self._database, self._batch = request, database, batch
        self._journey_by_memory: dict[str, str] = {}
        self._is_here: dict[str, bool] = {}  # For each journey with a folder on this machine, whether it is this one.
        self.other_journeys: Counter[str] = Counter()

    def _rows(self, table: str, required: str, optional: str) -> Iterator[Row]:
        for row in self._database.rows(table, required, optional, _MAX_VALUE_CHARS + 1):
            if any(len(value) > _MAX_VALUE_CHARS for value in row.values()):
                self._batch.left_out[f"longer than {_MAX_VALUE_CHARS:,} characters"] += 1
            else:
                yield row

    def find_folders(self) -> None:
        project = self._request.workspace.project
        for row in self._database.rows("identity", "layer key", "metadata"):
            with suppress(ValueError, LookupError, TypeError, OSError, RuntimeError):
                folder = Path(load_json(row["metadata"])["project_path"]).expanduser()
                if row["layer"] == "journey" and folder.is_absolute() and folder.is_dir():
                    self._is_here[row["key"]] = project_root(folder.resolve()) == project.main_root

    def _is_wanted(self, journey: str) -> bool:
        """Tells whether a journey was asked for, or is this project's: by its folder, or without one by its name."""
        if journey in self._is_here and journey not in self._request.journeys:
            return self._is_here[journey]
        return self._request.wants_journey(journey or _NO_JOURNEY)

    def count_rest(self) -> None:
        for table, column in _UNREAD_TABLES.items():
            if rows := sum(self._is_wanted(row[column]) for row in self._database.rows(table, "id", column)):
                self._batch.left_out[f"{table}, which are no facts"] += rows

    def _belongs_here(self, journey: str) -> bool:
        if self._is_wanted(journey):
            return True
        self.other_journeys[journey or _NO_JOURNEY] += 1
        return False

    def _add(self, text: str, type: str, layer: str, journey: str, **fields: str) -> None:
        limit = self._request.workspace.settings.limits.facts
        if len(self._batch.facts) >= limit:
            self._batch.left_out[f"beyond the first {limit:,} (limits.facts)"] += 1
        else:
            self._batch.add_fact(text, type, journey=journey, layer=layer if layer in _LAYERS else "", **fields)

    def read_memories(self) -> None:
        optional = "title context memory_type layer journey created_at readiness_state tags"
        for row in self._rows("memories", "id content", optional):
            self._journey_by_memory[row["id"]] = row["journey"]
            if not self._belongs_here(row["journey"]):
                continue
            if row["readiness_state"] == "integrated":
                self._batch.left_out["merged into another memory"] += 1
                continue
            if row["tags"] not in ("", "[]", "null"):
                self._batch.left_out["the tags of memories that do come in"] += 1
            text, title, layer = row["content"], row["title"].removeprefix("[merged] "), row["layer"] or "ego"
            if row["context"] and title == row["title"]:  # The context of a merged memory only lists ids.
                text += f"\n\n**Context:** {row['context']}"
            type = "user" if layer != "ego" or row["memory_type"] in _PERSONAL_TYPES else "project"
            state = row["readiness_state"] if row["readiness_state"] in ("candidate", "acknowledged") else ""
            modified = clock.past(row["created_at"])
            self._add(text or title, type, layer, row["journey"], title=title, state=state, modified=modified)

    def read_identity(self) -> None:
        """Adds each identity document as a fact that is read on demand, since it is too long to load every time."""
        for row in self._rows("identity", "layer key content", "updated_at"):
            type = _IDENTITY_TYPES.get(row["layer"], "user")
            journey = row["key"] if type == "project" else ""
            text = _without_template(row["content"])
            if not text:
                self._batch.left_out["templates that came with Mirror Mind"] += 1
            elif not journey or self._belongs_here(journey):
                name = fact.name_for(redact(f"{row['layer']} {row['key']}"))
                modified = clock.past(row["updated_at"])
                self._add(text, type, row["layer"], journey, name=name, modified=modified)

    def read_consolidations(self) -> None:
        """Adds the pending consolidations. An accepted one is among the memories or in the identity already."""
        for row in self._rows("consolidations", "action proposal status", "source_memory_ids target_layer created_at"):
            ids = [id for id in re.findall(r"[\w-]+", row["source_memory_ids"]) if id in self._journey_by_memory]
            journeys = list(dict.fromkeys(self._journey_by_memory[id] for id in ids)) or [""]
            if row["status"] != "pending" or not all(map(self._belongs_here, journeys)):
                continue
            text, modified = row["proposal"], clock.past(row["created_at"])
            if row["action"].startswith("shadow_"):
                tension = description_of(text)
                self._add(text, "user", "shadow", journeys[0], state="candidate", tension=tension, modified=modified)
            elif row["action"] in ("merge", "identity_update"):
                type = "project" if row["action"] == "merge" else "user"
                self._add(text, type, row["target_layer"] or "ego", journeys[0], modified=modified)
            else:
                self._batch.left_out["consolidations of a kind that is not known"] += 1


IMPORTER = Importer("Mirror Mind", locate, read)
