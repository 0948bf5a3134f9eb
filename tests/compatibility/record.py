"""Records this version's public surface and a home that it made, for every later version to be tested against.

    pytest tests/compatibility/record.py

That adds `releases/VERSION/surface.json` and `home.json`, and never replaces either. Run it once for each release.
"""

import json
import sys
from pathlib import Path

import pytest
from compatibility import busy_project, stored_home, tour
from compatibility.busy_project import one, waiting

from dreamcheck import __version__

FOLDER = Path(__file__).with_name("releases") / __version__
_TOUCHES_MIRROR = "SELECT 1 FROM steps WHERE change = ? AND (path LIKE '%english.md' OR path LIKE '%commits.md')"


def _store(name, text, home):
    text = stored_home.portable(text, home)
    for private in (str(home.parent), home.parent.name, sys.prefix, str(home).encode().hex().upper()):
        assert private not in text
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / name).open("x", encoding="utf-8", newline="\n") as file:
        file.write(f"{text}\n")


def _skip_if_recorded(name):
    if (FOLDER / name).exists():
        pytest.skip(f"{__version__} has its {name} already")


def _compact(statements):
    """Leaves out a bare path where the same path is there with a type."""
    typed = {statement.partition(": ")[0] for statement in statements if ": " in statement}
    return sorted(set(statements) - typed)


def test_record_the_surface(home, monkeypatch):
    _skip_if_recorded("surface.json")
    parts = []
    for part, subjects in sorted(tour.describe(home, monkeypatch).items()):
        lines = (f"  {json.dumps(name)}: {json.dumps(_compact(said))}" for name, said in sorted(subjects.items()))
        parts.append(f' "{part}": {{\n' + ",\n".join(lines) + "\n }")
    _store("surface.json", "{\n" + ",\n".join(parts) + "\n}", home)


def _decide_some(box):
    box.json("dream", "finish")
    queue = waiting(box)
    box.json("review", "prune", one(queue, "stale_symbol"))
    box.json("review", "accept", one(queue, "new_fact", "tabs"))
    box.json("review", "reject", one(queue, "new_fact", "Never push"))
    box.json("dream")
    # An undone rewording waits again, with the edit that sets a line.
    box.json("review", "edit", one(queue, "stale_command", "no target bench"), "--content", "- Run `make check`.")
    box.json("undo")
    box.json("review", "acknowledge", one(queue, "stale_command", "no target lint"))


@pytest.fixture
def patches(home):
    """These can be undone without undoing those that keep the real home out of reach."""
    with pytest.MonkeyPatch.context() as made:
        yield made


def test_record_a_home(home, patches):
    _skip_if_recorded("home.json")
    stored_home.portable_digests(home, patches)
    box = busy_project.build(home)
    _decide_some(box)
    saved = stored_home.save(box, home)
    text = stored_home.portable(json.dumps(saved), home)

    def copy(name):
        """Each expectation is taken from a fresh copy, as the tests will take it."""
        patches.undo()
        folder = home.with_name(name)
        tour.move_to(folder, patches)
        return stored_home.restore(text, folder, patches), folder

    def keep(folder, **values):
        saved.update(json.loads(stored_home.portable(json.dumps(values), folder)))

    box, folder = copy("read")
    queue = [{key: found[key] for key in ("id", "kind", "files")} for found in waiting(box)]
    judged = [key for (key,) in box.sql("SELECT key FROM judged ORDER BY key")]
    keep(folder, waiting=queue, findings=stored_home.finding_ids(box), judged=judged)
    keep(folder, vault=stored_home.vault_digests(box))

    # Some proposals rightly lead to others: a pull makes the index longer, and a rejected restore leaves a dead line.
    follow_ups = stored_home.propose_again(copy("again")[0])

    box, folder = copy("accept")
    accepted = {}
    for id in (found["id"] for found in queue):
        if box.sql("SELECT 1 FROM proposals WHERE id = ? AND json_array_length(data, '$.edits')", id):
            accepted[id] = stored_home.effect(box, folder, "review", "accept", id)[1]
            box.json("undo")
    keep(folder, accepted=accepted)

    box, folder = copy("reject")
    before = set(stored_home.dump(box))
    box.json("review", "reject", *(found["id"] for found in queue))
    changed = (row for row in stored_home.dump(box) if row not in before)
    keep(folder, rejections=[row.replace("INSERT", "REPLACE", 1) for row in changed])
    keep(folder, follow_ups=follow_ups + stored_home.propose_again(box))

    box, folder = copy("undo")
    changes = [c["id"] for c in box.json("log", "--limit", 99)["changes"] if c["status"] == "done"]
    # What the first pull brought has been demoted or edited since, so that pull cannot be undone.
    changes = [id for id in changes if not box.sql(_TOUCHES_MIRROR, id)]
    keep(folder, undone={id: stored_home.effect(box, folder, "undo", id)[1] for id in changes})

    box, folder = copy("revert")
    others = [c["id"] for c in box.json("log", "--external", "--limit", 99)["changes"]]
    reverted = {}
    for id in others:
        summary = box.sql("SELECT summary FROM changes WHERE id = ?", id)[0][0]
        if summary.endswith((" edited.md", " removed.md", " unlisted.md")):
            reverted[id] = stored_home.effect(box, folder, "undo", id)[1]
    keep(folder, reverted=reverted)
    _store("home.json", json.dumps(saved, indent=1, ensure_ascii=False), home)
