"""Finding a vault's root, notes and tags, and telling when a distillation is due."""

import codecs
import json

import pytest
from support.sandbox import Sandbox, project
from support.vault import VaultBox

from dreamcheck.notes import frontmatter
from dreamcheck.vault import scan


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


def test_excluded_and_unreadable_files_are_not_counted(empty):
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


def test_the_root_of_a_vault_inside_a_repo(home):
    repo = project(home / "repo")
    box = VaultBox(repo.root / "notes")
    box.add("#docker", 3, "deep")
    Sandbox(box.root / "deep").json("vault", "insights", "--distill")
    assert box.file.exists()
    repo.json("undo")
    assert not box.file.exists()


@pytest.mark.parametrize("settings", ["{", "[]", "[" * 100_000], ids=["cut", "list", "deep"])
def test_damaged_obsidian_settings_are_a_notice(empty, settings):
    empty.write({".obsidian/app.json": settings})
    (notice,) = empty.json("vault", "insights")["notices"]
    assert notice.endswith("app.json: is not a JSON object")


@pytest.mark.parametrize(
    "field",
    [
        'categories:\n  - "[[{}]]"\n  - "[[Other]]"\ntype: []',
        "category: [[{}]]",
        'type: ["[[Lists/{}|x]]", UI]',
        "Type: {}",
    ],
)
def test_notes_may_be_classified_by_linked_properties(empty, field):
    empty.add(f"---\n{field.format('Books')}\n---", 3)
    empty.write({"Theme.md": f'---\n{field.format("Projects")}\nstatus:\n  - "[[On hold]]"\n---\n'})
    empty.distill()
    assert "Common note type: books" in empty.confidences()
    empty.projects("update", "Theme", "--decision", "Ship it dark")
    assert "status: on-hold" in (empty.folder / "project-theme.md").read_text()
