import codecs
import json
import secrets

import pytest
from support.sandbox import Sandbox, made_up_password, project, snapshot, write

from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Refused
from dreamcheck.notes import frontmatter
from dreamcheck.project import Project
from dreamcheck.textfile import TextFile
from dreamcheck.vault import scan

DOCKER = "Frequent tag: #docker"
SITE = "01 - Projects/Website Relaunch.md"


class VaultBox(Sandbox):
    def __init__(self, root):
        super().__init__(root)
        (root / ".obsidian").mkdir()
        self.folder = root / ".claude/memory"
        self.file = self.folder / "insights.md"
        self.site = self.folder / "project-website-relaunch.md"
        self._notes = 0

    def add(self, text="Nothing much.", times=1, folder="."):
        for _ in range(times):
            self._notes += 1
            write(self.root / folder / f"n{self._notes}.md", f"{text}\n\nNumber {self._notes}.\n")

    def plan(self, status="active", body="The plan.", path=SITE):
        self.write({path: f"---\ntype: project\nstatus: {status}\n---\n{body}\n"})

    def distill(self):
        result = self.json("vault", "insights", "--distill")
        return tuple(result[key] for key in ("added", "reinforced", "decayed", "pruned"))

    def busy(self, rounds):
        for _ in range(rounds):
            self.add()
            self.distill()

    def confidences(self):
        return {insight["title"]: insight["confidence"] for insight in self.json("vault", "insights")["insights"]}

    def projects(self, *args, status=0):
        return self.json("vault", "projects", *args, status=status)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def empty(home):
    return VaultBox(home / "vault")


@pytest.fixture
def vault(empty):
    """With one insight."""
    empty.add("About #docker", 3)
    assert empty.distill() == (1, 0, 0, 0)
    return empty


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("---\ntags: [A, b/c]\n---\n", "a b/c"),
        ("---\ntags:\n  - a\n  - '#b'\n  - #c\n---\n", "a b c"),
        ("---\nTags: a, b c\ntag: d\n---\n", "a b c d"),
        ("---\ntags: #a #b\ntitle: not #this\n---\n", "a b"),
        ("---\ntags: [a] # a comment\ncolor: '#fff'\n---\n", "a"),
        ("---\ntags: {a: b}\ntag: ['{{title}}', 2024]\n---\n", ""),
        ("#a at the start, #B. and **#c**\n- #d/e\n> #f", "a b c d/e f"),
        ("#日本語、#हिन्दी #Cafe\u0301 #🌱 #y2024", "café y2024 हिन्दी 日本語 🌱"),
        ("# Title #a\n\nSetext #b\n---\n", ""),
        ("`#a` and `x #b`\n\n```\n#c\n```\n\n    #d\n", ""),
        ("https://example.org/#a [x](y #b) [[Note #c]] [[#d]] C# e#f #123 &#35; \\#g", ""),
        ('Red <b style="color: #fff">x</b> %% #a\n\n#b %% $x #y$ #c', "c"),
        ("It was $5 #cheap and $6", "cheap"),
        ("| a | b |\n|---|---|\n| #a |#b|", "a b"),
    ],
)
def test_ways_of_writing_tags(text, expected):
    lines = text.split("\n")
    assert scan.tags_of(lines, frontmatter.parse(lines)) == expected.split()


def test_each_kind_of_pattern(empty):
    empty.add("---\ntype: Recipe\ntags: [soup]\n---\n#winter", 5, "Kitchen/Soups")
    empty.add("#rare", 2, "Other")
    assert empty.distill() == (5, 0, 0, 0)
    assert set(empty.confidences()) == {
        "Frequent tag: #soup",
        "Frequent tag: #winter",
        "Heavy folder: Kitchen",
        "Common note type: recipe",
        "Tag pair: #soup + #winter",
    }
    assert "entry_count: 5\n" in empty.file.read_text()
    empty.add("#rare", 5)
    empty.distill()
    assert "Growing topic: #rare" in empty.confidences()


