"""Remakes docs/report.png from a made-up project. Run it with the development environment's Python."""

import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from dreamcheck.admin.selftest import temporary_home

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))


def main() -> None:
    from support import browser, sample_project

    with temporary_home() as home, sync_playwright() as playwright:
        (home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
        file = Path(sample_project.storefront(home).json("report")["file"])
        page = browser.launch(playwright).new_page(viewport={"width": 1120, "height": 1098}, color_scheme="dark")
        page.goto(file.as_uri())
        page.click("#notes summary:has(.false)")
        page.mouse.move(0, 0)
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
