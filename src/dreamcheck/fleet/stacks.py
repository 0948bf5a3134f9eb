"""Works out where a fact can apply: the stacks that a project uses, and what a fact's text depends on.

A stack is a tag for a language, tool or dependency, such as "python", "docker" or "torch".
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from dreamcheck import redact
from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.repo import manifests
from dreamcheck.repo.manifests import normalize_name
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example, is_vendored
from dreamcheck.similarity.statements import TOPICS
from dreamcheck.verify.rules import symbol
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.workspace import Workspace

_MAX_SOURCE_FILES = 400
_MARKER_FILES = {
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
# Words that imply a stack with another name: "cargo test" is about rust.
_IMPLIED = {"cargo": "rust", "golang": "go", "dockerfile": "docker", "pip": "python", "gradle": "jvm", "maven": "jvm"}
# Tags that are also everyday words, as in "make sure", and so count only if they are written as code.
_COMMON_WORDS = frozenset(("go", "make", "ci", "pdf", "node", "claude-code", *_PLATFORMS.values()))
_TOOLS = frozenset(("pytest", "ruff", "pyright")).union(*(t.options for t in TOPICS if "test" in t.context))
# Files that many projects have, such as Makefile or tox.ini. Naming one does not tie a fact to its project.
_CONVENTIONAL = re.compile(
    r"(?:\./)?(?:\.[\w.-]+|[A-Z][A-Z_]+(?:\.md)?|\w+file|\.github/workflows|src|tests?|docs|lib|node_modules"
    r"|(?:conftest|setup|manage|__init__)\.py|[\w.-]*(?:config|lock|compose)[\w.-]*|(?:tox|mypy|pytest)\.ini)/?"
)

KNOWN_STACKS = (*_MARKER_FILES, *_PACKAGES, *_PLATFORMS.values())


def _is_own(path: str) -> bool:
    return not is_vendored(path) and (not is_example(path) or path.startswith(".github/workflows/"))


def _imports(view: RepoView, paths: list[str]) -> Iterator[str]:
    for path in [path for path in paths if path.endswith(".py")][:_MAX_SOURCE_FILES]:
        text = (view.tree.read(path) or b"").decode(errors="replace")  # An import statement is ASCII.
        yield from map(normalize_name, re.findall(r"^[ \t]*(?:import|from(?= [\w.]+ import)) (\w+)", text, re.M))


def detect_stacks(view: RepoView) -> frozenset[str]:
    """Returns a project's stacks, from its file names, manifests and imports. Prose, such as a README, is ignored."""
    paths = sorted(filter(_is_own, view.tree.paths.files), key=lambda path: (path.count("/"), path))
    tags = {tag for tag, pattern in _MARKER_FILES.items() if any(map(pattern.search, paths))}
    tags |= {name for name, places in view.manifests.declared.items() if any(_is_own(p.path) for p in places)}
    used = tags | set(_imports(view, paths))
    tags |= {tag for tag, packages in _PACKAGES.items() if not used.isdisjoint(packages.split())}
    configs = (view.tree.read(name) or b"" for name in ("pyproject.toml", "setup.cfg"))
    if any(re.search(rb"^\[(?:tool\.)?mypy\]", config, re.M) for config in configs):
        tags.add("mypy")
    return frozenset(tags | {_PLATFORMS.get(sys.platform, sys.platform)})


def unknown(tags: list[str], in_use: frozenset[str]) -> list[str]:
    """Returns the tags that are neither a known stack nor a dependency of this project."""
    return [tag for tag in tags if normalize_name(tag) not in {*in_use, *KNOWN_STACKS}]


def named_in(text: str, in_use: frozenset[str]) -> list[str]:
    """Returns the stacks in use that a text mentions. Most packages count only if they are written as code."""
    words = {normalize_name(word) for word in re.findall(r"\w+(?:[.-]\w+)*", text)}
    spans = markdown.CODE_SPAN.finditer(text)
    code = {normalize_name(word) for span in spans for word in re.findall(r"^[\w@/-]+", span[2])}
    plain = (words & {*KNOWN_STACKS, *_TOOLS}) - _COMMON_WORDS
    return sorted((plain | code | {_IMPLIED[word] for word in words & _IMPLIED.keys()}) & in_use)


def why_project_specific(workspace: Workspace, fact: Fact, claims: list[ClaimResult]) -> str:
    """Returns why a fact cannot be shared with other projects, or "" if it can."""
    text = f"{fact.description}\n{fact.note.body}"
    if redact.MARK in text:
        return "it holds a secret or a personal detail, or a placeholder for one"
    expanded = re.sub(r"(?:~|\$HOME)(?=/)", lambda _: Path.home().resolve().as_posix(), text.replace("\\", "/"))
    if re.search(rf"{re.escape(workspace.project.main_root.as_posix())}(?![\w-])", expanded):
        return "it names this project's folder"
    return next((f"it names {name}, {what}" for name, what in own_names(workspace, claims).items()), "")


def own_names(workspace: Workspace, claims: list[ClaimResult]) -> dict[str, str]:
    """Returns the files, symbols and commits of this project that a fact names, each with what it is."""
    names = {}
    for claim in (claim for claim in claims if claim.is_decided):
        name = claim.text
        is_own_file = claim.kind == "stale_path" and not _CONVENTIONAL.fullmatch(name)
        is_own_symbol = claim.kind == symbol.KIND and symbol.defining_files(claim.mention, workspace.verifier.view)
        if is_own_file and ("/" in name or not manifests.is_manifest(name)):
            names[name] = "a file of this project"
        elif is_own_symbol or claim.kind == "stale_commit":
            names[name] = "which is this project's own"
    return names
