"""Reads manifests and tool-version files, and the dependencies and versions that they declare."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from dreamcheck import config
from dreamcheck.notes import frontmatter
from dreamcheck.repo.memo import kept, shared
from dreamcheck.repo.worktree import WorkTree, is_vendored, nearest_first
from dreamcheck.text import load_json
from dreamcheck.textfile import TextFile

Pairs = Iterator[tuple[str, str]]  # Names, each with its version or range as written.

RUNTIMES = frozenset(("python", "node", "go", "rust", "ruby", "java", "bun", "deno", "php", "pnpm", "yarn", "npm"))
# Prose names some packages differently from their manifests: "Next.js" is `next`.
_ALIASES = {
    "nodejs": "node",
    "node-js": "node",
    "golang": "go",
    "next-js": "next",
    "nextjs": "next",
    "vue-js": "vue",
    "tailwind": "tailwindcss",
}
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*([^;#]*)")  # `httpx[http2] >=0.27; marker`
_REQUIREMENT_LINE = r"^([A-Za-z0-9][\w.-]*)(?:\[[^\]\n]*\])? *([<>=~!][^;#\n]*)?"
_GEM_LINE = r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)["'](?:, *["']([^"']+))?"""
_SWIFT_PACKAGE = r'^(?![ \t]*//).*?(?:url: *"[^"]*/|id: *"[\w-]+\.)([\w.-]+?)(?:\.git)?"(?:,\s*[^"\n]*"(\d[\d.]*))?'
# Matches a string, a number with a point, or what `tsconfig.json` adds to JSON: a comment or a trailing comma.
_JSON_EXTRAS = re.compile(
    r'("(?>(?:[^"\\\n]++|\\.)*)"?)|((?<![\d.])-?\d++(?=[.eE])[\d.eE+-]+)|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*[}\]])', re.S
)


