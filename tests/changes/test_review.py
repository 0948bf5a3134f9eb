"""Accepting, rewording, rejecting and deferring proposals."""

from support.sandbox import Sandbox, made_up_password, write
from support.terminal import in_terminal


def queued(box, said="Use pnpm, not npm."):
    box.say(said)
    return box.json("dream")["proposed"][0]["id"]


def test_show_has_evidence_diff_and_cost(shop):
    shown = shop.run("review", "show", queued(shop)[:4]).out
    for expected in ("+≈", "│ Use pnpm, not npm.", "+++ memory/MEMORY.md", "+- [Node packages](use-pnpm-not-npm.md)"):
        assert expected in shown


def test_a_line_that_the_client_added_meanwhile_is_kept(shop):
    shop.fact("port", "It is 8080.")
    id = queued(shop)
    shop.fact("theirs", "The client wrote this.")
    shop.json("review", "accept", id)
    assert [line.split("]")[0] for line in shop.index.read_text().splitlines()] == [
        "- [port",
        "- [theirs",
        "- [Node packages",
    ]
    assert "already accepted" in shop.json("review", "accept", id, status=1)["error"]["message"]


def test_a_fact_that_the_client_saved_meanwhile_is_not_doubled(shop):
    id = queued(shop)
    shop.fact("theirs", "Use `pnpm`, not `npm`.")
    assert "already remembered" in shop.json("review", "accept", id, status=1)["error"]["message"]
    assert shop.proposals() == []


def test_accepting_archives_no_fact_that_the_proposal_did_not_show(shop):
    id = queued(shop, "Indent with spaces.")
    shop.fact("tabs", "Indent with tabs.", type="feedback")
    assert shop.json("review", "accept", id, status=1)["error"]["kind"] == "refused"
    assert [p["kind"] for p in shop.proposals()] == ["correction"]
    shop.json("review", "accept", id)
    assert shop.facts() == ["indent-with-spaces"]


def test_a_fact_edited_meanwhile_goes_back_to_the_queue(shop):
    fact = shop.fact("app", "The server is in `src/app.py`.")
    shop.commit("Drop", {"src/app.py": None})
    [proposal] = shop.json("dream")["proposed"]
    shop.append(fact, "**Why:** the user added this.\n")
    assert "has changed" in shop.json("review", "accept", proposal["id"], status=1)["error"]["message"]
    assert "\n **Why:** the user added this." in shop.proposals()[0]["diff"]


def test_a_fix_that_no_longer_applies_is_refused(shop):
    fact = shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    [proposal] = shop.json("dream")["proposed"]
    shop.move("src/pay.py", "src/billing.py")
    shop.json("review", "accept", proposal["id"], status=1)
    assert "src/billing.py" in fact.read_text()
    assert shop.proposals() == []


def test_a_rejection_holds_against_rewording(shop):
    shop.json("review", "reject", queued(shop, "Never push to main."))
    shop.say("Please don't push directly to main.")
    record = shop.json("dream")
    assert record["pending"] == 0
    assert "you rejected" in record["entries"][0]["reason"]


def test_a_rejected_fix_stays_rejected(shop):
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    shop.json("review", "reject", shop.json("dream")["proposed"][0]["id"])
    assert shop.json("dream", "--yes")["entries"] == []


def test_a_deferred_proposal_returns(shop, monkeypatch):
    id = queued(shop)
    shop.json("review", "defer", id)
    assert shop.json("dream", "--yes")["entries"] == shop.proposals() == []
    monkeypatch.setattr("time.time", lambda: 4e9)
    assert [p["id"] for p in shop.proposals()] == [id]


def test_seven_are_offered_and_todays_correction_is_first(shop):
    shop.fact("tabs", "Indent with tabs.", type="feedback")
    for number in range(40):
        shop.say(f"Always run check{number} before you commit.")
    shop.say("Indent with spaces.")
    shop.json("dream")
    listing = shop.json("review", "list")
    assert (len(listing["proposals"]), listing["waiting"]) == (7, 34)
    assert listing["proposals"][0]["name"] == "indent-with-spaces"


def test_edited_text_passes_the_gate(shop):
    id, password = queued(shop), made_up_password()
    shop.commit("Drop", {"src/app.py": None})
    assert (
        "not true"
        in shop.json("review", "accept", id, "--content", "Use pnpm in `src/app.py`.", status=1)["error"]["message"]
    )
    shop.json("review", "accept", id, "--content", f"Use pnpm with NPM_TOKEN={password} set.")
    assert shop.json("why", "use-pnpm")["text"] == "Use pnpm with NPM_TOKEN=[REDACTED:secret] set."


