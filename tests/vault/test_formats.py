"""Editing memory files by line, whoever wrote them."""

import codecs

from support.vault import SITE, edit


def test_the_users_words_stay_byte_for_byte(vault):
    edit(vault.file, "You use #docker on 3 notes.", "Only  at work. ")
    edit(vault.file, "0.5 (", "0.9 (")
    edit(vault.file, "# Insights\n", "# Mine\n\nA preface.\n\n```\n### Not an insight\n```\n")
    own = (
        b"A remark, caf\xc3\xa9.\n\n## Own\n### Never tag #docker in journals\n- **Confidence:** 0.2\nNo final newline"
    )
    before = codecs.BOM_UTF8 + (vault.file.read_bytes() + own).replace(b"\n", b"\r\n")
    vault.file.write_bytes(before)
    vault.distill_unrelated_notes(1)
    assert vault.file.read_bytes() == before
    vault.distill_unrelated_notes(16)
    after = before.replace(b"0.9 (", b"0.25 (").replace(b"entry_count: 1", b"entry_count: 2")
    assert vault.file.read_bytes() == after


def test_an_unclosed_code_block_is_refused(vault):
    vault.append(vault.file, "\n```\n")
    vault.add("#yoga", 3)
    assert "never closed" in vault.json("vault", "insights", "--distill", status=1)["error"]["message"]


def test_files_written_by_firstbrain_are_adopted(empty):
    empty.add("#docker #tools", 3)
    empty.write_project()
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
