"""Checks claims that a constant, or a key of a JSON, TOML or YAML file, has a value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dreamcheck.redact import MARK, redact
from dreamcheck.repo import manifests, symbols, syntax
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_value"

_KEY = r"[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*"
_NUMBER = r"-?\d[\d_]*(?:,\d{3})*(?:\.\d+)*"
_LITERAL = rf"""{_NUMBER}|"[^"`\n]{{0,100}}"|'[^'`\n]{{0,100}}'|[Tt]rue|[Ff]alse"""
_IN_ONE_SPAN = re.compile(rf"""`"?(?P<key>{_KEY})"?(?P<verb> = |: |=)(?P<value>{_LITERAL})`""")
# "`PORT` is 80", "MAX_SIZE in `a.py` defaults to 8", "`PORT` (default: 80)", "| `PORT` | 80 |".
_IN_WORDS = re.compile(
    rf"(?:`(?P<key>{_KEY})`|\b(?P<bare>[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+))(?: (?:in|of) `?[\w./-]+`?)?"
    r"(?P<verb> (?:is|equals|defaults to|=)(?: (?:set to|currently|now|still))?|(?P<open> \()default:?"
    r"|(?<=`):|(?<=`) \||(?<=`)(?P<aside> \())(?(aside)| )"
    rf"\**(?P<value>`[^`\s]{{1,100}}`|(?:{_LITERAL})(?![%/x-]|\d|\.\d))(?(open)\)?)"
)
# Code from a name to the end of its line: `MAX: usize = 8usize; // why`, or `MAX 8` after `#define`.
_ASSIGNED = re.compile(
    rf"""[\w-]+(?:\s*:[^=\n]{{1,40}}|\s+\w+)?\s*(?::?=|\s)\s*({_LITERAL})(?:[uif]\d+|usize|[LlUuf]|\.freeze"""
    r"""| as const)?\s*[;,]?\s*(?:(?:#|//|/\*).*)?$"""
)
_TELLS_TO_SET = re.compile(  # "Set `PORT = 0` to debug" does not say what the value is.
    r"\b(?:set|sets|setting|use|using|pass|passing|with|when|if|unless|until|try|add|enable|export|via|once)\b", re.I
)
# These two mark a value for one environment, or another value's effect: "is 1 in CI", "`PORT = 0` disables it".
_QUALIFIED = re.compile(
    r"\** (?:per|times|to \d|or\b|(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)"
    r"|(?:disables|enables|means|makes|turns|gives|would|will)\b)"
)
_SCOPED = re.compile(r"\b(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)[\w-]+,? (?:the )?$", re.I)
# The statement ends with the value, unlike "`LIMIT` is 3 requests".
_NOTHING_MORE = re.compile(r"\**(?:\s*$|[.,;)]| \(| in _| in [\w./-]+\.\w| (?:because|so|and|by default)\b)")
_FILE = re.compile(r"[\w./-]+\.[a-z]{1,5}\b")
_STRUCTURED = (".json", ".jsonc", ".toml", ".yaml", ".yml")
_UNIT = re.compile(r"\** ?(?:[mµn]?s|sec\w*|min\w*|h|hours?|days?|[kmg]i?b?|milli\w+|percent)\b", re.I)
_UNIT_FACTORS = (60, 1000, 1024, 3600, 60_000, 86_400, 10**6, 2**20, 100)
_MAX_FILES = 60  # A key that stands in more files, as `name` does, is too common to say which is meant.
_TEMPLATE = re.compile(  # "`PORT` is 80 in `src/app.py`", "`PORT = 80`".
    rf"`?(?P<key>{_KEY})`? (?:is|equals|is set to|=) `?(?P<value>{_LITERAL})`?(?: in `?(?P<file>[\w./-]+)`?)?"
)

Assignments = list[tuple[str, str | None]]  # Each file that sets a key, with the value, or None if it is not a literal.


