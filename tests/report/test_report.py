"""The HTML report: its file, its limits, and the page in a real browser."""

import contextlib
import itertools
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect
from support.sandbox import made_up_password, project, snapshot, write

from dreamcheck import clock
from dreamcheck.cli import options
from dreamcheck.report import data, notes, proposals

PHONE = {"width": 320, "height": 700}
MARKUP = (
    "</script></style></summary></details><script>window.ran=1</script><img src=x.png onerror=window.ran=1>"
    " \"'><svg onload=window.ran=1> [link](javascript:window.ran=1) ![image](data:,x) {{ 7*7 }} `<i id=made>` <!--"
)


def html(box):
    return Path(box.json("report")["file"]).read_text(encoding="utf-8")


def listed(page, part=".about"):
    return page.locator(f"#notes .row:visible {part}").all_inner_texts()


def overflow(page):
    """How far the page can be scrolled sideways with every row open."""
    page.evaluate("document.querySelectorAll('details:not(.off)').forEach(row => row.open = true)")
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def with_dreams(box, number):
    """One real dream, and records like its own for the rest."""
    record = box.json("dream")
    for n in range(1, number):
        record["cycle_id"], record["marker"]["timestamp"] = f"{n:08x}", clock.now(n - number)
        record["budget"]["index"]["after_tokens"] = 40 * n
        box.append(box.memory / ".consolidation-log.jsonl", json.dumps(record) + "\n")


def test_the_file_is_private_and_outside_the_repo(shop):
    shop.fact("port", "`PORT` is 8080.")
    before = snapshot(shop.root), snapshot(shop.config)
    first, second = shop.json("report"), shop.json("report")
    file = Path(first["file"])
    assert first == second
    assert list((shop.data / "cache").glob("report-*.html")) == [file]
    assert (snapshot(shop.root), snapshot(shop.config)) == before
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]


def test_a_quote_of_the_agent_is_labelled_as_such(shop):
    evidence = "evidence: [{kind: agent, session: s1, quote: It drops the pragma.}]"
    shop.append(shop.memory / "pragma.md", f"---\nmetadata:\n  {evidence}\n---\nThe formatter drops pragmas.\n")
    assert "The agent said, in session s1" in html(shop)


def test_output_cannot_replace_a_note(shop):
    note = shop.fact("port", "The port is fixed.")
    before = note.read_bytes()
    assert shop.json("report", "--output", "out/memory.html")["file"] == str(shop.root / "out/memory.html")
    assert "The port is fixed." in (shop.root / "out/memory.html").read_text(encoding="utf-8")
    for wrong, named in ((note, "ends in .html"), ("src", "is a folder"), ("Makefile/a.html", "Makefile")):
        assert named in shop.json("report", "--output", wrong, status=2)["error"]["message"]
    assert note.read_bytes() == before


def test_purge_deletes_reports(shop):
    shop.say("Never push to main.")
    shop.json("dream")
    file = Path(shop.json("report")["file"])
    shop.json("purge", "--pattern", "push to main", "--force")
    assert not file.exists()
    shop.json("report")
    shop.json("purge", "--pattern", "nowhere else", "--force")  # A page can outlive what it shows.
    assert not file.exists()


def test_a_browser_opens_only_for_a_person(shop, monkeypatch):
    asked = []
    monkeypatch.setattr("webbrowser.open", lambda address: asked.append(address) or len(asked) == 1)
    file = Path(shop.json("report")["file"])
    assert shop.run("report").out.startswith("Wrote")
    monkeypatch.setattr(options, "is_interactive", lambda: True)
    shop.run("report", "--no-open")
    assert asked == []
    assert shop.run("report").out.startswith("Opened")
    assert asked == [file.as_uri()]
    assert "no browser" in shop.run("report").err