def test_rewording_a_stale_fact_fixes_its_description_too(shop):
    fact = shop.fact("app", "Start with `src/app.py`.", type="feedback", description="Start with src/app.py")
    shop.commit("Drop", {"src/app.py": None})
    [proposal] = shop.json("dream")["proposed"]
    assert "--content" in shop.json("review", "accept", proposal["id"], status=1)["error"]["message"]
    shop.json("review", "accept", proposal["id"], "--content", "Start with `src/billing.py`.")
    assert "  type: feedback\n" in fact.read_text()
    assert shop.index.read_text() == "- [App](app.md) — Start with `src/billing.py`.\n"
    assert shop.findings() == []


def test_claude_md_gets_one_line_at_a_time(shop):
    shop.commit("Docs", {"CLAUDE.md": "# Shop\r\n- Run `make test`.\r\n- See `src/billing.py`.\r\n"})
    shop.move("src/billing.py", "src/pay.py")
    rename, command = shop.json("dream", "--yes")["proposed"]
    shop.json("review", "accept", command["id"], "--content", "a\nb", status=2)
    shop.json("review", "accept", command["id"], "--content", "- Run `make check`.")
    shop.json("review", "accept", rename["id"])
    assert (shop.root / "CLAUDE.md").read_bytes() == b"# Shop\r\n- Run `make check`.\r\n- See `src/pay.py`.\r\n"


def test_the_global_claude_md_is_never_written_even_through_a_link(shop):
    mine = write(shop.config / "CLAUDE.md", "See `src/billing.py`.\n")
    (shop.root / "AGENTS.md").symlink_to(mine)
    shop.move("src/billing.py", "src/pay.py")
    [proposal] = shop.json("dream")["proposed"]
    assert "only ever read" in shop.json("review", "accept", proposal["id"], status=1)["error"]["message"]


def test_accepting_changed_evidence_confirms_the_fact_again(shop):
    shop.json("remember", "The bank limits our tries.", "--cite", "src/app.py:2")
    shop.commit("Raise", {"src/app.py": "MAX_RETRIES = 5\n"})
    shop.json("review", "accept", shop.json("dream", "--yes")["proposed"][0]["id"])
    account = shop.json("why", "bank")
    assert (account["verdict"], account["evidence"][0]["quote"]) == ("confirmed", "MAX_RETRIES = 5")


def test_all_covers_every_known_project(shop, home):
    other = Sandbox(home / "other")
    for box in (shop, other):
        queued(box)
        box.fact("orphan", "Alone.", indexed=False)
    assert len(shop.proposals("--all")) == len(shop.findings("--all")) == 2
    assert [status["project"] for status in shop.json("status", "--all")["projects"]] == ["other", "shop"]


def test_in_a_terminal_a_dream_reviews_as_it_goes(shop, home):
    editor = write(home / "editor", '#!/bin/sh\necho "Keep replies very short." > "$1"\n')
    editor.chmod(0o755)
    for text in ("Always sign commits.", "Never push to main.", "Keep replies short.", "Use pnpm, not npm."):
        shop.say(text)
    output = in_terminal(shop, ["dream"], "what\na\ne\nr\nq\n", {"EDITOR": str(editor), "TERM": "xterm"})
    assert "{+Use pnpm, not npm.+}" in output
    assert "metadata:" not in output
    assert "LIGHT PASS" in output
    assert shop.facts() == ["keep-replies-very-short", "use-pnpm-not-npm"]
    assert [p["name"] for p in shop.proposals()] == ["always-sign-commits"]
    assert "Nothing left to review" in in_terminal(shop, ["review"], "d\n", {})
    shop.json("undo")
    assert shop.facts() == []


def test_rewording_keeps_what_it_does_not_touch(shop):
    body = "Start with `src/app.py`.\nThen ssh deploy@prod.example.org."
    fact = write(shop.memory / "app.md", f"---\nmetadata:\n  evidence: incident 42\n---\n\n{body}\n")
    shop.append(shop.index, "- [App](app.md)\n")
    shop.move("src/app.py", "src/main.py")
    shop.json("dream")
    [proposal] = shop.proposals()
    shop.json("review", "accept", proposal["id"], "--content", proposal["text"].replace("Start", "Begin"))
    assert fact.read_text().endswith("Begin with `src/main.py`.\nThen ssh deploy@prod.example.org.\n")
    assert "incident 42" in fact.read_text()


def test_a_short_text_in_place_of_a_long_fact_says_how_much_it_replaced(shop):
    shop.fact("long", "Billing is in `src/billing.py`.\n\n" + "\n".join(["- See `src/billing.py`."] * 10))
    shop.commit("Drop billing", {"src/billing.py": None})
    shop.run("check", "--fix")
    done = shop.json("review", "edit", shop.proposals()[0]["id"], "--content", "Billing is gone for good.")
    assert done["notices"] == ["your text takes the place of all 12 lines of long"]
