"""Submitting answers to a dream."""

import pytest
from support.dreams import begin, submit
from support.sandbox import write


def test_wrong_submissions(shop):
    def error(text):
        return shop.run("dream", "submit", write(shop.data / "a.json", text)).json["error"]["message"]

    assert "no dream is open" in error('{"answers": []}')
    begin(shop)
    assert "a.json" in error("[1")
    assert "a.json" in error("[" * 100_000)
    assert "the open one is" in error('{"answers": [], "cycle_id": "zz"}')
    assert submit(shop, "nope", {})["verdicts"][0]["reason"] == "this dream has no such task"
    assert "unknown field `fact`" in submit(shop, "curate-1", {"fact": []})["verdicts"][0]["reason"]
    assert shop.spawn("dream", "submit", stdin=b'{"answers": []}').json["tasks"][0]["id"] == "curate-1"


@pytest.mark.parametrize(
    "value", ["[" * 100_000, "[" * 200 + "]" * 200, '"\\ud800"'], ids=["open", "deep", "surrogate"]
)
def test_an_answer_that_cannot_be_read_safely_is_an_input_error(shop, value):
    begin(shop)
    path = write(shop.data / "a.json", f'{{"answers": [{{"task": "curate-1", "answer": {{"facts": {value}}}}}]}}')
    assert shop.json("dream", "submit", path, status=2)["error"]["kind"] == "input"
