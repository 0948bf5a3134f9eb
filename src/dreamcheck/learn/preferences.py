"""Recognises plain preferences and corrections without a model.

About one human turn in a hundred is worth keeping, and "always" or "never" mostly describes a bug. So a
rule fires only on a whole sentence in the form of a standing order. Everything else waits for a model.
"""

import re

from dreamcheck.changes.proposal import Candidate
from dreamcheck.history.sentences import is_temporary, own_lines, own_sentences, without_opener
from dreamcheck.learn.signals import Signal
from dreamcheck.notes.fact import Evidence, FactType
from dreamcheck.similarity.statements import TOPICS, topic_of


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.I)


_FROM_NOW_ON = _pattern(
    r"(?:from now on|going forward|in (?:the )?future|from here on|henceforth)\b[,:]? *(?:please )?"
)
_REMEMBER = _pattern(r"remember(?: this| for (?:the future|next time))?(?: that |[:,] *| to (?=always|never))")

# What an agent does, as opposed to what the code under discussion does.
_ACTS = (
    "use|run|push|force[- ]push|commit|merge|rebase|squash|amend|deploy|release|publish|install|ask|test|lint|format"
    "|indent|edit|touch|modify|delete|write|add|mock|sign|answer|reply|respond|explain|prefer|pin|hard-?code|skip|work"
    "|put|keep|name|open|create|update|check|include|mention|log|document|review|bump|tag|branch|make"
    " sure|verify|follow"
)
_VERBS = "use|run|ask|indent|write|answer|reply|prefer|keep|put"  # No statement starts with one of these as a noun.
_TEAM_ACTS = "use|push|force[- ]push|commit|merge|rebase|squash|deploy|release|publish|indent|mock|sign|pin|lint"
_STYLE = (
    r"repl(?:y|ies)|answers?|responses?|explanations?|summar(?:y|ies)|commit (?:messages|subjects)|commits"
    r"|prs|pull requests"
    r"|comments|docstrings|emojis?|type (?:hints|annotations)|functions|lines|tabs|spaces|semicolons"
)
_OPTION = "|".join(sorted({option for topic in TOPICS for option in topic.options} - {"single", "double", "merge"}))
# Standing orders: "Never push to main.", "Ask before deleting files.", "Keep replies short."
_ORDER = _pattern(
    rf"(?:you (?:should|must) )?(?:always|never(?: ever)?|(?:don'?t|do not) ever) (?:{_ACTS})\b \S"
    rf"|we (?:always|never) (?:{_TEAM_ACTS})\b \S"
    rf"|(?:don'?t|do not) (?:{_ACTS})\b.* (?:without (?:asking|my|checking with me)|unless i\b)"
    r"|(?:don'?t|do not) (?:force[- ])?(?:push|commit) (?:directly |straight )?(?:to|on) (?:main|master)\b"
    r"|(?:always )?(?:ask|check with) (?:me )?(?:first )?before \w+ing\b"
    r"|(?:don'?t (?:use|add|put|write)|do not (?:use|add|put|write)"
    rf"|stop (?:using|adding)) (?:any )?(?:emojis?|em[- ]dashes|co-authored-by|(?:{_OPTION})\W*$)"
    r"|prefer [\w-]+(?: [\w-]+)? over [\w-]+(?: [\w-]+)?[.!]*$|no [^,]{3,40}, ever\b"
    rf"|(?:don'?t|do not|never) use `?(?:{_OPTION})`?[,;] use `?(?:{_OPTION})\b"
    r"|indent (?:\w+ )?(?:with|using) (?:\w+ )?(?:tabs|spaces)\b"
    rf"|keep (?:your |all )?(?:{_STYLE}) (?:short|brief|concise|small|terse|under \d+)\b"
    r"|(?:answer|reply|respond) (?:only )?in (?:english|german|french|spanish|japanese|chinese|portuguese)\b"
    rf"|i (?:always|never|generally|usually) (?:prefer|want|use) \S"
    rf"|(?:i|we) prefer (?:[\w-]+ ){{0,2}}(?:{_STYLE}|{_OPTION})\b"
    r"|(?:we use|(?:this|the|our) (?:project|repo|team) uses"
    rf"|use (?=tabs|\w+ spaces|spaces)) ?(?:\w+ )?`?(?:{_OPTION})\b"
)
# A choice between two things: "Use uv, not pip."
_CHOICE = _pattern(
    r"(we use|use|(?:this|the|our) (?:project|repo|team) uses) `?([a-z][a-z0-9-]*)`?(?: here| for \w+| in this \w+)?"
    r"(,? not|, never| instead of| rather than) `?([a-z][a-z0-9-]*)`?(?: here| for [\w ]+"
    r"| in this \w+)?(?:[.!]*$|[,;:]? because|[;:—])"
)
# Standing orders in other languages: "Verwende immer pnpm."
_OTHER_LANGUAGES = _pattern(
    # "From now on" also starts a report of what has changed, so an order must follow it.
    r"(?:ab (?:jetzt|sofort)|in zukunft|künftig|désormais|dorénavant|à partir de maintenant|a partir de (?:ahora|agora)"
    r"|de ahora en adelante)[,:]? (?:bitte|immer|nie|niemals|nur|kein\w*|(?:verwende|benutze|nutze)(?:n wir|st du)?"
    r"|antworte|schreibe?|(?:on |nous |tu )?utilis\w+|toujours|n(?:e |')\w+ (?:plus|pas|jamais)|réponds|écris|merci de"
    r"|por favor|us[ae]|usamos|utiliz[ae]|nunca|siempre|sempre|no (?:uses|hagas)|respond[ae]|escribe|ejecuta)\b"
    r"|bitte (?:nie|niemals|immer) \S|(?:nie|niemals|immer) (?!wieder|noch|wenn)(?:\S+ ){1,8}\w+en[.!]*$"
    r"|(?:verwende|benutze|nutze) (?:bitte )?(?:immer|nie|niemals) "
    r"|wir (?:verwenden|benutzen|nutzen) (?:immer|nie|\S+,? (?:nicht|statt)) "
    r"|(?:utilise|utilisez) toujours |n(?:e |')\w+(?:e|ez) jamais "
    r"|(?:usa|utiliza|use) (?:siempre|sempre) "
    r"|(?:por favor,? )?(?:nunca (?:uses|use|hagas|faça|subas)|(?:siempre|sempre) (?:usa|use|ejecuta)) "
    r"|(?:всегда используй|никогда не (?:используй|пушь|делай))|(?:以后|今后|从现在起)[，,]?(?:请|都|不要|别|一律|总是)"
    r"|请?(?:永远不要|始终使用|总是使用)|(?:今後は|これからは)(?!.*(?:どう|どの|何|なぜ|教えて)).*(?:ください|こと)[。！]?$"
)
# A looser test, for text that the user has asked to keep: "Avoid global state."
_STARTS_AS_ORDER = _pattern(rf"(?:please|only|don['’]?t|do not|always|never|avoid|i (?:prefer|like|want)|{_VERBS}) ")
# Who the user is: "I'm a data engineer."
_IDENTITY = _pattern(
    r"i(?:'m| am) (?:an? (?:[\w-]+ ){0,3}(?:engineer|developer|scientist|designer|researcher)\b"
    r"|colou?r-?blind|new to [A-Z]?\w+\W*$)"
)

