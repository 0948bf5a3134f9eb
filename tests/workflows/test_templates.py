"""Reducing a command line to templates."""

import pytest
from hypothesis import given, strategies

from dreamcheck.repo import shell
from dreamcheck.workflows import templates


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pytest -q tests/test_a.py -k login 2>&1 | tail -5", [["pytest -k"]]),
        ("cd /a/b && FOO=1 timeout 60 .venv/bin/pytest tests/", [["pytest"]]),
        ("uv run --frozen python -m pytest -x", [["uv run python -m pytest -x"]]),
        ("python3 scripts/gen.py --out a.json", [["python3 scripts/gen.py --out"]]),
        ("pnpm -r build; pnpm -r test\nmake -C docs html", [["pnpm build -r", "pnpm test -r", "make html"]]),
        ("git fetch origin && git status && git rebase origin/main", [["git fetch", "git rebase"]]),
        ("make a || make b", [["make a"], ["make b"]]),
        ("for f in *.tf; do terraform fmt $f; done", [["terraform fmt"]]),
        ("tool a b c d --one --two --three", [["tool a b c --one"]]),
        ("unknown-db -phunter --host db", [["unknown-db --host"]]),
        ("echo 'make a && make b' $(make c)", []),
        ("cat > x.sh <<'EOF'\nmake a\nEOF", []),
        ("python -c 'print(1)'; docker ps; gh pr view 3; cargo --version", []),
        ("dreamcheck dream; uvx dreamcheck check; python -m dreamcheck; /x/bin/dreamcheck log; uv run dreamcheck", []),
        ("make a && make b && mak\n[…]\ne c", [["make a", "make b"]]),
    ],
)
def test_a_template_keeps_the_job_and_drops_what_varies(line, expected):
    assert templates.from_line(line) == expected


@given(
    strategies.lists(strategies.sampled_from([*"&|;\n'\"`$(){}<>#=\0é ", "&&", "git", "uv run", "sudo", "-u", " a"]))
)
def test_any_text_gives_templates_that_can_be_stored(pieces):
    result = [template for run in templates.from_line("".join(pieces)) for template in run]
    assert all(template and template.isprintable() for template in result)


@pytest.mark.parametrize("line", ["make a && go test -tags=x ./...", "A=1 make a", "npm run a:b --to @x/y,z"])
def test_a_plain_line_reads_as_the_parser_reads_it(line):
    assert shell.command_sequences(line) == shell.command_sequences(f"{line} # for the parser")
