"""The terminal output of the main commands on the sample project, compared with the files in `screens/`.

To accept a change in wording, run this file with UPDATE_SNAPSHOTS=1 and read the diff.
"""

import os
import re
from pathlib import Path

from support import sample_project
from support.platforms import posix_only

SCREENS = Path(__file__).with_name("screens")
# The commands that change something come last.
COMMANDS = {
    "help": "--help",
    "status": "status",
    "status-verbose": "status --verbose",
    "list": "list",
    "check": "check",
    "why": "why invoices",
    "recall": "recall invoices --limit 1",
    "log": "log --limit 3",
    "review-list": "review list",
    "sessions": "sessions",
    "brief": "brief --days 5",
    "tokens": "tokens",
    "network": "network",
    "dream": "dream --dry-run",
    "fix": "fix",
    "forget": "forget black-friday",
    "undo": "undo",
}


def normalized(text, box):
    """Replaces what differs between runs: paths, times, and the ids of commits, changes and proposals."""
    text = text.replace(box.sessions.name, "<project>").replace(str(box.root.parent), "~")
    text = re.sub(r"\d{4}-\d\d-\d\d", "YYYY-MM-DD", text)
    text = re.sub(r"(?<=DD[ T])\d\d:\d\d(:\d\d)?", "hh:mm", text)
    text = re.sub(r"by words \(.*\)", "by words", text)  # The reason depends on which extras are installed.
    return re.sub(r"\b(?!5e55104)[0-9a-f]{7,40}\b", lambda match: "x" * len(match[0]), text)


@posix_only("the full width, of which an old Windows console has one column less")
def test_the_main_commands_print_what_the_snapshots_hold(home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    box = sample_project.storefront(home)
    actual = {}
    for name, line in COMMANDS.items():
        done = box.run(*line.split())
        actual[name] = normalized(f"$ dreamcheck {line}\n{done.err}{done.out}[exit {done.status}]\n", box)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        for name, text in actual.items():
            (SCREENS / f"{name}.txt").write_text(text, "utf-8")
    expected = [(SCREENS / f"{name}.txt").read_text("utf-8") for name in COMMANDS]
    assert "\n".join(actual.values()) == "\n".join(expected)
