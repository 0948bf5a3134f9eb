"""Groups findings and proposals by their cause, in the order in which they are best mended."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from dreamcheck.changes.edits import Archive
from dreamcheck.changes.proposal import PRUNE, REMOVED, REWORD, TRIM, Proposal
from dreamcheck.project import Project
from dreamcheck.repo.history import CommitRef
from dreamcheck.text import count
from dreamcheck.verify.findings import KIND_TITLES, Finding

# Each step can make later ones needless: an index without its dead links may no longer be too long.
Step = Literal["secrets", "dead links", "renames", "false statements", "orphans", "duplicates", "size", "other"]
STEPS: tuple[Step, ...] = get_args(Step)

_STEP_OF_KIND: dict[str, Step] = {
    "secret": "secrets",
    **dict.fromkeys((REMOVED, "broken_index", "dangling_link"), "dead links"),
    "orphaned_memory": "orphans",
    **dict.fromkeys(("duplicate", "contradiction", "superseded"), "duplicates"),
    **dict.fromkeys(("index_overflow", PRUNE, REWORD, TRIM), "size"),
}
# What a number of findings of one kind is called: the noun, and what follows it.
_TITLES = {
    "broken_index": ("dead link", " in the index"),
    "dangling_link": ("dead link", " between notes"),
    "orphaned_memory": ("fact", " that no index line points to"),
    "superseded": ("superseded fact", ""),
    "duplicate": ("duplicate", ""),
    "renames": ("outdated reference", ""),
    "false statements": ("false statement", ""),
}
# With more causes than this in one step, only the largest get a decision of their own, and the others share one.
_MAX_CAUSES, _MAX_LARGE_CAUSES, _LARGE = 4, 2, 5
_DECIDED_ALONE = ("secret", "contradiction", REMOVED, "index_overflow", PRUNE)


class Cause(NamedTuple):
    """Findings that one commit made, or that are one chore."""

    step: Step
    title: str
    findings: list[Finding]


class Question(NamedTuple):
    """Proposals that the user decides together."""

    step: Step
    title: str
    proposals: list[Proposal]


class _Nature(NamedTuple):
    """What proposals must have in common to share a decision. The fields are in the order of asking."""

    step: int
    kind: str
    is_in_store: bool  # The repo's own files come first, since the whole team loads them.
    remedy: Literal["", ", as a model judges", ", each archiving its fact", ", with no known repair"]


def is_repair(proposal: Proposal) -> bool:
    """Tells whether a proposal mends the notes, unlike one that adds or shares a fact."""
    return bool(proposal.findings) or proposal.kind in _STEP_OF_KIND


def drops_a_fact(proposal: Proposal) -> bool:
    return any(isinstance(edit, Archive) for edit in proposal.edits)


def is_a_models(proposal: Proposal) -> bool:
    is_judged = any(finding.checked_by == "model" or finding.correction for finding in proposal.findings)
    return is_judged or proposal.by_model or proposal.is_deep


def step_of(finding: Finding) -> Step:
    if finding.is_stale:
        return "renames" if finding.rewrite else "false statements"
    return _STEP_OF_KIND.get(finding.kind, "other")


def problem_count(findings: Iterable[Finding]) -> int:
    """Counts findings, but a false statement only once, however many of its names are gone."""
    return len({(f.file, f.line, f.statement if step_of(f) == "false statements" else f.id) for f in findings})


def _commit_of(findings: list[Finding]) -> str:
    """Returns the one commit that caused all of these findings, or ""."""
    commits = {finding.commit or "" for finding in findings}
    return commits.pop() if len(commits) == 1 else ""


def _commits(findings: Iterable[Finding], project: Project) -> dict[str, CommitRef]:
    ids = sorted({finding.commit for finding in findings if finding.commit})
    found = project.repo.commits("--no-walk", "--ignore-missing", *ids, "--") if ids and project.repo else []
    return {commit.sha: CommitRef(commit.sha, commit.authored, commit.subject) for commit in found}


def _counted(findings: list[Finding]) -> str:
    first, number = findings[0], problem_count(findings)
    if names := _TITLES.get(step_of(first) if first.is_stale else first.kind):
        return count(number, names[0]) + names[1]
    return KIND_TITLES.get(first.kind, first.kind) + (f" ({number:,} times)" if number > 1 else "")


def causes_of(findings: list[Finding], project: Project) -> list[Cause]:
    """Groups findings by step. Within one, those in always-loaded files come first, and then the largest."""
    groups = defaultdict(list)
    for finding in findings:
        is_models = finding.checked_by == "model"
        groups[step_of(finding), (finding.commit or is_models) if finding.is_stale else finding.kind].append(finding)
    commits, causes = _commits(findings, project), []
    for (step, _), group in groups.items():
        group.sort(key=lambda finding: not project.is_always_loaded(Path(finding.file)))
        commit = commits.get(_commit_of(group))
        because = f" since {commit}" if commit else ", as a model judges" if group[0].checked_by == "model" else ""
        causes.append(Cause(step, _counted(group) + because, group))

    def order(cause: Cause) -> tuple[int, bool, int]:
        return STEPS.index(cause.step), not project.is_always_loaded(Path(cause.findings[0].file)), -len(cause.findings)

    return sorted(causes, key=order)


def _nature(proposal: Proposal, project: Project) -> _Nature:
    first = proposal.findings[0] if proposal.findings else None
    step = _STEP_OF_KIND.get(proposal.kind) or (step_of(first) if first else "other")
    is_alone = first is None or proposal.kind in _DECIDED_ALONE or bool(proposal.sources)
    kind = f"{proposal.kind} {proposal.id}" if is_alone else "" if first and first.is_stale else proposal.kind
    is_in_store = all(Path(file).is_relative_to(project.memory_dir) for file in proposal.files)
    if not proposal.edits or proposal.needs_wording:
        return _Nature(STEPS.index(step), kind, is_in_store, ", with no known repair")
    if is_a_models(proposal):
        return _Nature(STEPS.index(step), kind, is_in_store, ", as a model judges")
    return _Nature(STEPS.index(step), kind, is_in_store, ", each archiving its fact" if drops_a_fact(proposal) else "")


def _by_commit(proposals: list[Proposal]) -> Iterator[list[Proposal]]:
    groups = defaultdict(list)
    for proposal in proposals:
        groups[_commit_of(proposal.findings)].append(proposal)
    rest = groups.pop("", [])
    own = sorted(groups.values(), key=len, reverse=True)
    if len(own) + bool(rest) > _MAX_CAUSES:
        large = [group for group in own[:_MAX_LARGE_CAUSES] if len(group) >= _LARGE]
        own, rest = large, [proposal for group in (*own[len(large) :], rest) for proposal in group]
    yield from filter(None, (*own, rest))


def questions_of(proposals: list[Proposal], project: Project) -> list[Question]:
    """Groups proposals into decisions, in the order of `fix`. Equal ones keep the order in which they are given."""
    groups = defaultdict(list)
    for proposal in proposals:
        groups[_nature(proposal, project)].append(proposal)
    commits, questions = _commits((f for proposal in proposals for f in proposal.findings), project), []
    for nature, alike in sorted(groups.items(), key=lambda item: (item[0].step, item[0].is_in_store, item[0].remedy)):
        for group in [alike] if nature.remedy else _by_commit(alike):
            title = _title(group, nature, commits, project) if len(group) > 1 else group[0].name
            group.sort(key=lambda proposal: [(finding.file, finding.line) for finding in proposal.findings[:1]])
            questions.append(Question(STEPS[nature.step], title, group))
    return questions


def _title(group: list[Proposal], nature: _Nature, commits: dict[str, CommitRef], project: Project) -> str:
    findings = [finding for proposal in group for finding in proposal.findings]
    files, causes = {finding.file for finding in findings}, {finding.commit for finding in findings if finding.commit}
    title = _counted(findings)
    if not nature.is_in_store:
        title += (
            f" in {project.display_path(findings[0].file) if len(files) == 1 else f'{len(files)} files of the repo'}"
        )
    if commit := commits.get(_commit_of(findings)):
        title += f" since {commit}"
    elif len(causes) > 1:
        title += f", from {len(causes)} commits"
    return title + nature.remedy
