"""One plan that brings the index under its budget and the client's cut-off, and loses nothing.

Choosing the weakest facts to archive when a store has grown too large.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.audit import checks
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits.index import Refit, Topic, items
from dreamcheck.changes.proposal import Proposal
from dreamcheck.clients.claude.loading import IndexLoad, index_load
from dreamcheck.history import queries
from dreamcheck.notes import fact, index, markdown, shared_fields, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import link_key
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.text import count, digest, estimate_tokens
from dreamcheck.verify.engine import CheckRun
from dreamcheck.workspace import Workspace

_LONG_CUE, _SHORT_CUE = 240, 120
_MOST_TOPICS, _SMALLEST_TOPIC = 12, 3
_NO_TOPICS = frozenset("jan feb mar apr may jun jul aug sep oct nov dec com org net www http https".split())
_HEADROOM = 0.9  # Or the client's next line would be over again.


class _Item(NamedTuple):
    target: str
    fact: Fact
    line: str
    heading: str
    seen: str  # The digest of its lines as stored.


def _is_pinned(found: Fact) -> bool:
    """These work only from the index."""
    return found.is_preference or bool(found.names("supersedes"))


def _coldest_first(workspace: Workspace, listing: Note) -> list[_Item]:
    found, heading, listed = workspace.project.store, "", []
    headings = {block.line - 1: block.text for block in listing.blocks[1:] if block.kind == "heading"}
    movable = items(listing.file, index.pointers(listing))
    for number in range(len(listing.lines)):
        heading = headings.get(number, heading)
        if number in movable and (target := found.by_path.get(found.folder / movable[number][0])):
            name, end = movable[number]
            seen = digest(*listing.file.lines[number:end])
            listed.append(_Item(name, target, " ".join(listing.lines[number:end]), heading, seen))
    used = queries.last_uses(workspace.db, found.folder)

    def warmth(item: _Item) -> tuple[bool, bool, bool, str, int]:
        # Within one day, a line's place in the index tells its age better than its file's time does.
        it = item.fact
        return (
            _is_pinned(it),
            bool(it.get("key")),
            bool(it.names("supersedes")),
            used.get(it.name, ""),
            int(it.written_at // clock.DAY),
        )

    return sorted(listed, key=warmth)


def _shorter(item: _Item) -> str | None:
    """A warning is never cut."""
    cue, link = checks.description_of(item.line), markdown.LINK.search(item.line)
    if len(cue) <= _LONG_CUE or link is None or item.fact.get("key"):
        return None
    if not _is_pinned(item.fact) and cue[:_LONG_CUE] not in f"{item.fact.description} {item.fact.statement}":
        return None  # Its words are nowhere else, and it can move whole instead.
    first, *rest = re.split(r"(?<=[.;!?,])\s+|\s+(?=—|- |NEVER\b)", cue)
    if len(first) > _SHORT_CUE and not fact.warns(first):
        first = f"{first[:_SHORT_CUE].rsplit(' ', 1)[0]}…"
    marks = re.findall(r"\(unverified\)|\[(?:user-global|stack-general)\]", cue)
    short = " ".join([first, *filter(fact.warns, rest)]).rstrip(",;")
    line = index.pointer_line(item.target, link[1], " ".join([short, *(mark for mark in marks if mark not in short)]))
    return line if len(line) < 0.8 * len(item.line) else None


def _words(item: _Item) -> set[str]:
    text = f"{item.fact.name} {checks.description_of(item.line)}".lower()
    return {
        word
        for word in set(re.findall(r"[^\W\d_]{3,}", text)) - _NO_TOPICS
        if parse_statement(word).words - checks.EMPTY_WORDS
    }


def _topics(found: store.Store, moving: list[_Item]) -> tuple[Topic, ...]:
    """By the user's headings or journeys, and else by the commonest word that does not fit nearly all."""
    words = {item.target: _words(item) for item in moving}
    spread = Counter(word for some in words.values() for word in some)
    telling = {word for word, times in spread.items() if times <= max(0.6 * len(moving), _SMALLEST_TOPIC)}
    groups: dict[str, list[_Item]] = defaultdict(list)
    for item in moving:
        word = max(sorted(words[item.target] & telling), key=spread.__getitem__, default="")
        groups[(item.heading or item.fact.get("journey") or word)[:40]].append(item)
    names = {note.path.name for note in found.sub_indexes}
    taken = {note.path.name.lower() for note in found.notes} - names
    named: dict[str, tuple[str, list[_Item]]] = {}
    for title, members in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        file = f"{store.TOPIC_PREFIX}{fact.name_for(title)}.md"
        has_room = file in names or (len(names) < _MOST_TOPICS and len(members) >= _SMALLEST_TOPIC)
        if not title or not has_room or file in taken:
            title, file = (
                "More",
                next(f for n in range(len(taken) + 1) if (f := f"{store.TOPIC_PREFIX}more{n or ''}.md") not in taken),
            )
        names.add(file)
        named.setdefault(file, (title, []))[1].extend(members)
    topics = []
    for file, (title, members) in named.items():
        counted = Counter(word for item in members for word in sorted(words[item.target]))
        cue = ", ".join(word for word, _ in counted.most_common(6))
        topics.append(
            Topic(file, title, f"open for facts on {cue or 'other things'}", tuple(item.target for item in members))
        )
    return tuple(topics)


