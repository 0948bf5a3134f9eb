"""Makes signals of what the agent found out: in its replies, in subagents' reports and in compaction summaries."""

import re
from collections.abc import Iterator

from ahocorasick_rs import AhoCorasick, Implementation

from dreamcheck.history.sentences import shortened
from dreamcheck.history.timeline import Entry
from dreamcheck.learn import recurrence
from dreamcheck.learn.signals import Sighting, excerpt, sighting

_MAX_CHARS = 230
_MAX_PER_SUMMARY = 5
_MIN_SCORE = 2
_LISTED_BONUS = 0.5  # For an error that the agent itself chose to carry over a compaction.

# Signs that a passage explains something that was not obvious. Each kind counts once.
_SIGNS = (
    # It names a cause.
    (2.0, "root cause|the issue is|the issue was|the problem is|the problem was|the bug is|the bug was|turns out|"
     "turned out|the culprit|caused by|that explains|that's why|this explains|the real issue|the real problem|"
     "the reason|gotcha|pitfall|key insight|lesson|found the issue|found the bug|found the problem|found it|"
     "there it is|i see the issue|i see the problem|i was wrong|my mistake|i forgot|known issue|known bug|"
     "known limitation"),
    (1.0, "because|due to|so that|which means|otherwise|causing| since "),
    # A tool or library does not do what one expects.
    (1.5, "doesn't support|does not support|doesn't respect|doesn't work|does not work|doesn't allow|doesn't have|"
     "not supported|not allowed|not available|can't |cannot |silently|only works|rejects|requires|must be|expects|"
     "limitation|quirk|no way to|ignores|won't work"),
    # It misleads, or keeps happening.
    (1.5, "stale|false positive|flaky|misleading|red herring|keeps |out of sync|race condition"),
    # It has a cure.
    (1.0, "workaround|work around|the fix is|the fix was|fixed by|fix:|instead of|rather than|need to use|have to use"),
    # It lies around the code, where it will still be after this task.
    (1.0, "macos|windows|linux|zsh|symlink|in path|on path|from path|env var|environment variable|.env|docker|sandbox|"
     " sdk|library|installed|older version|upstream| in ci|locally|cache|interfer|by default"),
    # It is a guess.
    (-1.0, "likely|might |maybe|probably|could be|i suspect|i think|i bet"),
    # It is about the edit in hand.
    (-1.0, "test expect|tests expect|my change|my fix|stale comment|i need to update|at line|on line|not been read"),
    (0.5, "fail|error|broke|crash|corrupt|hang|wrong|missing"),
)  # fmt: skip
_KINDS = {phrase: kind for kind, (_, phrases) in enumerate(_SIGNS) for phrase in phrases.split("|")}
_SCANNER = AhoCorasick(_KINDS, implementation=Implementation.DFA)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
# A paragraph, or an item of a list with the items below it.
_PASSAGE_BREAK = re.compile(r"(?<![:!])\n\n+|\n(?= {0,3}(?:[-*]|\d+\.) )(?<!:\n)")
_NEXT_STEP = re.compile(r"(?:(?<=[.!:] )|^)(?:Now,? )?(?:[Ll]et me|I'll|[Ll]et's|Want me to|Would you like)\b.*")
# A short sentence that only announces the finding: "Found it!", "Now I see the issue."
_ANNOUNCEMENT = re.compile(r"^(?:[-*] |\d+\. )?(?:[A-Z][A-Za-z' ,]{1,32}[.!] +(?=.{40}))*")
_ERRORS_SECTION = re.compile(
    r"^\W*\d\W+errors and fixes\W*$(.*?)(?=^[#* ]{0,4}\d\.\W+(?:problem|all user))", re.I | re.M | re.S
)


def score(text: str) -> float:
    kinds = {_KINDS[phrase] for phrase in _SCANNER.find_matches_as_strings(text.lower().replace("’", "'"))}
    return sum(_SIGNS[kind][0] for kind in kinds)


def _passages(text: str, min_score: float = 1) -> Iterator[str]:
    """Yields each passage as one line, without code blocks, tables or what the agent will do next."""
    for passage in _PASSAGE_BREAK.split(_CODE.sub("\n\n", text)):
        if not passage.lstrip().startswith("|") and score(passage) >= min_score:
            yield shortened(_NEXT_STEP.sub("", " ".join(passage.split())).strip(), _MAX_CHARS + 40)


def _shown(passage: str) -> str:
    return shortened(_ANNOUNCEMENT.sub("", passage, 1), _MAX_CHARS)


def _best_passage(text: str) -> tuple[float, str]:
    """Returns the passage with the most signs. One that only leads up to a code block says nothing by itself."""
    whole = (passage for passage in _passages(text) if len(passage) > (100 if passage.endswith((":", ":**")) else 40))
    return max(((score(passage), passage) for passage in whole), default=(0, ""))


def passage_about(terms: set[str], text: str, min_shared: int) -> str:
    """Returns the passage that best explains something with these terms, or nothing if none has enough of them."""
    if sum(map(text.lower().__contains__, terms)) < min_shared:
        return ""  # This test is far cheaper than stemming.
    likely = (passage for passage in _passages(text, 0) if sum(map(passage.lower().__contains__, terms)) >= min_shared)
    shared = ((len(terms.intersection(recurrence.terms(passage))), passage) for passage in likely)
    scored = ((min(count, 3) + score(passage), passage) for count, passage in shared if count >= min_shared)
    points, passage = max(scored, default=(0, ""))
    return _shown(passage) if points >= _MIN_SCORE else ""


def sightings(entry: Entry) -> Iterator[Sighting]:
    """Yields the best passage of a reply or report, or the best errors and fixes that a summary lists."""
    if section := entry.form == "summary" and _ERRORS_SECTION.search(entry.text):
        scored = sorted(((score(item) + _LISTED_BONUS, item) for item in _passages(section[1])), reverse=True)
    else:
        scored = [_best_passage(entry.text)] if score(entry.text) >= _MIN_SCORE else []
    for points, passage in scored[:_MAX_PER_SUMMARY]:
        if points >= _MIN_SCORE:
            text = _shown(passage)
            key = " ".join(recurrence.terms(text))
            yield sighting("finding", entry, (entry.turn, text), text, points, key, [excerpt(entry, text)])
