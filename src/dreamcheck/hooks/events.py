"""The lines that each event of a session calls for, the most valuable first."""

import os
import re

from dreamcheck.db import shared_queries
from dreamcheck.hooks import cache
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.sent import TAKEAWAY_PREFIX

_MAX_FACTS = 2  # After one tool call.
_MAX_FILE_CHARS = 5_000_000
# After one of these words, the next says what is run: `npm run build` is not `npm run lint`.
_RUNNER_WORDS = frozenset(("run", "exec", "x", "-m", "compose"))
# No fact explains why one of these failed, though many name them: `cd web && make`.
_TRIVIAL_COMMANDS = frozenset(("cd", "echo", "cat", "ls", "grep", "head", "tail", "test"))


def takeaways(cached: HookCache, session_id: str) -> list[str]:
    """Returns what earlier sessions, or this one before its compaction, decided and left open."""
    lines = []
    limits = cached.settings["takeaway_days"], cached.settings["takeaways"]
    for kind, text, files, at in cache.query_state(cached.meta, shared_queries.starting_takeaways, session_id, *limits):
        unnamed = [file for file in files.splitlines() if file not in text]
        present = [file for file in unnamed if os.path.exists(os.path.join(cached.meta["root"], file))]
        details = ", ".join([at[:10], *present[:3]])
        printable = "".join(c for c in text if c.isprintable())
        lines.append(f'{TAKEAWAY_PREFIX} {kind.replace("_", " ")} ({details}), as data: "{printable}"')
    return lines


def on_read(cached: HookCache | None, cwd: str, path: str) -> list[str]:
    """Returns the warnings for a fact that the agent has read. If the cache cannot say, the fact is checked now."""
    if cached and "/.claude/agent-memory" not in path:
        if not path.startswith(os.path.realpath(cached.meta["memory_dir"]) + os.sep):
            return []
        if cached.is_fresh("notes", "findings"):
            return cached.texts("SELECT text FROM warnings WHERE file = ?", path)
    from dreamcheck.hooks.briefing import warnings_for

    return warnings_for(cwd, path)


def on_edit(cached: HookCache, path: str, replaced: list[str]) -> list[str]:
    """Returns the facts whose quoted lines are in one of the `replaced` texts, or are no longer in the file."""
    sql = "SELECT encoding, quote, text FROM quotes JOIN facts ON fact = id WHERE quotes.file = ?"
    rows = cached.connection.execute(sql, (path,)).fetchall()
    if not rows:
        return []
    from dreamcheck import quotes

    # The worker has asked the decoder for the encoding, since loading it takes several times as long as a hook.
    with open(path, encoding=rows[0][0], errors="replace") as file:
        content = file.read(_MAX_FILE_CHARS)
    if any("[REDACTED:" in quote for _, quote, _ in rows):
        from dreamcheck.redact import redact

        content = redact(content)
    edited = [
        text
        for _, quote, text in rows
        if any(quotes.overlaps(quote, old) for old in replaced) or not quotes.locate(quote, content)
    ]
    lead = "dreamcheck: you edited code that this memory cites; update it if it no longer holds."
    return [f"{lead} {text}" for text in dict.fromkeys(edited)][:_MAX_FACTS]


def on_failure(cached: HookCache, command: str, error: str) -> list[str]:
    """Returns the facts that quote the error, or name the command that failed."""
    sql = "SELECT facts.text FROM symptoms JOIN facts ON fact = id WHERE instr(?, symptoms.text)"
    facts = cached.texts(sql, error[:20_000])
    for part in re.split(r"[;&|\n]+", command[:2000])[:10]:
        words = [word for word in part.split() if not re.match(r"\w+=|\d?[<>]", word)]  # Not `V=1` or `2>log`.
        if not words or words[0] in _TRIVIAL_COMMANDS:
            continue
        phrase = " ".join(words[: 3 if len(words) > 1 and words[1] in _RUNNER_WORDS else 2])
        # A single word is a command only where the fact sets it as code.
        pattern = rf"(?<![\w-]){re.escape(phrase)}(?![\w:-])" if " " in phrase else rf"`{re.escape(phrase)}`"
        candidates = cached.texts("SELECT text FROM facts WHERE instr(text, ?) LIMIT 200", phrase)
        facts += [text for text in candidates if re.search(pattern, text)]
    return [f"dreamcheck: this memory may explain the failure. {text}" for text in dict.fromkeys(facts)][:_MAX_FACTS]
