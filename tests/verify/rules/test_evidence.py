"""Quoted lines as evidence: following them, and noticing an edit."""


def test_evidence_follows_code_into_another_file_and_through_a_formatter(shop):
    shop.commit("Add", {"a.py": "import os\nconnect(host='db', tries=3)\n"})
    shop.json("remember", "The database allows three tries.", "--cite", "a.py:2")
    shop.commit("Move", {"a.py": "import os\n", "b.py": 'x = 1\nconnect(\n    host="db",\n    tries=3,\n)\n'})
    assert shop.findings() == []
    [evidence] = shop.json("why", "database")["evidence"]
    assert (evidence["path"], evidence["lines"]) == ("b.py", "2-5")
    shop.commit("Edit", {"b.py": 'connect(host="db", tries=4)\n'})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_evidence_follows_its_lines_until_they_are_edited(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.commit("Reformat", {"src/app.py": "import os\n\nPORT = 1\nMAX_RETRIES=3\n"})
    assert shop.findings() == []
    edit = shop.commit("Raise", {"src/app.py": "MAX_RETRIES = 30\n"})
    [finding] = shop.findings()
    assert (finding["kind"], finding["commit"]) == ("evidence_changed", edit)
    assert "MAX_RETRIES = 30" in finding["message"]
    assert shop.json("why", "bank")["verdict"] == "changed"


def test_evidence_that_is_only_the_start_of_the_line_now(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.write({"src/app.py": "MAX_RETRIES = 3 * 60\n"})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_evidence_that_was_commented_out(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.write({"src/app.py": "# MAX_RETRIES = 3\nMAX_RETRIES = 9\n"})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_the_edited_line_is_found_among_thousands(shop):
    filler = "".join(f"LIMIT_{number} = {number}\n" for number in range(3000))
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.write({"src/app.py": f"{filler}MAX_TRIES = 4\n{filler}"})
    assert shop.findings()[0]["message"].endswith("it now reads: MAX_TRIES = 4")
    shop.write({"src/app.py": filler})
    assert "it now reads" not in shop.findings()[0]["message"]
