"""Describes the public surface as `{subject: [statement, ...]}`, with no help text or messages in it.

Most statements are promises, which a later release must still make. Those that start with `requires`, `max` or `min`
are restrictions, which a later release may drop or loosen, and must not add to a subject that was released.
"""

import builtins
import inspect
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import click
import msgspec

import dreamcheck
from dreamcheck.changes.proposal import Proposal
from dreamcheck.cli.main import main
from dreamcheck.dream.tasks import KINDS
from dreamcheck.llm.client import schema_of

_BOUNDS = {
    "max": ("maximum", "exclusiveMaximum", "maxLength", "maxItems"),
    "min": ("minimum", "exclusiveMinimum", "minLength", "minItems"),
}
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def recordings(name):
    return sorted(Path(__file__).with_name("releases").glob(f"*/{name}.json"))


def _is_restriction(statement):
    return statement.startswith(("requires ", "max ", "min "))


def _implies(old, new):
    (word, _, before), (same, _, now) = old.partition(" "), new.partition(" ")
    if word != same or word == "requires":
        return old == new
    return float(before) <= float(now) if word == "max" else float(before) >= float(now)


def broken(recorded, current):
    """Lists what a program that was written against `recorded` could trip over in `current`."""
    problems = []
    for subject, statements in recorded.items():
        if subject not in current:
            problems.append(f"{subject}: is gone")
            continue
        now = current[subject]
        problems += [f"{subject}: lost `{old}`" for old in statements if not _is_restriction(old) and old not in now]
        problems += [
            f"{subject}: newly has `{new}`"
            for new in filter(_is_restriction, now)
            if not any(_implies(old, new) for old in statements)
        ]
    return problems


def fields(value, path=""):
    """Yields each path in a JSON value, both alone and with its type. A null promises only that the field is there."""
    if path:
        yield path
        if value is not None:
            yield f"{path}: {_JSON_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, item in value.items():
            # Some objects are keyed by a label or by a note's name, which is no field.
            is_data = path.endswith((".left_out", ".found")) or re.search(r"[ -]|\.md$", key)
            yield from fields(item, f"{path}.{'*' if is_data else key}")
        if path.endswith(".pairs[]") and {"a", "b"} <= value.keys():
            # Which note of a pair comes first depends on a digest of its path, so either could be on either side.
            yield from fields(value["a"], f"{path}.b")
            yield from fields(value["b"], f"{path}.a")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


def schema(subject, root):
    """Describes a JSON Schema by property path, so that the names of the classes behind it do not matter."""
    found = defaultdict(set)

    def resolved(node):
        return root["$defs"][node["$ref"].rpartition("/")[2]] | node if "$ref" in node else node

    def visit(path, node):
        node = resolved(node)
        said = found[path]
        types = node.get("type", [])
        said.update(f"type {name}" for name in ([types] if isinstance(types, str) else types))
        said.update(f"allows {json.dumps(value)}" for value in node.get("enum", []))
        said.update(f"requires {name}" for name in node.get("required", []))
        said.update(f"{word} {node[key]}" for word, keys in _BOUNDS.items() for key in keys if key in node)
        if "default" in node:
            said.add(f"default {json.dumps(node['default'])}")
        for name, child in node.get("properties", {}).items():
            visit(f"{path}.{name}", child)
        if isinstance(node.get("items"), dict):
            visit(f"{path}[]", node["items"])
        tag = node.get("discriminator", {}).get("propertyName")
        for option in map(resolved, node.get("anyOf", [])):
            visit(f"{path}<{option['properties'][tag]['enum'][0]}>" if tag else path, option)

    visit(subject, root)
    return found


def commands(command=main, path=(), parent=None):
    """Yields the words that name each command, with the command and its context."""
    context = click.Context(command, parent, path[-1] if path else "dreamcheck", **command.context_settings)
    yield path, command, context
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name), context)


def _parameter(parameter):
    info = parameter.to_info_dict()
    kind = info["type"]
    yield "flag" if info.get("is_flag") else f"takes {parameter.nargs} {kind['param_type'].removesuffix('Range')}"
    yield from (f"allows {choice}" for choice in kind.get("choices", ()))
    yield from (f"{word} {kind[word]}" for word in ("min", "max") if kind.get(word) is not None)
    if kind.get("case_sensitive") is False:
        yield "ignores case"
    if parameter.multiple:
        yield "repeats"
    if isinstance(info["default"], str | int | float) and info["default"] is not False:
        yield f"default {json.dumps(info['default'])}"


def command_line():
    found = defaultdict(set)
    for path, command, context in commands():
        name, position = " ".join(("dreamcheck", *path)), 0
        if getattr(command, "invoke_without_command", True):
            found[name].add("runs alone")
        found[name].update(f"accepts {spelling}" for spelling in command.get_help_option_names(context))
        for parameter in command.params:
            position += (is_argument := isinstance(parameter, click.Argument))
            spellings = [f"argument {position}"] if is_argument else [*parameter.opts, *parameter.secondary_opts]
            for spelling in spellings:
                found[f"{name} {spelling}"].update(_parameter(parameter))
            if parameter.required:
                found[name].add(f"requires {spellings[0]}")
    return found


def settings(box):
    values = box.json("config")["settings"]
    return {key: {f"type {_JSON_TYPES[type(value)]}", f"default {json.dumps(value)}"} for key, value in values.items()}


