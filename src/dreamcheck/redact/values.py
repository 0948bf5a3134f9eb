"""Judges by its form whether a value can be a secret."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, cast


class Form(IntEnum):
    """How much a value looks like a secret. The clearer its label, the lower the form that is enough."""

    HARMLESS = 0  # A placeholder, a path, code or a quantity.
    WORD = 1  # `swordfish`
    CHOSEN = 2  # `hunter2`
    ID = 3  # A UUID, what may be a commit's hash, or a short random value.
    RANDOM = 4  # Or with letters, digits and a sign, as rules for passwords demand: `Summer2024!`
    NEVER = 5  # No value has this form.


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, getattr(re.compile(*self._arguments), name))
        return getattr(self, name)


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Returns a pattern that is compiled when it is first used, since a hook has no time to compile them all."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


# A value without quotes, or the start of a long one. It ends before the next parameter, a closing tag, the end of
# struck-out text, an escape and the sentence's punctuation.
BARE = (
    r"(?:(?![&;,][\w -]{2,30}=|</|\]\(|~~|\\[nrt\"]|\[REDACTED)[!#-&(-_a-~À-ÿ]){1,200}"
    r"(?<![.,;:)\]}>*|\\])"
)
# Each letter, with the letters that commonly follow it in English words and in names in code.
_FOLLOWERS = (
    "a:bcdgiklmnprstuvy b:aeijlorsuy c:aehiklortu d:abdeilorsu e:acdefglmnpqrstvwxy f:aefiloru g:aehilnrsu h:aeiot"
    " i:abcdefglmnoprstvxz j:es k:eis l:adefilostuy m:abeilmopsu n:acdefgiklnostuv o:bcdfgiklmnoprstuvw p:aehiloprstuy"
    " q:lu r:acdegikmnorstuy s:acehilopqstuy t:acdehiloprstuy u:abcefilmnprst v:aei w:aehior x:cpt y:pst z:e"
)
_COMMON_PAIRS = frozenset(group[0] + letter for group in _FOLLOWERS.split() for letter in group[2:])
_SEPARATORS = frozenset("-_./:()[]{}\\ ")
_ID = lazy_pattern(
    r"(?=.*[a-f])(?=.*\d)(?:[\da-f]{7,12}|[\da-f]{40}|[\w-]{0,20}[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})", re.I
)
_GROUPS = lazy_pattern(r"(?=.*\d)(?=.*[A-Z])[A-Z\d]{4,6}(?:-[A-Z\d]{4,6}){3,}")  # As in a licence key.
_RESOURCE = lazy_pattern(r"(?=.*\d)[a-z]{2,}(?:-[a-z\d]{1,10}){2,}|[A-Z]+-\d+")  # `shop-tls-2024`, or a ticket.
_MIXED = lazy_pattern(r"(?=.{8})(?=.*[a-z]{3})(?=.*\d)[A-Za-z][A-Za-z\d]*(?:!|\d[#$*@]|[#$@](?![\dLv]))[\w!#$*@]*")
# How people make a password: words and a number, as in `Summer2024`, or digits for letters, as in `Tr0ub4dor`.
_TYPICAL = lazy_pattern(
    r"""(?x) (?:[A-Z][a-z]{3,}(?:[A-Z][a-z]{2,}){0,2}[\#@]?\d{2,4} | (?:[A-Z][a-z]{3,}){2}[3-9] | [a-z]{4,16}\d{3,4}
    | (?=\w*[A-Za-z][013457][a-z])(?=\w*[A-Za-z][013457]\w*[a-z][013457])(?=\w{9})[A-Z][a-z013457_]{6,24}\d{0,4})
    (?:[!\#$*@]{1,2}[a-z]?)?"""
)
# These words take a number without being a password.
_NUMBERED = lazy_pattern(
    r"(?i)(?:windows|ubuntu|debian|centos|rhel|alpine|macos|android|iphone|office|chrome|firefox|python|java|node"
    r"|postgres|mysql|oracle|bcrypt|scrypt|curve|poly|chacha|secp|keccak|blake|server|host|port|user|client|worker"
    r"|version|release|build|sprint|phase|step|issue|ticket|error|status|code|http|room|team)[a-z]{0,8}\d"
)
_PHRASE = lazy_pattern(r"[a-z]{3,}([-_ ])(?:[a-z]{3,}\1){2,}[a-z]{3,}")
# One of these makes a sentence or a name of what would be a passphrase.
_PROSE_WORD = lazy_pattern(
    r"(?<![a-z])(?:the|your|not|must|and|for|with|from|here|this|that|are|was|has|too|please|enter|change|invalid"
    r"|pass\w*|secrets?|tokens?|keys?|cred\w*|auth\w*|api|app|dev|prod|test)(?![a-z])"
)
_PLAIN_WORD = lazy_pattern(r"[a-z]{8,}(?<!ed|ly|al|ry|cy|ty|ic)(?<!ing|ion|ive|ble|ent|ant|ous|ect|ate|ure|ess|nce)")
# These are harmless however random they look.
_NEVER_SECRET = lazy_pattern(
    r"""(?x) \[?REDACTED | .*(?:\.\.\.|…|[xX*•]{5}|=xxx)                                # Already hidden
    | \$[{(] | \{\{ | <\| | \^[\[(\\] | \(\? | .*(?:\\[xubd.|]|&\#|\w\[\w{0,9}\]|<\w+>)  # Templates and code
    | \w+:// | @?(?:arn|urn|sha\d+|h1|vault|ENC)[-:\[] | [a-z]+:[\da-f-]{36}$           # Addresses and digests
    | .*[^\x00-\u024f]                                                                  # Words in another script
    | [A-Z][a-z]{2,}<[&\w] | (?:[A-Z]?[a-z]{3,}|[A-Z]{4,}-)[\w.-]*\((?:[a-z_]+|[\d.e-]+)$   # Types and calls
    | [A-Za-z]+(?:\+\+;?|&\.\w+)$ | [A-Z\d_]+=(?:true|false|\d+)$                       # Statements
    | [\^~]\d+\.\d | \d\.\d+\+[A-Za-z+]+$ | [a-z/-]*@(?:v?[\d.;]+|[\da-f]{40})$        # Versions
    | [A-Za-z]+-\d+(?:\.\d+){2}$ | \d:\d+\.\d+[+.~-]                                    # Packages
    | (?:[A-Z][a-z]+)*(?:Base|Sha|Utf|Int|Uint|OAuth|Ed)\d+(?:[A-Z][a-z]+)+$ | b64[a-z]+$   # Encodings
    | pk_ | AAAA[BCE] | 0x\w{40}$                                                       # Public keys
    | (?:~|\.\.?|[A-Z]:|\$\w+)?[/\\][a-z._-]{3,}[/\\] | [a-z][a-z_-]+(?:/[a-z\d_.-]{1,20}){2,}/?$  # Folders
    | (?=.*[-_/]|.{0,16}$|\D*$)\S*\.(?:[a-z]{2,5}|p12|7z)(?::\d+)*$                                    # Files and hosts
    | [\d.,:+TZ-]{14,}$ | (?:\d+[hms]){2,}$                                             # Times
    | \#[\da-fA-F]{6}(?:$|,) | (?i:ctrl|cmd|alt)\+                                      # Colours and keys"""
)
_ALGORITHM = lazy_pattern(
    r"(?:[a-z]+-){0,3}(?:sha|md|aes|argon|pbkdf|base|utf|u?int|float|n?(?:var)?char|oauth|rsa|ed|secp|[ehr]s|x|pkcs|fido|wpa|tls|rfc|iso|v|i|u)"
    r"-?\d{1,5}(?:[a-z]\d?|id|array|url)?(?:-\w{1,6}){0,3}",
    re.I,
)
# These are harmless unless they look random.
_HARMLESS = lazy_pattern(
    r"""(?xi) [$<{%\[(*@\#/\\~!&.:+-] | .*\b(?:your|my|the|some|an?)[-_ ]               # Placeholders
    | .*(?:[(\[{<]$|[(\[][\w'"$]*[)\]]?$|\w(?:::|->|\?\.)\w|=\d+$|\|\w+[:|])            # Code
    | [a-z_]\w*(?:[./:][a-z_][\w-]*)+(?:[(\[!?].*)?$ | [a-z]+_\w+$ | .*_\D*_            # Names
    | \D*(?:pass|pw|secret|token|(?<!on)key|cred)\D*2?$                                     # Names of secrets
    | v?\d+(?:[.,:/x-]\d+)+\w{0,3}$ | [\d.]+(?:[%+]|-?[a-z]{1,10})(?:/\w+)?$            # Versions and quantities
    | (?:true|false|yes|none|null|nil|optional|string|bool\w*|text|changeme|example|placeholder|value|hidden|empty
    |test|\w+ed)$"""
)
_SAMPLE = lazy_pattern(r"(?i:your|example|sample|change.?me|dummy|fake|\btest|xxxx|abc.?123|abcdef)|12345|(.)\1{5}")


def is_sample(value: str) -> bool:
    return bool(_SAMPLE.search(value))


def is_typical(value: str) -> bool:
    """Tells whether a value is made as people make passwords, which few names are."""
    return bool(_TYPICAL.fullmatch(value)) and not (_NUMBERED.match(value) or _ALGORITHM.fullmatch(value))


def is_passphrase(value: str) -> bool:
    return bool(_PHRASE.fullmatch(value)) and not _PROSE_WORD.search(value)


def is_plain_password(value: str) -> bool:
    """Tells whether a value is a long word such as `swordfish`, and no description such as `mandatory`."""
    return bool(_PLAIN_WORD.fullmatch(value)) and form_of(value) >= Form.WORD


def _is_random(value: str) -> bool:
    """Tells whether many of a value's neighbouring characters would be unusual in a word, a name or a path."""
    pairs = [a + b for a, b in pairwise(value[:200]) if not (a + b).isdigit()]
    joined = filter(_SEPARATORS.isdisjoint, pairs)
    unusual = sum(pair.lower() not in _COMMON_PAIRS or (pair[0].islower() and pair[1].isupper()) for pair in joined)
    is_name = re.fullmatch(
        r"(?:[A-Za-z]|[A-Z]{3,6}(?=[a-z]{4}))[a-z]{0,13}(?:[-_./A-Z][a-z]+)*|[A-Z]+(?:[-_][A-Z#]+)+", value
    )
    return len(value) >= 8 and unusual >= max(4, (0.65 if is_name else 0.55 if len(value) < 12 else 0.4) * len(pairs))


@lru_cache(maxsize=4096)
def form_of(value: str) -> Form:
    if len(value) < 4 or _NEVER_SECRET.match(value) or _ALGORITHM.fullmatch(value):
        return Form.HARMLESS
    if _ID.fullmatch(value) or _GROUPS.fullmatch(value):
        return Form.ID
    if value.isdigit():
        return Form.CHOSEN
    if _RESOURCE.fullmatch(value):
        return Form.WORD
    if _MIXED.fullmatch(value):
        return Form.RANDOM
    if (" " not in value or re.search(r"[a-z][A-Z]", value)) and _is_random(value):
        return Form.RANDOM if len(value) >= 12 else Form.ID
    if is_typical(value) or is_passphrase(value):
        return Form.CHOSEN
    is_sentence = " " in value and (_PROSE_WORD.search(value) or not re.fullmatch(r"[a-z ]+|\w+ \S+\d\S*", value))
    if len(value) > 80 or _HARMLESS.match(value) or is_sentence:
        return Form.HARMLESS
    return Form.CHOSEN if re.search(r"\d|[!@#$%^&*+].", value) else Form.WORD
