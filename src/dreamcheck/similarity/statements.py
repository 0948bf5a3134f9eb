"""Tells whether two short statements say the same, the opposite, or something that code cannot decide.

SAME makes a statement a duplicate, so it needs the same words in the same order and forgives only spelling.
OPPOSITE replaces a fact, so it needs a ban on exactly what the other affirms, or a rival choice of tool.
Everything else is UNKNOWN, and `pairs` nominates it for a model or the user.
"""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from dreamcheck.notes.markdown import CODE_SPAN
from dreamcheck.similarity import tokens


class Relation(Enum):
    """How two statements relate, as far as code can prove."""

    SAME = auto()
    OPPOSITE = auto()
    UNKNOWN = auto()


class ToolTopic(NamedTuple):
    """A choice between tools or styles."""

    title: str
    options: frozenset[str]
    context: frozenset[str]  # Stems that only name the choice, and do not narrow it: "(install packages with) npm".
    is_exclusive: bool  # Whether taking one option rules out the others. A project may use two linters.


def _topic(title: str, options: str, context: str, is_exclusive: bool = True) -> ToolTopic:
    stems = frozenset(map(tokens.stem, f"{context} run with for in".split()))
    return ToolTopic(title, frozenset(options.split()), stems, is_exclusive)


_PACKAGES = "install package manager manage dependency dependencies script"
_FORMATTING = "format lint formatter linter code"

TOPICS = (
    _topic("Node packages", "npm pnpm yarn bun", f"{_PACKAGES} node"),
    _topic("Python packages", "pip uv poetry pipenv conda pdm hatch", f"{_PACKAGES} python"),
    _topic("Indentation", "tabs spaces", "indent indentation code"),
    _topic("Python tests", "pytest unittest nose", "test write python"),
    _topic("JavaScript tests", "jest vitest mocha", "test write"),
    _topic("Browser tests", "playwright cypress selenium puppeteer", "test browser e2e"),
    _topic("Python formatting", "black ruff yapf autopep8 flake8 pylint", f"{_FORMATTING} python", is_exclusive=False),
    _topic("JavaScript formatting", "prettier biome eslint oxlint", _FORMATTING, is_exclusive=False),
    _topic("Type checking", "mypy pyright", "type check checker", is_exclusive=False),
    _topic("Containers", "docker podman", "container build"),
    _topic("Updating a branch", "rebase merge", "branch update git pull", is_exclusive=False),
    _topic("Searching", "grep rg ripgrep", "search code", is_exclusive=False),
    _topic("Quotes", "single double", "quote string"),
    _topic("Spelling", "british american", "english spelling write"),
    _topic("Language", "english german french spanish japanese chinese portuguese", "answer reply respond write"),
)
_TOPIC_OF = {tokens.stem(option): topic for topic in TOPICS for option in topic.options}

_LITERAL = re.compile(rf"""{CODE_SPAN.pattern}|"[^"\n]*"|“[^”\n]*”|(?<!\S)'[^'\n]*'(?!\w)""", re.S)
# Two ways to write the same words. None of these applies inside a code span or quotation marks.
_SPELLINGS = (
    (re.compile(r"(?<!\S)\*\*(\w[^*]*)\*\*(?![\w/])"), r"\1"),
    (re.compile(r"(?<! to )\b(?:ALWAYS|NEVER|NOT|MUST|ONLY|DO|DON['’]T)(?= )"), lambda match: match[0].lower()),
    (re.compile(r"\b[Cc]an(?:not|['’]t)\b"), "cannot"),
    (re.compile(r"\b([Dd]o|does|did|is|are|was|were|has|have|should|must)n['’]?t\b"), r"\1 not"),
    (re.compile(r", please$"), ""),
    (re.compile(r"\brather than\b"), "instead of"),
    (re.compile(r"(?<!\S)[Tt]he (?!-|(?:most|few|little) )"), ""),  # "The most tests" is not "most tests".
    (re.compile(rf"(?<!\S)(?:{'|'.join(tokens.NUMBER_WORDS)})(?![^ ,])"), lambda match: tokens.NUMBER_WORDS[match[0]]),
)
_OPENING = re.compile(r"^(?:[Pp]lease,? )?(\**\w+(?=['’,* ]))?")
# The last dot of `git add .` or `cd ..` is not a full stop, and the mark of `user.save!` is part of a name.
_FULL_STOP = re.compile(r"(?:(?<=[^\s.])[.。]|(?<![^\s*])([^\W\d_]{2,})!)(?=(?:\*\*)?$)")

