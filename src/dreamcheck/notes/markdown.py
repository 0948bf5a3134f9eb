"""The blocks of a note, and the code spans and links in them, each with its place in the file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,2000}?)(?<!`)\1(?!`)", re.S)
LINK = re.compile(
    r"""\[((?:[^\[\]\\]|\\.|\[[^\[\]]{0,200}\]){0,500})\]"""
    r"""\(\s{0,40}+(?:<([^<>\n]{1,500})>|((?:[^()\n"]|\([^()\s]{0,200}\)){1,500}?))"""
    r"""(?:\s{1,40}+"[^"\n]{0,200}")?\s{0,40}+\)"""
)
WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]{1,200})(?:[|#][^\[\]\n]{0,200})?\]\]")
# The full stop of an abbreviation ends no sentence: "e.g. this", "until Mar. 25".
_SHORT_MONTH = r"(?<=\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\.)|(?<=\bSept\.)"
_SENTENCE_END = re.compile(
    rf"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?!(?:{_SHORT_MONTH})\s\d)\s+|(?<=[。！？])"
    r"""|(?<=[.!?][)"”])\s+(?=[*_]*[A-Z])"""  # One may also end inside a bracket or a quote.
)
_ONLY_A_NUMBER = re.compile(r"[\s*_]*\d+\.")  # As in "**1. Title**".
# Inline tokens carry no positions, so only blocks are parsed.
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")

BlockKind = Literal["text", "heading", "row", "code", "html"]


class Block(NamedTuple):
    kind: BlockKind
    line: int  # Of its first line of content, from 1.
    text: str
    language: str = ""
    depth: int = 0  # How many lists it is inside.


def blocks(lines: list[str], skip: int = 0) -> list[Block]:
    """Returns the blocks after the first `skip` lines. Their text has one line for each line of the file."""
    result, depth, previous = [], 0, ""
    for token in _PARSER.parse("\n" * skip + "\n".join(lines[skip:])):
        start, end = token.map or (0, 0)
        if token.type == "inline" and previous in ("paragraph_open", "heading_open"):
            kind: BlockKind = "heading" if previous == "heading_open" else "text"
            result.append(Block(kind, start + 1, token.content, depth=depth))
        elif token.type == "tr_open":
            result.append(Block("row", start + 1, lines[start], depth=depth))
        elif token.type in ("fence", "code_block"):
            language = (token.info.split() or [""])[0].lower()
            first_line = start + 2 if token.type == "fence" else start + 1
            result.append(Block("code", first_line, token.content, language, depth))
        elif token.type == "html_block":
            result.append(Block("html", start + 1, "\n".join(lines[start:end]), depth=depth))
        elif token.type.startswith("list_item"):
            depth += token.nesting
        previous = token.type
    return result


def conflict_line(lines: list[str]) -> int:
    """Returns the line on which an unresolved merge conflict starts, or 0. One that a code block shows is none."""
    starts = [number for number, line in enumerate(lines, 1) if re.match(r"<{7}(?: |$)", line)]
    if not starts or not any(re.match(r">{7}(?: |$)", line) for line in lines[starts[0] :]):
        return 0
    code = [range(b.line, b.line + b.text.count("\n")) for b in blocks(lines) if b.kind == "code"]
    return next((number for number in starts if not any(number in span for span in code)), 0)


def top_blocks(lines: list[str], skip: int = 0) -> list[tuple[str, range]]:
    """Returns the outermost blocks and list items, each with its HTML tag and its lines, counted from 0.

    The tag of a numbered item is "step", and that of raw HTML is "html".
    """
    result = []
    for token in _PARSER.parse("\n" * skip + "\n".join(lines[skip:])):
        if token.map and token.level == (token.tag == "li") and token.tag not in ("ul", "ol"):
            start, end = token.map
            while end > start + 1 and not "".join(lines[end - 1 : end]).strip():
                end -= 1
            result.append(("step" if token.tag == "li" and token.info else token.tag or "html", range(start, end)))
    return result


def without_code(text: str, filler: str = " ") -> str:
    """Returns the text with its code spans blanked out, character for character."""
    return CODE_SPAN.sub(lambda span: re.sub(r"[^\n]", filler, span[0]), text)


def local_target(link: re.Match[str]) -> str | None:
    """Returns the file that a link points to, or None for a web page or an anchor."""
    target = (link[2] or link[3]).strip()
    if re.match(r"[A-Za-z][\w+.-]+:|#|//|www\.", target):
        return None
    return unquote(re.split(r"[#?]", target)[0]) or None


def is_within_store(target: str, note: Path) -> bool:
    """Tells whether a link in a store's note means another note. `docs/setup.md` may be a page of the repo."""
    path = unquote(target.partition("#")[0]).removeprefix("./")
    is_markdown = path.lower().endswith(".md")
    return is_markdown and ("/" not in path or note.name == "MEMORY.md" or os.path.lexists(note.parent / path))


def find_in_prose(pattern: re.Pattern[str], note_blocks: list[Block]) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields the matches outside code, each with its line."""
    for block in note_blocks:
        if block.kind not in ("code", "html"):
            text = without_code(block.text)
            for match in pattern.finditer(text):
                yield block.line + text.count("\n", 0, match.start()), match


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yields each sentence with its offset. A full stop in a code span or a link does not end one."""
    start = 0
    for gap in _SENTENCE_END.finditer(LINK.sub(lambda link: "x" * len(link[0]), without_code(text, "x"))):
        sentence = text[start : gap.start()]
        if _ONLY_A_NUMBER.fullmatch(sentence):
            continue
        if sentence.strip():
            yield start, sentence
        start = gap.end()
    if text[start:].strip():
        yield start, text[start:]
