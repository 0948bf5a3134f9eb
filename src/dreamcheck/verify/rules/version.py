"""Checks claims about the version of a package, a platform or the project: "React 18", "**Go version**: 1.21+"."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dreamcheck.repo import manifests, versions
from dreamcheck.repo.history import Revision
from dreamcheck.repo.manifests import Declaration
from dreamcheck.repo.memo import kept, shared
from dreamcheck.repo.versions import OWN, PLATFORMS, floor
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example, nearest_first
from dreamcheck.verify import wording
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.rules import dependency, value
from dreamcheck.verify.rules.base import ClaimResult, Rule

_NUMBER = re.compile(  # "18", "v1.22", ">=3.10", "6.0.x", "^11.0 || ^12.0".
    r"(?P<sign>[>≥~^=]{0,2} ?v?)(?<![\d.])(?P<number>\d{1,4}(?:\.\d{1,4}){0,3}(?: ?\|\|? ?[~^]\d[\d.]*(?<!\.))*)"
    r"(?:\.[x*])?(?![\w%]|[-/]\w|[.,–]\d)",
    re.A,
)
_NAME = re.compile(r"(?<![\w./@-])[@.]?[A-Za-z][\w./-]*(?<![./-])", re.A)
_VERSION_WORD = re.compile(r"-?(?:vers(?:ion|ión|ão|ione)\b|версия|版本号?|バージョン|버전)", re.I)
# What may stand between a name and its version: "Expo SDK 50", "**Go**: 1.22", "| Node | 20 |", "Spring 版本: 6".
_GAP = re.compile(rf"(?:{_VERSION_WORD.pattern}|SDK|framework|compatibility|[\s*`:：|(（@])*", re.I)
# These two surround an entry of a list: "**Stack**: React 18, Vite 5 (bundler)".
_OPENS_ENTRY = re.compile(r"(?:^|[:：,，、|+(（/&—–-]|\band|\d\W* with)[\s*`_]*$")
_CLOSES_ENTRY = re.compile(r"\+?[\s*`_]*(?:$|[.。:：,，、;|+()（）/&—–-]|(?:and|with|required|or \w+er)\b)")
_OR_LATER = re.compile(
    r"[\s*`]*(?:\+|(?:or|and) (?:\w+er|above|up)\b|以上|이상|oder (?:höher|neuer)|o superior|или выше)"
)
_A_PROJECT = re.compile(  # "Astro 5 static site".
    r"(?: [\w-]+(?<!s)){0,2} (?:app|application|\w*site|project|API|\w+end|service|server|monorepo|workflow)\b", re.I
)
_REQUIRES = re.compile(r"\b(?:needs?|requires?|required|minimum|at least|pinned to|targets?)\b[^,;]{0,20}$", re.I)
# A sentence with none of these may be about how that one version behaves: "The leftlib 6.0.3 SDK ignores the flag".
_IN_USE = re.compile(
    r"\b(?:us(?:es?|ed|ing)|built with|written in|(?:built|based|runs|is|are) on|utili[sz]|usa\b|verwend|nutz)"
    r"|использ|使用|採用|采用|基于|사용",
    re.I,
)
# "It has worked since Python 3.9" does not say which version is in use.
_RELATIVE = re.compile(
    r"\b(?:since|before|until|from|(?<!written )in|(?<!based |built )(?<!runs )(?<!are )(?<!is )on"
    r"|as of|under|than|to|against|vs\.?|(?:when|if|while)(?: \w+){1,2})[\s*`]*$",
    re.I,
)
# "18 or 20"
_ONE_OF_SEVERAL = re.compile(r"\W*(?:(?:or|to|through|vs|→|->) _|(?:or|and|to|through|vs|-|,|→|->)[ .v]*\d)")
# A remark that is about one release, and not about what the package is for: "(Android 14)", "(pinned, buggy)".
_ON_A_RELEASE = re.compile(
    r"\d|\b(?:pin|bug|broke|late?st|last|old|stable|LTS|beta|because|until|not?\b|only|fix)", re.I
)
# "Redis 6" is the server, though the manifest has a client of that name.
_SERVERS = frozenset("redis mysql mariadb postgres mongodb sqlite elasticsearch neo4j docker kubernetes".split())
_MAX_FILES, _MAX_GAP = 12, 120


class VersionClaim(NamedTuple):
    mention: Mention
    name: str  # As it is written.
    key: str
    number: str
    is_minimum: bool
    is_entry: bool  # It stands on its own, as in a list of what the project is built with.

    @property
    def is_exact(self) -> bool:
        """Whether it names one release, as a remark about a bug does, and not a series."""
        return self.number.count(".") > 1

    @property
    def follows_prose(self) -> bool:
        """Whether running words, and not just a label, stand before it."""
        return wording.is_prose(re.sub(r"^[^:：]{0,30}[:：]", "", self.mention.before))


def _subject(head: str, known: dict[str, list[Declaration]]) -> tuple[str, int, int] | None:
    """Returns the last thing with a declared version that a text names, with its span. The longest name wins."""
    words = list(_NAME.finditer(head, max(0, len(head) - _MAX_GAP)))[-6:]
    for last in reversed(range(len(words))):
        for first in range(max(0, last - 2), last + 1):
            start, end = words[first].start(), words[last].end()
            key = versions.key(head[start:end]) if re.fullmatch(r"[\w@./ -]+", head[start:end]) else ""
            if found := next((name for name in (key, key.removesuffix("js")) if name in known), ""):
                return found, start, end
    return None


def _claim(passage: Passage, match: re.Match[str], known: dict[str, list[Declaration]]) -> VersionClaim | None:
    head, number, sign = passage.text[: match.start()], match["number"], match["sign"].strip()
    subject = _subject(head, known)
    if subject is None:
        # "**Current version**: 2.4.0" is the project's own. "Version: 1.0.0" is as often that of the note.
        label = re.fullmatch(rf"[\s*|]*(?:\w+ ?)??{_VERSION_WORD.pattern}[\s*`:：|]*", head, re.I)
        if not label or number.count(".") != 2 or number == "1.0.0":
            return None
        subject = OWN, len(head) - len(head.lstrip("*| ")), len(head)
    key, start, end = subject
    mention = passage.mention(start, match.end(), "prose")
    is_adjacent = bool(_GAP.fullmatch(head[end:]))
    # In "**pnpm**: package manager (v10.2)" and "| Vite | bundler | 5.1 |", the version is that of the label.
    is_labelled = "." in number and not head[:start].strip("*`| ") and re.fullmatch(r"\D*[(（|][\s`]*", head[end:])
    # "go 2 levels up", "Vite (3)" and `python3` state no version.
    is_word = head[start:end].islower() and key not in PLATFORMS - {"go"} and not head[end:].strip()
    is_count = "." not in number and not sign and (is_word or "(" in head[end:])
    is_joined = end == match.start("number") and head[start:end].islower()
    if not (is_adjacent or is_labelled) or is_joined or is_count:
        return None
    is_minimum = bool(_OR_LATER.match(mention.after) or {">", "≥"} & set(sign) or _REQUIRES.search(mention.before))
    is_entry = is_adjacent and _OPENS_ENTRY.search(head[:start]) and _CLOSES_ENTRY.match(passage.text, match.end())
    if key not in PLATFORMS and re.fullmatch(r"\d+\.0", number):
        number = number.removesuffix(".0")  # "SQLAlchemy 2.0" names the series.
    return VersionClaim(
        mention, OWN if key == OWN else head[start:end], key, number, is_minimum, bool(is_entry or is_labelled)
    )


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    numbers = [(p, match) for p in (*extracted.passages, *extracted.remarks) for match in _NUMBER.finditer(p.text)]
    if not numbers:
        return
    known = _declarations(view)
    for passage, match in numbers:
        claim = _claim(passage, match, known)
        if claim and (result := _decide(claim, _meant(claim, known.get(claim.key, [])), view)):
            yield result


@kept
def _version_files(view: RepoView) -> list[str]:
    return nearest_first(filter(versions.has_versions, view.tree.paths.files))


@kept
def _former_version_files(view: RepoView) -> list[str]:
    return list(filter(versions.has_versions, view.history.removals))


@shared
def _declarations(view: RepoView) -> dict[str, list[Declaration]]:
    contents = {path: view.tree.read(path) or b"" for path in _version_files(view)}
    return manifests.declarations(contents, versions.declared)


def _meant(claim: VersionClaim, declarations: list[Declaration]) -> list[Declaration]:
    """Returns the declarations that a claim is about: those beside its note, and for "18+" the stated minimums."""
    folder = f"{claim.mention.source.bases[0]}/"
    meant = [item for item in declarations if item.path.startswith(folder)] or declarations
    if not claim.is_minimum:
        return meant
    meant = [item for item in meant if not versions.is_image_file(item.path)]
    return [item for item in meant if not versions.is_tool_file(item.path) and not is_example(item.path)] or meant


def _declares(claim: VersionClaim, path: str, content: bytes) -> bool:
    return any(versions.agrees(claim.number, item) for item in versions.declared(path, content).get(claim.key, ()))


def _ending_edit(claim: VersionClaim, paths: list[str], view: RepoView) -> tuple[str, Revision] | None:
    """Returns the file that had the stated version, and the edit that ended that. The file may since have gone."""
    history, time = view.history, claim.mention.written_at(view)
    gone = [path for path in _former_version_files(view) if history.blob_at(path, time)]
    gone = [path for path in gone if not is_example(path) and not versions.is_image_file(path)]
    for path in (*paths[:_MAX_FILES], *nearest_first(gone)[:_MAX_FILES]):
        if edit := history.breaking_edit(path, partial(_declares, claim, path), time):
            return path, edit
    return None


def _is_ruled_out(claim: VersionClaim, declarations: list[Declaration]) -> bool:
    """Tells whether every manifest asks for more than is plainly stated, which needs no history to be false."""
    stated = floor(claim.number)
    floors = [floor(item.version)[: len(stated)] for item in declarations if not versions.is_image_file(item.path)]
    if not floors or stated >= min(floors) or claim.key in (*_SERVERS, OWN):
        return False
    if is_example(f"{claim.mention.source.folder}/"):
        return False
    if _REQUIRES.search(claim.mention.before):
        return True
    if not claim.is_entry or claim.follows_prose:  # "It works in all new runtimes (Node 20+)".
        return False
    if claim.key in PLATFORMS:  # "| staging | Node 16 |" may be about a machine.
        return claim.is_minimum or (not claim.mention.before.strip("* ") and claim.mention.statement.kind != "row")
    # A lone number, as in "| ESLint | 0 |", may be a count.
    return len(stated) > 1 or bool(re.search(r"\w v?[1-9]", claim.mention.text))


def _decide(claim: VersionClaim, declarations: list[Declaration], view: RepoView) -> ClaimResult | None:
    mention, stated = claim.mention, floor(claim.number)
    is_package = claim.key not in PLATFORMS and claim.key in map(versions.key, view.manifests.declared)
    kind = dependency.KIND if is_package else value.KIND
    if agreeing := tuple(item.path for item in declarations if versions.agrees(claim.number, item.version)):
        return ClaimResult(mention, kind, "holds", found_in=agreeing)
    own = [item for item in declarations if not is_example(item.path)]
    is_list = "|" in claim.number
    is_allowed = not claim.is_minimum and not is_list and any(versions.allows(stated, v) for _, v in declarations)
    # "React 18+" stays true of React 19, unless the manifest itself gives a minimum.
    is_met = claim.key not in PLATFORMS and bool(_OR_LATER.match(mention.after))
    is_met = is_met and all(">" not in version and stated < floor(version) for _, version in own)
    if not own or is_allowed or is_met or mention.stance != "asserted" or view.manifests.is_unsettled(claim.key):
        return None
    ended = _ending_edit(claim, list(dict.fromkeys(item.path for item in own)), view)
    path, version = next((item for item in own if ended and item.path == ended[0]), own[0])
    message = f"{path} has {claim.name} {version}"
    if ended:
        where = "it" if ended[0] == path else ended[0]
        message += f"; {where} had {claim.number} until {ended[1].by}"
    else:
        message += f", and not {claim.number}"
    breakage = view.history.breakage(ended and ended[1].by, path, partial(_declares, claim, path))
    if not _is_about_now(claim) or not (ended or _is_ruled_out(claim, declarations)):
        is_suspect = ended or (claim.is_entry and claim.key not in (*_SERVERS, OWN))
        return ClaimResult(mention, kind, "doubtful", message, breakage, found_in=(path,)) if is_suspect else None
    new = version if is_list else ".".join(map(str, floor(version)[: len(stated)]))
    rewrite = None if is_list or _says_more(claim) else new.join(mention.text.rsplit(claim.number, 1))
    return ClaimResult(mention, kind, "false", message, breakage, new, rewrite)


def _is_about_now(claim: VersionClaim) -> bool:
    """Tells whether a statement says which version is in use, unlike "since Python 3.9" or "`f()` needs Go 1.21"."""
    before, after = claim.mention.before, claim.mention.after
    if _ONE_OF_SEVERAL.match(after) or re.search(r"_ (?:needs|requires) $", before):
        return False
    if _REQUIRES.search(before):
        return True
    is_in_use = _IN_USE.search(before[-30:]) or re.match(r"\W*(?:is used|を使用|を採用|사용)", after)
    if claim.is_exact:  # "The flag is ignored (leftlib 6.0.3)".
        is_set_apart = claim.is_entry and not claim.follows_prose
    else:  # "The UI is React 18", "a small Vue 3 app".
        is_a_kind = re.search(r"(?i)\b(?:is|an?(?: \w+)?)\W*$", before)
        is_set_apart = claim.is_entry or bool(is_a_kind or (_OPENS_ENTRY.search(before) and _A_PROJECT.match(after)))
    return not _RELATIVE.search(before) and bool(is_set_apart or claim.is_minimum or is_in_use)


def _says_more(claim: VersionClaim) -> bool:
    """Tells whether a statement has words that may not be so of the new version: "leftlib 6.0.3 (buggy)"."""
    after = claim.mention.after
    remark = re.match(r"\+?[\s*`]*[(（]([^)）]*)", after)
    if remark and _ON_A_RELEASE.search(remark[1]):
        return True
    if remark and re.search(r"[:：|]", claim.mention.text) and wording.is_english(remark[1]):
        after = after[remark.end() :]  # Under a label it says what the thing is for: "**Vite**: 5.1.0 (the bundler)".
    has_remark = re.match(r"[^,+]*[^\W\d_]", after)
    return wording.is_prose(after) or (claim.is_exact and bool(has_remark or claim.follows_prose))


RULE = Rule((), check_claims=_check)
