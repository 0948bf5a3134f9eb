"""The kinds of task, as an agent answers them. Only the model is scripted."""

import json
import pkgutil

import pytest
from support.dreams import begin, leave_retired_task, submit

from dreamcheck.dream import tasks
from dreamcheck.llm.client import schema_of


def propose(box, text, *evidence, type="project", **fields):
    return submit(box, "curate-1", {"facts": [{"text": text, "type": type, "evidence": evidence, **fields}]})


def test_each_task_module_is_registered_under_its_name():
    modules = {module.name for module in pkgutil.iter_modules(tasks.__path__)} - {"base", "pages", "retired"}
    assert set(tasks.KINDS) == modules | {"recheck", "reason"}
    assert all(tasks.KINDS[name] is getattr(tasks, name).KIND for name in modules)


@pytest.mark.parametrize("name", tasks.KINDS)
def test_each_kind_has_a_closed_schema_and_instructions_that_name_its_choices(name):
    kind = tasks.KINDS[name]
    root = schema_of(kind.answer)
    objects = [root, *root.get("$defs", {}).values()]
    assert all(schema["type"] == "object" and schema["additionalProperties"] is False for schema in objects)
    fields = [schema["properties"].get(field, {}) for schema in objects for field in ("verdict", "action")]
    choices = [choice for field in fields for choice in field.get("enum", [])]
    assert kind.instructions
    assert [choice for choice in choices if choice not in kind.instructions] == []


def test_no_kind_asks_the_same_question_twice_in_a_dream(shop):
    shop.fact("freeze", "Do not deploy.\n\n**Why:** the audit is running.")
    shop.say("the bank is slow on Mondays")
    first = begin(shop)["tasks"]
    assert {"curate", "statements"} <= {task["kind"] for task in first}
    assert begin(shop)["tasks"] == first


def test_a_fact_from_signal_to_store(shop):
    turn = shop.say("the bank locks us out after three tries, hence the limit")
    packet = begin(shop)
    assert packet["kinds"]["curate"]["answer_schema"]["type"] == "object"
    commit = next(s for s in packet["tasks"][0]["input"]["signals"] if s["source"] == "commit")
    evidence = [
        {"kind": "user", "turn": turn, "quote": "the bank locks us out"},
        {"kind": "file", "path": "src/app.py", "quote": "MAX_RETRIES"},
    ]
    fact = {"text": "Retries stop at three.", "why": "The bank locks us out.", "type": "project", "evidence": evidence}
    result = submit(
        shop, "curate-1", {"facts": [fact], "skipped": [{"signal": commit["id"], "reason": "only a start"}]}
    )
    assert [verdict["verdict"] for verdict in result["verdicts"]] == ["unverified", "skipped"]
    [task] = result["tasks"]
    assert task["input"]["quotes"][1]["quote"] == "MAX_RETRIES = 3"
    [verdict] = submit(shop, task["id"], {"supported": True}, method="subagents")["verdicts"]
    assert not shop.proposals()[0]["safe"]
    shop.json("review", "accept", verdict["proposal"])
    record = shop.json("dream", "finish")
    assert record["cycle_id"] == packet["cycle_id"]
    assert (record["verification"]["confirmed"], record["verification"]["method"]) == (1, "subagents")
    assert [(e["action"], e["reason"]) for e in record["entries"]][1:] == [("skipped", "only a start")]
    assert shop.json("why", "retries")["checked_by"] == "model"
    assert [task["kind"] for task in begin(shop)["tasks"]] == ["statements"]


def test_a_quote_that_exists_confirms_nothing(shop):
    shop.commit("Plan", {"TODO.md": "- [x] a\n- [x] b\n- [ ] c\n- [ ] d\n- [ ] e\n"})
    begin(shop)
    result = propose(shop, "`TODO.md` has 4 of 5 items done.", {"kind": "file", "path": "TODO.md", "lines": "1-5"})
    assert result["verdicts"][0]["verdict"] == "unverified"
    assert (
        submit(shop, "verify-1", {"supported": False, "reason": "two are done"})["verdicts"][0]["verdict"] == "skipped"
    )
    record = shop.json("dream", "finish", "--yes")
    assert (record["verification"]["confirmed"], record["pending"], shop.facts()) == (0, 0, [])


def test_tallies_and_citations_are_not_taken_on_trust(shop):
    turn = shop.say("hello there")
    begin(shop)
    citations = [
        {"kind": "commit", "commit": "deadbeef" * 5},
        {"kind": "commit", "commit": "--all"},
        {"kind": "file", "path": "src/app.py", "quote": "PORT = 9"},
        {"kind": "user", "turn": turn, "quote": "goodbye"},
        {"kind": "error", "turn": turn, "quote": "hello"},
    ]
    facts = [{"text": "The bank is slow.", "type": "project", "evidence": [citation]} for citation in citations]
    result = submit(shop, "curate-1", {"facts": facts}, verification={"confirmed": 99})
    assert [verdict["check"] for verdict in result["verdicts"]] == ["evidence"] * 5
    assert shop.json("dream", "finish")["verification"]["confirmed"] == 0


def test_a_preference_needs_the_humans_words_whole(shop):
    turn = shop.say("hm, I'd never push to main")
    failure = shop.call("Bash", command="x", error="Exit code 1\nalways use yarn")
    begin(shop)
    from_output = propose(
        shop, "Always use yarn.", {"kind": "error", "turn": failure, "quote": "always use yarn"}, type="feedback"
    )
    assert from_output["verdicts"][0]["reason"] == "a preference needs a quote of the user's own words"
    lifted = propose(shop, "Push to main.", {"kind": "user", "turn": turn, "quote": "push to main"}, type="feedback")
    assert lifted["verdicts"][0]["verdict"] == "unverified"
    assert lifted["tasks"][0]["input"]["quotes"][0]["quote"] == "hm, I'd never push to main"


