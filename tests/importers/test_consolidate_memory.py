"""Importing consolidate-memory's stores, domains and cycle logs."""

import json
import re

import pytest
from support.other_tools import THEN, canonical, enrol, insert, left_out, registry, texts
from support.sandbox import made_up_password, snapshot, write


def test_our_own_store_is_nothing_to_import(shop):
    shop.json("dream")
    assert "Found nothing to import" in shop.run("import").out


def test_a_store_of_the_first_generation_works_in_place(shop):
    shop.fact("cents", "Prices are stored in cents.")
    write(shop.memory / ".consolidation-state.json", "{}")
    before = snapshot(shop.memory)
    assert "works in place, with its 1 fact" in shop.run("import").out
    assert (texts(shop), snapshot(shop.memory)) == ([], before)


def test_a_store_under_an_early_folder_name_is_brought_over(shop, home):
    shop.root = shop.root.rename(home / "my_shop.v2")
    old = shop.config / "projects" / re.sub(r"[^\w.]", "-", str(shop.root)) / "memory"
    write(old / "cents.md", "---\nname: cents\nscope: user-global\n  projects: [x]\ntype: feedback\n---\nUse cents.\n")
    write(old / "copy.md", "---\n# global_ref: copy\nname: copy\n---\nA shared thing.\n")
    assert sum(left_out(shop.json("import")).values()) == 1
    assert texts(shop) == ["Use cents."]


def test_the_store_of_another_project_is_refused(shop, home):
    write(home / "other/memory/a.md", "---\nname: a\n---\nThe garden has beds.\n")
    write(home / "other/memory/.consolidation-state.json", json.dumps({"project_path": str(home / "other")}))
    assert "import it there" in shop.run("import", home / "other/memory").err
    assert texts(shop) == []


