"""Checks claims that a commit is in this repository."""

import re
from collections.abc import Iterator

from dreamcheck.git import Repo
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_commit"

_SHA = re.compile(r"(?<![\w/@#=:.+-])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}(?![\w/-]|\.\w)")
# Hex digits that git does not know may be a colour or a hash, unless the note says "fixed in 1a2b3c4".
_CALLED_A_COMMIT = re.compile(
    r"\b(?:commits?|(?:fixed|landed|introduced|added|merged|reverted) (?:in|by))[\s:_*(]*$", re.I
)
_ELSEWHERE = re.compile(  # "Upstream commit 1a2b3c4" is another repository's.
    r"upstream|\bfork|submodule|vendor|\bpin|\brepo(?:sitory)?\b|https?:|\w/\w|\w['’]s commit|^[_\s]*(?:of|in|from) ",
    re.I,
)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    history, repo = view.history, view.history.repo
    if repo is None:
        return
    for passage in extracted.passages:
        for match in _SHA.finditer(passage.text):
            mention, written = passage.mention(*match.span(), "code"), match[0]
            sha = written if history.has_commit(written) else repo.resolve(written)
            if sha and (history.has_commit(sha) or repo.is_reachable(sha)):
                yield ClaimResult(mention, KIND, "holds", found_in=(sha,))
            elif sha and (new := _rewritten_as(repo, sha)[: len(written)]):
                message = f"{written} is on no branch; it was rewritten as {new}"
                yield ClaimResult(mention, KIND, "false", message, replacement=new, rewrite=new)
            elif sha:
                yield ClaimResult(mention, KIND, "false", f"{written} is on no branch or tag any more")
            elif not repo.shallow and _is_said_to_be_ours(mention):
                yield ClaimResult(mention, KIND, "false", f"this repository has no commit {written}")


def _is_said_to_be_ours(mention: Mention) -> bool:
    if _ELSEWHERE.search(mention.before) or _ELSEWHERE.search(mention.after[:40]):
        return False
    return bool(_CALLED_A_COMMIT.search(mention.before)) and mention.stance not in ("example", "denied")


def _rewritten_as(repo: Repo, sha: str) -> str:
    """Returns the commit that a rebase made of this one, or "". A rebase keeps the subject and the author's date."""
    old = repo.commit(sha)
    later = repo.commits(f"--max-age={old.authored}", "-1000", "HEAD", "--")
    copies = [commit.sha for commit in later if (commit.authored, commit.subject) == (old.authored, old.subject)]
    return copies[0] if len(copies) == 1 else ""


RULE = Rule((Kind(KIND, "A commit is on no branch or tag", "stale"),), check_claims=_check)
