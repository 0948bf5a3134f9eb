"""Imports from consolidate-memory: the stores of 0.1, and the domains, registry and cycle logs of 0.2 to 0.4."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.changes import edits
from dreamcheck.clients.claude import locations
from dreamcheck.errors import NewerFormat, Notices, StorageError
from dreamcheck.fleet.mirrors import MirrorPlanner
from dreamcheck.importers import readers
from dreamcheck.importers.base import Cleanup, ImportBatch, Importer, ImportRequest
from dreamcheck.importers.readers import Row
from dreamcheck.notes import frontmatter, index, shared_fields, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import CYCLE_LOG, MARKER
from dreamcheck.project import Project
from dreamcheck.text import count

_NO_DOMAIN = ("", "unknown")
_MEMBER_STATUSES = ("", "active", "enrolled")
_DOMAINS, _DATA = "consolidate-memory/domains", "plugins/data/consolidate-memory"
_STORE_FILES = (MARKER, CYCLE_LOG, index.NAME)  # A folder with one of these is a store.
_KNOWN_VERSIONS = {"schema_version": 3, "local_schema_version": 1}
_SENSITIVITIES = ("", "public", "internal", "confidential")  # Those that may be imported, the strictest last.
_WITHDRAWN = ("superseded", "tombstoned", "expired")


class _Marker(Struct):
    project_path: str | None = None


@dataclass
class _Registry:
    """What control.sqlite says: which domain this project is in, and which facts were withdrawn."""

    project_id: str = ""
    domain: str = ""
    held: set[str] = field(default_factory=set)  # The ids of the facts that this project holds.
    groups: dict[str, str] = field(default_factory=dict)  # When each group of this project was created, by name.
    facts: list[Row] = field(default_factory=list)
    tombstones: list[Row] = field(default_factory=list)

    def may_receive(self, fact: Fact) -> bool:
        """Tells whether a fact is for all, or for a group of this project. A newer group is only a namesake."""
        recipients, written = fact.get_list("recipients"), clock.past(fact.get("content_modified"))
        return not recipients or any(self.groups[name] <= written for name in recipients if name in self.groups)

    def entries(self, domain: str) -> dict[str, Row]:
        """Returns the rows of a domain's facts, each under both its id and its file's stem."""
        entries: dict[str, Row] = {}
        for row in (*self.facts, *(row | {"status": "tombstoned"} for row in self.tombstones)):
            if row["domain_id"] in ("", domain):
                stem = row["stem"] or entries.get(row["fact_id"], {}).get("stem", "")
                entries |= dict.fromkeys(filter(None, (row["fact_id"], stem)), row | {"stem": stem})
        return entries


def _is_this_project(project: Project, row: Row) -> bool:
    """Compares by folder, and not by the store's name, since two paths can give the same name."""
    places = {os.path.realpath(row[key]) for key in ("current_root", "git_common_dir") if row[key]}
    return not places.isdisjoint(map(str, (project.root, project.main_root, project.main_root / ".git")))


def _load_registry(project: Project, path: Path) -> _Registry:
    registry = _Registry()
    if not path.is_file():
        return registry
    with readers.open_database(path) as database:
        for row in database.rows("projects", "project_id current_root domain_id", "git_common_dir status"):
            if not registry.domain and _is_this_project(project, row):
                is_member = row["status"].lower() in _MEMBER_STATUSES and row["domain_id"] not in _NO_DOMAIN
                registry.project_id = row["project_id"]
                registry.domain = row["domain_id"] if is_member else ""
        holders = database.rows("holders", "fact_id project_id")
        registry.held = {row["fact_id"] for row in holders if row["project_id"] == registry.project_id}
        members = database.rows("group_members", "group_id project_id")
        joined = {row["group_id"] for row in members if row["project_id"] == registry.project_id}
        groups = (row for row in database.rows("groups", "group_id name", "created_at") if row["group_id"] in joined)
        registry.groups = {row["name"]: clock.past(row["created_at"]) for row in groups}
        registry.facts = list(database.rows("facts", "fact_id stem domain_id status", "sensitivity"))
        required, optional = ("fact_id", "stem") if "fact_id" in database.columns("tombstones") else ("stem", "fact_id")
        registry.tombstones = list(database.rows("tombstones", required, f"{optional} domain_id"))
    return registry


def _is_config(path: Path) -> bool:
    return (path / _DOMAINS).is_dir() or (path / _DATA).is_dir()


def _stores(request: ImportRequest, config: Path) -> list[Path]:
    """Returns the project's stores. Early versions kept `_` and `.` in the folder's name, unlike the client."""
    root = request.workspace.project.main_root
    slugs = (locations.slug(root), *(re.sub(f"[^A-Za-z0-9{kept}]", "-", str(root)) for kept in ("_.", ".", "_")))
    stores = (config / "projects" / slug / "memory" for slug in dict.fromkeys(slugs))
    return [folder for folder in stores if os.path.isdir(folder)]  # noqa: PTH112 - a name may be too long for Path


