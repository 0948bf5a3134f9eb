"""`remember`, `forget` and `why`."""

from support.sandbox import snapshot


def test_remember_writes_the_clients_format(shop):
    shop.json(
        "remember",
        "The bank allows three tries.",
        "--name",
        "tries",
        "--description",
        "Before changing retries",
        "--cite",
        "src/app.py:2",
    )
    text = (shop.memory / "tries.md").read_text()
    assert text.startswith("---\nname: tries\ndescription: Before changing retries\nmetadata:\n  type: project\n")
    assert text.endswith("---\n\nThe bank allows three tries.\n")
    assert shop.index.read_text() == "# Memory Index\n\n- [Tries](tries.md) — Before changing retries\n"
    account = shop.json("why", "tri")
    assert account["evidence"] == [{"kind": "file", "path": "src/app.py", "lines": "2", "quote": "MAX_RETRIES = 3"}]
    assert len(account["history"]) == 1


def test_forget_archives_and_is_not_learned_again(shop):
    path = shop.fact("pnpm", "Use pnpm, not npm.", type="feedback")
    before, content = snapshot(shop.memory), path.read_bytes()
    shop.json("forget", "pnpm")
    assert (shop.memory / ".archive/pnpm.md").read_bytes() == content
    assert shop.index.read_text() == ""
    shop.say("We use pnpm instead of npm.")
    assert "you forgot" in shop.json("dream")["entries"][0]["reason"]
    shop.json("undo")
    assert snapshot(shop.memory) == before


def test_forget_needs_the_whole_name(shop):
    shop.fact("deploy-rollback", "Text.")
    assert "did you mean deploy-rollback" in shop.json("forget", "deploy", status=2)["error"]["message"]


def test_forget_removes_all_of_a_wrapped_index_line(shop):
    shop.fact("a", "Text.")
    shop.fact("reset", "Text.", description="reset the database,\n  but NEVER on prod")
    shop.json("forget", "reset")
    assert shop.index.read_text() == "- [a](a.md) — About a\n"


def test_an_ambiguous_name_is_refused(shop):
    for name in ("port-a", "port-b"):
        shop.fact(name, "Text.")
    assert "port-a.md, port-b.md" in shop.json("forget", "port", status=2)["error"]["message"]


def test_a_name_that_would_read_as_a_password_with_spaces_is_its_own_title(shop):
    text = "The password policy follows NIST800-63B"
    name = shop.json("remember", text)["name"]
    assert f"({name}.md) — {text}\n" in shop.index.read_text("utf-8")
    assert shop.findings() == []
