"""Skills, commands, prompts and agents. These procedures are often written for any project, and copied in."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from dreamcheck.clients import registry
from dreamcheck.config import Limits
from dreamcheck.errors import Notices
from dreamcheck.notes import note, store
from dreamcheck.project import Project
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example, is_vendored
from dreamcheck.verify.rules.base import ClaimResult

# A workflow makes and clears its own pages in a hidden folder: `.planning/research/`, `.tasks/next.md`.
_WORKING_FILE = re.compile(r"\.(?!claude|github|agents|cursor)\w[\w-]*/(?:[^.]*|.*\.md)")


def _pattern() -> re.Pattern[str]:
    folders = "|".join(map(re.escape, registry.procedure_folders()))
    return re.compile(rf"(?:^|/)(?:{folders})(?=/)")


def find(project: Project, repo_files: Iterable[str]) -> list[Path]:
    """Returns the Markdown files of the project's procedures, with those that git ignores or that are linked in."""
    root, limit = project.root, project.settings.limits.facts
    matches = filter(None, map(_pattern().search, repo_files))
    nested = {m.string[: m.end()] for m in matches if not is_example(m.string[: m.start() + 1])}
    folders = [root / name for name in sorted({*nested, *registry.procedure_folders()})]
    folders += [link for folder in folders for link in folder.glob("*") if link.is_symlink() and link.is_dir()]
    # What is linked in from elsewhere, or lies in the user's own config folder, serves other projects too.
    own = [f for f in folders if f.resolve().is_relative_to(root) and not f.is_relative_to(project.config_dir)]
    paths = [path for folder in own for path in store.markdown_files(folder, limit, project.notices)]
    return [p for p in paths if p.resolve().is_relative_to(root) and not is_vendored(p.relative_to(root).as_posix())]


def is_procedure(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and bool(_pattern().search(path.relative_to(root).as_posix()))


def skill_folder(path: Path, root: Path) -> str | None:
    """Returns the folder of the `SKILL.md` that a file of the repo belongs to, from the root."""
    folders = path.relative_to(root).parents[:-1] if path.is_relative_to(root) else ()
    return next((folder.as_posix() for folder in folders if (root / folder / "SKILL.md").is_file()), None)


def is_published(path: Path, root: Path) -> bool:
    """Tells whether a file is part of a skill that comes with its own licence, and so was written for any project."""
    skill = skill_folder(path, root)
    if skill is None:
        return False
    main = note.read_or_skip(root / skill / "SKILL.md", Limits(), Notices())  # Its own check says if it is unreadable.
    return any((root / skill).glob("LICEN[CS]E*")) or bool(main and main.frontmatter.fields.get("license"))


def is_about_this_repo(result: ClaimResult, view: RepoView) -> bool:
    """Tells whether a claim can be held against the repo. A procedure's "run `npm test`" may be for any project."""
    mention, cause = result.mention, result.breakage.by
    if result.state == "holds" or not is_procedure(mention.source.note.path, view.tree.root):
        return True
    if _WORKING_FILE.fullmatch(result.text):
        return False
    if result.kind == "stale_dependency" and mention.form == "prose" and mention.statement.kind == "row":
        return False  # Such a table lists what the procedure can work with: "react, tailwind, css".
    held_when_written = cause is not None and cause.time >= mention.written_at(view)
    # A file with its folder, `scripts/ship.sh`, is seldom a coincidence. `scripts/`, `Input` and `build` often are.
    folder, name = posixpath.split(result.text)
    names_a_file = result.kind == "stale_path" and bool(folder) and "." in name
    if mention.source.is_published:
        return held_when_written and names_a_file
    return held_when_written or (names_a_file and cause is not None) or result.state != "false"
