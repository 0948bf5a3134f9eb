"""A home that is thrown away, for runs that must touch nothing of the user's."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def own_world() -> Iterator[Path]:
    """A home of its own, with nothing of the user's client, git or dreamcheck settings."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="dreamcheck-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve()
        for key in [key for key in os.environ if key.startswith(("CLAUDE", "CODEX", "GEMINI", "GIT_", "XDG_"))]:
            del os.environ[key]
        os.environ.update(HOME=str(home), USERPROFILE=str(home), GIT_CONFIG_NOSYSTEM="1")
        os.environ.update(CLAUDE_CONFIG_DIR=str(home / "claude"), DREAMCHECK_HOME=str(home / "dreamcheck"))
        try:
            yield home
        finally:
            os.environ.clear()
            os.environ.update(saved)
