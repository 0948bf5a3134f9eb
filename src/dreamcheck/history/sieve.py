"""What is never kept: exchanges that the user marked, paths that they listed, and what they purged."""

import re
from pathlib import Path

from dreamcheck.agents.events import Call, Event, Turn
from dreamcheck.state.database import Database

_MARKER = re.compile(r"\[(?:dreamcheck|historian):skip\]")


def _pattern(path: str) -> str:
    """A path is found wherever it is written, in full or from the home folder. `*` stands for any part of one."""
    path = path.removeprefix(f"{Path.home()}/").removeprefix("~/").removeprefix("./")
    if not (inner := path.strip("*")):
        return ""
    # A name is matched whole, or `.env` would take `os.environ` with it.
    start = r"(?<!\w)" if re.match(r"[\w.]", path) else ""
    end = r"(?!\w)" if re.search(r"\w$", path) else ""
    return start + r"\S*".join(re.escape(part) for part in re.split(r"\*+", inner)) + end


class Sieve:
    def __init__(self, db: Database, never_paths: list[str]) -> None:
        rows = db.run("SELECT kind, value FROM purged WHERE project = :project").fetchall()
        self._purged = {value for kind, value in rows if kind != "before"}
        self._before = max((value for kind, value in rows if kind == "before"), default="")
        patterns = [pattern for path in never_paths if (pattern := _pattern(path))]
        self._paths = re.compile("|".join(patterns), re.ASCII) if patterns else None
        self.is_skipping = False  # From a marked prompt until the next prompt.

    def names_a_path(self, text: str | None) -> bool:
        return bool(self._paths and text and self._paths.search(text))

    def passes(self, event: Event) -> bool:
        if isinstance(event, Call):
            return not (self.is_skipping or event.id in self._purged or self.names_a_path(event.input))
        if isinstance(event, Turn):
            is_marked = ":skip]" in event.text and bool(_MARKER.search(event.text))
            if event.form in ("interjected", "refusal"):  # The agent is still at work on the same prompt.
                self.is_skipping |= is_marked
            elif event.form != "assistant":
                self.is_skipping = is_marked
            if is_marked or self.is_skipping or self.names_a_path(event.text):
                return False
        elif self.names_a_path(event.error):
            return False
        return not (event.uuid in self._purged or event.session in self._purged or event.at < self._before)
