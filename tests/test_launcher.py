"""How `bin/dreamcheck` sets itself up. The installers are stand-ins; `real_client/` runs the real pip."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.sandbox import write

ROOT = Path(__file__).parents[1]
PROGRAMS = "cat cksum dirname grep ln mkdir mv nohup readlink rm sed sleep tail tee tr".split()
# It makes a real environment, whose editable install is a path file as hatchling writes it.
UV = f"""#!/bin/sh
for last; do :; done
echo "uv $1 $last" >>"$HOME/calls"
[ ! -f "$HOME/failure" ] || {{ cat "$HOME/failure"; exit 1; }}
case $1 in
    venv) '{sys.executable}' -m venv --without-pip "$last" ;;
    pip) checkout=$PWD && cd "${{6%/bin/python}}"/lib/*/site-packages &&
        echo "$checkout/src" >_editable_impl_dreamcheck.pth ;;
esac
"""
# Python 3.9, whose pip installs the stand-in for uv.
OLD_PYTHON = """#!/bin/sh
case "$*" in
    -c*'(3, 8)'*) ;;
    '-m venv'*) mkdir -p "$3/bin" && ln -s "$0" "$3/bin/python" ;;
    '-m pip install'*uv==*) echo "pip uv" >>"$HOME/calls" && ln -s "$HOME/uv" "${0%/*}/uv" ;;
    *) exit 1 ;;
esac
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The stand-ins are shell scripts.")


class Machine:
    """A home with a space in its path, and a PATH with few programs."""

    def __init__(self, folder):
        self.home, self.tools = folder / "a user", folder / "tools"
        self.tools.mkdir()
        for name in PROGRAMS:
            (self.tools / name).symlink_to(shutil.which(name))
        write(self.home / "uv", UV).chmod(0o755)

    def with_uv(self):
        (self.tools / "uv").symlink_to(self.home / "uv")
        return self

    def plugin(self, version):
        """Installs a version of the plugin whose program only prints that version."""
        root = self.home / ".claude/plugins/cache/team/dreamcheck" / version
        for folder in ("bin", "scripts"):
            shutil.copytree(ROOT / folder, root / folder)
        for name in ("pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, root)
        write(root / "src/dreamcheck/__main__.py", f"import sys\nif sys.argv[1] != 'hook': print('{version}')")
        return root

    def launch(self, root, *args, given="", **env):
        env |= {"HOME": str(self.home), "PATH": str(self.tools)}
        command = [root / "bin/dreamcheck", *(args or ["--version"])]
        return subprocess.run(command, env=env, input=given, capture_output=True, text=True)

    def calls(self):
        return [line.partition(str(self.home))[0].strip() for line in (self.home / "calls").read_text().splitlines()]

    def session(self, root):
        """Starts a session, waits for the set-up that this begins, and returns what the next prompt tells the user."""
        news = self.home / ".claude/plugins/data/dreamcheck-team/venv.news"
        said = self.launch(root, "hook", given='{"hook_event_name": "SessionStart"}').stdout
        deadline = time.monotonic() + 120
        while not news.exists() or news.with_suffix(".lock").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        said += self.launch(root, "hook", given='{"hook_event_name": "UserPromptSubmit"}').stdout
        return json.loads(said)["systemMessage"]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_with_no_python_it_names_a_command(machine):
    done = machine.launch(machine.plugin("1"))
    assert done.returncode == 2
    assert "needs Python 3.11 to 3.14 or uv; run `brew install uv`" in done.stderr


def test_with_only_an_older_python_it_gets_uv_and_says_so(machine):
    write(machine.tools / "python3", OLD_PYTHON).chmod(0o755)
    root = machine.plugin("1")
    assert "gets uv from PyPI, and a Python through uv" in machine.session(root)
    assert machine.launch(root).stdout == "1\n"
    assert machine.calls() == ["pip uv", "uv venv", "uv pip .[anthropic,openai]"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("error: Failed to fetch: dns error", "could not reach the package index"),
        ("Failed to fetch: invalid peer certificate: UnknownIssuer", "certificate is not trusted"),
        ("No solution found when resolving dependencies", "lacks a pinned version"),
        ("Failed to build `ahocorasick-rs`", "has no wheel for this system"),
        ("Failed to download python-build-standalone/cpython-3.14", "uv could not download a Python"),
        ("because ensurepip is not available", "sudo apt install python3-venv"),
        ("No space left on device", "is full"),
        ('a "new" kind of fault', 'the set-up failed: a "new" kind of fault'),
    ],
)
def test_a_failure_names_its_cause_in_each_session_until_it_is_mended(machine, output, cause):
    root = machine.with_uv().plugin("1")
    failure = write(machine.home / "failure", output)
    assert cause in machine.session(root)
    assert cause in machine.session(root)
    failure.unlink()
    assert machine.session(root).startswith("dreamcheck: ready.")
    assert machine.launch(root, "hook", given='{"hook_event_name": "SessionStart"}').stdout == ""


def test_an_update_installs_only_when_the_dependencies_changed(machine):
    first = machine.with_uv().plugin("1")
    assert machine.launch(first).stdout == "1\n"
    link = machine.home / ".local/bin/dreamcheck"
    link.parent.mkdir(parents=True)
    link.symlink_to(first / "bin/dreamcheck")
    installed = machine.calls()

    second = machine.plugin("2")
    write(first / ".orphaned_at", "0")
    assert machine.launch(second).stdout == machine.launch(first).stdout == "2\n"
    assert machine.calls() == installed
    assert link.readlink() == second / "bin/dreamcheck"

    third = machine.plugin("3")
    write(third / "constraints.txt", "click==99")
    assert machine.launch(third).stdout == "3\n"
    assert machine.calls() == [*installed, "uv pip .[anthropic,openai]"]


def test_the_semantic_extra_is_added_on_request_and_kept(machine):
    root = machine.with_uv().plugin("1")
    for env in ({}, {"DREAMCHECK_SEMANTIC": "1"}, {"DREAMCHECK_SEMANTIC": "1"}, {}):
        machine.launch(root, **env)
    write(root / "constraints.txt", "click==99")
    os.utime(root / "constraints.txt", (time.time() + 9,) * 2)
    machine.launch(root)
    assert ["semantic" in call for call in machine.calls()[1:]] == [False, True, True]