def test_what_is_no_note_and_what_cannot_be_read(empty):
    for folder in (".obsidian", ".trash", "05 - Templates", "Forms", "Private"):
        empty.add("#hidden", 3, folder)
    note = "---\r\ntags: [seen]\r\n---\r\n"
    empty.write(
        {
            ".obsidian/templates.json": json.dumps({"folder": "Forms"}),
            ".obsidian/app.json": json.dumps({"userIgnoreFilters": ["Private/"]}),
            "a.md": codecs.BOM_UTF8 + note.encode(),
            "b.md": note.encode("utf-16"),
            "c.MD": b"caf\xe9 #seen",
            "binary.md": b"#seen \0\1",
        }
    )
    result = empty.json("vault", "insights", "--distill")
    assert [insight["observation"] for insight in result["insights"]] == ["You use #seen on 3 notes."]
    assert ["binary.md" in notice for notice in result["notices"]] == [True]


def test_three_unrelated_tags_are_three_insights(empty):
    for tag in ("go", "golang", "yoga"):
        empty.add(f"#{tag}", 3)
    assert empty.distill() == (3, 0, 0, 0)


def test_unchanged_notes_change_nothing(vault):
    before = snapshot(vault.folder)
    for _ in range(6):
        (vault.root / "n1.md").touch()
        assert vault.distill() == (0, 0, 0, 0)
    assert snapshot(vault.folder) == before
    assert len(vault.json("log")["changes"]) == 1


def test_activity_that_does_not_reinforce_decays_and_prunes(vault):
    vault.busy(4)
    assert vault.confidences() == {DOCKER: 0.3}
    vault.add()
    assert vault.distill() == (0, 0, 0, 1)
    vault.busy(45)
    assert vault.confidences() == {}
    vault.add("#docker")
    assert vault.distill() == (1, 0, 0, 0)


def test_new_evidence_reinforces_up_to_one(vault):
    for _ in range(6):
        vault.add("#docker")
        assert vault.distill() == (0, 1, 0, 0)
    assert "on 9 notes.\n- **Confidence:** 1.0 (observed 7 times" in vault.file.read_text()


def test_a_note_counts_once_whatever_happens_to_it(vault):
    first = (vault.root / "n1.md").read_text()
    vault.add("#docker")
    vault.distill()
    for files in (
        {"n1.md": None, "renamed.md": first},
        {"n2.md": None, "Moved/n2.md": "Rewritten #docker"},
        {"n3.md": "No tag"},
        {"n3.md": "Again #docker", "renamed.md": None},
        {"renamed.md": first},
    ):
        vault.write(files)
        assert vault.distill() == (0, 0, 1, 0)


@pytest.mark.parametrize("whole_file", [False, True])
def test_a_deleted_insight_does_not_return_in_any_wording(vault, whole_file):
    text = vault.file.read_text()
    vault.write({vault.file: None if whole_file else text.partition("###")[0]})
    for _ in range(2):
        vault.add("#docker", 6)
        assert vault.distill() == (0, 0, 0, 0)
    vault.write({vault.file: text})
    vault.distill()
    vault.add("#docker")
    assert vault.distill()[1] == 1


def test_the_users_words_stay_byte_for_byte(vault):
    edit(vault.file, "You use #docker on 3 notes.", "Only  at work. ")
    edit(vault.file, "0.5 (", "0.9 (")
    edit(vault.file, "# Insights\n", "# Mine\n\nA preface.\n\n```\n### Not an insight\n```\n")
    own = b"A remark, caf\xc3\xa9.\n\n## Own\n### Never tag #docker in journals\n- **Confidence:** 0.2\nNo final newline"
    before = codecs.BOM_UTF8 + (vault.file.read_bytes() + own).replace(b"\n", b"\r\n")
    vault.file.write_bytes(before)
    vault.busy(1)
    assert vault.file.read_bytes() == before
    vault.busy(16)
    after = before.replace(b"0.9 (", b"0.25 (").replace(b"entry_count: 1", b"entry_count: 2")
    assert vault.file.read_bytes() == after


def test_a_renamed_insight_is_still_the_same(vault):
    edit(vault.file, DOCKER, "Containers")
    vault.add("#docker")
    vault.distill()
    assert vault.confidences() == {"Containers": 0.6}


