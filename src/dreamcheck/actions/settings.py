"""Showing the settings in force, and changing one of the user's."""

import re
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from dreamcheck import config
from dreamcheck.agents.project import Project
from dreamcheck.changes import files
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import textfile
from dreamcheck.redact import redact
from dreamcheck.state import database

_FORMS = {bool: "true or false", int: "a whole number", float: "a number", list: 'a list, such as ["a", "b"]'}
_OF_ONE_BACKEND = ("backend.model", "backend.base_url", "backend.api_key_env")


class InForce(msgspec.Struct):
    file: str
    settings: dict[str, Any]
    notices: list[str]


def _value(key: str, written: str) -> object:
    default = config.as_values(config.Settings())[key]
    if key == "backend.api_key_env" and not (re.fullmatch(r"\w*", written) and redact(written) == written):
        raise DreamcheckError(f"{key} takes the name of an environment variable, not the key itself")
    try:
        value = written if isinstance(default, str) else tomllib.loads(f"value = {written}")["value"]
        config.from_values({key: value})
    except tomllib.TOMLDecodeError as error:
        raise DreamcheckError(f"{key} cannot be {written}: it takes {_FORMS[type(default)]}") from error
    except msgspec.ValidationError as error:
        raise DreamcheckError(f"{key} cannot be {written}: {str(error).partition(' - at')[0]}") from error
    return value


def change(key: str, value: object) -> object:
    """Returns the value that the file had. Nothing else in it need be valid, so a bad value can be mended."""
    path, (section, _, name) = config.user_file().resolve(), key.partition(".")
    with database.lock("settings"):
        old = textfile.read(path, 10**7)
        file = old or textfile.TextFile()
        try:
            document = tomlkit.parse(file.raw)
            table = document.setdefault(section, tomlkit.table())
            before, table[name] = table.get(name), value
        except (TOMLKitError, AttributeError) as error:
            cause = error if isinstance(error, TOMLKitError) else f"{section} is not a table"
            raise DreamcheckError(f"{path}: {cause}") from error
        text = tomlkit.dumps(document)
        if "\r\n" in file.raw and "\n" not in file.raw.replace("\r\n", ""):
            text = re.sub(r"\r?\n", "\r\n", text)
        files.write(path, replace(file, raw=text).encode(), mode=path.stat().st_mode & 0o7777 if old else 0o600)
    return before


def settings(directory: Path, key: str | None, value: str | None) -> InForce:
    if key and key not in config.keys():  # noqa: SIM118 - not a dict
        raise DreamcheckError(f"there is no setting {key}; the nearest is {config.nearest(key)}")
    before = change(key, _value(key, value)) if key and value is not None else None
    with closing(Project(directory)) as project:
        values = {k: redact(v) if isinstance(v, str) else v for k, v in config.as_values(project.settings).items()}
    if key == "backend.name" and before not in (None, "none", value) and value != "none":
        for other in filter(values.get, _OF_ONE_BACKEND):
            project.notices.add(f'{other} is still {values[other]}; `dreamcheck config {other} ""` clears it')
    return InForce(str(config.user_file()), {key: values[key]} if key else values, project.notices)
