"""Finds secrets in text and takes them out, leaving the sentence around them.

RE2 keeps every rule linear in the length of the text. A rule is compiled and run only when one of its
keywords is present.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import re2
from ahocorasick_rs import BytesAhoCorasick

MARK = "[REDACTED"
REDACTED_PATTERN = re.compile(r"\[REDACTED:[\w-]+\]")

# What stands in for a secret in docs: `$TOKEN`, `<password>`, `your-key`, `changeme`.
_PLACEHOLDER = re.compile(
    r"[$<{%\[(*]|(?:your|my|the|some)[-_]|x{3}|\.\.\.|…"
    r"|(?:true|false|none|null|nil|undefined|required|optional|str|string|bool|int|secret|token|password"
    r"|pass|changeme|example|redacted|placeholder|value)$",
    re.I,
)
# Code that gets a secret from elsewhere: `getenv(`, `settings.token`, `API_KEY`, `~/.ssh/id`.
_CODE = re.compile(r"[A-Za-z_][\w.:]*[(\[<]|[A-Za-z_]+(?:\.[A-Za-z_]+)+$|[A-Z]+(?:_[A-Z0-9]+)+$|~?\.*/[a-z.]+[/.]")
# Ordinary words after a label: "the password is required".
_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-_ ]?[A-Za-z][a-z]+)*")


def _not_placeholder(value: str) -> bool:
    return not _PLACEHOLDER.match(value) and "](" not in value  # As in a link titled "Admin password reset".


def _not_code(value: str) -> bool:
    return _not_placeholder(value) and not _CODE.match(value)


def _not_words(value: str) -> bool:
    return _not_code(value) and not _WORDS.fullmatch(value)


def _quoted_secret(value: str) -> bool:
    return _not_code(value) and (" " not in value or not _WORDS.fullmatch(value))


def _looks_random(value: str) -> bool:
    return len(value) >= 12 and _not_words(value) and not re.fullmatch(r"[\d,._]+", value)


def _has_digit_or_mixed_case(value: str) -> bool:
    return bool(re.search(r"\d|[a-z][A-Z]", value))


def _is_card_number(value: str) -> bool:
    """Tells whether the digits pass the Luhn check, as a card number does."""
    digits = [int(c) for c in reversed(value) if c.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_personal(value: str) -> bool:
    """Tells whether an address can be a person's, unlike `git@host`, `noreply@host` or `logo@2x.png`."""
    return not re.match(r"git@|[^@]*no-?reply@|.*@\dx\.|.*\.(?:md|py|js|ts|json|service)$", value, re.I)


class _Rule(NamedTuple):
    kind: str
    keywords: str
    pattern: str  # The first group that takes part in a match is the secret.
    accepts: Callable[[str], bool] = _not_placeholder


