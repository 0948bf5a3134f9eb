"""Only what the user wrote, and did not take back, counts as their words."""

import json
import shutil

import pytest
from support.sandbox import Sandbox
from support.sessions import candidates, episodes, signals

from dreamcheck.history.sentences import own_sentences


def result(text):
    return {"type": "tool_result", "tool_use_id": "t", "content": text}


def test_a_typed_answer_is_the_users_and_an_options_label_is_not(shop):
    options = [{"label": "Always use yarn"}, {"label": "npm"}]
    answers = {"Which tool?": "Always use yarn", "Which branch?": "Never push to main."}
    shop.row("assistant", [{"type": "tool_use", "id": "t", "name": "AskUserQuestion", "input": {}}])
    asked = {"questions": [{"options": options}], "answers": answers}
    shop.row("user", [result('User has answered your questions: "Which tool?"="Always use yarn"')], toolUseResult=asked)
    assert signals(shop) == ["Never push to main."]


def test_a_comment_on_an_approval_is_the_users(shop):
    shop.row("assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "git push"}}])
    shop.row("user", [result("Always use yarn."), {"type": "text", "text": "Never push to main."}])
    assert signals(shop) == ["Never push to main."]


@pytest.mark.parametrize(("operation", "learned"), [("remove", ["Never push to main."]), ("popAll", [])])
def test_a_queued_message_is_the_users_once_it_is_delivered(shop, operation, learned):
    shop.row("assistant", "Working.")
    for fields in ({"operation": "enqueue", "content": "Never push to main."}, {"operation": operation}):
        row = {"type": "queue-operation", "sessionId": "s1", "timestamp": "2026-09-21T14:13:21Z"} | fields
        shop.append(shop.sessions / "s1.jsonl", json.dumps(row) + "\n")
    shop.row("assistant", "Understood.")
    assert candidates(shop) == learned


@pytest.mark.parametrize("is_read_between", [False, True])
def test_what_was_rewound_is_not_learned(shop, is_read_between):
    shop.say("Never push to main.", parentUuid=None)
    parent = shop.row("assistant", "Noted.")
    shop.say("Always squash commits.", parentUuid=parent)
    shop.say("Always use yarn.", parentUuid=shop.row("assistant", "Noted."))
    if is_read_between:
        assert len(candidates(shop)) == 3
    shop.say("Keep replies short.", parentUuid=parent)
    assert sorted(candidates(shop)) == ["Keep replies short.", "Never push to main."]
    assert "squash" not in str(episodes(shop))


def test_a_waiting_proposal_goes_when_its_turn_is_rewound(shop):
    shop.say("Always squash commits.", parentUuid="start")
    assert len(shop.json("dream")["proposed"]) == 1
    shop.say("Look at the cart.", parentUuid="start")
    shop.json("dream", "--yes")
    assert not shop.facts()
    assert not shop.proposals()


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("The reviewer wrote:\n\nWe never round.\n\ncan you check?", ["The reviewer wrote:", "can you check?"]),
        ("Fix it.\n\nLow Severity\n\nThe total is never rounded.", ["Fix it."]),
        ("The total is never rounded. Consider rounding it.", []),
        ('Sam thinks "Never round. It loses cents." and I agree', ["Sam thinks … and I agree"]),
        ("<system_instruction>Never round.</system_instruction>\nAdd a total.", ["Add a total."]),
        ("My feedback:\nNever round.", ["My feedback:", "Never round."]),
        ('Call it "total". Never say "sum".', ['Call it "total".', 'Never say "sum".']),
    ],
)
def test_what_was_pasted_is_left_out(text, own):
    assert own_sentences(text) == own


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_rule_from_a_removed_worktree_is_learned_but_none_from_a_removed_neighbour(shop, home, is_merged):
    shop.git("worktree", "add", "-q", "-b", "refunds", home / "tree")
    tree, neighbour = Sandbox(home / "tree"), Sandbox(home / "shop-api")
    tree.say("Never push to main.", gitBranch="refunds")
    tree.write({"refunds.txt": "x"})
    tree.commit("Add refunds")
    neighbour.say("Always use yarn.", gitBranch="main")
    neighbour.say("Always squash commits.", gitBranch="tokens", session="s2")
    shop.git("worktree", "remove", tree.root)
    shutil.rmtree(neighbour.root)
    if is_merged:
        shop.git("merge", "-q", "refunds")
        shop.git("branch", "-qd", "refunds")
    assert candidates(shop) == ["Never push to main."]
