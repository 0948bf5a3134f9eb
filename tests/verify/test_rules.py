"""Each kind of claim: a note is written, the code moves on, and `check` says what is no longer true."""

import json
import os

import pytest
from support.sandbox import Sandbox


@pytest.fixture
def drift(shop):
    def run(note, before, after, name="CLAUDE.md"):
        shop.commit("Then", before | {name: note}, days_ago=20)
        assert shop.findings() == []
        shop.broke = shop.commit("Now", after, days_ago=10)
        return shop.findings()

    shop.git("commit", "-q", "--amend", "--no-edit", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})
    return run


def texts(findings):
    return [finding["text"] for finding in findings]


def package(**fields):
    return json.dumps(fields, indent=1)


BODY = "def work():\n    return [1, 2, 3]\n"


@pytest.mark.parametrize(
    ("note", "text", "rewrite"),
    [
        ("See `lib/old.py:1-2`.", "lib/old.py:1-2", "lib/new.py:1-2"),
        ("See [it](lib/old.py#L1).", "lib/old.py#L1", "lib/new.py#L1"),
        ("See /lib/old.py for it.", "/lib/old.py", "/lib/new.py"),
        ("- **old.py**: the worker", "old.py", "new.py"),
        ("| a | b |\n|---|---|\n| lib/old.py | the worker |", "lib/old.py", "lib/new.py"),
        ("```sh\ncd lib\npython old.py --out x.json\n```", "old.py", "new.py"),
        ("Run `tool --config=./lib/old.py`.", "./lib/old.py", "./lib/new.py"),
        ("```\nshop/\n├── lib/\n│   └── old.py  # the worker\n└── src/\n```", "old.py", "new.py"),
        ("```text\nlib/\n  old.py\n```", "old.py", "new.py"),
        ("Run `python -m lib.old`.", "lib.old", "lib.new"),
    ],
)
def test_a_path_in_each_form(drift, shop, note, text, rewrite):
    [finding] = drift(note, {"lib/old.py": BODY}, {"lib/old.py": None, "lib/new.py": BODY})
    assert (finding["text"], finding["replacement"], finding.get("rewrite")) == (text, "lib/new.py", rewrite)
    assert finding["commit"] == shop.broke


def test_a_namesake_saves_a_bare_name_but_not_a_stated_place(drift):
    note = "`main.py` and `lib/main.py`\n\n```\nlib/\n└── main.py\n```"
    findings = drift(
        note, {"lib/main.py": BODY, "lib/keep.py": "k = 1", "x/lib/main.py": "x = 1"}, {"lib/main.py": None}
    )
    assert [(finding["line"], finding["text"]) for finding in findings] == [(1, "lib/main.py"), (5, "main.py")]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("web/AGENTS.md", ""),
        (".claude/rules/web.md", "---\npaths: web/**/*.ts\n---\n"),
        (".cursor/rules/web.mdc", "---\nglobs: web/**\n---\n"),
        (".github/instructions/web.instructions.md", "---\napplyTo: 'web/**'\n---\n"),
    ],
)
def test_a_path_from_the_notes_folder_or_scope(drift, name, header):
    before = {"web/hooks/a.ts": "let a = 1\n", "api/hooks/a.ts": "let other = 2\n"}
    [finding] = drift(
        f"{header}See `hooks/a.ts`.", before, {"web/hooks/a.ts": None, "web/hooks/b.ts": "let a = 1\n"}, name
    )
    assert (finding["replacement"], finding["rewrite"]) == ("web/hooks/b.ts", "hooks/b.ts")


def test_lines_past_the_end_of_a_file(drift):
    assert texts(drift("See `a.py:40-45` and `a.py:2`.", {"a.py": "x = 1\n" * 50}, {"a.py": "x = 1\n" * 5})) == [
        "a.py:40-45"
    ]


def test_two_empty_files_are_no_rename(drift):
    [finding] = drift("See `lib/a.py`.", {"lib/a.py": ""}, {"lib/a.py": None, "other/b.py": ""})
    assert "replacement" not in finding


