"""What the vault commands may write: no secret, and no file outside the vault's memory."""

import secrets

import pytest
from support.sandbox import Sandbox, made_up_password, snapshot
from support.vault import edit

from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Refused
from dreamcheck.project import Project
from dreamcheck.textfile import TextFile


def test_no_secret_is_written(empty):
    token, password = f"ghp_{secrets.token_hex(18)}", made_up_password()
    empty.projects()
    empty.add(f"---\ntags: [ok, {token}]\ntype: {token}\n---\n#{token}", 5, token)
    empty.write_project(status=token, path=f"Site {token}.md")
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
    empty.write_project()
    empty.projects("update", "web", "--decision", "Log in with it")
    edit(empty.site, "with it", f"with password={password}")
    assert empty.projects("archive", "web")["lessons"] == 1
    assert [path for path in empty.folder.rglob("*.md") if password in path.read_text()] == [empty.site]


def test_listing_creates_no_file_and_the_home_folder_is_refused(shop, home):
    before = snapshot(shop.root)
    shop.json("vault", "insights")
    assert shop.json("status")["vault"] is None
    assert snapshot(shop.root) == before
    assert "is not a vault" in Sandbox(home).json("vault", "insights", "--distill", status=2)["error"]["message"]


def test_a_draft_takes_only_a_vaults_own_files(vault):
    owner, text = Project(vault.root), TextFile("x")
    with pytest.raises(Refused):
        Draft(owner).write(vault.site, text)
    draft = Draft(owner, vault.root)
    for name in ("other.md", "archive/insights.md", "project-a/b.md", "../settings.json", "../../n1.md"):
        with pytest.raises(Refused):
            draft.write(vault.folder / name, text)
    with pytest.raises(Refused):
        draft.write(vault.file, None)
    draft.write(vault.site, text)
    assert [step.path for step in draft.steps()] == [vault.site]


def test_a_symlink_cannot_redirect_a_write_out_of_the_vault(empty, home):
    (home / "elsewhere").mkdir()
    (empty.root / ".claude").symlink_to(home / "elsewhere")
    empty.add("#docker", 3)
    empty.json("vault", "insights", "--distill", status=1)
    assert snapshot(home / "elsewhere") == {}
