"""dreamcheck's own folders stay where they were released, and hooks find the same ones."""

import subprocess
import sys
from pathlib import Path

import pytest

from dreamcheck import paths

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's folders")


@pytest.fixture
def environment(home, tmp_path, monkeypatch):
    """No folder is chosen, and the Python environment is an empty folder."""
    monkeypatch.delenv("DREAMCHECK_HOME")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    return tmp_path


def folders():
    assert Path(paths.cache_dir_for_hooks()) == paths.cache_dir()
    return [paths.data_dir(), paths.settings_file(), paths.cache_dir()]


def test_the_folders_have_not_moved(environment, home, monkeypatch):
    names = [".local/share/dreamcheck", ".config/dreamcheck/config.toml", ".cache/dreamcheck"]
    assert folders() == [home / name for name in names]
    monkeypatch.setenv("HOME", str(home / "other"))
    assert folders() == [home / "other" / name for name in names]
    for kind in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind))
    assert folders() == [home / "DATA/dreamcheck", home / "CONFIG/dreamcheck/config.toml", home / "CACHE/dreamcheck"]
    monkeypatch.setenv("DREAMCHECK_HOME", "~/own")
    assert folders() == [home / "other/own", home / "other/own/config.toml", home / "other/own/cache"]


def test_only_the_first_hook_imports_platformdirs(environment, home):
    code = f"""import sys; sys.prefix = {str(environment)!r}
from dreamcheck import paths
print(paths.cache_dir_for_hooks(), "platformdirs" in sys.modules)"""
    answers = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert answers == [f"{home}/.cache/dreamcheck True\n", f"{home}/.cache/dreamcheck False\n"]


def test_a_saved_answer_that_is_damaged_or_cannot_be_written_does_no_harm(environment, home, monkeypatch):
    (environment / "dreamcheck-cache-dir.json").write_text("[")
    assert paths.cache_dir_for_hooks() == f"{home}/.cache/dreamcheck"
    monkeypatch.setattr(sys, "prefix", str(environment / "missing"))
    assert paths.cache_dir_for_hooks() == f"{home}/.cache/dreamcheck"
