"""`check --suspects`: statements that code cannot prove false, but that deserve a reading."""

import json

import pytest
from support.dreams import begin, statement_ids, submit
from support.sandbox import Sandbox

SIGNING = "Tokens are signed with an HMAC digest."
NOTE = f"""# Shop

- Be kind to reviewers.
- Invoices are sent for each order total.
- {SIGNING}
- Retries are capped by `LEDGER_CEILING`.

## Roadmap

- [ ] Export orders as a spreadsheet
"""


@pytest.fixture
def shop(shop):
    shop.git("commit", "--amend", "-qm", "Start", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})
    signer = "def sign(token):\n    return hmac.new(KEY, token).digest()\n"
    shop.commit("Notes", {"CLAUDE.md": NOTE, "src/tokens.py": signer}, days_ago=20)
    return shop


def test_a_folder_of_records_is_not_searched_as_code(shop):
    records = {f"data/{number}.json": "{}" for number in range(501)}
    shop.commit("Records", records | {"data/0.json": '{"invoices": "sent for each order total"}'}, days_ago=21)
    shop.commit("Edit a record", {"data/0.json": "{}"})
    assert not any("data/" in suspect["reason"] for suspect in shop.json("check", "--suspects")["suspects"])


def suspects(box, *args):
    return {suspect["text"]: suspect for suspect in box.json("check", "--suspects", *args)["suspects"]}


def test_each_kind_of_suspect_has_its_reason_and_none_fails_the_check(shop):
    hashed = shop.commit("Hash", {"src/tokens.py": "def sign(token):\n    return sha256(token)\n"}, days_ago=10)
    export = shop.commit("Export", {"src/export.py": "def export_orders_to_spreadsheet():\n    pass\n"}, days_ago=9)
    found = suspects(shop)
    assert "Be kind to reviewers." not in found
    assert found["Retries are capped by `LEDGER_CEILING`."]["reason"] == "the code has no name LEDGER_CEILING"
    assert found[SIGNING] == {
        "file": str(shop.root / "CLAUDE.md"),
        "line": 5,
        "end_line": 5,
        "text": SIGNING,
        "reason": f'`return hmac.new(KEY, token).digest()` left src/tokens.py in {hashed[:7]} "Hash"',
    }
    assert found["[ ] Export orders as a spreadsheet"]["reason"] == (
        "it describes open work, and `def export_orders_to_spreadsheet():` came into src/export.py"
        f' in {export[:7]} "Export"'
    )
    assert "suspects" not in shop.json("check")
    assert "CLAUDE.md:5: suspect `return hmac" in shop.run("check", "--suspects").out


def test_code_that_only_moved_makes_no_suspect_and_a_later_edit_is_followed(shop):
    shop.move("src/tokens.py", "lib/signing.py", days_ago=10)
    assert SIGNING not in suspects(shop)
    sha = shop.commit("Hash", {"lib/signing.py": "def sign(token):\n    return sha256(token)\n"}, days_ago=5)
    assert f"lib/signing.py in {sha[:7]}" in suspects(shop)[SIGNING]["reason"]


def test_a_name_that_survives_a_change_of_its_meaning_makes_a_suspect(shop):
    text = "`send_invoice` never fails."
    shop.commit("More", {"AGENTS.md": text}, days_ago=15)
    shop.commit(
        "Elsewhere", {"src/billing.py": "def send_invoice(order):\n    return order.total\n\n\nX = 1\n"}, days_ago=12
    )
    assert text not in suspects(shop)
    sha = shop.commit(
        "Guard", {"src/billing.py": "def send_invoice(order):\n    assert order\n    return order.total\n"}
    )
    assert suspects(shop)[text]["reason"] == f'send_invoice changed in {sha[:7]} "Guard"'
    assert text in suspects(shop, "--since", "HEAD~1")


