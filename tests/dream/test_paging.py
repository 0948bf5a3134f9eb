"""What a dream prints for an agent fits its client, and a first dream comes to an end."""

import json

import pytest
from support.dreams import begin, submit
from support.sandbox import write

LIMIT = 25_000
EMPTY = {"pair": {"pairs": []}, "statements": {"statements": []}, "verify": {"supported": True}}


def drive(box, *options):
    """Answers each task with nothing, one at a time, and returns every output."""
    outputs = [box.run("dream", "begin", *options)]
    waiting = outputs[0].json["tasks"]
    while waiting:
        answers = [{"task": waiting[0]["id"], "answer": EMPTY.get(waiting[0]["kind"], {})}]
        outputs.append(box.run("dream", "submit", write(box.data / "answers.json", json.dumps({"answers": answers}))))
        waiting = outputs[-1].json["tasks"] or waiting[1:]
    return outputs


@pytest.mark.parametrize("options", [(), ("--terse",)])
def test_a_large_first_dream_comes_in_pages_with_learning_first(shop, options):
    letters = "абвгдежзиклмнопрстуф"
    for number in range(60):
        words = " ".join(
            f"{letters[number % 20]}{letters[number // 20]}{a}{b}ость" for a in letters[:9] for b in "бвгдж"
        )
        shop.say(f"No, we never use this, because {words}.", session=f"s{number}")
    for number in range(12):
        shop.fact(f"note{number}", f"Счета уходят из очереди номер {number} каждую ночь. " * 20)
    outputs = drive(shop, *options)
    assert max(len(done.out) for done in outputs) < LIMIT
    assert "ость" in outputs[0].out
    tasks = [task for done in outputs for task in done.json["tasks"]]
    kinds = [task["kind"] for task in {task["id"]: task for task in tasks}.values()]
    assert kinds.count("curate") > 2
    assert "curate" not in kinds[kinds.index("statements") :]
    described = [kind for done in outputs for kind in done.json["kinds"]]
    if options:
        assert (len(tasks), len(described)) == (len(kinds), len(set(kinds)))
        assert "curate" not in begin(shop, *options)["kinds"]
    else:
        assert all(task["kind"] in done.json["kinds"] for done in outputs for task in done.json["tasks"])


def test_audits_take_only_the_room_that_is_left(shop, monkeypatch):
    monkeypatch.setattr("dreamcheck.dream.paging._DREAM_CHARS", 100)
    shop.fact("courier-a", "The courier collects parcels from the north gate at noon.")
    shop.fact("courier-b", "The courier collects parcels from the south gate at noon.")
    packet = begin(shop, "--terse")
    assert packet["tasks"] == []
    assert "Check my memory" in packet["next"]
    assert "no room for its pair tasks" in packet["next"]
    shop.json("dream", "finish")
    monkeypatch.setattr("dreamcheck.dream.paging._DREAM_CHARS", 100_000)
    assert "pair" in begin(shop)["kinds"]


def test_the_plan_lists_every_proposal_in_pages(shop):
    for number in range(50):
        shop.say(f"Never deploy {'очень ' * 30}the service number{number} on Fridays.")
    outputs = drive(shop, "--terse")[-1:]
    while "dream next" in outputs[-1].json["next"]:
        outputs.append(shop.run("dream", "next"))
    plan = [entry for done in outputs for entry in done.json["proposals"]]
    assert sorted(entry["id"] for entry in plan) == sorted(p["id"] for p in shop.proposals("--limit", 99))
    assert len(plan) == 50
    assert all(entry["tokens"] > 0 for entry in plan)
    assert max(len(done.out) for done in [*outputs, shop.run("dream", "finish", "--yes")]) < LIMIT


def test_an_answer_that_is_too_long_to_echo_still_shows_its_refusal(shop):
    begin(shop)
    skipped = [{"signal": f"unknown-{number}", "reason": "none"} for number in range(2000)]
    packet = submit(shop, "curate-1", {"skipped": skipped})
    assert len(json.dumps(packet)) < LIMIT
    assert "the verdicts did not fit, and had to be shortened" in packet["notices"]


def test_a_late_answer_does_not_print_the_plan_again(shop):
    shop.say("Never deploy on Fridays.")
    words = "the bank is slow on Mondays"
    fact = {"text": words, "type": "project", "evidence": [{"kind": "user", "turn": shop.say(words), "quote": words}]}
    assert [entry["name"] for entry in drive(shop, "--terse")[-1].json["proposals"]] == ["never-deploy-fridays"]
    late = submit(shop, "curate-1", {"facts": [fact]})
    assert [entry["name"] for entry in late["proposals"]] == ["bank-slow-mondays"]
    assert "listed before" in late["next"]
    assert len(begin(shop, "--terse")["proposals"]) == 2


def test_the_plan_gives_the_tokens_that_the_dashboard_then_shows(shop):
    for rule in ("Never deploy on Fridays.", "Always sign your commits.", "Keep replies short.", "We use pnpm."):
        shop.say(rule)
    plan = drive(shop, "--terse")[-1].json
    index = shop.json("dream", "finish", "--yes")["budget"]["index"]
    assert len(shop.facts()) == 4
    added, total = index["after_tokens"] - index["before_tokens"], index["after_tokens"]
    assert f"add about {added} tokens to every session, and take the index to {total}." in plan["next"]
