"""Showing the settings in force, and changing one of the user's."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from dreamcheck import config
from dreamcheck.agents.project import Project
from dreamcheck.changes import files
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import textfile
from dreamcheck.state import database


class InForce(msgspec.Struct):
    file: str
    settings: dict[str, Any]
    notices: list[str]


def _change(key: str, written: str) -> None:
    default = config.as_values(config.Settings())[key]
    try:
        value = written if isinstance(default, str) else tomllib.loads(f"value = {written}")["value"]
        config.from_values({key: value})
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise DreamcheckError(f"{key} cannot be {written}: {str(error).partition(' - at')[0]}") from error
    path, (section, _, name) = config.user_file(), key.partition(".")
    with database.lock("settings"):
        old = textfile.read(path, 10**7)
        document = tomlkit.parse(old.raw if old else "")
        document.setdefault(section, tomlkit.table())[name] = value
        files.write(path.resolve(), tomlkit.dumps(document).encode(errors="surrogateescape"))


def settings(directory: Path, key: str | None, value: str | None) -> InForce:
    if key and key not in config.keys():  # noqa: SIM118 - not a dict
        raise DreamcheckError(f"there is no setting {key}; the nearest is {config.nearest(key)}")
    project = Project(directory)
    if key and value is not None:
        _change(key, value)
        project = Project(directory)
    values = config.as_values(project.settings)
    return InForce(str(config.user_file()), {key: values[key]} if key else values, project.notices)
