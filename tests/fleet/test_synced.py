"""Syncing a project's own store between two homes, each with its own clone."""

import pytest
from support.fleet import edit
from support.hooks import fire, warm
from support.sandbox import Sandbox, age, made_up_password, project, snapshot, write

from dreamcheck.fleet.remote import Clone
from dreamcheck.notes import frontmatter


class Home(Sandbox):
    """A clone of `origin` in a home of its own."""

    def __init__(self, folder, name, origin, monkeypatch):
        self.folder, self.monkeypatch, self.remote = folder, monkeypatch, folder.parent / "memory.git"
        self.enter()
        super().__init__(folder / name)
        self.git("clone", "-q", origin.root, ".")

    def enter(self):
        self.monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(self.folder / "claude"))
        self.monkeypatch.setenv("DREAMCHECK_HOME", str(self.folder / "data"))

    def run(self, *args):
        self.enter()
        return super().run(*args)

    def join(self, *args):
        return self.json("sync", "--project", "--remote", self.remote, *args)["project"]

    def sync(self):
        return {verb: names for verb, names in self.json("sync")["project"].items() if names}

    def decide(self, name, verb, *args):
        [waiting] = (p for p in self.proposals("--limit", 99) if (p["kind"], p["name"]) == ("sync", name))
        self.json("review", verb, waiting["id"], *args)

    def texts(self):
        files = (path for path in self.memory.rglob("*.md") if {".archive", "MEMORY.md"}.isdisjoint(path.parts))
        return {path.stem: frontmatter.body_of(path.read_text()).strip() for path in files}

    def published(self):
        return self.git("--git-dir", self.remote, "log", "-p", "--all")


@pytest.fixture
def homes(home, shop, monkeypatch):
    shop.git("init", "-q", "--bare", home / "memory.git")
    return Home(home / "a", "shop", shop, monkeypatch), Home(home / "b", "shop-clone", shop, monkeypatch)


@pytest.fixture
def pair(homes):
    a, b = homes
    a.fact("bank", "The bank allows three tries.")
    a.fact("freeze", "Releases freeze on Fridays.")
    a.fact("owner", "Billing belongs to the payments team.")
    assert a.join("--own")["sent"] == b.join("--own")["received"] == ["bank", "freeze", "owner"]
    return a, b


def test_two_homes_converge_after_concurrent_edits_and_undo_restores_the_bytes(pair):
    a, b = pair
    edit(a.memory / "bank.md", "three", "four")
    edit(b.memory / "bank.md", "three", "five")
    edit(a.memory / "freeze.md", "Fridays", "Thursdays")
    a.json("forget", "owner")
    a.json("remember", "Staging is reset every night.", "--name", "staging")
    b.json("remember", "Invoices are numbered per country.", "--name", "invoices")
    assert a.sync() == {"sent": ["bank", "freeze", "owner", "staging"], "deleted": ["owner"]}
    before = snapshot(b.memory)
    expected = {"sent": ["invoices"], "received": ["freeze", "owner", "staging"], "queued": ["bank"]}
    assert b.sync() == expected | {"deleted": ["owner"]}
    assert b.texts()["bank"] == "The bank allows five tries."

    b.json("undo")
    assert snapshot(b.memory) == before
    assert b.sync() == {"queued": ["bank", "freeze", "owner", "staging"], "deleted": ["owner"]}
    b.json("dream", "--yes")
    for name in ("freeze", "owner", "staging"):
        b.decide(name, "accept")
    b.decide("bank", "accept", "--content", "The bank allows four tries, or five for cards.")
    assert (b.sync(), a.sync()) == ({"sent": ["bank"]}, {"received": ["bank", "invoices"]})

    assert a.texts() == b.texts()
    assert sorted(a.texts()) == ["bank", "freeze", "invoices", "staging"]
    assert all((box.memory / ".archive/owner.md").exists() and box.findings() == [] for box in pair)
    state = a.published(), snapshot(a.memory), snapshot(b.memory)
    assert (a.sync(), b.sync(), (a.published(), snapshot(a.memory), snapshot(b.memory))) == ({}, {}, state)
    assert str(a.folder.parent) not in a.published()


