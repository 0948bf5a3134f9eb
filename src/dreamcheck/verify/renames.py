"""Following a file or folder through its renames."""

import posixpath
from collections import Counter

from dreamcheck import git
from dreamcheck.verify.past import Break, Past

_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class Renames:
    def __init__(self, past: Past) -> None:
        self._past = past
        self._detected: dict[str, dict[str, str]] = {}

    def _in(self, commit: Break) -> dict[str, str]:
        past = self._past
        if commit.commit not in self._detected:
            compare = (
                ("diff-tree", commit.commit, "-r", "--no-commit-id")
                if commit.commit
                else ("diff-index", "--cached", past.head)
            )
            options = ("-z", "--name-status", "--diff-filter=R", "-l2000", *git.NO_DRIVERS)
            fields = []
            if not commit.commit or any(not revision.before for revision in past.edited_by(commit).values()):
                try:
                    fields = past.repo.fields(*compare, *options, "-M")
                except git.GitError:
                    past.notices.add("this clone lacks some earlier file contents, so only exact renames are followed")
                    fields = past.repo.fields(*compare, *options, "-M100%", ok=(0, 128))
            edited = past.edited_by(commit)
            # git pairs any two empty files.
            pairs = zip(fields[1::3], fields[2::3], strict=True)
            self._detected[commit.commit] = {
                old: new
                for old, new in pairs
                if old not in edited
                or edited[old].before not in _EMPTY_BLOBS
                or posixpath.basename(old) == posixpath.basename(new) != "__init__.py"
            }
        return self._detected[commit.commit]

    def _next_name(self, path: str) -> str | None:
        past = self._past
        commit = past.removal(path)
        renames = self._in(commit)
        if path in past.removals:
            return renames.get(path)
        # A folder has moved if most of the files that left with it kept their places below one new folder.
        inside = [
            file
            for file in past.gone.below(path)
            if past.removals[file] == commit and (file in renames or not file.endswith("__init__.py"))
        ]
        homes = Counter(
            renames[f].removesuffix(f[len(path) :]) for f in inside if renames.get(f, "").endswith(f[len(path) :])
        )
        return next((home for home, files in homes.most_common(1) if files * 2 > len(inside)), None)

    def names(self, path: str) -> list[str]:
        """The names that a file or folder has had, from this one to its last."""
        found = [path]
        while found[-1] in self._past.gone and found[-1] not in self._past.tree.paths:
            following = self._next_name(found[-1])
            if following is None or following in found:
                break
            found.append(following)
        return found
