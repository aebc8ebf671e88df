"""The files of a site, read as text."""

import re
from html import unescape
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.catalogues import MARKUP
from validator.export.catalogue.text import PAGE, markdown, markdown_code, page_of

_render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def as_html(file):
    return _render(file.read_text()) if file.suffix == ".md" else file.read_text()


def test_every_link_leads_to_a_file_and_an_anchor(site, hostile_site):
    pages = [file for folder in (site, hostile_site) for file in folder.rglob("*") if file.suffix in (".html", ".md")]
    links = [(page, urlsplit(it)) for page in pages for it in re.findall(r' (?:href|src)="([^"]*)"', as_html(page))]
    assert len(links) > 200
    for page, link in links:
        assert link.scheme in ("", "mailto")
        target = page.parent / link.path if link.path else page
        assert link.scheme or target.is_file(), (page, link)
        if link.fragment and target.suffix == ".html":
            assert target.read_text().count(f' id="{link.fragment}"') == 1, (page, link)


def test_markdown_says_what_the_page_does(site):
    text = (site / "contracts/orders.md").read_text()
    for line in (
        "| `total` | decimal | required | Gross amount, before the discount. | EUR | at least `0`; scale `2` |",
        "| `coupon` | 1.1 | `promotions` | 2027-06-30 | promotion-report |",
        "| crm-sync | growth | `customer_id`, `email` |",
        "- **Compatible.** Optional field 'promotions' (array) was added.",
    ):
        assert line in text.splitlines()


def test_markup_stays_text_in_markdown_and_svg(hostile_site):
    html = as_html(hostile_site / "contracts/orders.md")
    structure = "h1 h2 h3 p ul li strong code table thead tbody tr th td"
    assert set(re.findall(r"<(\w+)", html)) == {*structure.split(), "a", "img"}
    assert (html.count("<a "), html.count("<img "), html.count("<h1")) == (1, 1, 1)
    assert f"<td>{MARKUP}</td><td>{MARKUP}</td><td><code>{MARKUP}</code></td>" in unescape(html).replace("\n", "")
    picture = ElementTree.parse(hostile_site / "contracts/orders.svg")
    assert f"{MARKUP} ({MARKUP})" in [it.text for it in picture.iterfind(".//{*}title")]
    assert "<" not in (hostile_site / "assets/search.js").read_text()


@pytest.mark.parametrize(
    "text", [MARKUP, "- a", "+ a", "1. a", "12) a", "---", "# a", "> a", "__a__", "a\\", "a|b", "a\\|b", "<!--", "``"]
)
def test_text_comes_through_markdown_unchanged(text):
    def shown(source, wrapper):
        inner = re.search(wrapper, _render(source), re.DOTALL)[1]
        assert "<" not in inner
        return unescape(inner)

    assert shown(markdown(text), r"\A<p>(.*)</p>\n\Z") == text
    assert shown(f"| h |\n|---|\n| {markdown_code(text)} |", "<td><code>(.*)</code></td>") == text


def test_ordinary_prose_stays_readable_as_markdown():
    prose = "Set at 12:30 (UTC), as in version 1.1. See order_id: it's 5% of the total!"
    assert markdown(prose) == prose


def test_file_names_are_portable_and_distinct():
    names = ["orders", "Orders", "../orders", "a/b", "a\\b", "con", "nul.v1", "заказы", "订单", "x" * 300, ".", "a--b"]
    pages = [page_of(name) for name in names]
    assert pages[:2] == ["contracts/orders", "contracts/orders--" + pages[1][-12:]]
    assert len(set(pages)) == len(names)
    assert all(PAGE.fullmatch(page) and len(page) < 100 for page in pages)
    assert not {"contracts/con", "contracts/nul.v1"} & set(pages)
