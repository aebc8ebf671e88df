"""The manual says what the code does."""

import re
from pathlib import Path

import pytest

from deploy.manual import reference_pages
from validator import Code
from validator.compatibility.rulebook import ChangeId

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_parts_are_current():
    stale = [path.name for path, text in reference_pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run: .venv/bin/python -m deploy.generate"


def test_every_code_and_change_id_is_documented():
    assert {*Code, *ChangeId} - set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/codes.md").read_text())) == set()


def test_the_python_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL)), {})
    assert "format /event_id expected a UUID" in capsys.readouterr().out


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_page_names_real_code():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    files = set(re.findall(r"`([\w/]+/[a-z_]+\.py)`", page))
    assert [file for file in files if not (ROOT / "validator" / file).exists()] == []
    names = re.findall(r"`(?:\w+\.)?(\w+)` in `([a-z_/]+\.py)`", page)
    assert len(names) > 15
    assert [
        name for name, file in names if not re.search(rf"\b{name}\b", (ROOT / "validator" / file).read_text())
    ] == []
    packages = [path.stem for path in (ROOT / "validator").iterdir() if (path / "__init__.py").exists()]
    assert [package for package in packages if f"`{package}`" not in page] == []
