"""Code and documents give the same findings in whichever encoding they are saved."""

import pytest

NOTE = """Call `send_order()` from `lib/orders.py:2`, which has 40 lines.

`ORDER_LIMIT` is 3. The states are `draft`, `paid` and `sent`.

Start it with `docker compose up worker`, as [the guide](docs/guide.md#setup) says.
"""
ORDERS = 'ORDER_LIMIT = 3\ndef send_order(): ...\n\nSTATES = ["draft", "paid", "sent"]\n' + "x = 1\n" * 36
FILES = {
    "lib/orders.py": ORDERS,
    "compose.yaml": "services:\n  worker:\n    image: shop\n",
    "docs/guide.md": "# Setup\n\nInstall it.\n",
}


def saved_as(encoding, files):
    return {path: text.replace("\n", "\r\n").encode(encoding) for path, text in files.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-be"])
def test_saving_a_file_in_another_encoding_breaks_nothing_and_hides_no_later_change(shop, encoding):
    shop.commit("Add", {"CLAUDE.md": NOTE, **FILES}, days_ago=20)
    shop.commit("Save again", saved_as(encoding, FILES), days_ago=15)
    assert shop.flagged() == []
    edited = ORDERS.replace("send_order", "post_order").replace("= 3", "= 5").replace('"sent"', '"lost"')
    shop.commit("Edit", saved_as(encoding, {"lib/orders.py": edited}), days_ago=10)
    assert sorted(kind for kind, _ in shop.flagged()) == ["stale_list", "stale_symbol", "stale_value"]
