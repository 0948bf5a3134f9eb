"""Claims that a task runner has a task."""

import posixpath
import re
from collections.abc import Iterator

from dreamcheck.notes.textfile import TextFile
from dreamcheck.verify import shell
from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.outcome import Outcome, World
from dreamcheck.verify.runners import RUNNERS, Invocation, Runner
from dreamcheck.verify.worktree import join

KIND = "stale_command"

_TOLD_TO_RUN = re.compile(r"(?:^|\b(?:run|runs|use|with|via|by)\b\W*)$", re.I)
_RUNS_TASK = re.compile(rf"\b(?:{'|'.join(RUNNERS)}) ")
_TASK = re.compile(r"[A-Za-z][\w:-]*")


def test(mentions: list[Mention], world: World) -> Iterator[Outcome]:
    for mention in mentions:
        if mention.form not in ("code", "shell") or not _RUNS_TASK.search(mention.text):
            continue
        folder = ""
        for words, text in shell.commands(mention.text) if mention.stance not in ("past", "denied") else ():
            if words[0] == "cd" and len(words) > 1:
                folder = posixpath.join(folder, words[1])
            elif (runner := RUNNERS.get(words[0])) and (call := runner.parse(words)) and _TASK.fullmatch(call.task):
                call = call._replace(folder=posixpath.join(folder, call.folder))
                if outcome := _test(mention, text, runner, call, world):
                    yield outcome


def _test(mention: Mention, text: str, runner: Runner, call: Invocation, world: World) -> Outcome | None:
    def declares(content: bytes | None) -> bool:
        return call.task in runner.tasks(TextFile.decode(content or b"").text)

    tree, past = world.tree, world.past
    everywhere = [path for name in runner.manifests for path in tree.paths.ending_in(name)]
    folders = [join(base, call.folder) for base in mention.source.bases]
    nearest = [path for folder in folders for path in everywhere if posixpath.dirname(path) == folder]
    if holding := [path for path in (everywhere if call.anywhere else nearest) if declares(tree.read(path))]:
        return Outcome(mention, KIND, "holds", text, found_in=tuple(holding))
    if not nearest or runner.is_open(TextFile.decode(tree.read(nearest[0]) or b"").text):
        return None
    manifest = nearest[0]
    missing = f"{manifest} has no {runner.noun} {call.task}"
    branch_only = bool(past and past.holds_on_default(manifest, declares))
    if past and (cause := past.last_held(manifest, declares)):
        message = f"{missing} since {past.describe(cause)}"
        return Outcome(
            mention,
            KIND,
            "false",
            text,
            message,
            cause=cause,
            branch_only=branch_only or not past.is_on_default(cause),
        )
    # With no history, a manifest that lists all its tasks is the proof, unless another could be meant.
    if call.explicit and mention.stance == "asserted" and not any(declares(tree.read(path)) for path in everywhere):
        # A fact that only names a command in passing may be speaking of another project.
        is_meant = not mention.source.in_store or mention.form == "shell" or _TOLD_TO_RUN.search(mention.before)
        return Outcome(mention, KIND, "false" if is_meant else "absent", text, missing, branch_only=branch_only)
    return None
