"""The steps in which a dream queues proposals by rule: for sharing, new facts, fixes, a prune and a skill."""

from dreamcheck import redact
from dreamcheck.audit import reconcile, shrink
from dreamcheck.changes import marker, queue
from dreamcheck.changes.proposal import ADOPT, REMOVED, SKILL, Proposal
from dreamcheck.dream import metrics
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Distilled, TopChain, TopTemplate
from dreamcheck.fleet import mirrors, projects, scopes
from dreamcheck.learn import signals
from dreamcheck.learn.collect import learn_by_rules
from dreamcheck.verify.engine import CheckRun
from dreamcheck.workflows import api as workflows_api
from dreamcheck.workflows import skills
from dreamcheck.workflows.counts import WorkflowScan
from dreamcheck.workspace import Workspace

_MAX_TEMPLATES, _MAX_CHAINS = 12, 8  # How many of each the record lists.


def propose_sharing(workspace: Workspace, cycle: Cycle) -> None:
    planner = mirrors.MirrorPlanner(workspace)
    orphans = planner.orphans()
    if cycle.rigor() == "LIGHT":  # A LIGHT dream offers no new orphans, but keeps those that were offered before.
        orphans = [orphan for orphan in orphans if queue.get(workspace.db, orphan.id)]
    current = [*projects.moved_stores(workspace), *planner.pulls, *orphans]
    current += [*scopes.promotions(planner), *scopes.demotions(planner)]
    cycle.replace_kinds(workspace.db, (ADOPT, *mirrors.KINDS, *scopes.KINDS), current)
    held = [item for item in planner.held if item.cause not in ("known", "declined")]
    cycle.record.cross_project.held = len(held)
    for item in held:
        workspace.notices.add(f"held back the shared fact {item.name}: {item.reason}")


def propose_new_facts(workspace: Workspace, cycle: Cycle) -> None:
    """Counts the new signals, and proposes the preferences that rules find in them."""
    scope = cycle.record.scope
    was_light = cycle.rigor() == "LIGHT"
    for signal in signals.top_scoring(workspace.db, ["new"]):
        if signal.source == "commit":
            scope.git_commits += 1
        else:
            scope.signals += 1
        scope.secrets_withheld += signal.text.count(redact.MARK) - signal.text.count(f"{redact.MARK}:email")
    learn_by_rules(workspace.db, lambda candidate: cycle.consider(workspace, candidate))
    signals.advance(workspace.db, "new", "taken")
    if was_light and cycle.rigor() != "LIGHT":  # `propose_sharing` left these out at the lower rigor.
        for orphan in mirrors.MirrorPlanner(workspace).orphans():
            cycle.offer(workspace.db, orphan)


def propose_fixes(workspace: Workspace, cycle: Cycle, run: CheckRun) -> None:
    cycle.save(workspace.db)  # This gives its new facts their rigor, and so tells how much room they wait for.
    for fix in reconcile.reconcile(workspace, run, cycle.id):
        cycle.adopt(fix)
    cycle.replace_kinds(workspace.db, (REMOVED,), list(reconcile.removal_proposals(workspace)))
    project, recorded = workspace.project, cycle.record.rigor
    if pressure := shrink.prune_pressure(project, shrink.held_tokens(workspace)):
        recorded.prune_pressure, recorded.prune_reason = True, pressure
    recorded.kept_all = shrink.keep_all_holds(project, marker.read(project))


def propose_skill(workspace: Workspace, cycle: Cycle, scan: WorkflowScan) -> None:
    """Proposes a skill for the best recurring workflow, unless a skill is already waiting for review."""
    distilled = cycle.record.distill = Distilled(
        sessions=scan.sessions,
        commands=scan.commands,
        n_recurring=len(scan.recurring),
        n_chains=len(scan.chains),
        window=scan.window,
        secrets_omitted=scan.secrets_omitted,
        top=[TopTemplate(w.steps[0], w.count, w.days) for w in scan.recurring[:_MAX_TEMPLATES]],
        top_chains=[TopChain(list(w.steps), w.count, w.days) for w in scan.chains[:_MAX_CHAINS]],
    )
    for waiting in workflows_api.open_skill_proposals(workspace):
        covered_by = skills.Coverage(workspace).find_cover(tuple(waiting.steps))
        if not covered_by:
            distilled.verdict = f"{waiting.name} still waits for review"
            return
        queue.set_status(workspace.db, waiting, "closed")
        cycle.skip(waiting.name, f"is now covered by {covered_by}")
    ranked = workflows_api.assess_workflows(workspace, scan)
    best = next((item for item in ranked if not item.obstacle and not item.doubt), None)
    if best:
        offer_skill(workspace, cycle, skills.propose(workspace, best.workflow, best.usages[0]))
    elif ranked:
        why_not = ranked[0].obstacle or f"needs a model to judge it, as {ranked[0].doubt}"
        distilled.verdict = f"{metrics.NO_SKILL}: {ranked[0].workflow.title} {why_not}"
    else:
        distilled.verdict = f"{metrics.NO_SKILL}: no command recurs across days"


def offer_skill(workspace: Workspace, cycle: Cycle, skill: Proposal) -> None:
    """Queues a skill in place of any other that is waiting."""
    cycle.replace_kinds(workspace.db, (SKILL,), [skill])
    cycle.adopt(skill)  # It is this dream's even if an earlier one queued it.
    cycle.record.distill.verdict = f"proposed {skill.name}: {skill.reason}"
