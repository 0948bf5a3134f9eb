"""A project's memory, from its creation to its archiving."""

import pytest
from support.sandbox import snapshot


def test_a_memory_is_made_when_the_note_is_worked_on(empty):
    for name in ("Read", "Edited", "Idle"):
        empty.write_project(path=f"{name}.md", body=name)
    empty.call("Read", file_path=str(empty.root / "Read.md"))
    empty.call("Read", file_path=str(empty.root / "Idle.md"), error="Denied")
    assert [entry["file"] for entry in empty.projects()["projects"]] == [None] * 3
    assert not empty.folder.exists()
    empty.write_project(path="Edited.md", body="More")
    empty.write_project(path="New.md")
    assert empty.projects("update")["created"] == ["Edited", "New", "Read"]
    assert empty.projects("update")["change"] is None
    empty.json("undo")
    assert len(empty.projects("update")["created"]) == 3
    (empty.folder / "project-read.md").unlink()
    assert empty.projects("update")["created"] == []
    assert empty.projects("update", "read")["created"] == ["Read"]


def test_recording_and_resolving(empty):
    empty.write_project()
    given = ("--status", "blocked", "--blocker", "Waiting for DNS", "--next", "Call\n## them", "--context", "Old site")
    (entry,) = empty.projects("update", "website", *given)["projects"]
    assert (entry["status"], entry["blockers"], entry["next_actions"], entry["context"]) == (
        "blocked",
        ["Waiting for DNS"],
        ["Call ## them"],
        ["Old site"],
    )
    assert empty.projects("update", "website", *given)["change"] is None
    assert empty.projects("update")["projects"][0]["status"] == "blocked"
    assert empty.projects("update", "website", "--resolve", "dns")["projects"][0]["blockers"] == []
    empty.write_project("On hold")
    assert empty.projects("update")["projects"][0]["status"] == "on-hold"
    assert "## Current Status\n\non-hold\n\n## Key" in empty.site.read_text()


def test_completion_archives_and_makes_lessons_once(empty):
    empty.write_project()
    empty.projects("update", "web", "--decision", "Static pages", "--decision", "Ok", "--context", "Readers use phones")
    before = snapshot(empty.folder)
    empty.write_project("completed")
    assert empty.projects("update")["lessons"] == 2
    empty.json("undo")
    assert snapshot(empty.folder) == before
    assert empty.projects("update")["archived"] == ["Website Relaunch"]
    copy = (empty.folder / "archive" / empty.site.name).read_text()
    assert "status: archived" in copy
    assert copy == empty.site.read_text()
    assert list(empty.confidences().values()) == [0.6, 0.6]
    assert empty.projects("update")["change"] is empty.projects("archive", "web")["change"] is None
    assert "reopen" in empty.projects("update", "web", "--next", "More", status=1)["error"]["message"]
    empty.file.unlink()
    empty.projects("update", "web", "--status", "active", "--decision", "Add a search")
    assert empty.projects("update")["projects"][0]["status"] == "active"
    assert empty.projects("archive", "web")["lessons"] == 1
    assert (empty.folder / "archive" / empty.site.name).read_text() == copy


def test_lessons_that_begin_alike_are_told_apart(empty):
    empty.write_project()
    start = "We agreed with the whole team, after a long meeting in the spring, to use"
    empty.projects("update", "web", "--decision", f"{start} tea", "--decision", f"{start} ink", "--status", "completed")
    assert len(empty.json("vault", "insights")["callouts"]) == 1
    empty.distill()
    empty.add()
    assert empty.distill() == (0, 0, 2, 0)


def test_names_that_clash_or_move(empty):
    empty.projects()
    for path in ("a/Plan.md", "b/Plan.md", "网站.md", "花园.md"):
        empty.write_project(path=path, body=path)
    assert len({entry["file"] for entry in empty.projects("update")["projects"]}) == 4
    assert "a/Plan.md, b/Plan.md" in empty.projects("archive", "Plan", status=2)["error"]["message"]
    empty.projects("update", "网站", "--decision", "静态页面")
    (empty.root / "网站.md").rename(empty.root / "b/Site.md")
    assert empty.projects("update")["created"] == []
    assert empty.projects("list", "Site")["projects"][0]["decisions"] == ["静态页面"]


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["update", "nope"], 'no project "nope"'),
        (["update", ""], "no project"),
        (["update", "--next", "x"], "the NAME of a project"),
        (["update", "web", "--decision", " "], "no text"),
        (["update", "web", "--resolve", "x"], "no blocker or next action"),
    ],
)
def test_wrong_input_is_an_error_and_writes_nothing(empty, args, named):
    empty.write_project()
    assert named in empty.projects(*args, status=2)["error"]["message"]
    assert not empty.folder.exists()
