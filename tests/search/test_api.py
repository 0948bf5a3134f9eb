"""Searching facts and past sessions with `recall`."""

import json
import pkgutil
import shutil

import pytest
from support.platforms import is_private, remove_tree
from support.sandbox import made_up_password, project

import dreamcheck
from dreamcheck.search import api as search_api
from dreamcheck.search import index


def found(box, query, *args):
    return [result["id"] for result in box.json("recall", query, *args)["results"]]


def reply(box, text, **fields):
    return box.row("assistant", [{"type": "text", "text": text}], **fields)


def test_it_catches_up_and_shows_source_and_date(shop):
    first = shop.say("The invoice queue stalls on Mondays", session="monday")
    (result,) = shop.json("recall", "stalling queues")["results"]
    assert (result["kind"], result["id"], result["source"], result["speaker"]) == ("turn", first, "monday", "user")
    second = reply(shop, "The queue stalled because of a lock", session="tuesday")
    (shop.sessions / "monday.jsonl").unlink()
    assert set(found(shop, "queue")) == {first, second}
    assert found(shop, "queue lock", "--limit", 1) == [second]
    assert f"you  session monday · {result['date'][:10]}" in shop.run("recall", "invoice", "queue").out
    assert "Nothing matches" in shop.run("recall", "zebra").out
    assert is_private(index.location())


def test_an_answer_is_found_by_its_question_but_not_across_sessions(shop):
    question = shop.say("Which broker?")
    shop.say("Something else entirely, in a session that ran meanwhile", session="other")
    answer = reply(shop, "RabbitMQ, because the team knows it well and it runs in the cluster already. " * 9)
    assert found(shop, "broker") == [question, answer]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("发布之前先备份数据库", "备份数据"),
        ("先把猫喂了", "猫"),
        ("デプロイ前にvacuumを実行する", "vacuum"),
        ("데이터베이스를 백업하세요", "백업"),
        ("डेटाबेस का बैकअप लें", "बैकअप"),
        ("Grüße aus dem Café", "cafe"),
        ("call parseHTTPResponse first", "http response"),
        ("call parseHTTPResponse first", "parsehttpresponse"),
        ("raise MAX_RETRY_COUNT", "maxRetryCount"),
        ("look at src/billing/tax_rules.py:12", "tax_rules.py"),
        ("to be or not to be", "to be"),
    ],
)
def test_any_script_and_identifier_is_findable(shop, text, query):
    turn = shop.say(text)
    shop.say("Unrelated 无关", session="other")
    shop.fact("note", text)
    assert set(found(shop, query)) == {turn, "note"}


def test_any_query_is_text(shop):
    turn = shop.say("the cache is near")
    for query in (
        '"cache',
        "cache*)",
        "text: cache",
        "NEAR(cache",
        "cache\0 OR",
        "cache'; --",
        "cache \udcff",
        "-cache",
    ):
        assert [result["id"] for result in shop.run("recall", "--json", "--", query).json["results"]] == [turn]
    assert found(shop, '"*^') == found(shop, "\u0301") == []
    assert "first 64 words" in shop.json("recall", " ".join(f"w{n}" for n in range(5000)))["notices"][0]
    assert shop.json("recall", " ", status=2)["error"]["message"] == "the query is empty"


def test_a_long_turn_is_cut_to_what_matches_and_holds_no_secret(shop):
    password = made_up_password()
    shop.say(f"{'filler words ' * 500} the \x1b[2J ledger password is {password} {'more filler ' * 500}")
    (result,) = shop.json("recall", "ledger")["results"]
    assert "ledger" in result["text"]
    assert len(result["text"]) <= 602
    assert "\x1b" not in result["text"]
    assert password.lower().encode() not in shop.stored_bytes().lower()


def test_a_fact_has_its_present_verdict_and_retired_ones_are_left_out(shop):
    shop.json("remember", "Invoices are sent from `src/billing.py`.", "--name", "invoices")
    shop.fact("archived", "Invoices were faxed.")
    shop.json("forget", "archived")
    shop.fact("merged", "Invoices are monthly.", type="project\n  state: integrated")
    (result,) = shop.json("recall", "invoices")["results"]
    assert (result["id"], result["verdict"], result["checked_by"]) == ("invoices", "confirmed", "user")
    shop.move("src/billing.py", "src/pay.py")
    (result,) = shop.json("recall", "invoices")["results"]
    assert (result["verdict"], result["checked_by"]) == ("stale", None)
    assert "src/pay.py" in shop.run("recall", "invoices").out


def test_other_projects_only_with_all_and_a_shared_fact_once(shop, home):
    blog = project(home / "blog")
    shop.json("remember", "Keep changelog entries terse.", "--name", "terse", "--scope", "user-global")
    blog.json("pull")
    here, there = shop.say("the changelog of the shop"), blog.say("the changelog of the blog")
    assert sorted(found(shop, "changelog")) == sorted(["terse", here])
    assert sorted(found(shop, "changelog", "--all")) == sorted(["terse", here, there])
    assert shop.json("sessions", "index", "--all")["search"]["indexed"] == 2
    remove_tree(blog.root)
    assert found(shop, "blog", "--all") == [there]


