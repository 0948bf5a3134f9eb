"""Comments with which a note's author silences findings."""

import re
from collections.abc import Iterator

from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.verify.finding import Finding

_COMMENT = re.compile(r"(?:<!--|#) *dreamcheck: *ignore(-file|-start|-end)?((?:[ ,]+[a-z]+_[a-z]+|[ ,]+secret)*)")


def _silenced(note: Note) -> Iterator[tuple[range, list[str]]]:
    """Lines, each with the kinds that are silenced on them. No kinds means all."""
    last = len(note.lines) + 1
    comments = [(n, m) for n, line in enumerate(note.lines, 1) if (m := _COMMENT.search(markdown.without_code(line)))]
    for number, comment in comments:
        kinds = re.findall(r"\w+", comment[2])
        if comment[1] == "-file":
            yield range(1, last), kinds
        elif comment[1] == "-start":
            yield range(number, next((n for n, m in comments if n > number and m[1] == "-end"), last)), kinds
        elif not comment[1] and comment.string[: comment.start()].strip():
            yield range(number, number + 1), kinds
        elif not comment[1]:  # Alone on its line, it is about what follows.
            block = next(
                (
                    b
                    for b in note.blocks
                    if b.line > number or (b.kind != "html" and b.line + b.text.count("\n") > number)
                ),
                None,
            )
            is_whole = block is not None and block.line > number
            yield range(number, block.line + block.text.count("\n") + 1 if block and is_whole else number + 2), kinds


def without_ignored(findings: list[Finding], notes: list[Note]) -> list[Finding]:
    silenced = {str(note.path): list(_silenced(note)) for note in notes if "dreamcheck:" in note.file.raw}
    return [
        finding
        for finding in findings
        if not any(
            finding.line in lines and finding.kind in (kinds or [finding.kind])
            for lines, kinds in silenced.get(finding.file, ())
        )
    ]