class ValueClaim(NamedTuple):
    mention: Mention
    key: str
    value: str
    files: tuple[str, ...]  # Those that its sentence names.
    is_plain: bool  # It cannot be read as anything but a statement of the value in the code.
    has_unit: bool

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]


def is_prose(text: str) -> bool:
    """Tells whether a text has running words. After a value, they may say what is not so of another value."""
    return bool(re.search(r"\b[a-z]{2,} [a-z]+ \w|[^\x00-\x7f]{8}", text))


def _normalized(value: str) -> str:
    value = value.strip("`").strip("\"'")
    if re.fullmatch(_NUMBER, value):
        return re.sub(r"(?<=\d)[_,]|^([^.]*)\.0$", lambda match: match[1] or "", value)
    return value.lower() if value.lower() in ("true", "false") else value


def _agrees(claim: ValueClaim, actual: str | None) -> bool:
    if actual is None:
        return False
    stated, actual = _normalized(claim.value), _normalized(actual)
    if claim.has_unit and stated.isdecimal() and actual.isdecimal():  # "30 seconds" may be 30000.
        low, high = sorted((int(stated), int(actual)))
        return high in (low, *(low * factor for factor in _UNIT_FACTORS))
    return stated == actual


def _claims(extracted: Extracted, view: RepoView) -> Iterator[ValueClaim]:
    for passage in extracted.passages:
        for match in (*_IN_ONE_SPAN.finditer(passage.text), *_IN_WORDS.finditer(passage.text)):
            in_span = match.re is _IN_ONE_SPAN
            if not in_span and match["bare"] and passage.words[match.start()] == "_":
                continue
            mention = passage.mention(*match.span(), "code", match[0].strip("`") if in_span else match[0])
            if mention.stance != "asserted" or MARK in match["value"] or _TELLS_TO_SET.search(mention.before[-40:]):
                continue
            if _QUALIFIED.match(mention.after) or _SCOPED.search(mention.before):
                continue
            key = match["key"] or match["bare"]
            named = _FILE.findall(passage.text)
            files = tuple(path for name in named for path in view.tree.paths.ending_in(name))
            is_literal = re.fullmatch(_LITERAL, match["value"].strip("`"))
            is_stated = match["verb"] not in ("=", ":", " |", " (") and _NOTHING_MORE.match(mention.after)
            is_plain = bool(is_literal and is_stated and (files or key.isupper() or "." in key))
            yield ValueClaim(mention, key, match["value"], files, is_plain, bool(_UNIT.match(mention.after)))


def _values(key: str, file: SourceFile) -> Iterator[str | None]:
    """Yields each value that a file gives a key, or None for one that is not a literal."""
    *owners, name = key.split(".")
    if file.path.endswith(_STRUCTURED):
        for keys, value in manifests.walk(manifests.parse(file.path, file.content) or {}):
            if f".{'.'.join(keys)}".endswith(f".{key}"):
                literal = str(value).lower() if isinstance(value, bool) else str(value)
                yield literal if isinstance(value, str | int) else None
    elif not syntax.is_data(file.path):
        for offset in file.offsets(name):
            line, role = file.after(offset).decode(errors="replace").rstrip(), file.role(offset)
            is_set = role == "definition" if file.grammar else role == "use" and re.match(r"\w+[^=(]*= ", line)
            if is_set and (not owners or owners[-1] in file.owners(offset) or f"{owners[-1]}." in file.path):
                match = _ASSIGNED.match(line)
                yield match and match[1]


