"""Reads the versions that a project asks for: of packages, runtimes, platforms and images, and its own."""

import re
from collections import defaultdict
from functools import lru_cache

from dreamcheck.repo import manifests
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.textfile import TextFile

Version = tuple[int, ...]

OWN = "version"  # The key of the project's own version.
PLATFORMS = manifests.RUNTIMES | set("ios macos xcode swift dart flutter dotnet cmake elixir minsdk targetsdk".split())

_IMAGE_FILE = re.compile(r"(?:Dockerfile|Containerfile)[\w.-]*$|compose[\w.-]*\.ya?ml$")
_TOOL_FILE = re.compile(r"(?:-versions?|\.nvmrc|mise\.toml|mise/config\.toml|rust-toolchain\.toml)$")
# These have no reader of their own. Any name that a version follows counts: `targetSdk 34`, `.iOS(.v17)`.
_BUILD_FILE = re.compile(
    r"(?:\.gradle(?:\.kts)?|gradle(?:-wrapper)?\.properties|\.versions\.toml|pom\.xml|\.[cf]sproj|Build\.props|mix\.exs"
    r"|(?:Package|Project|Tuist)\.swift|\.pbxproj|\.xcconfig|Podfile|project\.yml|pubspec\.yaml|CMakeLists\.txt"
    r"|build\.sbt|Gemfile)$"
)
_NAMED_VERSION = re.compile(
    r"(?<![\w.])\.?([A-Za-z][\w.]*+(?>(?:-[A-Za-z][\w.]*+)*))[^\w\n~^>]{0,6}+"
    r"(?>(?:(?:version|from|of|upToNextM\w+|Java\w*Version|VERSION_?|>(?:net)?|v)[^\w\n~^>]{0,6}+)*)"
    r"((?:[~^>]+=? ?)?\d+(?:[._]\d+)*)"
)
_COMMENT = re.compile(r"^[ \t]*(?:#|//(?! ?swift-tools)|/?\* ).*|<!--[^<]*?-->", re.M)
_OWN_VERSION = re.compile(
    r"""^[ \t]*["<@]?(?:version|version_?name|MARKETING_VERSION)[\s"'=:>]{1,5}(\d+\.\d+\.\d+)""", re.M | re.I
)
_FILLER = re.compile(r"^ext\.|[-_.]?versions?$|(?<=.)[-/](?:core|framework|bom|gradle-plugin)$|[^a-z0-9]")
# What files and people call one thing. Each pattern is for a name in lower case without its punctuation.
_SAME = {
    "java": "jdk|openjdk|eclipsetemurin|(?:source|target)compatibility|jvmt(?:arget|oolchain)|language|mavencompiler.+",
    "rust": "msrv",
    "kotlin": "orgjetbrainskotlin(?:android|jvm|multiplatform)",
    "agp": "androidgradleplugin|comandroid(?:application|library)",
    "springboot": "orgspringframeworkboot|springbootstarterparent",
    "ios": "iphoneosdeploymenttarget",
    "macos": "macosxdeploymenttarget",
    "xcode": "compatiblexcode",
    "swift": "swifttools",
    "dotnet": "targetframeworks?|net|netcore|aspnetcore",
    "cmake": "cmakeminimumrequired",
    "laravel": "illuminate(?:support|contracts)",
    "sveltekit": "sveltejskit",
    "postgres": "postgresql",
}
_ALIAS = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SAME.items()))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Returns the spelling by which versions are looked up, so that "Target SDK" is `targetSdkVersion`."""
    name = re.sub(r"^ext\.|^(\w+)\w*/(?=\1$)", "", name.lower())  # A vendor's main package is called by its own name.
    squashed = _FILLER.sub("", manifests.normalize_name(name))
    alias = _ALIAS.fullmatch(squashed)
    return str(alias.lastgroup) if alias else squashed


def is_image_file(path: str) -> bool:
    return bool(_IMAGE_FILE.search(path))


def is_tool_file(path: str) -> bool:
    """Tells whether a file picks the version to work with, as `.nvmrc` does, and not the lowest that will do."""
    return bool(_TOOL_FILE.search(path))


@lru_cache(maxsize=4096)
def _has_versions(name: str) -> bool:
    return bool(_BUILD_FILE.search(name) or is_image_file(name))


def has_versions(path: str) -> bool:
    return manifests.is_manifest(path) or (_has_versions(path.rpartition("/")[2]) and not is_vendored(path))


@lru_cache(maxsize=256)
def declared(path: str, content: bytes) -> dict[str, list[str]]:
    """Returns the versions or ranges that one file gives for each key."""
    text = _COMMENT.sub("", TextFile.decode(content).text)
    listed = manifests.declared(path, content) if manifests.is_manifest(path) else {}
    pairs = [(name, version) for name, versions in listed.items() for version in versions]
    if is_image_file(path):
        pairs += re.findall(r"(?m)^[ \t]*(?:FROM(?: --\S+)?|image:) +[\"']?(?:\S*/)?([\w-]+):v?(\d[\d.]*)", text)
    elif _BUILD_FILE.search(path):
        pairs += ((name, version.replace("_", ".")) for name, version in _NAMED_VERSION.findall(text))
    by_key = defaultdict(list)
    for name, version in pairs:
        if floor(version) and key(name):
            by_key[key(name)].append(version.removeprefix("1.") if key(name) == "java" else version)
    if not path.endswith("pom.xml") and (own := _OWN_VERSION.search(text)):  # Maven's first version is the parent's.
        by_key[OWN].append(own[1])
    return dict(by_key)


def floor(version: str) -> Version:
    """Returns the version that is pinned, or the lowest that is allowed, for the range syntax of any ecosystem."""
    match = re.search(r"\d{1,9}(?:\.\d{1,9})*", re.sub(r"(?:<=?|!=)\s*[\d.*]+", "", version))
    return tuple(map(int, match[0].split("."))) if match and ":" not in version else ()


def agrees(stated: str, version: str) -> bool:
    """Tells whether a stated version is the start of a declared one. A list, `^11 || ^12`, must be the whole list."""
    wanted, options = ([floor(option) for option in re.split(r"\|+", text)] for text in (stated, version))
    if len(wanted) > 1 and len(wanted) != len(options):
        return False
    return all(any(option and option[: len(one)] == one[: len(option)] for option in options) for one in wanted)


def allows(stated: Version, version: str) -> bool:
    """Tells whether a range lets the stated version be the one that is installed."""
    lowest = floor(version)
    is_open = ">" in version.replace("~>", "") or (stated[:1] == lowest[:1] and not version.startswith("="))
    return stated >= lowest and is_open
