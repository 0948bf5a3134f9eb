"""A fact is "confirmed by code" only if its whole sentence fits a template, and is true."""

import asyncio
import os
import subprocess
import sys

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

FILES = {
    "Makefile": "check:\n\techo ok\nlint: FLAGS=1\nseed-%:\nifdef CI\nship:\nendif\n",
    "package.json": '{"scripts": {"build": "x"}}',
    "app.toml": "[server]\nport = 80\n",
    "src/cart.py": (
        "from billing import send_invoice\nfrom app import start_server\nMAX_SIZE = 8\nRUN_COUNT = 0\nRUN_COUNT += 1\n"
        "LABEL_ID = '7'\nLazy = load('Lazy')\nif False:\n    def never_made(): ...\n"
        "class Cart:\n    def add_item(self):\n        def inner_step(): ...\n        start_server()\n"
        "    @property\n    def net_total(self): ...\n    class Line:\n        def line_total(self): ...\n"
        "class Order:\n    def ship_order(self): ...\n"
    ),
    "src/later.py": (
        "def gone_step(): ...\ndel gone_step\nONE_ITEM = 1,\nRETRY_CAP = 1\ndef grow():\n    global RETRY_CAP\n"
        "    RETRY_CAP = 2\nclass Pool:\n    POOL_CAP = 3\n    IDLE_CAP = 4\n    @lazy\n    def pool_size(self): ...\n"
        "    @classmethod\n    def open_pool(cls): ...\nPool.POOL_CAP = 5\n"
    ),
    "justfile": "text := '''\nghost: a\n'''\nmod tools\n@serve port='80':\n  echo\n",
    "b.ts": "let hitTotal = 0\nhitTotal++\n",
    "b.rs": "struct Jar;\nimpl Jar { fn fill_self(myself: u8) {} }\n",
    "b.sh": "say_hi() { :; }\nunset -f say_hi\n",
    "src/other.py": "MAX_SIZE = 9\n",
    "a.ts": (
        "export class Shelf { putItem() {} get itemCount() { return 1 } }\ninterface Priced { netPrice(): number }\n"
        "export const toCents = () => 1\nexport const TAX_RATE = 2\nlet HIT_COUNT = 0\nconst leftPad = require('x')\n"
        "const WAIT_S = 3\n  * 60\n"
    ),
    "a.go": (
        "package a\ntype Crate struct{}\nfunc (c *Crate) PackUp() {}\nfunc NewCrate() {}\n"
        "const MaxCrates = 3\nvar MinCrates = 1\n"
    ),
    "a.rs": "struct Bin;\nimpl Bin { fn empty_bin(&self) {}\n fn new_bin() {} }\nconst BIN_SIZE: u8 = 1;\n",
    "a.c": "int only_declared(void);\nint well_defined(void) { return 1; }\n",
    "a.swift": "struct Tray {}\nclass Rack {}\nextension String {}\n",
    "A.java": "class Till { int openTill() { return 1; } }\nenum Coin { A }\n",
}

TRUE = """
`src/app.py` exists.
src/app.py exists
The file `src/app.py` exists in the repo.
`src/app.py` is a file.
`src/` is a directory.
`start_server` is a function in `src/app.py`.
`start_server()` is defined in `src/app.py`.
The function `start_server` lives in `src/app.py`.
`src/app.py` defines `start_server`.
`src/cart.py` defines the class `Cart`.
`Cart` is a class.
`Cart.add_item()` is a method in `src/cart.py`.
`Line.line_total` is a method.
`PORT` is a constant in `src/app.py`.
`Shelf.putItem` is a method.
`toCents` is a function.
`TAX_RATE` is a constant.
`Crate.PackUp()` is a method.
`NewCrate` is a function.
`MaxCrates` is a constant.
`Crate` is defined in `a.go`.
`Bin::empty_bin` is a method.
`BIN_SIZE` is a constant.
`well_defined` is a function in `a.c`.
`Rack` is a class.
`Till.openTill` is a method.
`make check` exists.
`make check` is a target in `Makefile`.
`npm run build` is a script.
`PORT` is 8080.
`PORT = 8080`
`MAX_SIZE` is 8 in `src/cart.py`.
`server.port` is `80`.
`app.PORT` is 8080.
`Pool.IDLE_CAP` is 4.
`Pool.open_pool` is a method.
`just serve` is a recipe.
""".strip().split("\n")