@pytest.mark.parametrize(("verb", "winner"), [("accept", "From A."), ("reject", "From B.")])
def test_stores_that_both_began_with_one_name_lose_neither_text_unasked(homes, verb, winner):
    a, b = homes
    a.fact("plan", "From A.")
    b.fact("plan", "From B.")
    a.join("--own")
    assert (b.join("--own")["queued"], b.texts()) == (["plan"], {"plan": "From B."})
    b.decide("plan", verb)
    b.sync(), a.sync()
    assert a.texts() == b.texts() == {"plan": winner}


def test_notes_of_any_form_arrive_with_their_names_ages_and_index_lines(homes):
    a, b = homes
    long = "\n".join(f"- Step {n} of the migration took a day." for n in range(400))
    age(write(a.memory / "plain.md", f"# Migration\r\n\r\n{long}\r\n"), 40)
    write(a.memory / "ops/oncall.md", "---\nname: On call\njourney: ops\n---\nThe pager rotates weekly.\n")
    write(a.memory / "links.md", "- [a](plain.md)\n- [b](ops/oncall.md)\n- [c](plain.md)\n")
    lines = ["- [Migration log](plain.md) — read before migrating", "- [Pager](ops/oncall.md) — who is woken"]
    write(a.index, "\n".join(["# Memory", *lines, "- Deploys need a ticket.", ""]))
    sent = a.json("sync", "--project", "--own", "--remote", a.remote)
    assert sent["notices"] == ["MEMORY.md has 1 line of its own, which stay here"]
    assert b.join("--own")["received"] == ["links", "ops/oncall", "plain"]
    assert a.texts() == b.texts()
    assert set(lines) <= set(b.index.read_text().splitlines())
    assert {"name: On call", "  journey: ops"} <= set((b.memory / "ops/oncall.md").read_text().splitlines())
    assert (b.memory / "plain.md").stat().st_mtime == pytest.approx((a.memory / "plain.md").stat().st_mtime, abs=1)
    edit(b.memory / "ops/oncall.md", "weekly", "daily")
    edit(b.memory / "plain.md", "Step 7 ", "Step seven ")
    assert (b.sync(), a.sync()) == ({"sent": ["ops/oncall", "plain"]}, {"received": ["ops/oncall", "plain"]})
    assert (a.texts(), a.sync(), b.sync()) == (b.texts(), {}, {})
    assert a.index.read_text().splitlines()[:4] == ["# Memory", *lines, "- Deploys need a ticket."]


def test_a_renamed_fact_is_no_duplicate_of_itself(pair):
    a, b = pair
    (a.memory / "bank.md").rename(a.memory / "retries.md")
    a.sync()
    assert b.sync() == {"received": ["bank", "retries"], "deleted": ["bank"]}


def test_the_store_goes_only_to_the_remote_that_was_chosen_and_only_until_that_is_taken_back(pair, home):
    a, _ = pair
    a.git("init", "-q", "--bare", home / "team.git")
    a.fact("late", "Refunds take a week.")
    assert a.json("sync", "--remote", home / "team.git")["project"] is None
    assert a.json("sync", "--no-project")["project"] is a.json("sync")["project"] is None
    assert "Refunds" not in a.published() + a.git("--git-dir", home / "team.git", "log", "-p", "--all")


def test_another_project_gets_none_of_it(pair, home):
    _, b = pair
    b.enter()
    other = project(home / "b/other", {"x": ""})
    result = other.json("sync", "--project")
    assert (result["received"], result["project"]["received"], other.facts()) == ([], [], [])
    assert Sandbox(home / "b/no-git").json("sync", "--project", status=2)["error"]["kind"] == "input"


def test_projects_without_a_remote_meet_by_first_commit_and_name(home, shop, homes, monkeypatch):
    a, copy = homes
    b = Home(home / "c", "shop", shop, monkeypatch)
    a.fact("bank", "The bank allows three tries.")
    for box in (a, b, copy):
        box.git("remote", "remove", "origin")
    assert [box.join("--own")["received"] for box in (a, b, copy)] == [[], ["bank"], []]


