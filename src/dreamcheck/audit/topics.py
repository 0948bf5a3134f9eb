"""Sorts what an index holds into topics, under the user's own headings where there are any."""

import re
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

from dreamcheck.audit import checks
from dreamcheck.changes.edits.index import movable_items
from dreamcheck.changes.edits.refit import Topic
from dreamcheck.notes import markdown, roles
from dreamcheck.notes.fact import Fact, name_for
from dreamcheck.notes.generated import generated_lines
from dreamcheck.notes.outline import Outline
from dreamcheck.notes.store import TOPIC_PREFIX, Store
from dreamcheck.similarity.statements import parse_statement

LOGS, FINISHED, _OTHER = "Session logs", "Finished work", "More"
_MAX_WORD_TOPICS = 12
_MIN_ITEMS, _MIN_CHARS = 3, 400  # A topic with fewer items and less text than this is not worth its link.
_MAX_CUE_CHARS = 110
# Dates and URLs put these in many index lines, but they are not what a fact is about.
_NOT_TOPICS = frozenset("jan feb mar apr may jun jul aug sep oct nov dec com org net www http https".split())
# What a chunk calls itself: "**Wire protocol**: ...", "`MatchCamera`: ..." or "[Title](file.md)".
_LABEL = re.compile(r"(?:[-*+]|\d+\.)?\s*(?:\*\*([^*]{2,40})\*\*|`([^`]{2,40})`|\[([^\]]{2,40})\]\()")
_FIRST_CELL = re.compile(r"^\|[ *`]*(\w[^|*`]{1,40})", re.M)


class Item(NamedTuple):
    """Something in the index that can move: a fact's line, or a chunk of content."""

    key: str  # The link's target, or the chunk's key.
    fact: Fact | None
    text: str
    headings: tuple[str, ...]
    is_pinned: bool  # Whether it works only if it is loaded.
    words: frozenset[str]

    @property
    def retired_to(self) -> str:
        """The topic of a session log or of finished work, and otherwise ""."""
        if self.is_pinned:
            return ""
        if (self.fact and roles.is_log(self.fact)) or any(map(roles.says_log, self.headings)):
            return LOGS
        return FINISHED if self.finished_label else ""

    @property
    def finished_label(self) -> str:
        """The words that say that this work is over, or ""."""
        own = [*roles.titles(self.fact), self.fact.get("status"), self.fact.description] if self.fact else []
        cue = [checks.description_of(self.text)] if self.fact else []
        return next(filter(roles.says_finished, (*own, *cue, *self.headings)), "")


def _is_pinned(fact: Fact) -> bool:
    """Tells whether a fact's line must load: that of a preference, a correction or a topic note."""
    return fact.is_preference or bool(fact.get_list("supersedes") or fact.get("split_from"))


def _words(text: str) -> frozenset[str]:
    words = set(re.findall(r"[^\W\d_]{3,30}", text.lower())) - _NOT_TOPICS
    return frozenset(word for word in words if parse_statement(word).words - checks.VAGUE_WORDS)


def items_of(store: Store) -> list[Item]:
    """Returns what can move out of the index, in order. Generated text cannot, and nor can a dead link."""
    if store.index is None:
        return []
    note, outline, items = store.index, Outline(store.index), []
    links, generated = movable_items(note), generated_lines(note)
    facts = {line - 1: fact for line, fact in store.listed}
    for span, key in outline.chunks:
        if any(line + 1 in generated for line in span):
            continue
        headings = tuple(heading.text for heading in outline.above(span.start))
        is_under_rules = any(map(roles.heads_rules, headings))
        own = [start for start in span if start in links and not links[start][0].startswith(("~", "../", "/"))]
        for start in own:
            target, end = links[start]
            if fact := facts.get(start):
                text = " ".join(note.lines[start:end])
                cue = checks.description_of(text)
                is_pinned = is_under_rules or _is_pinned(fact) or roles.is_rule(cue)
                items.append(Item(target, fact, text, headings, is_pinned, _words(f"{fact.name} {cue}")))
        if not own:
            text = "\n".join(note.lines[span.start : span.stop])
            cited = filter(None, map(facts.get, span))
            is_pinned = is_under_rules or roles.is_rule(text) or any(map(_is_pinned, cited))
            items.append(Item(key, None, text, headings, is_pinned, _words(markdown.LINK.sub(r"\1", text))))
    return items


