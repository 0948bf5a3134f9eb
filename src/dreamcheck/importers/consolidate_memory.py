"""The registry of consolidate-memory 0.2 to 0.4: which domain a project is in, and which facts were withdrawn.

consolidate-memory: the stores of 0.1, and the domains and cycle logs of 0.2 to 0.4.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.clients.claude import locations
from dreamcheck.errors import NewerFormat, StorageError
from dreamcheck.importers import base as importers_base
from dreamcheck.importers import readers
from dreamcheck.importers.base import ImportBatch, ImportedFact, ImportRequest, ownership, retirement, time_of
from dreamcheck.importers.readers import Row
from dreamcheck.notes import index, shared_fields, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import CYCLE_LOG, MARKER
from dreamcheck.project import Project
from dreamcheck.text import count

_NO_DOMAIN = ("", "unknown")
_MEMBERS = ("", "active", "enrolled")


@dataclass
class Registry:
    project_id: str = ""
    domain: str = ""
    held: set[str] = field(default_factory=set)  # The ids of the facts that this project holds.
    facts: list[Row] = field(default_factory=list)
    tombstones: list[Row] = field(default_factory=list)

    def entries(self, domain: str) -> dict[str, Row]:
        """What is known of a domain's facts, by id and by stem."""
        found: dict[str, Row] = {}
        for row in (*self.facts, *(row | {"status": "tombstoned"} for row in self.tombstones)):
            if row["domain_id"] in ("", domain):
                stem = row["stem"] or found.get(row["fact_id"], {}).get("stem", "")
                found |= dict.fromkeys(filter(None, (row["fact_id"], stem)), row | {"stem": stem})
        return found


def _is_this(project: Project, row: Row) -> bool:
    """By its folder. The store's name would not do, since two paths can give the same."""
    places = {os.path.realpath(row[key]) for key in ("current_root", "git_common_dir") if row[key]}
    return not places.isdisjoint(map(str, (project.root, project.main_root, project.main_root / ".git")))


def load_registry(project: Project, path: Path) -> Registry:
    found = Registry()
    if not path.is_file():
        return found
    with readers.open_database(path) as tables:
        for row in tables.rows("projects", "project_id current_root domain_id", "git_common_dir status"):
            if not found.domain and _is_this(project, row):
                is_member = row["status"].lower() in _MEMBERS and row["domain_id"] not in _NO_DOMAIN
                found.project_id, found.domain = row["project_id"], row["domain_id"] if is_member else ""
        holders = tables.rows("holders", "fact_id project_id")
        found.held = {row["fact_id"] for row in holders if row["project_id"] == found.project_id}
        found.facts = list(tables.rows("facts", "fact_id stem domain_id status", "sensitivity"))
        known_by, other = ("fact_id", "stem") if "fact_id" in tables.columns("tombstones") else ("stem", "fact_id")
        found.tombstones = list(tables.rows("tombstones", known_by, f"{other} domain_id"))
    return found


_DOMAINS, _DATA = "consolidate-memory/domains", "plugins/data/consolidate-memory"
_VERSIONS = {"schema_version": 3, "local_schema_version": 1}
_SENSITIVITIES = ("", "public", "internal", "confidential")
_WITHDRAWN = ("superseded", "tombstoned", "expired")


class _Marker(Struct):
    project_path: str | None = None


def _is_config(path: Path) -> bool:
    return (path / _DOMAINS).is_dir() or (path / _DATA).is_dir()


def _is_store(path: Path) -> bool:
    return any((path / name).is_file() for name in (MARKER, CYCLE_LOG, index.NAME))


def _stores(request: ImportRequest, config: Path) -> list[Path]:
    """Early versions kept `_` and `.` in the folder's name, where the client never looks."""
    root = request.workspace.project.main_root
    slugs = (locations.slug(root), *(re.sub(f"[^A-Za-z0-9{kept}]", "-", str(root)) for kept in ("_.", ".", "_")))
    stores = (config / "projects" / slug / "memory" for slug in dict.fromkeys(slugs))
    return [folder for folder in stores if os.path.isdir(folder)]  # noqa: PTH112 - a name may be too long for Path


