"""`.consolidation-log.jsonl`: one cycle record on each line."""

from pathlib import Path

import msgspec

from dreamcheck.agents.project import Project
from dreamcheck.changes import files
from dreamcheck.dream.record import FORMAT, Record
from dreamcheck.errors import DreamcheckError, NewerFormat
from dreamcheck.notes import nested, textfile
from dreamcheck.notes.store import CYCLE_LOG
from dreamcheck.notes.textfile import TextFile
from dreamcheck.redact import redact

_LARGEST = 50_000_000  # Some ten thousand dreams.


def _redacted(value: object) -> object:
    """Another tool's record may hold secrets."""
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def parse(text: str, where: str) -> Record:
    try:
        values = _redacted(nested.loads(text))
        version = values.get("dreamcheck_format") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise NewerFormat(where, version, FORMAT)
        if isinstance(values, dict) and values.keys().isdisjoint(Record.__struct_fields__):
            raise ValueError("it has none of a record's fields")
        return msgspec.convert(values, Record, strict=False)
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{where}: is not a cycle record ({error})") from error


def _path(project: Project) -> Path:
    return project.memory_dir / CYCLE_LOG


def read(project: Project) -> list[Record]:
    file, records = textfile.read(_path(project), _LARGEST), []
    for number, line in enumerate(file.text.split("\n") if file else (), 1):
        try:
            if line.strip():
                records.append(parse(line, f"{_path(project)}:{number}"))
        except DreamcheckError as error:
            project.notices.add(f"skipped {error}")
    return records


def append(project: Project, record: Record) -> None:
    """Needs the writer's lock. A dream that was interrupted after this step replaces its own line."""
    project.require_own_store()
    file = textfile.read(_path(project), _LARGEST) or TextFile()
    end = len(file.lines)
    is_again = end and f'"cycle_id":"{record.cycle_id}"' in file.lines[-1]
    files.write(
        _path(project).resolve(),
        file.splice(end - 1 if is_again else end, end, [msgspec.json.encode(record).decode()]).encode(),
    )
