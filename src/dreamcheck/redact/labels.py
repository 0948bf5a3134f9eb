"""Tells which names label a secret, such as `DB_PASSWORD`, and how secret its value must look."""

import re
from functools import lru_cache
from typing import NamedTuple

from dreamcheck.redact.values import Form, form_of, lazy_pattern


class Label(NamedTuple):
    """The kind of secret that a label names, and the lowest form that counts as one in each place."""

    kind: str
    assigned: Form  # `LABEL=value` or `label: "value"`
    adjacent: Form  # `label value`, or "the label for staging is value"
    nearby: Form  # Elsewhere in the sentence or the call.


_PASSWORD = Label("password", Form.WORD, Form.CHOSEN, Form.RANDOM)
_SHORT_PASSWORD = Label("password", Form.CHOSEN, Form.CHOSEN, Form.RANDOM)
_SECRET = Label("secret", Form.CHOSEN, Form.ID, Form.RANDOM)
_HEADER = Label("token", Form.ID, Form.ID, Form.RANDOM)
_KEY = Label("secret", Form.ID, Form.ID, Form.NEVER)
_HINT = Label("secret", Form.RANDOM, Form.RANDOM, Form.RANDOM)
_WEAK = Label("secret", Form.RANDOM, Form.RANDOM, Form.NEVER)
_WORDS = {
    _PASSWORD: "password passwd passphrase passcode passwort kennwort wachtwoord contraseña senha hasło lösenord"
    " parola heslo salasana jelszó passord adgangskode şifre kata+sandi mật+khẩu пароль κωδικός 密码 密碼 口令"
    " パスワード 비밀번호 mot+de+passe identified+by key+content",
    _SHORT_PASSWORD: "pass pwd pw psk mdp recovery+code backup+code seed+phrase recovery+phrase mnemonic",
    _SECRET: "secret token jwt credential creds 密钥 秘钥 令牌 トークン 토큰 токен",
    _HEADER: "bearer authorization cookie",
    _HINT: "auth login log+in logon sign+in securestring identified add_user adduser /user: getconnection community"
    " connect pdo sudo+-s",
    _WEAK: "key pat sig signature salt pepper hmac appid seed _session sessionid sessid sid"
    " schlüssel clave clé ключ キー",
}
LABELS = {word.lower().replace("+", " "): label for label, words in _WORDS.items() for word in words.split()}

_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_NAME_END = lazy_pattern(r"[\w-]{0,60}", re.A)
_NAME_PART = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_KEY = lazy_pattern(
    r"(?:api|access|private|secret|crypt\w*|signing|master|app|licen[sc]e|auth|shared|deploy)\W?$"
)
# Before a label, these make it another thing: a `public_key`, a `nextPageToken`, a `bypass`.
_OTHER_KIND = lazy_pattern(
    r"(?:pub|public|publickey|publishable|site|cache|foreign|sort|partition|idempotency|dedupe?|object|host|gpg|ssh|row|page"
    r"|next|continuation|cursor|sync|design|\bby|\bcom|first|second|render|commit|from)$"
)
# These name something about a secret, or another random value: a `token_id`, a `password_file`, a commit.
PUBLIC = frozenset(
    "id ids uuid name file path dir url uri type length len count hash digest checksum fingerprint thumbprint sha"
    " commit revision rev version ref arn etag integrity request trace run job pod container branch username"
    " prefix pattern regex label field policy nonce sub address contract at in on under"
    " encoding format algorithm library column".split()
)
# Any of these may follow the label in a name, which still names the secret: `SECRET_KEY_BASE`.
_SAME_KIND = frozenset("s value data base b hex raw plain text string str prod production staging dev old new".split())

_INSIDE = lazy_pattern(r"\[REDACTED:[\w-]*$|arn:aws:\S*$")  # A word in one of these labels nothing.


@lru_cache(maxsize=4096)
def _label_of(head: str, word: str, tail: str) -> Label | None:
    """Returns what a name labels. It holds one of the words, between its head and its tail."""
    label, after = LABELS[word.lower()], [part.lower() for part in _NAME_PART.findall(tail)]
    is_joined = head[-1:].isalpha() and (word.islower() or (word.isupper() and head[-1].isupper()))
    if (word + tail[:1]).isupper() and tail[:1].isalpha() and after[0] != "s":
        return None
    head = head.lower().rstrip("_-. ")
    if (is_joined and len(word) < 4 and word.lower() not in ("key", "pw", "pwd")) or (after and after[-1] in PUBLIC):
        return None
    if _OTHER_KIND.search(head) and label is not _PASSWORD:
        return None
    if word.lower() == "key" and head:
        if tail == "s" and not _SECRET_KEY.search(head):
            return None
        label = _SECRET if _SECRET_KEY.search(head) else _KEY if word.isupper() else _WEAK
    return label if _SAME_KIND.issuperset(after) else label._replace(assigned=Form.RANDOM, adjacent=Form.RANDOM)


def label_at(text: str, start: int, end: int) -> tuple[Label, int, int] | None:
    """Returns the label whose keyword is at this place, with the start and end of its whole name."""
    word, head, tail = text[start:end], "", ""
    if word.isascii():
        before = text[max(0, start - 40) : start]
        head = before[len(before.removesuffix(" ").rstrip(_NAME_CHARS)) :]
        tail = match[0] if (match := _NAME_END.match(text, end)) else ""
    if not (label := _label_of(head, word, tail)) or _INSIDE.search(text, max(0, start - 70), start):
        return None
    if len(word) < 4 and form_of(head + word + tail) is Form.RANDOM and "_" not in head + tail:
        return None  # So few letters turn up by chance in a digest.
    if word.lower() == "pass" and head[-1:] in ("", " ") and not re.match(r"[\"']|=(?!\d+ )|:\S", text[end : end + 9]):
        label = _WEAK._replace(kind="password")  # The verb, or a test's result.
    return label, start - len(head) * (head[-1:] != " "), end + len(tail)


def names_public_value(before: str) -> bool:
    """Tells whether the words before a value name something that is no secret, as in "the key's id is"."""
    names = [name for name in _NAME_PART.findall(before) if name not in ("is", "was")]
    return bool(names) and names[-1].lower() in PUBLIC
