"""Mirror Mind's database: memories, identity, and the consolidations that wait."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dreamcheck import redact
from dreamcheck.changes.proposal import Candidate
from dreamcheck.errors import StorageError
from dreamcheck.importers import base as importers_base
from dreamcheck.importers import readers
from dreamcheck.importers.base import ImportBatch, ImportedFact, ImportRequest, cue_for, time_of
from dreamcheck.importers.readers import Row, Tables
from dreamcheck.notes import fact
from dreamcheck.text import count

NO_JOURNEY = "none"

_FILE = "memory.db"
_LAYERS = ("self", "ego", "shadow")
_ABOUT_THE_USER = ("pattern", "reflection", "tension", "commitment")
_IDENTITY_TYPES = {"organization": "reference", "persona": "reference", "journey": "project", "journey_path": "project"}
_LONGEST, _JOURNEYS_NAMED = 200_000, 12


def _databases(request: ImportRequest, folder: Path) -> list[Path]:
    homes = (folder, *readers.list_folder(request.workspace, folder))
    return [home / _FILE for home in homes if (home / _FILE).is_file()]


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path and path.is_file():
        return [path] if path.name == _FILE or (path.name != "control.sqlite" and readers.is_database(path)) else []
    usual = (Path.home() / ".mirror-minds", Path.home() / ".mirror")
    found = next(filter(None, (_databases(request, folder) for folder in ([path] if path else usual))), [])
    if len(found) > 1:
        request.workspace.notices.add(
            f"Mirror Mind has several users; give yours as PATH: {', '.join(map(str, found))}"
        )
    return found if len(found) == 1 else []


def read(request: ImportRequest, path: Path, found_data: ImportBatch) -> None:
    with readers.open_database(path) as tables:
        if not (tables.columns("memories") or tables.columns("identity")):
            raise StorageError(f"{path}: has neither memories nor identity; is it from a newer version?")
        reader = _Reader(request, tables, found_data)
        for part in (reader.memories, reader.identity, reader.consolidations):
            try:
                part()
            except StorageError as error:
                request.workspace.notices.add(f"skipped the rest of {error}")
    if reader.elsewhere:
        found_data.left_out["of other journeys, or of none"] += reader.elsewhere.total()
        named = [f"{redact.redact(name)[:60]} ({n:,})" for name, n in reader.elsewhere.most_common(_JOURNEYS_NAMED)]
        rest = len(reader.elsewhere) - len(named)
        named += [count(rest, "other")] * bool(rest)
        found_data.remarks.append(f"--journey NAME takes a journey that belongs here: {', '.join(named)}.")


class _Reader:
    def __init__(self, request: ImportRequest, tables: Tables, found_data: ImportBatch) -> None:
        self._request, self._tables, self._found_data = request, tables, found_data
        self._journeys: dict[str, str] = {}  # Of each memory.
        self.elsewhere: Counter[str] = Counter()

    def _rows(self, table: str, needed: str, optional: str) -> Iterator[Row]:
        for row in self._tables.rows(table, needed, optional, _LONGEST + 1):
            if any(len(value) > _LONGEST for value in row.values()):
                self._found_data.left_out[f"longer than {_LONGEST:,} characters"] += 1
            else:
                yield row

    def _belongs_here(self, journey: str) -> bool:
        if not (is_wanted := self._request.wants_journey(journey or NO_JOURNEY)):
            self.elsewhere[journey or NO_JOURNEY] += 1
        return is_wanted

    def _add(self, candidate: Candidate, layer: str, journey: str = "") -> None:
        if len(self._found_data.items) >= (limit := self._request.workspace.settings.limits.facts):
            self._found_data.left_out[f"beyond the first {limit:,} (limits.facts)"] += 1
        else:
            self._found_data.items.append(
                ImportedFact(replace(candidate, journey=journey, layer=layer if layer in _LAYERS else ""))
            )

    def memories(self) -> None:
        optional = "title context memory_type layer journey created_at readiness_state"
        for row in self._rows("memories", "id content", optional):
            self._journeys[row["id"]], state = row["journey"], row["readiness_state"]
            if not self._belongs_here(row["journey"]):
                continue
            if state == "integrated":
                self._found_data.left_out["merged into another memory"] += 1
                continue
            title, layer = row["title"].removeprefix("[merged] "), row["layer"] or "ego"
            has_context = row["context"] and title == row["title"]  # That of a merged one only lists ids.
            text = f"{row['content']}\n\n**Context:** {row['context']}" if has_context else row["content"]
            is_personal = layer != "ego" or row["memory_type"] in _ABOUT_THE_USER
            candidate = importers_base.candidate(
                text or title,
                "user" if is_personal else "project",
                title=title,
                state=state if state in ("candidate", "acknowledged") else "",
                modified=time_of(row["created_at"]),
            )
            self._add(candidate, layer, row["journey"])

    def identity(self) -> None:
        """These are whole documents, so each becomes a fact that is read on demand, and not an item that loads."""
        for row in self._rows("identity", "layer key content", "updated_at"):
            layer, type = row["layer"], _IDENTITY_TYPES.get(row["layer"], "user")
            journey = row["key"] if type == "project" else ""
            if not journey or self._belongs_here(journey):
                name = fact.name_for(redact.redact(f"{layer} {row['key']}"))
                candidate = importers_base.candidate(
                    row["content"], type, name=name, modified=time_of(row["updated_at"])
                )
                self._add(candidate, layer, journey)

    def consolidations(self) -> None:
        """One that was accepted is among the memories or in the identity already."""
        for row in self._rows("consolidations", "action proposal status", "source_memory_ids target_layer created_at"):
            ids = re.findall(r"[\w-]+", row["source_memory_ids"])
            journeys = list(dict.fromkeys(self._journeys[id] for id in ids if id in self._journeys)) or [""]
            if row["status"] != "pending" or not all(map(self._belongs_here, journeys)):
                continue
            is_merge, is_shadow = row["action"] == "merge", row["action"].startswith("shadow_")
            if not (is_merge or is_shadow or row["action"] == "identity_update"):
                self._found_data.left_out["consolidations of a kind that is not known"] += 1
                continue
            candidate = importers_base.candidate(
                row["proposal"],
                "project" if is_merge else "user",
                state="candidate" * is_shadow,
                tension=cue_for(row["proposal"]) * is_shadow,
                modified=time_of(row["created_at"]),
            )
            self._add(candidate, "shadow" if is_shadow else row["target_layer"] or "ego", journeys[0])
