"""What differs on Windows and on a disk that ignores case, imitated so that it runs anywhere."""

import builtins
import errno
import io
import os
import sys
from pathlib import Path

import pytest
from support.platforms import posix_only
from support.sandbox import write

from dreamcheck import clock, system
from dreamcheck.admin import install
from dreamcheck.errors import DreamcheckError
from dreamcheck.hooks import cache, jobs
from dreamcheck.hooks.dialects import HookEvent


def program(path, text="#!/bin/sh\n"):
    write(path, text).chmod(0o755)
    return path


@posix_only("shell scripts")
@pytest.mark.parametrize("entry", [".", "", "tools"])
def test_git_is_never_taken_from_the_project(shop, home, entry):
    program(shop.root / entry / "git", f"#!/bin/sh\n: >'{home}/ran'\n")
    done = shop.spawn("check", env={"PATH": entry + os.pathsep + os.environ["PATH"]})
    assert (done.status, (home / "ran").exists()) == (0, False)


@posix_only("shell scripts")
def test_a_git_that_lacks_an_option_is_called_too_old(shop, home):
    program(home / "old/git", "#!/bin/sh\nprintf 'error: unknown option\\nusage: git\\n' >&2\nexit 129\n")
    done = shop.spawn("check", env={"PATH": str(home / "old")})
    assert "error: unknown option; dreamcheck needs git 2.24 or later" in done.err


def test_a_windows_script_counts_only_where_it_is_allowed_and_there_is_no_program(home, monkeypatch):
    script, _ = program(home / "a/claude.cmd"), program(home / "claude.exe")
    monkeypatch.chdir(home)
    monkeypatch.setenv("PATH", os.pathsep.join([".", str(home / "a"), f'"{home / "b"}"']))
    monkeypatch.setattr("sys.platform", "win32")
    assert (system.find_program("claude"), system.find_program("claude", or_script=True)) == (None, str(script))
    real = program(home / "b/claude.exe")
    assert system.find_program("claude", or_script=True) == str(real)


def test_a_pipe_gets_utf_8_and_plain_line_ends(shop):
    shop.fact("language", "The docs are in 日本語.")
    like_windows = "import sys; sys.stdout.reconfigure(encoding='cp1252', newline='\\r\\n')"
    shown = shop.spawn("why", "language", prelude=like_windows).out
    assert ("日本語" in shown, "\r" in shown) == (True, False)


def hold_open(monkeypatch, path, tries, meanwhile=lambda: None):
    """Makes so many tries to replace a file fail as they do on Windows."""
    replace, left = os.replace, iter(range(tries))

    def refuse(source, target):
        if Path(target) == path and next(left, None) is not None:
            meanwhile()
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)


def test_a_write_waits_for_a_program_that_has_the_file_open(shop, monkeypatch):
    shop.fact("first", "We ship on Mondays.")
    hold_open(monkeypatch, shop.index, 3)
    shop.json("remember", "Invoices are in euros.", "--name", "euros")
    assert "(euros.md)" in shop.index.read_text("utf-8")


def test_what_that_program_writes_meanwhile_is_kept(shop, monkeypatch):
    shop.fact("first", "We ship on Mondays.")
    hold_open(monkeypatch, shop.index, 1, lambda: write(shop.index, b"Theirs\n" + shop.index.read_bytes()))
    shop.json("remember", "Invoices are in euros.", "--name", "euros")
    text = shop.index.read_text("utf-8")
    assert ("Theirs" in text, "(euros.md)" in text) == (True, True)


def test_a_file_that_stays_open_is_named_and_nothing_changes(shop, monkeypatch):
    shop.fact("first", "We ship on Mondays.")
    hold_open(monkeypatch, shop.index, 1000)
    message = shop.json("remember", "Invoices are in euros.", status=2)["error"]["message"]
    assert message.startswith(f"{shop.index}: another program has it open")
    assert sorted(path.name for path in shop.memory.iterdir()) == ["MEMORY.md", "first.md"]


def test_a_hook_on_windows_does_not_keep_the_cache_file_open(shop, monkeypatch):
    from dreamcheck.hooks import briefing, worker

    cache.make_folder()
    worker._save(Path(cache.location(str(shop.root))), briefing.unchecked(str(shop.root), "claude"))
    monkeypatch.setattr("sys.platform", "win32")
    cached = cache.load(str(shop.root), "claude")
    assert cached.meta["root"] == str(shop.root)
    assert cached.texts("SELECT file FROM pragma_database_list") == [""]
    cached.close()


def test_an_edit_on_windows_is_dated_by_its_mtime(home, monkeypatch):
    note = write(home / "note.md", "Text.")
    edited = note.stat().st_ctime_ns + 60 * 10**9  # There, the ctime stays at the file's creation.
    os.utime(note, ns=(edited, edited))
    monkeypatch.setattr("sys.platform", "win32")
    assert cache.stamp(os.fsencode(note))[1] == edited


