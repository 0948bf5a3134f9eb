"""Works out the edits that take a false statement out of a note, or put a model's correction in its place."""

import re
from itertools import takewhile

from dreamcheck.changes.edits import Restate
from dreamcheck.changes.edits.lines import substituted
from dreamcheck.notes import index, markdown, restate
from dreamcheck.notes.fact import description_for
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.text import digest
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.tally import statement_of, tally

_LONG_CHARS = 160  # A statement of this length says more than that a thing exists.
_ASIDES = ("stale_commit", "stale_line")  # A statement only cites these, and does not rest on them.
_NAMES_WHAT_IS_GONE = ("stale_path", "stale_symbol", "stale_command", "stale_dependency", "stale_list", *_ASIDES)
_LIST_SEPARATOR = re.compile(r",? (?:and|or) |, ")


def is_safe_rename(finding: Finding) -> bool:
    return finding.kind == "stale_path" and bool(finding.rewrite)


def digests(text: str, file: str, run: CheckRun) -> str:
    """Returns what an edit finds a text of this file by: as it is now, and as the safe renames will leave it."""
    pairs = {f.text: f.rewrite or "" for f in run.findings if f.file == file and is_safe_rename(f)}
    return " ".join(dict.fromkeys(map(digest, (text, substituted(text, pairs)))))


def by_statement(findings: list[Finding], run: CheckRun) -> list[list[Finding]]:
    """Splits the findings of a note and its index line into one group for each false statement.

    A description and an index line go with a statement that they repeat, and a tree's entries with their folder.
    """
    groups: dict[str, list[Finding]] = {}
    cues, folder_of = [], dict[Statement | None, str]()
    for finding in findings:
        note = run.by_file[finding.file]
        statement = statement_of(note, finding)
        if finding.file != findings[0].file or (statement and statement.kind == "description"):
            cues.append(finding)
            continue
        groups.setdefault(folder_of.get(statement, finding.statement), []).append(finding)
        if statement and statement not in folder_of and _is_gone_folder(note, statement, finding):
            folder_of |= dict.fromkeys(restate.entries_below(note, statement), finding.statement)
    repeated = {finding.text for finding in cues}
    alike = next((key for key, group in groups.items() if any(f.text in repeated for f in group)), "")
    if cues:
        groups.setdefault(alike, []).extend(cues)
    return list(groups.values())


def _is_gone_folder(note: Note, statement: Statement, finding: Finding) -> bool:
    entries = restate.entries_below(note, statement)
    return bool(entries) and entries[0].parents[-1].rstrip("/") == finding.text.rstrip("/")


def restatements(findings: list[Finding], run: CheckRun) -> list[Restate]:
    """Returns the edits for one group of findings, or none if a statement cannot go without new wording."""
    places: dict[tuple[str, Statement | None], list[Finding]] = {}
    for finding in findings:
        places.setdefault((finding.file, statement_of(run.by_file[finding.file], finding)), []).append(finding)
    subject = run.by_file[findings[0].file]
    cue = "" if subject.path.name == index.NAME else _cue(subject, run)
    planned: list[Restate] = []
    removed: list[Statement] = []
    for (file, statement), own in places.items():
        if statement in removed:
            continue
        note = run.by_file[file]
        text = statement and _new_text(note, statement, own, cue)
        if statement is None or text is None:
            return []
        planned.append(Restate(file, statement.line, digests(restate.identity(statement), file, run), text))
        removed += restate.entries_below(note, statement)
    return planned


def _cue(note: Note, run: CheckRun) -> str:
    """Returns a description without what is false: the rest of the note's own, or else its first sound sentence."""
    false = [finding.text for finding in run.findings if finding.is_stale and finding.file == str(note.path)]
    own = next((statement.text for statement in note.statements if statement.kind == "description"), "")
    rest = " ".join(text for _, text in markdown.sentences(own) if not any(f in text or text in f for f in false))
    claims = takewhile(lambda statement: not statement.is_reason, tally(note, run.findings).others)
    sound = (description_for(s.joined) for s in claims if s.kind == "sentence" and not _leads_a_list(note, s))
    return rest or next(sound, "")


