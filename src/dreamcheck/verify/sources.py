"""Finds the notes that a check reads, and works out where each one's paths start from."""

import math
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from dreamcheck.clients import registry
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.project import TEAM_FILES, Project
from dreamcheck.repo.worktree import WorkTree, is_vendored, join
from dreamcheck.verify import procedures
from dreamcheck.verify.extract import NoteSource

# Notes that someone has moved out of the way: `memory-bank/archive/`, `.github/prompts/history/`.
_PUT_AWAY = re.compile(r"(?:memory|memory[-_]bank|prompts)/[._]?(?:archive[ds]?|history)/")


def project_notes(
    project: Project, tree: WorkTree, repo_only: bool, also: Iterable[Path]
) -> tuple[list[Note], list[Store]]:
    """Returns the notes that any client loads for the project, and the stores of the project and its subagents."""
    root = project.root
    stores = [] if repo_only else [project.store]
    stores += (store.load(f, project.settings.limits, project.notices) for f in registry.subagent_stores(root))
    loaded = (item.note.path for item in project.instructions if item.note.path.suffix.lower() == ".md")
    paths = [path for path in loaded if path.is_relative_to(root) and not path.is_relative_to(project.config_dir)]
    paths += (root / name for name in TEAM_FILES)
    own_files = [path for path in tree.paths.files if not is_vendored(path)]
    found = [*registry.instruction_files(root, own_files), *procedures.find(project, own_files)]
    paths += (path for path in found if not _PUT_AWAY.search(path.relative_to(root).as_posix()))
    paths += [] if repo_only else project.other_memory
    # Where one is a link to another, the file itself is the one to name.
    distinct = {path.resolve(): path for path in sorted([*paths, *also], key=lambda path: path == path.resolve())}
    folders = [folder for store in stores for folder in (store.folder, store.folder.resolve())]
    loose = [path for path in distinct.values() if not any(map(path.is_relative_to, folders))]
    notes = list(filter(None, map(project.read_note, loose)))
    for usual, path in registry.miscased_files(root, own_files).items():
        if not any(note.path in (usual, path) for note in notes):
            project.notices.add(f"skipped {path}: clients look for {usual.name}, in just that letter case")
    return [note for note in notes if note.path not in project.other_memory or note.body], stores


def source_of(note: Note, root: Path, in_store: bool) -> NoteSource:
    bases, folder = [""], ""
    if note.path.is_relative_to(root) and not in_store:
        folder = posixpath.dirname(note.path.relative_to(root).as_posix())
        # A note in a client's own folder, such as `svc/.claude/rules/`, speaks of the folder around that.
        subject = re.split(r"(?:^|/)(?:\.|memory[-_]bank)", folder)[0]
        scopes = [posixpath.dirname(re.split(r"[*?{\[]", glob)[0]) for glob in registry.scope_globs(note)]
        bases = [subject, *filter(None, (join(subject, scope) for scope in scopes)), "", folder]
        if skill := procedures.skill_folder(note.path, root):
            bases.append(skill)
    written_at = math.floor(Fact(note).written_at)  # git counts whole seconds.
    in_store = in_store or not note.path.is_relative_to(root)  # Its links lead to other notes, not into the repo.
    is_published = procedures.is_published(note.path, root)
    return NoteSource(note, folder, tuple(dict.fromkeys(bases)), written_at, in_store, is_published)