def test_a_time_before_1970_needs_no_help_from_the_system(monkeypatch):
    monkeypatch.delattr(clock, "datetime")  # Its `fromtimestamp` fails on Windows.
    assert clock.iso(-0.001) == "1969-12-31T23:59:59.999Z"


def test_the_worker_gets_a_hidden_console_for_git_to_inherit(shop, monkeypatch):
    class Started:
        def __init__(self, command, creationflags, **_):
            flags.append(creationflags)

    flags = []
    monkeypatch.setattr("subprocess.CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr("subprocess.Popen", Started)
    jobs.request("refresh", HookEvent("claude", {"hook_event_name": "SessionStart", "cwd": str(shop.root)}))
    assert flags == [0x08000000]


def test_a_path_with_backslashes_is_the_same_path(shop):
    shop.configure("[history]\nnever_paths = ['clients/acme', 'tax\\2025']\n")
    for text in ("open clients\\acme\\plan.md", 'read "clients\\\\acme"', "see tax/2025", "fix the invoices"):
        shop.say(text)
    shop.call("Edit", file_path=str(shop.root / "src/billing.py").replace("/", "\\"))
    assert shop.json("sessions", "show")["files"] == ["src/billing.py"]
    assert shop.sql("SELECT text FROM turns") == [("fix the invoices",)]
    folder = str(shop.root).replace("/", "\\")
    assert "this project's folder" in shop.run("remember", f"Work in {folder} only.", "--scope", "user-global").err


def test_install_path_on_windows_copies_the_program(home, monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(home / "Scripts"))
    monkeypatch.setattr(install, "sys", type("Windows", (), {"platform": "win32", "executable": sys.executable}))
    with pytest.raises(DreamcheckError, match="has no `dreamcheck` command"):
        install.install("path", bool)
    program(home / "Scripts/dreamcheck.exe", "MZ")
    assert install.install("path", bool).applied
    copy = home / ".local/bin/dreamcheck.exe"
    assert (copy.read_bytes(), copy.is_symlink(), install.install("path", bool).changes) == (b"MZ", False, [])
    install.uninstall("path", bool)
    assert not copy.exists()


@pytest.fixture
def ignoring_case(home, monkeypatch):
    """Makes Python find a file in the home folder by its name in any case."""

    access = os.access

    def on_disk(path):
        if not isinstance(path, str | Path) or not Path(path).is_relative_to(home):
            return path
        found = home
        for part in Path(path).relative_to(home).parts:
            names = os.listdir(found) if access(found, os.X_OK) else []  # noqa: PTH208
            found /= next((name for name in names if name.lower() == part.lower()), part)
        return str(found)

    for module, name in ((os, "stat"), (os, "lstat"), (os, "unlink"), (os, "access"), (io, "open"), (builtins, "open")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda path, *a, real=real, **k: real(on_disk(path), *a, **k))
    monkeypatch.setattr(os, "replace", lambda old, new, real=os.replace: real(old, on_disk(new)))


@pytest.mark.parametrize(("old", "new"), [("ui/Button.tsx", "ui/button.tsx"), ("Ui/button.tsx", "ui/button.tsx")])
def test_a_rename_that_changes_only_case_is_found(shop, ignoring_case, old, new):
    shop.commit("Add", {old: "export const Button = 1\n", "CLAUDE.md": f"Buttons are in `{old}`.\n"})
    shop.write({old: None})
    (shop.root / old).parent.rmdir()
    shop.git("add", "-A")
    shop.commit("Rename", {new: "export const Button = 1\n"})
    assert [(found["text"], found["replacement"]) for found in shop.findings()] == [(old, new)]


def test_an_index_line_in_another_case_is_mended_and_gets_no_twin(shop, ignoring_case):
    shop.fact("deploy", "We ship on Mondays.", indexed=False)
    write(shop.index, "- [Deploy](Deploy.md) — When we ship\n")
    shop.run("fix", "--yes")
    assert shop.index.read_text("utf-8") == "- [Deploy](deploy.md) — When we ship\n"


def test_an_index_named_in_lower_case_is_the_index(shop, ignoring_case):
    shop.fact("deploy", "We ship on Mondays.", indexed=False)
    write(shop.memory / "memory.md", "- [Deploy](deploy.md) — When we ship\n")
    assert shop.flagged() == []
    shop.json("remember", "Invoices are in euros.", "--name", "euros")
    assert shop.index.read_text("utf-8").count("](") == 2


def test_no_fact_takes_the_name_of_the_index(shop):
    assert shop.run("remember", "Invoices are in euros.", "--name", "memory").status != 0
    assert shop.facts() == []
