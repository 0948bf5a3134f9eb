"""Hooks agree with the commands: they warn of what `check` reports, and count what `status` counts."""

import re
from pathlib import Path

import pytest
from support.hooks import hook, start, warm
from support.sandbox import project

SPOKEN_KINDS = ("stale_", "evidence_changed", "index_overflow")
RULES = """Call `start_server()`.

Run `make check`.

Billing is in `src/billing.py`.

Invoices are in `src/billing.py` too. <!-- dreamcheck: ignore -->
"""


@pytest.fixture
def drifted(shop):
    """A project whose notes have findings of many kinds."""
    shop.configure("[hooks]\nwait_ms = 60000\nsession_characters = 100000\ntool_characters = 9000\n[cutoff]\nlines = 4")
    shop.commit("Docs", {"CLAUDE.md": RULES})
    shop.json("remember", "The bank allows three tries.", "--name", "tries", "--cite", "src/app.py:2")
    shop.fact("port", "`PORT` is 8080.")
    shop.fact("invoice", "`send_invoice` is slow. See [[nothing]].")
    shop.fact("freeze", "Freeze until 2020-01-01.")
    shop.fact("orphan", "Billing is in `src/billing.py`.", indexed=False)
    shop.fact("last", "Text.")
    shop.commit(
        "Rework", {"Makefile": "all:\n", "src/app.py": "PORT = 9090\nMAX_RETRIES = 5\n", "src/billing.py": None}
    )
    return shop


def warned(box, session):
    """Returns the places that hooks warn of, as a session starts and reads every fact."""
    context = start(box, session)
    for name in box.facts():
        given = {"file_path": str(box.memory / f"{name}.md")}
        context += hook(box, "PostToolUse", session=session, tool_name="Read", tool_input=given)
    return {(name, int(line)) for name, line in re.findall(r"dreamcheck: (?:\S*[/\\])?(\w+\.md):(\d+)", context)}


def reported(box):
    spoken = [finding for finding in box.findings() if finding["kind"].startswith(SPOKEN_KINDS)]
    return {(Path(finding["file"]).name, finding["line"]) for finding in spoken}


def acknowledge(box, name):
    ids = [p["id"] for p in box.proposals() if any(f["file"].endswith(name) for f in p.get("findings", []))]
    for id in ids:
        box.json("review", "acknowledge", id)
    return ids


def test_hooks_warn_of_what_check_reports_after_each_decision(drifted):
    kinds = {kind for kind, _ in drifted.flagged()}
    assert kinds >= {"stale_path", "stale_symbol", "stale_command", "stale_value", "evidence_changed", "index_overflow"}
    drifted.json("dream")
    everything = reported(drifted)
    assert warned(drifted, "at first") == everything

    drifted.run("check", "--write-baseline")
    assert warned(drifted, "baselined") == reported(drifted) < everything
    (drifted.root / ".dreamcheck-baseline.json").unlink()
    assert warned(drifted, "baseline removed") == everything

    assert acknowledge(drifted, "port.md")
    assert warned(drifted, "acknowledged") == reported(drifted) < everything
    drifted.sql("UPDATE proposals SET status = 'pending' WHERE status = 'acknowledged'")
    assert warned(drifted, "reopened") == reported(drifted) == everything


def test_a_fact_that_is_checked_as_it_is_read_honours_an_acknowledgement(drifted):
    drifted.json("dream")
    read = {"tool_name": "Read", "tool_input": {"file_path": str(drifted.memory / "port.md")}}
    assert "out of date" in hook(warm(drifted), "PostToolUse", session="a", **read)
    acknowledge(drifted, "port.md")
    assert hook(drifted, "PostToolUse", session="b", **read) == ""


def test_the_count_of_waiting_proposals_is_that_of_status(drifted, home):
    drifted.json("dream")
    first, second, *_ = drifted.proposals()
    drifted.sql("UPDATE proposals SET project = 0 WHERE id = ?", first["id"])  # As `sync` queues an incoming fact.
    drifted.json("review", "defer", second["id"])
    assert f"{drifted.json('status')['pending']} memory proposals await" in start(drifted)
    unseen = project(home / "blog")
    assert unseen.json("status")["pending"] == 1
    assert "1 memory proposal awaits" in start(unseen, "b")


def test_the_project_is_found_in_a_folder_whose_name_does_not_print(home):
    box = project(home / "my\u00a0shop", {"src/app.py": "PORT = 8080\n"})
    box.fact("orphan", "Replies are short.", indexed=False)
    box.json("dream")
    assert "1 memory proposal awaits" in start(box)
