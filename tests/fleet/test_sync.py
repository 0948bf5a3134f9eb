"""Syncing the global stores of two machines through a bare repository."""

import pytest
from support.sandbox import made_up_password, project, snapshot, write

from dreamcheck.fleet.remote import Clone


class Machine:
    def __init__(self, folder, remote, monkeypatch):
        self.folder, self.remote, self.monkeypatch = folder, remote, monkeypatch
        self.store = folder / "claude/memory"
        self.enter()
        self.box = project(folder / f"{folder.name}-app")

    def enter(self):
        self.monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(self.folder / "claude"))
        self.monkeypatch.setenv("DREAMCHECK_HOME", str(self.folder / "data"))

    def __call__(self, *args, **options):
        self.enter()
        return self.box.json(*args, **options)

    def sync(self, *args):
        return self("sync", "--remote", self.remote, *args)

    def share(self, name, text):
        self("remember", text, "--name", name, "--scope", "user-global")

    def reword(self, name, text):
        path = self.store / f"{name}.md"
        path.write_text(path.read_text().rpartition("---\n")[0] + f"---\n\n{text}\n")

    def decide(self, verb, *args):
        [waiting] = self("review", "list")["proposals"]
        self("review", verb, waiting["id"], *args)

    def texts(self):
        files = (path for path in self.store.glob("*.md") if path.name != "MEMORY.md")
        return {path.stem: path.read_text().rpartition("---\n")[2].strip() for path in files}


@pytest.fixture
def pair(home, shop, monkeypatch):
    shop.git("init", "-q", "--bare", home / "remote.git")
    a, b = (Machine(home / name, home / "remote.git", monkeypatch) for name in "ab")
    a.share("short", "Keep replies short.")
    a.share("main", "Never push to main.")
    assert a.sync("--own")["sent"] == ["main", "short"]
    return a, b


def published(machine):
    return machine.box.git("--git-dir", machine.remote, "log", "-p", "--all")


def test_two_homes_converge_after_concurrent_edits_and_a_deletion(pair):
    a, b = pair
    assert b.sync("--own")["received"] == ["main", "short"]
    b("pull")
    a.reword("short", "From A.")
    a("demote", "main")
    b.reword("short", "From B.")
    b.share("tabs", "Indent with tabs.")
    a("sync")
    result = b("sync")
    assert (result["sent"], result["received"], result["queued"]) == (["tabs"], ["main"], ["short"])
    assert b.texts()["short"] == "From B."
    b.decide("accept", "--content", "From both.")
    for machine in (b, a, a, b):
        machine("sync")
    assert a.texts() == b.texts() == {"short": "From both.", "tabs": "Indent with tabs."}
    assert a("network")["projects"] == b("network")["projects"] == ["a-app", "b-app"]
    history, before = published(a), snapshot(a.folder / "claude")
    assert (a("sync")["sent"], b("sync")["sent"], published(a), snapshot(a.folder / "claude")) == (
        [],
        [],
        history,
        before,
    )
    assert str(a.folder.parent) not in history


def test_rejecting_a_conflict_keeps_and_sends_ones_own(pair):
    a, b = pair
    b.sync("--own")
    a("demote", "short")
    b.reword("short", "From B.")
    a("sync")
    b("sync")
    b.decide("reject")
    b("sync")
    a("sync")
    assert a.texts()["short"] == "From B."


def test_what_a_team_sends_waits_and_a_rejection_is_no_deletion(pair):
    a, b = pair
    assert (b.sync()["queued"], b.store.exists()) == (["main", "short"], False)
    b("dream", "--yes")
    waiting = {proposal["name"]: proposal["id"] for proposal in b("review", "list")["proposals"]}
    b("review", "accept", waiting["main"])
    b("review", "reject", waiting["short"])
    assert "checked_by" not in (b.store / "main.md").read_text()
    assert (b("sync")["queued"], a("sync")["received"], list(b.texts()), len(a.texts())) == ([], [], ["main"], 2)
    assert b("sync")["notices"][0].startswith("short differs from the remote")


def test_secrets_travel_in_neither_direction(pair, home):
    a, b = pair
    secret = made_up_password()
    a.reword("short", f"The password is {secret}")
    assert "did not send short" in a("sync")["notices"][0]
    assert secret not in published(a)
    assert a("sync", "--remote", f"https://me:{secret}@example.invalid/x.git", status=2)["error"]["kind"] == "input"
    (home / "clone").mkdir()
    text = f"---\nscope: user-global\n---\nThe password is {secret}\n"
    Clone(str(a.remote), home / "clone").push({"leak": text, "README": "# Ours\n"}, "By hand")
    assert "leak" in b.sync("--own")["received"]
    assert not any(secret.encode() in path.read_bytes() for path in b.folder.rglob("*") if path.is_file())
    assert sorted(path.name for path in b.store.iterdir()) == ["MEMORY.md", "leak.md", "main.md", "short.md"]


