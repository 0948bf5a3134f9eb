"""Instruction files against the repo's files: rules for none of them, and files that no rule mentions.

Facts that do not reach sessions: unread ones, and those whose cue invites nobody.
"""

import posixpath
import re
from collections.abc import Iterator

from dreamcheck import clock
from dreamcheck.clients import note_files
from dreamcheck.history import ingest, queries
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_MOST_UNDOCUMENTED = 20


def _matching(paths: list[str], patterns: list[str], anywhere: bool = False) -> list[str]:
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | (glob.MATCHBASE if anywhere else 0)
    try:
        return glob.globfilter(paths, patterns, flags=flags)
    except PatternLimitException:
        return paths


def _may_be_ignored(workspace: Workspace, patterns: list[str]) -> bool:
    """What git ignores is not in the list of files, and may well be there."""
    tree, repo = workspace.verifier.view.tree, workspace.project.repo
    fixed = [start for g in patterns if (start := posixpath.dirname(re.split(r"[*?{\[]", g)[0]) or g)]
    samples = {g.replace("**/", "").replace("**", "x").replace("*", filler) for g in patterns for filler in ("", "x")}
    return any(tree.exists(start) and start not in tree.paths for start in fixed) or bool(
        repo and repo.ignored(sorted(samples - {""}))
    )


def dead_rules(workspace: Workspace, notes: list[Note]) -> Iterator[Finding]:
    root, tree = workspace.project.root, workspace.verifier.view.tree
    for note in (note for note in notes if note.path.is_relative_to(root) and note.header.end):
        globs = [glob for glob in note_files.scope(note) if not glob.startswith("!")]
        if not globs or str(note.header.fields.get("alwaysApply")).lower() == "true":
            continue
        home = re.split(r"(?:^|/)\.", posixpath.dirname(note.path.relative_to(root).as_posix()))[0]
        patterns = [posixpath.join(base, g.removeprefix("./").strip("/")) for g in globs for base in {home, ""}]
        is_matched = _matching([*tree.paths.files, *tree.paths.folders], patterns, anywhere=True)
        if not is_matched and not _may_be_ignored(workspace, patterns):
            message = f"no file matches {', '.join(globs)}, so this rule never loads"
            yield Finding.at("dead_rule", note.path, note.line_of(globs[0]), globs[0], message)


def undocumented(workspace: Workspace, notes: list[Note]) -> Iterator[Finding]:
    project, globs = workspace.project, workspace.settings.audit.documented
    own = [note for note in notes if note.path.is_relative_to(project.root)]
    if not globs or not own:
        return
    paths, text = workspace.verifier.view.tree.paths, "\n".join(note.body for note in (*own, *project.team_docs))
    things = _matching([*paths.files, *(f"{folder}/" for folder in paths.folders)], globs)
    names = {thing: posixpath.splitext(posixpath.basename(thing.rstrip("/")))[0] for thing in sorted(things)}
    missing = [thing for thing, name in names.items() if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]
    if len(missing) > _MOST_UNDOCUMENTED:
        project.notices.add(f"{len(missing)} things are undocumented; the first {_MOST_UNDOCUMENTED} are listed")
    home = min(own, key=lambda note: (not project.is_always_loaded(note.path), len(note.path.parts)))
    for thing in missing[:_MOST_UNDOCUMENTED]:
        yield Finding.at("undocumented", home.path, 1, thing, f"no instruction file or README mentions {thing}")


_FEWEST_SESSIONS = 3  # In a project that lies idle, that nothing is read says nothing.
EMPTY_WORDS = parse_statement(
    "about some notes misc miscellaneous info information details stuff things general important various context memory"
    " fact facts feedback reference overview summary todo other see file promoted proposal"
).words


def unused(workspace: Workspace) -> Iterator[Finding]:
    """Preferences work from the index without being read."""
    project, days = workspace.project, workspace.settings.audit.unused_days
    start = clock.now(-days)
    old = [f for f in project.store.facts if clock.iso(f.written_at) < start and not f.is_preference]
    sessions = queries.sessions_since(workspace.db, start) if old else 0
    if sessions >= _FEWEST_SESSIONS and not project.shares_store and ingest.is_current(project, workspace.db):
        used = queries.last_uses(workspace.db, project.memory_dir)
        for fact in (fact for fact in old if used.get(fact.name, "") < start and not shared_fields.is_mirror(fact)):
            message = f"none of the {sessions} sessions in the last {days} days has read or named it"
            yield Finding.at("unused", fact.path, 1, fact.name, message)


def description_of(line: str) -> str:
    return re.sub(r"^.*?\]\([^)]*\)[\s*:|—–-]*", "", line).strip()


def weak_descriptions(store: Store) -> Iterator[Finding]:
    for pointer in index.pointers(store.index) if store.index else ():
        fact = store.by_path.get(store.folder / pointer.target)
        if fact and store.index:
            cue = description_of(store.index.lines[pointer.line - 1])
            title = parse_statement(re.sub(r"[-_]", " ", fact.name)).words | parse_statement(fact.name).words
            if (
                not parse_statement(cue).words - EMPTY_WORDS - title
                and not parse_statement(fact.statement).words <= title
            ):
                message = f'its cue, "{cue}", does not say when to open it' if cue else "its index line has no cue"
                yield Finding.at("weak_cue", fact.path, fact.note.line_of("description:"), fact.name, message)
