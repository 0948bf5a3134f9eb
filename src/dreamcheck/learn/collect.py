"""Makes scored signals of new turns, failed calls and commits, and applies the preference rules to them.

A score says how likely a signal is to hold something durable. It orders a model's reading, and drops nothing.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck import clock
from dreamcheck.changes.proposal import Candidate, GateRejection
from dreamcheck.clients.base import Turn
from dreamcheck.db import projects
from dreamcheck.db.database import Database
from dreamcheck.git import Commit
from dreamcheck.history import ingest, queries
from dreamcheck.history.sentences import own_lines, own_sentences
from dreamcheck.learn import failed_calls, preferences, signals
from dreamcheck.learn.signals import Signal
from dreamcheck.text import digest
from dreamcheck.workspace import Workspace

# Signs that a turn holds something durable. Each counts once in a turn, and half as much in a question.
_SIGN_WEIGHTS = {
    # It claims to hold beyond this task.
    r"\b(?:in general|generally|as a rule|convention|everywhere|from now on|going forward|in (?:the )?future"
    r"|next time|policy|principle|best practice|idiomatic|consistent(?:ly)?|usually|normally|typically)\b": 3,
    r"\b(?:always|never|ever|whenever|every time|remember)\b": 1.5,
    # It says what the team does or wants.
    r"\bwe(?:'re| are)? (?:\w+ly |also |only |already )?(?:use|using|prefer|don'?t|do not|shouldn'?t"
    r"|should not|tend|try|avoid|want|keep)\b": 2,
    r"\b(?:our|we have|we've|we should|should(?:n't)?|must)\b": 1,
    r"\bi(?:'d| would)? (?:really |much )?(?:prefer|like|rather|hate|dislike"
    r"|(?:don'?t|do not) (?:want|like|love|care))\b": 2,
    # It corrects or forbids.
    r"(?:^|[,:;-] |\b(?:please|pls|but|and|let'?s) )(?:don'?t|do not|stop|avoid|not)\b": 2.5,
    r"^(?:no+|nope|nah|wait|actually|wrong)\b"
    r"|\b(?:i told you|i said|you (?:keep|forgot|missed|should|need to|can)|that'?s (?:not|wrong))\b": 1.5,
    r"\b(?:instead|rather than|no need|not needed|don'?t need)\b": 1,
    r"\b(?:ask|check with|confirm with) me\b|\bwithout (?:asking|my)\b|\bunless\b": 2,
    # It gives a reason, or an aside.
    r"\b(?:because|since|so that|otherwise|the reason|that'?s why)\b": 1,
    r"\b(?:fyi|btw|note that|keep in mind|be aware|make sure|for context|gotcha)\b": 1.5,
    # It is about how work is done.
    r"\b(?:use|run|lint\w*|format\w*|ci|tests?|comments?|docs?|naming|style|library|tool|skill|claude\.md"
    r"|agents\.md)\b": 1,
    r"\b(?:for now|this time|right now|for this (?:one|pr|task))\b": -1.5,
}
# A turn that only agrees: "ok, go ahead".
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:yes|yeah|yep|y|ok|okay|sure|thanks?|thank you|please|go|go ahead|continue|do it|great|\d+)\W*)+", re.I
)
# Lines that tools add to a commit message: "Co-Authored-By: ...".
_TRAILER = re.compile(r"^(?:[A-Z][A-Za-z]*(?:-[A-Za-z]+)+: .*|.{0,3}Generated with \[.*)$", re.M)
# A commit message that explains itself: "Pin redis, because 5.0 drops ...".
_REASON = re.compile(r"\b(?:because|so that|otherwise|to avoid|instead of|workaround|turns out|caused?|must)\b", re.I)
RULE_BONUS = 10  # Added to the score of a turn in which a preference rule finds a fact.


class CommitRange(NamedTuple):
    label: str
    signals: list[Signal]


def is_acknowledgement(text: str) -> bool:
    return len(text) < 30 and bool(_ACKNOWLEDGEMENT.fullmatch(text))


def score_turn(turn: Turn) -> float:
    sentences = own_sentences(turn.text.replace("’", "'"), 12)
    stated = "\n".join(sentence for sentence in sentences if not sentence.endswith("?")).lower()
    asked = "\n".join(sentence for sentence in sentences if sentence.endswith("?")).lower()
    total = 1.0
    for sign, weight in _SIGN_WEIGHTS.items():
        if re.search(sign, stated, re.M):
            total += weight
        elif re.search(sign, asked, re.M):
            total += weight / 2
    # Refusing a tool, or breaking in while it runs, is a correction in itself.
    total += {"refusal": 1.5, "interjected": 0.5, "headless": -0.5}.get(turn.form, 0)
    if asked and not stated:
        total -= 0.5
    # The longer a turn, the likelier that it was pasted or generated, and that a sign is there by chance.
    length = sum(map(len, own_lines(turn.text)))
    return round(total * float(min(1, 400 / max(length, 1)) ** 0.75), 2)


def _commit_signal(commit: Commit) -> Signal:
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


def commits_since(workspace: Workspace, marker_commit: str, marker_time: str) -> CommitRange:
    """Returns the commits since the last dream's marker that no dream has read."""
    repo, head = workspace.project.repo, workspace.project.head
    if repo is None or head is None:
        return CommitRange("", [])
    start = repo.resolve(marker_commit)
    if start and repo.is_reachable(start):
        label, selection = f"{start[:7]}..HEAD", [f"^{start}"]
    elif marker_commit and (time := clock.parse(marker_time)):
        label, selection = f"since {clock.iso(time)[:10]}", [f"--max-age={int(time)}"]
        cause = f"the last dream's commit {marker_commit[:7]} is on no branch any more"
        workspace.notices.add(f"{cause}, so commits count from its time, {marker_time}")
    else:
        limit = workspace.settings.dream.first_commits
        label, selection = f"HEAD, latest {limit}", [f"-{limit}"]
    recent = map(_commit_signal, repo.commits("--no-merges", *selection, head, "--"))
    return CommitRange(label, [signal for signal in recent if not signals.was_read(workspace.db, signal.id)])