# A sentence that belongs to the order before it: "Use the script instead."
_CONTINUES = _pattern(
    r"(?:remember that )?it(?:'s| is) |(?:use|run) \S.{0,60} instead\W*$"
    r"|(?:because|otherwise|unless|except|but only|only (?:if|when)) "
)
# Said anywhere in a turn, these limit or take back what else it says.
_RETRACTION = _pattern(
    r"\b(?:just kidding|scratch that|(?:only|just) for (?:this|now|today)|for (?:this \w+|now|today) only)\b"
    r"|^for (?:this \w+|now|today)\b"
)
_TASK_REQUEST = _pattern(
    r"(?:please |can you |let'?s )*(?:add|implement|create|build|write|make|refactor) (?:an?|the|me) "
)
# A line after which someone else speaks: "The reviewer wrote:".
_INTRODUCES_A_PASTE = _pattern(
    r"\b(?:says?|said|wrote|reads|log|output|error|comments?|feedback|review|message|readme|docs?|issue"
    r"|ticket|spec|requirements?)\b[^:]{0,40}:\s*$"
)
_ANY_OCCASION = "How to work"
_OCCASIONS = {
    "Git": "push pushen commit commits committing rebase merge squash branch",
    "Releasing": "deploy deploying release releasing publish",
    "Testing": "test tests mock",
    "Replying": "reply replies answer answers respond responses emoji emojis",
    "Code style": "indent format lint comments docstrings",
}
_MAX_SENTENCE_CHARS, _MAX_TURN_CHARS = 300, 2500


