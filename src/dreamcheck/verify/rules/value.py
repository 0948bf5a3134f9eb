"""Claims that a constant, or a key of a JSON, TOML or YAML file, has a value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck.redact import MARK, redact
from dreamcheck.repo import manifests, symbols, syntax
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.findings import ClaimResult

KIND = "stale_value"

_KEY = r"[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*"
_NUMBER = r"-?\d[\d_]*(?:,\d{3})*(?:\.\d+)*"
_LITERAL = rf"""{_NUMBER}|"[^"`\n]{{0,100}}"|'[^'`\n]{{0,100}}'|[Tt]rue|[Ff]alse"""
_IN_ONE_SPAN = re.compile(rf"""`"?(?P<key>{_KEY})"?(?P<verb> = |: |=)(?P<value>{_LITERAL})`""")
_IN_WORDS = re.compile(
    rf"(?:`(?P<key>{_KEY})`|\b(?P<bare>[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+))(?: (?:in|of) `?[\w./-]+`?)?"
    r"(?P<verb> (?:is|equals|defaults to|=)(?: (?:set to|currently|now|still))?|(?P<open> \()default:?"
    r"|(?<=`):|(?<=`) \||(?<=`)(?P<aside> \())(?(aside)| )"
    rf"\**(?P<value>`[^`\s]{{1,100}}`|(?:{_LITERAL})(?![%/x-]|\d|\.\d))(?(open)\)?)"
)
_ASSIGNED = re.compile(
    rf"""[\w-]+(?:\s*:[^=\n]{{1,40}}|\s+\w+)?\s*(?::?=|\s)\s*({_LITERAL})(?:[uif]\d+|usize|[LlUuf]|\.freeze"""
    r"""| as const)?\s*[;,]?\s*(?:(?:#|//|/\*).*)?$"""
)
_TELLS_TO_SET = re.compile(
    r"\b(?:set|sets|setting|use|using|pass|passing|with|when|if|unless|until|try|add|enable|export|via|once)\b", re.I
)
# With these, a sentence speaks of one environment, or of what another value would do.
_QUALIFIED = re.compile(
    r"\** (?:per|times|to \d|or\b|(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)"
    r"|(?:disables|enables|means|makes|turns|gives|would|will)\b)"
)
_SCOPED = re.compile(r"\b(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)[\w-]+,? (?:the )?$", re.I)
_NOTHING_MORE = re.compile(r"\**(?:\s*$|[.,;)]| \(| in _| in [\w./-]+\.\w| (?:because|so|and|by default)\b)")
_FILE = re.compile(r"[\w./-]+\.[a-z]{1,5}\b")
_STRUCTURED = (".json", ".jsonc", ".toml", ".yaml", ".yml")
_UNIT_FACTORS = (60, 1000, 1024, 3600, 60_000, 86_400, 10**6, 2**20, 100)


class ValueClaim(NamedTuple):
    mention: Mention
    key: str
    value: str
    files: tuple[str, ...]  # Those that its sentence names.
    is_plain: bool  # It cannot be read as anything but a statement of the value in the code.

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]


def _plain(value: str) -> str:
    value = value.strip("`").strip("\"'")
    if re.fullmatch(_NUMBER, value):
        return re.sub(r"(?<=\d)[_,]|^([^.]*)\.0$", lambda match: match[1] or "", value)
    return value.lower() if value.lower() in ("true", "false") else value


def _same(stated: str, actual: str, has_unit: bool) -> bool:
    stated, actual = _plain(stated), _plain(actual)
    if has_unit and stated.isdecimal() and actual.isdecimal():  # "30 seconds" may be 30000.
        low, high = sorted((int(stated), int(actual)))
        return high in (low, *(low * factor for factor in _UNIT_FACTORS))
    return stated == actual


def _statements(scan: Extracted, view: RepoView) -> Iterator[ValueClaim]:
    for passage in scan.passages:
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
            named = _FILE.findall(passage.text[slice(*passage.sentence(match.start()))])
            files = tuple(path for name in named for path in view.tree.paths.ending_in(name))
            is_literal = re.fullmatch(_LITERAL, match["value"].strip("`"))
            is_plain = (
                is_literal
                and (files or key.isupper() or "." in key)
                and match["verb"] not in ("=", ":", " |", " (")
                and _NOTHING_MORE.match(mention.after)
            )
            yield ValueClaim(mention, key, match["value"], files, bool(is_plain))