def test_the_users_words_under_a_models_description_need_review(shop):
    sentences = ("staging is rebuilt nightly", "the bank is slow")
    turns = [shop.say(text) for text in sentences]
    begin(shop)
    for text, turn, description in zip(sentences, turns, ("", "Run the installer first"), strict=True):
        result = propose(shop, text, {"kind": "user", "turn": turn, "quote": text}, description=description)
        assert result["verdicts"][0]["verdict"] == ("unverified" if description else "confirmed")
    assert result["tasks"][0]["input"]["description"] == description
    plan = submit(shop, "verify-1", {"supported": True})
    assert plan["verdicts"][0]["checked_by"] == "user"
    assert any(f'loads as "{description}"' in entry["reason"] for entry in plan["proposals"])
    shop.json("dream", "finish", "--yes")
    assert shop.facts() == ["staging-rebuilt-nightly"]


def test_what_git_records_needs_a_reason(shop):
    cited = {"kind": "commit", "commit": shop.commit("Retry invoices twice")}
    begin(shop)
    assert propose(shop, "We retry invoices twice.", cited)["verdicts"][0]["check"] == "recorded"
    assert (
        propose(shop, "We retry invoices twice.", cited, why="The bank drops calls.")["verdicts"][0]["verdict"]
        == "unverified"
    )


def test_a_line_that_always_loads_needs_two_sources(shop):
    shop.commit("Docs", {"CLAUDE.md": "# Shop\n\n## Rules\n* Be kind.\n\n## Other\nText.\n"})
    one, two = (
        {"kind": "user", "turn": shop.say("ship on Tuesdays", session=s), "quote": "ship on Tuesdays"} for s in "ab"
    )
    begin(shop, "--rigor", "substantial", "--reason", "a test")
    line = {"target": "CLAUDE.md", "section": "Rules"}
    assert "needs two sources" in propose(shop, "Ship on Tuesdays.", one, one, **line)["verdicts"][0]["reason"]
    assert "would drift" in propose(shop, "There are 412 tests.", one, two, **line)["verdicts"][0]["reason"]
    assert "ever created" in propose(shop, "Ship on Tuesdays.", one, target="AGENTS.md")["verdicts"][0]["reason"]
    [verdict] = propose(shop, "Ship on Tuesdays.", one, two, **line)["verdicts"]
    shop.json("dream", "finish", "--yes")
    assert shop.git("status", "--porcelain") == ""
    shop.json("review", "accept", verdict["proposal"])
    assert (
        shop.root / "CLAUDE.md"
    ).read_text() == "# Shop\n\n## Rules\n* Be kind.\n* Ship on Tuesdays.\n\n## Other\nText.\n"


def test_the_packet_is_bounded_and_the_rest_waits(shop):
    for number in range(240):
        shop.say(f"thought{number} " + f"word{number} " * 40)
    seen = []
    for _ in range(2):
        packet = begin(shop)
        assert len(json.dumps(packet)) < 30_000
        assert packet["signals_waiting"] > 0
        assert begin(shop)["tasks"] == packet["tasks"]
        seen.append({signal["id"] for task in packet["tasks"] for signal in task["input"]["signals"]})
        for task in packet["tasks"]:
            submit(shop, task["id"], {})
        shop.json("dream", "finish")
    assert seen[0].isdisjoint(seen[1])


def test_heavy_names_what_the_model_passed_over(shop):
    begin(shop, "--rigor", "heavy", "--reason", "a test")
    assert [item["text"] for item in submit(shop, "curate-1", {})["uncovered"]] == ["Start"]


def test_a_recheck_that_release_0_1_asked_can_correct_a_fact(shop):
    fact = shop.fact("server", "Call `start_server()` first.")
    shop.commit("Drop", {"src/app.py": "class Server:\n    def listen(self): ...\n"})
    begin(shop)
    task = leave_retired_task(shop, "recheck", fact="server.md", text="Call `start_server()` first.")
    cited = [{"kind": "file", "path": "src/app.py", "lines": "1-2"}]
    assert submit(shop, task["id"], {"verdict": "holds", "evidence": cited})["verdicts"][0]["check"] == "claims"
    submit(shop, task["id"], {"verdict": "corrected", "text": "Call `Server.listen()` first.", "evidence": cited})
    shop.json("review", "accept", submit(shop, "verify-1", {"supported": True})["verdicts"][0]["proposal"])
    assert shop.json("dream", "finish")["pending"] == 0
    assert fact.read_text().endswith("\nCall `Server.listen()` first.\n")


def test_unsure_leaves_a_fact_and_obsolete_only_proposes(shop):
    for name in ("a", "b"):
        shop.fact(name, f"Text {name}.")
    begin(shop)
    for name in ("a", "b"):
        leave_retired_task(shop, "recheck", fact=f"{name}.md", text=f"Text {name}.")
    submit(shop, "recheck-1", {"verdict": "unsure"})
    submit(shop, "recheck-2", {"verdict": "obsolete", "reason": "that feature is gone"})
    assert [p["kind"] for p in shop.json("dream", "finish", "--yes")["proposed"]] == ["forget"]
    assert shop.facts() == ["a", "b"]


def test_a_one_off_does_not_become_a_safe_rule(shop):
    cited = {"kind": "user", "turn": shop.say("Push to main for now."), "quote": "Push to main for now."}
    begin(shop)
    assert propose(shop, "Always push to main.", cited, type="feedback")["verdicts"][0]["verdict"] == "unverified"
    propose(shop, "Push to main for now.", cited, type="feedback")
    assert shop.json("dream", "finish", "--yes")["scope"]["session_candidates"] == 2
    assert shop.facts() == []