def _statement(sentence: str) -> tuple[str, FactType] | None:
    """Returns the standing order in a sentence, without its lead-in, and its type. Returns None if there is none."""
    text = without_opener(sentence)
    plain = text.replace("’", "'")
    lead = _FROM_NOW_ON.match(plain) or _REMEMBER.match(plain)
    if lead:
        text, plain = text[lead.end() :], plain[lead.end() :]
    if not 4 <= len(text) <= _MAX_SENTENCE_CHARS:
        return None
    if _ORDER.match(plain) or _OTHER_LANGUAGES.match(plain) or _is_choice(plain):
        return text, "feedback"
    if _IDENTITY.match(plain):
        return text, "user"
    is_imperative = re.match(rf"(?:only |don'?t |do not |always |never )?(?:{_ACTS})\b", plain, re.I)
    if is_imperative and (lead or re.search(r"\b(?:from now on|going forward)\W*$", plain, re.I)):
        return text, "feedback"
    # "Remember: ..." asks for a fact to be kept, unless it only recalls something about the task.
    is_about_task = re.match(r"(?:it|you|i|we(?:'re| are| just| were))\b", plain, re.I)
    if lead and lead.re is _REMEMBER and len(text.split()) > 2 and not is_about_task:
        return text, "project"
    return None


def _is_choice(text: str) -> bool:
    """Tells whether a choice is a rule. "Use X instead of Y" is about one spot in the code, unless both are tools."""
    match = _CHOICE.match(text)
    return bool(match and (match[1].lower() != "use" or topic_of(match[2], match[4])))


def _unquoted_sentences(text: str) -> list[str]:
    """Returns a turn's sentences up to where it starts to quote someone else. A pasted document has none."""
    lines = own_lines(text)
    if sum(map(len, lines)) > _MAX_TURN_CHARS or len(re.findall(r"^#{1,4} ", text, re.M)) > 1:
        return []
    end = next((n + 1 for n, line in enumerate(lines) if _INTRODUCES_A_PASTE.search(line)), len(lines))
    return own_sentences("\n".join(lines[:end]))


def _tidy(text: str) -> str:
    first = text.split()[0]
    text = text[0].upper() + text[1:] if first.isalpha() and not topic_of(first) else text
    return text if text[-1] in ".!。！" else f"{text}."


def _title(text: str) -> str:
    """Returns the occasion for a rule, such as "Git", since its index line already says the rule itself."""
    words = set(re.findall(r"\w+", text.lower()))
    choices = (topic.title for topic in TOPICS if len(topic.options & words) > 1)
    occasions = (title for title, keywords in _OCCASIONS.items() if words.intersection(keywords.split()))
    return next(choices, None) or next(occasions, _ANY_OCCASION)


def candidates(signal: Signal) -> list[Candidate]:
    """Returns a candidate fact for each standing order in a human's turn."""
    facts = []
    sentences = _unquoted_sentences(signal.text)
    if any(map(_RETRACTION.search, sentences)):
        return []
    session, turn = signal.session_id or "", signal.turn or ""
    is_specification = False
    while sentences:
        quote = sentences.pop(0)
        stated = _statement(quote)
        if not stated or is_temporary(stated[0].replace("’", "'")):
            is_specification |= bool(_TASK_REQUEST.match(quote))
            continue
        if is_specification and _title(quote) == _ANY_OCCASION and not _FROM_NOW_ON.match(without_opener(quote)):
            continue  # After "add a retry helper", "always log the attempt" is about the helper.
        text, fact_type = _tidy(stated[0]), stated[1]
        if sentences and _CONTINUES.match(sentences[0]) and not sentences[0].endswith("?"):
            rest = sentences.pop(0)
            quote, text = f"{quote} {rest}", f"{text} {_tidy(_REMEMBER.sub('', rest, 1))}"
        evidence = Evidence(kind="user", session=session, turn=turn, at=signal.at, quote=quote)
        title = _title(text) if fact_type == "feedback" else ""
        facts.append(Candidate(text=text, type=fact_type, by="rules", title=title, evidence=[evidence]))
    return facts


def is_exhausted(signal: Signal, facts: list[Candidate]) -> bool:
    """Tells whether the candidates are all that the turn says, so that a model need not see it."""
    return bool(facts) and len(signal.text) - sum(len(c.evidence[0].quote) for c in facts) < 25


def likely_type(text: str) -> FactType:
    """Returns the likeliest type for a statement that the user asked to keep."""
    first = next(iter(own_sentences(text)), text)
    if (stated := _statement(first)) and not is_temporary(stated[0]):
        return stated[1]
    return "feedback" if _STARTS_AS_ORDER.match(first) else "project"