@lru_cache(maxsize=512)
def parse(path: str, content: bytes | None) -> dict[str, Any] | None:
    """Parses JSON, YAML or TOML, or returns None. Numbers with a point stay as written, so that 3.10 is not 3.1."""
    source = TextFile.decode(content or b"").text
    try:
        if path.lower().endswith((".json", ".jsonc")):
            strict = _JSON_EXTRAS.sub(lambda match: f'"{match[2]}"' if match[2] else match[1] or "", source)
            value = load_json(strict)
        elif path.lower().endswith((".yaml", ".yml")):
            value = frontmatter.load_yaml(source.split("\n"))
        else:
            value = config.parse_toml(source, parse_float=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def table(document: object, *keys: str) -> dict[str, Any]:
    """Returns the mapping at a path of keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def walk(document: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields every value with its path of keys."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), document)]
    for _ in range(20_000):  # The aliases of a YAML file can multiply without end.
        if not pending:
            return
        keys, value = pending.pop()
        yield keys, value
        if isinstance(value, dict):
            pending += (((*keys, str(key)), item) for key, item in value.items())
        elif isinstance(value, list):
            pending += ((keys, item) for item in value if isinstance(item, dict))


def normalize_name(name: str) -> str:
    """Returns a package's name in the one spelling by which names are compared."""
    name = re.sub(r"[-_.]+", "-", name.lower())
    return _ALIASES.get(name, name)


def _version(value: Any) -> str:
    value = value.get("version", "") if isinstance(value, dict) else value
    return str(value) if isinstance(value, str | int) else ""


def _tables(document: object, is_listing: Callable[[tuple[str, ...]], object]) -> Pairs:
    """Yields the entries of every table or list of requirements that `is_listing` picks by its keys."""
    for keys, value in walk(table(document)):
        if keys and is_listing(keys) and isinstance(value, list):
            matches = (_REQUIREMENT.match(item) for item in value if isinstance(item, str))
            yield from ((match[1], match[2]) for match in matches if match)
        elif keys and is_listing(keys) and isinstance(value, dict):
            yield from ((name, _version(item)) for name, item in value.items() if not isinstance(item, list))


def _package_json(path: str, content: bytes) -> Pairs:
    document = parse(path, content)
    listing = re.compile("[dD]ependencies$|^engines$|^volta$|^catalog$|^require(-dev)?$")
    yield from _tables(document, lambda keys: listing.search(keys[-1]))
    manager, _, version = str(table(document).get("packageManager", "")).partition("@")
    yield manager, version


def _toml(path: str, content: bytes) -> Pairs:
    document = parse(path, content)
    listing = re.compile("dependencies$|^(dev-)?packages$|^tools$|^requires$")
    groups = (("optional-dependencies",), ("dependency-groups",))
    yield from _tables(document, lambda keys: listing.search(keys[-1]) or keys[-2:-1] in groups)
    yield "python", _version(table(document, "project").get("requires-python"))
    for section in (table(document, "package"), table(document, "workspace", "package")):
        yield "rust", _version(section.get("rust-version"))
    yield "rust", _version(table(document, "toolchain").get("channel"))


def _lines(pattern: str, name: str = "") -> Callable[[str, bytes], Pairs]:
    """Makes a reader from a pattern that finds a name and a version, or only a version if `name` is given."""
    return lambda _, content: (
        ((name, match[1]) if name else (match[1], match[2] or ""))
        for match in re.finditer(pattern, TextFile.decode(content).text, re.M)
    )


def _gradle_catalogue(path: str, content: bytes) -> Pairs:
    document = parse(path, content)
    for alias, library in table(document, "libraries").items():
        fields = table(library)
        parts = str(fields.get("module", library) if "name" not in fields else f":{fields['name']}").split(":")
        reference = str(table(library, "version").get("ref"))
        version = _version(table(document, "versions").get(reference, fields)) or "".join(parts[2:3])
        yield from ((name, version) for name in (alias, *parts[1:2]))


def _pubspec(path: str, content: bytes) -> Pairs:
    pairs = _tables(parse(path, content), lambda keys: re.search("dependencies$|^environment$", keys[-1]))
    return (("dart" if name == "sdk" else name, version) for name, version in pairs)


def _go_mod(path: str, content: bytes) -> Pairs:
    for module, version in _lines(r"^(?:require |\t| +)?([\w.-]+/\S+|go) v?(\d\S*)$")(path, content):
        yield module, version
        yield re.sub(r"/v\d+$", "", module).rpartition("/")[2], version


# Each key is a pattern for the end of a path.
_READERS = {
    r"package\.json|composer\.json": _package_json,
    r"pyproject\.toml|Cargo\.toml|Pipfile|\.?mise\.toml|mise/config\.toml|rust-toolchain\.toml": _toml,
    r"[\w.-]*requirements[\w./-]*\.(?:txt|in)": _lines(_REQUIREMENT_LINE),
    r"go\.mod": _go_mod,
    r"Gemfile|[\w.-]+\.gemspec": _lines(_GEM_LINE),
    r"[\w.-]+\.gradle(?:\.kts)?|buildSrc/.+\.kt": _lines(r"""["'][\w.-]+:([\w.-]+)(?::([\d.]+))?"""),
    r"[\w.-]+\.versions\.toml": _gradle_catalogue,
    r"pubspec\.yaml": _pubspec,
    r"mix\.exs": _lines(r'\{:(\w+), *(?:"([^"]+)"|\w+:)'),
    r"Package\.swift|Project\.swift": _lines(_SWIFT_PACKAGE),
    r"\.gitmodules": _lines(r"^\s*path = (?:\S*/)?([\w.-]+)()"),
    r"pom\.xml": _lines(r"<artifactId>([\w.-]+)</artifactId>(?:\s*<version>([\d.]+))?"),
    r"[\w.-]+\.csproj|Directory\.Packages\.props": _lines(r'<Package\w+ Include="([\w.-]+)"(?: Version="([^"]+))?'),
    r"\.pre-commit-config\.yaml": _lines(r"^[ \t]*- id: ([\w-]+)()"),
    r"\.tool-versions": _lines(r"^([\w-]+) +(\S+)"),
    r"\.python-version": _lines(r"^(\d[\d.]*)", "python"),
    r"\.nvmrc|\.node-version": _lines(r"^v?(\d[\d.]*)", "node"),
    r"\.ruby-version": _lines(r"^(?:ruby-)?(\d[\d.]*)", "ruby"),
}
# Testing these first spares the pattern for nearly every file of a large repo.
_ENDINGS = tuple(
    ".json .toml file .txt .in .mod .gemspec .gradle .kts .xml .csproj .props .yaml -versions -version .nvmrc"
    " .kt .exs .swift .gitmodules".split()
)
_MANIFEST_PATH = re.compile(rf"(?:^|/)(?:{'|'.join(_READERS)})$", re.I)


def is_manifest(path: str) -> bool:
    return path.lower().endswith(_ENDINGS) and bool(_MANIFEST_PATH.search(path)) and not is_vendored(path)


@lru_cache(maxsize=256)
def declared(path: str, content: bytes) -> dict[str, list[str]]:
    """Returns the versions or ranges that one manifest gives for each name."""
    reader = next(reader for names, reader in _READERS.items() if re.search(rf"(?:^|/)(?:{names})$", path, re.I))
    versions = defaultdict(list)
    for name, version in reader(path, content):
        # mise writes `npm:prettier` and `aqua:owner/tool`.
        name = normalize_name(name.rpartition("/")[2] if ":" in name and "@" not in name else name).rpartition(":")[2]
        if name and (version or name not in RUNTIMES):
            versions[name].append(version.strip())
    return dict(versions)


class Declaration(NamedTuple):
    path: str
    version: str


def declarations(
    contents: dict[str, bytes], read: Callable[[str, bytes], dict[str, list[str]]]
) -> dict[str, list[Declaration]]:
    """Returns, by name, all the versions that `read` finds in some files."""
    by_name: dict[str, list[Declaration]] = defaultdict(list)
    for path, content in contents.items():
        for name, versions in read(path, content).items():
            by_name[name] += (Declaration(path, version) for version in versions)
    return dict(by_name)


class Manifests:
    """The work tree's manifests, the nearest to the root first."""

    def __init__(self, tree: WorkTree) -> None:
        self._tree, self.memo = tree, tree.memo

    @kept
    def _paths(self) -> list[str]:
        return nearest_first(filter(is_manifest, self._tree.paths.files))

    @property
    @shared
    def contents(self) -> dict[str, bytes]:
        return {path: self._tree.read(path) or b"" for path in self._paths()}

    @property
    @shared
    def declared(self) -> dict[str, list[Declaration]]:
        return declarations(self.contents, declared)

    def is_unsettled(self, name: str) -> bool:
        """Tells whether a manifest that spells a name cannot be read, as in mid-merge, and so may declare it."""
        return any(re.sub(r"[\W_]", "", name) in letters for letters in self._unreadable())

    @shared
    def _unreadable(self) -> list[str]:
        """Returns the letters and digits of each manifest that does not parse."""
        structured = (item for item in self.contents.items() if item[0].endswith((".json", ".toml", ".yaml")))
        broken = (content for path, content in structured if parse(path, content) is None)
        return [re.sub(r"[\W_]", "", TextFile.decode(content).text.lower()) for content in broken]