# The lists below serve OPPOSITE and `resembles`. SAME uses none of them.
# These frame a rule without changing it: "(From now on, we should always use) pnpm".
_FRAME = re.compile(r"\b(?:(?:in|for) this (?:project|repo)|going forward|from now on|make sure|^user (?=wants|pref))")
_FILLERS = frozenset(
    "a always an are be directly do does ever here i is just me must my our please prefer prefers really should"
    " straight use uses using wants we you your bitte immer direkt der die das".split()
)
_DENIALS = frozenset("never not no cannot avoid instead_of nie niemals nicht nunca jamais".split())
# A statement with one of these leaves room for its opposite: "You can also use npm", "Not all tests are slow".
_HEDGE = re.compile(
    r"\b(?:can|may|might|could|some(?:times)?|also|was|were|did|unless|except|(?:not|never) al(?:l|ways))\b|\?"
)
# A rewording keeps these: "lint before tests" is not "lint after tests".
_CONTRASTS = frozenset("before after from or only without under over above below".split())
_KEPT_BY_REWORDING = frozenset(map(tokens.stem, _CONTRASTS | _DENIALS))
# Only with such a verb is a tool chosen. "Docker is slow" and "Podman is slow" can both hold.
_CHOOSING = frozenset("use uses using prefer prefers run install manage indent write answer reply respond".split())
_AUXILIARIES = frozenset("do does is are has have will must should".split())
# These do not say what a statement is about, as in the name "user-prefers-tabs".
_NO_SUBJECT = (tokens.STOPWORDS - _CONTRASTS) | _FILLERS | _DENIALS | {"from", "or", "project", "repo", "run", "user"}
_CLAUSE_END = re.compile(r"[,;:!.](?:\s|$)|[—\n，。]|\bbut\b")
_NUMBER = re.compile(r"(?<![\w./-])\d\w*(?:[./-]\w+)*", re.A)
_MIN_SHARED = 0.65  # The share of their terms that a statement and its rewording have in common.


