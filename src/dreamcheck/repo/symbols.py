"""Searches the work tree's code for names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache

from dreamcheck.repo import syntax, words
from dreamcheck.repo.definitions import Definition
from dreamcheck.repo.memo import kept, shared
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.worktree import WorkTree, is_code

VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")  # `SHOP_MODE`

# Tests and migrations go on naming what is gone: `assert not old_name`.
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?(?:[-_]\w+)?|specs?|__tests__|e2e|testdata|fixtures|[\w.]+Tests?)(?:/|$)")
_MIGRATIONS = re.compile(r"(?:^|/)(?:[Mm]igrations|db/migrat(?:e|ion)|alembic/versions)(?:/|$)")
_TEST_FILE = re.compile(r"test_|tests\.rs$|.*(?:[._-](?:tests?|spec)|Tests?)\.\w+$")
# These two match the start of a line up to a name, to spare parsing: `export async function ` and `total = cart.`.
_PLAINLY_DEFINED = re.compile(
    rb"\s*(?:(?:pub(?:\(\w+\))?|export|default|async|public|private|static|abstract|final) )*"
    rb"(?:defp?|fn|fun|func|function|class|struct|enum|trait|interface|type|const|module) (?:\([\w *]+\) )?$"
)
_PLAINLY_USED = re.compile(rb"""[^"'`#/*]*[(.=:<,&] ?$""")
_ENOUGH_USES = 12  # So many places that look like code are not all inside strings and comments.
_FEW_FILES = 3

Matches = dict[str, list[int]]  # The offsets at which each name stands in one file.


@cache
def _is_test_folder(folder: str) -> bool:
    return bool(_TEST_FOLDER.search(folder) or _MIGRATIONS.search(folder))


