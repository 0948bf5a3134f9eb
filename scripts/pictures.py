"""Remakes the pictures in docs/ by running dreamcheck on made-up projects. Use the development environment's Python."""

import re
import sys
from io import StringIO
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from dreamcheck.admin.selftest import temporary_home

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

_TERMINAL = (
    "<pre style=\"margin: 0; padding: 20px; width: fit-content; font: 14px/1.3 'DejaVu Sans Mono', monospace;"
    ' color: {foreground}; background: {background}">{code}</pre>'
)


def draw_report(home: Path, browser: Browser) -> None:
    from support.sample_project import storefront

    file = Path(storefront(home).json("report")["file"])
    page = browser.new_page(viewport={"width": 1120, "height": 1098}, color_scheme="dark")
    page.goto(file.as_uri())
    page.click("#notes summary:has(.false)")
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0)")
    page.screenshot(path=ROOT / "docs/report.png")


def draw_fix(home: Path, browser: Browser) -> None:
    from support.sample_project import neglected
    from support.terminal import in_terminal

    shown = in_terminal(neglected(home), ["fix"], "a\n" * 4, {"TERM": "xterm", "NO_COLOR": ""}).replace("\r\n", "\n")
    without_progress = re.sub(r"\A.*?(?=\x1b\[2m\[1/)", "\n", shown, flags=re.S)
    console = Console(record=True, file=StringIO(), width=80)
    console.print(Text.from_ansi(f"$ dreamcheck fix\n{without_progress}".rstrip()))
    page = browser.new_page(device_scale_factor=1.5)
    page.set_content(console.export_html(theme=MONOKAI, inline_styles=True, code_format=_TERMINAL))
    page.locator("pre").screenshot(path=ROOT / "docs/fix.png")


def main() -> None:
    from support.browser import launch

    for draw in (draw_fix, draw_report):
        with temporary_home() as home, sync_playwright() as playwright:
            (home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
            draw(home, launch(playwright))


if __name__ == "__main__":
    main()
