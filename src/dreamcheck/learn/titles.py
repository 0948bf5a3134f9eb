"""Gives a session a title: the request that its work had most to do with."""

import math
import re
from collections import Counter

from dreamcheck.clients.base import Turn
from dreamcheck.history.sentences import own_sentences, shortened, without_opener
from dreamcheck.learn import recurrence

_MAX_CHARS, _MIN_TERMS, _MAX_TURNS = 80, 3, 12
_LATER_WEIGHT = 0.75  # Each request, and each sentence in it, counts this much of the one before it.
# Words that only make a request polite: "can you please", "I think we should".
_POLITENESS = re.compile(
    r"(?:(?:(?:can|could|would) (?:you|we)|let'?s|i (?:think|want to|would like to)|we (?:need to|should)|please|now"
    r"|it seems(?: that| like)?|think (?:harder )?about),? )*",
    re.I,
)
# A start that needs what was said before: "Especially for PDFs", "This was in scope", "3 but on this branch".
_GOES_ON = re.compile(r"(?:especially|like|also|or|because|which|it|this|that|they|\d+)\s", re.I)
_ASIDE = re.compile(r" \([^()]*\)")
_CLAUSE_END = re.compile(r",? (?:-+>?|—|but|and then|so that|since|because) |; ")


def _best_sentence(turns: list[Turn], mentions: Counter[str]) -> str:
    scored = []
    for rank, turn in enumerate(turns[:_MAX_TURNS]):
        for place, sentence in enumerate(own_sentences(turn.text, 3)):
            terms = recurrence.terms(sentence[: 2 * _MAX_CHARS])
            if len(terms) >= _MIN_TERMS:
                score = sum(math.log(2 + mentions[term]) for term in terms) / len(terms) ** 0.75
                stands_alone = not _GOES_ON.match(without_opener(sentence))
                scored.append((stands_alone, score * _LATER_WEIGHT ** (rank + place), sentence))
    return max(scored)[-1] if scored else ""


def _fitted(words: str) -> str:
    """Shortens a long sentence by its asides and last clauses, and only then at a word."""
    words = _ASIDE.sub("", words) if len(words) > _MAX_CHARS else words
    ends = [end.start() for end in _CLAUSE_END.finditer(words) if _MAX_CHARS // 2 <= end.start() <= _MAX_CHARS]
    return words[: ends[-1]] if ends and len(words) > _MAX_CHARS else shortened(words, _MAX_CHARS)


def title(turns: list[Turn]) -> str:
    """Returns the user's sentence whose words the agent used most. If the user said too little, it is the agent's."""
    asked = [turn for turn in turns if turn.form != "assistant"]
    replies = [turn for turn in turns if turn.form == "assistant"]
    mentions = Counter(term for reply in replies for term in recurrence.terms(reply.text[:1000]))
    sentence = _best_sentence(asked, mentions) or _best_sentence(replies, mentions)
    whole = without_opener(sentence).replace("**", "")
    words = _POLITENESS.sub("", whole, 1)
    words = words.rstrip(".:?" if re.match(r"(?:can|could|would) (?:you|we) ", whole, re.I) else ".:")
    return _fitted(words[:1].upper() + words[1:])
