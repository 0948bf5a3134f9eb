"""`doctor --self-test`."""

import json

import pytest
from support.doctor import problems, with_stale_notes
from support.sandbox import snapshot, write

from dreamcheck.changes import undo
from dreamcheck.history import batch


@pytest.mark.parametrize("moved", [False, True])
def test_the_self_test_passes_touches_nothing_and_quotes_nothing(shop, home, moved):
    with_stale_notes(shop)
    if moved:
        elsewhere = shop.memory.rename(home / "elsewhere")
        shop.write({".claude/settings.local.json": json.dumps({"autoMemoryDirectory": str(elsewhere)})})
    before = snapshot(home)
    done = shop.run("doctor", "--self-test")
    assert (done.status, "all 3 facts" in done.out, "0 changes" in done.out, snapshot(home)) == (0, True, False, before)
    assert problems(shop, "--shareable", write(home / "r.md", done.out), status=0) == []


def test_the_self_test_can_fail(shop, monkeypatch):
    with_stale_notes(shop)
    monkeypatch.setattr(undo, "undo", lambda *_: None)
    monkeypatch.setattr(batch, "redact", lambda text, known: text)
    assert problems(shop, "--self-test") == ["secrecy", "undoing"]
