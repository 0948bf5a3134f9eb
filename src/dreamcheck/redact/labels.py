"""Finds the value that belongs to a label such as `DB_PASSWORD`, whatever the syntax.

Each search looks at a bounded stretch of text, or at a table once, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from dreamcheck.redact.values import BARE, Form, Span, form_of, is_word_and_number, lazy_pattern


class _Label(NamedTuple):
    """The kind of secret that a label names, and the lowest form that counts as one in each place."""

    kind: str
    assigned: Form  # `LABEL=value` or `label: "value"`
    adjacent: Form  # `label value`, or "the label for staging is value"
    nearby: Form  # Elsewhere in the sentence or the call.


_PASSWORD = _Label("password", Form.WORD, Form.CHOSEN, Form.RANDOM)
_SHORT_PASSWORD = _Label("password", Form.CHOSEN, Form.CHOSEN, Form.RANDOM)
_SECRET = _Label("secret", Form.CHOSEN, Form.ID, Form.RANDOM)
_HEADER = _Label("token", Form.ID, Form.ID, Form.RANDOM)
_KEY = _Label("secret", Form.ID, Form.ID, Form.NEVER)
_HINT = _Label("secret", Form.RANDOM, Form.RANDOM, Form.RANDOM)
_WEAK = _Label("secret", Form.RANDOM, Form.RANDOM, Form.NEVER)
_WORDS = {
    _PASSWORD: "password passwd passphrase passcode passwort kennwort wachtwoord contraseña senha hasło lösenord"
    " пароль 密码 密碼 口令 パスワード 비밀번호 mot+de+passe identified+by",
    _SHORT_PASSWORD: "pass pwd pw psk",
    _SECRET: "secret token jwt credential creds 密钥 秘钥 令牌 トークン 토큰 токен",
    _HEADER: "bearer authorization cookie",
    _HINT: "auth login log+in logon sign+in securestring identified add_user adduser /user: getconnection community",
    _WEAK: "key pat sig signature salt pepper hmac seed _session sessionid sessid sid schlüssel clave clé ключ キー",
}
LABELS = {word.lower().replace("+", " "): label for label, words in _WORDS.items() for word in words.split()}

_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_NAME_END = lazy_pattern(r"[\w-]{0,60}", re.A)
_NAME_PART = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_KEY = lazy_pattern(r"(?:api|access|private|secret|crypt\w*|signing|master|licen[sc]e|auth|shared|deploy)\W?$")
# Before a label, these make it another thing: a `public_key`, a `nextPageToken`, a `bypass`.
_OTHER_KIND = lazy_pattern(
    r"(?:pub|public|publishable|site|cache|foreign|sort|partition|idempotency|dedupe?|object|host|gpg|ssh|row|page"
    r"|next|continuation|cursor|sync|design|\bby|\bcom|first|second|render|commit)$"
)
# These name something about a secret, or another random value: a `token_id`, a `password_file`, a commit.
_PUBLIC = frozenset(
    "id ids uuid name file path dir url uri type length len count hash digest checksum fingerprint thumbprint sha"
    " commit revision rev version ref arn etag integrity request trace run job pod container branch username"
    " prefix pattern regex label field policy nonce sub address contract at in on under".split()
)
# Any of these may follow the label in a name, which still names the secret: `SECRET_KEY_BASE`.
_SAME_KIND = frozenset("s value data base b hex raw plain text string str prod production staging dev old new".split())

_INSIDE = lazy_pattern(r"\[REDACTED:[\w-]*$|arn:aws:\S*$")  # A word in one of these labels nothing.

_QUOTE = r"""\\?["'`]"""
# What stands between a label and its value in code: `"] = `, `', `, `>`, `: str = `, `\n  value: `.
_LINK = lazy_pattern(
    rf"""(?:{_QUOTE})?[\]*)]{{0,2}}(?::[ ]?&?\w+(?=[ ]=[ ])|["']?,?\s{{1,40}}["']?value["']?)?"""
    rf"""(?P<sign>[ \t]{{0,40}}(?::=|=>|:-|\?=|[:=：](?![:=])|>(?=\S+</)|\|(?=[ ])"""
    rf"""|[,(](?=[ ]?{_QUOTE}))|[ \t](?![(\[]|[\w-]{{1,30}}=\w)|(?=[^ -~\n]))"""
    rf"""(?:[ \t*]|[^\x00-\u024f]){{0,40}}(?:[bur@]?(?P<quote>{_QUOTE})(?P<quoted>[^\n]{{0,200}}?)(?P=quote)(?!\w)"""
    rf"""|(?:{_QUOTE})?(?P<bare>{BARE}))"""
)
_WORD = lazy_pattern(
    rf"(?:[-/<]{{0,2}}[A-Za-z_.]{{1,30}}[:=(\[>](?![/=])){{0,9}}+(?![(\[{{<>*|,;:=])(?P<value>{BARE})|\[REDACTED"
)
# A sentence, a line or an entry ends, unless what follows goes on to give the value.
_END = lazy_pattern(
    r"""[.!?] |。|&&|(?:[,&] ?|;)["']?(?!\w{0,20}[vV]alue|default|data)[\w-]+["']? ?[:=]"""
    r"""|(?<![:=|>(\\\r\n`-])(?<! is)(?<! to)\r?\n(?!\s*(?:["'<]?(?:value|default|string)\b|\S+\s*(?:\n|$)))"""
)
_SAYS_VALUE = lazy_pattern(
    rf"(?:\b(?:is|was|to|now|ist|lautet|es|est|be|é)\s|[:→—=]|->|[^ -\u2fff])\s*(?:{_QUOTE}|\*\*)?$"
)
# The value comes first: "use ... as the password", `echo ... | docker login --password-stdin`.
_BEFORE = lazy_pattern(
    r"""["'`);,]{0,3}(?: (?:as|is|was|for) (?:[\w'-]+ ){0,3}| ?(?:[|#>]|//) [\w ,./~-]{0,60}| \()$"""
)
# Most labels have no such word near them, and are in no table, so these save the slower searches.
_ODD_WORD = lazy_pattern(r"[0-9A-Z](?:(?<=[A-Za-z]\d)|(?<=\d)[A-Za-z]|(?<=[a-z].)[a-z]{0,2}[A-Z])")
_CELL_END = lazy_pattern(r"""[`*"]{0,2}(?: [\w()]{1,12})?(?: {0,60}[|│\t]|\r?\n|[,;]\S|  )""")
_REACH, _MAX_WORDS, _MAX_HEADER_CHARS = 160, 9, 400


@lru_cache(maxsize=4096)
def _label_of(head: str, word: str, tail: str) -> _Label | None:
    """Returns what a name labels. It holds one of the words, between its head and its tail."""
    label, after = LABELS[word.lower()], [part.lower() for part in _NAME_PART.findall(tail)]
    is_joined = head[-1:].isalpha() and (word.islower() or (word.isupper() and head[-1].isupper()))
    if (word + tail[:1]).isupper() and tail[:1].isalpha() and after[0] != "s":
        return None
    head = head.lower().rstrip("_-. ")
    if (is_joined and len(word) < 4 and word.lower() not in ("key", "pw", "pwd")) or (after and after[-1] in _PUBLIC):
        return None
    if _OTHER_KIND.search(head) and label is not _PASSWORD:
        return None
    if word.lower() == "key" and head:
        if tail == "s" and not _SECRET_KEY.search(head):
            return None
        label = _SECRET if _SECRET_KEY.search(head) else _KEY if word.isupper() else _WEAK
    return label if _SAME_KIND.issuperset(after) else label._replace(assigned=Form.RANDOM, adjacent=Form.RANDOM)


def labelled(text: str, start: int, end: int) -> Iterator[Span]:
    """Yields the values of the label whose telling word is at this place."""
    word, head, tail = text[start:end], "", ""
    if word.isascii():
        before = text[max(0, start - 40) : start]
        head = before[len(before.removesuffix(" ").rstrip(_NAME_CHARS)) :]
        tail = match[0] if (match := _NAME_END.match(text, end)) else ""
    if not (label := _label_of(head, word, tail)) or _INSIDE.search(text, max(0, start - 70), start):
        return
    if word.lower() == "pass" and head[-1:] in ("", " ") and not re.match(r"[\"'=]|:\S", text[end : end + 2]):
        label = _WEAK._replace(kind="password")  # The verb, or a test's result.
    start, end = start - len(head) * (head[-1:] != " "), end + len(tail)
    if value := _linked(text, end, label):
        yield value
        return
    if _ODD_WORD.search(text, end, end + (_REACH if label.nearby is Form.RANDOM else _REACH // 4)):
        yield from _following(text, end, label)
    if label.nearby is Form.RANDOM and _ODD_WORD.search(text, max(0, start - _REACH // 2), start):
        yield from _preceding(text, start, label)
    if _CELL_END.match(text, end):
        yield from _column(text, start, end, label)


def _linked(text: str, at: int, label: _Label) -> Span | None:
    """Returns the secret that only punctuation parts from its label."""
    if not (link := _LINK.match(text, at)):
        return None
    group = "bare" if link["bare"] else "quoted"
    value, sign, lowest = link[group], link["sign"].strip(), label.adjacent
    if link["sign"] == "=" or (group == "quoted" and sign not in ("", ",", "(", "|")):
        lowest = label.assigned
    elif sign == ":":  # Prose has colons too, so a plain word is not enough.
        lowest = max(label.assigned, Form.CHOSEN)
    is_count = value.isdigit() and (label.kind != "password" or not sign)
    is_sample = label.kind != "password" and len(value) < 20 and text.startswith("...", link.end(group))
    return Span(*link.span(group), label.kind) if form_of(value) >= lowest and not (is_count or is_sample) else None


def _following(text: str, at: int, label: _Label) -> Iterator[Span]:
    """Yields the secrets among the next words of the label's sentence or call."""
    stop = end.start() if (end := _END.search(text, at, at + _REACH)) else at + _REACH
    for number, word in enumerate(islice(_WORD.finditer(text, at, stop + 250), _MAX_WORDS)):
        value, start = word["value"], word.start("value")
        if word.start() > stop or not value or (number == 0 and value.lower() in _PUBLIC):  # "The token id is ..."
            return
        if len(value) < 7 or value.isdigit() or (form := form_of(value)) < Form.CHOSEN:
            continue
        before = text[max(at, start - 30) : start]
        names = [name for name in _NAME_PART.findall(before) if name not in ("is", "was")]
        is_said = _SAYS_VALUE.search(before) and (label.kind == "password" or len(value) > 12)
        if is_word_and_number(value):
            form = Form.RANDOM
        if form >= (label.adjacent if is_said else label.nearby) and not (names and names[-1].lower() in _PUBLIC):
            yield Span(start, word.end(), label.kind)


def _preceding(text: str, at: int, label: _Label) -> Iterator[Span]:
    """Yields the secret that a sentence, a pipe or a comment names after giving it."""
    first = max(0, at - _REACH)
    if link := _BEFORE.search(text, max(0, at - _REACH // 2), at):
        words = list(_WORD.finditer(text, max(first, text.rfind(" ", first, link.start())), link.start()))
        if words and (form_of(value := words[-1]["value"] or "") is Form.RANDOM or is_word_and_number(value)):
            yield Span(*words[-1].span("value"), label.kind)


def _column(text: str, start: int, end: int, label: _Label) -> Iterator[Span]:
    """Yields the secrets below a label that heads a column of a table."""
    first = max(0, start - _MAX_HEADER_CHARS)
    line_start, line_end = text.rfind("\n", first, start) + 1, text.find("\n", end, end + _MAX_HEADER_CHARS)
    if line_end < 0 or line_start < first:
        return
    header = text[line_start:line_end]
    if not (sign := re.search(r"[|│\t]", header) or re.search(r"[,;](?=[\w\"])|(?<=\w)  (?= *\w)", header)):
        return
    cell = re.compile(r"\S+(?: \S+)*" if sign[0] == "  " else rf"(?:^|(?<=[{sign[0]}]))[^{sign[0]}]*")
    titles = list(cell.finditer(header))
    column = sum(title.start() <= start - line_start for title in titles) - 1
    above = text[max(0, line_start - _MAX_HEADER_CHARS) : line_start].split("\n")[-2:][0]
    if len(titles[column][0].split()) > 3 or (len(cell.findall(above)) == len(titles) and re.search(r"\w", above)):
        return
    for row in re.compile(r"[^\n]*\n?").finditer(text, line_end + 1):
        cells = list(cell.finditer(row[0]))
        if not re.search(r"\w", row[0]) and row.start() == line_end + 1 and row[0].strip():
            continue  # The rule under the header.
        if len(cells) != len(titles) or not re.search(r"\w", row[0]):
            return
        value = cells[column][0].strip(" \r\n`*\"'")
        if form_of(value) >= label.adjacent:
            at = row.start() + row[0].index(value, cells[column].start())
            yield Span(at, at + len(value), label.kind)
