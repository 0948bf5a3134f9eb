"""Makes a signal of each thing that the user said, with the call that they rejected or the words that they reversed."""

import re
from functools import lru_cache

from msgspec.structs import replace

from dreamcheck.history.sentences import own_lines, own_sentences, shortened
from dreamcheck.history.timeline import Entry
from dreamcheck.learn import failed_calls, preferences, recurrence
from dreamcheck.learn.signals import Excerpt, Sighting, excerpt, sighting

# Signs that a turn holds something durable. Each counts once in a turn, and half as much in a question.
_SIGN_WEIGHTS = {
    # It claims to hold beyond this task.
    r"\b(?:in general|generally|as a rule|convention|everywhere|from now on|going forward|in (?:the )?future"
    r"|next time|principle|best practice|idiomatic|consistent(?:ly)?|usually|normally|typically)\b": 3,
    r"\b(?:always|never|ever|whenever|wherever|every time|remember)\b": 1.5,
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
    # It is about one spot in the code, or one ticket.
    r"#\d|https?://|\w\(\)|\blines? \d|\.\w+:\d": -1,
    r"\b(?:for now|this time|right now|for this (?:one|pr|task))\b": -1.5,
}
_SIGNS = [(re.compile(sign), weight) for sign, weight in _SIGN_WEIGHTS.items()]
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
# A question that doubts what the agent did: "why did you add a wrapper?", "do we really need that?"
_DOUBT = re.compile(
    r"\bwhy (?:did|do|are|is|not|\w+ing)\b|\b(?:should|ca|is|are|does|do|did|would)n'?t (?:we|you|it|this|that|the)\b"
    r"|\breally\b|\b(?:do|can) we (?:still |even )?(?:need|not)\b|\bstill (?:used|needed)\b",
    re.I,
)
# How an agent starts its reply when it has been corrected, whatever words or language the user chose.
_CONCESSION = re.compile(
    r"\b(?:you're (?:absolutely |completely )?(?:right|correct)|you are right|good (?:catch|point|call)|fair (?:point"
    r"|enough)|my (?:mistake|bad|apologies)|i apologi[sz]e|sorry|understood|noted|agreed|i should(?:n't)? have)\b",
    re.I,
)
_MAX_CHARS, _TYPED_CHARS, _MAX_SENTENCES = 240, 250, 12
RULE_BONUS = 10  # Added to the score of a turn in which a preference rule finds a fact.


def is_acknowledgement(text: str) -> bool:
    return len(text) < 30 and bool(_ACKNOWLEDGEMENT.fullmatch(text))


@lru_cache(maxsize=_MAX_SENTENCES)  # Choosing the excerpt and scoring each ask about the same sentences.
def _signs(sentence: str) -> dict[re.Pattern[str], float]:
    """Returns the signs in a sentence, with their weights."""
    plain, share = sentence.replace("’", "'").lower(), 0.5 if sentence.endswith("?") else 1
    return {sign: weight * share for sign, weight in _SIGNS if sign.search(plain)}


def _is_correction(turn: Entry, before: list[Entry], after: list[Entry]) -> bool:
    """Tells whether the user stopped a call to say this, or the agent then gave way."""
    reply = after[0].text[:80] if after and after[0].speaker == "agent" else ""
    return bool(_rejected_call(turn, before, after) or _CONCESSION.search(reply))


def _score(turn: Entry, sentences: list[str], is_correction: bool) -> float:
    asked = [sentence for sentence in sentences if sentence.endswith("?")]
    in_order = sorted(sentences, key=lambda sentence: sentence not in asked)  # So a statement's weight is the one kept.
    signs = {sign: weight for sentence in in_order for sign, weight in _signs(sentence).items()}
    total = 1 + sum(signs.values()) + is_correction + {"interjected": 0.5, "headless": -0.5}.get(turn.form, 0)
    if any(map(_DOUBT.search, asked)):
        total += 0.5
    elif asked == sentences:
        total -= 0.5
    # The longer a turn, the likelier that it was pasted or generated, and that a sign is there by chance.
    length = sum(map(len, own_lines(turn.text)))
    return round(total * float(min(1, _TYPED_CHARS / max(length, 1)) ** 0.6), 2)


def _words(turn: Entry, sentences: list[str]) -> list[Excerpt]:
    """Returns the user's own sentences. Of a long turn, they start near the one with the most signs."""
    if len(" ".join(sentences)) > _MAX_CHARS:
        best = sentences.index(max(sentences, key=lambda sentence: sum(_signs(sentence).values())))
        start = next((n for n in range(best) if len(" ".join(sentences[n : best + 1])) <= _MAX_CHARS), best)
        sentences = sentences[start:]
    # One long sentence is shown whole, since its reason comes last.
    limit = min(max(_MAX_CHARS, len(sentences[0])), 2 * _MAX_CHARS) if sentences else 0
    return [excerpt(turn, shortened(" ".join(sentences), limit))] if sentences else []


def _rejected_call(turn: Entry, before: list[Entry], after: list[Entry]) -> Entry | None:
    """Returns the call that the user rejected with these words, or just before them. A plan has no text to show."""
    same_row = [entry for entry in after[:1] if entry.turn == turn.turn]
    near = (entry for entry in (*same_row, *reversed(before[-3:])) if entry.rejected or entry.speaker == "user")
    nearest = next(near, None)
    return nearest if nearest and nearest.rejected and nearest.text else None


def _context(turn: Entry, before: list[Entry], after: list[Entry]) -> list[Excerpt]:
    """Returns what the words answer, if they make no sense without it."""
    if rejected := _rejected_call(turn, before, after):
        return [failed_calls.call_excerpt(rejected)]
    if _REVERSAL.search(turn.text[:_MAX_CHARS]):
        spoken = (entry for entry in reversed(before) if entry.speaker == "user" and not is_acknowledgement(entry.text))
        return next((_words(entry, own_sentences(entry.text, _MAX_SENTENCES)) for entry in spoken), [])
    return []


def to_sighting(turn: Entry, before: list[Entry], after: list[Entry]) -> Sighting | None:
    """Returns the signal of a turn, given the entries around it. Mere agreement, or only pasted text, makes none."""
    sentences = [] if is_acknowledgement(turn.text) else own_sentences(turn.text, _MAX_SENTENCES)
    if not sentences:
        return None
    words = _words(turn, sentences)
    key, excerpts = " ".join(recurrence.terms(words[0].text)), [*_context(turn, before, after), *words]
    score = _score(turn, sentences, _is_correction(turn, before, after))
    signal = sighting("request", turn, (turn.turn,), turn.text, score, key, excerpts)
    return replace(signal, score=signal.score + RULE_BONUS) if preferences.candidates(signal) else signal
