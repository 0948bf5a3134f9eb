"""A made-up project after some weeks of use, built through the real command line. The README's picture shows it."""

import contextlib
import time
from unittest import mock

from dreamcheck import clock
from support.sandbox import age, project, write

_MANIFEST = '[project]\nname = "app"\ndependencies = ["fastapi", "pytest"]\n'
_CODE = {
    "pyproject.toml": _MANIFEST,
    "CLAUDE.md": "# Storefront\n\nRun the tests with `make check`.\n\n"
    + "".join(
        f"## {part}\n\nThe {part.lower()} team reviews changes here. Describe what a customer would notice, and how to"
        " roll it back.\n\n"
        for part in ("Cart", "Catalog", "Checkout", "Search", "Shipping", "Returns", "Accounts", "Reviews")
    ),
    "Makefile": "check:\n\tpytest\n\nseed:\n\tpython -m shop.seed\n",
    "shop/billing.py": "def send_invoice(order):\n    return order.invoice_once()\n",
    "shop/cart.py": "def total(items):\n    return sum(item.cents for item in items)\n",
    "shop/webhooks.py": "MAX_RETRIES = 3\n\n\ndef deliver(event):\n    return event.post(timeout=10, signed=True)\n",
    "shop/search.py": "def reindex(catalog):\n    return catalog.swap_alias()\n",
}
# What the user says in each week, and what the agent writes down by itself.
_WEEKS = (
    (["No, use uv, not pip."], {"invoices": "Invoices go out from `shop/billing.py`, once for each order."}),
    (["Never push to main."], {"demo-data": "`make seed` fills a local database with a demo catalog."}),
    (["From now on, write commit subjects in the imperative."], {}),
    ([], {"black-friday": "The warehouse freezes its API for the week around Black Friday."}),
    (["Never log a customer's address."], {"reindexing": "`reindex` swaps an alias, so search stays up meanwhile."}),
    (["Always add a migration test when you change a table."], {}),
    (["Never round prices before tax is added."], {}),
    (["Always ask before adding a dependency."], {}),
)


@contextlib.contextmanager
def _days_ago(days):
    real = time.time
    with mock.patch("time.time", lambda: real() - days * clock.DAY):
        yield


def _read(box, name, week):
    call = {
        "type": "tool_use",
        "id": f"{name}-{week}",
        "name": "Read",
        "input": {"file_path": f"{box.memory}/{name}.md"},
    }
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}
    for role, part in (("assistant", call), ("user", result)):
        box.row(role, [part], session=f"5e55104{week}", timestamp=clock.now())


def _share(box, home):
    box.json("remember", "Keep replies short, and lead with the result.", "--scope", "user-global")
    for stack, text in (
        ("python", "Prefer pathlib to os.path in Python code."),
        ("fastapi", "Give each FastAPI route a response model."),
    ):
        box.json("remember", text, "--scope", "stack-general", "--stack", stack)
    others = {
        "payments-api": {"pyproject.toml": _MANIFEST},
        "warehouse": {"pyproject.toml": _MANIFEST},
        "data-jobs": {"pyproject.toml": '[project]\nname = "jobs"\n'},
        "mobile-app": {"package.json": "{}"},
    }
    for name, files in others.items():
        project(home / name, files).json("pull")


def storefront(home):
    box = project(home / "storefront", _CODE)
    box.git(
        "commit", "-q", "--amend", "--no-edit", f"--date={clock.now(-70)}", env={"GIT_COMMITTER_DATE": clock.now(-70)}
    )
    write(box.config / "CLAUDE.md", "# Me\n\nI work on the back end. Explain front-end changes in more detail.\n")
    box.configure("[budget]\nindex = 600\n")
    for week, (said, written) in enumerate(_WEEKS):
        days = 7 * (len(_WEEKS) - week)
        for name, text in written.items():
            age(box.fact(name, text, description=f"Before touching {name.replace('-', ' ')}"), days)
        with _days_ago(days):
            for text in said:
                box.say(text, session=f"5e55104{week}", timestamp=clock.now())
            for name in (
                "invoices",
                "demo-data",
                "prices-whole-cents-never-floats",
                "webhooks-signed-time-out-after-ten",
            ):
                if week > 2:
                    _read(box, name, week)
            if week == 2:
                box.json("remember", "Prices are whole cents, never floats.", "--cite", "shop/cart.py:1-2")
                box.json(
                    "remember", "Webhooks are signed, and time out after ten seconds.", "--cite", "shop/webhooks.py:4-5"
                )
            if week == 4:
                _share(box, home)
            box.json("dream", "--yes")
    box.move("shop/billing.py", "shop/payments/invoices.py", days_ago=3)
    box.commit("Give slow receivers longer", {"shop/webhooks.py": _CODE["shop/webhooks.py"].replace("10", "30")}, 2)
    box.say("Never commit the .env file.", session="5e551049", timestamp=clock.now(-1))
    with _days_ago(1):
        box.json("dream")
    return box


def neglected(home):
    """The project with a store that nobody has kept up: its code has moved on, and its index has rotted."""
    box = project(home / "storefront")
    box.git("commit", "-q", "--amend", "--allow-empty", "--no-edit", env={"GIT_COMMITTER_DATE": clock.now(-70)})
    box.commit("Open the shop", _CODE, days_ago=60)
    facts = {
        "invoices": "Invoices go out from `shop/billing.py`, once for each order.",
        "prices": "Prices are whole cents. They are added up in `shop/cart.py`.",
        "demo-data": "The demo catalog has no real prices. Fill it with `make seed`.",
    }
    for name, text in facts.items():
        age(box.fact(name, text, description=f"Before touching {name.replace('-', ' ')}"), 50)
    for name in ("sprint-12", "old-checkout"):
        box.append(box.index, f"- [{name}]({name}.md) — Notes\n")
    freeze = "The warehouse freezes its API in November"
    age(box.fact("freeze", f"{freeze}.", description=freeze, indexed=False), 50)
    box.git("mv", "shop", "store")
    box.commit("Rename the package", days_ago=20)
    box.commit("Drop the seed script", {"Makefile": "check:\n\tpytest\n"}, days_ago=10)
    return box
