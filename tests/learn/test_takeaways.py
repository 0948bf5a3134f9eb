"""Takeaways are captured from sessions, come back after a compaction, and may become facts."""

import json

from support.claude_harness import MockAPI
from support.hooks import fire, start
from support.sessions import end, talk

from dreamcheck import clock


def test_pinned_and_then_recent_takeaways_come_back_after_a_compaction(shop):
    shop.say("Let's go with plain SQL for reports.", session="old", timestamp=clock.now(-30))
    shop.say("Let's go with weekly releases from here.", session="older", timestamp=clock.now(-31))
    shop.json("sessions", "pin", "old")
    talk(shop)
    fire(shop, "PreCompact")
    told = start(shop, "s1", source="compact")
    assert told.index("plain SQL") < told.index("SQLite")
    assert ("refunds" in told, "weekly" in told, "must stay" in told) == (True, False, False)
    shop.json("sessions", "pin", "old", "--remove")
    assert "plain SQL" not in start(shop, "next")


def test_takeaways_that_do_not_fit_the_budget_are_not_called_stale_notes(shop):
    shop.configure("[hooks]\nstart_characters = 300\n")
    talk(shop)
    end(shop)
    told = start(shop)
    assert (len(told) <= 300, "`dreamcheck sessions show`" in told, "stale" in told) == (True, True, False)


def test_a_durable_decision_is_offered_once_and_is_never_safe(shop):
    shop.say("We chose Postgres because compliance needs audit logs.", timestamp=clock.now())
    shop.row("assistant", "I went with a mutex because the driver is not thread-safe.", timestamp=clock.now())
    shop.say("Let's go with that one because it is shorter than the other.", timestamp=clock.now())
    end(shop)
    end(shop)
    assert [(p["safe"], "unverified" in p["reason"]) for p in shop.proposals()] == [(False, False), (False, True)]
    assert "originSessionId: s1" in shop.proposals()[1]["diff"]


def test_a_backend_captures_only_if_asked_and_its_quotes_are_checked(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    with MockAPI(default="{}", is_side=lambda _: False) as api:
        backend = f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"\n'
        shop.configure(backend)
        turn = shop.say("ok, queue it is")
        end(shop)
        assert api.turns == []
        shop.configure(f"{backend}[hooks]\nuse_backend = true\n")
        shop.say("carry on")
        found = {"kind": "decision", "turn": turn, "files": ["src/app.py", "/etc/hosts"]}
        answers = [
            found | {"text": "Mail goes by queue.", "quote": "queue it is"},
            found | {"text": "Something else.", "quote": "never said"},
            found | {"text": "A third thing entirely.", "quote": "      "},
        ]
        api.script = [json.dumps({"takeaways": answers})]
        end(shop)
    assert [(t["text"], t["files"]) for t in shop.json("sessions", "show")["takeaways"]] == [
        ("Mail goes by queue.", ["src/app.py"])
    ]
