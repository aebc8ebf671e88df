"""The manual says what the code does."""

import re
from pathlib import Path

import pytest

from deploy.manual import reference_pages
from validator import Code
from validator.compatibility.rulebook import ChangeId

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_generated_parts_are_current():
    stale = [path.name for path, text in reference_pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run: .venv/bin/python -m deploy.generate"


def test_every_code_and_change_id_is_documented():
    assert {*Code, *ChangeId} - set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/codes.md").read_text())) == set()


def test_the_python_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL)), {})
    assert "format /event_id expected a UUID" in capsys.readouterr().out


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    """GitHub makes an anchor of a heading by dropping its punctuation, and joining its words with hyphens."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    def resolves(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    assert [link for link in links if not resolves(*link)] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    names = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]]
    assert [name for name in names if f"({name})" not in index] == ["README.md"]


def test_the_pages_that_code_and_messages_name_exist():
    files = [file for folder in ("validator", "deploy", "benchmarks") for file in (ROOT / folder).rglob("*")]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".yaml", ".txt", ".html")]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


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