def _is_foreign_file(path: Path) -> bool:
    """Tells whether consolidate-memory wrote a file. dreamcheck's files of the same names state their format."""
    try:
        with path.open("rb") as file:
            return b"dreamcheck_format" not in (file.readline(2**20) if path.name == CYCLE_LOG else file.read(2**20))
    except OSError:
        return False


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    project = request.workspace.project
    config = path or project.config_dir
    places = _stores(request, config)
    if _is_config(config):
        places.append(config)
    if path is None:
        own = project.memory_dir
        others = [place for place in places if place != own]
        was_used = _is_config(config) or any(_is_foreign_file(own / name) for name in (MARKER, CYCLE_LOG))
        return [own, *others] if was_used and own.is_dir() else others
    if places:
        return places
    for parent in path.parents:  # A folder inside the tool's data stands for all of it, which has the registry.
        if any(map(path.is_relative_to, (parent / "consolidate-memory", parent / _DATA))) and _is_config(parent):
            return [parent]
    folders = [folder for folder in (path, path / "memory") if not (folder / ".git").exists()]
    return [folder for folder in folders if any((folder / name).is_file() for name in _STORE_FILES)][:1]


def read(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    project = request.workspace.project
    if _is_config(path):
        _read_domain(request, path, batch)
    elif path.resolve() == project.memory_dir.resolve():
        own = project.store.facts
        batch.remarks.append(f"This store works in place, with its {count(len(own), 'fact')} and its cycle log.")
        if shared := sum(map(shared_fields.is_shared, project.global_store.facts)):
            batch.remarks.append(f"So does the global store, with {shared:,}: `dreamcheck pull` brings them here.")
        batch.cleanups += [_archiving(project, fact, _status(fact)) for fact in own if _status(fact) in _WITHDRAWN]
    elif path.resolve() == project.global_dir.resolve():
        batch.remarks.append("The global store works in place: `dreamcheck pull` brings its facts here.")
    else:
        _read_store(request, path, batch)


def _status(fact: Fact, entry: Row | None = None) -> str:
    """Returns a fact's status. It is "active" only if both the file and the registry say so."""
    values = (fact.get("status"), (entry or {}).get("status", ""))
    return next((status.lower() for status in values if status.lower() not in ("", "active")), "active")


def _sensitivity(fact: Fact, entry: Row | None = None) -> str:
    """Returns the stricter of the file's and the registry's sensitivity. An unknown one is the strictest."""
    values = (fact.get("sensitivity").lower(), (entry or {}).get("sensitivity", "").lower())
    unknown = [level for level in values if level not in _SENSITIVITIES]
    return unknown[0] if unknown else max(values, key=_SENSITIVITIES.index)


def _is_readable(fact: Fact, notices: Notices) -> bool:
    """Tells whether a fact's frontmatter can be trusted to say if it is secret or withdrawn."""
    for key, known in _KNOWN_VERSIONS.items():
        if fact.get(key) not in ("", *map(str, range(known + 1))):
            notices.add(f"skipped {NewerFormat(fact.path, fact.get(key)[:20], known)}")
            return False
    if problem := fact.note.frontmatter.problem:
        notices.add(f"skipped {fact.path}:{fact.note.frontmatter.problem_line}: {problem}")
    return not problem


def _add_fact(fact: Fact, batch: ImportBatch, entry: Row | None = None, domain: str = "") -> None:
    """Adds an active fact for this project alone, whatever its scope was, since the global store has no domains."""
    status, sensitivity = _status(fact, entry), _sensitivity(fact, entry)
    if sensitivity == "secret":
        batch.left_out["marked as secret"] += 1
    elif sensitivity not in _SENSITIVITIES:
        batch.left_out["of a sensitivity that is not known"] += 1
    elif status != "active":
        batch.left_out[status if status in _WITHDRAWN else "of a status that is not known"] += 1
        if status == "tombstoned":
            batch.forgotten.append(fact.statement)
    else:
        text = frontmatter.body_of(fact.note.file.text) or fact.description
        labels = {"name": fact.name, "title": fact.get("name"), "description": fact.description}
        modified = clock.past(fact.get("content_modified") or fact.get("modified") or fact.get("promoted_at"))
        metadata = {"domain": domain, "sensitivity": sensitivity, "modified": modified}
        batch.add_fact(text, fact.type, session=fact.get("originSessionId"), **labels, **metadata)


def _read_store(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    workspace = request.workspace
    marker = readers.read_json(workspace, path / MARKER, _Marker)
    owner = marker.project_path if marker else None
    if owner and os.path.isdir(owner) and Path(owner).resolve() != workspace.project.main_root:  # noqa: PTH112
        raise StorageError(f"{path}: is the memory of {owner}; import it there")
    for fact in store.load(path, workspace.settings.limits, workspace.notices).facts:
        if shared_fields.is_mirror(fact) or fact.get("canonical_domain"):
            batch.left_out["copies of shared facts, which come from their originals"] += 1
        elif _is_readable(fact, workspace.notices):
            _add_fact(fact, batch)
    batch.cycles += readers.read_lines(workspace, path / CYCLE_LOG)


def _choose_domain(request: ImportRequest, registry: _Registry, present: list[str], batch: ImportBatch) -> str:
    if registry.domain and request.domain not in ("", registry.domain):
        batch.remarks.append(f"This project is in the domain {registry.domain}, so {request.domain} is not read.")
    domain = registry.domain or request.domain
    if present and domain not in present and not registry.domain:
        cause = f"There is no domain {domain}" if domain else "This project is in no domain"
        batch.remarks.append(f"{cause}, so no shared fact is read. --domain chooses one of: {', '.join(present)}.")
    return domain if domain in present else ""


def _read_domain(request: ImportRequest, config: Path, batch: ImportBatch) -> None:
    workspace, project = request.workspace, request.workspace.project
    logs = config / _DATA / "ops"
    batch.cycles += readers.read_lines(workspace, logs / locations.slug(project.main_root) / CYCLE_LOG)
    try:
        registry = _load_registry(project, config / _DATA / "control.sqlite")
    except StorageError as error:
        raise StorageError(f"{error}; only this file says which facts were deleted, so no domain is read") from error
    for folder in readers.list_folder(workspace, logs):
        if folder.name == registry.project_id:
            batch.cycles += readers.read_lines(workspace, folder / CYCLE_LOG)
    present = [folder.name for folder in readers.list_folder(workspace, config / _DOMAINS) if folder.is_dir()]
    if not (domain := _choose_domain(request, registry, present, batch)):
        return
    unread = f"; {count(len(present) - 1, 'other domain')} not opened" if len(present) > 1 else ""
    batch.remarks.append(f"Domain {domain}{unread}.")
    planner = MirrorPlanner(workspace)
    entries = registry.entries(domain)
    statuses = {stem: entry["status"].lower() for stem, entry in entries.items()}
    for fact in store.load(config / _DOMAINS / domain / "facts", workspace.settings.limits, workspace.notices).facts:
        entry = entries.get(fact.get("fact_id")) or entries.get(fact.name)
        if not _is_readable(fact, workspace.notices):
            continue
        statuses[fact.name] = _status(fact, entry)
        applies = shared_fields.scope(fact) != "project-local" and planner.applies(fact)
        if not fact.note.frontmatter.end:
            workspace.notices.add(f"skipped {fact.path}: has no frontmatter to say how sensitive it is")
        elif fact.get("domain") not in ("", domain):
            batch.left_out["of another domain"] += 1
        elif not registry.may_receive(fact):
            batch.left_out["for groups that this project is not in"] += 1
        elif statuses[fact.name] != "active" or fact.get("fact_id") in registry.held or applies:
            _add_fact(fact, batch, entry, domain)
        else:
            batch.left_out["for other projects or stacks"] += 1
    _clean_up_copies(project, domain, statuses, batch)


def _clean_up_copies(project: Project, domain: str, statuses: dict[str, str], batch: ImportBatch) -> None:
    """Archives each of the project's copies of a domain's fact if that was withdrawn, and otherwise adopts it."""
    for fact in project.store.facts:
        original = shared_fields.mirror_of(fact.note.file.text)
        if not original or fact.get("canonical_domain") != domain or _status(fact) != "active":
            continue
        if statuses.get(original) in _WITHDRAWN:
            batch.cleanups.append(_archiving(project, fact, statuses[original]))
        else:
            batch.cleanups.append(_adoption(fact, domain))
    # What 0.1 left in the global store is still there, and `pull` would offer it.
    batch.forgotten += [fact.statement for fact in project.global_store.facts if statuses.get(fact.name) in _WITHDRAWN]


def _archiving(project: Project, fact: Fact, status: str) -> Cleanup:
    reason = f"consolidate-memory marks it as {status}, but its file is still in the store; archive it"
    id_text = f"consolidate-memory has it as {status}, and its file is still in the store; archive it"
    return Cleanup(fact, edits.archive_edits(project, fact.note), reason, id_text)


def _adoption(fact: Fact, domain: str) -> Cleanup:
    """Makes a copy project-local. The global store has no domains, so there it would be offered to every project."""
    fields = {"domain": domain, "scope": "project-local"}
    put = edits.Put(str(fact.path), shared_fields.revision(fact), fact.description, fact.note.body, fields)
    reason = f"it is a copy of a fact in the domain {domain}; make it this project's own"
    return Cleanup(fact, [put], reason, id_text=f"a copy from the domain {domain}; make it this project's own")


IMPORTER = Importer("consolidate-memory", locate, read)