def _signature(function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"position {position} is {parameter.name}"
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"keyword {parameter.name}"
        if parameter.default is not parameter.empty:
            is_plain = isinstance(parameter.default, str | int | float | tuple | None)
            yield f"default {parameter.name}" + (f" = {parameter.default!r}" if is_plain else "")
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"requires {parameter.name}"


def _public_classes(kind):
    """Names the exported and built-in classes that a class is or derives from."""
    known = {name: getattr(dreamcheck, name) for name in dreamcheck.__all__} | vars(builtins)
    return [name for name, value in known.items() if inspect.isclass(value) and value in kind.__mro__[:-1]]


def _attributes(value, path):
    """Is like `fields`, for a Python object. An attribute and a key are different things here."""
    yield path
    yield from (f"{path}: {name}" for name in _public_classes(type(value)))
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        for item in value:
            yield from _attributes(item, f"{path}[]")
    for name in getattr(value, "__struct_fields__", None) or getattr(value, "_fields", ()):
        yield from _attributes(getattr(value, name), f"{path}.{name}")


def python_api(box):
    found = defaultdict(set)
    for name in dreamcheck.__all__:
        value = getattr(dreamcheck, name)
        if inspect.isclass(value):
            found[name].update(f"is a {base}" for base in _public_classes(value))
            found[name].update(f"has {key}" for key in set(dir(value)) - set(dir(Exception)) if key[0] != "_")
        else:
            found[name].update(_signature(value))
    calls = {
        "status": lambda: dreamcheck.status(directory=box.root),
        "check": lambda: dreamcheck.check(directory=box.root),
        "recall": lambda: dreamcheck.recall("invoices kestrel", directory=box.root),
        "remember": lambda: dreamcheck.remember("The van is serviced in May.", directory=box.root),
        "remember, again": lambda: dreamcheck.remember("The van is serviced in May.", directory=box.root),
        "check, of a missing file": lambda: dreamcheck.check(["missing.md"], directory=box.root),
    }
    for name, call in calls.items():
        try:
            found[f"call of {name}"].update(_attributes(call(), "result"))
        except dreamcheck.DreamcheckError as error:
            found[f"call of {name}"].update([f"raises kind {error.kind}", f"raises exit_status {error.exit_status}"])
            found[f"call of {name}"].update(f"raises a {base}" for base in _public_classes(type(error)))
    return found


def mcp_tools(box):
    found, pipes = defaultdict(set), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    calls = {"recall": {"query": "invoices kestrel"}, "remember": {"text": "The yard floods after a storm."}}
    with subprocess.Popen([sys.executable, "-m", "dreamcheck", "mcp"], cwd=box.root, **pipes) as server:

        def send(method, **more):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **more}).encode() + b"\n")
            return json.loads(server.stdout.readline())["result"] if "id" in more else None

        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        found["server"].add(f"is named {send('initialize', id=0, params=hello)['serverInfo']['name']}")
        send("notifications/initialized")
        for tool in send("tools/list", id=1)["tools"]:
            found |= schema(tool["name"], tool["inputSchema"])
            found[tool["name"]].add(f"read-only {tool['annotations']['readOnlyHint']}")
        for name in ("status", "check", "recall", "list_proposals", "remember"):
            result = send("tools/call", id=name, params={"name": name, "arguments": calls.get(name, {})})
            assert not result.get("isError"), result
            # How many items were left out depends on the lengths of lists, which are no promise.
            paths = fields(json.loads(result["content"][0]["text"]))
            found[f"result of {name}"].update(path for path in paths if "_left_out" not in path)
    return found


def tasks(packets):
    # A session task goes only to a back end, so no packet shows its schema.
    found = schema("session answer", schema_of(KINDS["session"].answer))
    for packet in packets:
        for kind, about in packet["kinds"].items():
            found |= schema(f"{kind} answer", about["answer_schema"])
        for task in packet["tasks"]:
            found[f"{task['kind']} input"].update(fields(task["input"]))
    return found


def sarif(box):
    log = box.run("check", "--format", "sarif").json
    return {"rules": {rule["id"] for rule in log["runs"][0]["tool"]["driver"]["rules"]}, "fields": set(fields(log))}


def hooks(box):
    """Describes the events that `install` registers, and the command that each one runs."""
    found = {}
    for client, file in (("claude", box.config / "settings.json"), ("gemini", Path.home() / ".gemini/settings.json")):
        box.json("install", client)
        for event, groups in json.loads(file.read_text("utf-8"))["hooks"].items():
            commands = (" ".join([hook["command"], *hook.get("args", ())]) for g in groups for hook in g["hooks"])
            lines = [command.rpartition(" -m dreamcheck ")[2] for command in commands]
            found[f"{client} {event}"] = {f"runs {line.split()[0]}" for line in lines}
            found[f"{client} {event}"] |= {f"matches {m}" for g in groups for m in g.get("matcher", "*").split("|")}
    return found


def stored_names(box):
    """Describes the queue's rows, with the tag and fields of every edit, and the names in the vault's ledger."""
    parts = {part for (part,) in box.sql("SELECT part FROM vault_records")}
    return schema("proposal", msgspec.json.schema(Proposal)) | {"vault ledger": parts}