@pytest.mark.parametrize(
    "note",
    [
        "Create `lib/old.py` for it.",
        "Name it well (e.g., `old.py`).",
        "## Removed files\n\n- `lib/old.py`",
        "These were dropped:\n\n- `lib/old.py`",
        "~~See `lib/old.py`.~~",
        "Read `lib/old.py` if it exists.",
        "`lib/old.py` → `lib/new.py`",
        "```\nmy-app/\n├── lib/\n│   ├── old.py\n│   ├── a.py\n│   └── b.py\n├── c.py\n└── d.py\n```",
        "```sh\ntouch lib/old.py\n```",
    ],
)
def test_wording_that_makes_no_claim(drift, note):
    assert drift(note, {"lib/old.py": BODY, "lib/new.py": "n = 1"}, {"lib/old.py": None}) == []


def test_a_line_written_in_hindsight(drift, shop):
    drift("Nothing.", {"lib/old.py": BODY, "tool.toml": "a = 1"}, {"lib/old.py": None, "tool.toml": None})
    note = "`lib/old.py` rejected bad input.\n\nIt reads `tool.toml`.\n\nStart at `lib/old.py`.\n"
    shop.commit("Later", {"CLAUDE.md": note, "src/config.py": 'NAME = "tool.toml"\n'})
    assert [finding["line"] for finding in shop.findings()] == [5]


DEFINITIONS = {
    "a.py": "class Cart:\n    def {0}(self):\n        return 1\n",
    "a.js": "class Cart {{\n  {0}() {{ return 1 }}\n}}\n",
    "a.tsx": "export class Cart {{\n  async {0}<T>(x: T) {{ return <b /> }}\n}}\n",
    "a.go": "package a\n\ntype Cart struct{{}}\n\nfunc (c *Cart) {0}() int {{ return 1 }}\n",
    "a.rs": "struct Cart;\nimpl Cart {{\n    pub fn {0}(&self) -> u8 {{ 1 }}\n}}\n",
    "a.rb": "class Cart\n  def {0}\n    1\n  end\nend\n",
    "A.java": "class Cart {{\n  public int {0}() {{ return 1; }}\n}}\n",
    "A.cs": "class Cart {{\n  public int {0}() {{ return 1; }}\n}}\n",
    "a.cpp": "class Cart {{\n  int {0}() {{ return 1; }}\n}};\n",
    "a.swift": "class Cart {{\n  func {0}() -> Int {{ return 1 }}\n}}\n",
}


@pytest.mark.parametrize("file", [*DEFINITIONS, "a.c", "a.ex"])
def test_a_renamed_symbol_in_each_language(drift, shop, file):
    template = (DEFINITIONS | {"a.c": "int {0}(void) {{ return 1; }}\n", "a.ex": "def {0}(x) do\n  x\nend\n"})[file]
    comment = "# addItem\n" if file.endswith((".py", ".rb", ".ex")) else "/* addItem */\n"
    after = {file: comment + template.format("putItem"), "CHANGELOG.md": "addItem"}
    [finding] = drift("Call `addItem()`.", {file: template.format("addItem")}, after)
    assert (finding["kind"], finding["commit"], finding["rewrite"]) == ("stale_symbol", shop.broke, "putItem()")


@pytest.mark.parametrize("file", DEFINITIONS)
def test_a_method_that_left_its_class_though_the_name_lives_on(drift, file):
    before = {file: DEFINITIONS[file].format("flush"), "other.py": "def flush():\n    pass\n"}
    assert texts(
        drift("Call `Cart.flush()`, not only `flush()`.", before, {file: DEFINITIONS[file].format("drain")})
    ) == ["Cart.flush()"]


def test_a_method_that_moved_to_a_base_class(drift):
    after = {"a.py": "class Cart(Base):\n    pass\n", "b.py": "class Base:\n    def flush(self):\n        return 1\n"}
    assert drift("Call `Cart.flush()`.", {"a.py": DEFINITIONS["a.py"].format("flush")}, after) == []