def _is_theirs(path: Path) -> bool:
    """dreamcheck keeps files of the same names, and puts its format into each."""
    try:
        with path.open("rb") as file:
            return b"dreamcheck_format" not in (file.readline(2**20) if path.name == CYCLE_LOG else file.read(2**20))
    except OSError:
        return False


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    project = request.workspace.project
    if path is None:
        config, own = project.config_dir, project.memory_dir
        stores = [folder for folder in _stores(request, config) if folder != own]
        is_its_own = _is_config(config) or any(_is_theirs(own / name) for name in (MARKER, CYCLE_LOG))
        return [*[own] * (is_its_own and own.is_dir()), *stores, *[config] * _is_config(config)]
    if _is_config(path) or _stores(request, path):
        return [*_stores(request, path), *[path] * _is_config(path)]
    # A folder inside its data stands for the whole, which has the registry.
    inside = (up for up in path.parents if any(map(path.is_relative_to, (up / "consolidate-memory", up / _DATA))))
    if config_above := next(filter(_is_config, inside), None):
        return [config_above]
    return [f for f in (path, path / "memory") if _is_store(f) and not (f / ".git").exists()][:1]


def read(request: ImportRequest, path: Path, found_data: ImportBatch) -> None:
    project = request.workspace.project
    if _is_config(path):
        _read_domain(request, path, found_data)
    elif path.resolve() == project.memory_dir.resolve():
        own = project.store.facts
        found_data.remarks.append(f"This store works in place, with its {count(len(own), 'fact')} and its cycle log.")
        if shared := sum(map(shared_fields.is_shared, project.global_store.facts)):
            found_data.remarks.append(f"So does the global store, with {shared:,}: `dreamcheck pull` brings them here.")
        found_data.tidyings += [retirement(request.workspace, f, _status(f)) for f in own if _status(f) in _WITHDRAWN]
    elif path.resolve() == project.global_dir.resolve():
        found_data.remarks.append("The global store works in place: `dreamcheck pull` brings its facts here.")
    else:
        _read_store(request, path, found_data)


def _status(found: Fact, entry: Row | None = None) -> str:
    """Active only if both the file and the registry say so."""
    said = (found.get("status"), (entry or {}).get("status", ""))
    return next((status.lower() for status in said if status.lower() not in ("", "active")), "active")


def _sensitivity(found: Fact, entry: Row | None = None) -> str:
    """The stricter of the two. One that is not known here is the strictest."""
    said = (found.get("sensitivity").lower(), (entry or {}).get("sensitivity", "").lower())
    return max(said, key=lambda level: _SENSITIVITIES.index(level) if level in _SENSITIVITIES else len(_SENSITIVITIES))


def _is_readable(request: ImportRequest, found: Fact) -> bool:
    """Without its header, nothing says whether it is secret or withdrawn."""
    notices, header = request.workspace.notices, found.note.header
    for key, known in _VERSIONS.items():
        if found.get(key) not in ("", *map(str, range(known + 1))):
            notices.add(f"skipped {NewerFormat(found.path, found.get(key)[:20], known)}")
            return False
    if header.problem:
        notices.add(f"skipped {found.path}:{header.problem_line}: {header.problem}")
    return not header.problem


def _take(found: Fact, found_data: ImportBatch, entry: Row | None = None, domain: str = "") -> None:
    """It lands in this project alone, whatever its scope was: the global store has no domains."""
    status, sensitivity = _status(found, entry), _sensitivity(found, entry)
    if sensitivity not in _SENSITIVITIES:
        found_data.left_out[
            "marked as secret" if sensitivity == "secret" else "of a sensitivity that is not known"
        ] += 1
    elif status != "active":
        found_data.left_out[status if status in _WITHDRAWN else "of a status that is not known"] += 1
        found_data.forgotten += [found.statement] * (status == "tombstoned")
    else:
        candidate = importers_base.candidate(
            shared_fields.without_frontmatter(found.note.file.text) or found.description,
            found.type,
            name=found.name,
            title=found.get("name"),
            cue=found.description,
            domain=domain,
            sensitivity=sensitivity,
            modified=time_of(found.get("content_modified") or found.get("modified") or found.get("promoted_at")),
        )
        found_data.items.append(ImportedFact(replace(candidate, session=found.get("originSessionId"))))


