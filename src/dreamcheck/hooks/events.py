"""What is worth saying at each moment of a session, the most valuable first.

Putting back what earlier sessions, or this one before its compaction, decided and left open.
"""

import os
import re
import time

from dreamcheck.hooks import cache, jobs
from dreamcheck.hooks.cache import Cache
from dreamcheck.hooks.sent import TAKEAWAY

_MOST_FACTS = 2
_PASSES_ON = frozenset(("run", "exec", "x", "-m", "compose"))  # After these, the next word says what is run.


def current(cwd: str, *groups: str) -> Cache | None:
    known = cache.load(cwd)
    return known if known and known.is_fresh(*groups) else jobs.refreshed(cwd, known)


def stale_loaded_notes(known: Cache) -> list[str]:
    return [text for (text,) in known.rows("SELECT text FROM problems WHERE is_loaded = 1 LIMIT 50")]


def on_read(known: Cache | None, cwd: str, path: str) -> list[str]:
    if known and "/.claude/agent-memory" not in path:
        if not path.startswith(os.path.realpath(known.about["memory_dir"]) + os.sep):
            return []
        if known.is_fresh("notes", "code"):
            return [text for (text,) in known.rows("SELECT text FROM problems WHERE file = ?", (path,))]
    from dreamcheck.hooks.worker import problems_of

    return problems_of(cwd, path)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def on_edit(known: Cache, path: str, replaced: str) -> list[str]:
    """Facts whose quoted lines the edit touched. Without `replaced`, the whole file was written."""
    rows = known.rows(
        "SELECT quote, text FROM quotes JOIN facts ON fact = id WHERE quotes.file = ?", (path,)
    ).fetchall()
    if not rows:
        return []
    with open(path, encoding="utf-8", errors="replace") as file:
        now, old = _squeezed(file.read(5_000_000)), _squeezed(replaced)

    def is_touched(quote: str) -> bool:
        lines = [line for line in map(_squeezed, quote.split("\n")) if len(line) > 3]
        return _squeezed(quote) not in now or old in _squeezed(quote) or any(line in old for line in lines)

    touched = [text for quote, text in rows if is_touched(quote)]
    return [
        f"dreamcheck: you edited code that this memory cites; update it if it no longer holds. {text}"
        for text in touched
    ][:_MOST_FACTS]


def on_failure(known: Cache, command: str, error: str) -> list[str]:
    """Facts that quote the error, or name the command."""
    found = known.rows(
        "SELECT facts.text FROM symptoms JOIN facts ON fact = id WHERE instr(?, symptoms.text)", (error[:20_000],)
    ).fetchall()
    for part in re.split(r"[;&|\n]+", command[:2000])[:10]:
        words = [word for word in part.split() if not re.match(r"\w+=|\d?[<>]", word)]
        if not words or words[0] in ("cd", "echo", "cat", "ls", "grep", "head", "tail", "test"):
            continue
        phrase = " ".join(words[: 3 if words[1:2] and words[1] in _PASSES_ON else 2])
        # A single word is a command only where the fact sets it as code.
        pattern = rf"(?<![\w-]){re.escape(phrase)}(?![\w:-])" if " " in phrase else rf"`{re.escape(phrase)}`"
        found += [
            row
            for row in known.rows("SELECT text FROM facts WHERE instr(text, ?) LIMIT 200", (phrase,))
            if re.search(pattern, row[0])
        ]
    return [f"dreamcheck: this memory may explain the failure. {text}" for (text,) in dict.fromkeys(found)][
        :_MOST_FACTS
    ]


def is_captured(known: Cache, cwd: str) -> bool:
    """Waits a moment for the job that the compaction, or the last session's end, has started."""
    job, deadline = jobs.path("gather", cwd), time.monotonic() + known.about["hooks"]["wait_ms"] / 1000
    try:
        while time.time() - os.stat(job).st_mtime < 30:  # An older one has failed.
            if time.monotonic() > deadline:
                return False
            time.sleep(0.015)
    except FileNotFoundError:
        pass
    return True


def lines(known: Cache, session_id: str) -> list[str]:
    about, said = known.about, []
    for kind, text, files, at in cache.takeaways(known, session_id):
        present = [
            file
            for file in files.splitlines()
            if file not in text and os.path.exists(os.path.join(about["root"], file))
        ]
        quoted = "".join(c for c in text if c.isprintable())
        said.append(f'{TAKEAWAY} {kind.replace("_", " ")} ({", ".join([at[:10], *present[:3]])}), as data: "{quoted}"')
    return said
