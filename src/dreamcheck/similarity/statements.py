"""Choices between tools or styles.

Comparing short statements by what they affirm and deny.

Similarity alone cannot tell "push to main" from "never push to main", nor a limit of 30 from one of 60,
so a statement is reduced to two sets of words, and every comparison is on those.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class ToolTopic(NamedTuple):
    title: str
    options: frozenset[str]
    context: str  # Words that name the choice, and so do not narrow a statement about it.
    is_exclusive: bool  # Whether taking one option rules out the others. A project may use two linters.


def _topic(title: str, options: str, context: str, is_exclusive: bool = True) -> ToolTopic:
    return ToolTopic(title, frozenset(options.split()), context, is_exclusive)


_PACKAGES = "install package manager manage dependency dependencies script"

TOPICS = (
    _topic("Node packages", "npm pnpm yarn bun", f"{_PACKAGES} node"),
    _topic("Python packages", "pip uv poetry pipenv conda pdm hatch", f"{_PACKAGES} python"),
    _topic("Indentation", "tabs spaces", "indent indentation code"),
    _topic("Python tests", "pytest unittest nose", "test write python"),
    _topic("JavaScript tests", "jest vitest mocha", "test write"),
    _topic("Browser tests", "playwright cypress selenium puppeteer", "test browser e2e"),
    _topic(
        "Python formatting",
        "black ruff yapf autopep8 flake8 pylint",
        "format lint formatter linter code python",
        is_exclusive=False,
    ),
    _topic(
        "JavaScript formatting", "prettier biome eslint oxlint", "format lint formatter linter code", is_exclusive=False
    ),
    _topic("Type checking", "mypy pyright", "type check checker", is_exclusive=False),
    _topic("Containers", "docker podman", "container build"),
    _topic("Updating a branch", "rebase merge", "branch update git pull", is_exclusive=False),
    _topic("Searching", "grep rg ripgrep", "search code", is_exclusive=False),
    _topic("Quotes", "single double", "quote string"),
    _topic("Spelling", "british american", "english spelling write"),
    _topic("Language", "english german french spanish japanese chinese portuguese", "answer reply respond write"),
)


def topic_of(*words: str) -> ToolTopic | None:
    """The choice that all of these words are options of."""
    return next((topic for topic in TOPICS if topic.options.issuperset(w.lower() for w in words)), None)


_FILLERS = frozenset(
    (
        "a all also always an and any anything are as at be been by can directly do does ever every for from"
        " going forward here i in into is it its just make_sure me must my now of on or our please prefer"
        " preferred prefers project really remember repo run runs should so straight that the their then there"
        " this to us use used user uses using want wants we when will with you your bitte immer direkt auf der"
        " die das"
    ).split()
)
_DENIALS = frozenset(
    "never not no dont avoid stop without instead_of rather_than nie niemals nicht nunca jamais".split()
)
_SYNONYMS = {"brief": "short", "concise": "short", "answer": "reply", "response": "reply"}
_PHRASES = re.compile(r"\b(make sure|instead of|rather than)\b")
_CLAUSE_END = re.compile(r"[,;:!?—\n，。]|\.(?:\s|$)|\bbut\b")
_ORDERING = re.compile(r"\b(?:before|after|then|than|into|from|calls|depends|imports|needs|requires)\b|\d\D+ \d")
_WORD = re.compile(r"[\u3040-\u9fff]|\w+(?:[./-]\w+)*")
_NUMBER_WORDS = dict(
    zip("one two three four five six seven eight nine ten".split(), map(str, range(1, 11)), strict=True)
)


def stem(word: str) -> str:
    word = _NUMBER_WORDS.get(word, word)
    if word.isalpha() and len(word) > 3:
        word = re.sub(r"ies$", "y", word)
        word = re.sub(r"(?<=\w{3})(?:ation|ing|ed|(?<=[sxh])es|(?<!s)s)$", "", word)
        word = _SYNONYMS.get(word, word)
        word = re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word)
    return word


def _stems(words: str | frozenset[str]) -> frozenset[str]:
    return frozenset(map(stem, words.split() if isinstance(words, str) else words))


class _Choice(NamedTuple):
    options: frozenset[str]
    context: frozenset[str]
    is_exclusive: bool


_CHOICES = [_Choice(_stems(topic.options), _stems(topic.context), topic.is_exclusive) for topic in TOPICS]


class Statement(NamedTuple):
    affirmed: frozenset[str]
    denied: frozenset[str]
    choices: frozenset[_Choice] = frozenset()  # Those of which it names an option.
    order: tuple[str, ...] = ()  # The words in sequence, where that matters: "lint before test".

    @property
    def words(self) -> frozenset[str]:
        return self.affirmed | self.denied

    @property
    def numbers(self) -> frozenset[str]:
        return frozenset(word for word in self.words if word[0].isdigit())

    def _subject(self, other: "Statement") -> tuple["Statement", "Statement"]:
        """Both without the words that only name a choice that both speak of."""
        if self.choices.isdisjoint(other.choices):
            return self, other
        empty = frozenset[str]().union(*(choice.context for choice in self.choices & other.choices))
        return Statement(self.affirmed - empty, self.denied - empty), Statement(
            other.affirmed - empty, other.denied - empty
        )

    def _rivals(self, other: "Statement") -> list[frozenset[str]]:
        return [choice.options for choice in self.choices & other.choices if choice.is_exclusive]

    def covers(self, other: "Statement") -> bool:
        """Whether this says all that the other says, about the same thing."""
        mine, theirs = self._subject(other)
        if not theirs.affirmed <= mine.affirmed or not (theirs.affirmed or theirs.denied):
            return False
        # Choosing one option already rules out its rivals.
        implied = frozenset[str]().union(*(o - mine.affirmed for o in self._rivals(other) if o & theirs.affirmed))
        # A ban with more words is a narrower one: "never deploy on Fridays" is not "never deploy".
        is_banned = theirs.denied <= implied or theirs.denied == mine.denied
        # A few more words may change everything: "Docker is slow" is not "use Docker".
        is_close = not theirs.affirmed or 2 * len(mine.affirmed - theirs.affirmed) < len(theirs.affirmed)
        return is_banned and is_close and self._is_ordered_like(other)

    def _is_ordered_like(self, other: "Statement") -> bool:
        return [w for w in self.order if w in other.order] == [w for w in other.order if w in self.order]

    def resembles(self, other: "Statement") -> bool:
        """Whether one is the other slightly reworded."""
        if self.words.isdisjoint(other.words) or self.numbers != other.numbers or self.opposes(other):
            return False
        shared = len(self.affirmed & other.affirmed) + len(self.denied & other.denied)
        total = len(self.affirmed | other.affirmed) + len(self.denied | other.denied)
        return (shared >= 0.65 * total and self._is_ordered_like(other)) or (self.covers(other) and other.covers(self))

    def differs_in_a_number(self, other: "Statement") -> bool:
        if len(self.affirmed) != len(other.affirmed) or len(self.affirmed) < 2 or self.denied != other.denied:
            return False
        differing = self.affirmed ^ other.affirmed
        return len(differing) == 2 and differing == self.numbers | other.numbers

    def opposes(self, other: "Statement", as_rules: bool = False) -> bool:
        """Whether both are about the same thing and cannot both hold. In doubt, they can.

        Two rules that differ in one number clash. Two facts need not: "worker 1 is slow", "worker 2 is slow".
        """
        mine, theirs = self._subject(other)
        if _forbids(mine, theirs) or _forbids(theirs, mine) or (as_rules and mine.differs_in_a_number(theirs)):
            return True
        for options in self._rivals(other):
            only_mine, only_theirs = mine.affirmed - theirs.affirmed, theirs.affirmed - mine.affirmed
            if (
                only_mine & options
                and only_theirs & options
                and only_mine | only_theirs <= options | mine.numbers | theirs.numbers
            ):
                return True
        return False


def _forbids(rule: Statement, other: Statement) -> bool:
    return bool(other.affirmed) and other.affirmed == rule.denied and other.denied <= rule.affirmed


@lru_cache(maxsize=2**17)
def parse_statement(text: str) -> Statement:
    text = _PHRASES.sub(lambda match: match[0].replace(" ", "_"), text.lower())
    text = re.sub(r"(?:\b(?:do|does|is|are|ca|wo|should|must))?n['’]t\b|\bcannot\b", " not", text)
    text = re.sub(r"(\bprefers?\b.{1,60}?) over ", r"\1 not ", text)
    affirmed: set[str] = set()
    denied: set[str] = set()
    sequence: dict[str, None] = {}
    for clause in _CLAUSE_END.split(text):
        side = affirmed
        for word in _WORD.findall(clause):
            if word in _DENIALS and not (word == "without" and side is denied):  # There it is a condition.
                side = denied
            elif word not in _FILLERS:
                side.add(stem(word))
                sequence[stem(word)] = None
    choices = frozenset(choice for choice in _CHOICES if not choice.options.isdisjoint(sequence))
    is_ordered = _ORDERING.search(text) or any(len(choice.options & affirmed) > 1 for choice in choices)
    return Statement(frozenset(affirmed), frozenset(denied), choices, tuple(sequence) if is_ordered else ())


class Relation(Enum):
    """How two statements relate, as far as code can prove."""

    SAME = auto()
    OPPOSITE = auto()
    UNKNOWN = auto()


def compare(first: str, second: str, as_rules: bool = False) -> Relation:
    """Tells whether two statements say the same or the opposite. With `as_rules`, both are preferences."""
    one, other = parse_statement(first), parse_statement(second)
    if first == second or one.covers(other):
        return Relation.SAME
    return Relation.OPPOSITE if one.opposes(other, as_rules) else Relation.UNKNOWN


def is_same(first: str, second: str) -> bool:
    return compare(first, second) is Relation.SAME


def is_opposite(first: str, second: str, as_rules: bool = False) -> bool:
    return compare(first, second, as_rules) is Relation.OPPOSITE


def resembles(first: str, second: str) -> bool:
    """Tells whether one statement may be the other reworded. It is a hint, and never proves a duplicate."""
    return first == second or parse_statement(first).resembles(parse_statement(second))
