"""The site in headless Chromium, opened from disk with the network off."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.catalogues import MARKUP

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def is_a_file(url):
    """Whether the request succeeds says less: leaving a page cuts short the one for its icon."""
    parts = urlsplit(url)
    return parts.scheme == "file" and Path(unquote(parts.path)).is_file()


@pytest.fixture
def visit(browser):
    """Fails the test if a page logs an error, or asks for anything but a file that exists."""
    trouble, contexts = [], []

    def open_page(file, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror"):
            page.on(event, lambda it: trouble.append(it))
        page.on("request", lambda it: is_a_file(it.url) or trouble.append(it.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def results(page, query):
    page.get_by_role("combobox").fill(query)
    return page.get_by_role("option").evaluate_all(
        "all => all.map(it => [...it.children].slice(0, 2).map(part => part.textContent).join(' ').trim())"
    )


def test_search_finds_by_name_meaning_and_mark(site, visit):
    page = visit(site / "index.html")
    expected = {
        "email orders string": ["email in orders"],
        "kg": ["weight in shipments"],
        "RECÉIPT": ["email in orders"],
        "wallet": ["method in payments"],
        "deprecated": ["fax in customers", "coupon in orders"],
        "logistics": ["logistics", "shipments"],
        "fraud": ["fraud-model in orders", "fraud-model in payments"],
        "(.*": [],
    }
    assert {query: results(page, query) for query in expected} == expected
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")
    assert results(page, "payments")[0] == "payments"
    assert len(results(page, "e")) == 30
    expect(page.get_by_role("status")).to_contain_text("The first 30 of ")


def test_the_keyboard_alone_reaches_a_field_of_another_contract(site, visit):
    page = visit(site / "contracts/payments.html")
    page.keyboard.press("/")
    page.keyboard.type("orders items")
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.get_by_role("option", selected=True)).to_contain_text("items[].sku")
    page.keyboard.press("Enter")
    expect(page.locator("tr:target")).to_contain_text("^SKU-[0-9]{5}$")
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_the_first_tab_skips_to_the_content(site, visit):
    page = visit(site / "index.html")
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("baskets")


def test_results_and_boxes_can_be_clicked(site, visit):
    page = visit(site / "index.html")
    page.locator("svg a", has_text="daily-revenue").click()
    expect(page).to_have_title("daily-revenue · Shop data")
    page.wait_for_load_state()
    results(page, "identity")
    page.get_by_role("option").first.click()
    expect(page.locator(":target")).to_contain_text("identity@example.com")


def test_the_theme_follows_the_system_until_it_is_switched(site, visit):
    page = visit(site / "index.html", color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(14, 18, 22)")
    page.get_by_role("button", name="Dark theme", pressed=True).press("Enter")
    page.goto((site / "contracts/orders.html").as_uri())
    expect(page.locator("html")).to_have_css("background-color", "rgb(247, 248, 249)")


def test_a_page_is_whole_without_scripts(site, visit):
    page = visit(site / "contracts/orders.html", java_script_enabled=False)
    expect(page.get_by_text("Negative discounts were refunds in disguise.")).to_be_visible()
    expect(page.get_by_role("combobox")).to_be_hidden()


def test_no_page_scrolls_sideways(site, hostile_site, visit):
    page = visit(site / "index.html")
    for file in (*site.glob("*.html"), site / "contracts/orders.html", *hostile_site.rglob("*.html")):
        page.goto(file.as_uri())
        for width in (320, 930):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (file.name, width)


def test_markup_in_a_contract_is_only_shown(hostile_site, visit):
    # Without the page's own policy, which would hide a failure to escape.
    page = visit(hostile_site / "index.html", bypass_csp=True)
    for file in hostile_site.rglob("*.html"):
        page.goto(file.as_uri())
        assert MARKUP in page.inner_text("main")
        assert f"{MARKUP} in orders" in results(page, "onerror")
        assert page.locator("em, img[onerror], body script").count() == 0
        assert page.evaluate("window.ran") is None
    results(page, "onerror derived string")
    page.keyboard.press("Enter")
    expect(page.locator("tr:target")).to_contain_text(r"# j\x1b\u202e")
