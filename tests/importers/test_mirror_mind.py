"""Importing Mirror Mind's database."""

import json

from support.other_tools import insert, left_out, memory, mirror, texts


def test_mirror_keeps_journey_layer_and_state(shop, home):
    with mirror(home) as db:
        memory(
            db, "I put off hard talks.", id="a1", title="Avoiding conflict", layer="shadow", readiness_state="candidate"
        )
        memory(db, "An old half.", readiness_state="integrated")
        memory(db, "Prices are in cents.", title="[merged] Money units", context="a1, b2")
        memory(db, "The novel has three parts.", id="n1", journey="novel")
        memory(db, "Sleep matters.", journey=None)
        insert(db, "identity", layer="self", key="soul", content="# Soul\n\nI value candour.")
        insert(db, "identity", layer="journey", key="novel", content="A book about whales.")
        for status, ids, text in (
            ("pending", '["a1"]', "Name a conflict early."),
            ("pending", '["n1"]', "Write daily."),
            ("rejected", '["a1"]', "Hide."),
        ):
            insert(db, "consolidations", action="identity_update", proposal=text, source_memory_ids=ids, status=status)
    assert "novel (3), none (1)" in shop.run("import").out
    shop.json("import", "--accept")
    assert shop.facts() == ["avoiding-conflict", "money-units", "name-conflict-early", "self-soul"]
    kept = (shop.memory / "avoiding-conflict.md").read_text()
    assert all(line in kept for line in ("journey: shop", "layer: shadow", "state: candidate", "2026-03-04"))
    assert "(self-soul.md) — I value candour. (unverified)" in shop.index.read_text()
    shop.json("import", "--journey", "none")
    assert texts(shop) == ["Sleep matters."]


def test_several_users_of_mirror_are_not_mixed(shop, home):
    for user in ("ana", "ben"):
        with mirror(home, user) as db:
            memory(db, f"This is what {user} thinks.")
    assert "several users" in shop.run("import").err
    shop.json("import", home / ".mirror-minds/ben")
    assert texts(shop) == ["This is what ben thinks."]


def test_a_long_identity_comes_in_parts(shop, home):
    paragraphs = [f"Principle {n} holds. " + f"It has reason{n} behind it. " * 40 for n in range(12)]
    with mirror(home) as db:
        insert(db, "identity", layer="ego", key="behavior", content="\n\n".join(paragraphs))
    shop.json("import")
    shop.json("import", "--accept")
    assert shop.facts() == ["ego-behavior", "ego-behavior-2"]
    assert "Principle 11 holds" in (shop.memory / "ego-behavior-2.md").read_text()


def test_a_journey_is_found_by_its_folder_and_what_is_left_out_is_named(shop, home):
    greeting = "# About The User\n\nYou are speaking with Ana Lima. Address them by their first name.\n"
    with mirror(home) as db:
        for key, folder in (("relaunch", shop.root / "src"), ("shop", home)):
            metadata = json.dumps({"project_path": str(folder)})
            insert(db, "identity", layer="journey", key=key, content=f"The {key} journey.", metadata=metadata)
            insert(db, "tasks", id=key, journey=key, title="Call the bank")
            insert(db, "conversations", id=key, journey=key, title="Kick-off")
        memory(db, "Prices are in cents.", journey="relaunch", tags='["money"]')
        memory(db, "The other shop sells tea.")
        insert(db, "identity", layer="user", key="identity", content=greeting, metadata="[")
        insert(db, "identity", layer="self", key="soul", content=f"{greeting}\n## Added\n\nI value candour.")
    assert left_out(shop.json("import")) == {
        "templates that came with Mirror Mind": 1,
        "the tags of memories that do come in": 1,
        "tasks, which are no facts": 1,
        "conversations, which are no facts": 1,
        "of other journeys, or of none": 2,
    }
    assert texts(shop) == ["I value candour.", "Prices are in cents.", "The relaunch journey."]