def test_where_a_name_may_survive(drift):
    before = {
        "a.py": (
            "class OldType: ...\ndef only_tested(): ...\ndef a_tool(): ...\ndef moved_away(): ...\ndef f():\n   "
            " a_local = 1\n"
        )
    }
    after = {
        "a.py": 'NAMES = ["OldType", "a_tool"]\n',
        "b.py": "def moved_away(): ...\n",
        "tests/test_a.py": "assert not only_tested\n",
    }
    assert texts(drift("`OldType`, `only_tested`, `a_tool`, `moved_away`, `a_local`", before, after)) == [
        "OldType",
        "only_tested",
    ]


def test_environment_variables(drift):
    before = {"a.py": 'import os\nos.environ["SHOP_MODE"], os.environ["NODE_ENV"]\n'}
    assert texts(drift("Set `SHOP_MODE=1` and `NODE_ENV`.", before, {"a.py": "import os\n"})) == ["SHOP_MODE=1"]


def test_a_plain_word_needs_its_date(drift, shop):
    assert texts(drift("`Basket` holds it.", {"a.py": "class Basket: ...\n"}, {"a.py": ""})) == ["Basket"]
    shop.write({"CLAUDE.md": "A `Basket` holds it.\n"})
    assert shop.findings() == []
    old = shop.fact("basket", "A `Basket` holds it.")
    os.utime(old, (old.stat().st_mtime - 15 * 86_400,) * 2)
    assert texts(shop.findings()) == ["Basket"]


def test_an_uncommitted_rename_of_a_symbol(shop):
    shop.fact("billing", "Call `send_invoice()`.")
    shop.write({"src/billing.py": "def mail_invoice(order):\n    return order.total\n"})
    [finding] = shop.findings()
    assert (finding["replacement"], finding["uncommitted"], finding["branch_only"]) == ("mail_invoice", True, True)


@pytest.mark.parametrize(
    ("command", "file", "template"),
    [
        ("npm run {}", "package.json", '{{"scripts": {{"{}": "x"}}}}'),
        ("yarn {}", "package.json", '{{"scripts": {{"{}": "x"}}}}'),
        ("bun run {}", "package.json", '{{"scripts": {{"{}": "x"}}}}'),
        ("pnpm --filter @shop/web {}", "web/package.json", '{{"name": "@shop/web", "scripts": {{"{}": "x"}}}}'),
        ("pnpm -C web run {}", "web/package.json", '{{"scripts": {{"{}": "x"}}}}'),
        ("make -j 4 -C go {} V=1", "go/Makefile", "{}: deps\n\ttrue\n"),
        ("just {}", "justfile", "{} arg='x':\n  true\n"),
        ("task {}", "Taskfile.yml", "tasks:\n  {}:\n    cmds: [x]\n"),
        ("mise run {}", "mise.toml", '[tasks.{}]\nrun = "x"\n'),
        ("uv run poe {}", "pyproject.toml", '[tool.poe.tasks]\n{} = "x"\n'),
        ("tox -e {}", "tox.ini", "[testenv:{}]\n"),
        ("cargo {}", ".cargo/config.toml", '[alias]\n{} = "run"\n'),
        ("uv run {} --help", "pyproject.toml", '[project.scripts]\n{} = "a:b"\n'),
    ],
)
def test_a_task_that_its_manifest_dropped(drift, shop, command, file, template):
    command = command.format("seed")
    [finding] = drift(f"Run `{command}`.", {file: template.format("seed")}, {file: template.format("fill")})
    assert (finding["kind"], finding["text"], finding["commit"]) == ("stale_command", command, shop.broke)


def test_cd_carries_on_through_a_block(drift):
    scripts = package(scripts={"dev": "x"})
    findings = drift(
        "```sh\nnpm run dev\ncd web\nnpm run dev\n```",
        {"web/package.json": scripts, "api/package.json": scripts},
        {"web/package.json": "{}"},
    )
    assert [finding["line"] for finding in findings] == [4]


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        ("make seed", {"Makefile": "seed:\n"}, {"Makefile": "include db.mk\n", "db.mk": "seed:\n"}),
        ("make seed-db", {"Makefile": "seed-db:\n"}, {"Makefile": "seed-%:\n"}),
        (
            "pnpm eslint",
            {"package.json": package(scripts={"eslint": "x"})},
            {"package.json": package(devDependencies={"eslint": "9"})},
        ),
        ("mise run db:seed", {"mise.toml": '[tasks."db:seed"]\n'}, {"mise.toml": "", "mise-tasks/db/seed": "x"}),
        ("npm run dev", {"package.json": package(scripts={"dev": "x"})}, {"package.json": "{broken"}),
    ],
)
def test_a_task_that_may_still_run(drift, command, before, after):
    assert drift(f"Run `{command}`.", before, after) == []


