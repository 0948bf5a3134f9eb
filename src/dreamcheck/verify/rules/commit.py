"""Claims that a commit is in this repository."""

import re
from collections.abc import Iterator
from functools import cache

from dreamcheck.git import Repo
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.findings import ClaimResult

KIND = "stale_commit"

_SHA = re.compile(r"(?<![\w/@#=:.+-])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}(?![\w/-]|\.\w)")
_CALLED_A_COMMIT = re.compile(
    r"\b(?:commits?|(?:fixed|landed|introduced|added|merged|reverted) (?:in|by))[\s:_*(]*$", re.I
)
_ELSEWHERE = re.compile(
    r"upstream|\bfork|submodule|vendor|\bpin|\brepo(?:sitory)?\b|https?:|\w/\w|\w['’]s commit|^[_\s]*(?:of|in|from) ",
    re.I,
)


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    past = view.past
    if past is None:
        return
    repo = past.repo
    resolve, is_reachable = cache(repo.resolve), cache(repo.is_reachable)
    for passage in scan.passages:
        for match in _SHA.finditer(passage.text):
            mention = passage.mention(*match.span(), "code")
            sha = match[0] if past.has_commit(match[0]) else resolve(match[0])
            if sha and (past.has_commit(sha) or is_reachable(sha)):
                yield ClaimResult(mention, KIND, "holds", found_in=(sha,))
            elif sha and (twin := _rewritten_as(repo, sha)):
                new = twin[: len(match[0])]
                yield ClaimResult(
                    mention,
                    KIND,
                    "false",
                    f"{match[0]} is on no branch; it was rewritten as {new}",
                    replacement=new,
                    rewrite=new,
                )
            elif sha:
                yield ClaimResult(mention, KIND, "false", f"{match[0]} is on no branch or tag any more")
            elif not repo.shallow and _is_said_to_be_ours(mention):
                yield ClaimResult(mention, KIND, "false", f"this repository has no commit {match[0]}")


def _is_said_to_be_ours(mention: Mention) -> bool:
    is_elsewhere = _ELSEWHERE.search(mention.before) or _ELSEWHERE.search(mention.after[:40])
    return (
        bool(_CALLED_A_COMMIT.search(mention.before))
        and not is_elsewhere
        and mention.stance not in ("example", "denied")
    )


def _rewritten_as(repo: Repo, sha: str) -> str | None:
    """A rebase keeps a commit's subject and the time when it was authored."""
    old = repo.commit(sha)
    later = repo.commits(f"--max-age={old.authored}", "-1000", "HEAD", "--")
    twins = [commit.sha for commit in later if (commit.authored, commit.subject) == (old.authored, old.subject)]
    return twins[0] if len(twins) == 1 else None
