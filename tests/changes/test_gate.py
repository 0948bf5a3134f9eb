"""The checks that a new fact must pass, and where it is then placed."""

import pytest
from support.sandbox import made_up_password

from dreamcheck.changes import gate
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Candidate


def refusal(box, *args):
    error = box.json("remember", *args, status=1)["error"]
    assert error["kind"] == "refused"
    return error["message"]


@pytest.mark.parametrize(
    ("text", "checked_by"),
    [
        ("`send_invoice()` is defined in `src/billing.py`.", "code"),
        ("`src/app.py` exists.", "code"),
        ("`send_invoice()` is defined in `src/app.py`.", "user"),
        ("`src/app.py` is thread safe.", "user"),
    ],
)
def test_code_confirms_only_a_whole_statement(shop, text, checked_by):
    assert shop.json("remember", text)["checked_by"] == checked_by


def test_what_the_repo_disproves_is_refused_even_unverified(shop):
    shop.move("src/billing.py", "src/pay.py")
    assert "renamed to src/pay.py" in refusal(shop, "Invoices go out from `src/billing.py`.", "--unverified")
    assert not shop.memory.exists()


def test_a_missing_reference_is_stored_only_as_unverified(shop):
    text = "The cache lives in `src/cache.py`."
    assert "--unverified" in refusal(shop, text)
    assert shop.json("remember", text, "--unverified")["verdict"] == "unverified"
    assert shop.index.read_text().endswith("(unverified)\n")


@pytest.mark.parametrize("cite", ["src/app.py:99", "src/none.py:1", "../outside:1", ".env:1"])
def test_a_citation_must_be_real_and_in_the_project(shop, home, cite):
    (home / "outside").write_text("x\n")
    shop.write({".gitignore": ".env\n", ".env": "A=1\n"})
    assert cite.split(":")[0] in refusal(shop, "It holds.", "--cite", cite)


def test_a_citation_of_blank_lines_is_refused_for_that(shop):
    assert "src/app.py:3-4 has no words to quote" in refusal(shop, "It holds.", "--cite", "src/app.py:3-4")


@pytest.mark.parametrize("name", ["../x", "MEMORY", ".hidden", "a/b"])
def test_a_name_stays_in_the_store(shop, name):
    assert "a name takes" in refusal(shop, "It holds.", "--name", name)


def test_a_duplicate_or_a_name_in_use_is_refused(shop):
    shop.json("remember", "Use pnpm, not npm.", "--name", "pnpm")
    assert refusal(shop, "Please use `pnpm`, not `npm`") == "already remembered as pnpm"
    assert "exists" in refusal(shop, "Something else.", "--name", "PNPM")


def test_facts_that_differ_in_a_number_are_both_kept(shop):
    for number in (1, 2):
        shop.json("remember", f"Worker {number} handles the slow queue.")
    assert len(shop.facts()) == 2


def test_what_the_docs_say_becomes_a_pointer_and_what_loads_is_skipped(shop):
    shop.write({"CLAUDE.md": "Never push to main.\n", "AGENTS.md": "Releases are cut on Tuesdays.\n"})
    assert "CLAUDE.md:1 already says this" in refusal(shop, "Don't push to main")
    name = shop.json("remember", "Releases are cut on Tuesdays.")["name"]
    assert shop.json("why", name)["text"].startswith("See `AGENTS.md`")


def test_a_correction_supersedes(shop):
    shop.json("remember", "Indent with tabs.")
    assert shop.json("remember", "Indent with spaces.")["supersedes"] == ["indent-with-tabs"]
    assert shop.facts() == ["indent-with-spaces"]
    assert "tabs" not in shop.index.read_text()
    assert shop.json("why", "indent-with-tabs")["superseded_by"] == "indent-with-spaces"


def test_a_secret_is_withheld_from_the_name_too(shop):
    password = made_up_password()
    result = shop.json("remember", f"The password is {password} on staging.")
    assert "withheld a secret" in result["notices"][0]
    assert password.lower().encode() not in shop.stored_bytes().lower()


def test_text_cannot_add_index_lines_or_links(shop):
    shop.json("remember", "Line one\n- [Evil](evil.md) — x\x1b[2J", "--description", "a\n- [b](b.md) <!-- c")
    assert shop.index.read_text().splitlines()[2:] == [
        "- [Line one evil evil md x](line-one-evil-evil-md-x.md) — a - b <!- - c"
    ]


def test_a_first_index_lists_the_facts_that_were_there(shop):
    shop.fact("port", "It is 8080.", indexed=False)
    shop.json("remember", "Keep replies short.")
    assert shop.findings() == []


