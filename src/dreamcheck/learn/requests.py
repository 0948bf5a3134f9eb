"""Makes a signal of each thing that the user said, with the call that they rejected or the words that they reversed."""

import re

from msgspec.structs import replace

from dreamcheck.history.sentences import own_lines, own_sentences, shortened
from dreamcheck.history.timeline import Entry
from dreamcheck.learn import failed_calls, preferences, recurrence
from dreamcheck.learn.signals import Excerpt, Sighting, excerpt, sighting

# Signs that a turn holds something durable. Each counts once in a turn, and half as much in a question.
_SIGN_WEIGHTS = {
    # It claims to hold beyond this task.
    r"\b(?:in general|generally|as a rule|convention|everywhere|from now on|going forward|in (?:the )?future"
    r"|next time|policy|principle|best practice|idiomatic|consistent(?:ly)?|usually|normally|typically)\b": 3,
    r"\b(?:always|never|ever|whenever|every time|remember)\b": 1.5,
    # It says what the team does or wants.
    r"\bwe(?:'re| are)? (?:\w+ly |also |only |already )?(?:use|using|prefer|don'?t|do not|shouldn'?t"
    r"|should not|tend|try|avoid|want|keep)\b": 2,
    r"\b(?:our|we have|we've|we should|should(?:n't)?|must)\b": 1,
    r"\bi(?:'d| would)? (?:really |much )?(?:prefer|like|rather|hate|dislike"
    r"|(?:don'?t|do not) (?:want|like|love|care))\b": 2,
    # It corrects or forbids.
    r"(?:^|[,:;-] |\b(?:please|pls|but|and|let'?s) )(?:don'?t|do not|stop|avoid|not)\b": 2.5,
    r"^(?:no+|nope|nah|wait|actually|wrong)\b"
    r"|\b(?:i told you|i said|you (?:keep|forgot|missed|should|need to|can)|that'?s (?:not|wrong))\b": 1.5,
    r"\b(?:instead|rather than|no need|not needed|don'?t need)\b": 1,
    r"\b(?:ask|check with|confirm with) me\b|\bwithout (?:asking|my)\b|\bunless\b": 2,
    # It gives a reason, or an aside.
    r"\b(?:because|since|so that|otherwise|the reason|that'?s why)\b": 1,
    r"\b(?:fyi|btw|note that|keep in mind|be aware|make sure|for context|gotcha)\b": 1.5,
    # It is about how work is done.
    r"\b(?:use|run|lint\w*|format\w*|ci|tests?|comments?|docs?|naming|style|library|tool|skill|claude\.md"
    r"|agents\.md)\b": 1,
    r"\b(?:for now|this time|right now|for this (?:one|pr|task))\b": -1.5,
}
# A turn that only agrees: "ok, go ahead".
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:yes|yeah|yep|y|ok|okay|sure|thanks?|thank you|please|go|go ahead|continue|do it|great|\d+)\W*)+", re.I
)
# A turn that takes back the one before it: "Scratch that, use tabs."
_REVERSAL = re.compile(
    r"\b(?:scratch that|never ?mind|changed my mind|on second thought|forget (?:that|what)|ignore (?:that|what|my)"
    r"|take that back|i was wrong|after all)\b|^(?:no|wait|sorry|hm+|ok|oh)?\W*actually\b",
    re.I,
)
_MAX_CHARS, _MAX_CONTEXT_CHARS = 300, 160
RULE_BONUS = 10  # Added to the score of a turn in which a preference rule finds a fact.


def is_acknowledgement(text: str) -> bool:
    return len(text) < 30 and bool(_ACKNOWLEDGEMENT.fullmatch(text))


def score_turn(turn: Entry) -> float:
    sentences = own_sentences(turn.text.replace("’", "'"), 12)
    stated = "\n".join(sentence for sentence in sentences if not sentence.endswith("?")).lower()
    asked = "\n".join(sentence for sentence in sentences if sentence.endswith("?")).lower()
    total = 1.0
    for sign, weight in _SIGN_WEIGHTS.items():
        if re.search(sign, stated, re.M):
            total += weight
        elif re.search(sign, asked, re.M):
            total += weight / 2
    # Refusing a tool, or breaking in while it runs, is a correction in itself.
    total += {"refusal": 1.5, "interjected": 0.5, "headless": -0.5}.get(turn.form, 0)
    if asked and not stated:
        total -= 0.5
    # The longer a turn, the likelier that it was pasted or generated, and that a sign is there by chance.
    length = sum(map(len, own_lines(turn.text)))
    return round(total * float(min(1, 400 / max(length, 1)) ** 0.75), 2)


def _words(turn: Entry) -> list[Excerpt]:
    own = shortened(" ".join(own_sentences(turn.text, 12)), _MAX_CHARS)
    return [excerpt(turn, own)] if own else []


def _context(turn: Entry, before: list[Entry]) -> list[Excerpt]:
    """Returns what the words answer, if they make no sense without it."""
    if rejected := next((call for call in reversed(before[-2:]) if call.rejected), None):
        return [failed_calls.call_excerpt(rejected)]
    if _REVERSAL.search(turn.text[:_MAX_CHARS]):
        return next((_words(earlier) for earlier in reversed(before) if earlier.speaker == "user"), [])
    return []


def to_sighting(turn: Entry, before: list[Entry]) -> Sighting | None:
    """Returns the signal of a turn, given the entries before it. Mere agreement, or only pasted text, makes none."""
    words = [] if is_acknowledgement(turn.text) else _words(turn)
    if not words:
        return None
    key, excerpts = recurrence.terms(words[0].text), [*_context(turn, before), *words]
    signal = sighting("request", turn, (turn.turn,), turn.text, score_turn(turn), key, excerpts)
    return replace(signal, score=signal.score + RULE_BONUS) if preferences.candidates(signal) else signal
