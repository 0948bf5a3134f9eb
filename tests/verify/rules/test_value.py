"""The value rule, on a fact that is being remembered."""


def test_the_gate_tests_values(shop):
    assert (
        "MAX_RETRIES is 3 in src/app.py" in shop.json("remember", "`MAX_RETRIES` is 5.", status=1)["error"]["message"]
    )
    assert shop.json("remember", "`MAX_RETRIES` is 3.")["checked_by"] == "code"
