"""Reads each sentence of a note with the words around it that narrow it or turn it into its opposite."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck.notes import markdown
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.redact import join_lines
from dreamcheck.similarity.statements import is_same

# Below a heading or lead-in such as "Mistakes to avoid:", a sentence may mean its opposite, or be only a sample.
_NEGATING_HEADING = re.compile(
    r"\b(?:don['’]?ts?|not|never|avoid|bad|wrong|forbidden|anti-?patterns?|examples?|old|stopped|no longer)\b"
    r"|\bdeprecated\b|[❌✗✘🚫⛔]",
    re.I,
)
# A heading such as "Coding conventions" does not narrow what stands below it.
_GENERAL_HEADING = re.compile(
    r"(?:(?:general|project|code|coding|important|critical|key|global|my|team|agent) )*"
    r"(?:rules?|conventions?|guidelines?|instructions?|style|notes?|preferences?|workflow|git|\w+\.md)?",
    re.I,
)
# The second sentence narrows the first in "Always squash commits. Unless it is a release."
_EXCEPTION = re.compile(r"\W*(?:unless|except|but|only)\b", re.I)
# The second sentence takes the first back in "Staging mirrors production. That was true until May."
_RETRACTION = re.compile(r"\W*(?:this|that|it)\b.{0,80}\b(?:wrong|false|no longer|until|outdated|obsolete)\b", re.I)
_CROSSED_OUT = re.compile(r"[❌✗✘🚫⛔]|~~")


class SentenceInContext(NamedTuple):
    line: int
    text: str
    block: Block
    headings: list[str]
    lead_ins: list[str]  # The labels and list items that it stands under, such as "On the old cluster:".
    following: str  # The next sentence of its block, if there is one.

    @property
    def is_negated(self) -> bool:
        is_under_a_negation = any(map(_NEGATING_HEADING.search, [*self.headings, *self.lead_ins]))
        return is_under_a_negation or bool(_CROSSED_OUT.search(self.text) or _RETRACTION.match(self.following))

    @property
    def exception(self) -> str:
        return self.following if _EXCEPTION.match(self.following) else ""


def is_general(heading: str) -> bool:
    """Tells whether a heading or lead-in leaves the meaning of the sentences below it as it is."""
    return bool(_GENERAL_HEADING.fullmatch(heading.strip("*: ")))


def sentences_in_context(note: Note, skips_title: bool = False) -> Iterator[SentenceInContext]:
    """Yields each sentence of the prose. With `skips_title`, the note's title does not count as a heading."""
    headings: dict[int, str] = {}
    lead_ins: dict[int, str] = {}
    for block in note.blocks:
        if block.kind == "heading":
            line = note.lines[block.line - 1]
            level = len(line) - len(line.lstrip("#")) or 1
            headings = {n: text for n, text in headings.items() if n < level}
            lead_ins = {}
            headings[level] = "" if skips_title and block is note.blocks[0] and level == 1 else block.text
        elif block.kind == "text":
            lead_ins = {depth: text for depth, text in lead_ins.items() if depth < block.depth}
            is_label = block.text.rstrip("* ").endswith(":") or re.fullmatch(r"\*\*[^*.!]+\*\*", block.text)
            if not is_label:
                yield from _sentences_of(block, list(headings.values()), list(lead_ins.values()))
            if is_label or block.depth:
                lead_ins[block.depth] = block.text


def _sentences_of(block: Block, headings: list[str], lead_ins: list[str]) -> Iterator[SentenceInContext]:
    sentences = [(offset, join_lines(text)) for offset, text in markdown.sentences(block.text)]
    for (offset, text), (_, following) in zip(sentences, [*sentences[1:], (0, "")], strict=False):
        line = block.line + block.text.count("\n", 0, offset)
        yield SentenceInContext(line, text, block, headings, lead_ins, following)


def line_stating(text: str, note: Note) -> int | None:
    """Returns the line on which a note says the same as a text, if nothing around that line changes its meaning."""
    for sentence in sentences_in_context(note):
        is_narrowed = sentence.exception or not all(map(is_general, sentence.lead_ins))
        if is_same(sentence.text, text) and not is_narrowed and not sentence.is_negated:
            return sentence.line
    return None
