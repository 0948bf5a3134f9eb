"""Choices between tools or styles."""

from typing import NamedTuple


class Topic(NamedTuple):
    title: str
    options: frozenset[str]
    context: str  # Words that name the choice, and so do not narrow a statement about it.
    is_exclusive: bool  # Whether taking one option rules out the others. A project may use two linters.


def _topic(title: str, options: str, context: str, is_exclusive: bool = True) -> Topic:
    return Topic(title, frozenset(options.split()), context, is_exclusive)


_PACKAGES = "install package manager manage dependency dependencies script"

TOPICS = (
    _topic("Node packages", "npm pnpm yarn bun", f"{_PACKAGES} node"),
    _topic("Python packages", "pip uv poetry pipenv conda pdm hatch", f"{_PACKAGES} python"),
    _topic("Indentation", "tabs spaces", "indent indentation code"),
    _topic("Python tests", "pytest unittest nose", "test write python"),
    _topic("JavaScript tests", "jest vitest mocha", "test write"),
    _topic("Browser tests", "playwright cypress selenium puppeteer", "test browser e2e"),
    _topic(
        "Python formatting",
        "black ruff yapf autopep8 flake8 pylint",
        "format lint formatter linter code python",
        is_exclusive=False,
    ),
    _topic(
        "JavaScript formatting", "prettier biome eslint oxlint", "format lint formatter linter code", is_exclusive=False
    ),
    _topic("Type checking", "mypy pyright", "type check checker", is_exclusive=False),
    _topic("Containers", "docker podman", "container build"),
    _topic("Updating a branch", "rebase merge", "branch update git pull", is_exclusive=False),
    _topic("Searching", "grep rg ripgrep", "search code", is_exclusive=False),
    _topic("Quotes", "single double", "quote string"),
    _topic("Spelling", "british american", "english spelling write"),
    _topic("Language", "english german french spanish japanese chinese portuguese", "answer reply respond write"),
)


def topic_of(*words: str) -> Topic | None:
    """The choice that all of these words are options of."""
    return next((topic for topic in TOPICS if topic.options.issuperset(w.lower() for w in words)), None)