def test_no_secret_reaches_the_file(shop):
    kept, archived, indexed, said, named = (made_up_password() for _ in range(5))
    key = [os.urandom(32).hex() for _ in range(4)]
    block = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *key, "-----END RSA " + "PRIVATE KEY-----"])
    shop.fact("staging", f"The password is {kept}\nBilling is in `src/billing.py`.")
    shop.fact("old", f"The password is {archived}\n\n{block}", description=f"password={indexed}")
    shop.say(f"Never push to main. The staging password is {said}")
    shop.move("src/billing.py", "src/invoices.py")
    shop.json("dream", "--yes")
    shop.json("forget", "old")
    shop.fact(f"password={named}", "A file with a careless name.", indexed=False)
    journaled = b"".join(before or b"" for (before,) in shop.sql("SELECT before FROM steps")).decode()
    assert all(secret in journaled for secret in (archived, indexed, *key))
    page = html(shop)
    assert "<del>- [old](old.md) — password=[REDACTED" in page
    assert [secret for secret in (kept, archived, indexed, said, named, *key) if secret in page] == []


def test_the_page_says_what_it_leaves_out(shop, monkeypatch):
    monkeypatch.setattr(notes, "MAX_LINES", 20)
    monkeypatch.setattr(proposals, "MAX_PROPOSALS", 1)
    for name, limit in (("MAX_NOTES", 3), ("MAX_DREAMS", 2), ("MAX_CHANGES", 2), ("MAX_DIFFS", 1)):
        monkeypatch.setattr(data, name, limit)
    for text in ("Never push to main.", "Use pnpm, not npm.", "Keep replies short."):
        shop.json("remember", text)
    shop.fact("a", "More.\n\n" * 30 + "Billing is in `src/billing.py`.")
    shop.fact("b", "The server is in `src/app.py`.")
    shop.move("src", "lib")
    with_dreams(shop, 3)
    result, page = shop.json("report"), html(shop)
    assert (result["facts"], result["verdicts"]["stale"], result["dreams"]) == (5, 2, 3)
    for gap in ("all 6 notes", "2 of 3 dreams", "2 of 3 changes", "latest 1 change", "1 of 2 proposals"):
        assert gap in "\n".join(result["notices"])
        assert gap in page
    for gap in ("3 more notes left", "1 more dream left", "more lines left", "1 more proposal left", "diff is left"):
        assert gap in page
    assert "src/billing.py was renamed" in page.partition('id="proposals"')[0]  # Its line is beyond the limit.


def test_the_report_counts_the_findings_of_check_and_keeps_hidden_proofs(shop):
    shop.commit("Add notes", {"CLAUDE.md": "Billing is in `src/billing.py`.\n"})
    shop.fact("billing", "Invoices are sent from `src/billing.py`.")
    shop.move("src/billing.py", "src/invoices.py")
    assert "2 false, " in html(shop)
    shop.run("check", "--write-baseline")
    assert len(shop.findings()) == 1
    assert "1 false, " in html(shop)
    assert "1, as 1 decision" in html(shop)
    shop.run("check", "--fix")
    shop.json("review", "acknowledge", *(proposal["id"] for proposal in shop.proposals()))
    assert shop.findings() == []
    assert shop.json("report")["verdicts"]["stale"] == 1
    assert "src/invoices.py" in html(shop)