_PASSWORD = r"(?:pass(?:word|wd|phrase|wort|code)|[_.-]pass|(?:\b|_)pwd?)"
_KEY = (
    r"(?:secret|token|credentials?|(?:api|access|private|secret|encryption|signing|master|license|auth"
    r"|account|app|session|client)[_ .-]?key(?:_base)?)"
)
_KEY_WORDS = "secret token credential key"
_ARGUMENT = r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`]+))"""
_IN_QUOTES = r"""\\?["'`]([^"'`\n\\]{4,})\\?["'`]"""
_BARE = r"""([^\s"'`]{3,}[^\s"'`.,;:)\]}])"""
_ASSIGN = r"""\\?["'*`]*[ \t]*(?::=|=>|[:=])[ \t*]*"""
# What joins a label to its value in a sentence: "the password for staging is now ...".
_IN_PROSE = (
    r"(?: (?:for|of|to|on|für) (?:[\w.@/-]+ ){0,3}[\w.@/-]+)?(?: (?:is|was|ist|to|as|es|est))?(?: now"
    r"| still)?:?(?: +| *\r?\n *)"
)
_AUTHORIZATION = r"""(?i)authorization["']?: *["']?(?:basic|token|bearer) +([\w.~+/=-]{8,})"""
_LOGIN_COMMAND = rf"\b(?:sshpass|(?:docker|podman|az) login|mongosh)(?: [^\n|;&]*?)?? -p ?{_ARGUMENT}"
_SECRET_OPTION = rf"--(?:password|passphrase|token|secret|api-key)[ =]{_ARGUMENT}"
_CARD_NUMBER = r"(?:^|[^\w./-])((?:4\d{3}|5[1-5]\d\d|6011)(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})\b"

_RULES = (
    _Rule(
        "private-key",
        "-----begin",
        r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})+))",
    ),
    _Rule(
        "token",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- akia asia aiza ya29. gocspx- npm_ pypi- hf_"
        " k_live_ k_test_ whsec_ sg. dop_v1_ shpat_ lin_api_ gsk_ hvs. age-secret-key- eyj",
        r"\b(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|(?:xox[a-z]|xapp)-[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}"
        r"|(?:npm|hf|whsec|gsk|shpat|lin_api|dop_v1)_[A-Za-z0-9]{24,}|pypi-[A-Z][\w-]{30,}"
        r"|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|SG\.[\w-]{16,}\.[\w-]{16,}|hvs\.[\w-]{20,}"
        r"|AGE-SECRET-KEY-1[A-Z0-9]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    ),
    _Rule("token", "sk- xai-", r"(?:^|[^\w-])((?:sk|xai)-[\w-]{20,})", _has_digit_or_mixed_case),
    _Rule("token", "hooks.slack.com /api/webhooks/", r"(?:hooks\.slack\.com/\w+|/api/webhooks)/([\w/-]{20,})"),
    _Rule("password", "://", r"://[^\s/:@]*:([^\s/]+)@[\w\[]"),
    _Rule("token", "://", r"://([\w-]{20,})@\w"),
    _Rule("token", "sig= signature= key=", r"(?i)[?&](?:sig|[\w-]*signature|key)=([\w%+/=-]{16,})"),
    _Rule("token", "bearer", r"(?i)\bbearer +([\w.~+/-]{8,}[\w=])", _not_words),
    _Rule("token", "authorization", _AUTHORIZATION, _not_code),
    _Rule("token", "cookie:", r"(?i)cookie: *[\w.-]+=([^\s;\"']{12,})"),
    _Rule("password", "mysql mariadb", rf"\b(?:mysql|mariadb)\w*(?: [^\n|;&]*?)? -p{_ARGUMENT}"),
    _Rule("password", "sshpass login mongo", _LOGIN_COMMAND),
    _Rule("password", "redis-cli", rf"\bredis-cli(?: [^\n|;&]*?)? -a {_ARGUMENT}"),
    _Rule("password", "curl", r"""\bcurl(?: [^\n|;&]*?)? (?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'`]+)"""),
    _Rule("password", "--pass --token --secret --api-key", _SECRET_OPTION, _not_words),
    _Rule("password", "machine", r"\bmachine\s+\S+\s+login\s+\S+\s+password\s+([^\s`]+)"),
    _Rule("password", "identified", r"(?i)identified by '([^'\n]+)'"),
    _Rule("password", "pass pw", rf"(?i){_PASSWORD}(?:{_ASSIGN}| (?:is|was|ist) ){_IN_QUOTES}", _not_code),
    _Rule("secret", _KEY_WORDS, rf"(?i){_KEY}{_ASSIGN}{_IN_QUOTES}", _quoted_secret),
    # With no spaces around it, `=` sets a variable or an option, and even a plain word is its value.
    _Rule("password", "pass pw", rf"(?i){_PASSWORD}={_BARE}", _not_code),
    _Rule("secret", _KEY_WORDS, rf"\b[A-Z0-9_]*{_KEY.upper()}={_BARE}", _not_code),
    _Rule("password", "pass pw", rf"(?i){_PASSWORD}(?:{_ASSIGN}|{_IN_PROSE})[`\"']?{_BARE}", _not_words),
    _Rule("password", "pass", r"(?im)\bpass(?:word|phrase) (?:is|was) ([a-z]+(?:-[a-z]+){2,})"),
    _Rule("secret", _KEY_WORDS, rf"(?i){_KEY}{_ASSIGN}([\w+/=.~!@#$%^*-]{{7,}}[\w=!])", _not_words),
    _Rule("secret", _KEY_WORDS, rf"(?i)\b{_KEY}{_IN_PROSE}[`\"']?([\w+=-]*\d[\w+/=-]*)", _looks_random),
    _Rule("secret", "_key=", rf"\b[A-Z0-9_]+_KEY=[\"']?{_BARE}", _looks_random),
    _Rule("email", "@", r"\b([\w.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})\b", _is_personal),
    _Rule("card", "3 4 5 6", _CARD_NUMBER, _is_card_number),
)
_KEYWORDS = [(word.encode(), rule) for rule in _RULES for word in rule.keywords.split()]
_SCANNER = BytesAhoCorasick([word for word, _ in _KEYWORDS])
_CARD_START = re.compile(rb"[3-6]\d{3}[ -]?\d{4}")


