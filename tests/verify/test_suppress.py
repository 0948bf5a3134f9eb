"""Which kinds an ignore comment silences."""

from pathlib import Path

import pytest
from support.sandbox import made_up_password

from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile
from dreamcheck.verify.findings import KIND_TITLES, Finding
from dreamcheck.verify.suppress import without_ignored


def silenced(comment):
    note = Note.parse(Path("note.md"), TextFile(f"Text. {comment}\n"), 0)
    findings = [Finding.at(kind, note.path, 1, "Text", "") for kind in KIND_TITLES]
    return set(KIND_TITLES) - {finding.kind for finding in without_ignored(findings, [note])}


@pytest.mark.parametrize("kind", KIND_TITLES)
def test_a_named_kind_is_the_only_one_silenced(kind):
    for extent in ("", "-file", "-start"):
        assert silenced(f"<!-- dreamcheck: ignore{extent} {kind} -->") == {kind}
    assert silenced(f"# dreamcheck: ignore {kind} because it is on purpose") == {kind}


@pytest.mark.parametrize(
    ("remark", "kinds"),
    [
        (" unused, duplicate stale_path", {"unused", "duplicate", "stale_path"}),
        (": unused", {"unused"}),
        ("[stale_path]", {"stale_path"}),
        (" Duplicates", {"duplicate"}),
        (" stale_path -- it holds no secret", {"stale_path"}),
        (" stale_pth, unused", {"unused"}),
        (" secrets are made up", {"secret"}),
    ],
)
def test_ways_to_name_kinds(remark, kinds):
    assert silenced(f"<!-- dreamcheck: ignore{remark} -->") == kinds


@pytest.mark.parametrize(
    "word", ["secert", "unusd", "duplicat", "dupe", "stale", "stale-path", "stale_file", "orphan", "contradicton here"]
)
def test_a_mistyped_kind_silences_nothing(word):
    assert silenced(f"<!-- dreamcheck: ignore {word} -->") == set()


@pytest.mark.parametrize(
    "remark",
    [
        "",
        " this is a made-up key",
        " used by CI only",
        " documented elsewhere",
        ": unused since May",
        " OLD_NAME is gone",
        " -- old_name is gone",
        " (see the ticket)",
    ],
)
def test_a_reason_in_free_text_silences_everything(remark):
    assert silenced(f"<!-- dreamcheck: ignore{remark} --> unused") == set(KIND_TITLES)


def test_one_unknown_word_may_be_a_reason_but_never_silences_a_secret():
    assert silenced("<!-- dreamcheck: ignore legacy -->") == set(KIND_TITLES) - {"secret"}


def test_check_reports_a_secret_beside_a_comment_for_another_kind(shop):
    shop.write({"CLAUDE.md": f"The password is {made_up_password()} <!-- dreamcheck: ignore unused -->\n"})
    assert [finding["kind"] for finding in shop.findings()] == ["secret"]
