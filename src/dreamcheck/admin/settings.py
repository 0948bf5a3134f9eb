"""Shows the settings in force, and changes one in the user's file."""

import re
import tomllib
from contextlib import closing
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from dreamcheck import config, paths
from dreamcheck.errors import DreamcheckError
from dreamcheck.project import Project
from dreamcheck.redact import redact

# The types whose values are written as TOML. Text is taken as it is.
_TOML_FORMS = {bool: "true or false", int: "a whole number", float: "a number", list[str]: 'a list, such as ["a", "b"]'}
_TOML_FORMS[dict[str, str]] = 'a table, such as {"a" = "b"}'
_BACKEND_SPECIFIC = ("backend.model", "backend.base_url", "backend.api_key_env")


class EffectiveSettings(msgspec.Struct):
    file: str
    settings: dict[str, Any]
    notices: list[str]


def _parse_value(key: str, written: str) -> object:
    if key == "backend.api_key_env" and not (re.fullmatch(r"\w*", written) and redact(written) == written):
        raise DreamcheckError(f"{key} takes the name of an environment variable, not the key itself")
    section, _, name = key.partition(".")
    struct = get_type_hints(config.Settings)[section]
    plain_type = get_type_hints(struct)[name]
    try:
        value = tomllib.loads(f"value = {written}")["value"] if plain_type in _TOML_FORMS else written
        msgspec.convert(value, get_type_hints(struct, include_extras=True)[name])
    except ValueError as error:
        # For a list, msgspec's message would point at an item in its own notation.
        use_form = isinstance(error, tomllib.TOMLDecodeError) or plain_type == list[str]
        cause = f"it takes {_TOML_FORMS[plain_type]}" if use_form else error
        raise DreamcheckError(f"{key} cannot be {written}: {cause}") from error
    return value


def _groups_with(directory: Path, name: str) -> dict[str, str]:
    """Returns `fleet.group` with a folder put in a group, or with an empty name taken out of it."""
    with closing(Project(directory)) as project:
        folder, groups = str(project.main_root), project.settings.fleet.group
    try:
        added = {folder: msgspec.convert(name, config.GroupName)} if name else {}
    except ValueError as error:
        raise DreamcheckError(f"a group cannot be named {name}: use lower-case letters, digits, - and _") from error
    return {other: group for other, group in groups.items() if paths.real(other) != folder} | added


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def show_or_set(directory: Path, key: str | None, value: str | None) -> EffectiveSettings:
    """Returns one setting or all of them, after saving `value` if it is given."""
    if key and key not in config.keys():  # noqa: SIM118 - not a dict
        raise DreamcheckError(f"unknown setting: {key}; the nearest is {config.nearest_key(key)}")
    before = None
    if key and value is not None:
        parsed = _groups_with(directory, value) if key == "fleet.group" else _parse_value(key, value)
        before = config.write_setting(key, parsed)
    with closing(Project(directory)) as project:
        values = {name: _redacted(item) for name, item in config.as_values(project.settings).items()}
    if key == "backend.name" and before not in (None, "none", value) and value != "none":
        for other in filter(values.get, _BACKEND_SPECIFIC):
            project.notices.add(f'{other} is still {values[other]}; `dreamcheck config {other} ""` clears it')
    if key == "fleet.group" and value:
        project.notices.add("what was shared before stays outside the group; `gc` in a project lists its copies")
    return EffectiveSettings(str(paths.settings_file()), {key: values[key]} if key else values, project.notices)
