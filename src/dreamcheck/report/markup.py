"""Renders a note's markdown, with statements marked in place. No link, image or HTML in the note takes effect."""

import re
from collections import deque
from html import escape
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.redact import redact
from dreamcheck.text import without_controls

_PARSER = MarkdownIt("js-default").disable(["image", "entity", "reference"])  # This preset reads no HTML.
# Signs that stand around a marked statement while it is parsed. Like spaces, punctuation leaves emphasis intact.
_OPENERS, _CLOSER = {"false": "\u2e20", "model": "\u2e22", "suspect": "\u2e24", "problem": "\u2e26"}, "\u2e21"
_STYLES = {sign: style for style, sign in _OPENERS.items()}
_NO_SIGNS = dict.fromkeys(map(ord, [*_STYLES, _CLOSER]), "\ufffd")
_MARKED = re.compile(f"([{''.join(_STYLES)}])(.*?){_CLOSER}", re.S)
_GAP = "<gap>"  # The note's own angle brackets are escaped, so it cannot hold this.


class RenderedPart(NamedTuple):
    """A stretch of a rendered note, and the lines whose remarks follow it. It may end inside a list."""

    html: Markup
    lines: list[int]


def _without_attributes(tokens: list[Token]) -> list[Token]:
    """Keeps the note's words out of every tag. A link's target becomes text."""
    target = ""
    for token in tokens:
        if token.type == "link_open":
            target = "" if token.markup == "autolink" else _PARSER.normalizeLinkText(str(token.attrs["href"]))
            token.type, token.content = "html_inline", "<u>"
        elif token.type == "link_close":
            token.type, token.content = "html_inline", f"</u> <small>{escape(target)}</small>" if target else "</u>"
        elif token.type.startswith("heading"):
            token.tag = "h4"
        token.info, token.attrs = "", token.attrs if token.type == "ordered_list_open" else {}
        _without_attributes(token.children or [])
    return tokens


def inline(text: str) -> Markup:
    """Renders one line of a note."""
    tokens = _without_attributes(_PARSER.parseInline(without_controls(redact(text))))
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _source(note: Note, marks: dict[Statement, str]) -> list[str]:
    """Returns the note's lines with signs around the marked statements. Of the frontmatter only a marked one stays."""
    lines = [line.translate(_NO_SIGNS) if n >= note.frontmatter.end else "" for n, line in enumerate(note.lines)]
    for statement, style in marks.items():
        if statement.kind == "description":
            lines[statement.line - 1] = f"Description: {statement.text.translate(_NO_SIGNS)}"
        for number, part in enumerate(statement.text.split("\n"), statement.line - 1):
            words = part.strip("|> \t")  # These make a table's row, or a quotation.
            if words and words in lines[number]:
                lines[number] = lines[number].replace(words, _OPENERS[style] + words + _CLOSER, 1)
    return lines


def _marked(match: re.Match[str]) -> str:
    """Marks each run of text by itself, since a statement can end inside bold text or span a table's cells."""
    return re.sub(r"(?:^|(?<=>))[^<\n]+", rf'<mark class="{_STYLES[match[1]]}">\g<0></mark>', match[2])


def passages(note: Note, marks: dict[Statement, str], remarked: set[int], limit: int) -> list[RenderedPart]:
    """Renders the first `limit` lines, in pieces that each end after a block which holds a `remarked` line."""
    waiting, tokens, gaps, end = deque(sorted(remarked)), [], [], 0
    for token in _without_attributes(_PARSER.parse(without_controls("\n".join(_source(note, marks)[:limit])))):
        tokens.append(token)
        if token.map and token.type in ("inline", "tr_open", "fence", "code_block"):
            end = token.map[1]
        if token.type in ("paragraph_close", "heading_close", "table_close", "fence", "code_block"):
            lines = []
            while waiting and waiting[0] <= end:
                lines.append(waiting.popleft())
            if lines:
                gaps.append(lines)
                tokens.append(Token("html_block", "", 0, content=_GAP))
    page = _MARKED.sub(_marked, _PARSER.renderer.render(tokens, _PARSER.options, {}))
    pieces = page.translate(dict.fromkeys(_NO_SIGNS)).split(_GAP)  # Signs are left where one mark lay inside another.
    return [RenderedPart(Markup(html), lines) for html, lines in zip(pieces, [*gaps, list(waiting)], strict=True)]
