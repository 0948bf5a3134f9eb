"""Dead links, orphans and superseded facts."""

import pytest
from support.sandbox import write


def accept(box, kind):
    box.run("check", "--fix")
    ids = [found["id"] for found in box.proposals("--limit", 999) if found["kind"] == kind]
    box.json("review", "accept", *ids)


def test_facts_behind_a_hub_are_no_orphans(shop):
    shop.fact("hub", "See [a](a.md), [[B]] and `c.md`.")
    for name, text in {
        "a": "See [[deep|this]].",
        "b": "B.",
        "c": "C.",
        "deep": "D.",
        "x": "[[y]]",
        "y": "[[x]]",
    }.items():
        shop.fact(name, text, indexed=False)
    assert shop.flagged() == [("orphaned_memory", "x.md"), ("orphaned_memory", "y.md")]


@pytest.mark.parametrize("lines", [200, 230])
def test_an_orphan_gets_no_safe_line_in_a_full_index(shop, lines):
    write(shop.index, "".join(f"- Line {n}\n" for n in range(lines)))
    shop.fact("alone", "It is alone.", indexed=False)
    shop.run("check", "--fix", "--yes")
    assert "alone" not in shop.index.read_text()
    assert not any(found["safe"] for found in shop.proposals())
    accept(shop, "orphaned_memory")
    assert "(alone.md)" in "".join(shop.index.read_text().splitlines()[:200])


def test_an_orphan_goes_under_the_heading_of_its_type(shop):
    write(shop.index, "## Feedback\n- Be brief.\n\n## People\n- Dana\n")
    shop.fact("tabs", "Use tabs.", "feedback", indexed=False)
    shop.fact("wiki", "The wiki has it.", "reference", indexed=False)
    accept(shop, "orphaned_memory")
    assert shop.index.read_text() == (
        "## Feedback\n- Be brief.\n- [Tabs](tabs.md) — About tabs\n\n## People\n- Dana\n\n"
        "## Reference\n- [Wiki](wiki.md) — About wiki\n"
    )


def test_dead_links_leave_no_empty_heading_and_lose_no_words(shop):
    shop.fact("project_deploy_steps", "Deploy at noon.", indexed=False)
    write(
        shop.index,
        "# Mine\n\n## Old\n### Older\n- [Bank](bank.md) — The sandbox closes on Sundays\n\n## Empty\n\n## Work\n"
        "- [Git](git.md) — Never amend\n- [Deploy](deploy-steps.md) — When\n\n## Last\n- [End](end.md)\n",
    )
    accept(shop, "broken_index")
    assert shop.index.read_text() == (
        "# Mine\n\n## Empty\n\n## Work\n- Git — Never amend\n- [Deploy](project_deploy_steps.md) — When\n"
    )
    assert "closes on Sundays" in (shop.memory / ".archive/dead-links.md").read_text()
    assert shop.findings() == []


@pytest.mark.parametrize(
    ("link", "mended"),
    [
        ("[[payment-retries]]", "[[project_payment_retries]]"),
        ("[[payment-retrys|this]]", "this"),
        ("[[payment-retriess#why]]", "[[project_payment_retries#why]]"),
        ("[the retries](payment_retries.md)", "[the retries](project_payment_retries.md)"),
        ("[[plan-17]]", "plan-17"),
        ("[`old` notes](nowhere.md)", "`old` notes"),
    ],
)
def test_a_dangling_link_goes_to_the_fact_that_it_meant_or_keeps_its_words(shop, link, mended):
    shop.fact("project_payment_retries", "Payments are retried.")
    shop.fact("plan-18", "It is the plan.")
    path = shop.fact("a", f"See {link}, and {link}.\n\n```\n{link}\n```")
    accept(shop, "dangling_link")
    assert path.read_text().endswith(f"See {mended}, and {mended}.\n\n```\n{link}\n```\n")
    assert shop.findings() == []


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("# SUPERSEDED by [[new-way]]\n\nCars slide.", "Cars"),
        ("# Cars\n\n> **Superseded:** see [this](new-way.md).\n\nCars slide.", "Cars"),
        ("This note is superseded by `new-way.md`.", "Cars"),
        ("Cars slide.", "Plan 17 — SUPERSEDED by plan 18"),
        ("已废弃：见 [[new-way]]", "Cars"),
    ],
)
def test_a_superseded_fact_is_archived_and_its_links_follow(shop, text, description):
    shop.fact("old-way", text, description=description)
    shop.fact("new-way", "Cars have wheels, unlike in [[old-way]].", description="Plan 18, with real physics")
    other = shop.fact("roads", "Roads carry [[old-way]].")
    [finding] = shop.findings()
    assert (finding["kind"], finding["replacement"]) == ("superseded", "new-way")
    accept(shop, "superseded")
    accept(shop, "dangling_link")
    assert (shop.facts(), shop.findings()) == (["new-way", "roads"], [])
    assert "[[new-way]]" in other.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "Webpack was superseded by Vite.",
        "# Obsolete flags to avoid\n\nThere are two.",
        "Cars have wheels.\n\nSuperseded: the sliding model.",
        "Cars have wheels (SUPERSEDED: the sliding model).",
        "# Cars\n\n## Superseded\n\nThey slid.",
    ],
)
def test_a_fact_about_something_superseded_is_not_superseded(shop, text):
    shop.fact("a", text)
    assert shop.findings() == []


def test_logs_of_different_days_are_no_pair(shop):
    for day, size in ((1, 30), (2, 40), (3, 40)):
        shop.fact(f"session-2020-01-0{day}", f"The size of the queue is {size} jobs.")
    assert (shop.findings(), shop.json("consolidate", "scan")["proposals"], shop.tasks("pair")) == ([], [], [])


def test_two_rules_that_say_one_thing_in_other_words_are_found(shop):
    shop.fact("a", "Never commit or push without explicit approval from the user.", "feedback")
    shop.fact("b", "Wait for the user's approval before any git commit.", "feedback")
    shop.fact("c", "Keep replies to the user short.", "feedback")
    [found] = shop.json("consolidate", "scan")["proposals"]
    assert found["name"] and not found["safe"]


@pytest.mark.parametrize(
    ("named", "orphans"),
    [
        ("`p6a-*` and `*-notes.md`", ["p11-plan.md", "p160-plan.md", "p16b-plan.md"]),
        ("`p6a-*`…`p16-*`", ["old-notes.md", "p160-plan.md"]),
        ("`*.md`, `*` and `p*`", ["old-notes.md", "p11-plan.md", "p160-plan.md", "p16b-plan.md", "p6a-plan.md"]),
    ],
)
def test_facts_that_the_index_names_by_a_glob_are_no_orphans(shop, named, orphans):
    for name in ("p6a-plan", "p11-plan", "p16b-plan", "p160-plan", "old-notes"):
        shop.fact(name, f"This is about {name}.", indexed=False)
    write(shop.index, f"Earlier plans, which are not listed: {named}\n")
    assert shop.flagged() == [("orphaned_memory", name) for name in orphans]


def test_a_fact_whose_name_is_stored_decomposed_is_repaired_with_its_index_line(shop):
    shop.fact("cafe\u0301", "See `src/billing.py`. Be kind.", description="See `src/billing.py`.")
    shop.commit("Drop", {"src/billing.py": None})
    shop.run("check", "--fix")
    assert len(shop.proposals()) == 1
