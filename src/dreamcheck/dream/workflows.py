"""The part of a dream that may package a recurring workflow as a skill. One such proposal waits at a time."""

from dreamcheck.changes import proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Distilled, Record, TopChain, TopTemplate
from dreamcheck.patterns import recurrence, selection, skills
from dreamcheck.patterns.coverage import Coverage
from dreamcheck.patterns.recurrence import Scan
from dreamcheck.patterns.selection import Weighed

NOTHING = "create nothing"

_RECORDED_TEMPLATES, _RECORDED_CHAINS = 12, 8


def scan(context: Context) -> Scan:
    return recurrence.scan(context.db, context.settings.distill.window_days)


def propose(context: Context, cycle: Cycle, found: Scan) -> None:
    record = cycle.record.distill = Distilled(
        sessions=found.sessions,
        commands=found.commands,
        n_recurring=len(found.recurring),
        n_chains=len(found.chains),
        window=found.window,
        secrets_omitted=found.secrets_omitted,
        top=[TopTemplate(w.steps[0], w.count, w.days) for w in found.recurring[:_RECORDED_TEMPLATES]],
        top_chains=[TopChain(list(w.steps), w.count, w.days) for w in found.chains[:_RECORDED_CHAINS]],
    )
    for waiting in selection.waiting(context):
        if cover := Coverage(context).of(tuple(waiting.steps)):
            queue.set_status(context.db, waiting, "closed")
            cycle.skip(waiting.name, f"is now covered by {cover}")
        else:
            record.verdict = f"{waiting.name} still waits for review"
            return
    weighed = selection.weigh(context, found)
    if best := next((item for item in weighed if not item.obstacle and not item.doubt), None):
        offer(context, cycle, skills.propose(context, best.workflow, best.usages[0]))
    else:
        record.verdict = f"{NOTHING}: {_why_not(weighed)}"


def _why_not(weighed: list[Weighed]) -> str:
    if not weighed:
        return "no command recurs across days"
    top = weighed[0]
    return f"{top.workflow.title} {top.obstacle or f'needs a model to judge it, as {top.doubt}'}"


def offer(context: Context, cycle: Cycle, made: Proposal) -> None:
    made.cycle = cycle.id
    for other in selection.waiting(context):
        if other.id != made.id:
            queue.set_status(context.db, other, "closed")
    queue.offer(context.db, made)
    cycle.adopt(made)
    cycle.record.distill.verdict = f"proposed {made.name}: {made.reason.partition(';')[0]}"


def tally(record: Record, concerned: list[Proposal], written: list[str]) -> None:
    """Brings the disposition up to date with what the user decided during the dream."""
    distilled = record.distill
    ours = [found for found in concerned if found.kind == proposal.SKILL]
    distilled.created = [found.name for found in ours if found.id in written]
    distilled.proposed = [found.name for found in ours if found.status in OPEN or found.id in written]
    if distilled.created:
        distilled.verdict = f"created {', '.join(distilled.created)}"
    elif rejected := [found.name for found in ours if found.status == "rejected"]:
        distilled.verdict = f"{NOTHING}: you declined {', '.join(rejected)}"