def test_searching_a_folder_with_no_history_creates_nothing(shop):
    shop.fact("port", "The port is fixed.")
    assert found(shop, "port") == ["port"]
    assert not shop.data.exists()


def test_only_a_search_pays_for_indexing_and_status_tells(shop):
    shop.say("Always use pnpm")
    shop.json("extract")
    shop.json("dream")
    assert "0 of 1 turn indexed" in shop.run("status", "--verbose").out
    assert not index.location().exists()
    assert "1 turn indexed" in shop.run("sessions", "index").out
    before = index.location().read_bytes()
    shop.json("sessions", "index")
    assert index.location().read_bytes() == before
    assert shop.json("status")["search"].items() >= {"turns": 1, "indexed": 1, "embedded": 0}.items()


@pytest.mark.parametrize(
    "drop", ["UPDATE turns SET read_at = '2000' WHERE uuid = ?", "DELETE FROM turns WHERE uuid = ?"]
)
def test_what_history_drops_leaves_no_word_in_the_index(shop, drop):
    old, kept = shop.say("quokkazq sightings"), shop.say("wombat sightings", session="other")
    assert found(shop, "quokkazq") == [old]
    shop.sql(drop, old)
    assert found(shop, "quokkazq sightings") == [kept]
    assert b"quokkazq" not in index.location().read_bytes()


def test_a_new_history_is_not_taken_for_the_old(shop):
    shop.say("quokka", session="gone")
    shop.json("sessions", "index")
    for path in (shop.sessions / "gone.jsonl", *shop.data.glob("state.db*")):
        path.unlink()
    turn = shop.say("wombat")
    assert (found(shop, "quokka"), found(shop, "wombat")) == ([], [turn])


@pytest.mark.parametrize("kept", [0, 100, 4096, 12_288])
def test_it_survives_damage(shop, kept):
    turn = shop.say("wombat")
    shop.json("sessions", "index")
    data = index.location().read_bytes()
    index.location().write_bytes(data[:kept] + b"\xa5" * (len(data) - kept))
    assert shop.json("status")["search"]["indexed"] == 0
    result = shop.json("recall", "wombat")
    assert [hit["id"] for hit in result["results"]] == [turn]
    assert "was damaged" in result["notices"][0]


def test_erasing_leaves_nothing_and_the_next_search_starts_again(shop):
    turn = shop.say("wombat")
    shop.json("sessions", "index")
    index.erase()
    assert not list(shop.data.glob("search*"))
    assert found(shop, "wombat") == [turn]


def test_a_purge_reaches_the_index(shop):
    shop.say("quokkazq sightings")
    kept = shop.say("wombat sightings", session="other")
    shop.json("sessions", "index")
    shop.json("purge", "--pattern", "quokkazq", "--force")
    assert b"quokkazq" not in shop.stored_bytes()
    assert found(shop, "quokkazq sightings") == [kept]


def test_by_meaning_it_finds_other_words_and_says_what_waits(shop, model, monkeypatch):
    turn = shop.say("My car will not start this morning")
    shop.say("Rename the invoice table", session="other")
    shop.fact("garage", "A car whose motor fails goes to the mechanic.")
    query = "automobile engine trouble"
    assert found(shop, query) == []
    shop.configure(f"[semantic]\nmodel = {json.dumps(str(model))}")
    monkeypatch.setattr(search_api, "_EMBED_TIMEOUT_S", 0)
    result = shop.json("recall", "car")
    assert len(result["results"]) == 2
    assert "3 texts searched by words only" in result["notices"][0]
    assert shop.json("sessions", "index")["search"]["embedded"] == 2
    result = shop.json("recall", query)
    assert ({hit["id"] for hit in result["results"]}, result["method"], result["notices"]) == (
        {turn, "garage"},
        "meaning",
        [],
    )


def test_a_damaged_model_falls_back_to_words(shop, home, model):
    broken = shutil.copytree(model, home / "model", ignore=shutil.ignore_patterns("*.onnx"))
    (broken / "model.onnx").write_text("no model")
    shop.configure(f"[semantic]\nmodel = {json.dumps(str(broken))}")
    shop.fact("port", "The port is fixed.")
    result = shop.json("recall", "port")
    assert (result["method"], len(result["results"])) == ("words", 1)
    assert "cannot run this model" in result["notices"][0]


def test_the_python_api(shop):
    turn = shop.say("wombat")
    assert [hit.id for hit in dreamcheck.recall("wombat", directory=shop.root).results] == [turn]
    with pytest.raises(dreamcheck.DreamcheckError, match="at least 1"):
        dreamcheck.recall("wombat", directory=shop.root, limit=0)


def test_no_module_hides_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(dreamcheck.__path__)}.isdisjoint(dreamcheck.__all__)
