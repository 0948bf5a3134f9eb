"""Proposes ways to shrink a store: moving parts of its index into topic notes, and archiving what is over."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from dreamcheck import clock
from dreamcheck.audit import topics
from dreamcheck.audit.topics import Item
from dreamcheck.changes import edits, marker, proposal, queue
from dreamcheck.changes.edits import Refit
from dreamcheck.changes.marker import Marker
from dreamcheck.changes.proposal import Proposal
from dreamcheck.clients.claude.loading import IndexLoad, index_load
from dreamcheck.history import queries
from dreamcheck.notes import index, roles, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.project import Project
from dreamcheck.text import clipped, count, estimate_tokens
from dreamcheck.workspace import Workspace

PRESSURES = {"index-over-budget": "the index is over its budget", "many-facts": "the store has many facts"}

_HEADROOM = 0.9  # Without it, the client's next line would put the index over again.
_MIN_SAVING = 0.05  # A smaller share of the index is not worth a decision.
_MIN_LINK_SAVING = 1 / 3  # Links that cannot bring the index under its budget move only to save this share.
_RECENT_DAYS = 14  # A log or finished work this new may be what the next session starts from.
_IN_USE_DAYS = 90  # One that a session has read since then is still of use.


def held_tokens(workspace: Workspace) -> int:
    """Returns the index tokens of the pending facts that HEAVY rigor holds back while the index is full."""
    held = [p for p in queue.with_status(workspace.db, "pending") if p.rigor == "HEAVY"]
    lines = [line for p in held if p.kind in (proposal.NEW_FACT, proposal.PULL) for line in p.added_lines]
    return sum(estimate_tokens(f"{line}\n") for line in lines)


class _IndexPlanner:
    """Tries out what the index would cost without its dead links, and with more and more of it moved."""

    def __init__(self, workspace: Workspace, dead: set[str]) -> None:
        self.workspace, self.store = workspace, workspace.project.store
        self.dead, self.keeps_headings = tuple(sorted(dead)), True
        self.items = topics.items_of(self.store)
        self._used = queries.last_uses(workspace.db, self.store.folder)
        free = [item for item in self.items if not item.is_pinned]
        sections = defaultdict(list)
        for item in free:
            if not item.fact and not item.retired_to:
                sections[item.headings[:1]].append(item)
        # Each step moves together. What is over goes first, then content from the largest section, and then links.
        retired = [item for item in free if item.retired_to]
        self.steps = [retired] if retired else []
        self.steps += sorted(sections.values(), key=lambda items: -sum(len(item.text) for item in items))
        self.without_links = len(self.steps)
        self.steps += [[item] for item in sorted(free, key=self._warmth) if item.fact and not item.retired_to]
        self.unpinned = len(self.steps)
        self.steps += [[item] for item in sorted(self.items, key=self._warmth) if item.is_pinned]

    def _warmth(self, item: Item) -> tuple[bool, bool, bool, str, int]:
        fact = item.fact
        if fact is None:  # A rule that is written only in the index stays longest.
            return True, True, True, "", 0
        # Within one day, a line's place in the index tells its age better than its file's time does.
        day = int(fact.written_at // clock.DAY)
        is_lasting = bool(fact.get("key") or fact.get("split_from"))
        return False, is_lasting, bool(fact.get_list("supersedes")), self._used.get(fact.name, ""), day

    def moving(self, steps: int) -> list[Item]:
        """Returns what these steps move. While headings stay, so does a section that is too small for a topic."""
        keys = {item.key for step in self.steps[:steps] for item in step}
        sections = defaultdict(list)
        for item in self.items:
            if item.key in keys:
                sections[item.retired_to or item.headings[:1] or bool(item.fact)].append(item)
        kept = [s for s in sections.values() if not self.keeps_headings or topics.is_worth_a_topic(s)]
        return [item for section in kept for item in section]

    def edit(self, steps: int, spills: bool = False) -> Refit:
        planned = topics.topics_for(self.store, self.moving(steps), self.keeps_headings)
        return Refit(str(self.store.index_path), {}, planned, spills, self.dead)

    def load(self, edit: Refit) -> IndexLoad:
        project = self.workspace.project
        if not (edit.topics or edit.spills or edit.dead):
            return project.index_load
        return index_load(edits.draft_edits(project, [edit]).read(edit.path), project.settings.cutoff)

    def is_cut(self, steps: int) -> bool:
        return bool(self.load(self.edit(steps)).cut)

    def fewest(self, low: int, high: int, tokens: float) -> int:
        """Returns how many steps it takes for the index to come under the cut-off and these tokens."""
        cutoff = self.workspace.settings.cutoff
        max_tokens = min(tokens, cutoff.units / 4)

        def fits(steps: int) -> bool:
            load = self.load(self.edit(steps))
            return not load.cut and load.lines <= _HEADROOM * cutoff.lines and load.tokens <= _HEADROOM * max_tokens

        return bisect_left(range(high), True, low, key=fits)

    def steps_for(self, budget: int) -> int:
        """Returns how many steps to take. Rules move only if the client would otherwise cut them."""
        steps = self.fewest(0, self.unpinned, budget)
        after, total = self.load(self.edit(steps)), len(self.steps)
        if after.cut:
            return total if self.is_cut(total) else self.fewest(self.unpinned, total, math.inf)
        with_links = self.load(self.edit(min(steps, self.without_links)))
        if after.tokens > max(budget, (1 - _MIN_LINK_SAVING) * with_links.tokens) and not with_links.cut:
            return min(steps, self.without_links)
        return steps


def fit_proposal(workspace: Workspace, dead: set[str]) -> Proposal | None:
    """Proposes one edit that brings the index under its budget and the client's cut-off, and loses nothing.

    The lines for the `dead` targets go first, and that may be enough.
    """
    project, before = workspace.project, workspace.project.index_load
    budget = workspace.settings.budget.index - held_tokens(workspace)
    if project.store.index is None or not (before.cut or before.tokens > budget):
        return None
    planner = _IndexPlanner(workspace, dead)
    if planner.is_cut(planner.unpinned):  # A heading gives way before a rule does.
        planner.keeps_headings = False
    steps = planner.steps_for(budget)
    edit = planner.edit(steps, spills=planner.is_cut(steps))
    after = planner.load(edit)
    if not before.cut and after.tokens > max(budget, (1 - _MIN_SAVING) * before.tokens):
        project.notices.add("the index is over its budget, but what is left in it has to load; a dream can reword it")
        return None
    actions = [f"drop {count(len(edit.dead), 'dead link')}"] if edit.dead else []
    if edit.topics:
        actions.append(f"move {_amount(planner.moving(steps))} into {count(len(edit.topics), 'topic note')}")
    if edit.spills:
        actions.append("continue the rest in a linked file")
    cause = "the client cuts the index" if before.cut else "the index is over its budget"
    links = sum(bool(item.fact) for item in planner.items)
    return Proposal(
        id=queue.id_for(workspace, "fit", links // workspace.settings.prune.keep_for),
        kind="index_overflow",
        name=f"memory/{index.NAME}",
        reason=f"{cause}; {', '.join(actions)}: ≈{before.tokens:,} → ≈{after.tokens:,} tokens",
        details=list(_remarks(planner, edit, planner.moving(steps), after)),
        value=proposal.URGENT - 1,
        edits=[edit],
    )


def _amount(items: list[Item]) -> str:
    links = sum(bool(item.fact) for item in items)
    lines = sum(item.text.count("\n") + 1 for item in items if not item.fact)
    return " and ".join(count(number, noun) for number, noun in ((lines, "line"), (links, "link")) if number)


def _remarks(planner: _IndexPlanner, edit: Refit, moving: list[Item], after: IndexLoad) -> Iterator[str]:
    mirrored = sum(len(item.text) for item in planner.items if item.fact and shared_fields.is_mirror(item.fact))
    if 2 * mirrored > sum(len(item.text) for item in planner.items):
        yield "mirrors cause most of it; demoting shared facts fixes that for good"
    for topic in edit.topics:
        keys = {*topic.targets, *topic.chunks}
        yield f'{topic.file} takes {_amount([item for item in moving if item.key in keys])} on "{topic.title}"'
    if pinned := sum(item.is_pinned for item in moving):
        yield f"rules and preferences alone pass the cut-off, so {pinned} of them move too"
    if after.tokens > planner.workspace.settings.budget.index:
        yield "rules and warnings stay loaded, so it is still over the budget"


def prune_pressure(project: Project, wanted_tokens: int = 0) -> str:
    """Returns why the store should shrink, or "". `wanted_tokens` are waiting to be added to the index."""
    if project.index_load.tokens + wanted_tokens > project.settings.budget.index:
        return "index-over-budget"
    return "many-facts" if len(project.store.facts) >= project.settings.prune.facts else ""


def keep_all_holds(project: Project, state: Marker) -> bool:
    """Tells whether the user's choice to keep every fact still holds. It ends once the store has grown."""
    kept = state.kept_facts
    return kept is not None and len(project.store.facts) < kept + project.settings.prune.keep_for