class Secret(NamedTuple):
    kind: str
    line: int
    is_credential: bool  # Not an address, a sample such as `sk-...`, or a default such as `postgres`.


def _is_credential(kind: str, value: bytes, after: bytes) -> bool:
    if kind in ("private-key", "card"):
        return True
    is_sample = after.startswith((b"..", "…".encode())) or re.search(
        rb"xxxx|XXXX|\.\.\.|(?i:your|example|changeme|dummy|fake)|\btest|123456|^---", value
    )
    looks_random = len(value) >= 7 and bool(re.search(rb"\d|[a-z][A-Z].*[a-z][A-Z]", value))
    return kind != "email" and looks_random and not is_sample


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode())


def _spans(data: bytes, depth: int = 3) -> list[tuple[int, int, str]]:
    """Returns the start, end and kind of each secret, in order, with overlapping ones joined."""
    hits = {hit[0] for hit in _SCANNER.find_matches_as_indexes(data.lower(), overlapping=True)}
    spans = []
    for rule in {_KEYWORDS[hit][1] for hit in hits}:
        if rule.kind == "card" and not _CARD_START.search(data):
            continue  # Its keywords are in nearly every text, and starting RE2 costs more than this.
        for match in _compiled(rule.pattern).finditer(data):
            group = next(n for n, value in enumerate(match.groups(), 1) if value is not None)
            if rule.accepts(match.group(group).decode(errors="replace")):
                spans.append((match.start(group), _RULES.index(rule), match.end(group), rule.kind))
            elif depth and b"=" in match.group(group):  # A rejected value can hold a secret: `a=$A&pw=...`.
                inside, at = _spans(match.group(group), depth - 1), match.start(group)
                spans += [(at + start, _RULES.index(rule), at + end, kind) for start, end, kind in inside]
    joined: list[tuple[int, int, str]] = []
    for start, _, end, kind in sorted(spans):
        if not joined or start >= joined[-1][1]:
            joined.append((start, end, kind))
        elif kind != "email":  # In a URL, the password and the host only look like an address.
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]), joined[-1][2])
    return joined


def scan(text: str, credentials_only: bool = False) -> tuple[str, list[Secret]]:
    """Returns the text without its secrets, on as many lines as before, and what was taken out.

    Lone surrogates, which no database or terminal takes, become "?".
    """
    data = text.encode(errors="replace")
    spans = _spans(data)
    if not spans and text.isascii():
        return text, []
    pieces, secrets, position, line = [], [], 0, 1
    for start, end, kind in spans:
        is_credential = _is_credential(kind, data[start:end], data[end : end + 3])
        if credentials_only and not is_credential:
            continue
        line += data.count(b"\n", position, start)
        breaks = data.count(b"\n", start, end)
        secrets.append(Secret(kind, line, is_credential))
        pieces += [data[position:start], f"{MARK}:{kind}]".encode(), b"\n" * breaks]
        position, line = end, line + breaks
    return b"".join([*pieces, data[position:]]).decode(errors="replace"), secrets


def redact(text: str) -> str:
    return scan(text)[0]


def join_lines(text: str) -> str:
    """Joins redacted text into one line. That can put a value next to its label, so it is redacted again."""
    line = " ".join(text.split())
    return redact(line) if "\n" in text else line
