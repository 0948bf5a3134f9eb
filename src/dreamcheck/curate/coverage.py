"""Instruction files against the repo's files: rules for none of them, and files that no rule mentions."""

import posixpath
import re
from collections.abc import Iterator

from dreamcheck.agents import note_files
from dreamcheck.changes.context import Context
from dreamcheck.notes.note import Note
from dreamcheck.verify.finding import Finding

_MOST_UNDOCUMENTED = 20


def _matching(paths: list[str], patterns: list[str], anywhere: bool = False) -> list[str]:
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | (glob.MATCHBASE if anywhere else 0)
    try:
        return glob.globfilter(paths, patterns, flags=flags)
    except PatternLimitException:
        return paths


def _may_be_ignored(context: Context, patterns: list[str]) -> bool:
    """What git ignores is not in the list of files, and may well be there."""
    tree, repo = context.verifier.world.tree, context.project.repo
    fixed = [start for g in patterns if (start := posixpath.dirname(re.split(r"[*?{\[]", g)[0]) or g)]
    samples = {g.replace("**/", "").replace("**", "x").replace("*", filler) for g in patterns for filler in ("", "x")}
    return any(tree.exists(start) and start not in tree.paths for start in fixed) or bool(
        repo and repo.ignored(sorted(samples - {""}))
    )


def dead_rules(context: Context, notes: list[Note]) -> Iterator[Finding]:
    root, tree = context.project.root, context.verifier.world.tree
    for note in (note for note in notes if note.path.is_relative_to(root) and note.header.end):
        globs = [glob for glob in note_files.scope(note) if not glob.startswith("!")]
        if not globs or str(note.header.fields.get("alwaysApply")).lower() == "true":
            continue
        home = re.split(r"(?:^|/)\.", posixpath.dirname(note.path.relative_to(root).as_posix()))[0]
        patterns = [posixpath.join(base, g.removeprefix("./").strip("/")) for g in globs for base in {home, ""}]
        is_matched = _matching([*tree.paths.files, *tree.paths.folders], patterns, anywhere=True)
        if not is_matched and not _may_be_ignored(context, patterns):
            message = f"no file matches {', '.join(globs)}, so this rule never loads"
            yield Finding.at("dead_rule", note.path, note.line_of(globs[0]), globs[0], message)


def undocumented(context: Context, notes: list[Note]) -> Iterator[Finding]:
    project, globs = context.project, context.settings.audit.documented
    own = [note for note in notes if note.path.is_relative_to(project.root)]
    if not globs or not own:
        return
    paths, text = context.verifier.world.tree.paths, "\n".join(note.body for note in (*own, *project.team_docs))
    things = _matching([*paths.files, *(f"{folder}/" for folder in paths.folders)], globs)
    names = {thing: posixpath.splitext(posixpath.basename(thing.rstrip("/")))[0] for thing in sorted(things)}
    missing = [thing for thing, name in names.items() if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]
    if len(missing) > _MOST_UNDOCUMENTED:
        project.notices.add(f"{len(missing)} things are undocumented; the first {_MOST_UNDOCUMENTED} are listed")
    home = min(own, key=lambda note: (not project.is_always_loaded(note.path), len(note.path.parts)))
    for thing in missing[:_MOST_UNDOCUMENTED]:
        yield Finding.at("undocumented", home.path, 1, thing, f"no instruction file or README mentions {thing}")
