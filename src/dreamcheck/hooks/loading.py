"""What a client has in its context from the start: the files that it loads, and the index that it is given."""

from pathlib import Path
from typing import NamedTuple

from dreamcheck.clients import registry
from dreamcheck.clients.claude.loading import PROJECT_PATHS, text_as_loaded
from dreamcheck.notes.fact import Fact
from dreamcheck.project import Project
from dreamcheck.redact import redact
from dreamcheck.text import count, printable_line


class Loaded(NamedTuple):
    notes: list[Path]  # Those of the files that are about this project, and so can be checked against it.
    watched: list[Path]  # The files that it loads, or would load if they existed.
    text: str  # All that it loads, on one line.
    is_claude: bool

    def holds(self, fact: Fact) -> bool:
        is_integrated = self.is_claude and fact.get("state") == "integrated"
        return is_integrated or " ".join(fact.note.body.split()).rstrip(".") in self.text


def loaded_by(project: Project, name: str) -> Loaded:
    watched: list[Path] = []

    def read(path: Path) -> str | None:
        watched.append(path)
        note = project.read_note(path)
        return note.file.text if note else None

    if name == "claude":
        file, cut = project.store.loaded_index, project.index_load.cut
        texts = file.text.split("\n")[: cut[0] - 1 if cut else None] if file else []
        texts += [item.note.body for item in project.instructions]
        paths = [item.note.path for item in project.instructions if item.owner == "project"]
        watched += [*paths, *(folder / name for folder in project.place.folders for name in PROJECT_PATHS)]
    else:
        files = registry.installable()[name].loaded(project.place, read) or []
        texts, paths = [file.text for file in files], [file.path for file in files]
    own = [path for path in paths if path.is_relative_to(project.root) or path in project.other_memory]
    notes = [path for path in own if path.suffix.lower() in (".md", ".mdc")]
    return Loaded(notes, watched, " ".join(" ".join(texts).split()), name == "claude")


def index_lines(project: Project) -> list[str]:
    """Returns as much of the index as fits its budget, for a client that does not load it."""
    file = project.store.loaded_index
    if file is None or not project.memory_enabled:
        return []
    lines = list(filter(None, map(printable_line, redact(text_as_loaded(file)).split("\n"))))
    room, fitting = project.settings.hooks.index_characters, list[str]()
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            fitting.append(
                f"({count(len(lines) - len(fitting), 'more line')} did not fit; `recall` searches them all.)"
            )
            break
        fitting.append(line)
    lead = f"dreamcheck: this is the index of the project's memory. Its files are in {project.memory_dir}"
    return [printable_line(f"{lead}; read one when its line bears on the task."), *fitting] if lines else []
