"""Which files of the work tree count as edited."""

from dreamcheck.project import Project
from dreamcheck.repo.view import RepoView


def test_edited_staged_and_deleted_files_are_touched_and_no_others(shop):
    shop.commit("Add", {"same.py": "a = 1\n"})
    shop.write({"src/app.py": "", "Makefile": None, "new.py": "n = 1\n"})
    shop.git("add", "new.py")
    assert RepoView(Project(shop.root)).tree.maybe_edited == {"src/app.py", "Makefile", "new.py"}
