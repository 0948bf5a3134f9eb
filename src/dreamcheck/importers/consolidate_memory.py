"""consolidate-memory: the stores of 0.1, and the domains and cycle logs of 0.2 to 0.4."""

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.agents.claude import folders
from dreamcheck.errors import NewerFormat, StorageError, count
from dreamcheck.importers import domains, files, tidying, wording
from dreamcheck.importers.domains import Registry
from dreamcheck.importers.haul import Haul, Item, Request, time_of
from dreamcheck.importers.sqlite import Row
from dreamcheck.notes import index, sharing, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import CYCLE_LOG, MARKER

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


def _stores(request: Request, config: Path) -> list[Path]:
    """Early versions kept `_` and `.` in the folder's name, where the client never looks."""
    root = request.context.project.main_root
    slugs = (folders.slug(root), *(re.sub(f"[^A-Za-z0-9{kept}]", "-", str(root)) for kept in ("_.", ".", "_")))
    stores = (config / "projects" / slug / "memory" for slug in dict.fromkeys(slugs))
    return [folder for folder in stores if os.path.isdir(folder)]  # noqa: PTH112 - a name may be too long for Path


def _is_theirs(path: Path) -> bool:
    """dreamcheck keeps files of the same names, and puts its format into each."""
    try:
        with path.open("rb") as file:
            return b"dreamcheck_format" not in (file.readline(2**20) if path.name == CYCLE_LOG else file.read(2**20))
    except OSError:
        return False


def locate(request: Request, path: Path | None) -> list[Path]:
    project = request.context.project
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


def read(request: Request, path: Path, haul: Haul) -> None:
    project = request.context.project
    if _is_config(path):
        _read_domain(request, path, haul)
    elif path.resolve() == project.memory_dir.resolve():
        own = project.store.facts
        haul.remarks.append(f"This store works in place, with its {count(len(own), 'fact')} and its cycle log.")
        if shared := sum(map(sharing.is_shared, project.global_store.facts)):
            haul.remarks.append(f"So does the global store, with {shared:,}: `dreamcheck pull` brings them here.")
        haul.tidyings += [tidying.retirement(request.context, f, _status(f)) for f in own if _status(f) in _WITHDRAWN]
    elif path.resolve() == project.global_dir.resolve():
        haul.remarks.append("The global store works in place: `dreamcheck pull` brings its facts here.")
    else:
        _read_store(request, path, haul)


def _status(found: Fact, entry: Row | None = None) -> str:
    """Active only if both the file and the registry say so."""
    said = (found.get("status"), (entry or {}).get("status", ""))
    return next((status.lower() for status in said if status.lower() not in ("", "active")), "active")


def _sensitivity(found: Fact, entry: Row | None = None) -> str:
    """The stricter of the two. One that is not known here is the strictest."""
    said = (found.get("sensitivity").lower(), (entry or {}).get("sensitivity", "").lower())
    return max(said, key=lambda level: _SENSITIVITIES.index(level) if level in _SENSITIVITIES else len(_SENSITIVITIES))


def _is_readable(request: Request, found: Fact) -> bool:
    """Without its header, nothing says whether it is secret or withdrawn."""
    notices, header = request.context.notices, found.note.header
    for key, known in _VERSIONS.items():
        if found.get(key) not in ("", *map(str, range(known + 1))):
            notices.add(f"skipped {NewerFormat(found.path, found.get(key)[:20], known)}")
            return False
    if header.problem:
        notices.add(f"skipped {found.path}:{header.problem_line}: {header.problem}")
    return not header.problem


def _take(found: Fact, haul: Haul, entry: Row | None = None, domain: str = "") -> None:
    """It lands in this project alone, whatever its scope was: the global store has no domains."""
    status, sensitivity = _status(found, entry), _sensitivity(found, entry)
    if sensitivity not in _SENSITIVITIES:
        haul.left_out["marked as secret" if sensitivity == "secret" else "of a sensitivity that is not known"] += 1
    elif status != "active":
        haul.left_out[status if status in _WITHDRAWN else "of a status that is not known"] += 1
        haul.forgotten += [found.statement] * (status == "tombstoned")
    else:
        candidate = wording.candidate(
            sharing.without_header(found.note.file.text) or found.description,
            found.type,
            name=found.name,
            title=found.get("name"),
            cue=found.description,
            domain=domain,
            sensitivity=sensitivity,
            modified=time_of(found.get("content_modified") or found.get("modified") or found.get("promoted_at")),
        )
        haul.items.append(Item(replace(candidate, session=found.get("originSessionId"))))


