"""Changes that other programs make to a store."""

import pytest
from support.sandbox import age, made_up_password, snapshot, write


@pytest.fixture
def short(shop):
    path = shop.fact("short", "Keep replies short.", "feedback")
    shop.fact("port", "It is in `src/app.py`.")
    shop.json("dream")
    return path


def external(box):
    return {change["summary"]: change["id"] for change in box.json("log", "--external")["changes"]}


def test_our_own_changes_and_metadata_updates_are_not_logged_as_external(shop, short):
    shop.json("remember", "Never force-push.")
    shop.json("forget", "port")
    shop.json("undo")
    short.write_text(short.read_text().replace("metadata:\n", "metadata:\n  node_type: memory\n"))
    assert external(shop) == {}


def test_undo_restores_a_removed_fact_with_its_line(shop, short):
    before = short.read_bytes()
    short.unlink()
    write(shop.index, "- [port](port.md) — About port\n")
    shop.json("undo", external(shop)["removed short.md"])
    assert (short.read_bytes(), shop.findings(), shop.json("dream")["pending"]) == (before, [], 0)


def test_undo_reverses_an_outside_edit_only_by_its_id(shop, short):
    before = short.read_bytes()
    short.write_text(short.read_text().replace("short.", "long."))
    shop.json("undo", status=1)
    shop.json("undo", external(shop)["edited short.md"])
    assert (short.read_bytes(), list(external(shop))) == (before, ["edited short.md"])


def test_a_dream_checks_external_changes_and_asks_once_about_a_removal(shop, short):
    short.unlink()
    (shop.memory / "port.md").rename(shop.memory / "listen.md")
    write(shop.index, "- [port](listen.md) — About port\n")
    shop.fact("make", "Run `make test`.")
    record = shop.json("dream", "--yes")
    assert (record["external"]["removed"], record["external"]["faulty"]) == (["short.md"], ["make.md"])
    [asked] = [proposal for proposal in shop.proposals() if proposal["kind"] == "removed"]
    shop.json("review", "reject", asked["id"])
    shop.say("Always keep replies short.")
    record = shop.json("dream", "--yes")
    assert (record["external"]["removed"], record["proposed"], shop.facts()) == ([], [], ["listen", "make"])


@pytest.mark.parametrize("route", ["undo", "review", "undo of an edit"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_note_with_a_secret_comes_back_byte_for_byte(shop, short, route, encoding):
    secret = made_up_password()
    content = f"Ask ops@example.org.\r\nThe password is {secret}\r\n".encode(encoding)
    path = write(shop.memory / "db.md", content)
    external(shop)
    write(path, "Ask nobody.\n") if route == "undo of an edit" else path.unlink()
    shown = shop.json("dream"), shop.proposals(), shop.sql("SELECT * FROM proposals"), external(shop)
    if route == "review":
        done = shop.json("review", "accept", next(p["id"] for p in shown[1] if p["kind"] == "removed"))
    else:
        done = shop.json("undo", shown[3].get("removed db.md") or shown[3]["edited db.md"])
    assert (path.read_bytes(), done["notices"], secret in str(shown)) == (content, [], False)


def test_purge_erases_the_copy_of_a_secret(shop, short):
    secret = made_up_password()
    path = shop.fact("db", f"The password is {secret}")
    shop.json("dream")
    path.unlink()
    shop.json("dream")
    shop.json("purge", "--pattern", secret, "--force")
    assert secret.encode() not in shop.stored_bytes()


@pytest.mark.parametrize("is_read_again", [True, False])
def test_a_redacted_copy_from_an_earlier_release_is_replaced_or_named(shop, short, is_read_again):
    path = write(shop.memory / "db.md", content := f"The password is {made_up_password()}\r\n".encode())
    external(shop)
    shop.sql("UPDATE snapshots SET content = ? WHERE path = ?", b"The password is [REDACTED:password]\n", str(path))
    if is_read_again:
        assert "edited db.md" not in external(shop)
    path.unlink()
    notices = shop.json("undo", external(shop)["removed db.md"])["notices"]
    assert (path.read_bytes() == content, "may not be as it was" not in str(notices)) == (is_read_again, is_read_again)


@pytest.mark.parametrize("listing", ["MEMORY.md", "index-style.md"])
def test_a_restored_fact_has_its_bytes_its_age_and_the_line_that_was_left(shop, listing):
    path = shop.fact("short", "Keep replies short.", "feedback", indexed=False)
    age(write(path, path.read_text().replace("\n", "\r\n").encode("utf-8-sig")), 9)
    write(shop.index, "- [Style](index-style.md)\n")
    write(shop.memory / listing, "- [Brevity](short.md) — my own words\n")
    shop.json("dream")
    before = snapshot(shop.memory)
    path.unlink()
    shop.json("dream")
    [asked] = shop.proposals()
    shop.json("review", "accept", asked["id"])
    assert snapshot(shop.memory) == before


def test_the_line_of_a_removed_fact_is_dropped_once_the_removal_was_meant(shop, short):
    short.unlink()
    shop.json("dream")
    shop.json("review", "reject", shop.proposals()[0]["id"])
    shop.json("dream")
    assert [proposal["kind"] for proposal in shop.proposals()] == ["broken_index"]


def test_a_removal_is_undone_once(shop, short):
    short.unlink()
    id = external(shop)["removed short.md"]
    shop.json("undo", id)
    assert "already been undone" in shop.json("undo", id, status=1)["error"]["message"]


def test_check_asks_about_a_known_removal_in_place_of_its_line(shop, short):
    short.unlink()
    external(shop)
    assert shop.json("check", "--fix", status=1)["queued"] == 1
    assert [proposal["kind"] for proposal in shop.proposals()] == ["removed"]
