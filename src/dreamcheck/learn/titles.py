"""Gives a session a title: the request that its work had most to do with."""

import math
import re
from collections import Counter

from dreamcheck.clients.base import Turn
from dreamcheck.history.sentences import own_sentences, shortened, without_opener
from dreamcheck.learn import recurrence

_MAX_CHARS, _MIN_TERMS, _MAX_TURNS = 80, 3, 12
_LATER_TURN_WEIGHT = 0.75  # Each request counts this much of the one before it.
# Words that only make a request polite: "can you please", "I think we should".
_POLITENESS = re.compile(
    r"(?:(?:(?:can|could|would) (?:you|we)|let'?s|i (?:think|want to|would like to)|we (?:need to|should)|please|now"
    r"|it seems(?: that| like)?|think (?:harder )?about),? )*",
    re.I,
)


def _best_sentence(turns: list[Turn], mentions: Counter[str]) -> str:
    scored = [
        (sum(math.log(2 + mentions[term]) for term in terms) / len(terms) ** 0.75 * _LATER_TURN_WEIGHT**rank, sentence)
        for rank, turn in enumerate(turns[:_MAX_TURNS])
        for sentence in own_sentences(turn.text, 3)
        if len(terms := recurrence.terms(sentence[: 2 * _MAX_CHARS]).split()) >= _MIN_TERMS
    ]
    return max(scored, default=(0, ""))[1]


def title(turns: list[Turn]) -> str:
    """Returns the user's sentence whose words the agent used most. If the user said too little, it is the agent's."""
    asked = [turn for turn in turns if turn.form != "assistant"]
    replies = [turn for turn in turns if turn.form == "assistant"]
    mentions = Counter(term for reply in replies for term in recurrence.terms(reply.text[:1000]).split())
    sentence = _best_sentence(asked, mentions) or _best_sentence(replies, mentions)
    words = _POLITENESS.sub("", without_opener(sentence), 1).replace("**", "").rstrip(".:")
    return shortened(words[:1].upper() + words[1:], _MAX_CHARS)