def test_an_unclosed_code_block_is_refused(vault):
    vault.append(vault.file, "\n```\n")
    vault.add("#yoga", 3)
    assert "never closed" in vault.json("vault", "insights", "--distill", status=1)["error"]["message"]


def test_undo_gives_the_evidence_back(vault):
    before = snapshot(vault.folder)
    vault.add("#docker #yoga", 3)
    assert vault.distill() == (2, 1, 0, 0)
    vault.distill()
    assert vault.json("log")["changes"][0]["summary"].startswith("insights: 2 new, 1 reinforced")
    vault.json("undo")
    assert snapshot(vault.folder) == before
    vault.json("purge", "--pattern", "yoga", "--force")
    assert vault.distill() == (2, 1, 0, 0)
    vault.json("undo")
    vault.json("undo")
    assert not (vault.root / ".claude").exists()
    assert vault.distill() == (3, 0, 0, 0)


def test_when_a_distillation_is_due(vault):
    def due():
        return vault.json("status")["vault"]["distillation_due"]

    vault.add(times=7)
    vault.add("#yoga", 2)
    assert due() is None
    vault.write({"n1.md": None})
    assert due() == "10 notes changed"
    vault.distill()
    vault.add("#yoga", 3)
    assert due() == "3 changed notes with #yoga"
    assert "Distillation is due" in vault.run("status").out
    vault.configure("[vault]\ndue_cluster = 4\n")
    assert due() is None


def test_only_a_confident_insight_is_surfaced_and_it_asks(vault):
    (callout,) = vault.json("vault", "insights")["callouts"]
    assert callout.startswith("> **Pattern noticed:** You use #docker")
    assert callout.endswith("?")
    vault.busy(1)
    shown = vault.run("vault", "insights").out
    assert DOCKER in shown
    assert "Pattern noticed" not in shown


def test_caps_are_said_and_a_full_file_is_stable(empty):
    for n in range(60):
        empty.add(f"#a{n} #b{n}", 3)
    empty.add(" ".join(f"#a{n} #b{n}" for n in range(60)))
    result = empty.json("vault", "insights", "--distill")
    assert result["total"] == 100
    assert "no pair" in result["notices"][0]
    assert "80 weaker patterns" in result["notices"][1]
    assert empty.distill() == (0, 0, 0, 0)


def test_firstbrains_files(empty):
    empty.add("#docker #tools", 3)
    empty.plan()
    old = (
        "---\nupdated: 2026-03-01\nentry_count: 2\n---\n\n# Insights\n\n## Thematic Patterns\n\n"
        "### Tag cluster: #tools + #docker\n- **Observation:** They co-occur\n"
        "- **Confidence:** 0.7 (observed 3 times, last seen: 2026-03-01)\n"
        "- **Observations:** 3\n- **Last seen:** 2026-03-01\n\n### Bare\n"
    )
    memory = (
        f"---\nproject: Website Relaunch\nsource: {SITE}\nstatus: active\n---\n# Project Memory: Website Relaunch\n\n"
        "## Key Decisions\n(No decisions recorded yet)\n\n## Blockers\n- Legal\n"
    )
    shed = "---\nproject: Shed\nstatus: {}\n---\n"
    empty.write({empty.file: old, empty.site: memory, empty.folder / "project-shed.md": shed.format("active")})
    empty.write({empty.folder / "archive/project-shed.md": shed.format("archived")})
    assert empty.json("status")["vault"]["projects"]["archived"] == 1
    assert empty.distill() == (2, 0, 0, 0)
    assert old.partition("## ")[2] in empty.file.read_text()
    empty.add("#docker #tools")
    empty.distill()
    assert "They co-occur\n- **Confidence:** 0.8 (observed 4 times" in empty.file.read_text()
    assert empty.confidences()["Bare"] == 0.5
    empty.projects("update", "web", "--decision", "Static pages")
    assert empty.site.read_text() == memory.replace("(No decisions recorded yet)", "- Static pages")


