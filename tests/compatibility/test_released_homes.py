"""What a user decided or left waiting under a release means the same to this version."""

import hashlib

import pytest
from compatibility import stored_home, surface
from compatibility.busy_project import import_everything, waiting
from support.platforms import posix_only
from support.sessions import episodes

pytestmark = posix_only("the paths that were recorded")


@pytest.fixture(params=surface.recordings("home"), ids=lambda path: path.parent.name)
def box(request, home, monkeypatch):
    return stored_home.restore(request.param.read_text("utf-8"), home, monkeypatch)


def _subject(proposal):
    return proposal["kind"], sorted(proposal["files"])


def _assert_has_effect(box, home, expected, *command):
    _, changed = stored_home.effect(box, home, *command)
    assert changed.keys() >= expected.keys(), command
    for name, lines in expected.items():
        assert set(lines) <= set(changed[name]), (command, name)


def _assert_nothing_is_proposed_anew(box):
    """A proposal that comes back under another id has had its digest changed."""
    subjects = [_subject(found) for found in box.saved["waiting"]]
    new = set(stored_home.propose_again(box)) - set(box.saved["follow_ups"])
    queue = waiting(box)
    assert [found for found in queue if _subject(found) in subjects and found["id"] in new] == []
    return queue


def test_waiting_proposals_keep_their_ids(box):
    assert {found["id"] for found in box.saved["waiting"]} <= {found["id"] for found in waiting(box)}
    _assert_nothing_is_proposed_anew(box)


def test_each_waiting_proposal_can_be_accepted_and_undone(box, home):
    before = stored_home.notes(home)
    for id, expected in box.saved["accepted"].items():
        _assert_has_effect(box, home, expected, "review", "accept", id)
        box.json("undo")
        assert stored_home.notes(home) == before, id


def test_rejected_proposals_stay_rejected(box):
    """Rejecting the prune is what "keep them all" stores."""
    stored_home.execute(box, box.saved["rejections"])
    box.say("Never push to main.", session="later")
    box.say("Keep replies short.", session="later")
    queue = _assert_nothing_is_proposed_anew(box)
    assert {found["id"] for found in box.saved["waiting"]}.isdisjoint(found["id"] for found in queue)
    assert [found for found in queue if found["kind"] == "new_fact"] == []


def test_findings_keep_their_ids_and_hidden_ones_stay_hidden(box):
    assert set(box.saved["findings"]) <= set(stored_home.finding_ids(box))
    assert {"make docs", "make lint"}.isdisjoint(text for _, text in box.flagged())
    assert ("stale_command", "make docs") in box.flagged("--no-baseline")


def test_nothing_is_imported_or_judged_twice(box):
    rows = box.sql("SELECT key FROM imported")
    assert [found for source in import_everything(box)["sources"] for found in source["proposals"]] == []
    assert box.sql("SELECT key FROM imported") == rows

    def asked():
        box.sql("DELETE FROM sweeps")
        found = {pair["pair"] for task in box.tasks("pair") for pair in task["input"]["pairs"]}
        box.json("dream", "finish")
        return found

    assert asked().isdisjoint(box.saved["judged"])
    box.sql("DELETE FROM judged")
    assert asked() & set(box.saved["judged"])


def test_the_vault_knows_its_notes(box):
    assert stored_home.vault_digests(box) == box.saved["vault"]


@pytest.mark.parametrize("changes", ["undone", "reverted"], ids=["own", "external"])
def test_each_change_can_be_undone(box, home, changes):
    assert box.saved[changes]
    for id, expected in box.saved[changes].items():
        _assert_has_effect(box, home, expected, "undo", id)


@pytest.mark.parametrize("has_purged", [False, True])
def test_a_transcript_that_release_0_1_had_read_is_read_again_unless_words_were_purged(home, monkeypatch, has_purged):
    box = stored_home.restore(surface.recordings("home")[0].read_text("utf-8"), home, monkeypatch)
    box.call("Bash", command="./sync | tail", output="error: the bank is closed", session="old")
    path = box.sessions / "old.jsonl"
    read = f"'{path}', {path.stat().st_size}, '{hashlib.sha256(path.read_bytes()).hexdigest()}'"
    project = f"FROM projects WHERE root = '{box.root}';"
    marked_read = f"INSERT INTO transcripts (project, path, position, fingerprint) SELECT id, {read} {project}"
    purged = f"INSERT INTO purged SELECT id, 'id', 'a-purged-turn' {project}" if has_purged else ""
    stored_home.execute(box, [marked_read, "DELETE FROM purged;", purged])
    assert ("the bank is closed" in str(episodes(box))) is not has_purged
