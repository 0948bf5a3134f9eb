"""Choosing the weakest facts to archive when a store has grown too large."""

from collections import defaultdict

from dreamcheck import clock
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Proposal
from dreamcheck.errors import count
from dreamcheck.history import usage
from dreamcheck.notes import index, markdown, sharing, textfile
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import link_key
from dreamcheck.verify.verifier import Survey

_MOST = 10  # More than this cannot be judged at one look; the next dream offers the rest.
PRESSURES = {"index-over-budget": "the index is over its budget", "many-facts": "the store has many facts"}


def _weakest_first(context: Context, survey: Survey) -> list[tuple[Fact, str]]:
    """Preferences work from the index without ever being read, and a mirror would come back."""
    store = context.project.store
    read = usage.last_uses(context.db, store.folder)
    stale = {finding.file for finding in survey.findings if finding.is_stale and not finding.branch_only}
    if context.project.shares_store:
        stale = set()
    linked = {link_key(name) for found in store.facts for name in markdown.WIKI_LINK.findall(found.note.body)}

    def strength(found: Fact) -> tuple[bool, str, bool, float]:
        return (
            str(found.path) not in stale,
            read.get(found.name, ""),
            link_key(found.name) in linked,
            found.written_at,
        )

    def weakness(found: Fact) -> str:
        use = f"last read {read[found.name][:10]}" if found.name in read else "no read on record"
        flaw = "has a stale claim, " if str(found.path) in stale else ""
        return f"{flaw}{use}, written {clock.iso(found.written_at)[:10]}"

    eligible = [
        found
        for found in store.facts
        if not (found.is_preference or found.path.is_symlink() or sharing.is_mirror(found))
    ]
    return [(found, weakness(found)) for found in sorted(eligible, key=strength)]


def propose(context: Context, survey: Survey, pressure: str, wanted_tokens: int) -> Proposal | None:
    """Enough to end the pressure and to make room for `wanted_tokens` more. None if nothing can go."""
    project, store = context.project, context.project.store
    line_tokens: dict[str, int] = defaultdict(int)
    for pointer in index.pointers(store.index) if store.index else ():
        line_tokens[pointer.target] += textfile.tokens(store.index.lines[pointer.line - 1] if store.index else "")
    excess_tokens = project.index_load.tokens + wanted_tokens - context.settings.budget.index
    excess_facts = len(store.facts) - context.settings.prune.facts + 1
    chosen: list[tuple[Fact, str]] = []
    for found, weakness in _weakest_first(context, survey):
        if (excess_tokens <= 0 and excess_facts <= 0) or len(chosen) == _MOST:
            break
        if excess_facts > 0 or line_tokens[store.target(found.path)]:
            chosen.append((found, weakness))
            excess_tokens -= line_tokens[store.target(found.path)]
            excess_facts -= 1
    if not chosen:
        return None
    return Proposal(
        id=queue.id_for(context, proposal.PRUNE, len(store.facts), *(found.path for found, _ in chosen)),
        kind=proposal.PRUNE,
        name=count(len(chosen), "fact"),
        reason=f"{PRESSURES[pressure]}; archive the weakest, or reject this to keep them all",
        details=[f"{found.name}: {weakness}" for found, weakness in chosen],
        value=proposal.URGENT - 2,
        edits=[edit for found, _ in chosen for edit in edits.archiving(project, found.note)],
    )
