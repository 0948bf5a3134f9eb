"""What tests need to run on every system, and marks for those that cannot."""

import shutil
import sys

import pytest

any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that takes any bytes as a name")


def remove_tree(folder):
    """Removes a folder with a repo in it. Windows does not delete git's objects while they are read-only."""
    for path in folder.rglob("objects/**/*"):
        path.chmod(0o700)
    shutil.rmtree(folder)


def is_private(path):
    """Tells whether only its owner can use a file. Windows has no such bits, and keeps a user's folders private."""
    return sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


def posix_only(needs):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs {needs}")
