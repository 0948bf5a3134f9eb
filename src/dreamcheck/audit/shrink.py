"""Proposes ways to shrink a store: moving index lines behind topic links, and archiving the weakest facts."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.audit import checks
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits.index import Refit, Topic, movable_items
from dreamcheck.changes.proposal import Proposal
from dreamcheck.clients.claude.loading import IndexLoad, index_load
from dreamcheck.history import queries
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact, is_warning, name_for
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import TOPIC_PREFIX, Store, link_key
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.text import count, digest, estimate_tokens
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.tally import tallies
from dreamcheck.workspace import Workspace

PRESSURES = {"index-over-budget": "the index is over its budget", "many-facts": "the store has many facts"}

_LONG_DESCRIPTION_CHARS = 240
_MARK = re.compile(r"\(unverified\)|\[(?:user-global|stack-general)\]")  # dreamcheck adds these to an index line.
_MAX_TOPICS = 12
_MIN_TOPIC_FACTS = 3
_MAX_PRUNED = 10  # A user cannot judge more at one look, and the next dream offers the rest.
_HEADROOM = 0.9  # Without it, the client's next line would put the index over again.
# Dates and URLs put these in many index lines, but they are not what a fact is about.
_NOT_TOPICS = frozenset("jan feb mar apr may jun jul aug sep oct nov dec com org net www http https".split())


class _Item(NamedTuple):
    """An entry of the index that can move."""

    target: str
    fact: Fact
    line: str
    heading: str
    seen: str  # The digest of its lines as stored.


def _is_pinned(fact: Fact) -> bool:
    """Tells whether a fact is a preference or a correction, which works only from the index."""
    return fact.is_preference or bool(fact.get_list("supersedes"))


def _coldest_first(workspace: Workspace, index_note: Note) -> list[_Item]:
    store = workspace.project.store
    headings = {block.line - 1: block.text for block in index_note.blocks[1:] if block.kind == "heading"}
    movable = movable_items(index_note.file, index.pointers(index_note))
    heading, listed = "", []
    for number in range(len(index_note.lines)):
        heading = headings.get(number, heading)
        if number not in movable:
            continue
        target, end = movable[number]
        if fact := store.by_path.get(store.folder / target):
            seen = digest(*index_note.file.lines[number:end])
            listed.append(_Item(target, fact, " ".join(index_note.lines[number:end]), heading, seen))
    used = queries.last_uses(workspace.db, store.folder)

    def warmth(item: _Item) -> tuple[bool, bool, bool, str, int]:
        fact = item.fact
        # Within one day, a line's place in the index tells its age better than its file's time does.
        day = int(fact.written_at // clock.DAY)
        return _is_pinned(fact), bool(fact.get("key")), bool(fact.get_list("supersedes")), used.get(fact.name, ""), day

    return sorted(listed, key=warmth)


def _shortened(item: _Item) -> str | None:
    """Returns an index line cut to its first sentence, or None if it must stay as it is.

    A line is cut only if its fact holds all of its words. A warning is never cut, since any other sentence may limit
    it: "Never run migrations. On the new cluster they are run by hand."
    """
    text, link = checks.description_of(item.line), markdown.LINK.search(item.line)
    if len(text) <= _LONG_DESCRIPTION_CHARS or link is None or item.fact.get("key") or is_warning(text):
        return None
    marks, words = _MARK.findall(text), " ".join(_MARK.sub("", text).split())
    if words not in item.fact.description and words not in " ".join(item.fact.note.body.split()):
        return None
    first = [sentence for _, sentence in markdown.sentences(words)][:1]
    line = index.pointer_line(item.target, link[1], " ".join([*first, "…", *marks]))
    return line if len(line) < 0.8 * len(item.line) else None


def _topic_words(item: _Item) -> set[str]:
    text = f"{item.fact.name} {checks.description_of(item.line)}".lower()
    words = set(re.findall(r"[^\W\d_]{3,}", text)) - _NOT_TOPICS
    return {word for word in words if parse_statement(word).words - checks.VAGUE_WORDS}


def _topics(store: Store, moving: list[_Item]) -> tuple[Topic, ...]:
    """Groups items by the user's headings or journeys, and else by the commonest word that does not fit nearly all."""
    words = {item.target: _topic_words(item) for item in moving}
    spread = Counter(word for some in words.values() for word in some)
    distinctive = {word for word, times in spread.items() if times <= max(0.6 * len(moving), _MIN_TOPIC_FACTS)}
    groups: dict[str, list[_Item]] = defaultdict(list)
    for item in moving:
        word = max(sorted(words[item.target] & distinctive), key=spread.__getitem__, default="")
        groups[(item.heading or item.fact.get("journey") or word)[:40]].append(item)
    names = {note.path.name for note in store.sub_indexes}
    taken = {note.path.name.lower() for note in store.notes} - names
    spares = (f"{TOPIC_PREFIX}more{number or ''}.md" for number in range(len(taken) + 1))
    spare = next(file for file in spares if file not in taken)
    named: dict[str, tuple[str, list[_Item]]] = {}
    for title, members in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        file = f"{TOPIC_PREFIX}{name_for(title)}.md"
        is_allowed = file in names or (len(names) < _MAX_TOPICS and len(members) >= _MIN_TOPIC_FACTS)
        if not title or not is_allowed or file in taken:
            title, file = "More", spare
        names.add(file)
        named.setdefault(file, (title, []))[1].extend(members)
    topics = []
    for file, (title, members) in named.items():
        counted = Counter(word for item in members for word in sorted(words[item.target]))
        subjects = ", ".join(word for word, _ in counted.most_common(6)) or "other things"
        topics.append(Topic(file, title, f"open for facts on {subjects}", tuple(item.target for item in members)))
    return tuple(topics)


