"""Which stacks a project uses, and which facts cannot leave their project."""

import pytest
from support.sandbox import made_up_password, project


@pytest.mark.parametrize(
    ("files", "tags"),
    [
        ({"svc/go.mod": "module x\nrequire github.com/spf13/cobra v1.8.0\n"}, {"go", "cobra"}),
        ({"Cargo.toml": "[dependencies]\nserde_json = '1'\n", "Dockerfile": ""}, {"rust", "serde-json", "docker"}),
        ({"pom.xml": "", "A.csproj": "", "Gemfile": "", "composer.json": "{}"}, {"jvm", "dotnet", "ruby", "php"}),
        (
            {"main.tf": "", ".github/workflows/ci.yml": "", ".claude/settings.json": "{}"},
            {"terraform", "ci", "claude-code"},
        ),
        ({"a.py": "import fitz\n", "setup.cfg": "[mypy]\n"}, {"python", "pdf", "mypy"}),
        ({"README.md": "import torch; Docker", "examples/x/package.json": "{}", "vendor/a.py": ""}, set()),
    ],
)
def test_stacks_come_from_real_use(home, files, tags):
    found = set(project(home / "p", files).json("pull")["stacks"])
    assert {tag for tag in found if "/" not in tag} - {"linux", "macos", "windows"} == tags


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Invoices go out from `src/billing.py`.", "a file of this project"),
        ("Call `send_invoice()` once.", "this project's own"),
        ("The password is {secret}", "secret"),
        ("Work in {root}.", "this project's folder"),
    ],
)
def test_a_fact_tied_to_one_project_is_stopped(shop, text, reason):
    shop.fact("tied", text.format(secret=made_up_password(), root=shop.root))
    assert reason in shop.json("promote", "tied", "--scope", "user-global", status=1)["error"]["message"]
    assert not (shop.config / "memory").exists()


def test_the_projects_folder_is_known_by_its_short_form(shop):
    shop.fact("tied", "Work in ~/shop.")
    assert "folder" in shop.json("promote", "tied", "--scope", "user-global", status=1)["error"]["message"]
