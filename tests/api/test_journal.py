"""`log`, which reads the journal and the cycle log."""

import pytest
from support.sandbox import write


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_bad_lines_in_the_cycle_log_are_reported_and_keep_their_bytes(shop, encoding):
    text = '{"project": "café"}\r\n[]\r\n{"project": "cut'
    path = write(shop.memory / ".consolidation-log.jsonl", text.encode(encoding))
    shop.say("Never push to main.")
    cycle = shop.json("dream", "--yes")["cycle_id"]
    assert path.read_bytes().startswith(f"{text}\r\n".encode(encoding))
    log = shop.json("log")
    assert (cycle in str(log), sum("is not a cycle record" in notice for notice in log["notices"])) == (True, 2)
