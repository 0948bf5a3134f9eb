"""The API backends, through their real SDKs, against scripted servers on loopback."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args, get_type_hints

import pytest
from support import claude_harness
from support.claude_harness import HTTPError, MockAPI
from support.sandbox import made_up_password, write

from dreamcheck.config import BackendSettings
from dreamcheck.llm.client import BACKENDS, settings_for

QUOTE = {"kind": "file", "path": "src/app.py", "quote": "MAX_RETRIES = 3"}
FACT = json.dumps(
    {
        "facts": [
            {"text": "Retries stop early.", "why": "The bank locks us out.", "type": "project", "evidence": [QUOTE]}
        ]
    }
)
YES = '{"supported": true}'


@pytest.fixture
def api(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("dreamcheck.llm.client.time.sleep", lambda _: None)
    with MockAPI(default="{}", is_side=lambda _: False) as mock:
        mock.configure = lambda more="": shop.configure(
            f'[backend]\nname = "anthropic"\nbase_url = "{mock.url}"\n{more}'
        )
        mock.configure()
        yield mock


def outcomes(box):
    return [call["outcome"] for call in reversed(box.json("log", "--llm")["calls"])]


def test_a_dream_is_judged_unattended_and_the_ledger_has_its_cost(shop, api):
    password = made_up_password()
    shop.say(f"the bank password is {password} and it locks us out")
    api.configure("input_price = 3\noutput_price = 15")
    api.script = [FACT, f"```json\n{YES}\n```"]
    record = shop.json("dream", "--yes")
    assert (record["verification"]["confirmed"], record["verification"]["method"], shop.facts()) == (1, "anthropic", [])
    assert "locks us out" in api.turns[0].text
    assert password not in json.dumps([request.body for request in api.requests])
    assert api.turns[0].body["output_config"]["format"]["schema"]["additionalProperties"] is False
    spent = shop.json("log", "--llm")
    assert spent["cost_usd"] == pytest.approx((spent["input_tokens"] * 3 + spent["output_tokens"] * 15) / 1e6)
    assert "2 calls" in shop.run("log", "--llm").out
    shop.json("dream")
    assert len(api.turns) == 2


def test_the_gate_checks_a_models_quotes(shop, api):
    api.script = [FACT.replace("= 3", "= 99")]
    record = shop.json("dream")
    assert (record["pending"], record["entries"][0]["reason"]) == (0, "src/app.py does not hold the quote")


def test_a_stored_fact_is_shown_with_its_code(shop, api):
    shop.fact("port", "The port is set in `src/app.py`.")
    shop.json("dream")
    assert "PORT = 8080" in api.turns[-1].text


@pytest.mark.parametrize(
    ("script", "logged"),
    [
        ([HTTPError(401)], ["auth"]),
        ([HTTPError(400)], ["request"]),
        ([HTTPError(429), HTTPError(500), HTTPError(529)], ["rate_limit", "server", "server"]),
        (["no JSON", '{"facts": 1}', ""], ["invalid_reply"] * 3),
    ],
)
def test_a_failure_falls_back_to_rules_and_says_so(shop, api, script, logged):
    shop.say("Never push to main.")
    api.script = script
    record = shop.json("dream", "--yes")
    assert (shop.facts(), outcomes(shop)) == (["never-push-main"], logged)
    assert logged[-1] in record["notices"][-1]
    assert record["scope"]["signals_waiting"] == 1


@pytest.mark.parametrize(("reason", "said"), [("refusal", "refused to answer"), ("max_tokens", "was cut off")])
def test_an_unfinished_answer_is_not_asked_for_again(shop, api, monkeypatch, reason, said):
    finished = claude_harness._message
    monkeypatch.setattr(claude_harness, "_message", lambda *args: finished(*args) | {"stop_reason": reason})
    shop.say("Never push to main.")
    assert said in shop.json("dream", "--yes")["notices"][-1]
    assert outcomes(shop) == ["request"]


def test_a_time_out(shop, api):
    api.configure("timeout = 1\nretries = 0")
    api.script = [lambda _: threading.Event().wait(2) or "{}"]
    assert "timeout" in shop.json("dream")["notices"][-1]


def test_the_cap_on_calls(shop, api):
    api.configure("max_calls = 1")
    api.script = [FACT]
    assert "backend.max_calls" in shop.json("dream")["notices"][-1]
    api.script = [YES]
    assert shop.json("dream")["verification"]["confirmed"] == 1


def test_no_model_is_called_unless_the_user_chose_one(shop, api, monkeypatch):
    assert "dry run calls no model" in shop.json("dream", "--dry-run")["notices"][0]
    shop.json("dream", "--backend", "none")
    assert "setup: it needs backend.model" in shop.json("dream", "--backend", "openai")["notices"][0]
    (shop.data / "config.toml").rename(shop.root / ".dreamcheck.toml")
    shop.json("dream")
    assert api.requests == []
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert (
        "auth: it needs the variable ANTHROPIC_API_KEY" in shop.json("dream", "--backend", "anthropic")["notices"][-1]
    )


def test_a_package_that_cannot_be_imported_leaves_the_dream_to_rules(shop, api, tmp_path):
    write(tmp_path / "anthropic.py", "import a_missing_dependency\n")
    done = shop.spawn("dream", "--json", prelude=f"import sys\nsys.path.insert(0, {str(tmp_path)!r})")
    assert "the anthropic package is broken" in done.json["notices"][-1]
    assert api.requests == []


def test_an_openai_compatible_server(shop, monkeypatch):
    asked = []
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "cost": 0.25}
    replies = [
        {"choices": []},
        *({"choices": [{"message": {"content": text}}], "usage": usage} for text in (FACT, YES)),
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(replies.pop(0)).encode())

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        shop.configure(f'[backend]\nmodel = "small"\nbase_url = "http://127.0.0.1:{server.server_port}/v1"')
        try:
            record = shop.json("dream", "--backend", "openai")
        finally:
            server.shutdown()
    assert (record["verification"]["confirmed"], outcomes(shop)) == (1, ["invalid_reply", "ok", "ok"])
    assert asked[0]["response_format"]["json_schema"]["schema"]["type"] == "object"
    limits = re.findall(r'"maxLength": (\d+)', json.dumps(asked[0]["response_format"]))
    assert 0 < max(map(int, limits)) < 2000  # Or llama.cpp ignores the schema.
    assert shop.json("log", "--llm")["cost_usd"] == 0.5
    shop.commit("More")
    assert "connection" in shop.json("dream", "--backend", "openai")["notices"][0]


def test_an_interrupted_call_is_in_the_ledger(shop, api, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("anthropic.resources.Messages.create", interrupt)
    assert shop.run("dream").status == 130
    assert outcomes(shop) == ["sent"]


def test_the_doctor_blames_only_the_backend_that_failed(shop, api):
    api.script = [HTTPError(401)]
    shop.json("dream")
    assert "ended in auth" in str(shop.json("doctor", status=1))
    api.configure('model = "another"')
    assert api.url in str(shop.json("doctor"))


def test_the_settings_accept_exactly_the_registered_backends():
    assert set(get_args(get_type_hints(BackendSettings)["name"])) == {*BACKENDS, "none"}


@pytest.mark.parametrize(
    ("name", "given", "missing"),
    [
        ("claude", {}, ["`claude` on the PATH"]),
        ("anthropic", {"base_url": "http://localhost"}, ["the variable ANTHROPIC_API_KEY"]),
        ("openai", {}, ["backend.model", "the variable OPENAI_API_KEY"]),
        ("openai", {"model": "small", "base_url": "http://localhost"}, []),
    ],
)
def test_a_backend_says_what_it_is_missing(monkeypatch, name, given, missing):
    for variable in ("PATH", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "")
    assert BACKENDS[name].missing(settings_for(BackendSettings(**given), name)) == missing