class ParsedStatement(NamedTuple):
    """A statement's terms in order: stems for plain words, and code, flags and numbers as written."""

    affirmed: tuple[str, ...]
    denied: tuple[str, ...]
    words: frozenset[str]  # The stems of what it is about, for looking it up.
    numbers: frozenset[str]
    topics: frozenset[ToolTopic]  # Those of which it names an option.
    is_choice: bool  # Whether it chooses something: "Use pnpm".
    is_ban: bool  # Whether it opens with a denial: "Never push to main; open a PR".
    is_hedged: bool

    def opposes(self, other: "ParsedStatement", as_rules: bool = False) -> bool:
        """Tells whether both are about the same thing and cannot both hold. In doubt, they can.

        Two rules that differ in one number clash. Two facts need not: "worker 1 is slow", "worker 2 is slow".
        """
        if self.is_hedged or other.is_hedged or (self.words.isdisjoint(other.words) and not self.topics):
            return False
        mine, theirs = self._without_context(other), other._without_context(self)
        if mine._forbids(theirs) or theirs._forbids(mine) or (as_rules and mine.differs_in_a_number(theirs)):
            return True
        if not (self.is_choice and other.is_choice):
            return False
        return any(topic.is_exclusive and mine._rivals(theirs, topic) for topic in self.topics & other.topics)

    def differs_in_a_number(self, other: "ParsedStatement") -> bool:
        """Tells whether each has one number, and that number is all that differs."""
        if len(self.numbers) != 1 or len(self.affirmed) != len(other.affirmed) or self.denied != other.denied:
            return False
        differing = set(self.affirmed) ^ set(other.affirmed)
        is_only_change = len(differing) == 2 and differing == self.numbers | other.numbers
        return is_only_change and len(self.affirmed) > 1 and _in_same_order(self.affirmed, other.affirmed)

    def resembles(self, other: "ParsedStatement") -> bool:
        """Tells whether they share most terms in the same order, and every number, symbol and contrast."""
        if self.words.isdisjoint(other.words) or self.numbers != other.numbers or self.opposes(other):
            return False
        mine, theirs = self._without_context(other)._signed_terms(), other._without_context(self)._signed_terms()
        differing = set(mine) ^ set(theirs)
        if any(not term.isalpha() or term in _KEPT_BY_REWORDING for term, _ in differing):
            return False
        total = len({*mine, *theirs})
        return total - len(differing) >= _MIN_SHARED * total > 0 and _in_same_order(mine, theirs)

    def opposition_keys(self) -> set[object]:
        """Returns keys for an index, of which two statements that oppose each other share at least one."""
        ignored = self.numbers.union(_TOPIC_OF, *(t.context for t in self.topics)) if self.topics else frozenset()
        return {frozenset(side) - ignored or self.topics for side in (self.affirmed, self.denied) if side}

    def _signed_terms(self) -> tuple[tuple[str, bool], ...]:
        """Pairs each term with whether it is affirmed. "Use pnpm" implies ", not npm", so that is left out."""
        chosen = {_TOPIC_OF[term] for term in self.affirmed if term in _TOPIC_OF and _TOPIC_OF[term].is_exclusive}
        denied = [(term, False) for term in self.denied if _TOPIC_OF.get(term) not in chosen]
        return (*((term, True) for term in self.affirmed), *denied)

    def _without_context(self, other: "ParsedStatement") -> "ParsedStatement":
        """Drops the terms that only name a choice that both speak of."""
        if self.topics.isdisjoint(other.topics):
            return self
        context = frozenset[str]().union(*(topic.context for topic in self.topics & other.topics))
        affirmed = tuple(term for term in self.affirmed if term not in context)
        return self._replace(affirmed=affirmed, denied=tuple(term for term in self.denied if term not in context))

    def _forbids(self, other: "ParsedStatement") -> bool:
        if not self.denied or self.denied != other.affirmed:
            return False
        if other.denied:
            return other.denied == self.affirmed
        # Other words before the denial narrow it: "On Fridays, never deploy". "Use httpx, not requests" has none.
        return self.is_ban or (self.is_choice and len(self.affirmed) == 1)

    def _rivals(self, other: "ParsedStatement", topic: ToolTopic) -> bool:
        """Tells whether each picks another option of a topic for the same purpose."""
        picks, purposes = [], []
        for statement in (self, other):
            options = {term for term in statement.affirmed if _TOPIC_OF.get(term) is topic}
            ignored = options | statement.numbers if topic.title == "Indentation" else options  # As in "4 spaces".
            picks.append(options)
            purposes.append([term for term in statement.affirmed if term not in ignored])
        return all(picks) and picks[0].isdisjoint(picks[1]) and purposes[0] == purposes[1]


def compare(first: str, second: str, as_rules: bool = False) -> Relation:
    """Tells whether two statements say the same or the opposite. With `as_rules`, both are preferences."""
    if is_same(first, second):
        return Relation.SAME
    return Relation.OPPOSITE if is_opposite(first, second, as_rules) else Relation.UNKNOWN


def is_same(first: str, second: str) -> bool:
    return canonical_form(first) == canonical_form(second)


def is_opposite(first: str, second: str, as_rules: bool = False) -> bool:
    return parse_statement(first).opposes(parse_statement(second), as_rules)