def _read_store(request: Request, path: Path, haul: Haul) -> None:
    context = request.context
    marker = files.record(context, path / MARKER, _Marker)
    owner = marker and marker.project_path
    if owner and os.path.isdir(owner) and Path(owner).resolve() != context.project.main_root:  # noqa: PTH112
        raise StorageError(f"{path}: is the memory of {owner}; import it there")
    for found in store.load(path, context.settings.limits, context.notices).facts:
        if sharing.is_mirror(found) or found.get("canonical_domain"):
            haul.left_out["copies of shared facts, which come from their originals"] += 1
        elif _is_readable(request, found):
            _take(found, haul)
    haul.cycles += files.lines(context, path / CYCLE_LOG)


def _domain(request: Request, registry: Registry, present: list[str], haul: Haul) -> str:
    if registry.domain and request.domain not in ("", registry.domain):
        haul.remarks.append(f"This project is in the domain {registry.domain}, so {request.domain} is not read.")
    domain = registry.domain or request.domain
    if present and domain not in present and not registry.domain:
        cause = f"There is no domain {domain}" if domain else "This project is in no domain"
        haul.remarks.append(f"{cause}, so no shared fact is read. --domain chooses one of: {', '.join(present)}.")
    return domain if domain in present else ""


def _applies(request: Request, found: Fact) -> bool:
    one_of, (every, none) = sharing.stacks(found), sharing.conditions(found).values()
    if sharing.scope(found) == "project-local":
        return False
    if sharing.scope(found) == "user-global":
        one_of = []
    elif not (one_of or every):
        return False
    used = [{tag.lower() for tag in tags} & request.stacks() if tags else set() for tags in (one_of, every, none)]
    return bool(used[0] or not one_of) and len(used[1]) == len(set(every)) and not used[2]


def _read_domain(request: Request, config: Path, haul: Haul) -> None:
    context, project = request.context, request.context.project
    logs = config / _DATA / "ops"
    haul.cycles += files.lines(context, logs / folders.slug(project.main_root) / CYCLE_LOG)
    try:
        registry = domains.load(project, config / _DATA / "control.sqlite")
    except StorageError as error:
        raise StorageError(f"{error}; only it says which facts were deleted, so no domain is read") from error
    for folder in files.listed(context, logs):
        if folder.name == registry.project_id:
            haul.cycles += files.lines(context, folder / CYCLE_LOG)
    present = [folder.name for folder in files.listed(context, config / _DOMAINS) if folder.is_dir()]
    if not (domain := _domain(request, registry, present, haul)):
        return
    others = len(present) - 1
    haul.remarks.append(f"Domain {domain}" + (f"; {count(others, 'other domain')} not opened." if others else "."))
    entries = registry.entries(domain)
    statuses = {stem: entry["status"].lower() for stem, entry in entries.items()}
    for found in store.load(config / _DOMAINS / domain / "facts", context.settings.limits, context.notices).facts:
        entry = entries.get(found.get("fact_id")) or entries.get(found.name)
        if not _is_readable(request, found):
            continue
        statuses[found.name] = _status(found, entry)
        if not found.note.header.end:
            context.notices.add(f"skipped {found.path}: has no header to say how sensitive it is")
        elif found.get("domain") not in ("", domain):
            haul.left_out["of another domain"] += 1
        elif statuses[found.name] != "active" or found.get("fact_id") in registry.held or _applies(request, found):
            _take(found, haul, entry, domain)
        else:
            haul.left_out["for other projects or stacks"] += 1
    _tidy_copies(request, domain, statuses, haul)


def _tidy_copies(request: Request, domain: str, statuses: dict[str, str], haul: Haul) -> None:
    context, project = request.context, request.context.project
    for found in project.store.facts:
        original = sharing.mirror_of(found.note.file.text)
        if original and found.get("canonical_domain") == domain and _status(found) == "active":
            is_withdrawn = (status := statuses.get(original, "")) in _WITHDRAWN
            haul.tidyings.append(
                tidying.retirement(context, found, status)
                if is_withdrawn
                else tidying.ownership(context, found, {"domain": domain})
            )
    # What 0.1 left in the global store is still there, and `pull` would offer it.
    haul.forgotten += [f.statement for f in project.global_store.facts if statuses.get(f.name) in _WITHDRAWN]
