"""Facts that do not reach sessions: unread ones, and those whose cue invites nobody."""

import re
from collections.abc import Iterator

from dreamcheck import clock
from dreamcheck.changes.context import Context
from dreamcheck.history import reading, usage
from dreamcheck.notes import index, sharing
from dreamcheck.notes.store import Store
from dreamcheck.search.gist import gist
from dreamcheck.verify.finding import Finding

_FEWEST_SESSIONS = 3  # In a project that lies idle, that nothing is read says nothing.
EMPTY_WORDS = gist(
    "about some notes misc miscellaneous info information details stuff things general important various context memory"
    " fact facts feedback reference overview summary todo other see file promoted proposal"
).words


def unused(context: Context) -> Iterator[Finding]:
    """Preferences work from the index without being read."""
    project, days = context.project, context.settings.audit.unused_days
    start = clock.now(-days)
    old = [f for f in project.store.facts if clock.iso(f.written_at) < start and not f.is_preference]
    sessions = usage.sessions_since(context.db, start) if old else 0
    if sessions >= _FEWEST_SESSIONS and not project.shares_store and reading.is_current(project, context.db):
        used = usage.last_uses(context.db, project.memory_dir)
        for fact in (fact for fact in old if used.get(fact.name, "") < start and not sharing.is_mirror(fact)):
            message = f"none of the {sessions} sessions in the last {days} days has read or named it"
            yield Finding.at("unused", fact.path, 1, fact.name, message)


def cue_of(line: str) -> str:
    return re.sub(r"^.*?\]\([^)]*\)[\s*:|—–-]*", "", line).strip()


def weak_cues(store: Store) -> Iterator[Finding]:
    for pointer in index.pointers(store.index) if store.index else ():
        fact = store.by_path.get(store.folder / pointer.target)
        if fact and store.index:
            cue = cue_of(store.index.lines[pointer.line - 1])
            title = gist(re.sub(r"[-_]", " ", fact.name)).words | gist(fact.name).words
            if not gist(cue).words - EMPTY_WORDS - title and not gist(fact.statement).words <= title:
                message = f'its cue, "{cue}", does not say when to open it' if cue else "its index line has no cue"
                yield Finding.at("weak_cue", fact.path, fact.note.line_of("description:"), fact.name, message)
