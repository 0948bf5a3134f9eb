"""What a project is built with, going by its manifests, marker files and imports. Prose does not count."""

import re
import sys
from collections.abc import Iterator

from dreamcheck.notes import markdown
from dreamcheck.repo import manifests
from dreamcheck.repo.manifests import normal
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example, is_vendored
from dreamcheck.similarity.statements import TOPICS

_MOST_SOURCES = 400
_FILES = {
    tag: re.compile(rf"(?:^|/)(?:{names})$")
    for tag, names in {
        "python": r"pyproject\.toml|Pipfile|requirements[\w.-]*\.txt|[^/]+\.py",
        "node": r"package\.json",
        "typescript": r"tsconfig[\w.]*\.json",
        "go": r"go\.mod",
        "rust": r"Cargo\.toml",
        "jvm": r"pom\.xml|(?:build|settings)\.gradle(?:\.kts)?|build\.sbt",
        "dotnet": r"[^/]+\.(?:[cf]sproj|slnx?)",
        "ruby": r"Gemfile|[^/]+\.gemspec",
        "php": r"composer\.json",
        "docker": r"(?:Docker|Container)file(?:\.[\w-]+)?|[^/]+\.[Dd]ockerfile|(?:docker-)?compose[\w.-]*\.ya?ml",
        "kubernetes": r"kustomization\.ya?ml|Chart\.yaml",
        "terraform": r"[^/]+\.tf",
        "ci": r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|Jenkinsfile"
        r"|azure-pipelines\.yml|\.travis\.yml|\.buildkite/[^/]+",
        "mypy": r"\.?mypy\.ini",
        "claude-code": r"\.claude/.+|SKILL\.md",
        "make": r"(?:GNU)?[Mm]akefile",
        "npm": r"package-lock\.json",
        "pnpm": r"pnpm-lock\.yaml",
        "yarn": r"yarn\.lock",
        "uv": r"uv\.lock",
        "poetry": r"poetry\.lock",
    }.items()
}
_PACKAGES = {
    "rag": "lancedb faiss faiss-cpu faiss-gpu sentence-transformers chromadb rerankers",
    "gpu": "torch torchvision torchaudio open-clip-torch open-clip vllm",
    "playwright": "playwright playwright-stealth @playwright/test",
    "pdf": "pypdfium2 pymupdf fitz pdfplumber pdf2image pdfminer-six pdfminer",
}
_PLATFORMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}
# Words that give a stack away, where its own tag would be too common a word or is not the one in use.
_SIGNS = {"cargo": "rust", "golang": "go", "dockerfile": "docker", "pip": "python", "gradle": "jvm", "maven": "jvm"}
_COMMON_WORDS = frozenset(("go", "make", "ci", "pdf", "node", "claude-code", *_PLATFORMS.values()))
_TOOLS = frozenset(("pytest", "ruff", "pyright")).union(*(t.options for t in TOPICS if "test" in t.context))

NAMED = (*_FILES, *_PACKAGES, *_PLATFORMS.values())


def _is_own(path: str) -> bool:
    return not is_vendored(path) and (not is_example(path) or path.startswith(".github/workflows/"))


def _imports(view: RepoView, paths: list[str]) -> Iterator[str]:
    for path in [path for path in paths if path.endswith(".py")][:_MOST_SOURCES]:
        text = manifests.decode_text(view.tree.read(path))
        yield from map(normal, re.findall(r"^[ \t]*(?:import|from(?= [\w.]+ import)) (\w+)", text, re.M))


def detect_stacks(view: RepoView) -> frozenset[str]:
    """The named stacks in use, and every declared dependency."""
    paths = sorted(filter(_is_own, view.tree.paths.files), key=lambda path: (path.count("/"), path))
    tags = {tag for tag, pattern in _FILES.items() if any(map(pattern.search, paths))}
    tags |= {name for name, places in view.manifests.declared.items() if any(_is_own(p.path) for p in places)}
    used = tags | set(_imports(view, paths))
    tags |= {tag for tag, packages in _PACKAGES.items() if not used.isdisjoint(packages.split())}
    if any(
        re.search(rb"^\[(?:tool\.)?mypy\]", view.tree.read(n) or b"", re.M) for n in ("pyproject.toml", "setup.cfg")
    ):
        tags.add("mypy")
    return frozenset(tags | {_PLATFORMS.get(sys.platform, sys.platform)})


def named_in(text: str, in_use: frozenset[str]) -> list[str]:
    """The stacks in use that a statement depends on. A package counts only where it is set as code."""
    words = {normal(word) for word in re.findall(r"\w+(?:[.-]\w+)*", text)}
    code = {normal(word) for span in markdown.CODE_SPAN.finditer(text) for word in re.findall(r"^[\w@/-]+", span[2])}
    plain = (words & {*NAMED, *_TOOLS}) - _COMMON_WORDS
    return sorted((plain | code | {_SIGNS[word] for word in words & _SIGNS.keys()}) & in_use)