def is_worth_a_topic(items: list[Item]) -> bool:
    return sum(bool(item.fact) for item in items) >= _MIN_ITEMS or sum(len(i.text) for i in items) >= _MIN_CHARS


def _own_title(item: Item) -> str:
    """Returns the topic that the user's own labels give an item, or ""."""
    heading = "".join(item.headings[:1])
    # "Completed projects" is a topic as it is, but "Session 2026-03-01" is one of many.
    is_one_of_many = item.retired_to and (not heading or bool(re.search(r"[\d(\[:—]", heading)))
    return item.retired_to if is_one_of_many else heading or (item.fact.get("journey") if item.fact else "")


def _groups(moving: list[Item]) -> dict[str, list[Item]]:
    """Groups items by the user's labels, and else by the commonest word that does not fit nearly all."""
    spread = Counter(word for item in moving for word in item.words)
    distinctive = {word for word, times in spread.items() if times <= max(0.6 * len(moving), _MIN_ITEMS)}
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in moving:
        word = max(sorted(item.words & distinctive), key=spread.__getitem__, default="")
        groups[_own_title(item) or word.capitalize()].append(item)
    by_word = sorted((t for t in groups if not _own_title(groups[t][0])), key=lambda t: (-len(groups[t]), t))
    too_small = [title for title, members in groups.items() if not is_worth_a_topic(members)]
    dissolved = dict.fromkeys(("", *by_word[_MAX_WORD_TOPICS:], *too_small))
    if others := [item for title in dissolved for item in groups.pop(title, [])]:
        groups[_OTHER] += others
    return groups


def _cue(title: str, members: list[Item]) -> str:
    """Says when to open a topic, in the user's own labels if there are enough, and else by its commonest words."""
    if title in (LOGS, FINISHED):
        return "open only to look up earlier work"
    labels = [heading for item in members for heading in item.headings if heading != title]
    labels += [match[1] or match[2] or match[3] for item in members if (match := _LABEL.match(item.text))]
    labels += [cell for item in members for cell in _FIRST_CELL.findall(item.text)[1:]]
    labels = list(dict.fromkeys(markdown.LINK.sub(r"\1", label).replace("`", "").strip(" :.") for label in labels))
    if len(labels) < 2 or sum(bool(item.fact) for item in members) > 8:
        labels = [word for word, _ in Counter(word for item in members for word in sorted(item.words)).most_common(6)]
    while len(labels) > 1 and len(", ".join(labels)) > _MAX_CUE_CHARS:
        labels.pop()
    return f"open for {', '.join(labels) or title}"


def _file_for(store: Store, title: str, members: list[Item], taken: set[str]) -> str:
    """Returns a file for a topic: the one that an earlier split made, or a name that no other note has."""
    is_content = any(item.fact is None for item in members) and title not in (LOGS, FINISHED)
    name = name_for("more notes" if is_content and title == _OTHER else title)
    stem = name if is_content and not name.startswith(TOPIC_PREFIX) else TOPIC_PREFIX + name
    others = [fact.path for fact in store.facts if not fact.get("split_from")]
    taken = taken | {path.name.lower() for path in (*others, *store.unread)}
    taken |= {note.path.name.lower() for note in store.sub_indexes if not note.path.name.startswith(TOPIC_PREFIX)}
    files = (f"{stem}{f'-{number}' if number > 1 else ''}.md" for number in count(1))
    return next(file for file in files if file not in taken)


def topics_for(store: Store, moving: list[Item], keeps_headings: bool) -> tuple[Topic, ...]:
    """Returns the topics that these items move to. With `keeps_headings`, each link stands where its text did."""
    topics: list[Topic] = []
    for title, members in _groups(moving).items():
        file = _file_for(store, title, members, {topic.file for topic in topics})
        targets = tuple(item.key for item in members if item.fact)
        chunks = tuple(item.key for item in members if not item.fact)
        topics.append(Topic(file, title, _cue(title, members), targets, chunks, keeps_headings))
    return tuple(topics)
