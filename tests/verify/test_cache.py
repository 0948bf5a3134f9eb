"""What the cache of checks spares, what it holds, and that nothing which happens to it changes a result."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.platforms import is_private, posix_only
from support.sandbox import age, made_up_password, write

from dreamcheck import git
from dreamcheck.repo import cachefiles, worktree
from dreamcheck.verify import cache


@pytest.fixture
def noted(shop):
    age(shop.fact("app", "`start_server()` in `src/app.py` listens. `PORT` is 8080."), 5)
    age(shop.fact("billing", "Call `send_invoice()` from `src/billing.py`, and never `theirCall()`."), 5)
    age(shop.fact("old", "`work()` is in `lib/old.py`."), 5)
    age(shop.index, 5)
    shop.commit("Add", {"lib/old.py": "def work():\n    return 1\n"})
    shop.commit("Drop", {"lib/old.py": None})
    assert len(shop.findings()) == 2
    return shop


@pytest.fixture
def checked(noted, monkeypatch):
    """The notes on which rules run from now on."""
    names, check_claims = [], cache.check_claims

    def spy(extracted, view):
        names.append(extracted.passages[0].source.note.path.stem)
        return check_claims(extracted, view)

    monkeypatch.setattr(cache, "check_claims", spy)
    return names


def files(shop):
    return list((shop.data / "cache").glob("check-*"))


def test_only_the_notes_that_a_change_touches_are_checked_again(noted, checked):
    noted.findings()
    noted.commit("Add another file", {"src/other.py": "x = 1\n"})
    noted.findings()
    assert checked == []
    noted.write({"src/app.py": "PORT = 9090\n\n\ndef start_server():\n    return PORT\n"})
    assert ("stale_value", "`PORT` is 8080") in noted.flagged()
    assert checked == ["app"]
    noted.append(noted.memory / "billing.md", "It is quick.\n")
    noted.findings()
    assert checked == ["app", "billing"]


@posix_only("file times that tell writes a moment apart")
def test_an_edit_reads_neither_the_log_nor_other_files_and_a_commit_only_its_own_log(noted, monkeypatch):
    monkeypatch.setattr(worktree, "_TICK_NS", 0)
    noted.findings()
    commands, read, run, read_from_disk = [], set(), git.run, worktree.WorkTree._read_from_disk
    monkeypatch.setattr(git, "run", lambda root, *args, **more: commands.append(args) or run(root, *args, **more))
    monkeypatch.setattr(worktree.WorkTree, "_read_from_disk", lambda *args: read.add(args[1]) or read_from_disk(*args))
    noted.append(noted.root / "src/app.py", "\n")
    noted.findings()
    walks = [args for args in commands if args[0] == "log" and "--no-walk" not in args]
    assert (walks, "src/billing.py" in read) == ([], False)
    noted.commit("Edit")
    noted.findings()
    assert [".." in args[-2] for args in commands if "--raw" in args] == [True]


@pytest.mark.parametrize("change", ["settings", "program"])
def test_other_settings_or_another_program_drop_it(noted, checked, monkeypatch, change):
    if change == "settings":
        noted.configure("[check]\ncommits = 1\n")
    else:
        monkeypatch.setattr(cachefiles, "_program_version", lambda: "next")
    noted.findings()
    assert len(checked) == 4


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"old", b"new")]
)
def test_damage_changes_no_result(noted, damage):
    before = noted.run("check", "--json")
    for path in files(noted):
        path.write_bytes(damage(path.read_bytes()))
    assert noted.run("check", "--json") == before


def test_a_home_that_cannot_be_written_changes_no_result(noted, home, monkeypatch):
    before = noted.run("check", "--json")
    monkeypatch.setenv("DREAMCHECK_HOME", str(write(home / "other/cache", "not a folder").parent))
    assert noted.run("check", "--json") == before


def test_runs_at_once_agree(noted):
    noted.commit("Drop billing", {"src/billing.py": None})
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: noted.spawn("check", "--json"), range(3)))
    assert {run.out for run in runs} == {noted.run("check", "--json").out}
    assert len(files(noted)) == 4


def test_it_holds_no_secret_and_no_code_and_purge_erases_it(noted):
    secret = made_up_password()
    noted.fact("db", f"`DB_PASSWORD` is in `src/db.py`: password={secret}")
    noted.commit("Add", {"src/db.py": f'DB_PASSWORD = "{secret}"  # unmentioned\n'})
    noted.commit(f"Drop password={secret}", {"src/db.py": None, "CLAUDE.md": f"`src/db.py` had password={secret}\n"})
    noted.findings()
    stored = b"".join(path.read_bytes() for path in files(noted))
    assert (b"src/db.py" in stored, secret.encode() in stored, b"unmentioned" in stored) == (True, False, False)
    assert {is_private(path) for path in files(noted)} == {True}
    noted.json("purge", "--all", "--force")
    assert files(noted) == []


def test_it_forgets_a_deleted_note_and_stays_within_its_size(noted, monkeypatch):
    (noted.memory / "app.md").unlink()
    noted.findings()
    assert not any(b"listens" in path.read_bytes() for path in files(noted))
    monkeypatch.setattr(cachefiles, "_MAX_TOTAL_BYTES", 2000)
    noted.commit("Drop billing", {"src/billing.py": None})
    noted.findings()
    assert sum(path.stat().st_size for path in files(noted)) <= 2000


def test_a_ref_that_moves_is_noticed_though_head_stays(noted):
    noted.git("checkout", "-qb", "side")
    sha = noted.commit("Try", {"src/trial.py": "x = 1\n"})
    noted.git("checkout", "-q", "main")
    noted.fact("trial", f"It was fixed in {sha}.")
    assert ("stale_commit", sha) not in noted.flagged()
    noted.git("branch", "-D", "side")
    assert ("stale_commit", sha) in noted.flagged()
