"""Where a session runs, and which other folders belong to the same project."""

import os
from pathlib import Path
from typing import NamedTuple

from dreamcheck.git import Checkout, find_checkout


def project_root(folder: Path) -> Path:
    checkout = find_checkout(folder)
    return checkout.main_root if checkout else folder


class Place(NamedTuple):
    cwd: Path
    checkout: Checkout | None

    @property
    def root(self) -> Path:
        return self.checkout.main_root if self.checkout else self.cwd

    @property
    def trees(self) -> list[Path]:
        return self.checkout.worktrees() if self.checkout else [self.cwd]

    @property
    def folders(self) -> list[Path]:
        """From the work tree's root down to here."""
        top = self.checkout.root if self.checkout else self.cwd
        return [folder for folder in (*reversed(self.cwd.parents), self.cwd) if folder.is_relative_to(top)]

    def owns(self, folder: Path) -> bool:
        """Whether a session that started in a folder, which may be gone by now, was in this project."""
        if os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            return project_root(folder.resolve()) == self.root
        return self.checkout is not None and any(folder.is_relative_to(tree) for tree in self.trees)
