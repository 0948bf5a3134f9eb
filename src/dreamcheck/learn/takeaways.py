"""Finds a session's decisions, dead ends and open questions by rule, and offers the durable ones as facts."""

import re
from collections.abc import Iterable, Iterator

from dreamcheck import clock
from dreamcheck.changes.proposal import Candidate
from dreamcheck.clients.base import Turn
from dreamcheck.db import projects
from dreamcheck.history import queries, takeaways
from dreamcheck.history.sentences import is_temporary, own_sentences, without_opener
from dreamcheck.history.takeaways import Kind, Takeaway
from dreamcheck.notes.fact import Evidence
from dreamcheck.repo.worktree import join
from dreamcheck.text import digest
from dreamcheck.workspace import Workspace

_MIN_CHARS, _MAX_CHARS = 20, 300
# The first kind that matches wins: "I tried a cache, but we decided against it" is a dead end.
_PATTERNS: dict[Kind, str] = {
    "open_question": (
        r"\bopen (?:question|issue|point)\b|\b(?:still|remains?) (?:unclear|unknown|unresolved|undecided|an open)\b"
        r"|\b(?:need|have) to (?:decide|figure out) (?:whether|if)\b|\bnot (?:yet )?(?:sure|clear) (?:yet )?whether\b"
        r"|\bhaven't (?:decided|figured out)\b|\bremains to be\b|\bstill (?:need|have) to (?:decide|figure out)\b"
    ),
    "dead_end": (
        r"\btried\b.{3,160}\b(?:but|did(?:n't| not)|failed)\b|\bdead end\b|\bruled out\b|\b(?:gave|giving) up on\b"
        r"|\b(?:did(?:n't| not)|won't|does(?:n't| not)) (?:work|help)\b.{0,40}(?:because|since|:)"
        r"|\b(?:we|i) abandoned\b|\bapproach (?:failed|did(?:n't| not) work)\b"
    ),
    "decision": (
        r"^decision\b\W|\b(?:we|i)(?:'ve| have)? (?:decided|chose|chosen|settled on|opted|agreed (?:to|on|that))\b"
        r"|(?:\blet'?s|\b(?:we|i)(?:'ll| will|'re|'m| are| am)?) (?:go(?:ing)?|went|stick(?:ing)?) with\b"
        r"|^(?:decided|going with|chose)\b|(?:\blet'?s|\b(?:we|i)(?:'ll| will)) (?:use|keep|switch to)\b"
        r".{3,120}\b(?:because|instead of|rather than)\b"
        r"|^the (?:best|right|simplest|cleanest|chosen) (?:approach|solution|option) (?:here )?is to\b"
    ),
    "trade_off": (
        r"\btrade-?offs? (?:is|here|being)\b|^trade-?off\W|\bat the (?:cost|expense|price) of\b"
        r"|\b(?:downside|drawback) is\b"
    ),
    "constraint": (
        r"\b(?:must(?:n't| not)?|has to|have to|needs to) (?:\w+ )?(?:stay|remain|keep|work|support|be|change|break)\b"
        r"|\bwe can(?:'t|not)\b|\b(?:don't|do not) (?:touch|change|break|modify)\b|\bwithout (?:changing|breaking)\b"
    ),
}
_RULES = {kind: re.compile(pattern, re.I) for kind, pattern in _PATTERNS.items()}
_ANY = re.compile("|".join(pattern.replace("^", "") for pattern in _PATTERNS.values()), re.I)
# Openings that only suppose a thing: "If we go with Redis, ...".
_SUPPOSES = re.compile(r"(?:if|once|when|should|would|could|do you|want me|either|unless)\b", re.I)
_PATH = re.compile(r"(?<![\w/.-])/?(?:[\w.-]+/)*[\w-]+\.\w{1,8}\b")
# Words that show that a decision will still matter later: "... because it is a legal requirement".
_DURABLE = re.compile(r"\b(?:because|the reason|always|never|historically|legacy|compliance|requirement|legal)\b", re.I)
_DURABLE_DAYS, _MIN_DURABLE_CHARS = 14, 40


def repo_files(workspace: Workspace, written: Iterable[str]) -> list[str]:
    """Returns the paths, from the repo's root, of the names that each stand for exactly one of its files."""
    tree, root = workspace.verifier.view.tree, f"{workspace.project.root.as_posix()}/"
    inside = filter(None, (join("", name.replace("\\", "/").removeprefix(root)) for name in written))
    matches = ([path] if path in tree.paths.files else tree.paths.ending_in(path) for path in inside)
    return list(dict.fromkeys(paths[0] for paths in matches if len(paths) == 1))


def make_takeaway(
    workspace: Workspace, turn: Turn, kind: Kind, text: str, speaker: str, files: Iterable[str] = ()
) -> Takeaway:
    named = [*files, *_PATH.findall(text)]
    paths = repo_files(workspace, named) if named else []
    return Takeaway(digest(turn.session, text, length=8), turn.session, turn.uuid, turn.at, kind, text, paths, speaker)


def _in_turn(workspace: Workspace, turn: Turn) -> Iterator[Takeaway]:
    text = turn.text.replace("’", "'")
    if not _ANY.search(text):
        return
    speaker = "agent" if turn.form == "assistant" else "user"
    for sentence in own_sentences(text.replace("**", "")):
        kind = next((kind for kind, rule in _RULES.items() if rule.search(without_opener(sentence))), None)
        if kind is None or not _MIN_CHARS <= len(sentence) <= _MAX_CHARS or sentence.endswith(":"):
            continue
        is_stated = kind == "open_question" or not (sentence.endswith("?") or _SUPPOSES.match(sentence))
        if is_stated and (kind != "constraint" or speaker == "user"):
            yield make_takeaway(workspace, turn, kind, sentence, speaker)


def capture(workspace: Workspace) -> set[str]:
    """Stores the takeaways of the turns that are new since the last call, and returns those turns' sessions."""
    db, sessions = workspace.db, set()
    with db.transaction():
        last = projects.position(db, "noted_turn")
        new: list[Takeaway] = []
        for seq, turn in queries.turns_after(db, last):
            last = seq
            new += _in_turn(workspace, turn)
            sessions.add(turn.session)
        takeaways.add(db, new)
        projects.advance(db, "noted_turn", last)
    return sessions


def durable_candidates(workspace: Workspace) -> list[Candidate]:
    """Returns, once each, the recent decisions and dead ends that give a reason and make sense on their own."""
    start = clock.now(-_DURABLE_DAYS)
    recent = [t for t in takeaways.take_unoffered(workspace.db) if t.kind in ("decision", "dead_end") and t.at > start]
    return [
        Candidate(
            text=without_opener(item.text),
            type="project",
            by="rules",
            evidence=[Evidence(kind="user", turn=item.turn, quote=item.text)] if item.speaker == "user" else [],
            unverified=item.speaker != "user",
            takeaway=item.id,
            session=item.session,
        )
        for item in recent
        if len(item.text) >= _MIN_DURABLE_CHARS and _DURABLE.search(item.text) and not is_temporary(item.text)
    ]