def test_domain_sensitivity_status_and_stacks_are_respected(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    canonical(shop, "client", "The client is a bank.", sensitivity="confidential")
    canonical(shop, "py", "Python code gets type hints.", scope="stack-general", applies_any="[python]")
    canonical(shop, "rust", "LEAK one.", scope="stack-general", applies_any="[rust]")
    canonical(shop, "nopy", "LEAK two.", applies_exclude="[python]")
    canonical(shop, "diary", "LEAK three.", folder="personal")
    canonical(shop, "misfiled", "LEAK four.", domain="personal")
    canonical(shop, "vault", "LEAK five.", sensitivity="secret")
    canonical(shop, "odd", "LEAK six.", sensitivity="restricted")
    canonical(shop, "raised", "LEAK seven.")
    canonical(shop, "newer", "LEAK eight.", schema_version=4)
    for status in ("superseded", "tombstoned", "expired"):
        canonical(shop, status, f"Once {status}, never again.", status=status)
    canonical(shop, "deleted", "Deploys happen on Fridays.")
    with registry(shop) as db:
        enrol(db, shop)
        insert(db, "facts", fact_id="f_raised", stem="raised", domain_id="work", status="active", sensitivity="secret")
        insert(db, "tombstones", fact_id="f_deleted", stem="deleted", domain_id="work")
    result = shop.json("import", "--domain", "personal")
    assert texts(shop) == ["Python code gets type hints.", "Reviews take two people.", "The client is a bank."]
    assert "has format 4" in " ".join(result["notices"])
    shop.json("import", "--accept")
    assert b"LEAK" not in shop.stored_bytes()
    kept = (shop.memory / "client.md").read_text()
    assert all(line in kept for line in ("sensitivity: confidential", "domain: work", "scope: project-local"))
    assert not (shop.config / "memory").exists()


def test_a_project_in_no_domain_gets_nothing_until_one_is_named(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    assert "--domain chooses one of: work" in shop.run("import").out
    assert texts(shop) == []
    shop.json("import", shop.config / "consolidate-memory/domains", "--domain", "work")
    assert texts(shop) == ["Reviews take two people."]


def test_no_domain_is_read_while_the_registry_is_damaged(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    write(shop.config / "plugins/data/consolidate-memory/control.sqlite", "no database" * 100)
    assert "no domain is read" in shop.run("import", "--domain", "work").err
    assert texts(shop) == []


def test_what_was_deleted_does_not_come_back_from_a_copy(shop):
    header = "---\nname: {0}\ndescription: On {0}\nscope: user-global\n{1}---\n\n{2}\n"
    mark = "canonical_domain: work\nmetadata:\n  global_ref: {}\n"
    for name, body in (("fridays", "Deploys happen on Fridays."), ("reviews", "Reviews take two people.")):
        canonical(shop, name, body, status="tombstoned" if name == "fridays" else "active")
        write(shop.memory / f"{name}.md", header.format(name, mark.format(name), body))
    write(shop.memory / "gone.md", header.format("gone", "status: expired\n", "The freeze is on."))
    write(shop.config / "memory/fridays.md", header.format("fridays", "", "Deploys happen on Fridays."))
    with registry(shop) as db:
        enrol(db, shop)
    shop.json("import")
    assert len(shop.json("import", "--accept")["decided"]) == 3
    assert shop.json("pull")["pulled"] == []
    assert shop.json("gc")["orphans"] == []
    assert shop.facts() == ["reviews"]


def test_cycle_logs_come_once_and_before_our_own(shop):
    secret = made_up_password()
    shop.say("Always run make check before committing.")
    ours = shop.json("dream", "--yes")["cycle_id"]
    record = {"marker": {"commit": "abc", "timestamp": THEN}, "entries": [{"reason": f"password={secret}"}]}
    ops = shop.config / "plugins/data/consolidate-memory/ops"
    write(ops / "p_1/.consolidation-log.jsonl", f"{json.dumps(record)}\n{{broken\n")
    write(ops / shop.sessions.name / ".consolidation-log.jsonl", json.dumps(record))
    write(ops / "p_2/.consolidation-log.jsonl", json.dumps({"project": "elsewhere"}))
    with registry(shop) as db:
        enrol(db, shop)
    for args, expected in ((["--dry-run"], 1), ([], 1), ([], 0)):
        result = shop.json("import", *args)
        assert sum(source["cycles"] for source in result["sources"]) == expected
        assert "jsonl:2: is not a cycle record" in " ".join(result["notices"])
    first, last = map(json.loads, (shop.memory / ".consolidation-log.jsonl").read_text().splitlines())
    assert (first["marker"]["commit"], last["cycle_id"]) == ("abc", ours)
    assert secret.encode() not in shop.stored_bytes()


def test_a_stack_is_matched_in_any_spelling_as_pull_matches_it(shop):
    shop.commit("Add a dependency", {"requirements.txt": "flask-login\n"})
    canonical(shop, "login", "Sessions last a day.", scope="stack-general", applies_all="[Flask_Login]")
    canonical(shop, "local", "Only one project cares.", scope="project-local", applies_any="[python]")
    shop.json("import", "--domain", "work")
    assert texts(shop) == ["Sessions last a day."]


def test_an_imported_fact_brings_no_guard(shop):
    with registry(shop) as db:
        enrol(db, shop)
    canonical(shop, "force", "Never force-push.", guard="g0123456789ab", before_command="[git push --force]")
    shop.json("import")
    shop.json("import", "--accept")
    assert ("guard" in (shop.memory / "force.md").read_text(), shop.sql("SELECT * FROM guards")) == (False, [])


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_fact_with_recipients_comes_only_to_a_member_of_its_group(shop, has_groups):
    with registry(shop) as db:
        enrol(db, shop)
        insert(db, "holders", fact_id="f_theirs", project_id="p_1")
        if has_groups:
            db.executescript("CREATE TABLE groups (group_id, name, domain_id, created_at)")
            db.executescript("CREATE TABLE group_members (group_id, project_id)")
            for name, member, year in (("client-a", "p_2", 2025), ("client-b", "p_1", 2025), ("anew", "p_1", 2026)):
                insert(db, "groups", group_id=f"g_{name}", name=name, created_at=f"{year}-06-01T00:00:00Z")
                insert(db, "group_members", group_id=f"g_{name}", project_id=member)
    written = {"content_modified": "2026-03-04T05:06:07Z"}
    canonical(shop, "theirs", "Invoices go out monthly.", recipients="[client-a]", **written)
    canonical(shop, "ours", "Releases need a ticket.", recipients="[client-a, client-b]", **written)
    canonical(shop, "older", "Backups run at night.", recipients="[anew]", **written)
    assert left_out(shop.json("import")) == {"for groups that this project is not in": 3 - has_groups}
    assert texts(shop) == ["Releases need a ticket."] * has_groups