@pytest.mark.parametrize(
    ("file", "template"),
    [
        ("package.json", '{{"devDependencies": {{\n"{}": "^1.0"}}}}'),
        ("pyproject.toml", '[project]\ndependencies = ["{}>=1"]\n'),
        ("pyproject.toml", '[dependency-groups]\ndev = ["{}[fast]"]\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\n{} = "^1"\n'),
        ("requirements-dev.txt", "{}==1.0\n"),
        ("Cargo.toml", '[dependencies]\n{} = {{ version = "1" }}\n'),
        ("go.mod", "require (\n\texample.org/x/{} v1.0.0\n)\n"),
        ("Gemfile", "gem '{}', '~> 1'\n"),
        ("pom.xml", "<artifactId>{}</artifactId>"),
    ],
)
def test_a_dependency_that_no_manifest_declares(drift, shop, file, template):
    after = {file: template.format("other"), "yarn.lock": "quillo"}
    findings = drift("We format with Quillo.\n\n- `quillo` - the formatter", {file: template.format("quillo")}, after)
    assert [(f["kind"], f["text"], f["commit"]) for f in findings] == [
        ("stale_dependency", text, shop.broke) for text in ("Quillo", "quillo")
    ]


def test_a_dropped_package_that_is_not_what_is_meant(drift):
    before = {"requirements.txt": "requests\nquillo\nstripe\nmoved\n"}
    after = {"requirements.txt": "", "a.py": "import quillo\n", "svc/requirements.txt": "moved\n"}
    assert drift("Log all requests. Use `quillo` and `moved`. Get a Stripe API key.", before, after) == []


@pytest.mark.parametrize(
    ("note", "file", "template", "old", "new", "kind", "rewrite"),
    [
        (
            "It needs Python 3.10.",
            "pyproject.toml",
            '[project]\nrequires-python = ">={}"\n',
            "3.10",
            "3.12",
            "stale_value",
            "Python 3.12",
        ),
        ("- Node.js 18+", ".nvmrc", "v{}.1.0\n", "18", "22", "stale_value", "Node.js 22"),
        ("Built with Go 1.22.", "go.mod", "go {}\n", "1.22", "1.24.1", "stale_value", "Go 1.24"),
        ("Ruby 3.2 is used.", ".tool-versions", "ruby {}\n", "3.2.1", "3.4.0", "stale_value", "Ruby 3.4"),
        (
            "The UI is React 18.",
            "package.json",
            '{{"dependencies": {{"react": "^{}"}}}}',
            "18.2.0",
            "19.0.0",
            "stale_dependency",
            "React 19",
        ),
        ("`TIMEOUT` is 30.", "a.py", "TIMEOUT: int = {}  # seconds\n", "30", "60", "stale_value", "`TIMEOUT` is 60"),
        ("Note `MAX_TRIES = 3`.", "a.ts", "export const MAX_TRIES = {};\n", "3", "5", "stale_value", "MAX_TRIES = 5"),
        (
            "`maxSize` defaults to 1000.",
            "a.go",
            "package a\nconst maxSize = {}\n",
            "1_000",
            "2000",
            "stale_value",
            "`maxSize` defaults to 2000",
        ),
        ("MAX_SIZE is 8.", "a.rs", "pub const MAX_SIZE: usize = {};\n", "8", "16", "stale_value", "MAX_SIZE is 16"),
        ("`MAX_SIZE` is 8.", "a.h", "#define MAX_SIZE {}\n", "8", "16", "stale_value", "`MAX_SIZE` is 16"),
        (
            "`MAX_SIZE` is 8.",
            "A.java",
            "class A {{\n  static final int MAX_SIZE = {};\n}}\n",
            "8",
            "16",
            "stale_value",
            "`MAX_SIZE` is 16",
        ),
        (
            "`server.port` is `80`.",
            "app.yaml",
            "server:\n  port: {}\ndb:\n  port: 80\n",
            "80",
            "81",
            "stale_value",
            "`server.port` is `81`",
        ),
        (
            "`strict` is `true`.",
            "tsconfig.json",
            '{{"options": {{"strict": {},}}}} // x',
            "true",
            "false",
            "stale_value",
            "`strict` is `false`",
        ),
        (
            'We keep `edition = "2021"`.',
            "Cargo.toml",
            '[package]\nedition = "{}"\n',
            "2021",
            "2024",
            "stale_value",
            'edition = "2024"',
        ),
    ],
)
def test_a_stated_value(drift, shop, note, file, template, old, new, kind, rewrite):
    [finding] = drift(note, {file: template.format(old)}, {file: template.format(new)})
    assert (finding["kind"], finding["commit"], finding["rewrite"]) == (kind, shop.broke, rewrite)