class _Planner:
    def __init__(self, workspace: Workspace, listing: Note) -> None:
        self.workspace, self.listing = workspace, listing
        self.items = _coldest_first(workspace, listing)
        self.cues = {item.seen: line for item in self.items if (line := _shorter(item))}

    def edit(self, moved: int, spills: bool = False) -> Refit:
        cues = {item.seen: self.cues[item.seen] for item in self.items[moved:] if item.seen in self.cues}
        return Refit(str(self.listing.path), cues, _topics(self.workspace.project.store, self.items[:moved]), spills)

    def load(self, edit: Refit) -> IndexLoad:
        project = self.workspace.project
        is_empty = not (edit.cues or edit.topics or edit.spills)
        file = self.listing.file if is_empty else edits.draft_edits(project, [edit]).read(self.listing.path)
        return index_load(file, project.settings.cutoff)

    def fewest(self, low: int, high: int, tokens: float) -> int:
        """How many of the coldest must move for the index to come under the cut-off and these tokens."""
        cutoff = self.workspace.settings.cutoff
        while low < high:
            load = self.load(self.edit(middle := (low + high) // 2))
            fits = load.lines <= _HEADROOM * cutoff.lines and load.tokens <= _HEADROOM * min(tokens, cutoff.units / 4)
            low, high = (low, middle) if fits and not load.cut else (middle + 1, high)
        return low


def fit_proposal(workspace: Workspace) -> Proposal | None:
    """Preferences and corrections stay loaded, even over the budget, unless the client would cut them."""
    project, budget = workspace.project, workspace.settings.budget.index
    listing, before = project.store.index, project.index_load
    if listing is None or not (before.cut or before.tokens > budget):
        return None
    planner = _Planner(workspace, listing)
    cold = sum(not _is_pinned(item.fact) for item in planner.items)
    moved = planner.fewest(0, cold, budget)
    if planner.load(planner.edit(moved)).cut:
        is_users_text = bool(planner.load(planner.edit(len(planner.items))).cut)
        room = 0.5 * workspace.settings.cutoff.lines
        moved = (
            max(cold, len(planner.items) - int(room))
            if is_users_text
            else planner.fewest(cold, len(planner.items), float("inf"))
        )
    edit = planner.edit(moved, spills=bool(planner.load(planner.edit(moved)).cut))
    after = planner.load(edit)
    if not before.cut and after.tokens > 0.95 * before.tokens and after.tokens > budget:
        project.notices.add("the index is over its budget, and nothing in it can move behind a link")
        return None
    steps = [
        edit.cues and f"shorten {count(len(edit.cues), 'long cue')}",
        moved and f"move {count(moved, 'cold fact')} behind {count(len(edit.topics), 'topic link')}",
        edit.spills and "continue your own lines in a linked file",
    ]
    cause = "the client cuts the index" if before.cut else "the index is over its budget"
    return Proposal(
        id=queue.id_for(workspace, "fit", len(planner.items) // workspace.settings.prune.keep_for),
        kind="index_overflow",
        name=f"memory/{index.NAME}",
        reason=(
            f"{cause}; {', '.join(str(step) for step in steps if step)}: ≈{before.tokens:,} → ≈{after.tokens:,} tokens"
        ),
        details=_remarks(workspace, planner, moved - cold, after),
        value=proposal.URGENT - 1,
        edits=[edit],
    )


def _remarks(workspace: Workspace, planner: _Planner, pinned_moved: int, after: IndexLoad) -> list[str]:
    mirrored = sum(len(item.line) for item in planner.items if shared_fields.is_mirror(item.fact))
    weak = [finding.text for finding in checks.weak_descriptions(workspace.project.store)]
    remarks = [
        2 * mirrored > len(planner.listing.file.raw)
        and "mirrors cause most of it; demoting shared facts is the lasting cure",
        pinned_moved > 0 and f"preferences alone pass the cut-off, so the oldest {pinned_moved} move too",
        after.tokens > workspace.settings.budget.index and "what must stay loaded is still over the budget",
        weak and f"{count(len(weak), 'weak cue')}, such as that of {weak[0]}; `check --deep` lists them",
    ]
    return [str(remark) for remark in remarks if remark]


_MOST = 10  # More than this cannot be judged at one look; the next dream offers the rest.
PRESSURES = {"index-over-budget": "the index is over its budget", "many-facts": "the store has many facts"}


def _weakest_first(workspace: Workspace, checked: CheckRun) -> list[tuple[Fact, str]]:
    """Preferences work from the index without ever being read, and a mirror would come back."""
    store = workspace.project.store
    read = queries.last_uses(workspace.db, store.folder)
    stale = {finding.file for finding in checked.findings if finding.is_stale and not finding.branch_only}
    if workspace.project.shares_store:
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
        if not (found.is_preference or found.path.is_symlink() or shared_fields.is_mirror(found))
    ]
    return [(found, weakness(found)) for found in sorted(eligible, key=strength)]


def prune_proposal(workspace: Workspace, checked: CheckRun, pressure: str, wanted_tokens: int) -> Proposal | None:
    """Enough to end the pressure and to make room for `wanted_tokens` more. None if nothing can go."""
    project, store = workspace.project, workspace.project.store
    line_tokens: dict[str, int] = defaultdict(int)
    for pointer in index.pointers(store.index) if store.index else ():
        line_tokens[pointer.target] += estimate_tokens(store.index.lines[pointer.line - 1] if store.index else "")
    excess_tokens = project.index_load.tokens + wanted_tokens - workspace.settings.budget.index
    excess_facts = len(store.facts) - workspace.settings.prune.facts + 1
    chosen: list[tuple[Fact, str]] = []
    for found, weakness in _weakest_first(workspace, checked):
        if (excess_tokens <= 0 and excess_facts <= 0) or len(chosen) == _MOST:
            break
        if excess_facts > 0 or line_tokens[store.target(found.path)]:
            chosen.append((found, weakness))
            excess_tokens -= line_tokens[store.target(found.path)]
            excess_facts -= 1
    if not chosen:
        return None
    return Proposal(
        id=queue.id_for(workspace, proposal.PRUNE, len(store.facts), *(found.path for found, _ in chosen)),
        kind=proposal.PRUNE,
        name=count(len(chosen), "fact"),
        reason=f"{PRESSURES[pressure]}; archive the weakest, or reject this to keep them all",
        details=[f"{found.name}: {weakness}" for found, weakness in chosen],
        value=proposal.URGENT - 2,
        edits=[edit for found, _ in chosen for edit in edits.archive_edits(project, found.note)],
    )
