"""Marks for tests that cannot run on every system."""

import sys

import pytest

any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that takes any bytes as a name")


def posix_only(needs):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs {needs}")
