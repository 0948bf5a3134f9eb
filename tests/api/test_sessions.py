"""The summary of a session, and the weekly brief."""

from support.sandbox import age, write
from support.sessions import talk


def test_a_summary_of_a_session(shop):
    talk(shop)
    shop.call("Edit", file_path=str(shop.root / "src/billing.py"))
    account = shop.json("sessions", "show")
    assert [one["kind"] for one in account["takeaways"]] == [
        "constraint",
        "dead_end",
        "decision",
        "trade_off",
        "open_question",
    ]
    assert (account["takeaways"][2]["files"], account["files"]) == (["src/app.py"], ["src/billing.py"])
    assert all(title in shop.run("sessions", "show", "s").out for title in ("PROBLEM", "TRADE-OFFS", "OPEN"))
    assert "Why is checkout slow?" in shop.run("sessions").out


def test_the_brief(shop):
    assert "nothing" in shop.run("brief").out
    talk(shop)
    shop.json("remember", "Keep replies short.", "--name", "short")
    age(shop.fact("idle", "Run `make test`."), 20)
    age(write(shop.memory / "lease.md", "---\nbefore_command: git push\n---\nUse a lease.\n"), 20)
    shop.append(shop.index, "- [Lease](lease.md) — Before a push\n")
    week = shop.json("brief")
    assert [[item["name"] for item in week[key]] for key in ("learned", "rotting", "never_used")] == [
        ["short"],
        ["memory/idle.md:8"],
        ["idle"],
    ]
    assert week["cost"]["tokens_per_session"] == shop.json("status")["index"]["tokens"]
    assert "1. Fix 1 finding" in shop.run("brief").out
