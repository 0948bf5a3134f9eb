from pathlib import Path

from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile


def statements(text):
    return Note.parse(Path("note.md"), TextFile(text), 0).statements


def test_each_kind_of_statement_keeps_its_lines():
    found = statements(
        "---\ndescription: How it runs\n---\n# Run\n\nIt starts. It then\nwaits.\n\n| Key | Value |\n|---|---|\n"
        "| port | 80 |\n\n```sh\nmake run\n\nmake stop\n```\n\n```python\nrun()\nstop()\n```\n"
    )
    assert [(s.kind, s.line, s.end_line, s.joined) for s in found] == [
        ("description", 2, 2, "How it runs"),
        ("heading", 4, 4, "Run"),
        ("sentence", 6, 6, "It starts."),
        ("sentence", 6, 7, "It then waits."),
        ("row", 9, 9, "| Key | Value |"),
        ("row", 11, 11, "| port | 80 |"),
        ("line", 14, 14, "make run"),
        ("line", 16, 16, "make stop"),
        ("sample", 20, 21, "run() stop()"),
    ]
    assert found[5].heading == "Run"
    assert found[5].parents == ("| Key | Value |",)


def test_a_statement_knows_what_it_continues():
    found = statements(
        "Still to do:\n- Sync\n  - Retry\n- Export\n\nDone.\n\n```\nsrc/\n├── a/\n│   └── b.py\n└── c.py\n```\n"
    )
    assert {s.text: s.parents for s in found} == {
        "Still to do:": (),
        "Sync": ("Still to do:",),
        "Retry": ("Still to do:", "Sync"),
        "Export": ("Still to do:",),
        "Done.": (),
        "src/": (),
        "├── a/": ("src/",),
        "│   └── b.py": ("src/", "a/"),
        "└── c.py": ("src/",),
    }


def test_the_number_of_a_title_is_no_sentence():
    assert [s.text for s in statements("**1. Billing** is in `pay/`. It is new.")] == [
        "**1. Billing** is in `pay/`.",
        "It is new.",
    ]


def test_sentences_end_in_any_script_and_at_a_label_but_not_inside_a_link():
    found = statements("起動する。停止する。\n\n**Port**: 80\n**Host:** local\n\nSee [Step 1. Begin](a.md) first.\n")
    assert [(s.line, s.text) for s in found] == [
        (1, "起動する。"),
        (1, "停止する。"),
        (3, "**Port**: 80"),
        (4, "**Host:** local"),
        (6, "See [Step 1. Begin](a.md) first."),
    ]
