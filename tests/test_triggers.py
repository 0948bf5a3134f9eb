"""Which commands and paths a fact's triggers match."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dreamcheck import triggers


def runs(line, wanted="git push --force"):
    return triggers.runs(triggers.commands_in(line), wanted)


@pytest.mark.parametrize(
    "line",
    [
        "git push --force",
        "git push origin main --force",
        "git  push '--force'",
        "make test && git push --force; echo done",
        "false || git push --force 2>&1 | tail",
        "cd web\ngit push \\\n  --force",
        "(git push --force)",
        "out=$(git push --force)",
        'echo "it\'s time" && git push --force',
        "if true; then git push --force; fi",
        "git -C web push --force",
        "git -c a=b --no-pager push --force",
        "GIT_TRACE=1 timeout 60 /usr/bin/git push --force",
        "sudo -u deploy git push --force",
        "env -u CI command git push --force",
        "cat <<EOF\ntext\nEOF\ngit push --force",
        "git commit -m \"$(cat <<'EOF'\nSay \"it's done\nEOF\n)\" && git push --force",
        "echo a#b; git push --force",
    ],
)
def test_a_command_that_leads_matches(line):
    assert runs(line)


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "git push --force-with-lease",
        "git stash push --force",
        "git push && rm --force x",
        "git log --grep push --force",
        "git --no-pager log push --force",
        "echo git push --force",
        "legit push --force",
        'git commit -m "git push --force"',
        "echo 'a; git push --force'",
        'echo "a \\" && git push --force"',
        'git push -o "not --force"',
        "ls # then; git push --force",
        "git push > --force",
        "cat <<'EOF' > notes.md\ngit push --force\nEOF",
        "echo 'never closed; git push --force",
    ],
)
def test_anything_else_does_not(line):
    assert not runs(line)


@pytest.mark.parametrize(
    ("wanted", "line", "matches"),
    [
        ("rm -rf", "rm -fr build", True),
        ("rm -rf", "rm -r -f build", True),
        ("rm -rf", "rm -r build", False),
        ("make deploy ENV=prod", "make ENV=prod deploy", True),
        ("make deploy ENV=prod", "ENV=prod make deploy", True),
        ("make deploy ENV=prod", "make deploy ENV=dev", False),
        ("make fw", "make fw-clean", False),
        ("make deploy", "make build deploy", True),
        ("./scripts/deploy.sh", "bash -e scripts/deploy.sh", True),
        ("prisma migrate reset", "npx -y prisma migrate reset", True),
        ("prisma migrate reset", "pnpm exec prisma migrate reset", True),
        ("alembic downgrade", "uv run alembic downgrade -1", True),
        ("pytest", "python3 -m pytest tests", True),
        ("pytest", "uv add pytest", False),
        ("npx prisma", "prisma migrate", False),
        ("git push", 'bash -c "git push"', False),
        ("./deploy.sh", "scripts/deploy.sh now", True),
        ("sudo apt install", "apt install jq", True),
        ("helm upgrade --set", "helm upgrade web --set=a", True),
    ],
)
def test_the_other_words_may_stand_anywhere(wanted, line, matches):
    assert runs(line, wanted) == matches


@given(st.text(alphabet='git push-force;&|()`$<>#\n\\"E'))
def test_nothing_in_single_quotes_is_a_command(text):
    assert not runs(f"echo '{text}; git push --force'")


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("db/*.sql", "db/a.sql", True),
        ("db/*.sql", "db/old/a.sql", False),
        ("db/*.sql", "web/db/a.sql", False),
        ("db/**/*.sql", "db/a.sql", True),
        ("*.lock", "web/yarn.lock", True),
        ("./gen/", "gen/deep/.a.go", True),
        ("gen", "general/a.go", False),
        ("*.{ts,tsx}", "src/a.tsx", True),
    ],
)
def test_globs(glob, path, matches):
    [(_, _, pattern)] = triggers.patterns({triggers.EDIT: [glob]})
    assert bool(re.match(pattern, path)) == matches