@pytest.mark.parametrize(
    ("note", "after"),
    [
        ("`TIMEOUT` is 30 seconds.", "TIMEOUT = 30_000\n"),
        ("`TIMEOUT` is 30.", "TIMEOUT = 30.0\n"),
        ("`TIMEOUT` is 30.", "TIMEOUT = int(env('TIMEOUT', 30))\n"),
        ("`TIMEOUT` is 30.", "TIMEOUT = 15 * 2\n"),
        ("Set `TIMEOUT = 30` to debug.", "TIMEOUT = 60\n"),
        ("If `TIMEOUT` is 30, wait.", "TIMEOUT = 60\n"),
        ("`TIMEOUT` is in seconds.", "TIMEOUT = 60\n"),
    ],
)
def test_a_value_that_is_not_disproved(drift, note, after):
    assert drift(note, {"a.py": "TIMEOUT = 30\n"}, {"a.py": after}) == []


def test_a_version_that_a_range_allows_or_that_is_history(drift):
    requires = '[project]\nrequires-python = ">={}"\n'
    note = "We develop with Python 3.13. This has worked since Python 3.9."
    assert drift(note, {"pyproject.toml": requires.format("3.9")}, {"pyproject.toml": requires.format("3.11")}) == []


def test_the_gate_tests_values(shop):
    assert (
        "MAX_RETRIES is 3 in src/app.py" in shop.json("remember", "`MAX_RETRIES` is 5.", status=1)["error"]["message"]
    )
    assert shop.json("remember", "`MAX_RETRIES` is 3.")["checked_by"] == "code"


def test_commits(shop):
    dated = {"GIT_AUTHOR_DATE": "2024-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2024-01-01T00:00:00Z"}
    live = shop.git("rev-parse", "HEAD")
    shop.git("commit", "-q", "--allow-empty", "-m", "Fix", env=dated)
    old = shop.git("rev-parse", "HEAD")
    shop.git("commit", "-q", "--allow-empty", "--amend", "--no-edit")
    shop.fact(
        "fix", f"See `{live}` and {old}. Fixed in commit 1a2b3c4d. Upstream commit 5e6f7a8b. The colour is 9c0d1e2f."
    )
    assert [
        (f["kind"], f["text"], f.get("replacement")) for f in sorted(shop.findings(), key=lambda f: f["column"])
    ] == [("stale_commit", old, shop.git("rev-parse", "HEAD")), ("stale_commit", "1a2b3c4d", None)]


