"""Claims that a Python module exists, as in `shop.billing` or `python -m shop.server`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dreamcheck.verify.mentions import Scan
from dreamcheck.verify.outcome import Outcome
from dreamcheck.verify.worktree import PathSet, is_foreign
from dreamcheck.verify.world import World

KIND = "stale_path"

_DOTTED = re.compile(r"(?:^|\bpython[\d.]* -m )([a-z_]\w*(?:\.[a-z_]\w*)+)(?:$| |:)", re.A)


def _files(module: str, paths: PathSet) -> list[str]:
    path = module.replace(".", "/")
    return [
        file for tail in (f"{path}.py", f"{path}/__init__.py") for file in paths.ending_in(tail) if not is_foreign(file)
    ]


def _dotted(new: str, old: str, module: str) -> str | None:
    root = old.rpartition(module.replace(".", "/"))[0]
    name = re.sub(r"(?:/__init__)?\.py$", "", new.removeprefix(root)).replace("/", ".")
    return name if new.startswith(root) and re.fullmatch(r"[\w.]+", name) else None


def test(scan: Scan, world: World) -> Iterator[Outcome]:
    tree, past = world.tree, world.past
    for whole in scan.mentions if past else ():
        match = _DOTTED.search(whole.text) if whole.form in ("code", "shell") else None
        if past is None or match is None or not whole.is_claim:
            continue
        mention, module = replace(whole, text=match[1]), match[1]
        if _files(module, tree.paths) or tree.paths.ending_in(module.replace(".", "/")):
            continue
        # With only two parts it may be an attribute, as `config.settings` is, while that name is still in use.
        package, _, name = module.rpartition(".")
        gone = _files(module, past.gone)
        if gone and ("." in package or match.start(1) or not world.code.presence([name])[name].in_code):
            cause, new = past.removal(gone[0]), world.successor(gone[0])
            message = world.fate(gone[0], new)
            yield Outcome(
                mention,
                KIND,
                "false",
                message,
                cause=cause,
                branch_only=past.differs_on_default(cause, gone[0]),
                replacement=new,
                rewrite=new and _dotted(new, gone[0], module),
            )