@cache
def is_test(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return _is_test_folder(folder) or bool(_TEST_FILE.match(name))


def is_source(path: str) -> bool:
    """Tells whether a file is the program's own code, and not data or a test."""
    return is_code(path) and not syntax.is_data(path) and not is_test(path)


def is_type(name: str) -> bool:
    """Tells whether a name is spelled like a type: `Cart` or `URL`, but not `MAX_SIZE`."""
    return name[:1].isupper() and not (name.isupper() and "_" in name)


def plainly_defines(name: str, file: SourceFile) -> bool:
    """Tells without parsing that a line defines a name. A false answer proves nothing."""
    return any(_PLAINLY_DEFINED.match(file.before(offset)) for offset in file.offsets(name))


def is_compound(name: str) -> bool:
    """Tells whether a name can only be code: `addItem` or `add_item`, but not `Basket`."""
    return bool(re.search(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z0-9]", name))


def plain_spelling(name: str) -> str:
    """Returns what `CartItem`, `cart_item` and `cart-item` have in common."""
    return re.sub(r"[\W_]", "", name).lower()


def stem(path: str) -> str:
    """Returns the plain spelling of a file's name without its suffixes."""
    return plain_spelling(path.rpartition("/")[2].partition(".")[0])


@dataclass
class Presence:
    """Where a name occurs in the work tree."""

    name: str
    files: tuple[str, ...] = ()  # The first that was seen to define it, or else the few that hold it.
    in_code: bool = False  # As an identifier, outside tests.
    in_strings: bool = False  # Outside tests.
    in_tests: bool = False  # Or in migrations.
    in_migrations: bool = False
    defined_in_tests: bool = False

    @property
    def is_alive(self) -> bool:
        """Tells whether the name is still in use. A key or column lives in strings, but a type's name does not."""
        return self.in_code or self.defined_in_tests or (self.in_strings and not is_type(self.name))


class Code:
    """The source and data files of the work tree."""

    def __init__(self, tree: WorkTree) -> None:
        self._tree, self.memo = tree, tree.memo

    def file(self, path: str) -> SourceFile:
        return syntax.source_file(path, self._tree.read(path))

    def files_with(
        self, names: Collection[str], among: Callable[[str], bool] = bool
    ) -> Iterator[tuple[SourceFile, Matches]]:
        """Yields each file that holds any of the names, with their offsets. Source comes before data and tests."""
        self._tree.words.expected.update(*map(words.split, names))
        names_by_path = defaultdict(list)
        for name in sorted(names):
            for path in filter(among, self._paths_with(name)):
                names_by_path[path].append(name)
        for path in sorted(names_by_path, key=_likeliest_first):
            file = self.file(path)
            matches = {name: offsets for name in names_by_path[path] if (offsets := file.offsets(name))}
            # `bin/tool` may be a script or a compiled program.
            if matches and ("." in path.rpartition("/")[2] or b"\0" not in file.content):
                yield file, matches

    def _paths_with(self, name: str) -> set[str]:
        """Returns the files that hold each word of a name."""
        first, *others = map(self._tree.code_with, words.of_name(name))
        return set(first).intersection(*others)

    def sources_with_most(self, names: Collection[str]) -> list[str]:
        """Returns the source files that hold the words of more than half of the names."""
        counts = Counter(path for name in sorted(names) for path in self._paths_with(name))
        paths = sorted(path for path, held in counts.items() if held * 2 > len(names))
        return [path for path in paths if is_source(path) and syntax.has_grammar(path)]

    def definitions(self, name: str) -> list[tuple[SourceFile, Definition]]:
        """Returns every definition of a name."""
        places = ((file, offset) for file, matches in self.files_with([name]) for offset in matches[name])
        return [(file, item) for file, offset in places if (item := file.definition(offset))]

    @kept
    def files_named(self, name: str) -> list[str]:
        """Returns the files that are named after something, in any spelling: `cart_item.py` for `CartItem`."""
        return sorted(self._paths_by_stem().get(plain_spelling(name), []), key=_likeliest_first)

    @shared
    def _paths_by_stem(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for path in filter(is_code, self._tree.paths.files):
            by_stem[stem(path)].append(path)
        return by_stem

    @kept
    def presence(self, name: str) -> Presence:
        """Finds out where a name occurs. Parsing is slow, so it is kept for a name that no plain line settles."""
        doubtful, uses = [], 0
        for file, matches in self.files_with([name]):
            doubtful.append((file, matches[name]))
            if file.grammar and not is_test(file.path):
                lines = [file.before(offset) for offset in matches[name][:_ENOUGH_USES]]
                uses += sum(bool(_PLAINLY_USED.match(line)) for line in lines)
                is_defined = any(map(_PLAINLY_DEFINED.match, lines))
                if is_defined or (uses >= _ENOUGH_USES and name.isidentifier()):
                    return Presence(name, (file.path,) if is_defined else (), in_code=True)
        return _parsed_presence(name, doubtful)


def _likeliest_first(path: str) -> tuple[bool, bool, str]:
    return is_test(path), syntax.is_data(path), path


def _parsed_presence(name: str, files: list[tuple[SourceFile, list[int]]]) -> Presence:
    """Parses the files that hold a name, the small ones first, until the name is known to be alive."""
    presence = Presence(name)
    for file, offsets in sorted(files, key=lambda item: (is_test(item[0].path), len(item[0].content))):
        presence.in_migrations |= bool(_MIGRATIONS.search(file.path))
        if presence.in_tests and not any(_PLAINLY_DEFINED.match(file.before(offset)) for offset in offsets):
            continue
        roles = set()
        for offset in offsets[:200]:
            roles.add(file.role(offset))
            if roles & {"definition", "use"} and not is_test(file.path):
                break
        if "definition" in roles or (roles != {"comment"} and len(files) <= _FEW_FILES):
            presence.files += (file.path,)
        if is_test(file.path):
            presence.in_tests |= roles != {"comment"}
            presence.defined_in_tests |= "definition" in roles
        else:
            presence.in_code |= bool(roles & {"definition", "use"})
            presence.in_strings |= "string" in roles
        if presence.is_alive:
            break
    return presence
