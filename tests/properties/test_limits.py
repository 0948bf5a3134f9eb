"""Input over a limit is named and passed over, in a process with too little memory or processor time to take it in."""

import os
import sys

import pytest
from support.sandbox import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")

CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""
DEEP = "[" * 200_000 + "]" * 200_000
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(12))


def huge(path, size=2**31):
    os.truncate(write(path, b""), size)  # Sparse, so it takes no room.


def capped(box, *command):
    done = box.spawn(*command, "--json", prelude=CAPS)
    assert done.status in (0, 1, 2), done
    return done.json


def test_huge_notes_and_settings_of_the_client(shop):
    paths = [shop.memory / "big.md", shop.root / "CLAUDE.md", shop.root / ".claude/settings.json"]
    for path in paths:
        huge(path)
    shop.say("Never push to main.")
    notices = capped(shop, "dream", "--yes")["notices"]
    assert all(any(str(path) in line and "limits.note_bytes" in line for line in notices) for path in paths)
    assert shop.facts() == ["big", "never-push-main"]


def test_too_many_facts(shop):
    first = shop.fact("0", "Text.", indexed=False)
    for number in range(1, 50_002):
        os.link(first, f"{shop.memory}/{number}.md")
    assert "more than 50,000 facts (limits.facts)" in capped(shop, "status")["error"]["message"]


def test_transcript_lines_that_are_too_long_or_too_deep(shop):
    huge(shop.sessions / "s1.jsonl", 2**29)
    deeper = "[" * 2_000_000 + "]" * 2_000_000  # Python 3.14 goes as deep as the stack lets it.
    shop.append(shop.sessions / "s1.jsonl", f'\n{{"type": "user", "x": {deeper}}}\n')
    shop.say("Never push to main.")
    result = capped(shop, "extract")
    assert [candidate["text"] for candidate in result["candidates"]] == ["Never push to main."]
    assert all(part in str(result["notices"]) for part in ("1 line over 64,000,000 bytes", "1 line that could not"))


def test_headers_that_nest_or_multiply(shop):
    write(shop.memory / "deep.md", f"---\nname: {DEEP}\n---\n")
    write(shop.root / ".cursor/rules/many.mdc", f"---\n{ALIASES}globs: src/**\nalwaysApply: *a12\n---\nText.\n")
    shop.commit("Tasks", {"Taskfile.yml": f"{ALIASES}tasks:\n  t:\n    aliases: *a12\n", "CLAUDE.md": "Run `task x`."})
    assert sorted(f["message"] for f in capped(shop, "check")["findings"] if f["kind"] == "bad_frontmatter") == [
        "the frontmatter nests more than 100 deep",
        "the frontmatter's aliases stand for more than 100,000 values",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "over the limit"),
        (f"a{'.a' * 50_000} = 1", "nests more than 100"),
        (f"a = {DEEP}", "recursion"),
        (f"a = {'9' * 5000}", "digits"),
    ],
    ids=["huge", "dotted", "deep", "number"],
)
def test_a_repos_settings(shop, text, cause):
    path = shop.root / ".dreamcheck.toml"
    write(path, text) if text else huge(path)
    error = capped(shop, "status")["error"]
    assert (error["kind"], str(path) in error["message"], cause in error["message"]) == ("input", True, True)


def test_long_runs_of_one_thing_do_not_stall_a_check(shop):
    size = 200_000
    files = {
        "package.json": "/* " * size,
        "composer.json": '\\"' * size,
        "Gemfile": "\n" * size,
        "justfile": "a" * size,
        "pyproject.toml": f"a{'.a' * size} = 1",
        "CLAUDE.md": f"We use `react` 18. Run `just x` and `src/app.py`.\n\n[a]({' ' * size}x\n\n{'word' * size}\n",
        "AGENTS.md": f"```sh\nmake x{'[a](' * 15_000}\n```\n",
    }
    shop.commit("Add", files)
    shop.move("src/app.py", "src/main.py")
    assert "src/app.py" in [finding["text"] for finding in capped(shop, "check")["findings"]]


def test_a_date_at_the_end_of_time_is_no_date(shop):
    write(shop.memory / "far.md", "---\ntype: feedback\nmodified: 9999-12-31T23:59:59-05:00\n---\nBe kind.\n")
    assert shop.json("why", "far")["written"] < "3000"


@pytest.mark.parametrize(("depth", "is_read"), [(100, True), (101, False)])
def test_json_nests_a_hundred_deep(shop, depth, is_read):
    write(shop.memory / ".consolidation-state.json", '{"a":' * depth + "1" + "}" * depth)
    assert any("nests too deep" in notice for notice in shop.json("status")["notices"]) != is_read


def test_a_line_that_is_repeated_many_times_is_one_finding(shop):
    shop.write({"CLAUDE.md": "- Always sign commits.\n" * 3000})
    assert shop.flagged() == [("duplicate", "Always sign commits.")]