class _IndexPlanner:
    """Tries out what the index would cost without its dead links, and with its coldest items moved."""

    def __init__(self, workspace: Workspace, index_note: Note, dead: set[str]) -> None:
        self.workspace = workspace
        self.index_note = index_note
        own_lines = movable_items(index_note.file, index.pointers(index_note)).values()
        self.dead = tuple(sorted(dead.intersection(target for target, _ in own_lines)))
        self.items = _coldest_first(workspace, index_note)
        self.shortened = {item.seen: line for item in self.items if (line := _shortened(item))}

    def edit(self, moved: int, spills: bool = False) -> Refit:
        lines = {item.seen: self.shortened[item.seen] for item in self.items[moved:] if item.seen in self.shortened}
        topics = _topics(self.workspace.project.store, self.items[:moved])
        return Refit(str(self.index_note.path), lines, topics, spills, self.dead)

    def load(self, edit: Refit) -> IndexLoad:
        project = self.workspace.project
        is_empty = not (edit.cues or edit.topics or edit.spills or edit.dead)
        file = self.index_note.file if is_empty else edits.draft_edits(project, [edit]).read(self.index_note.path)
        return index_load(file, project.settings.cutoff)

    def is_cut(self, moved: int) -> bool:
        return bool(self.load(self.edit(moved)).cut)

    def fewest(self, low: int, high: int, tokens: float) -> int:
        """Returns how many of the coldest items must move for the index to come under the cut-off and these tokens."""
        cutoff = self.workspace.settings.cutoff
        max_tokens = min(tokens, cutoff.units / 4)

        def fits(moved: int) -> bool:
            load = self.load(self.edit(moved))
            return not load.cut and load.lines <= _HEADROOM * cutoff.lines and load.tokens <= _HEADROOM * max_tokens

        return bisect_left(range(high), True, low, key=fits)


