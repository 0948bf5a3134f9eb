"""Queuing one fact on an agent's word. The user decides it in review."""

from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.actions.remember import citation
from dreamcheck.changes import intake, journal
from dreamcheck.changes.proposal import Candidate
from dreamcheck.errors import Refused
from dreamcheck.history import queries, reading
from dreamcheck.notes.fact import Evidence, FactType
from dreamcheck.redact import redact


class Suggested(Struct):
    proposal: str
    name: str
    status: str
    verdict: str
    reason: str
    notices: list[str]


def suggest(directory: Path, text: str, type: FactType, description: str, cite: list[str], user_said: str) -> Suggested:
    with opened(directory, "work") as context:
        evidence = [citation(written) for written in cite]
        reading.catch_up(context.project, context.db)
        quote = user_said or text.rstrip(".")
        if turn := queries.turn_holding(context.db, redact(quote)):
            evidence.append(Evidence(kind="user", turn=turn, quote=quote))
        elif user_said:
            raise Refused("no turn of the user's holds those words; quote them verbatim, or leave user_said out")
        candidate = Candidate(text=text, type=type, by="model", description=description, evidence=evidence)
        with context.db.transaction():
            found = intake.propose(context, candidate, journal.new_id(), None).proposal
        verdict = "confirmed" if found.candidate and found.candidate.checked_by else "unverified"
        return Suggested(found.id, found.name, found.status, verdict, found.reason, context.notices)
