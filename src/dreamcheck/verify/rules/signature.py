"""Checks the arguments in `add(item, count)`, or their number in `add/2`, against the function's parameters."""

import re
from collections.abc import Iterator
from functools import partial

from dreamcheck.redact import redact
from dreamcheck.repo import endings
from dreamcheck.repo.definitions import CALLABLES, Definition
from dreamcheck.repo.symbols import is_compound, is_type
from dreamcheck.repo.syntax import SourceFile, source_file
from dreamcheck.repo.view import RepoView
from dreamcheck.verify import members
from dreamcheck.verify.extract import Extracted
from dreamcheck.verify.references import SymbolReference, references
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_signature"

_NESTED = re.compile(r"""\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>|"[^"]*"|'[^']*'""")
_RECEIVER = re.compile(r"(?:&(?:'\w+ )?|mut )*(?:self|cls)\b|this\b|[*/]$|void$")  # These take no argument.
_TAKES_ANY = re.compile(r"\.\.\.|^\*|^(?:vararg|params) ")
_ONLY_NAMES = re.compile(r"/\d|\((?:(?!true|false)[a-z_]\w*(?:, ?|\)))+")
# These two match a line up to a name, to spare parsing.
_IN_COMMENT = re.compile(rb"[#`]|//|^\s*/?\*|\b(?:iex|spec)\b")
_PLAINLY_CALLED = re.compile(rb"(?!func )(?:.*[=(,.]|\s*(?:return|await|if))\s*")


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    calls = [r for r in references(extracted.mentions) if r.mention.form == "code" and _arguments(r.call) is not None]
    # `get(url)` may be anyone's.
    calls = [r for r in calls if r.mention.is_claim and (is_compound(r.name) or is_type(r.owner) or "/" in r.call[0])]
    for call in calls:
        files = [file for file, _ in view.code.files_with([call.name]) if file.grammar]
        # "The callbacks of `Transport`: `send/2`" is about that file's definition, whatever others accept.
        named = members.places(call.mention.statement, view) if call.call[0] == "/" else {}
        meant = [file for file in files if file.path in named and any(_candidates(call, file))]
        candidates = meant or files
        if any(_is_written_so(call, file) for file in candidates):
            continue
        defining = [file for file in candidates if _may_define(call.name, file)]
        is_accepted = any(_accepts(call, file.path, file.content) for file in defining)
        if not is_accepted and (result := _decide(call, defining, view)):
            yield result


def _is_written_so(call: SymbolReference, file: SourceFile) -> bool:
    """Tells, without parsing, whether a line of code has the name with as many arguments or parameters."""
    if "=" in call.call or (is_type(call.owner) and call.owner.encode() not in file.content):
        return False
    lines = (file.after(at) for at in file.offsets(call.name) if not _IN_COMMENT.search(file.before(at)))
    pattern = rf"{call.name}{re.escape(call.mark)}(\([^()]*\))"
    found = (re.match(pattern, line.decode(errors="replace")) for line in lines)
    return any(len(_arguments(match[1]) or ()) == len(_arguments(call.call) or ()) > 0 for match in found if match)


def _may_define(name: str, file: SourceFile) -> bool:
    return not all(_PLAINLY_CALLED.fullmatch(file.before(offset)) for offset in file.offsets(name))


def _arguments(call: str) -> list[str] | None:
    """Returns the arguments that a note gives, or None if it leaves any out, as `add()` and `add(...)` may."""
    if call.startswith("/"):
        return ["_"] * int(call[1:])
    text, changes = call[1:-1], 1
    if not text.strip() or re.search(r"\.\.|…|^\*|, \*", text):
        return None
    while changes:
        text, changes = _NESTED.subn("_", text)
    if re.search(r"[()]", text):  # It is a chain of calls.
        return None
    is_selector = re.fullmatch(r"(?:\w+:)+", text)  # Swift's `add(item:count:)`.
    arguments = [part.strip() for part in text.split(":" if is_selector else ",")]
    return [argument for argument in arguments if argument and not _RECEIVER.fullmatch(argument.replace("this", "_"))]


def _candidates(call: SymbolReference, file: SourceFile) -> Iterator[Definition]:
    for offset in file.offsets(call.name):
        item = file.definition(offset)
        if item and item.name == call.name + call.mark and (not is_type(call.owner) or item.owner == call.owner):
            yield item


def _accepts(call: SymbolReference, path: str, content: bytes) -> bool:
    file = source_file(path, content)
    return any(_fits(call, item, file.grammar) for item in _candidates(call, file))


def _fits(call: SymbolReference, item: Definition, grammar: str | None) -> bool:
    if grammar == "elixir" and item.kind not in CALLABLES:
        return False
    if item.parameters is None and (grammar not in ("elixir", "ruby") or item.kind not in CALLABLES):
        return True  # A class or a variable may take anything.
    arguments = _arguments(call.call) or []
    parameters = [parameter for parameter in item.parameters or () if not _RECEIVER.match(parameter)]
    is_group = grammar == "dart" and "".join(parameters[-1:]).startswith(("[", "{"))
    if is_group or any(map(_TAKES_ANY.search, parameters)):
        return True
    optional = re.compile(r"=|:|^&") if grammar == "ruby" else re.compile(r"=(?!>)|\\\\|\?:")
    required = [parameter for parameter in parameters if not optional.search(parameter)]
    keywords = {match[1] for argument in arguments if (match := re.match(r"(\w+)=(?![=>])", argument))}
    knows_keywords = keywords <= set(re.findall(r"\w+", " ".join(parameters)))
    return knows_keywords and len(required) <= len(arguments) <= len(parameters)


def _decide(call: SymbolReference, files: list[SourceFile], view: RepoView) -> ClaimResult | None:
    """Decides on a call that no definition accepts. People shorten calls, so it must have fitted at its date."""
    history, mention, doubt = view.history, call.mention, None
    for file in files:
        item = next((item for item in _candidates(call, file) if item.kind in CALLABLES), None)
        if item is None:
            continue
        message = f"{item.name} in {file.path} takes ({redact(', '.join(item.parameters or ()))})"
        holds = partial(_accepts, call, file.path)
        if change := endings.change_since(mention.written_at(view), file.path, holds, history):
            by = change[1].by
            message, breakage = f"{message} since {by}", history.breakage(by, file.path, holds)
            # The function is still there, so only its arguments need to go.
            rewrite = mention.text.replace(call.call, "" if call.call[0] == "/" else "(...)", 1)
            return ClaimResult(mention, KIND, "false", message, breakage, rewrite=rewrite)
        # `enable(false)` is likely short for something longer, and `cast/3` a library's.
        if _ONLY_NAMES.fullmatch(call.call) and (is_compound(call.name) or call.owner):
            doubt = doubt or ClaimResult(mention, KIND, "doubtful", message, found_in=(file.path,))
    return doubt


RULE = Rule((Kind(KIND, "A function takes other arguments", "stale", is_specific=True),), _check)
