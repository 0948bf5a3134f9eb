"""Marks for tests that cannot run on every system."""

import sys

import pytest


def posix_only(needs):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs {needs}")
