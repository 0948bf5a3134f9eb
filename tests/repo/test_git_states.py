"""No true note is called stale in a sparse checkout, in mid-merge, beside a submodule or on a feature branch."""

import re
import subprocess

import pytest
from support.sandbox import Sandbox, project, snapshot

LIBRARY = {
    "lib/tax.py": "VAT_RATE = 19\n\n\nclass TaxTable:\n    def add_rate(self):\n        return 1\n",
    "lib/package.json": '{"scripts": {"bundle": "x"}, "dependencies": {"leftlib": "6.0.3"}}\n',
    "lib/tasks.mk": "audit:\n\techo ok\n",
}
TRUE = (
    "`TaxTable.add_rate()` is in `lib/tax.py:5`, or just `tax.py`. `VAT_RATE` is 19.\n\n"
    "We use `leftlib`. Run `make audit`, and `cd lib && npm run bundle`.\n"
)
GONE = [("stale_path", "src/billing.py"), ("stale_symbol", "send_invoice()")]


@pytest.fixture
def noted(shop):
    """A repo whose note is true, but for a file and a function that went long ago."""
    files = {"CLAUDE.md": f"{TRUE}\n`src/billing.py` has `send_invoice()`.\n", "Makefile": "include lib/tasks.mk\n"}
    shop.commit("Add", LIBRARY | files, days_ago=30)
    shop.commit("Drop billing", {"src/billing.py": None}, days_ago=20)
    assert shop.flagged() == GONE
    return shop


def add_submodule(shop, home, folder, files):
    other = project(home / "other", files)
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", other.root, folder)
    shop.commit("Add a submodule", days_ago=10)
    return other


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_is_checked_like_a_full_one(noted, index):
    claims = noted.run("check", "--json").json["claims"]
    noted.git("sparse-checkout", "set", index, "src")
    assert not (noted.root / "lib").exists()
    assert noted.flagged() == GONE
    assert noted.run("check", "--json").json["claims"] == claims


def test_a_sparse_clone_without_the_other_files_tests_only_paths(noted, home):
    noted.git("config", "uploadpack.allowFilter", "true")
    noted.git("clone", "-q", "--filter=blob:none", "--sparse", noted.root.as_uri(), home / "clone")
    result = Sandbox(home / "clone").run("check", "--json").json
    assert [finding["text"] for finding in result["findings"]] == ["src/billing.py"]
    assert "sparse" in " ".join(result["notices"])


@pytest.mark.parametrize("is_checked_out", [True, False])
@pytest.mark.parametrize("folder", ["lib", "vendor/lib"])
def test_what_moved_into_a_submodule_is_not_stale(noted, home, folder, is_checked_out):
    noted.git("rm", "-rq", "lib")
    note = (noted.root / "CLAUDE.md").read_text().replace("lib/", f"{folder}/").replace("cd lib", f"cd {folder}")
    noted.commit("Drop the library", {"CLAUDE.md": note, "Makefile": f"include {folder}/tasks.mk\n"}, days_ago=10.1)
    other = add_submodule(noted, home, folder, {path.removeprefix("lib/"): text for path, text in LIBRARY.items()})
    noted.fact("fix", f"The rounding was fixed in {other.git('rev-parse', 'HEAD')[:20]}.")
    if not is_checked_out:
        noted.git("submodule", "deinit", "-q", "--all")
    assert noted.flagged() == GONE


def test_a_name_that_a_submodule_has_had_for_long_is_not_stale(noted, home):
    add_submodule(noted, home, "shared", {"tax.py": LIBRARY["lib/tax.py"]})
    noted.commit("Use the shared table", {"lib/tax.py": "\n" * 9}, days_ago=2)
    assert noted.flagged() == GONE


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_files_with_conflict_markers_prove_nothing(noted, command):
    def edited(number):
        return {path: re.sub(r'(?<=return )1|(?<=")x', number, text) for path, text in LIBRARY.items()}

    noted.git("checkout", "-qb", "side")
    noted.commit("Theirs", edited("2"))
    noted.git("checkout", "-q", "main")
    noted.commit("Ours", edited("3"))
    assert subprocess.run(["git", command, "side"], cwd=noted.root, capture_output=True).returncode
    assert noted.flagged() == GONE
    noted.git("add", "-A")
    assert noted.flagged() == GONE


@pytest.mark.parametrize(("default", "has_reflog"), [("dev", True), ("dev", False), ("live", True), ("live", False)])
def test_a_rename_on_a_feature_branch_edits_no_fact_whatever_the_default_is_called(shop, default, has_reflog):
    shop.git("branch", "-m", default)
    shop.fact("billing", "See `src/billing.py`.")
    shop.git("checkout", "-qb", "feature")
    shop.move("src/billing.py", "src/pay.py")
    if not has_reflog:
        shop.git("reflog", "expire", "--expire=all", "--all")
    before = snapshot(shop.memory)
    shop.json("dream", "--yes")
    assert snapshot(shop.memory) == before
    shop.git("checkout", "-q", default)
    shop.git("merge", "-q", "feature")
    shop.json("dream", "--yes")
    assert "src/pay.py" in (shop.memory / "billing.md").read_text()


def test_the_first_branch_is_the_default_though_others_lag_behind(shop):
    shop.git("branch", "-m", "live")
    shop.git("branch", "old")
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    assert ["branch_only" in finding for finding in shop.findings()] == [False]


def test_a_line_that_moved_to_another_note_keeps_its_date(shop):
    line = "Each order that a customer places is held in a `Basket` until it is paid.\n"
    shop.commit("Add", {"CLAUDE.md": f"# Shop\n\n{line}", "src/cart.py": "class Basket:\n    pass\n"}, days_ago=30)
    shop.commit("Drop", {"src/cart.py": ""}, days_ago=20)
    shop.commit("Move", {"CLAUDE.md": "# Shop\n", "AGENTS.md": line}, days_ago=10)
    assert shop.flagged() == [("stale_symbol", "Basket")]
