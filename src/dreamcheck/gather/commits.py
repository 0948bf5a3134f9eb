"""The commits that no dream has read."""

import re
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes.context import Context
from dreamcheck.gather import signals
from dreamcheck.gather.signals import Signal
from dreamcheck.git import Commit
from dreamcheck.notes.textfile import digest

_TRAILER = re.compile(r"^(?:[A-Z][A-Za-z]*(?:-[A-Za-z]+)+: .*|.{0,3}Generated with \[.*)$", re.M)
_REASON = re.compile(r"\b(?:because|so that|otherwise|to avoid|instead of|workaround|turns out|caused?|must)\b", re.I)


class Range(NamedTuple):
    label: str
    signals: list[Signal]


def _signal(commit: Commit) -> Signal:
    subject, _, body = commit.message.partition("\n")
    body = re.sub(r"\n{3,}", "\n\n", _TRAILER.sub("", body)).strip()
    return Signal(
        # Not the commit's id, which a rebase or a cherry-pick changes.
        id=digest(commit.authored, commit.message, length=10),
        source="commit",
        text=f"{subject}\n\n{body}".strip(),
        commit=commit.sha,
        at=clock.iso(commit.authored),
        score=0.5 + 1.5 * bool(body) + 1.5 * bool(_REASON.search(commit.message)),
    )


def since(context: Context, marker_commit: str, marker_time: str) -> Range:
    repo, head = context.project.repo, context.project.head
    if repo is None or head is None:
        return Range("", [])
    start = repo.resolve(marker_commit)
    if start and repo.is_reachable(start):
        label, selection = f"{start[:7]}..HEAD", [f"^{start}"]
    elif marker_commit and (time := clock.parse(marker_time)):
        label, selection = f"since {clock.iso(time)[:10]}", [f"--max-age={int(time)}"]
        context.notices.add(
            f"the last dream's commit {marker_commit[:7]} is on no branch any more, so commits count from its"
            f" time, {marker_time}"
        )
    else:
        limit = context.settings.dream.first_commits
        label, selection = f"HEAD, latest {limit}", [f"-{limit}"]
    found = map(_signal, repo.commits("--no-merges", *selection, head, "--"))
    return Range(label, [signal for signal in found if signals.state_of(context.db, signal.id) in (None, "new")])
