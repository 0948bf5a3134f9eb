"""Whether a line about something that is gone is false depends on its date, and only then on its words."""

import pytest
from support.sandbox import age

WORKER = {"lib/old.py": "def run_worker():\n    return 1\n"}
GONE = {"lib/old.py": None}
PRESENT = [
    "Settings are merged in `lib/old.py`.",
    "`lib/old.py` raises if the user does not exist.",
    "The host (renamed from Old) is `lib/old.py`.",
    "Billing was moved to `lib/old.py`.",
    "The host (renamed from Old) is `run_worker()`.",
]
ONLY_BY_DATE = [
    "Deleted rows go through `lib/old.py`.",
    "The legacy `lib/old.py` reads CSV.",
    "`lib/old.py` entfernt doppelte Einträge.",
    "`lib/old.py` 删除过期会话并且发送邮件",
]
FAREWELLS = [
    "We got rid of `lib/old.py`.",
    "`lib/old.py` went away.",
    "`lib/old.py` 已删除",
    "`lib/old.py` wurde entfernt.",
    "- `lib/old.py`: supprimé",
    "`run_worker()` は削除済み",
]
UNKNOWN_FAREWELLS = ["Nobody misses `lib/old.py`.", "Tiedosto `lib/old.py` on hävitetty."]


def note(lines):
    return "\n\n".join(lines) + "\n"


def flagged(shop):
    return [finding["excerpt"] for finding in shop.findings() if finding["kind"].startswith("stale_")]


def test_a_line_from_when_it_existed_is_reported_whatever_its_words(shop):
    shop.commit("Add", WORKER | {"CLAUDE.md": note(PRESENT + ONLY_BY_DATE)})
    shop.commit("Drop", GONE)
    assert flagged(shop) == PRESENT + ONLY_BY_DATE


def test_a_fact_from_when_it_existed_is_reported_whatever_its_words(shop):
    shop.commit("Add", WORKER, days_ago=20)
    age(shop.fact("worker", note(PRESENT + ONLY_BY_DATE)), 15)
    shop.commit("Drop", GONE, days_ago=10)
    assert flagged(shop) == PRESENT + ONLY_BY_DATE


def test_a_plan_that_was_carried_out_is_not_false(shop):
    plans = ["- [ ] Delete the old `lib/old.py`", "`lib/old.py` will be removed in May.", "1. `run_worker()` 삭제"]
    shop.commit("Add", WORKER | {"CLAUDE.md": note(plans)}, days_ago=20)
    shop.commit("Drop", GONE, days_ago=10)
    assert flagged(shop) == []


@pytest.mark.parametrize("is_same_commit", [True, False])
def test_a_sentence_committed_with_or_after_the_removal_is_silent(shop, is_same_commit):
    shop.commit("Add", WORKER, days_ago=20)
    shop.write(GONE)
    if not is_same_commit:
        shop.commit("Drop", days_ago=15)
    shop.commit("Tell", {"CLAUDE.md": note(FAREWELLS + UNKNOWN_FAREWELLS)}, days_ago=10)
    assert flagged(shop) == []


def test_a_fact_written_just_before_the_removal_is_committed(shop):
    shop.commit("Add", WORKER)
    shop.write(GONE)
    for number, text in enumerate(FAREWELLS):
        shop.fact(f"gone{number}", text)
    assert flagged(shop) == []
    shop.commit("Drop")
    assert flagged(shop) == []


def test_a_form_that_asserts_the_thing_is_reported_at_any_date(shop):
    shop.commit("Add", WORKER, days_ago=20)
    shop.commit("Drop", GONE, days_ago=15)
    lines = ["参见[这里](lib/old.py)", "- `lib/old.py`：后台任务", "```sh\npython lib/old.py\n```"]
    shop.commit("Tell", {"CLAUDE.md": note(lines)}, days_ago=10)
    assert len(flagged(shop)) == 3


def test_a_line_that_was_only_reformatted_or_moved_keeps_its_date(shop):
    shop.commit("Add", WORKER | {"CLAUDE.md": "Die Arbeit läuft\nin lib/old.py.\n\nEnde.\n"}, days_ago=20)
    shop.commit("Drop", GONE, days_ago=15)
    shop.commit("Format", {"CLAUDE.md": "Ende.\n\n- Die Arbeit läuft in `lib/old.py`.\n"}, days_ago=10)
    assert len(flagged(shop)) == 1


@pytest.mark.parametrize("is_committed", [True, False])
def test_words_decide_where_the_date_is_only_an_upper_bound(shop, is_committed):
    shop.commit("Add", WORKER, days_ago=20)
    shop.commit("Drop", GONE, days_ago=15)
    shop.write({"CLAUDE.md": note(PRESENT + FAREWELLS + ["Die Arbeit läuft in `lib/old.py`."])})
    if is_committed:
        shop.commit("Share the notes", days_ago=10)
    assert flagged(shop) == PRESENT