def _assignments(key: str, files: list[SourceFile]) -> Assignments:
    return [(file.path, value) for file in files for value in _values(key, file)] if len(files) <= _MAX_FILES else []


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    claims = list(_claims(extracted, view))
    files_by_name = defaultdict(list)
    for file, names in view.code.files_with({claim.name for claim in claims}):
        for name in names:
            files_by_name[name].append(file)
    looked_up: dict[tuple[str, tuple[str, ...], bool], Assignments] = {}
    for claim in claims:
        files, is_about_tests = files_by_name[claim.name], symbols.is_test(f"{claim.mention.source.folder}/")
        question = (claim.key, claim.files, is_about_tests)
        if question not in looked_up:
            own = [f for f in files if (is_about_tests or not symbols.is_test(f.path)) and not is_vendored(f.path)]
            looked_up[question] = _assignments(claim.key, [file for file in files if file.path in claim.files] or own)
        result = _decide(claim, looked_up[question], view)
        # With no history to go by, code that sets that very value, `app.PORT = 80`, may be what the note means.
        as_code = f".{claim.name} = {claim.value.strip('`')}".encode()
        if result and (result.state == "holds" or result.breakage.by or all(as_code not in f.content for f in files)):
            yield result


def _held(claim: ValueClaim, path: str, content: bytes) -> bool:
    return any(_agrees(claim, value) for value in _values(claim.key, syntax.source_file(path, content, claim.name)))


def _decide(claim: ValueClaim, assignments: Assignments, view: RepoView) -> ClaimResult | None:
    mention = claim.mention
    if agreeing := tuple(path for path, value in assignments if _agrees(claim, value)):
        return ClaimResult(mention, KIND, "holds", found_in=agreeing)
    if any(value is None for _, value in assignments):
        return None
    is_only = len(assignments) == 1
    for path, value in assignments[:5]:
        holds = partial(_held, claim, path)
        edit = view.history.breaking_edit(path, holds, mention.written_at(view))
        was_true = edit and (claim.is_plain or is_only or edit.by.time >= mention.written_at(view))
        if not was_true and not (is_only and claim.is_plain and not claim.has_unit):
            continue
        # The key goes through redaction with its value, since that is what tells a secret.
        new = redact(f"{claim.name}={_normalized(value or '')}").partition("=")[2]
        old = claim.value.strip("`").strip("\"'")
        new = new.capitalize() if old in ("True", "False") else new
        message = f"{claim.key} is {new} in {path}" + (f"; it stopped being {old} in {edit.by}" if edit else "")
        can_rewrite = old and not claim.has_unit and MARK not in new and new.isprintable() and "\n" not in mention.text
        rewrite = new.join(mention.text.rsplit(old, 1)) if can_rewrite else None
        breakage = view.history.breakage(edit and edit.by, path, holds)
        return ClaimResult(mention, KIND, "false", message, breakage, new, rewrite)
    return None


def _confirms(sentence: str, view: RepoView) -> bool:
    """Confirms a value only if every place that sets the key, in the named file if there is one, spells it so."""
    match = _TEMPLATE.fullmatch(sentence)
    if match is None:
        return False
    name = match["key"].rpartition(".")[2]
    files = {file.path: file for file, _ in view.code.files_with([name]) if match["file"] in (None, file.path)}
    assignments = _assignments(match["key"], list(files.values()))
    # A line alone does not prove a value: `X = 3` may go on with `* 60` below, or stand inside an `if`.
    sources = (files[path] for path, _ in assignments if not path.endswith(_STRUCTURED))
    is_certain = all(file.grammar and _is_certainly_meant(match["key"], file) for file in sources)
    return is_certain and {value for _, value in assignments} == {match["value"]}


def _is_certainly_meant(key: str, file: SourceFile) -> bool:
    """Tells whether each definition is certain, and has a full name that ends with the key: `shop.app.PORT`."""
    module, name = file.path.rpartition(".")[0].split("/"), key.rpartition(".")[2]
    definitions = map(file.certain_definition, file.definitions(name))
    full_names = (".".join([*module, *item.owner.split(), name]) if item else "" for item in definitions)
    return all(f".{full_name}".endswith(f".{key}") for full_name in full_names)


_KINDS = (Kind(KIND, "A constant, key or runtime has another value", "stale", is_specific=True),)
RULE = Rule(_KINDS, check_claims=_check, priority=40, confirms=_confirms)