def fit_proposal(workspace: Workspace, dead: set[str]) -> Proposal | None:
    """Proposes one edit that brings the index under its budget and the client's cut-off, and loses nothing.

    The lines for the `dead` targets go first, and that may be enough.
    Preferences and corrections stay loaded, even over the budget, unless the client would cut them.
    """
    project, budget = workspace.project, workspace.settings.budget.index
    index_note, before = project.store.index, project.index_load
    if index_note is None or not (before.cut or before.tokens > budget):
        return None
    planner = _IndexPlanner(workspace, index_note, dead)
    cold = sum(not _is_pinned(item.fact) for item in planner.items)
    moved = planner.fewest(0, cold, budget)
    total = len(planner.items)
    if planner.is_cut(moved):
        if planner.is_cut(total):  # The user's own lines are too long, so they must continue in another file.
            moved = max(cold, total - workspace.settings.cutoff.lines // 2)
        else:
            moved = planner.fewest(cold, total, math.inf)
    edit = planner.edit(moved, spills=planner.is_cut(moved))
    after = planner.load(edit)
    if not before.cut and after.tokens > 0.95 * before.tokens and after.tokens > budget:
        project.notices.add("the index is over its budget, and nothing in it can move behind a link")
        return None
    steps = []
    if edit.dead:
        steps.append(f"drop {count(len(edit.dead), 'dead link')}")
    if edit.cues:
        steps.append(f"shorten {count(len(edit.cues), 'long description')}")
    if moved:
        steps.append(f"move {count(moved, 'least-used fact')} behind {count(len(edit.topics), 'topic link')}")
    if edit.spills:
        steps.append("continue your own lines in a linked file")
    cause = "the client cuts the index" if before.cut else "the index is over its budget"
    return Proposal(
        id=queue.id_for(workspace, "fit", total // workspace.settings.prune.keep_for),
        kind="index_overflow",
        name=f"memory/{index.NAME}",
        reason=f"{cause}; {', '.join(steps)}: ≈{before.tokens:,} → ≈{after.tokens:,} tokens",
        details=list(_remarks(workspace, planner, moved - cold, after)),
        value=proposal.URGENT - 1,
        edits=[edit],
    )


def _remarks(workspace: Workspace, planner: _IndexPlanner, pinned_moved: int, after: IndexLoad) -> Iterator[str]:
    mirrored = sum(len(item.line) for item in planner.items if shared_fields.is_mirror(item.fact))
    weak = [finding.text for finding in checks.weak_descriptions(workspace.project.store)]
    if 2 * mirrored > len(planner.index_note.file.raw):
        yield "mirrors cause most of it; demoting shared facts fixes that for good"
    if pinned_moved > 0:
        yield f"preferences alone pass the cut-off, so the oldest {pinned_moved} move too"
    if after.tokens > workspace.settings.budget.index:
        yield "what must stay loaded is still over the budget"
    if weak:
        yield f"{count(len(weak), 'weak description')}, such as that of {weak[0]}; `check --deep` lists them"


def _weakest_first(workspace: Workspace, run: CheckRun) -> list[tuple[Fact, str]]:
    """Returns the facts that may be archived, with what is weak about each. Preferences and mirrors never are."""
    store = workspace.project.store
    read = queries.last_uses(workspace.db, store.folder)
    counted = tallies(run.notes, [finding for finding in run.findings if not finding.branch_only])
    stale = {str(path) for path, statements in counted.items() if len(statements.false) >= len(statements.others)}
    if workspace.project.shares_store:
        stale = set()
    linked = {link_key(name) for fact in store.facts for name in markdown.WIKI_LINK.findall(fact.note.body)}

    def strength(fact: Fact) -> tuple[bool, str, bool, float]:
        return str(fact.path) not in stale, read.get(fact.name, ""), link_key(fact.name) in linked, fact.written_at

    def weakness(fact: Fact) -> str:
        use = f"last read {read[fact.name][:10]}" if fact.name in read else "no read on record"
        flaw = "has a stale claim, " if str(fact.path) in stale else ""
        return f"{flaw}{use}, written {clock.iso(fact.written_at)[:10]}"

    eligible = [f for f in store.facts if not (f.is_preference or f.path.is_symlink() or shared_fields.is_mirror(f))]
    return [(fact, weakness(fact)) for fact in sorted(eligible, key=strength)]


def prune_proposal(workspace: Workspace, run: CheckRun, pressure: str, wanted_tokens: int) -> Proposal | None:
    """Proposes to archive enough facts to end the pressure and free `wanted_tokens`. Returns None if none can go."""
    project, store = workspace.project, workspace.project.store
    line_tokens: dict[str, int] = defaultdict(int)
    if store.index:
        for pointer in index.pointers(store.index):
            line_tokens[pointer.target] += estimate_tokens(store.index.lines[pointer.line - 1])
    excess_tokens = project.index_load.tokens + wanted_tokens - workspace.settings.budget.index
    excess_facts = len(store.facts) - workspace.settings.prune.facts + 1
    chosen: list[tuple[Fact, str]] = []
    for fact, weakness in _weakest_first(workspace, run):
        if (excess_tokens <= 0 and excess_facts <= 0) or len(chosen) == _MAX_PRUNED:
            break
        if excess_facts > 0 or line_tokens[store.target(fact.path)]:
            chosen.append((fact, weakness))
            excess_tokens -= line_tokens[store.target(fact.path)]
            excess_facts -= 1
    if not chosen:
        return None
    return Proposal(
        id=queue.id_for(workspace, proposal.PRUNE, len(store.facts), *(fact.path for fact, _ in chosen)),
        kind=proposal.PRUNE,
        name=count(len(chosen), "fact"),
        reason=f"{PRESSURES[pressure]}; archive the weakest, or reject this to keep them all",
        details=[f"{fact.name}: {weakness}" for fact, weakness in chosen],
        value=proposal.URGENT - 2,
        edits=[edit for fact, _ in chosen for edit in edits.archive_edits(project, fact.note)],
    )