def test_an_unreachable_remote_changes_nothing(pair):
    a, b = pair
    a.share("tabs", "Indent with tabs.")
    hidden = a.remote.rename(a.remote.with_name("away"))
    before = snapshot(a.folder / "claude")
    assert a("sync", status=2)["error"]["kind"] == "git"
    assert b("sync", "--remote", b.remote, status=2)["error"]["kind"] == "git"
    assert (snapshot(a.folder / "claude"), b("config", "fleet.remote")["settings"]) == (before, {"fleet.remote": ""})
    hidden.rename(a.remote)
    assert a("sync")["sent"] == ["tabs"]


def test_a_push_that_was_overtaken_is_made_again(pair, home, monkeypatch):
    a, _ = pair
    push = Clone.push

    def overtaken(self, *args):
        monkeypatch.setattr(Clone, "push", push)
        (home / "rival").mkdir()
        Clone(str(a.remote), home / "rival").push({"rival": "---\nscope: user-global\n---\nBe kind.\n"}, "First")
        push(self, *args)

    monkeypatch.setattr(Clone, "push", overtaken)
    a.share("tabs", "Indent with tabs.")
    result = a("sync")
    assert (result["sent"], result["received"]) == (["tabs"], ["rival"])


def test_a_lost_store_is_fetched_again_and_a_confidential_fact_stays(pair):
    a, _ = pair
    a.store.rename(a.folder / "lost")
    assert a("sync")["received"] == ["main", "short"]
    write(a.store / "mine.md", "---\nscope: user-global\nsensitivity: confidential\n---\nQuiet.\n")
    assert a("sync")["sent"] == []


def test_the_last_facts_deletion_travels_too(pair):
    a, b = pair
    b.sync("--own")
    for name in ("main", "short"):
        a("demote", name)
        assert "its deletion" in a.box.run("sync").out
        result = b("sync")
        assert (result["sent"], result["received"], result["deleted"]) == ([], [name], [name])
    a("sync")
    assert a.texts() == b.texts() == {}


def test_undoing_what_came_in_deletes_it_for_no_one(pair):
    a, b = pair
    b.sync("--own")
    a.share("tabs", "Indent with tabs.")
    a("sync")
    b("sync")
    b("sync")
    b("undo")
    result = b("sync")
    assert (result["sent"], result["queued"], a("sync")["received"]) == ([], ["tabs"], [])


def test_a_recreated_remote_deletes_nothing_without_review(pair, home):
    a, _ = pair
    (home / "clone").mkdir()
    Clone(str(a.remote), home / "clone").push({"README": "# Memory\n", "main": "", "short": ""}, "Start")
    assert (a("sync")["queued"], len(a.texts())) == (["main", "short"], 2)
    for waiting in a("review", "list")["proposals"]:
        a("review", "reject", waiting["id"])
    assert a("sync")["sent"] == ["main", "short"]


def test_deletions_from_a_recreated_remote_still_wait_after_a_fact_is_sent_to_it(pair, home):
    a, _ = pair
    (home / "clone").mkdir()
    Clone(str(a.remote), home / "clone").push({"README": "# Memory\n", "main": "", "short": ""}, "Start")
    a.share("tabs", "Indent with tabs.")
    assert a("sync")["sent"] == ["tabs"]
    assert (a("sync")["queued"], len(a.texts())) == (["main", "short"], 3)


@pytest.mark.parametrize("text", ["Wrap lines at 80 columns.", "Wrap lines at 100 columns."], ids=["same", "opposite"])
def test_a_new_fact_that_overlaps_a_preference_waits_even_from_ones_own_remote(pair, home, text):
    a, _ = pair
    write(a.store / "wrap.md", "---\nscope: user-global\ntype: feedback\n---\nWrap lines at 80 columns.\n")
    (home / "clone").mkdir()
    Clone(str(a.remote), home / "clone").push({"width": f"---\nscope: user-global\n---\n{text}\n"}, "By hand")
    result = a("sync")
    assert (result["received"], result["queued"]) == ([], ["width"])


def test_a_lost_store_that_was_begun_again_deletes_nothing(pair):
    a, _ = pair
    a.store.rename(a.folder / "lost")
    a.share("tabs", "Indent with tabs.")
    result = a("sync")
    assert (result["sent"], result["received"]) == (["tabs"], ["main", "short"])


def test_a_fact_stays_confidential_when_it_is_promoted(pair):
    a, _ = pair
    write(a.box.memory / "deal.md", "---\nname: deal\nsensitivity: confidential\n---\nWe are buying Acme.\n")
    a("promote", "deal", "--scope", "user-global")
    a("sync")
    assert "Acme" not in published(a)


def test_what_the_other_side_would_reject_is_not_sent_and_is_named(pair):
    a, _ = pair
    write(a.store / "bare.md", "---\ndescription: Only a description\nscope: user-global\n---\n")
    write(a.store / "open.md", "---\nscope: user-global\nThe frontmatter never ends.\n")
    done = a.box.run("sync")
    assert ("did not send bare" in done.err, "left open out" in done.err) == (True, True)
    assert done.out.startswith("Otherwise in sync")
