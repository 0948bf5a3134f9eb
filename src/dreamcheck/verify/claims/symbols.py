"""Claims that a name is in the code. One is false only if the project once defined it."""

import re
from collections.abc import Iterator

from dreamcheck.verify import names
from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.names import Scanner, SourceFile
from dreamcheck.verify.outcome import Outcome, World
from dreamcheck.verify.past import Past

KIND = "stale_symbol"

_SHAPE = re.compile(r"(?:[A-Za-z_]\w*(?:\.|::|#))*([A-Za-z_]\w{2,})(\(.*\))?", re.A)
_DISTINCTIVE = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]")


def _name(mention: Mention) -> str | None:
    match = _SHAPE.fullmatch(mention.text) if mention.form == "code" else None
    if match and (match[2] or _DISTINCTIVE.search(match[1])) and mention.stance not in ("past", "denied"):
        return match[1]
    return None


def test(mentions: list[Mention], world: World) -> Iterator[Outcome]:
    named = [(mention, name) for mention in mentions if (name := _name(mention))]
    if not named:
        return
    wanted = {name for _, name in named}
    homes = _present(wanted, world)
    former = _former_homes(wanted - homes.keys(), world.past) if world.past else {}
    for mention, name in named:
        if name in homes:
            yield Outcome(mention, KIND, "holds", mention.text, found_in=tuple(homes[name]))
        elif world.past and name in former:
            yield _stale(mention, name, former[name], world.past)
        elif mention.stance == "asserted":
            yield Outcome(mention, KIND, "absent", mention.text, f"{name} is not in the code")


def _present(wanted: set[str], world: World) -> dict[str, list[str]]:
    """The names that are in the code, each with the files seen to define it."""
    scanner = Scanner(wanted)
    homes: dict[str, list[str]] = {}
    for path in sorted(filter(names.is_code, world.tree.paths.files)):
        file = SourceFile(path, world.tree.read(path) or b"")
        for name, offsets in scanner.offsets(file.content).items():
            if not homes.get(name) and not all(map(file.is_comment, offsets)):
                homes[name] = [path] if any(map(file.is_definition, offsets)) else []
    return homes


def _former_homes(missing: set[str], past: Past) -> dict[str, str]:
    """For each name, a file that defined it, looking back through history in ever longer steps."""
    found: dict[str, str] = {}
    if not missing:
        return found
    scanner = Scanner(missing)
    commits = past.repo.text("rev-list", "--first-parent", past.head, "--").split()
    seen: set[str] = set()
    for distance in sorted({min(2**n - 1, len(commits) - 1) for n in range(16)}):
        entries = (entry.split(None, 3) for entry in past.repo.fields("ls-tree", "-rz", commits[distance]))
        blobs = {
            blob: path for _, kind, blob, path in entries if kind == "blob" and blob not in seen and names.is_code(path)
        }
        seen.update(blobs)
        for path, content in zip(blobs.values(), past.repo.blobs(list(blobs)), strict=True):
            file = SourceFile(path, content or b"")
            for name, offsets in scanner.offsets(file.content).items():
                if name not in found and any(map(file.is_definition, offsets)):
                    found[name] = path
        if len(found) == len(missing):
            break
    return found


def _stale(mention: Mention, name: str, home: str, past: Past) -> Outcome:
    scanner = Scanner([name])

    def defines(content: bytes) -> bool:
        return any(map(SourceFile(home, content).is_definition, scanner.offsets(content)[name]))

    cause = past.last_held(home, defines)
    when = f" in {past.describe(cause)}" if cause else ""
    branch_only = past.holds_on_default(home, defines) or not (cause and past.is_on_default(cause))
    message = f"{name} left {home}{when}, and is nowhere else in the code"
    return Outcome(mention, KIND, "false", mention.text, message, cause=cause, branch_only=branch_only)