def test_a_note_in_another_language_is_tied_to_the_code_by_its_own_words(shop):
    text = "令牌使用摘要签名。"
    shop.commit("注释", {"AGENTS.md": text, "src/zh.py": "# 令牌使用摘要签名\nsign = 1\n"}, days_ago=10)
    assert text not in suspects(shop)
    shop.write({"src/zh.py": "sign = 2\n"})
    assert suspects(shop)[text]["reason"] == "`# 令牌使用摘要签名` left src/zh.py in an uncommitted change"


def test_since_gives_only_what_this_branch_touched_as_notices(shop):
    shop.git("switch", "-qc", "feature")
    assert suspects(shop, "--since", "main") == {}
    shop.commit("Hash\n\nAnd ::warning:: too", {"src/tokens.py": "def sign(token):\n    return sha256(token)\n"})
    assert list(suspects(shop, "--since", "main")) == [SIGNING]
    done = shop.run("check", "--suspects", "--since", "main", "--format", "github")
    assert done.status == 0
    assert done.out.startswith("::notice title=dreamcheck (may be false),file=CLAUDE.md,line=5,endLine=5::`return hmac")
    [result] = json.loads(shop.run("check", "--suspects", "--since", "main", "--format", "sarif").out)["runs"][0][
        "results"
    ]
    assert (result["ruleId"], result["level"]) == ("suspect", "note")


def test_a_statement_that_the_branch_rewrote_with_its_code_is_no_suspect(shop):
    shop.git("switch", "-qc", "feature")
    note = NOTE.replace("with an HMAC digest", "with a SHA-256 digest, and not with an HMAC")
    shop.commit("Hash", {"src/tokens.py": "def sign(token):\n    return sha256(token)\n", "CLAUDE.md": note})
    assert suspects(shop, "--since", "main") == {}


def test_a_finding_and_a_settled_statement_are_no_suspects(shop):
    shop.commit("More", {"CLAUDE.md": f"{NOTE}- [ ] Split `src/billing.py` up\n\nSee `src/app.py`.\n"}, days_ago=15)
    shop.commit("Drop", {"src/app.py": None})
    [task] = begin(shop, "--check")["tasks"]
    ids = statement_ids(task)
    rulings = [
        {"ids": [ids["[ ] Export orders as a spreadsheet"]], "verdict": "history"},
        {"ids": [ids["[ ] Split `src/billing.py` up"]], "verdict": "unsure"},
    ]
    submit(shop, task["id"], {"statements": rulings})
    texts = [suspect["text"] for suspect in shop.json("check", "--suspects", status=1)["suspects"]]
    assert "[ ] Split `src/billing.py` up" in texts
    assert not {"[ ] Export orders as a spreadsheet", "See `src/app.py`."} & set(texts)


def test_a_checklist_in_a_skill_and_an_ordinary_word_are_no_suspects(shop):
    skill = "---\nname: ship\ndescription: Ship it\n---\n\n- [ ] Thank the reviewers\n"
    note = "Ask Legal about each contract.\n\nCall `fetchLedger` first.\n"
    shop.commit("More", {".claude/skills/ship/SKILL.md": skill, "AGENTS.md": note}, days_ago=5)
    found = suspects(shop)
    assert "Call `fetchLedger` first." in found
    assert found.keys().isdisjoint(["[ ] Thank the reviewers", "Ask Legal about each contract."])


def test_suspects_are_ranked_again_once_a_shallow_clone_has_its_history(shop, home):
    shop.commit("Hash tokens", {"src/tokens.py": "def sign(token):\n    return sha256(token)\n"}, days_ago=10)
    shop.git("clone", "-q", "--depth=1", shop.root.as_uri(), home / "clone")
    clone = Sandbox(home / "clone")
    clone.json("check", "--suspects")
    clone.git("fetch", "-q", "--unshallow")
    result = clone.json("check", "--suspects")
    assert SIGNING in [suspect["text"] for suspect in result["suspects"]]
    assert "shallow" not in " ".join(result["notices"])
