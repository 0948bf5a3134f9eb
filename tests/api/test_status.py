"""What `status` and `list` say is false, what it costs, and what to do next."""

import shutil

import pytest
from rich.cells import cell_len
from support.dreams import begin, statement_ids, submit
from support.sandbox import age

import dreamcheck

STATES = ("false", "suspect", "by_code", "by_model", "by_user", "unchecked")


def test_imports_rules_and_local_instructions_are_counted(shop):
    names = ("docs/big.md", ".claude/rules/big.md", "CLAUDE.local.md")
    shop.write({"CLAUDE.md": "@docs/big.md"} | dict.fromkeys(names, "word " * 24_000))
    tokens = {item["path"]: item["tokens"] for item in shop.json("status")["always_loaded"]}
    assert [tokens[str(shop.root / name)] for name in names] == [30_000] * 3


@pytest.fixture
def messy(shop):
    shop.commit("Jobs", {"src/jobs.py": "def run():\n    pass\n", "src/mail.py": "HOST = 1\n"}, days_ago=9)
    shop.commit("Notes", {"CLAUDE.md": "Jobs start in `src/jobs.py`.\n\nOrders ship daily.\n"}, days_ago=8)
    age(shop.fact("jobs", "Read `src/jobs.py` first. Mail goes through `src/mail.py`."), 7)
    age(shop.fact("retry", "TODO: the `Retrier` is not yet written for 3 queues."), 7)
    shop.fact("short", "Keep replies short.", "feedback")
    shop.append(shop.index, "".join(f"- [Gone {n}](gone{n}.md) — About the {n} things\n" for n in range(205)))
    shop.commit("Drop jobs", {"src/jobs.py": None, "src/mail.py": "HOST = 2\n"})
    return shop


def next_step(box):
    return box.json("status")["checked"]["next_step"]


def judge_all(box, verdict):
    for task in begin(box, "--check")["tasks"]:
        submit(box, task["id"], {"statements": [{"ids": [*statement_ids(task).values()], "verdict": verdict}]})


def test_the_counts_add_up_and_agree_with_check(messy):
    checked = messy.json("status")["checked"]
    total, notes = checked["total"], checked["notes"]
    assert [(note["name"], note["always_loaded"]) for note in notes[:3]] == [
        ("CLAUDE.md", True),
        ("memory/MEMORY.md", True),
        ("memory/jobs.md", False),
    ]
    assert (total["false"], total["problems"]["broken_index"]) == (2, 205)
    assert total["statements"] == sum(total[state] for state in STATES)
    assert [total[state] for state in STATES] == [sum(note["counts"][state] for note in notes) for state in STATES]
    assert total["suspect"] == len(messy.json("check", "--suspects", status=1)["suspects"]) > 0


def test_the_first_screen_fits_a_terminal_and_keeps_the_details_back(messy):
    for number in range(9):
        messy.fact(
            f"とても長い名前の事実とても長い名前の事実とても長い名前-{number}", "Orders ship daily.", indexed=False
        )
    _, *lines = messy.run().out.splitlines()
    assert len(lines) < 24
    assert max(map(cell_len, lines)) <= 80
    assert ("2 false" in lines[1], "dreamcheck fix" in lines[-1]) == (True, True)
    assert ["RIGOR" in messy.run(*args).out for args in ([], ["-v"], ["status", "--verbose"])] == [False, True, True]


def test_a_cut_index_costs_the_same_everywhere(messy):
    status = messy.json("status")
    total, index = sum(file["tokens"] for file in status["always_loaded"]), status["always_loaded"][-1]["tokens"]
    assert index < status["index"]["tokens"]
    [node], budget = messy.json("tokens")["nodes"], messy.json("dream", "--dry-run")["budget"]
    assert node["instruction_tokens"] + node["always_loaded_tokens"] == total
    assert budget["claude_md"]["after_tokens"] + budget["index"]["after_tokens"] == total
    assert all(f"≈{index:,}/" in messy.run(*args).out for args in (["status"], ["dream", "--dry-run"]))


@pytest.mark.parametrize("verdict", ["history", "unsure"])
def test_the_next_step_comes_to_an_end(shop, verdict):
    assert next_step(shop) == "dream"
    shop.fact("retry", "TODO: the `Retrier` is not yet written for 3 queues.")
    shop.json("dream")
    assert (next_step(shop), shop.json("status")["reverify"]) == ("judge", ["retry"])
    judge_all(shop, verdict)
    assert (next_step(shop), shop.json("status")["reverify"]) == ("none", [])


def test_a_rejected_repair_is_not_the_next_step(shop):
    shop.append(shop.index, "- [Gone](gone.md) — About it\n")
    assert next_step(shop) == "fix"
    shop.json("check", "--fix", status=1)
    shop.json("review", "reject", shop.proposals()[0]["id"])
    assert next_step(shop) != "fix"


def test_only_one_projects_screen_runs_a_check(messy):
    messy.json("extract")
    assert "checked" not in messy.json("status", "--all")["projects"][0]
    assert not dreamcheck.status(directory=messy.root).checked


def test_list_gives_each_fact_its_state(messy):
    listed = [(fact["name"], fact["state"]) for fact in messy.json("list")["facts"]]
    assert listed == [("jobs", "false"), ("retry", "suspect"), ("short", "preference")]
    assert "1 false, 1 suspect, 1 preference" in messy.run("list").out


def test_suspects_are_ranked_again_only_after_a_change(messy, monkeypatch):
    def suspects():
        return messy.json("check", "--suspects", status=1)["suspects"]

    monkeypatch.setattr("dreamcheck.repo.worktree._TICK_NS", 0)
    first, steps = suspects(), []
    monkeypatch.setattr("dreamcheck.progress.report", lambda label, *_: steps.append(label))
    assert (suspects(), "Ranking statements" in steps) == (first, False)
    messy.append(messy.memory / "retry.md", "\nTODO: add 2 more `Queue` types.\n")
    assert "`Queue`" in str(suspects())
    steps.clear()
    messy.write({"src/retrier.py": "class Retrier:\n    queues = 3\n"})
    cached = suspects()
    assert "Ranking statements" in steps
    shutil.rmtree(messy.data / "cache")
    assert suspects() == cached
