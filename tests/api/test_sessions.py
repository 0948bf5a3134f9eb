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
    assert account["problem"].startswith("Why is checkout slow?")


def test_a_session_is_named_for_its_work_and_shows_what_came_up(shop):
    shop.say("ok, back to main")
    shop.say("can you please make the invoice export stream its rows. Thanks a lot, friend.")
    cause = "Root cause: the invoice export keeps all rows in memory, because the driver cannot stream."
    shop.row("assistant", cause)
    shop.say("go on", session="s2")
    shop.row("assistant", "Failed refunds are now retried.", session="s2")
    titles = [session["title"] for session in shop.json("sessions", "list")["sessions"]]
    assert titles == ["Failed refunds are now retried", "Make the invoice export stream its rows"]
    assert [episode["excerpts"][0]["text"] for episode in shop.json("sessions", "show", "s1")["episodes"]] == [cause]
    assert "Root cause" in shop.run("sessions", "show", "s1").out.partition("LAST REPLY")[0]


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


def test_a_title_stands_alone_and_ends_with_a_clause(shop):
    shop.say(
        "Especially for large video previews. Could you stream the shared previews (all kinds) from the gateway,"
        " because the browser runs out of memory?"
    )
    shop.row("assistant", "Large video previews now stream.")
    [session] = shop.json("sessions", "list")["sessions"]
    assert session["title"] == "Stream the shared previews from the gateway"
