"""The lines that each event of a session calls for, the most valuable first."""

import os
import re

from dreamcheck.db import shared_queries
from dreamcheck.hooks import cache, freshness
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.dialects import HookEvent
from dreamcheck.hooks.sent import TAKEAWAY_PREFIX
from dreamcheck.text import printable_line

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
        lines.append(printable_line(f'{TAKEAWAY_PREFIX} {kind.replace("_", " ")} ({details}), as data: "{text}"'))
    return lines


def on_read(event: HookEvent, cached: HookCache | None, path: str) -> list[str]:
    """Returns the warnings for a fact that the agent has read. One that the cache has never checked is checked now."""
    if cached and os.path.join(os.sep, ".claude", "agent-memory") not in path:
        if not path.startswith(os.path.realpath(cached.meta["memory_dir"]) + os.sep):
            return []
        cached, drift = freshness.assess(event, cached, path)
        if drift.is_checked:
            name = os.path.basename(path)
            warnings = cached.texts("SELECT text FROM warnings WHERE file = ?", path)
            if drift.remark or (warnings and not cached.is_fresh("findings")):
                remark = drift.remark or "was last checked before other code changed."
                doubt = f"dreamcheck: memory/{name} {remark} `dreamcheck why` checks it now."
                return [printable_line(doubt), *warnings]
            return warnings
    from dreamcheck.hooks.briefing import warnings_for

    return warnings_for(event.cwd, path)


def on_edit(event: HookEvent, cached: HookCache, paths: list[str]) -> dict[str, str]:
    """Returns a line for each fact whose quoted lines were edited, with the fact's file."""
    lead = "dreamcheck: you edited code that this memory cites; update it if it no longer holds."
    facts = dict(row for path in paths for row in _citing(cached, os.path.realpath(path), event.replaced))
    return {f"{lead} {text}": file for file, text in list(facts.items())[:_MAX_FACTS] if os.path.exists(file)}


def _citing(cached: HookCache, path: str, replaced: list[str]) -> list[tuple[str, str]]:
    """Returns the facts whose quoted lines are in one of the `replaced` texts, or are no longer in the file."""
    sql = "SELECT encoding, quote, facts.file, text FROM quotes JOIN facts ON fact = id WHERE quotes.file = ?"
    rows = cached.connection.execute(sql, (path,)).fetchall()
    if not rows or not os.path.isfile(path):
        return [(file, text) for _, _, file, text in rows]
    from dreamcheck import quotes

    # The worker has asked the decoder for the encoding, since loading it takes several times as long as a hook.
    with open(path, encoding=rows[0][0], errors="replace") as source:
        content = source.read(_MAX_FILE_CHARS)
    redacted = ""
    if any("[REDACTED:" in quote for _, quote, _, _ in rows):
        from dreamcheck.redact import redact

        redacted = redact(content)
    return [
        (file, text)
        for _, quote, file, text in rows
        if any(quotes.overlaps(quote, old) for old in replaced)
        or not (quotes.locate(quotes.as_written(quote, content), content) or quotes.locate(quote, redacted))
    ]


def on_failure(event: HookEvent, cached: HookCache) -> dict[str, str]:
    """Returns a line for each fact that quotes the error or names the command that failed, with the fact's file."""
    sql = "SELECT file FROM symptoms JOIN facts ON fact = id WHERE instr(?, symptoms.text)"
    files = cached.texts(sql, event.output[:20_000]) if event.output and (event.has_failed or not event.read) else []
    for part in re.split(r"[;&|\n]+", event.command[:2000])[:10] if event.has_failed else ():
        words = [word for word in part.split() if not re.match(r"\w+=|\d?[<>]", word)]  # Not `V=1` or `2>log`.
        if not words or words[0] in _TRIVIAL_COMMANDS:
            continue
        phrase = " ".join(words[: 3 if len(words) > 1 and words[1] in _RUNNER_WORDS else 2])
        # A single word is a command only where the fact sets it as code.
        pattern = rf"(?<![\w-]){re.escape(phrase)}(?![\w:-])" if " " in phrase else rf"`{re.escape(phrase)}`"
        rows = cached.connection.execute("SELECT file, text FROM facts WHERE instr(text, ?) LIMIT 200", (phrase,))
        files += [file for file, text in rows if re.search(pattern, text)]
    texts = {file: freshness.quoted(event, cached, file) for file in list(dict.fromkeys(files))[:_MAX_FACTS]}
    lead = f"dreamcheck: this memory may explain the {'failure' if event.has_failed else 'output'}."
    return {f"{lead} {text}": file for file, text in texts.items() if text}
