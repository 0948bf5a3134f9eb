"""Reading other tools' files: they stay untouched, and a damaged one does not stop the rest."""

import contextlib

import pytest
from support.other_tools import Onlooker, insert, memory, mirror, texts
from support.sandbox import snapshot, write

from dreamcheck import clock


@pytest.mark.parametrize("is_running", [True, False])
def test_a_database_is_read_with_its_log_and_left_as_it_is(shop, home, is_running):
    with contextlib.ExitStack() as stack:
        memory(stack.enter_context(mirror(home)), "Prices are in cents.")
        if not is_running:
            stack.close()
        before = snapshot(home / ".mirror-minds")
        assert ("ana/memory.db-wal" in before) == is_running
        shop.json("import")
        assert snapshot(home / ".mirror-minds") == before
    assert texts(shop) == ["Prices are in cents."]


def test_a_cell_is_read_as_utf8_even_with_a_stray_byte(shop, home):
    with mirror(home) as db:
        memory(db, "Placeholder.")
        db.execute("UPDATE memories SET content = ?", ("Prices at the café are in €.".encode() + b" \xff",))
    shop.json("import")
    assert texts(shop) == ["Prices at the café are in €. \ufffd"]


def test_damaged_newer_and_huge_sources_do_not_stop_the_rest(shop, home):
    tool = Onlooker(shop, home)
    tool.proposal("Keep replies short.")
    write(tool.proposal("Cut short."), '{"proposed": {"bo')
    write(tool.proposal("Deep."), '{"x":' + "[" * 100_000)
    tool.proposal("Huge. " * 1_000_000)
    tool.put("archivist", "decisions/new.json", {"headline": "Another shape"})
    shop.append(tool.chunks("old-1", "user: The narwhal plan."), "{oops\n")
    with mirror(home) as db:
        db.execute("ALTER TABLE memories RENAME COLUMN content TO body")
        insert(db, "identity", layer="self", key="soul", content="I value candour.", updated_at=clock.now(900))
    notices = "\n".join(shop.json("import")["notices"])
    assert notices.count("is damaged, or from a newer version") == 3
    assert all(words in notices for words in ("over the limit", "skipped 1 line", "has no column content"))
    assert texts(shop) == ["I value candour.", "Keep replies short."]
    write(home / ".mirror-minds/ana/memory.db", "not a database " * 100)
    assert "file is not a database" in shop.run("import").err
