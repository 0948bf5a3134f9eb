"""What no dream has handled yet."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.actions.opening import opened
from dreamcheck.changes import gate
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Turned
from dreamcheck.dream import marker
from dreamcheck.gather import commits, rules, signals
from dreamcheck.gather.collect import RULE_BONUS, collect
from dreamcheck.gather.signals import Signal
from dreamcheck.notes import fact
from dreamcheck.search import excerpts
from dreamcheck.search.gist import gist

_SHOWN_CHARACTERS = 2000


class Learned(Struct):
    text: str
    type: str
    description: str
    quote: str
    turn: str | None
    session_id: str | None


class Extraction(Struct):
    signals: list[Signal]
    candidates: list[Learned]
    total_signals: int
    notices: list[str]


def _candidates(context: Context) -> list[Learned]:
    """What rules would propose: newest first, so that a wish said twice or taken back counts once."""
    found: list[Learned] = []
    likely = (signal for signal in signals.best(context.db, ["new"], "human") if signal.score > RULE_BONUS / 2)
    for signal in sorted(likely, key=lambda signal: signal.at, reverse=True):
        for candidate in reversed(rules.candidates(signal)):
            new = gist(candidate.text)
            if any(gist(later.text).covers(new) or gist(later.text).opposes(new, as_rules=True) for later in found):
                continue
            try:
                gate.place(context, gate.screen(context, candidate))
            except Turned:
                continue
            quote = candidate.evidence[0].quote
            found.append(
                Learned(
                    candidate.text,
                    candidate.type,
                    fact.cue_for(candidate.text),
                    quote,
                    signal.turn,
                    signal.session_id,
                )
            )
    return found


def extract(directory: Path, limit: int) -> Extraction:
    with opened(directory, "work") as context:
        last = marker.read(context.project)
        collect(context, commits.since(context, last.commit, last.timestamp).signals)
        best = [
            replace(signal, text=excerpts.clipped(signal.text, _SHOWN_CHARACTERS))
            for signal in signals.best(context.db, signals.UNHANDLED, limit=limit)
        ]
        return Extraction(best, _candidates(context), signals.count(context.db, signals.UNHANDLED), context.notices)