def _values(key: str, file: SourceFile) -> list[str | None]:
    """What a file sets a key to. None stands for anything but a literal."""
    *owners, name = key.split(".")
    if file.path.endswith(_STRUCTURED):
        found = manifests.walk(manifests.parse(file.path, file.content) or {})
        matching = [value for keys, value in found if f".{'.'.join(keys)}".endswith(f".{key}")]
        return [
            str(v).lower() if isinstance(v, bool) else str(v) if isinstance(v, str | int) else None for v in matching
        ]
    values: list[str | None] = []
    for place in symbols.offsets(name, file.content) if not syntax.is_data(file.path) else ():
        line = file.after(place).decode(errors="replace").rstrip()
        is_set = (
            file.role(place) == "definition"
            if file.grammar
            else file.role(place) == "use" and re.match(r"\w+[^=(]*= ", line)
        )
        if is_set and (not owners or owners[-1] in file.owners(place) or f"{owners[-1]}." in file.path):
            values.append(match[1] if (match := _ASSIGNED.match(line)) else None)
    return values


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    statements = list(_statements(scan, view))
    holders = defaultdict(list)
    for file, found in view.code.holding({statement.name for statement in statements}):
        for name in found:
            holders[name].append(file)
    settings: dict[tuple[str, tuple[str, ...], bool], list[tuple[str, str | None]]] = {}
    for statement in statements:
        about_tests = symbols.is_test(f"{statement.mention.source.folder}/")
        if (wanted := (statement.key, statement.files, about_tests)) not in settings:
            named = [file for file in holders[statement.name] if file.path in statement.files]
            files = named or [
                f
                for f in holders[statement.name]
                if (about_tests or not symbols.is_test(f.path)) and not is_vendored(f.path)
            ]
            # A word that stands in very many files is too common to say which is meant.
            settings[wanted] = (
                [(f.path, v) for f in files for v in _values(statement.key, f)] if len(files) <= 60 else []
            )
        outcome = _test(statement, settings[wanted], view) if settings[wanted] else None
        # With no history to go by, any code that sets that very value may be what the note means.
        as_code = f".{statement.name} = {statement.value.strip('`')}".encode()
        if outcome and (
            outcome.state == "holds" or outcome.cause or all(as_code not in f.content for f in holders[statement.name])
        ):
            yield outcome


def _test(statement: ValueClaim, settings: list[tuple[str, str | None]], view: RepoView) -> ClaimResult | None:
    mention, past = statement.mention, view.past
    has_unit = bool(
        re.match(r"\** ?(?:[mµn]?s|sec\w*|min\w*|h|hours?|days?|[kmg]i?b?|milli\w+|percent)\b", mention.after, re.I)
    )
    if agreeing := [path for path, value in settings if value is not None and _same(statement.value, value, has_unit)]:
        return ClaimResult(mention, KIND, "holds", found_in=tuple(agreeing))
    if any(value is None for _, value in settings):
        return None
    for path, value in settings[:5]:

        def holds(content: bytes, path: str = path) -> bool:
            return any(
                v is not None and _same(statement.value, v, has_unit)
                for v in _values(statement.key, syntax.source_file(path, content))
            )

        edit = past.last_held(path, holds, mention.written(view)) if past else None
        is_the_one = len(settings) == 1 and statement.is_plain and not has_unit
        if (edit and (statement.is_plain or edit.by.time >= mention.written(view) or len(settings) == 1)) or is_the_one:
            # The key goes through redaction with its value, since that is what tells a secret.
            new = redact(f"{statement.name}={_plain(value or '')}").partition("=")[2]
            old = statement.value.strip("`").strip("\"'")
            new = new.capitalize() if old in ("True", "False") else new
            return ClaimResult(
                mention,
                KIND,
                "false",
                f"{statement.key} is {new} in {path}" + (f"; it stopped being {old} in {edit.by}" if edit else ""),
                cause=edit and edit.by,
                branch_only=bool(past and past.differs_on_default(edit and edit.by, path, holds)),
                replacement=new,
                rewrite=new.join(mention.text.rsplit(old, 1))
                if old and not has_unit and MARK not in new and new.isprintable() and "\n" not in mention.text
                else None,
            )
    return None