def test_the_wheel_holds_the_page(tmp_path):
    root = Path(__file__).parents[2]
    (wheel,) = WheelBuilder(str(root)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as built:
        built.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    code = "import dreamcheck.__main__ as m; print(m.__file__); m.main()"
    command = [sys.executable, "-c", code, "report", "--output", "page.html"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert Path(done.stdout.split("\n")[0]).is_relative_to(tmp_path / "site")
    assert "Nothing is remembered yet." in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_page_opens_with_the_first_screens_figures(storefront, visit):
    page, status = visit(storefront), storefront.json("status")
    tokens = sum(item["tokens"] for item in status["always_loaded"])
    headline = page.locator("h1 span").inner_text()
    assert "1 false" in headline
    assert headline in " ".join(storefront.run("status").out.split())
    expect(page.locator("h1")).to_contain_text(f"Every session loads ≈{tokens} tokens.")
    expect(page.get_by_text("What does it cost?")).to_be_in_viewport()
    for row in page.locator("#notes .row", has_text="dreamcheck why").all():
        name = row.locator(".command code").last.text_content().split()[-1]
        assert row.locator(".verdict").text_content() == storefront.json("why", name)["verdict"]


def test_search_and_filters(storefront, visit):
    page = visit(storefront)
    page.fill("#search", "CENTS  item.cents")  # The second word is only in its evidence.
    assert listed(page) == ["Prices are whole cents, never floats."]
    page.click(".chips .false")
    expect(page.locator("#notes [role=status]")).to_have_text("No note matches")
    page.click(".brand")
    page.select_option("#notes select", "feedback")
    assert "Never push to main." in listed(page)
    assert "Prices are whole cents, never floats." not in listed(page)
    page.click(".verdicts [data-show=false]")  # A link ends the earlier filter.
    assert listed(page) == ["Before touching invoices"]
    page.click("nav [href='#notes']")
    page.fill("#search", "confirmed customer’s")
    assert listed(page) == ["Never log a customer's address."]
    page.fill("#search", "Returns team")
    assert listed(page, ".gist") == ["CLAUDE.md"]
    page.fill("#search", "payments/invoices.py")
    assert [page.locator(f"#{section} .row:visible").count() for section in ("notes", "proposals")] == [1, 1]
    page.fill("#search", "](use-uv-not-pip.md)")  # Only a diff holds that.
    assert page.locator("#dreams .row:visible summary .name").all_inner_texts() == ["use-uv-not-pip"]


def test_by_keyboard_alone(storefront, visit):
    page = visit(storefront, permissions=["clipboard-read", "clipboard-write"])
    keys = page.keyboard

    def tab_to(selector):
        for _ in range(100):
            keys.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    keys.press("Tab")
    expect(page.locator(".skip")).to_be_focused()
    keys.type("/")
    expect(page.locator("#search")).to_be_focused()
    tab_to(".chips input")
    keys.press("ArrowRight")
    assert listed(page) == ["Before touching invoices"]
    tab_to("#notes summary")
    keys.press("Enter")
    expect(page.locator("#notes .row[open] .remark.false")).to_be_visible()

    tab_to("#proposals summary")
    keys.press("Enter")
    tab_to("#proposals .copy")
    keys.press("Enter")
    expect(page.locator("#said")).to_contain_text("Copied")
    program, *arguments = page.evaluate("navigator.clipboard.readText()").split()
    assert (program, storefront.run(*arguments).status) == ("dreamcheck", 0)
    assert storefront.json("why", "invoices")["verdict"] != "stale"

    tab_to("#chart")
    keys.press("Home")
    first = storefront.json("log")["cycles"][-1]
    expect(page.locator("[data-reads=index]")).to_have_text(f"≈{first['budget']['index']['after_tokens']}")
    expect(page.locator("[data-reads=when]")).to_contain_text(first["marker"]["timestamp"][:10])

    tab_to(".vertex")
    expect(page.locator("#about")).to_contain_text(
        re.compile("storefront .* 3 facts with payments-api.* 1 fact with mob")
    )
    assert page.locator(".edge.on").count() == 4


def test_a_dream_shows_what_it_led_to(shop, visit):
    shop.fact("invoices", "First.\n\nSecond.\n\nBilling is in `src/billing.py`.\n\nLast.")
    shop.move("src/billing.py", "src/invoices.py")
    shop.json("dream")
    shop.json("review", "accept", shop.proposals()[0]["id"])
    shop.json("remember", "Never push to main.")
    shop.json("undo")
    dream, other = visit(shop).locator("#dreams .row").all()
    assert dream.locator(".diff del, .diff ins").all_text_contents() == ["src/billing.py", "src/invoices.py"]
    assert "Never push to main." in other.locator("ins").all_text_contents()
    expect(other.locator(".aside")).to_have_text("undone")


def test_remembered_markup_stays_text(home, visit):
    box = project(home / ("<i id=made>&" if os.name == "posix" else "a&b"), {"CLAUDE.md": MARKUP, "a.py": MARKUP})
    box.fact("markup", f"{MARKUP}\n\n\u202e{'w' * 600}\x1b[31m", type='x" onclick="ran=1', description=MARKUP)
    box.fact("-it's $(here)", "An odd name.", indexed=False)
    box.json("remember", f"Keep this. {MARKUP}", "--cite", "a.py:1", "--scope", "user-global")
    box.json("dream")
    foreign = {"cycle_id": MARKUP, "entries": [{"name": MARKUP, "reason": MARKUP}], "marker": {"timestamp": MARKUP}}
    foreign["budget"] = {"index": {"after_tokens": -5, "budget_tokens": 10**18}}
    box.append(box.memory / ".consolidation-log.jsonl", json.dumps(foreign) + "\nnot a record\n")
    page = visit(box, viewport=PHONE)
    assert overflow(page) == 0
    assert page.evaluate("window.ran") is None
    assert page.locator("img, #made, [onclick], [onload], [onerror], a:not([href^='#'])").count() == 0
    assert page.locator("script").count() == 1
    for name in ("CLAUDE.md", "markup"):
        expect(page.locator("#notes .row", has=page.locator(f"b:text-is('{name}')"))).to_contain_text(MARKUP[:90])
    assert "\u202e" not in page.content()
    assert "dreamcheck why -- '-it'\"'\"'s $(here)'" in page.locator(".command code").all_text_contents()
    expect(page.locator(".notices")).to_contain_text("is not a cycle record")


def test_the_policy_would_stop_markup_that_got_through(shop, chromium):
    write(shop.root / "x.js", "window.ran = 1")
    added = "<script>window.ran = 1</script><script src=x.js></script></main>"
    file = write(shop.root / "page.html", html(shop).replace("</main>", added))
    with contextlib.closing(chromium.new_page(offline=True)) as page:
        page.goto(file.as_uri())
        assert page.evaluate("window.ran") is None


def test_on_a_phone_in_light_and_dark(storefront, visit):
    def background(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (visit(storefront, viewport=PHONE, color_scheme=scheme) for scheme in ("light", "dark"))
    assert overflow(light) == overflow(dark) == 0
    assert background(light) != background(dark)
    light.click("#theme")
    assert background(light) == background(dark)
    ends = [(box["x"], box["x"] + box["width"]) for box in (a.bounding_box() for a in light.locator("nav a").all())]
    assert all(start - end >= 8 for (_, end), (start, _) in itertools.pairwise(ends))


def test_the_theme_is_remembered(shop, chromium):
    with contextlib.closing(chromium.new_page(offline=True, color_scheme="light")) as page:
        page.goto(Path(shop.json("report")["file"]).as_uri())
        page.click("#theme")
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_without_scripts_everything_is_listed(storefront, visit):
    page = visit(storefront, java_script_enabled=False)
    assert page.locator("#notes .row:visible").count() == len(storefront.facts()) + 2 > 12
    expect(page.locator("#search")).to_be_hidden()


@pytest.mark.parametrize("is_repo", [True, False])
def test_an_empty_project(shop, visit, is_repo):
    if not is_repo:
        shutil.move(shop.root / ".git", shop.root.parent / "elsewhere")
    page = visit(shop, viewport=PHONE)
    expect(page.locator("h1")).to_contain_text("Nothing is remembered yet.")
    assert page.locator(".empty").count() == 5
    page.keyboard.press("/")
    page.click("[data-show=false]")
    assert overflow(page) == 0


def test_five_thousand_facts_and_five_hundred_dreams(shop, visit):
    shop.fact("first", "The first of many.")
    shop.json("remember", "Prefer pathlib.", "--scope", "user-global")
    for n in range(10):
        project(shop.root.parent / f"a-service-with-a-long-name-{n}").json("pull")
    with_dreams(shop, 500)
    for n in range(2, 5000):
        shop.fact(f"fact-{n}", f"Customer c{n}x is billed from ledger l{n * 7}x.")
    page = visit(shop, viewport=PHONE)
    expect(page.locator("#notes .pager span").first).to_have_text("Showing 12 of 5,001 notes")
    expect(page.locator("#dreams .pager span").first).to_have_text("Showing 8 of 500 dreams")
    assert page.locator("#chart .point").count() == 501
    page.locator("#notes .more").first.click()
    assert len(listed(page, ".gist")) == 62
    expect(page.locator("#notes summary").nth(12)).to_be_focused()
    page.fill("#search", "c4321x")
    assert listed(page) == ["About fact-4321"]
    expect(page.locator("#notes .row:visible .aside")).to_contain_text("cut off")
    page.fill("#search", "")
    expect(page.locator("#fleet")).to_contain_text("2 more projects left out")
    cut = shop.json("status")["index"]
    expect(page.locator(".scissors")).to_contain_text(f"{cut['cut_lines']:,} lines")
    assert page.locator(".lost").first.get_attribute("data-line") == str(cut["first_cut_line"])
    assert overflow(page) == 0
