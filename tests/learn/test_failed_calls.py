"""A failed tool call is paired with what fixed it."""

from support.sessions import signals


def test_a_fix_that_arrives_after_the_failure_was_read(shop):
    shop.call("Bash", command="pytest -q", error="Exit code 127\npytest: command not found")
    assert signals(shop, "error") == ["`pytest -q` failed: pytest: command not found"]
    shop.call("Bash", command="git status")
    shop.call("Bash", command="uv run pytest -q")
    assert signals(shop, "error") == ["`pytest -q` failed: pytest: command not found\nThen `uv run pytest -q` worked."]


def test_another_task_that_passes_is_no_fix(shop):
    shop.call("Bash", command="npm run lint", error="Exit code 1\nerror: unused import")
    shop.call("Bash", command="npm run test")
    shop.call("Edit", file_path="/w/a.ts")
    shop.call("Bash", command="npm run lint")
    assert signals(shop, "error") == ["`npm run lint` failed: error: unused import\nIt passed after edits to a.ts."]