def test_evidence_follows_code_into_another_file_and_through_a_formatter(shop):
    shop.commit("Add", {"a.py": "import os\nconnect(host='db', tries=3)\n"})
    shop.json("remember", "The database allows three tries.", "--cite", "a.py:2")
    shop.commit("Move", {"a.py": "import os\n", "b.py": 'x = 1\nconnect(\n    host="db",\n    tries=3,\n)\n'})
    assert shop.findings() == []
    [evidence] = shop.json("why", "database")["evidence"]
    assert (evidence["path"], evidence["lines"]) == ("b.py", "2-5")
    shop.commit("Edit", {"b.py": 'connect(host="db", tries=4)\n'})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_evidence_that_is_only_the_start_of_the_line_now(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.write({"src/app.py": "MAX_RETRIES = 3 * 60\n"})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_a_revert_heals(drift, shop):
    assert len(drift("Call `work()` in `lib/old.py`.", {"lib/old.py": BODY}, {"lib/old.py": None})) == 2
    shop.git("revert", "--no-edit", "HEAD")
    assert shop.findings() == []


def test_the_commit_on_a_merged_branch_is_named(drift, shop):
    drift("Call `work()`.", {"a.py": BODY}, {})
    shop.git("checkout", "-q", "-b", "side")
    broke = shop.commit("Drop", {"a.py": ""})
    shop.git("checkout", "-q", "main")
    shop.commit("Other", {"b.py": "b = 1\n"})
    shop.git("merge", "-q", "--no-edit", "side")
    assert [(f["commit"], "branch_only" in f) for f in shop.findings()] == [(broke, False)]


@pytest.mark.parametrize(
    ("option", "said", "found"),
    [("--depth=1", "shallow", []), ("--filter=blob:none", "lacks", ["lib/old.py"]), ("--filter=tree:0", "lacks", [])],
)
def test_a_clone_with_less_history_finds_less_and_says_so(drift, shop, home, option, said, found):
    drift("Call `work()` in `lib/old.py`.", {"lib/old.py": BODY}, {"lib/old.py": None, "lib/other.py": "x = 1\n"})
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-q", option, shop.root.as_uri(), home / "clone")
    clone = Sandbox(home / "clone")
    objects = clone.git("count-objects", "-v")
    result = clone.run("check", "--json").json
    assert texts(result["findings"]) == found
    assert said in " ".join(result["notices"])
    assert clone.git("count-objects", "-v") == objects


@pytest.mark.parametrize("setting", ["commits = 1", "search_bytes = 1"])
def test_a_cap_on_history_is_said(drift, shop, setting):
    drift("Call `work()` and `theirs()`.", {"a.py": BODY}, {"a.py": ""})
    shop.configure(f"[check]\n{setting}")
    assert f"check.{setting.split()[0]}" in " ".join(shop.run("check", "--json").json["notices"])


def test_a_folder_is_not_saved_by_a_namesake(drift):
    before = {"client/a.js": "let a = 1\n", "core/client/b.js": "let b = 2\n"}
    assert texts(drift("The UI is in `client/`.", before, {"client/a.js": None})) == ["client/"]


def test_a_file_that_was_renamed_and_then_deleted(drift, shop):
    drift("See `lib/old.py`.", {"lib/old.py": BODY}, {"lib/old.py": None, "lib/new.py": BODY})
    last = shop.commit("Drop", {"lib/new.py": None})
    assert f"renamed in {shop.broke[:7]}, and deleted in {last[:7]}" in shop.findings()[0]["message"]


def test_names_inside_commands(drift):
    before = {"a.py": 'MODE = env("SHOP_MODE")\n', "requirements.txt": "quillo\n"}
    findings = drift(
        "Run `uv run quillo .`\n```sh\nexport SHOP_MODE=1\n```", before, {"a.py": "", "requirements.txt": ""}
    )
    assert texts(findings) == ["quillo", "SHOP_MODE"]


def test_accounts_examples_and_folders_named_in_words(drift):
    note = "It is verified against vite@7.0.0.\n\nRun `npm run dev` from `web/`.\n\nExamples:\n\n- `task_1.txt`"
    scripts = {"scripts": {"dev": "x"}}
    before = {
        "package.json": package(**scripts, devDependencies={"vite": "7.0.0"}),
        "web/package.json": package(**scripts),
        "out/task_1.txt": "x",
    }
    assert (
        drift(note, before, {"package.json": package(devDependencies={"vite": "8.0.0"}), "out/task_1.txt": None}) == []
    )


@pytest.mark.parametrize(
    "note",
    [
        "`PORT = 0` disables the server.",
        "`MAX_RETRIES` is 1 in CI.",
        "`MAX_RETRIES` is 2 per core.",
        "In production `MAX_RETRIES` is 32.",
        "`MAX_RETRIES` is 1 to 16.",
        "In the infra repo, run `make plan`.",
        "```sh\ncd other-lib\nmake install\n```",
    ],
)
def test_what_history_never_had_must_be_plainly_said(shop, note):
    shop.write({"CLAUDE.md": note})
    assert shop.findings() == []


@pytest.mark.parametrize(
    ("note", "text"),
    [
        ("Soft-deleted users are handled in `lib/old.py`.", "lib/old.py"),
        ("The legacy importer is `lib/old.py`.", "lib/old.py"),
        ("We removed the cache from `lib/old.py`.", "lib/old.py"),
        ("计费逻辑在lib/old.py里", "lib/old.py"),
        ("See `lib\\old.py`.", "lib\\old.py"),
        ("See `docs/My Guide.md`.", "docs/My Guide.md"),
        ("Never commit without running `make lint`.", "make lint"),
        ("Run `make check lint`.", "make check lint"),
        ("Render `<HomeView />`.", "<HomeView />"),
        ("See `a.tsx::HomeView`.", "a.tsx::HomeView"),
        ("Use `Color.DarkBlue`.", "Color.DarkBlue"),
        ("It has `MAX_SIZE=3`.", "MAX_SIZE=3"),
        ("| Key | Value |\n|---|---|\n| `MAX_SIZE` | 3 |", "`MAX_SIZE` | 3"),
    ],
)
def test_other_ways_to_say_it(drift, note, text):
    code = "export const MAX_SIZE = {}\nenum Color {{ Red, {} }}\n"
    before = {"lib/old.py": BODY, "docs/My Guide.md": "x", "Makefile": "check:\nlint:\n"}
    before["a.tsx"] = code.format(3, "DarkBlue") + "function HomeView() {}\n"
    after = {"lib/old.py": None, "docs/My Guide.md": None, "Makefile": "check:\n", "a.tsx": code.format(4, "")}
    assert texts(drift(note, before, after)) == [text]


def test_an_equal_value_proves_no_rename(drift):
    [finding] = drift("See `MAX_TRIES`.", {"a.py": "MAX_TRIES = 3\n"}, {"a.py": "WORKER_COUNT = 3\n"})
    assert "replacement" not in finding


def test_a_variable_that_a_settings_class_reads(drift):
    after = {"a.py": "class S(BaseSettings):\n    database_url: str\n"}
    assert drift("Set `DATABASE_URL`.", {"a.py": "x = env['DATABASE_URL']\n"}, after) == []


def test_a_folder_that_left_its_caches_behind(drift):
    before = {"api/a.py": BODY, ".gitignore": "__pycache__\n", "api/__pycache__/a.pyc": "x"}
    assert texts(drift("Handlers are in `api/`.", before, {"api/a.py": None, "http/a.py": BODY})) == ["api/"]


def test_a_facts_link_to_a_page_of_the_repo_is_mended_label_and_all(shop):
    shop.commit("Add", {"docs/guide.md": "Text.\n"})
    fact = shop.fact("guide", "Read [docs/guide.md](docs/guide.md#top).")
    shop.move("docs/guide.md", "docs/manual.md")
    shop.json("check", "--fix", "--yes")
    assert fact.read_text().endswith("Read [docs/manual.md](docs/manual.md#top).\n")


def test_evidence_that_was_commented_out(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.write({"src/app.py": "# MAX_RETRIES = 3\nMAX_RETRIES = 9\n"})
    assert [finding["kind"] for finding in shop.findings()] == ["evidence_changed"]


def test_a_folder_that_became_a_submodule(drift, shop):
    assert len(drift("See `lib/` and `lib/old.py`.", {"lib/old.py": BODY}, {"lib/old.py": None})) == 2
    shop.git("update-index", "--add", "--cacheinfo", f"160000,{shop.broke},lib")
    shop.git("commit", "-qm", "Make it a submodule")
    assert shop.findings() == []


def test_the_commit_that_ended_a_symbol_is_not_one_that_moved_it_or_tidied_up(drift, shop):
    drift("Call `do_work()`.", {"a.py": "def do_work(): ...\n"}, {"a.py": "", "b.py": "x = 1\ndef do_work(): ...\n"})
    ended = shop.commit("Drop", {"b.py": "# do_work is gone\n"})
    shop.commit("Tidy", {"b.py": ""})
    assert [finding["commit"] for finding in shop.findings()] == [ended]
