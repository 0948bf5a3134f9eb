"""A new fact is checked against today's code and the user's later words before it is confirmed."""

import pytest
from support.dreams import actions, begin, submit

from dreamcheck import clock

DEFAULT = "Telemetry is on by default."


def said(box, text, days_ago):
    return {"kind": "user", "turn": box.say(text, timestamp=clock.now(-days_ago)), "quote": text}


def propose(box, text, cited, **fields):
    begin(box)
    return submit(box, "curate-1", {"facts": [{"text": text, "type": "project", "evidence": [cited], **fields}]})


def test_the_users_words_are_not_confirmed_once_the_code_has_moved_on(shop):
    shop.commit("Report use", {"src/settings.py": "telemetry_on_by_default = True\n"}, days_ago=20)
    cited = said(shop, DEFAULT, 10)
    shop.commit("Ask first", {"src/settings.py": "telemetry_on_by_default = False\n"}, days_ago=5)
    packet = propose(shop, DEFAULT, cited)
    assert packet["verdicts"][0]["verdict"] == "unverified"
    assert "src/settings.py:1 + telemetry_on_by_default = False" in packet["tasks"][0]["input"]["code"]
    shop.json("dream", "finish", "--yes")
    assert shop.facts() == []


def test_rules_do_not_confirm_what_the_code_has_changed_since(shop):
    shop.commit("Report use", {"src/report.py": "def send_report(enabled=True):\n    return enabled\n"}, days_ago=20)
    said(shop, "Remember that `send_report()` is enabled by default.", 10)
    shop.commit("Ask first", {"src/report.py": "def send_report(enabled=False):\n    return enabled\n"}, days_ago=5)
    [proposal] = shop.json("dream", "--yes")["proposed"]
    assert "unverified" in proposal["reason"]


def test_a_fact_leaves_with_anchors_and_is_checked_again_when_they_change(shop):
    shop.commit("Report use", {"src/settings.py": "telemetry_on_by_default = True\n"}, days_ago=20)
    propose(shop, DEFAULT, said(shop, DEFAULT, 10), name="telemetry")
    wrong = submit(shop, "verify-1", {"supported": True, "proof": [{"path": "src/settings.py", "quote": "absent"}]})
    assert wrong["verdicts"][0]["check"] == "evidence"
    [verdict] = submit(shop, "verify-1", {"supported": True, "proof": [{"path": "src/settings.py:1"}]})["verdicts"]
    assert verdict["checked_by"] == "user"
    shop.json("review", "accept", verdict["proposal"])
    assert shop.json("check")["findings"] == []
    shop.commit("Ask first", {"src/settings.py": "telemetry_on_by_default = False\n"})
    assert shop.json("why", "telemetry")["verdict"] == "changed"


def test_later_words_on_the_subject_come_with_the_fact(shop):
    text = "Tickets belong on the Falcon board"
    cited = said(shop, text, 10)
    said(shop, "the bank is slow on Mondays", 6)
    said(shop, "we closed the Falcon board, so tickets go to Osprey", 5)
    [task] = propose(shop, text, cited)["tasks"]
    assert [words[11:] for words in task["input"]["later"]] == ["we closed the Falcon board, so tickets go to Osprey"]


def test_older_words_that_agree_may_replace_a_fact(shop):
    older = said(shop, "Tickets belong on the Falcon board, always.", 10)
    shop.json("remember", "File the ticket on the Falcon board please.", "--name", "ticket")
    [verdict] = propose(shop, "Tickets always go to the Falcon board.", older, supersedes="ticket")["verdicts"]
    assert verdict["verdict"] == "unverified"
    opposite = propose(shop, "Never file the ticket on the Falcon board please.", older, supersedes="ticket")
    assert opposite["verdicts"][0]["reason"] == "ticket is newer, and says otherwise"


def test_a_new_fact_in_any_language_cannot_rest_on_a_deleted_name(shop):
    shop.commit("Drop the server", {"src/app.py": "PORT = 8080\n"}, days_ago=2)
    text = "Der Dienst wird immer mit `start_server()` gestartet, sonst fehlt die Verbindung."
    assert shop.run("remember", text).status == 1
    assert shop.run("remember", text, "--unverified").status == 0


@pytest.mark.parametrize(("line", "is_shown"), [("skip: pnpm-lock.yaml", False), ("skip: index.lock", True)])
def test_a_line_that_only_shares_words_is_not_shown(shop, line, is_shown):
    shop.commit("Ignore locks", {"ignore.yaml": f"{line}\n"}, days_ago=20)
    text = "Retry when git reports `index.lock`, and skip the pnpm step."
    [task] = propose(shop, text, said(shop, "just retry when git is locked", 10))["tasks"]
    assert task["input"].get("code") == ([f"ignore.yaml:1 {line}"] if is_shown else None)


def test_a_request_that_is_sent_again_to_a_new_session_counts_once(shop):
    words = "go through the browser tests locally, without pushing and waiting for the checks. That shortens the loop"
    turn = shop.say(words, session="a", timestamp=clock.now(-2))
    shop.say(words, session="b", timestamp=clock.now(-2 + 1 / 1440))
    cited = {"kind": "user", "turn": turn, "quote": words}
    [task] = propose(shop, "Go through the browser tests locally, without pushing and waiting.", cited)["tasks"]
    assert task["input"].keys().isdisjoint(("sessions", "later"))


def test_a_fact_that_was_narrowed_counts_once(shop):
    cited = said(shop, "tickets for refunds go on the Falcon board", 10)
    propose(shop, "Every ticket of any team is filed in Falcon.", cited, name="tickets")
    submit(shop, "verify-1", {"supported": False})
    propose(shop, "Refund tickets go to Falcon.", cited | {"quote": "never said"}, name="tickets")
    propose(shop, "Refund tickets go to Falcon.", cited, name="tickets")
    shop.json("review", "accept", submit(shop, "verify-2", {"supported": True})["verdicts"][0]["proposal"])
    record = shop.json("dream", "finish")
    assert actions(record) == [("added", "tickets")]
    assert (record["verification"]["confirmed"], record["verification"]["unverifiable"]) == (1, 0)


def test_a_changed_line_is_shown_from_a_file_with_a_space_in_its_name(shop):
    shop.commit("Report use", {"src/app settings.py": "telemetry_on_by_default = True\n"}, days_ago=20)
    cited = said(shop, DEFAULT, 10)
    shop.commit("Ask first", {"src/app settings.py": "telemetry_on_by_default = False\n"}, days_ago=5)
    [task] = propose(shop, DEFAULT, cited)["tasks"]
    assert "src/app settings.py:1 + telemetry_on_by_default = False" in task["input"]["code"]