def survives_its_repair(finding: Finding, run: CheckRun) -> bool:
    """Tells whether a false statement is corrected or has a name struck out, and so is not removed."""
    if finding.rewrite or finding.correction:
        return True
    if not finding.is_stale:
        return False
    note = run.by_file[finding.file]
    statement = statement_of(note, finding)
    return bool(statement and _struck_out(note, statement, [finding]))


def _struck_out(note: Note, statement: Statement, findings: list[Finding]) -> str | None:
    """Returns a statement with only what is gone struck out, if its other words may well be true."""
    text, spans = statement.text, set()
    marked = [match.span() for pattern in (markdown.LINK, markdown.CODE_SPAN) for match in pattern.finditer(text)]
    for finding in findings:
        places = [match.span() for match in re.finditer(rf"(?<![\w/.-]){re.escape(finding.text)}(?![\w/-])", text)]
        if finding.kind not in _NAMES_WHAT_IS_GONE or not places:
            return None
        spans |= {_widened(place, marked) for place in places}
    if statement.kind not in ("sentence", "row") or any(text[:start].count("~~") % 2 for start, _ in spans):
        return None
    is_an_aside = all(finding.kind in _ASIDES for finding in findings)
    says_more = len(text) >= _LONG_CHARS or re.search(r";\s", markdown.without_code(text))
    if not (says_more or is_an_aside or _leads_a_list(note, statement) or _is_one_of_several(text, spans, marked)):
        return None
    for start, end in sorted(spans, reverse=True):
        link = markdown.LINK.fullmatch(text[start:end])
        text = f"{text[:start]}~~{link[1] if link else text[start:end]}~~{text[end:]}"
    return text


def _widened(place: tuple[int, int], marked: list[tuple[int, int]]) -> tuple[int, int]:
    """Returns a stretch of text with the whole of each link and code span that it touches."""
    touched = [place, *(span for span in marked if span[0] < place[1] and place[0] < span[1])]
    return min(start for start, _ in touched), max(end for _, end in touched)


def _is_one_of_several(text: str, gone: set[tuple[int, int]], marked: list[tuple[int, int]]) -> bool:
    """Tells whether a name that is gone is listed beside one that is not: "see `a.py` and `b.py`"."""
    gaps = (text[a[1] : b[0]] for a in marked for b in marked if a[1] < b[0] and (a in gone) != (b in gone))
    return any(map(_LIST_SEPARATOR.fullmatch, gaps))


def _leads_a_list(note: Note, statement: Statement) -> bool:
    """Tells whether other statements continue this one, as the items below a label or within an item do."""
    below = (other for other in note.statements if other.line > statement.end_line)
    has_children = statement.kind == "sentence" and statement.joined in next(below, statement).parents
    return has_children or statement.text.rstrip("*_ ").endswith(":")


def _new_text(note: Note, statement: Statement, findings: list[Finding], cue: str) -> str | None:
    """Returns what takes a false statement's place: "" for nothing, or None if someone has to word it."""
    if correction := next((finding.correction for finding in findings if finding.correction), None):
        return correction
    if struck := _struck_out(note, statement, findings):
        return struck
    if statement.kind == "description":
        return cue or None
    link = markdown.LINK.match(statement.text) if note.path.name == index.NAME else None
    if link and (note.path.parent / (markdown.local_target(link) or "")).is_file():
        return f"{link[0]} — {cue}" if cue else link[0]  # Without its link, nothing would lead to that note.
    if restate.entries_below(note, statement) and not any(_is_gone_folder(note, statement, f) for f in findings):
        return None
    return "" if restate.is_removable(note, statement) else None
