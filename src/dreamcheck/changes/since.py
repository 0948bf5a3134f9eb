"""Finds what may have overtaken a new fact since it was said: changes of the code, and the user's later words."""

import math
import time
from collections import Counter
from collections.abc import Sequence

from dreamcheck import clock
from dreamcheck.changes.proposal import Candidate
from dreamcheck.history import queries
from dreamcheck.history.sentences import own_sentences
from dreamcheck.notes.note import Note
from dreamcheck.redact import join_lines
from dreamcheck.similarity.statements import is_same
from dreamcheck.text import one_line
from dreamcheck.textfile import TextFile
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.related import terms
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.suspects import Assessment, assess
from dreamcheck.verify.verdicts import Place
from dreamcheck.workspace import Workspace

_MIN_LIKENESS = 0.3  # The cosine of two sentences' terms, of which the rare ones count most.
_MAX_LATER, _LATER_CHARS = 2, 200


def _seen_at(candidate: Candidate) -> str:
    return max((item.at for item in candidate.evidence), default="")


def draft(workspace: Workspace, candidate: Candidate, number: int = 0) -> Note:
    """Returns a candidate's text and description as a note that was written when its latest evidence was."""
    text = TextFile(f"{candidate.body}\n\n{candidate.description}")
    written = clock.parse(_seen_at(candidate)) or time.time()
    return Note.parse(workspace.project.memory_dir / f"new {number}.md", text, written)


def code_about(workspace: Workspace, candidates: Sequence[Candidate]) -> list[list[Assessment]]:
    """Returns the statements of each candidate with the code that they speak of, as a check of statements sees them."""
    notes = [draft(workspace, candidate, number) for number, candidate in enumerate(candidates)]
    claims: dict[Place, list[ClaimResult]] = {}
    for note in notes:
        results = workspace.verifier.check_text(note.file.text)
        claims |= {(note.path, s): [r for r in results if r.mention.statement == s] for s in note.statements}
    assessed = assess(CheckRun([], [], notes, []), claims, workspace.verifier.view)
    return [[item for item in assessed if item.note is note] for note in notes]


def later_words(workspace: Workspace, candidates: Sequence[Candidate]) -> list[list[str]]:
    """Returns, for each candidate, the sentences on its subject that the user typed after its latest evidence."""
    start = min(filter(None, map(_seen_at, candidates)), default="")
    turns = [turn for turn in queries.human_turns(workspace.db) if start and turn.at > start]
    said = [(turn.at, sentence, terms(sentence)) for turn in turns for sentence in own_sentences(turn.text, 12)]
    frequency = Counter(term for _, _, found in said for term in found)

    def weight(found: frozenset[str]) -> float:
        return sum(math.log(2 + len(said) / (frequency[term] or 1)) ** 2 for term in found)

    def later(candidate: Candidate) -> list[str]:
        wanted, seen_at = terms(candidate.text), _seen_at(candidate)
        quoted = [candidate.text, *(item.quote for item in candidate.evidence)]
        alike = [
            (weight(wanted & found) / math.sqrt(weight(wanted) * weight(found)), at, sentence)
            for at, sentence, found in said
            if seen_at
            and at > seen_at
            and len(wanted & found) > 1
            and not any(join_lines(sentence) in text or is_same(sentence, text) for text in quoted)
        ]
        best = sorted(alike, reverse=True)[:_MAX_LATER]
        return [f"{at[:10]} {one_line(text, _LATER_CHARS)}" for likeness, at, text in best if likeness >= _MIN_LIKENESS]

    return list(map(later, candidates))