def _retired(workspace: Workspace, lines: dict[str, Item]) -> Iterator[tuple[Fact, str]]:
    """Yields each old session log and piece of finished work that nothing uses, with the evidence for that."""
    store, recently = workspace.project.store, clock.now(-_RECENT_DAYS)
    read = queries.last_uses(workspace.db, store.folder)
    cited = {linked.path for fact in store.facts for linked in store.linked_from(fact.note) if linked is not fact.note}
    for fact in store.facts:
        if fact.works_unread or fact.path.is_symlink() or shared_fields.is_mirror(fact) or fact.get("split_from"):
            continue
        day = roles.day_of(fact) or clock.iso(fact.written_at)[:10]
        if day > recently or read.get(fact.name, "") > clock.now(-_IN_USE_DAYS):
            continue
        item = lines.get(store.target(fact.path)) or Item("", fact, "", (), False, frozenset())
        if item.retired_to == topics.LOGS:
            yield fact, f"a session log of {day}"
        elif item.retired_to and fact.path not in cited:  # A finished plan that others cite has become a reference.
            yield fact, f'finished work ("{clipped(item.finished_label, 60)}") that no note links to'


def prune_proposal(workspace: Workspace) -> Proposal | None:
    """Proposes to archive session logs and finished work from a store that is too large. Age alone is no evidence."""
    project, store = workspace.project, workspace.project.store
    pressure = prune_pressure(project, held_tokens(workspace))
    if not pressure or keep_all_holds(project, marker.read(project)):
        return None
    lines = {item.key: item for item in topics.items_of(store)}
    chosen = list(_retired(workspace, lines))
    saved = sum(estimate_tokens(item.text) for fact, _ in chosen if (item := lines.get(store.target(fact.path))))
    has_many_facts = len(store.facts) >= workspace.settings.prune.facts
    if not chosen or (saved < _MIN_SAVING * project.index_load.tokens and not has_many_facts):
        return None
    deferred = [waiting.id for waiting in queue.with_status(workspace.db, "deferred") if waiting.kind == proposal.PRUNE]
    id = queue.id_for(workspace, proposal.PRUNE, len(store.facts), *(fact.path for fact, _ in chosen))
    return Proposal(
        id=deferred[0] if deferred else id,  # A deferred prune stays deferred, even if it now lists other facts.
        kind=proposal.PRUNE,
        name=count(len(chosen), "fact"),
        reason=f"{PRESSURES[pressure]}; archive what is over, or reject this to keep them all",
        details=[f"{fact.name}: {evidence}" for fact, evidence in chosen],
        value=proposal.URGENT - 2,
        edits=[edit for fact, _ in chosen for edit in edits.archive_edits(project, fact.note)],
    )