def resembles(first: str, second: str) -> bool:
    """Tells whether one statement may be the other reworded. It is a hint, and never proves a duplicate."""
    return is_same(first, second) or parse_statement(first).resembles(parse_statement(second))


def topic_of(*words: str) -> ToolTopic | None:
    """Returns the topic that all of these words are options of."""
    return next((topic for topic in TOPICS if topic.options.issuperset(word.lower() for word in words)), None)


@lru_cache(maxsize=2**17)
def canonical_form(text: str) -> str:
    """Returns a statement in one standard spelling. Two statements are the same exactly if these are equal."""
    text = _FULL_STOP.sub(r"\1", unicodedata.normalize("NFC", text).strip())
    text = _OPENING.sub(_lower_capital, text)
    parts, start = [], 0
    for literal in _LITERAL.finditer(text):
        # A no-break space keeps a literal in one piece, so that `git push` now differs from `git push now`.
        parts += [_respelled(text[start : literal.start()]), (literal[2] or literal[0]).replace(" ", "\xa0")]
        start = literal.end()
    # A ban may open in two ways. Later in a sentence they differ: "tests do not pass", "tests never pass".
    return re.sub(r"^do not ", "never ", "".join([*parts, _respelled(text[start:])]))


def _lower_capital(opening: re.Match[str]) -> str:
    """Undoes the capital that starts a sentence. A name such as `PATH` or `X` keeps its case."""
    word = opening[1] or ""
    return word.lower() if word.istitle() and len(word.strip("*")) > 1 else word


def _respelled(prose: str) -> str:
    prose = re.sub(r"\s+", " ", prose).replace("’", "'")
    for pattern, replacement in _SPELLINGS:
        prose = pattern.sub(replacement, prose)
    return prose


@lru_cache(maxsize=2**17)
def parse_statement(text: str) -> ParsedStatement:
    """Splits a statement into the terms that it affirms and those that it denies."""
    text = re.sub(r"(?<!\S)[A-Z][a-z]+\b", lambda word: word[0].lower(), canonical_form(text))
    text = re.sub(r"\bstop (?=\w+ing\b)", "avoid ", _FRAME.sub("", text))
    text = re.sub(r"(\bprefers?\b.{1,60}?) over ", r"\1 not ", text).replace("instead of", "instead_of")
    affirmed: list[str] = []
    denied: list[str] = []
    is_choice = is_ban = False
    for clause in _CLAUSE_END.split(text):
        side, start, previous = affirmed, len(affirmed), ""
        for word in filter(None, clause.split(" ")):
            # After a subject, a denial is no ban: "The docs do not use pnpm" leaves "Use pnpm" standing.
            is_alternative = word in ("not", "instead_of") and previous not in _AUXILIARIES
            if word in _DENIALS and side is affirmed and (is_alternative or len(affirmed) == start):
                side, is_ban = denied, is_ban or not affirmed
            elif word not in _FILLERS:
                side.append(tokens.stem(word))
            is_choice = is_choice or (word in _CHOOSING and side is affirmed)
            previous = word
    subject = set(tokens.split(text.replace("instead_of", ""))) - _NO_SUBJECT
    return ParsedStatement(
        affirmed=tuple(affirmed),
        denied=tuple(denied),
        words=frozenset(map(tokens.stem, subject)),
        numbers=frozenset(_NUMBER.findall(text)),
        topics=frozenset(_TOPIC_OF[term] for term in (*affirmed, *denied) if term in _TOPIC_OF),
        is_choice=is_choice and _DENIALS.isdisjoint(affirmed),
        is_ban=is_ban,
        is_hedged=bool(_HEDGE.search(text)),
    )


def _in_same_order(first: tuple[object, ...], second: tuple[object, ...]) -> bool:
    shared = set(first) & set(second)
    return [term for term in first if term in shared] == [term for term in second if term in shared]
