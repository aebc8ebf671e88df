"""Remakes the pictures in this folder from what the commands give today: `make pictures`."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.support.browser import chromium
from tests.support.catalogues import EXAMPLE
from tests.support.processes import ValidatorProcess

HERE = Path(__file__).parent
COLUMNS = 110
_ANSI = ("0e1216", "ff9d94", "5fd4a0", "f0c568", "8ab4f8", "c0adff", "6cd0e0", "e7ebef")
_COLOURS = [(int(it[:2], 16), int(it[2:4], 16), int(it[4:], 16)) for it in _ANSI]


def validator(*arguments: str | Path) -> str:
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "NO_COLOR": ""}
    command = [sys.executable, "-m", "validator", *arguments]
    return subprocess.run(command, env=os.environ | terminal, check=True, capture_output=True, encoding="utf-8").stdout


def console_page() -> None:
    with TemporaryDirectory() as logs, chromium() as browser:
        process = ValidatorProcess(Path(logs), "demo", "--console", "--port", "0")
        try:
            page = browser.new_page(viewport={"width": 1240, "height": 900}, device_scale_factor=1.5)
            page.goto(process.wait_until(lambda: re.search(r"(http://\S+)\n", process.stdout), "the link")[1])
            page.get_by_role("link", name="orders").click()
            page.mouse.move(0, 0)
            # The page updates itself. It is whole once the gate has caught up and the index has followed.
            expect(page.locator("#counts dd").last).to_have_text(re.compile(r"^\d$"), timeout=120_000)
            expect(page.locator(".notice:visible")).to_have_count(0, timeout=120_000)
            page.wait_for_timeout(3000)
            page.reload()
            page.screenshot(path=HERE / "console.png")
        finally:
            process.stop()


def catalogue() -> None:
    with TemporaryDirectory() as site, chromium() as browser:
        validator("export", "docs", EXAMPLE, "--output", site, "--title", "Shop data")
        page = browser.new_page(viewport={"width": 1180, "height": 838})
        page.goto(Path(site, "contracts", "orders.html").as_uri())
        page.screenshot(path=HERE / "catalogue.png")


def demo() -> None:
    story = validator("demo").partition("Try next")[0]
    console = Console(file=io.StringIO(), width=COLUMNS, record=True)
    lines = Text.from_ansi(story).split()
    console.print(Text("\n").join(lines[1:-1]))
    picture = console.export_svg(title="validator demo", theme=TerminalTheme(_COLOURS[0], _COLOURS[-1], _COLOURS))
    # Rich would have each reader's browser fetch a font.
    (HERE / "demo.svg").write_text(re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL), encoding="utf-8")


if __name__ == "__main__":
    console_page()
    catalogue()
    demo()