def test_a_memory_is_made_when_the_note_is_worked_on(empty):
    for name in ("Read", "Edited", "Idle"):
        empty.plan(path=f"{name}.md", body=name)
    empty.call("Read", file_path=str(empty.root / "Read.md"))
    empty.call("Read", file_path=str(empty.root / "Idle.md"), error="Denied")
    assert [found["file"] for found in empty.projects()["projects"]] == [None] * 3
    assert not empty.folder.exists()
    empty.plan(path="Edited.md", body="More")
    empty.plan(path="New.md")
    assert empty.projects("update")["created"] == ["Edited", "New", "Read"]
    assert empty.projects("update")["change"] is None
    empty.json("undo")
    assert len(empty.projects("update")["created"]) == 3
    (empty.folder / "project-read.md").unlink()
    assert empty.projects("update")["created"] == []
    assert empty.projects("update", "read")["created"] == ["Read"]


def test_recording_and_resolving(empty):
    empty.plan()
    given = ("--status", "blocked", "--blocker", "Waiting for DNS", "--next", "Call\n## them", "--context", "Old site")
    (found,) = empty.projects("update", "website", *given)["projects"]
    assert (found["status"], found["blockers"], found["next_actions"], found["context"]) == (
        "blocked",
        ["Waiting for DNS"],
        ["Call ## them"],
        ["Old site"],
    )
    assert empty.projects("update", "website", *given)["change"] is None
    assert empty.projects("update")["projects"][0]["status"] == "blocked"
    assert empty.projects("update", "website", "--resolve", "dns")["projects"][0]["blockers"] == []
    empty.plan("On hold")
    assert empty.projects("update")["projects"][0]["status"] == "on-hold"
    assert "## Current Status\n\non-hold\n\n## Key" in empty.site.read_text()


def test_completion_archives_and_makes_lessons_once(empty):
    empty.plan()
    empty.projects("update", "web", "--decision", "Static pages", "--decision", "Ok", "--context", "Readers use phones")
    before = snapshot(empty.folder)
    empty.plan("completed")
    assert empty.projects("update")["lessons"] == 2
    empty.json("undo")
    assert snapshot(empty.folder) == before
    assert empty.projects("update")["archived"] == ["Website Relaunch"]
    copy = (empty.folder / "archive" / empty.site.name).read_text()
    assert "status: archived" in copy
    assert copy == empty.site.read_text()
    assert list(empty.confidences().values()) == [0.6, 0.6]
    assert empty.projects("update")["change"] is empty.projects("archive", "web")["change"] is None
    assert "reopen" in empty.projects("update", "web", "--next", "More", status=1)["error"]["message"]
    empty.file.unlink()
    empty.projects("update", "web", "--status", "active", "--decision", "Add a search")
    assert empty.projects("update")["projects"][0]["status"] == "active"
    assert empty.projects("archive", "web")["lessons"] == 1
    assert (empty.folder / "archive" / empty.site.name).read_text() == copy


def test_lessons_that_begin_alike_are_told_apart(empty):
    empty.plan()
    start = "We agreed with the whole team, after a long meeting in the spring, to use"
    empty.projects("update", "web", "--decision", f"{start} tea", "--decision", f"{start} ink", "--status", "completed")
    assert len(empty.json("vault", "insights")["callouts"]) == 1
    empty.distill()
    empty.add()
    assert empty.distill() == (0, 0, 2, 0)


def test_names_that_clash_or_move(empty):
    empty.projects()
    for path in ("a/Plan.md", "b/Plan.md", "网站.md", "花园.md"):
        empty.plan(path=path, body=path)
    assert len({found["file"] for found in empty.projects("update")["projects"]}) == 4
    assert "a/Plan.md, b/Plan.md" in empty.projects("archive", "Plan", status=2)["error"]["message"]
    empty.projects("update", "网站", "--decision", "静态页面")
    (empty.root / "网站.md").rename(empty.root / "b/Site.md")
    assert empty.projects("update")["created"] == []
    assert empty.projects("list", "Site")["projects"][0]["decisions"] == ["静态页面"]


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["update", "nope"], 'no project "nope"'),
        (["update", ""], "no project"),
        (["update", "--next", "x"], "Name the project"),
        (["update", "web", "--decision", " "], "no text"),
        (["update", "web", "--resolve", "x"], "no blocker or next action"),
    ],
)
def test_wrong_input(empty, args, named):
    empty.plan()
    assert named in empty.projects(*args, status=2)["error"]["message"]
    assert not empty.folder.exists()


