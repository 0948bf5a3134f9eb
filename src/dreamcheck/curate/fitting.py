"""One plan that brings the index under its budget and the client's cut-off, and loses nothing."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.agents.claude.injection import IndexLoad, index_load
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits.refit import Refit, Topic, items
from dreamcheck.changes.proposal import Proposal
from dreamcheck.curate import reach
from dreamcheck.errors import count
from dreamcheck.history import usage
from dreamcheck.notes import fact, index, markdown, sharing, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.textfile import digest
from dreamcheck.search.gist import gist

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


def _coldest_first(context: Context, listing: Note) -> list[_Item]:
    found, heading, listed = context.project.store, "", []
    headings = {block.line - 1: block.text for block in listing.blocks[1:] if block.kind == "heading"}
    movable = items(listing.file, index.pointers(listing))
    for number in range(len(listing.lines)):
        heading = headings.get(number, heading)
        if number in movable and (target := found.by_path.get(found.folder / movable[number][0])):
            name, end = movable[number]
            seen = digest(*listing.file.lines[number:end])
            listed.append(_Item(name, target, " ".join(listing.lines[number:end]), heading, seen))
    used = usage.last_uses(context.db, found.folder)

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
    cue, link = reach.cue_of(item.line), markdown.LINK.search(item.line)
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
    text = f"{item.fact.name} {reach.cue_of(item.line)}".lower()
    return {
        word for word in set(re.findall(r"[^\W\d_]{3,}", text)) - _NO_TOPICS if gist(word).affirmed - reach.EMPTY_WORDS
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
    def __init__(self, context: Context, listing: Note) -> None:
        self.context, self.listing = context, listing
        self.items = _coldest_first(context, listing)
        self.cues = {item.seen: line for item in self.items if (line := _shorter(item))}

    def edit(self, moved: int, spills: bool = False) -> Refit:
        cues = {item.seen: self.cues[item.seen] for item in self.items[moved:] if item.seen in self.cues}
        return Refit(str(self.listing.path), cues, _topics(self.context.project.store, self.items[:moved]), spills)

    def load(self, edit: Refit) -> IndexLoad:
        project = self.context.project
        is_empty = not (edit.cues or edit.topics or edit.spills)
        file = self.listing.file if is_empty else edits.drafted(project, [edit]).read(self.listing.path)
        return index_load(file, project.settings.cutoff)

    def fewest(self, low: int, high: int, tokens: float) -> int:
        """How many of the coldest must move for the index to come under the cut-off and these tokens."""
        cutoff = self.context.settings.cutoff
        while low < high:
            load = self.load(self.edit(middle := (low + high) // 2))
            fits = load.lines <= _HEADROOM * cutoff.lines and load.tokens <= _HEADROOM * min(tokens, cutoff.units / 4)
            low, high = (low, middle) if fits and not load.cut else (middle + 1, high)
        return low


def propose(context: Context) -> Proposal | None:
    """Preferences and corrections stay loaded, even over the budget, unless the client would cut them."""
    project, budget = context.project, context.settings.budget.index
    listing, before = project.store.index, project.index_load
    if listing is None or not (before.cut or before.tokens > budget):
        return None
    planner = _Planner(context, listing)
    cold = sum(not _is_pinned(item.fact) for item in planner.items)
    moved = planner.fewest(0, cold, budget)
    if planner.load(planner.edit(moved)).cut:
        is_users_text = bool(planner.load(planner.edit(len(planner.items))).cut)
        room = 0.5 * context.settings.cutoff.lines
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
        id=queue.id_for(context, "fit", len(planner.items) // context.settings.prune.keep_for),
        kind="index_overflow",
        name=f"memory/{index.NAME}",
        reason=(
            f"{cause}; {', '.join(str(step) for step in steps if step)}: ≈{before.tokens:,} → ≈{after.tokens:,} tokens"
        ),
        details=_remarks(context, planner, moved - cold, after),
        value=proposal.URGENT - 1,
        edits=[edit],
    )


def _remarks(context: Context, planner: _Planner, pinned_moved: int, after: IndexLoad) -> list[str]:
    mirrored = sum(len(item.line) for item in planner.items if sharing.is_mirror(item.fact))
    weak = [finding.text for finding in reach.weak_cues(context.project.store)]
    remarks = [
        2 * mirrored > len(planner.listing.file.raw)
        and "mirrors cause most of it; demoting shared facts is the lasting cure",
        pinned_moved > 0 and f"preferences alone pass the cut-off, so the oldest {pinned_moved} move too",
        after.tokens > context.settings.budget.index and "what must stay loaded is still over the budget",
        weak and f"{count(len(weak), 'weak cue')}, such as that of {weak[0]}; `check --deep` lists them",
    ]
    return [str(remark) for remark in remarks if remark]