NOT_PROVED = """
`src/app.py` is a directory.
The folder `src/app.py` exists.
`src/app.py/` exists.
`src/` is a file.
`src/app.py` is a class.
`src/app.py` is a script.
`src/app.py` is a command.
`src/app.py` does not exist.
`src/app.py` exists?
`src/app.py` is `src/billing.py`.
`src/app.py` is in `start_server`.
`start_server` defines `src/app.py`.
`start_server` has `src/app.py`.
`start_server` is `src/app.py`.
`start_server` is a class in `src/app.py`.
`start_server` is a method.
`start_server` is a constant.
`start_server` is a module.
`start_server` is a file.
`start_server` is a class and a function.
`start_server` is not in `src/app.py`.
`start_server` has a class.
`start_server` is defined in `src/cart.py`.
`send_invoice` is in `src/cart.py`.
`start_server` and `send_invoice` are in `src/app.py`.
`start_server` is in `src/app.py`. It is a class.
`PORT` is a function.
`PORT()` is defined in `src/app.py`.
`Cart` is a function.
`add_item` is a function.
`Order.add_item` is a method in `src/cart.py`.
`Cart.line_total` is a method.
`Cart.net_total()` is a method.
`inner_step` is a method.
`never_made` is a function.
`Lazy` is defined in `src/cart.py`.
`RUN_COUNT` is a constant.
`Shelf.itemCount()` exists.
`Priced` is a class.
`HIT_COUNT` is a constant.
`leftPad` is defined in `a.ts`.
`Crate` is a class.
`PackUp` is a function.
`MinCrates` is a constant.
`Bin::new_bin` is a method.
`only_declared` is defined in `a.c`.
`Tray` is a class.
`String` is defined in `a.swift`.
`Coin` is a class.
`make check` is a script.
`make check` is a file.
`make check` is a target in `package.json`.
`make run check` is a target.
`make lint` is a target.
`make ship` is a target.
`make seed-db` is a target in `Makefile`.
`npm run build` is a target.
`Makefile` is in `make check`.
`PORT` is 8080 in `src/billing.py`.
`PORT` is 8080 and a function.
`MAX_SIZE` is 8.
`RUN_COUNT` is 0.
`WAIT_S` is 3.
`LABEL_ID` is 7.
`gone_step` is a function.
`say_hi` is a function.
`ONE_ITEM` is 1.
`RETRY_CAP` is 1.
`POOL_CAP` is 3.
`hitTotal` is 0.
`pp.PORT` is 8080.
`Pool.pool_size()` is a method.
`fill_self` is a method.
`just ghost` is a recipe.
`just tools` is a recipe.
""".strip().split("\n")


@pytest.fixture
def code(shop):
    shop.commit("Add", FILES)
    return shop


def checked_by(box, sentence):
    checker = box.run("remember", sentence, "--json").json.get("checked_by")
    box.run("undo")  # The next sentence must not be rejected as a duplicate of this one.
    return checker


def test_true_sentences_that_fit_a_template_are_confirmed(code):
    assert [sentence for sentence in TRUE if checked_by(code, sentence) != "code"] == []


def test_false_or_doubtful_sentences_are_not(code):
    assert [sentence for sentence in NOT_PROVED if checked_by(code, sentence) == "code"] == []


def test_only_a_true_sentence_from_an_agent_lands_without_review(code):
    sentences = [
        "`src/billing.py` exists.",
        "`start_server` is a class in `src/app.py`.",
        "`PORT` is a function.",
        "`src/app.py` is a directory.",
    ]

    async def remember():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "dreamcheck", "mcp"], cwd=code.root, env=dict(os.environ)
        )
        async with stdio_client(server, errlog=subprocess.DEVNULL) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return [await session.call_tool("remember", {"text": text}) for text in sentences]

    assert not any(result.is_error for result in asyncio.run(remember()))
    code.json("dream", "--yes")
    [fact] = code.facts()
    assert "`src/billing.py` exists." in (code.memory / f"{fact}.md").read_text()