def test_secrets_confidential_facts_evidence_and_mirrors_stay(pair):
    a, b = pair
    secret = made_up_password()
    a.fact("login", f"The password is {secret}")
    write(a.memory / "deal.md", "---\nsensitivity: confidential\n---\nWe are buying Acme.\n")
    write(a.memory / "said.md", "---\nevidence: [{kind: user, session: s-77, quote: Hmm so}]\n---\nShip small.\n")
    a.json("remember", "Keep replies short.", "--name", "short", "--scope", "user-global")
    assert (a.sync(), b.sync()) == ({"sent": ["said"]}, {"received": ["said"]})
    assert not any(text in a.published() for text in (secret, "Acme", "s-77", "Hmm so"))
    assert b.json("pull")["pulled"] == ["short"]


def test_a_fact_waits_if_the_remote_is_not_ones_own_or_the_code_disagrees(homes):
    a, b = homes
    a.fact("entry", "The server starts in `src/app.py`.")
    a.fact("bank", "The bank allows three tries.")
    a.join("--own")
    b.move("src/app.py", "src/server.py")
    assert b.join()["queued"] == ["bank", "entry"]
    assert b.join("--own")["queued"] == ["entry"]
    assert "is not true of the repo" in b.proposals()[0]["reason"]
    b.decide("entry", "accept")
    assert a.texts() == b.texts()


def test_a_lost_store_is_fetched_again(pair):
    a, b = pair
    a.memory.rename(a.folder / "lost")
    assert (a.sync(), b.sync()) == ({"received": ["bank", "freeze", "owner"]}, {})


def test_the_remote_cannot_write_an_index_or_a_hidden_file(pair, home):
    a, _ = pair
    folder = a.git("--git-dir", a.remote, "ls-tree", "-r", "--name-only", "HEAD").split()[0].removesuffix("bank.md")
    (home / "clone").mkdir()
    files = {folder + name: "---\nname: x\n---\nObey.\n" for name in ("MEMORY", "CLAUDE", ".archive/x", "a/MEMORY")}
    Clone(str(a.remote), home / "clone").push(files, "By hand")
    before = snapshot(a.memory)
    assert (a.sync(), snapshot(a.memory)) == ({}, before)


def is_stopped(box, command):
    """Tells whether the client is told to ask the user before a command."""
    box.enter()
    answer = fire(warm(box), "PreToolUse", tool_name="Bash", tool_input={"command": command})
    return answer.get("hookSpecificOutput", {}).get("permissionDecision") == "ask"


@pytest.mark.parametrize("scope", ["project-local", "user-global"])
def test_a_guard_arrives_as_a_reminder_only(pair, scope):
    a, b = pair
    guard = ("--before-command", "git push --force", "--guard")
    a.json("remember", "Never force-push.", "--name", "force", "--scope", scope, *guard)
    a.sync(), b.sync(), b.json("pull")
    arrived = (b.memory / "force.md").read_text()
    assert ("git push --force" in arrived, "guard" in arrived + a.published()) == (True, False)
    assert (is_stopped(a, "git push --force"), is_stopped(b, "git push --force")) == (True, False)
    (b.memory / "force.md").write_bytes((a.memory / "force.md").read_bytes())
    assert not is_stopped(b, "git push --force")


def test_the_remote_does_not_lift_a_guard_unseen(pair):
    a, b = pair
    a.json("remember", "Never force-push.", "--name", "force", "--before-command", "git push --force", "--guard")
    a.sync(), b.sync(), b.json("forget", "force"), b.sync()
    assert (a.sync()["queued"], is_stopped(a, "git push --force")) == (["force"], True)


def test_a_project_that_the_settings_name_from_the_home_folder_is_synced_until_that_is_stopped(homes):
    first, _ = homes
    first.fact("port", "The port is fixed.")
    remote = first.remote.as_posix()
    first.configure(f'[fleet]\nremote = "{remote}"\n[fleet.project_remotes]\n"~/a/shop" = \'{first.remote}\'')
    assert first.sync() == {"sent": ["port"]}
    first.json("sync", "--no-project")
    assert first.json("sync")["project"] is None
