"""The symbol rule, where a case needs more than two commits."""

import os

import pytest
from support.markdown_cases import drift


def test_a_symbol_that_survives_only_in_comments_is_gone(shop):
    shop.fact("server", "Call `start_server()` and `send_invoice`.")
    gone = shop.commit(
        "Drop", {"src/app.py": '# start_server is gone\n"""start_server"""\n', "README.md": "start_server"}
    )
    shop.commit("Later")
    assert [(f["kind"], f["text"], f["commit"]) for f in shop.findings()] == [("stale_symbol", "start_server()", gone)]


def test_a_plain_word_needs_its_date(shop):
    drift(shop, {"CLAUDE.md": "`Basket` holds it.", "a.py": "class Basket: ...\n"}, {"a.py": ""})
    assert [finding["text"] for finding in shop.findings()] == ["Basket"]
    shop.write({"CLAUDE.md": "A `Basket` holds it.\n"})
    assert shop.findings() == []
    old = shop.fact("basket", "A `Basket` holds it.")
    os.utime(old, (old.stat().st_mtime - 15 * 86_400,) * 2)
    assert [finding["text"] for finding in shop.findings()] == ["Basket"]


def test_an_uncommitted_rename_of_a_symbol(shop):
    shop.fact("billing", "Call `send_invoice()`.")
    shop.write({"src/billing.py": "def mail_invoice(order):\n    return order.total\n"})
    [finding] = shop.findings()
    assert (finding["replacement"], finding["uncommitted"], finding["branch_only"]) == ("mail_invoice", True, True)


def test_the_commit_that_ended_a_symbol_is_not_one_that_moved_it_or_tidied_up(shop):
    drift(
        shop,
        {"CLAUDE.md": "Call `do_work()`.", "a.py": "def do_work(): ...\n"},
        {"a.py": "", "b.py": "x = 1\ndef do_work(): ...\n"},
    )
    ended = shop.commit("Drop", {"b.py": "# do_work is gone\n"})
    shop.commit("Tidy", {"b.py": ""})
    assert [finding["commit"] for finding in shop.findings()] == [ended]


@pytest.mark.parametrize("binary", ["bin/tool", "lib/tool.dll"])
def test_a_compiled_program_does_not_keep_a_name_alive(shop, binary):
    compiled = b"\x7fELF\x02\x01" + bytes(200) + b"do_work\0" + bytes(range(256))
    drift(shop, {"CLAUDE.md": "Call `do_work()`.", "a.py": "def do_work(): ...\n", binary: compiled}, {"a.py": ""})
    assert shop.flagged() == [("stale_symbol", "do_work()")]


def reasons(box):
    return [suspect["reason"] for suspect in box.json("check", "--suspects")["suspects"]]


def test_a_member_that_its_type_never_had_is_a_suspect_unless_a_library_may_supply_it(shop):
    code = {"a.py": "class Cart: ...\nclass Order(Model): ...\n", "b.py": "def flush(): ...\n"}
    shop.commit("Notes", {"CLAUDE.md": "Call `Cart.flush()`.\n\nCall `Order.flush()`.\n", **code})
    assert shop.findings() == []
    assert reasons(shop) == ["the project's Cart does not define flush"]