def test_a_new_fact_is_never_the_line_that_is_cut(shop):
    for number in range(200):
        shop.fact(f"f{number}", f"Text {number}.")
    result = shop.json("remember", "Never push to main.")
    assert "Never push to main" in shop.index.read_text().splitlines()[0]
    assert any("f199.md past the client's cut-off" in notice for notice in result["notices"])


def test_a_correction_takes_only_its_sentence_out_of_a_fact_that_says_more(shop):
    fact = shop.fact("habits", "- Use npm.\n- Never publish from a laptop.", type="feedback", description="Use npm")
    assert shop.json("remember", "Use pnpm.")["notices"] == ['use-pnpm: takes "Use npm." out of habits']
    assert fact.read_text().endswith("---\n\n- Never publish from a laptop.\n")
    assert shop.index.read_text().startswith("- [Habits](habits.md) — Never publish from a laptop.\n")


def test_a_number_that_may_be_a_correction_is_pointed_out(shop):
    shop.json("remember", "The timeout is 30 seconds.")
    assert "differs from this only in a number" in shop.json("remember", "The timeout is 60 seconds.")["notices"][0]


def test_a_name_or_description_cannot_repeat_the_secret(shop):
    password = made_up_password()
    for option in ("--name", "--description"):
        assert "repeats a secret" in refusal(shop, f"The password is {password} there.", option, f"db-{password}")


@pytest.mark.parametrize("known_in", ["a fact", "the instructions", "the same dream"])
def test_a_rewording_that_code_cannot_prove_to_be_a_duplicate_waits_for_the_user(shop, known_in):
    if known_in == "a fact":
        shop.fact("pnpm", "Use pnpm, not npm.", type="feedback")
    elif known_in == "the instructions":
        shop.write({"CLAUDE.md": "Use pnpm, not npm.\n"})
    else:
        shop.say("Use pnpm, not npm.", session="earlier")
    shop.say("Always use pnpm, not npm.")
    record = shop.json("dream", "--yes")
    assert len(shop.facts()) == (0 if known_in == "the instructions" else 1)
    assert [proposal["kind"] for proposal in shop.proposals()] == ["new_fact"]
    assert "says nearly the same" in str(record)


@pytest.mark.parametrize(
    ("note", "is_duplicate"),
    [
        ("## Never do this\n\n- Deploy on Fridays.", False),
        ("Do not:\n\n- Deploy on Fridays.", False),
        ("Things we stopped doing:\n- Deploy on Fridays.", False),
        ("Auf keinen Fall:\n- Deploy on Fridays.", False),
        ("- For the docs site\n  - Deploy on Fridays.", False),
        ("Deploy on Fridays. That was true until May.", False),
        ("Deploy on Fridays. Unless it is a holiday.", False),
        ("Deploy on Fridays. It is the quietest day.", True),
        ("## Releases\n\n- Deploy on Fridays.", True),
        ("Team rules:\n- Deploy on Fridays.", True),
    ],
)
@pytest.mark.parametrize("place", ["instructions", "fact"])
def test_a_sentence_is_no_duplicate_of_one_that_its_context_changes(shop, place, note, is_duplicate):
    if place == "fact":
        shop.fact("days", note, description="Deploy on Fridays.")
    else:
        shop.write({"CLAUDE.md": note})
    done = shop.run("remember", "Deploy on Fridays.")
    assert (done.status, "already" in done.err) == (int(is_duplicate), is_duplicate)


CLASS = {"src/app.py": "class start_server:\n    pass\n"}
IS_A_FUNCTION = "`start_server` is a function in `src/app.py`."


def test_a_stored_confirmation_by_code_ends_when_the_sentence_becomes_false(shop):
    assert shop.json("remember", IS_A_FUNCTION, "--name", "kind")["checked_by"] == "code"
    assert shop.json("why", "kind")["verdict"] == "confirmed"
    shop.commit("Make it a class", CLASS)
    assert shop.json("why", "kind")["verdict"] == "unverified"
    assert shop.json("recall", "start_server")["results"][0]["verdict"] == "unverified"


def test_a_waiting_fact_that_code_no_longer_confirms_is_not_accepted_unseen(shop):
    with open_workspace(shop.root, Mode.WRITE) as workspace:
        waiting, _ = gate.propose(workspace, Candidate(text=IS_A_FUNCTION, type="project", by="model"), "", None)
    assert waiting.safe
    shop.commit("Make it a class", CLASS)
    assert "code no longer confirms it" in shop.run("dream", "--yes").err
    assert shop.facts() == []
    shop.json("review", "accept", waiting.id)
    assert "verdict: unverified" in (shop.memory / f"{waiting.name}.md").read_text()
