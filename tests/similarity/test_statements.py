import pytest

from dreamcheck.similarity.statements import parse_statement


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("We use pnpm, not npm.", "Use pnpm instead of npm"),
        ("Always use pnpm.", "Use pnpm, not npm."),
        ("Never push to main.", "Don't push directly to main"),
        ("Never push to main; open a PR instead.", "Never push to main."),
        ("Keep replies short.", "Please keep your answers concise"),
    ],
)
def test_a_rewording_is_covered(known, new):
    assert parse_statement(known).covers(parse_statement(new))
    assert not parse_statement(known).opposes(parse_statement(new))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Indent with tabs", "Indent with spaces"),
        ("Use tabs for indentation", "Indent with 4 spaces"),
        ("Use pnpm, not npm", "Install packages with npm"),
        ("Use pnpm, not npm", "Use npm, not pnpm"),
        ("Always squash commits", "Never squash commits"),
        ("Keep lines under 100 characters", "Keep lines under 120 characters"),
    ],
)
def test_clashing_rules(one, other):
    for a, b in ((one, other), (other, one)):
        assert parse_statement(a).opposes(parse_statement(b), as_rules=True)
        assert not parse_statement(a).covers(parse_statement(b))
        assert not parse_statement(a).resembles(parse_statement(b))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The frontend uses pnpm", "The backend uses uv"),
        ("The frontend uses pnpm", "The docs site uses npm"),
        ("Never push to main", "CI deploys on push to main"),
        ("Indent Go with tabs", "Indent Python with spaces"),
        ("Worker 1 is slow", "Worker 2 is slow"),
        ("Run lint before tests", "Run tests before lint"),
        ("Never deploy", "Never deploy on Fridays"),
    ],
)
def test_statements_that_are_neither_the_same_nor_clashing(one, other):
    for a, b in ((one, other), (other, one)):
        assert not parse_statement(a).opposes(parse_statement(b))
        assert not parse_statement(a).covers(parse_statement(b))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Always use eslint for linting.", "Always use prettier for formatting."),
        ("Never deploy without a backup.", "Always deploy with a backup."),
        ("Never use port 3000.", "Never use port 8080."),
        ("Docker is slow.", "Always use docker."),
        ("Rebasing is forbidden.", "Always rebase."),
    ],
)
def test_rules_that_can_stand_side_by_side(one, other):
    assert not parse_statement(one).opposes(parse_statement(other), as_rules=True)
    assert not parse_statement(one).covers(parse_statement(other))
