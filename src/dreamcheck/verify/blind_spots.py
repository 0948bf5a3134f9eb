"""Withholds a finding, whatever its rule, if the thing that it misses may be where the rules cannot look.

Those places are submodules, files with conflict markers, and files that a sparse, partial clone does not have.
"""

import os
import re
from functools import cached_property

from dreamcheck import clock, git
from dreamcheck.repo.view import RepoView
from dreamcheck.verify import rules
from dreamcheck.verify.rules import path
from dreamcheck.verify.rules.base import ClaimResult, Problem

_IN_SUBMODULE = "it may be in a submodule"


class BlindSpots:
    """The parts of one work tree that prove nothing."""

    def __init__(self, view: RepoView) -> None:
        self._view, self._tree = view, view.tree

    def weigh(self, result: ClaimResult) -> ClaimResult:
        """Returns a result as it is, or as doubtful if it is false without proof."""
        doubt = self.doubt(result) if result.state == "false" else ""
        if not doubt:
            return result
        return ClaimResult(result.mention, result.kind, "doubtful", f"{result.message}, but {doubt}")

    def doubt(self, found: ClaimResult | Problem) -> str:
        """Returns why a claim that a rule calls false may yet be true, or ""."""
        by = found.breakage.by
        if not rules.KINDS[found.kind].verdict:
            return ""
        if found.kind == path.KIND:  # The list of files is complete, but a bare name may mean a file in any folder.
            is_placed = isinstance(found, ClaimResult) and found.mention.form in ("link", "tree")
            is_bare = "/" not in found.text and not is_placed
            return _IN_SUBMODULE if is_bare and by and self._may_have_moved(found, self._tree.submodules) else ""
        if self._tree.lacks_contents:
            self._view.notices.add("this clone lacks the files outside its sparse checkout, so only paths are tested")
            return "this clone lacks some files"
        if not (by and by.commit) and self._conflicts:
            self._view.notices.add(f"{self._conflicts[0]} has conflict markers, so uncommitted changes prove less")
            return "a merge is in progress"
        # With no commit that broke it, it may always have been a submodule's: its commit, or a target in its Makefile.
        if self._tree.submodules and not by and not found.replacement:
            return _IN_SUBMODULE
        unseen = [name for name in self._tree.submodules if name not in self._checked_out]
        return _IN_SUBMODULE if self._may_have_moved(found, unseen) or self._is_named_inside(found.text) else ""

    @cached_property
    def _conflicts(self) -> list[str]:
        return sorted(filter(self._tree.has_conflict, self._tree.maybe_edited))

    @cached_property
    def _checked_out(self) -> list[str]:
        return [name for name in self._tree.submodules if os.path.lexists(self._tree.root / name / ".git")]

    def _may_have_moved(self, found: ClaimResult | Problem, submodules: list[str]) -> bool:
        """Tells whether a thing left, with no successor, within a day of a change to one of the submodules."""
        by = found.breakage.by
        if not submodules or by is None or found.replacement:
            return False
        if not by.commit:
            return not self._tree.maybe_edited.isdisjoint(submodules)
        return any(abs(time - by.time) < clock.DAY for name in submodules for time in self._change_times[name])

    @cached_property
    def _change_times(self) -> dict[str, list[int]]:
        repo = self._view.history.repo
        assert repo
        logs = {name: repo.text("log", "--format=%ct", *git.literal_paths([name])) for name in self._tree.submodules}
        return {name: list(map(int, log.split())) for name, log in logs.items()}

    def _is_named_inside(self, text: str) -> bool:
        """Tells whether a submodule that is checked out holds any word of a claim."""
        words = [f"-e{word}" for word in re.findall(r"[A-Za-z_]\w{2,}", text)]
        search = ("grep", "-l", "-I", "-w", "-F", "--no-textconv", *words)
        folders = (self._tree.root / name for name in self._checked_out)
        return bool(words) and any(git.run(folder, *search, ok=(0, 1, 128)) for folder in folders)
