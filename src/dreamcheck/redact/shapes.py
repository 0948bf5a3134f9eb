"""Finds what needs no label: vendors' tokens, private keys, passwords known by their position, addresses and cards.

Each pattern starts at a fixed sign, and either is bounded or cannot backtrack, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

from dreamcheck.redact.values import BARE, Form, Span, form_of, is_typical, lazy_pattern

# How vendors' tokens start. One with a slash is an address that the token follows.
PREFIXES = (
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- glsa_ glc_ xoxb- xoxp- xoxa- xoxc- xoxe- xoxr-"
    " xoxs- xapp- AKIA ASIA AIza ya29. GOCSPX- npm_ pypi- hf_ sk- sk_ rk_live_ rk_test_ xai- gsk_ pplx- r8_ nvapi-"
    " tvly- lsv2_ whsec_ SG. dop_v1_ doo_v1_ shpat_ shpss_ shpca_ lin_api_ hvs. hvb. AGE-SECRET-KEY- eyJ dckr_pat_"
    " ATATT dapi dp.pt. dp.st. PMAK- NRAK- sntrys_ sntryu_ sbp_ sb_secret_ ntn_ figd_ pul- pscale_ tskey- rubygems_"
    " sq0atp- sq0csp- nfp_ xkeysib- hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/"
    " /api/webhooks/ api.telegram.org/bot"
).split()
_TOKEN = lazy_pattern(r"[\w-]{8,4000}(?:[.:][\w-]{8,4000}){0,4}={0,2}", re.A)
_URL_PATH = lazy_pattern(r"[\w/:-]{20,400}", re.A)
_PRIVATE_KEY = lazy_pattern(
    r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----(?:(?>(?:[^-]++|-(?!----))*)-----END [A-Z\d ]{0,40}-----"
    r"|(?>(?:(?>(?:\s|\\n)+)[A-Za-z0-9+/=]{16,}+)+))"
)
# Where a password stands by position, and the lowest form that counts: in a URL, and in a line of `.pgpass`.
_POSITIONS = (
    (lazy_pattern(r"://[^\s/:\[]{0,99}:(?!\d+[/?\"'])([^\s\"'`]{1,200}?)@[\w\[$][^\s@/]{0,99}+(?!@)"), Form.WORD),
    (lazy_pattern(r"://([\w-]{16,200})@\w"), Form.ID),
    (lazy_pattern(rf":(?:\d{{4,5}}|\*):(?:[A-Za-z][\w-]{{0,60}}|\*):[A-Za-z][\w.@-]{{0,60}}:({BARE})"), Form.CHOSEN),
)
# A PIN is known by its capitals, since "pin" is a common verb.
_PIN = lazy_pattern(r"PIN\b(?:[ a-z]{0,40} is|[ a-z]{0,9}[:=(])? ?[\"'`]?(\d{4,8})\b")
_OPTION = lazy_pattern(
    r""" (?P<option>(?:-[sSkLf]{0,3}[uUa] ?|--(?:proxy-)?user[ =])["']?[\w.@\\$-]{0,60}[:%]"""
    r"|-[pPwWaAkKN] ?|/[pP][ :])"
    rf"""(?:(?P<quote>["'])(?P<quoted>[^\n]{{1,200}}?)(?P=quote)|(?P<bare>{BARE}))"""
)
# After these, even a plain word is a password. After another program's option, only a random value is.
_PASSWORD_OPTION = lazy_pattern(
    r"\b(?:(?:mysql|mariadb|7z|rar)[^\n|;&]* -p|(?:sshpass|login|mongo\w*)(?: [^\n|;&]*)? -p ?|redis-cli[^\n|;&]* -a "
    r"|(?:sqlcmd|bcp|ipmitool|mosquitto_\w+|(?:un)?zip)[^\n|;&]* -P ?|ldap[^\n|;&]* -w ?"
    r"|ssh-keygen[^\n|;&]* -[NP] ?|(?:curl|http|smb)[^\n|;&]*[:%])$"
)
_HOST = lazy_pattern(r"@(?:(?P<domain>(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24})\b(?P<path>:\S)?|[\w/])")
_ACCOUNT = lazy_pattern(r"[!#$]?[\w.+-]{1,64}(?:[!#$]\w{1,64})?", re.A)
_LOGIN = lazy_pattern(
    r"\b(?:ssh|scp|sftp|rsync|mosh|autossh)\b(?![ -]key)(?:(?! -C | (?:to|and|or) )[^\n,])*$|(?:://|host\w*\W{1,3})$",
    re.I,
)
_NO_PERSON = lazy_pattern(
    r"(?:git|root|deploy|ubuntu|ec2-user|[^@]*no-?reply)@|.*@\dx\.|.*\.(?:md|py|js|ts|json|service|local|internal)$",
    re.I,
)
_DIGIT_CLASSES = bytes.maketrans(b"123456789 ", b"000000000-")
_CARD = lazy_pattern(
    r"[3-6](?<![\w./-].)(?:(?<=[456])\d{3}(?:[ -]?\d{4}){3}|(?<=3)[47]\d\d[ -]?\d{6}[ -]?\d{5})\b(?!-)"
)


def prefixed(text: str, start: int, end: int) -> Iterator[Span]:
    """Yields the token whose vendor's prefix is at this place."""
    is_address = "/" in text[start:end]
    if text[start:end] not in PREFIXES or (
        not is_address and re.match(r"[^n]?[\w-]$", text[max(0, start - 1) : start])
    ):
        return
    rest = (_URL_PATH if is_address else _TOKEN).match(text, end)
    if (
        rest
        and len(rest[0]) >= 16
        and form_of(rest[0]) >= Form.CHOSEN
        and (form_of(rest[0]) is Form.RANDOM or re.search(r"[^\W_]{12}", rest[0]))
    ):
        yield Span(end if is_address else start, rest.end(), "token")


def unlabelled(text: str, data: bytes) -> list[Span]:
    """Returns the secrets that a sign gives away in a text, whose bytes are `data`. A test for the sign saves time."""
    spans = [Span(*key.span(), "private-key") for key in _PRIVATE_KEY.finditer(text)] if "-----B" in text else []
    for pattern, lowest in _POSITIONS if ":" in text else ():
        spans += [Span(*found.span(1), "password") for found in pattern.finditer(text) if form_of(found[1]) >= lowest]
    if "PIN" in text:
        spans += [Span(*pin.span(1), "password") for pin in _PIN.finditer(text)]
    for option in _OPTION.finditer(text) if " -" in text or " /p" in text else ():
        group, end = "bare" if option["bare"] else "quoted", option.end("option")
        form = form_of(option[group])
        if (
            form is Form.RANDOM
            or (is_typical(option[group]) and not option[group].islower())
            or (form and _PASSWORD_OPTION.search(text, max(0, end - 200), end))
        ):
            spans.append(Span(*option.span(group), "password"))
    for host in _HOST.finditer(text) if "@" in text else ():
        spans += _account(text, host)
    digits = data.translate(_DIGIT_CLASSES)
    if b"0000" in digits and (b"0" * 15 in digits or b"0000-0000" in digits):
        spans += [Span(*card.span(), "card") for card in _CARD.finditer(text) if _is_card_number(card[0])]
    return spans


def _account(text: str, host: re.Match[str]) -> Iterator[Span]:
    """Yields what stands before an `@`: a password, as in `app:...@db`, or a person's address, unlike a login."""
    before = text[max(0, host.start() - 120) : host.start()]
    if not (name := _ACCOUNT.match(before[::-1])):
        return
    start, before = host.start() - name.end(), before[: -name.end()]
    value = text[start : host.start()]
    if re.search(r"\w[:/]$", before) and (form_of(value) is Form.RANDOM or is_typical(value)):
        yield Span(start, host.start(), "password")
    elif host["domain"] and not (host["path"] or _LOGIN.search(before) or _NO_PERSON.match(text, start, host.end())):
        yield Span(start, host.end(), "email")


def _is_card_number(value: str) -> bool:
    """Tells whether the digits pass the Luhn check, as a card number does."""
    digits = [int(c) for c in reversed(value) if c.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