def test_no_secret_is_written(empty):
    token, password = f"ghp_{secrets.token_hex(18)}", made_up_password()
    empty.projects()
    empty.add(f"---\ntags: [ok, {token}]\ntype: {token}\n---\n#{token}", 5, token)
    empty.plan(status=token, path=f"Site {token}.md")
    shown = empty.run("vault", "insights", "--distill").out + empty.run("vault", "projects", "update").out
    shown += empty.run("vault", "projects", "update", "site", "--decision", f"Log in with password={password}").out
    shown += empty.run("vault", "projects", "archive", "site").out + empty.run("status", "--json").out
    written = b"".join(p.name.encode() + p.read_bytes() for p in empty.folder.rglob("*.md"))
    everything = written + shown.encode() + empty.stored_bytes()
    assert token[4:].encode() not in everything
    assert password.encode() not in everything
    assert [title for title in empty.confidences() if "#" in title] == ["Frequent tag: #ok"]


def test_a_secret_typed_into_a_memory_spreads_no_further(empty):
    password = made_up_password()
    empty.plan()
    empty.projects("update", "web", "--decision", "Log in with it")
    edit(empty.site, "with it", f"with password={password}")
    assert empty.projects("archive", "web")["lessons"] == 1
    assert [path for path in empty.folder.rglob("*.md") if password in path.read_text()] == [empty.site]


def test_the_four_layers(empty):
    empty.add("#docker", 3)
    empty.plan()
    empty.write({"MEMORY.md": "line\n" * 50, empty.folder / "garden.md": "Topic"})
    assert empty.json("status")["vault"] is None
    empty.distill()
    empty.projects("update", "web")
    layers = empty.json("status")["vault"]
    assert layers["working"]["topic_files"] == [str(empty.folder / "garden.md")]
    assert (layers["insights"]["count"], layers["projects"]["active"][0]["name"]) == (1, "Website Relaunch")
    assert "over 50 lines" not in empty.run("status").out
    empty.append(empty.root / "MEMORY.md", "one more\n")
    assert "over 50 lines" in empty.run("status").out


def test_nothing_appears_unasked(shop, home):
    before = snapshot(shop.root)
    shop.json("vault", "insights")
    assert shop.json("status")["vault"] is None
    assert snapshot(shop.root) == before
    assert "is not a vault" in Sandbox(home).json("vault", "insights", "--distill", status=2)["error"]["message"]


def test_the_root_of_a_vault_inside_a_repo(home):
    repo = project(home / "repo")
    box = VaultBox(repo.root / "notes")
    box.add("#docker", 3, "deep")
    Sandbox(box.root / "deep").json("vault", "insights", "--distill")
    assert box.file.exists()
    repo.json("undo")
    assert not box.file.exists()


def test_a_draft_takes_only_a_vaults_own_files(vault):
    found, text = Project(vault.root), TextFile("x")
    with pytest.raises(Refused):
        Draft(found).write(vault.site, text)
    draft = Draft(found, vault.root)
    for name in ("other.md", "archive/insights.md", "project-a/b.md", "../settings.json", "../../n1.md"):
        with pytest.raises(Refused):
            draft.write(vault.folder / name, text)
    with pytest.raises(Refused):
        draft.write(vault.file, None)
    draft.write(vault.site, text)
    assert [step.path for step in draft.steps()] == [vault.site]


def test_a_link_leads_no_write_out_of_the_vault(empty, home):
    (home / "elsewhere").mkdir()
    (empty.root / ".claude").symlink_to(home / "elsewhere")
    empty.add("#docker", 3)
    empty.json("vault", "insights", "--distill", status=1)
    assert snapshot(home / "elsewhere") == {}
