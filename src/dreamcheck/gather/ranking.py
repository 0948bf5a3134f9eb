"""How likely a human turn is to hold something durable. It orders a model's reading; it drops nothing."""

import math
import re

from dreamcheck.agents.events import Turn
from dreamcheck.history.own_words import own_lines, own_sentences


def _cue(weight: float, pattern: str) -> tuple[float, re.Pattern[str]]:
    return weight, re.compile(pattern, re.M)


# Each cue counts once in a turn, and for half as much in a question.
_CUES = (
    # It claims to hold beyond this task.
    _cue(
        3,
        r"\b(?:in general|generally|as a rule|convention|everywhere|from now on|going forward|in (?:the )?future"
        r"|next time|policy|principle|best practice|idiomatic|consistent(?:ly)?|usually|normally|typically)\b",
    ),
    _cue(1.5, r"\b(?:always|never|ever|whenever|every time|remember)\b"),
    # It says what the team does or wants.
    _cue(
        2,
        r"\bwe(?:'re| are)? (?:\w+ly |also |only |already )?(?:use|using|prefer|don'?t|do not|shouldn'?t"
        r"|should not|tend|try|avoid|want|keep)\b",
    ),
    _cue(1, r"\b(?:our|we have|we've|we should|should(?:n't)?|must)\b"),
    _cue(
        2,
        r"\bi(?:'d| would)? (?:really |much )?(?:prefer|like|rather|hate|dislike"
        r"|(?:don'?t|do not) (?:want|like|love|care))\b",
    ),
    # It corrects or forbids.
    _cue(2.5, r"(?:^|[,:;-] |\b(?:please|pls|but|and|let'?s) )(?:don'?t|do not|stop|avoid|not)\b"),
    _cue(
        1.5,
        r"^(?:no+|nope|nah|wait|actually|wrong)\b"
        r"|\b(?:i told you|i said|you (?:keep|forgot|missed|should|need to|can)|that'?s (?:not|wrong))\b",
    ),
    _cue(1, r"\b(?:instead|rather than|no need|not needed|don'?t need)\b"),
    _cue(2, r"\b(?:ask|check with|confirm with) me\b|\bwithout (?:asking|my)\b|\bunless\b"),
    # It gives a reason, or an aside.
    _cue(1, r"\b(?:because|since|so that|otherwise|the reason|that'?s why)\b"),
    _cue(1.5, r"\b(?:fyi|btw|note that|keep in mind|be aware|make sure|for context|gotcha)\b"),
    # It is about how work is done.
    _cue(
        1,
        r"\b(?:use|run|lint\w*|format\w*|ci|tests?|comments?|docs?|naming|style|library|tool|skill|claude\.md"
        r"|agents\.md)\b",
    ),
    _cue(-1.5, r"\b(?:for now|this time|right now|for this (?:one|pr|task))\b"),
)
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:yes|yeah|yep|y|ok|okay|sure|thanks?|thank you|please|go|go ahead|continue|do it|great|\d+)\W*)+",
    re.I,
)


def is_acknowledgement(text: str) -> bool:
    return len(text) < 30 and bool(_ACKNOWLEDGEMENT.fullmatch(text))


def score(turn: Turn) -> float:
    sentences = own_sentences(turn.text.replace("’", "'"), 12)
    stated, asked = ("\n".join(s for s in sentences if s.endswith("?") == asks).lower() for asks in (False, True))
    total = 1.0 + sum(weight * (1 if cue.search(stated) else 0.5 if cue.search(asked) else 0) for weight, cue in _CUES)
    # Refusing a tool, or breaking in while it runs, is a correction in itself.
    total += {"refusal": 1.5, "interjected": 0.5, "headless": -0.5}.get(turn.form, 0)
    if sentences and all(sentence.endswith("?") for sentence in sentences):
        total -= 0.5
    # The longer a turn, the likelier that it was pasted or generated, and that a cue is there by chance.
    length = sum(map(len, own_lines(turn.text)))
    return round(total * math.pow(min(1, 400 / max(length, 1)), 0.75), 2)