def _turn_signal(turn: Turn) -> Signal:
    signal = Signal(
        id=digest(turn.uuid, length=10),
        source="human",
        text=turn.text,
        session_id=turn.session,
        turn=turn.uuid,
        at=turn.at,
        score=score_turn(turn),
    )
    return replace(signal, score=signal.score + RULE_BONUS) if preferences.candidates(signal) else signal


def collect(workspace: Workspace, commits: list[Signal]) -> str | None:
    """Brings the stored signals up to date. Returns the privacy notice if no transcript was stored before."""
    db = workspace.db
    notice = ingest.catch_up(workspace.project, db)
    with db.transaction():
        last_turn, last_call = projects.position(db, "gathered_turn"), projects.position(db, "gathered_call")
        for seq, turn in queries.human_turns(db, last_turn):
            last_turn = seq
            if not is_acknowledgement(turn.text):
                signals.add(db, _turn_signal(turn))
        for failure in queries.failures(db, last_call):
            signals.add(db, failed_calls.to_signal(failure, queries.calls_after(db, failure, failed_calls.LOOK_AHEAD)))
        for signal in commits:
            signals.add(db, signal)
        projects.advance(db, "gathered_turn", last_turn)
        projects.advance(db, "gathered_call", queries.last_call(db))
    return notice


def rule_candidates(db: Database) -> list[tuple[Signal, list[Candidate]]]:
    """Returns the new signals in which rules find facts. The oldest comes first, so that a later correction wins."""
    matched = (signal for signal in signals.top_scoring(db, ["new"], "human") if signal.score > RULE_BONUS / 2)
    return [(signal, preferences.candidates(signal)) for signal in sorted(matched, key=lambda signal: signal.at)]


def learn_by_rules(db: Database, propose: Callable[[Candidate], object]) -> None:
    """Proposes each fact that rules find, unless the gate rejects it, and closes the signals that hold nothing more."""
    for signal, candidates in rule_candidates(db):
        for candidate in candidates:
            with suppress(GateRejection):
                propose(candidate)
        if preferences.is_exhausted(signal, candidates):
            signals.mark(db, [signal.id], "done")
