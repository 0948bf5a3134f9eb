"""Finds notes that miss their readers: rules that never load, undocumented files, and facts that nobody opens."""

import posixpath
import re
from collections.abc import Iterator

from dreamcheck import clock
from dreamcheck.clients import registry
from dreamcheck.db import deliveries
from dreamcheck.history import ingest, queries
from dreamcheck.notes import shared_fields
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_MAX_UNDOCUMENTED = 20
_MIN_SESSIONS = 3  # In an idle project, it means nothing that a fact was not read.
# A description made only of these, such as "Some notes", does not say when to open its fact.
VAGUE_WORDS = parse_statement(
    "notes misc miscellaneous info information details stuff things general important various context memory"
    " fact facts feedback reference overview summary todo see file promoted proposal"
).words


def _matching(paths: list[str], patterns: list[str], anywhere: bool = False) -> list[str]:
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | (glob.MATCHBASE if anywhere else 0)
    try:
        return glob.globfilter(paths, patterns, flags=flags)
    except PatternLimitException:
        return paths


def _may_be_ignored(workspace: Workspace, patterns: list[str]) -> bool:
    """Tells whether the patterns may match files that git ignores, which the list of files leaves out."""
    tree, repo = workspace.verifier.view.tree, workspace.project.repo
    fixed = [posixpath.dirname(re.split(r"[*?{\[]", g)[0]) or g for g in patterns if g]
    samples = {g.replace("**/", "").replace("**", "x").replace("*", filler) for g in patterns for filler in ("", "x")}
    is_unlisted = any(tree.exists(start) and start not in tree.paths for start in fixed)
    return is_unlisted or bool(repo and repo.ignored(sorted(samples - {""})))


def dead_rules(workspace: Workspace, notes: list[Note]) -> Iterator[Finding]:
    """Yields a finding for each rule whose path patterns match no file."""
    root, tree = workspace.project.root, workspace.verifier.view.tree
    for note in (note for note in notes if note.path.is_relative_to(root) and note.frontmatter.end):
        globs = [glob for glob in registry.scope_globs(note) if not glob.startswith("!")]
        if not globs or str(note.frontmatter.fields.get("alwaysApply")).lower() == "true":
            continue
        home = re.split(r"(?:^|/)\.", posixpath.dirname(note.path.relative_to(root).as_posix()))[0]
        patterns = [posixpath.join(base, g.removeprefix("./").strip("/")) for g in globs for base in {home, ""}]
        is_matched = _matching([*tree.paths.files, *tree.paths.folders], patterns, anywhere=True)
        if not is_matched and not _may_be_ignored(workspace, patterns):
            message = f"no file matches {', '.join(globs)}, so this rule never loads"
            yield Finding.at("dead_rule", note.path, note.line_of(globs[0]), globs[0], message)


def undocumented(workspace: Workspace, notes: list[Note]) -> Iterator[Finding]:
    """Yields a finding for each path in `audit.documented` that no instruction file or README mentions."""
    project, globs = workspace.project, workspace.settings.audit.documented
    own = [note for note in notes if note.path.is_relative_to(project.root)]
    if not globs or not own:
        return
    paths, text = workspace.verifier.view.tree.paths, "\n".join(note.body for note in (*own, *project.team_docs))
    things = _matching([*paths.files, *(f"{folder}/" for folder in paths.folders)], globs)
    names = {thing: posixpath.splitext(posixpath.basename(thing.rstrip("/")))[0] for thing in sorted(things)}
    missing = [thing for thing, name in names.items() if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]
    if len(missing) > _MAX_UNDOCUMENTED:
        project.notices.add(f"{len(missing)} things are undocumented; the first {_MAX_UNDOCUMENTED} are listed")
    home = min(own, key=lambda note: (not project.is_always_loaded(note.path), len(note.path.parts)))
    for thing in missing[:_MAX_UNDOCUMENTED]:
        yield Finding.at("undocumented", home.path, 1, thing, f"no instruction file or README mentions {thing}")


def unused(workspace: Workspace) -> Iterator[Finding]:
    """Yields a finding for each old fact that no recent session read or was given."""
    project, days = workspace.project, workspace.settings.audit.unused_days
    start = clock.now(-days)
    old = [f for f in project.store.facts if clock.iso(f.written_at) < start and not f.works_unread]
    old = [fact for fact in old if not fact.get("split_from")]  # Until it was split off, it loaded without being read.
    sessions = queries.sessions_since(workspace.db, start) if old else 0
    if sessions >= _MIN_SESSIONS and not project.shares_store and ingest.is_current(project, workspace.db):
        used = queries.last_uses(workspace.db, project.memory_dir)
        given = deliveries.counts(deliveries.GIVEN, start)
        old = [fact for fact in old if str(fact.path) not in given]
        for fact in (fact for fact in old if used.get(fact.name, "") < start and not shared_fields.is_mirror(fact)):
            message = f"none of the {sessions} sessions in the last {days} days has read or named it"
            yield Finding.at("unused", fact.path, 1, fact.name, message)


def description_of(line: str) -> str:
    """Returns the text after the link in an index line."""
    return re.sub(r"^.*?\]\([^)]*\)[\s*:|—–-]*", "", line).strip()


def weak_descriptions(store: Store) -> Iterator[Finding]:
    """Yields a finding for each fact whose index line says no more than its name does."""
    if store.index is None:
        return
    for number, fact in store.listed:
        description = description_of(store.index.lines[number - 1])
        name = parse_statement(re.sub(r"[-_]", " ", fact.name)).words | parse_statement(fact.name).words
        if parse_statement(description).words <= VAGUE_WORDS | name and parse_statement(fact.statement).words - name:
            problem = f'"{description}" does not say when to open it' if description else "is empty"
            line = fact.note.line_of("description:")
            yield Finding.at("weak_cue", fact.path, line, fact.name, f"its description {problem}")
