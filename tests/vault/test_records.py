"""The stored records of a vault: their format, and what undo and purge do to them."""

import json
import zlib

from support.sandbox import snapshot


def test_after_undo_the_same_notes_count_again(vault):
    before = snapshot(vault.folder)
    vault.add("#docker #yoga", 3)
    assert vault.distill() == (2, 1, 0, 0)
    vault.distill()
    assert vault.json("log")["changes"][0]["summary"].startswith("insights: 2 new, 1 reinforced")
    vault.json("undo")
    assert snapshot(vault.folder) == before
    vault.json("purge", "--pattern", "yoga", "--force")
    assert vault.distill() == (2, 1, 0, 0)
    vault.json("undo")
    vault.json("undo")
    assert not (vault.root / ".claude").exists()
    assert vault.distill() == (3, 0, 0, 0)


def test_records_are_stored_under_their_released_names(vault):
    vault.write({vault.file: None})
    vault.distill()
    rows = vault.sql("SELECT part, data FROM vault_records ORDER BY seq")
    stored = {part: json.loads(zlib.decompress(data)) for part, data in rows}
    assert stored.keys() == {"Insights", "Projects"}
    insight = stored["Insights"]["written"]["tag:docker"]
    assert insight.keys() == {"title", "observation", "lines", "confidence", "fate"}
    assert insight["fate"] == "deleted"
