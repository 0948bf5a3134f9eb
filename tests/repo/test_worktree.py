"""Which files of the work tree count as edited."""

from dreamcheck.errors import Notices
from dreamcheck.git import Repo
from dreamcheck.repo.worktree import WorkTree


def test_edited_staged_and_deleted_files_are_touched_and_no_others(shop):
    shop.commit("Add", {"same.py": "a = 1\n"})
    shop.write({"src/app.py": "", "Makefile": None, "new.py": "n = 1\n"})
    shop.git("add", "new.py")
    assert WorkTree(shop.root, Repo(shop.root), Notices()).maybe_edited == {"src/app.py", "Makefile", "new.py"}