def _read_store(request: ImportRequest, path: Path, found_data: ImportBatch) -> None:
    workspace = request.workspace
    marker = readers.read_record(workspace, path / MARKER, _Marker)
    owner = marker and marker.project_path
    if owner and os.path.isdir(owner) and Path(owner).resolve() != workspace.project.main_root:  # noqa: PTH112
        raise StorageError(f"{path}: is the memory of {owner}; import it there")
    for found in store.load(path, workspace.settings.limits, workspace.notices).facts:
        if shared_fields.is_mirror(found) or found.get("canonical_domain"):
            found_data.left_out["copies of shared facts, which come from their originals"] += 1
        elif _is_readable(request, found):
            _take(found, found_data)
    found_data.cycles += readers.read_lines(workspace, path / CYCLE_LOG)


def _domain(request: ImportRequest, registry: Registry, present: list[str], found_data: ImportBatch) -> str:
    if registry.domain and request.domain not in ("", registry.domain):
        found_data.remarks.append(f"This project is in the domain {registry.domain}, so {request.domain} is not read.")
    domain = registry.domain or request.domain
    if present and domain not in present and not registry.domain:
        cause = f"There is no domain {domain}" if domain else "This project is in no domain"
        found_data.remarks.append(f"{cause}, so no shared fact is read. --domain chooses one of: {', '.join(present)}.")
    return domain if domain in present else ""


def _applies(request: ImportRequest, found: Fact) -> bool:
    one_of, (every, none) = shared_fields.stacks(found), shared_fields.conditions(found).values()
    if shared_fields.scope(found) == "project-local":
        return False
    if shared_fields.scope(found) == "user-global":
        one_of = []
    elif not (one_of or every):
        return False
    used = [{tag.lower() for tag in tags} & request.stacks() if tags else set() for tags in (one_of, every, none)]
    return bool(used[0] or not one_of) and len(used[1]) == len(set(every)) and not used[2]


def _read_domain(request: ImportRequest, config: Path, found_data: ImportBatch) -> None:
    workspace, project = request.workspace, request.workspace.project
    logs = config / _DATA / "ops"
    found_data.cycles += readers.read_lines(workspace, logs / locations.slug(project.main_root) / CYCLE_LOG)
    try:
        registry = load_registry(project, config / _DATA / "control.sqlite")
    except StorageError as error:
        raise StorageError(f"{error}; only it says which facts were deleted, so no domain is read") from error
    for folder in readers.list_folder(workspace, logs):
        if folder.name == registry.project_id:
            found_data.cycles += readers.read_lines(workspace, folder / CYCLE_LOG)
    present = [folder.name for folder in readers.list_folder(workspace, config / _DOMAINS) if folder.is_dir()]
    if not (domain := _domain(request, registry, present, found_data)):
        return
    others = len(present) - 1
    found_data.remarks.append(
        f"Domain {domain}" + (f"; {count(others, 'other domain')} not opened." if others else ".")
    )
    entries = registry.entries(domain)
    statuses = {stem: entry["status"].lower() for stem, entry in entries.items()}
    for found in store.load(config / _DOMAINS / domain / "facts", workspace.settings.limits, workspace.notices).facts:
        entry = entries.get(found.get("fact_id")) or entries.get(found.name)
        if not _is_readable(request, found):
            continue
        statuses[found.name] = _status(found, entry)
        if not found.note.header.end:
            workspace.notices.add(f"skipped {found.path}: has no header to say how sensitive it is")
        elif found.get("domain") not in ("", domain):
            found_data.left_out["of another domain"] += 1
        elif statuses[found.name] != "active" or found.get("fact_id") in registry.held or _applies(request, found):
            _take(found, found_data, entry, domain)
        else:
            found_data.left_out["for other projects or stacks"] += 1
    _tidy_copies(request, domain, statuses, found_data)


def _tidy_copies(request: ImportRequest, domain: str, statuses: dict[str, str], found_data: ImportBatch) -> None:
    workspace, project = request.workspace, request.workspace.project
    for found in project.store.facts:
        original = shared_fields.mirror_of(found.note.file.text)
        if original and found.get("canonical_domain") == domain and _status(found) == "active":
            is_withdrawn = (status := statuses.get(original, "")) in _WITHDRAWN
            found_data.tidyings.append(
                retirement(workspace, found, status)
                if is_withdrawn
                else ownership(workspace, found, {"domain": domain})
            )
    # What 0.1 left in the global store is still there, and `pull` would offer it.
    found_data.forgotten += [f.statement for f in project.global_store.facts if statuses.get(f.name) in _WITHDRAWN]
