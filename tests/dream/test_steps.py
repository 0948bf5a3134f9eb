"""The new facts and fixes that a dream proposes by rule."""

import json

import pytest
from support.dreams import actions
from support.sandbox import made_up_password


def test_a_preference_that_is_corrected_in_the_same_dream(shop):
    shop.say("Indent with tabs.")
    shop.say("Indent with spaces.")
    record = shop.json("dream", "--yes")
    assert shop.facts() == ["indent-with-spaces"]
    assert ("skipped", "indent-with-tabs") in actions(record)


def test_an_old_session_does_not_overrule_a_newer_fact(shop):
    shop.json("remember", "Indent with spaces.")
    shop.say("Indent with tabs.", timestamp="2020-01-01T00:00:00Z")
    assert "is newer" in shop.json("dream")["entries"][0]["reason"]


def test_a_preference_against_claude_md_waits_for_the_user(shop):
    shop.write({"CLAUDE.md": "- Indent with tabs.\n"})
    shop.say("Indent with spaces.")
    [waiting] = shop.json("dream", "--yes")["proposed"]
    assert 'CLAUDE.md:1 says "Indent with tabs."' in waiting["reason"]


def test_a_fix_leaves_a_similar_path_alone(shop):
    shop.commit("Add", {"x.ts": "let a = 1\n", "x.ts.bak": "old\n"})
    fact = shop.fact("x", "Compare `./x.ts` with `./x.ts.bak`.")
    shop.move("x.ts", "y.ts")
    shop.json("dream", "--yes")
    assert fact.read_text().endswith("Compare `./y.ts` with `./x.ts.bak`.\n")


def test_a_fix_keeps_the_files_encoding_and_line_ends(shop):
    fact = shop.fact("billing", "Café: see `src/billing.py`.")
    fact.write_bytes(original := fact.read_text().rstrip().replace("\n", "\r\n").encode("latin-1"))
    shop.move("src/billing.py", "src/pay.py")
    shop.json("dream", "--yes")
    assert fact.read_bytes() == original.replace(b"src/billing.py", b"src/pay.py")


def test_evidence_follows_a_rename(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.move("src/app.py", "src/main.py")
    shop.json("dream", "--yes")
    assert shop.json("why", "bank")["evidence"][0]["path"] == "src/main.py"


def test_a_secret_in_a_note_is_taken_out_on_accept(shop):
    password = made_up_password()
    fact = shop.fact("db", f"Ask ops@example.org; the password is {password} there.")
    shop.json("dream", "--yes")
    [proposal] = shop.proposals()
    assert password not in json.dumps(proposal)
    assert password not in str(shop.sql("SELECT * FROM proposals"))
    shop.json("review", "accept", proposal["id"])
    assert fact.read_text().endswith("Ask ops@example.org; the password is [REDACTED:password] there.\n")


def test_a_finding_that_goes_away_closes_its_proposal_and_one_that_returns_reopens_it(shop):
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    [first] = shop.json("dream")["proposed"]
    shop.move("src/pay.py", "src/billing.py")
    assert shop.json("dream")["pending"] == 0
    shop.move("src/billing.py", "src/pay.py")
    assert [p["id"] for p in shop.json("dream")["proposed"]] == [first["id"]]


def test_a_rename_leaves_the_link_to_a_fact_of_the_same_name(shop):
    shop.commit("Add", {"RELEASING.md": "Steps.\n"})
    shop.fact("RELEASING", "Text.", description="Follow `RELEASING.md`")
    shop.move("RELEASING.md", "docs/release.md")
    shop.json("dream", "--yes")
    assert shop.index.read_text() == "- [RELEASING](RELEASING.md) — Follow `docs/release.md`\n"


@pytest.mark.parametrize("ending", ["<details>\nText\n</details>\n", "```\nunclosed\n"])
def test_an_orphans_index_line_is_not_swallowed_by_the_block_before_it(shop, ending):
    shop.fact("a", "Text.")
    shop.append(shop.index, ending)
    shop.fact("standup-10:30", "Text.", indexed=False)
    assert "LIGHT PASS" in shop.run("dream", "--yes").out
    assert shop.findings() == []


@pytest.mark.parametrize(("lines", "description"), [(201, "short"), (100, "x" * 280)], ids=["many lines", "long lines"])
def test_after_an_overflow_is_fixed_the_last_line_loads_and_no_fact_is_lost(shop, lines, description):
    for number in range(lines):
        shop.fact(f"f{number}", "Text.", type="feedback", description=description)
    [proposal] = shop.json("dream", "--yes")["proposed"]
    shop.json("review", "accept", proposal["id"])
    assert f"f{lines - 1}.md" in shop.index.read_text()
    assert shop.findings() == []
    assert shop.json("status")["facts"] == lines


def test_a_fact_with_true_rules_beside_a_false_claim_is_not_offered_for_the_archive(shop):
    shop.fact("billing", "Never bill on weekends. See `src/billing.py`.")
    shop.commit("Drop", {"src/billing.py": None})
    shop.json("dream")
    assert shop.proposals()[0]["diff"].endswith("+Never bill on weekends.")
