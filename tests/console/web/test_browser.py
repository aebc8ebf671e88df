"""The console in headless Chromium, on real Kafka. The last tests empty the quarantines that the others look at."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.catalogues import MARKUP
from tests.support.consoles import EMAIL, KEY
from tests.support.quarantines import payment

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def sign_in(browser, site):
    """Fails the test if a script throws, or if a page of the console breaks its own content security policy."""
    trouble, contexts = [], []

    def open_page(user, path="/", **options):
        contexts.append(browser.new_context(base_url=site.url, **options))
        # The provider's login page would fetch its styles from the internet.
        contexts[-1].route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda it: "Content Security Policy" in it.text and trouble.append(it.text))
        page.goto(path)
        page.get_by_role("link", name="Sign in with").click()
        page.get_by_role("button", name=user, exact=True).first.click()
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def press(page, name):
    page.get_by_role("button", name=name).click()


def post(page, path, **fields):
    """Sends a form that the page does not offer, with the user's own session and CSRF token."""
    csrf = page.locator("[name=csrf]").first.input_value()
    return page.request.post(path, form={"csrf": csrf, **fields}, max_redirects=0).status


def test_a_viewer_from_another_team_can_neither_see_nor_unmask_nor_replay(site, sign_in):
    page = sign_in("logistics-readers")
    expect(page.locator("tbody th")).to_have_text(["parcels"])
    expect(page.locator(".tiles dd").first).to_have_text(re.compile(r"^21 of them"))
    page.keyboard.press("/")
    page.keyboard.type("payments")
    expect(page.get_by_text("No stream matches")).to_be_visible()

    assert page.goto("/streams/payments").status == 404
    assert post(page, "/streams/payments/records", unmask="on") == 404
    assert post(page, "/streams/payments/preview", action="replay") == 404

    page.goto("/streams/parcels/records")
    expect(page.locator(".failing")).to_contain_text("***")
    expect(page.get_by_label("Unmask")).to_have_count(0)
    assert post(page, "/streams/parcels/records", unmask="on") == 403
    assert post(page, "/streams/parcels/preview", action="replay") == 403
    page.get_by_role("link", name="Repair").click()
    expect(page.get_by_text("You may view this stream, but not repair it")).to_be_visible()
    assert site.open_counts() == {"payments": 7, "parcels": 2}


def test_every_page_keeps_users_text_as_text_and_fits_a_phone(site, sign_in):
    page = sign_in("billing-oncall", "/streams/payments/records", viewport={"width": 360, "height": 720})

    def check():
        assert page.evaluate("[window.ran, document.querySelectorAll('main em, main img').length]") == [None, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url

    page.get_by_label("Unmask").check()
    expect(page.locator(".failing").first).to_contain_text("<script>window.ran=1</script>")
    check()
    causes = [f"/streams/payments/causes/{it['id']}" for it in site.api.get("/api/streams/payments/causes").json()]
    for path in ("/", "/history", *causes, *(f"/streams/payments{it}" for it in ("", "/repair", "/contract"))):
        assert page.goto(path).ok
        check()
    page.get_by_label("Event").fill(json.dumps({"id": 1, "amount": 1, MARKUP: "</textarea><em>"}))
    press(page, "Check")
    expect(page.get_by_role("status")).to_contain_text("unknown_field")
    check()


def test_the_keyboard_reaches_a_record_and_the_theme_is_remembered(sign_in):
    page = sign_in("billing-readers", color_scheme="dark")
    press(page, "Switch between light and dark")
    for title in ("^payments", "^Wrong type in amount"):
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        expect(page).to_have_title(re.compile(title))
        page.wait_for_load_state()
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".record[open]")).to_have_count(2)
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_discarding_everything_releases_a_held_record(site, sign_in):
    page = sign_in("logistics-operators", "/streams/parcels")
    expect(page.locator(".causes tbody tr")).to_have_count(1)
    page.get_by_role("link", name="1 record held").click()
    expect(page.get_by_role("button", name="Repair or discard")).to_have_count(0)
    page.get_by_role("link", name="See what they wait for").click()

    page.get_by_role("link", name="Repair", exact=True).click()
    press(page, "Preview discard")
    expect(page.get_by_text("1 held record would be released")).to_be_visible()
    page.get_by_label("Reason").fill("A broken scale")
    press(page, "Discard 1 record")
    expect(page.get_by_text("1 held record released")).to_be_visible()
    assert [it.value for it in site.payments.kafka.read(site.parcels["valid"])] == [b'{"weight": 2}']


def test_a_new_user_goes_from_the_overview_to_an_empty_quarantine(site, sign_in):
    page = sign_in("billing-oncall")
    page.get_by_role("link", name="payments").click()
    page.get_by_role("link", name="Wrong type in amount").click()
    expect(page.locator(".expects")).to_contain_text("amount is a decimal, and is required")
    expect(page.locator(".failing").first).to_contain_text('"amount": "4.50"')
    assert EMAIL not in page.content()
    assert KEY not in page.content()

    press(page, "Repair or discard")
    page.get_by_label("Set", exact=True).fill("amount=decimal(")
    press(page, "Preview replay")
    expect(page.get_by_role("alert")).to_contain_text("set: in 'decimal('")
    page.get_by_label("Set").fill("")
    press(page, "amount=decimal(value)")
    press(page, "Preview replay")
    expect(page.get_by_role("heading", name="5 of 5 records would pass")).to_be_visible()
    expect(page.locator(".change").first).to_have_text('/amount"0.50"→0.50')
    expect(page.locator("#command")).to_contain_text("--set 'amount=decimal(value)'")
    page.get_by_label("Drop").fill("email")
    expect(page.get_by_label("Reason")).to_be_hidden()
    # After a step back, the form must again hold the repair that was previewed.
    page.goto("/history")
    page.go_back()
    expect(page.get_by_label("Drop")).to_have_value("")

    # This record has the same cause, but nobody has previewed it.
    site.payments.send([payment(77, "7.70")], "--contract", "payments")
    page.get_by_label("Reason").fill("The till sent text")
    press(page, "Replay 5 records")
    expect(page.get_by_role("heading", name="Replayed 5 records")).to_be_visible()
    assert [json.loads(it.value)["amount"] for it in site.payments.replayed()] == [0.5, 1.5, 2.5, 3.5, 4.5]

    page.get_by_role("link", name="Repair", exact=True).click()
    press(page, "Preview discard")
    page.get_by_label("Reason").fill("Test traffic")
    press(page, "Discard 3 records")
    page.get_by_role("link", name="Back to payments").click()
    expect(page.get_by_text("The quarantine is empty")).to_be_visible()
    assert site.payments.report("summary", "--contract", "payments")["open"] == 0

    page.get_by_role("link", name="history", exact=True).click()
    discarded, replayed = (page.locator("tbody tr", has_text=it) for it in ("Test traffic", "The till sent text"))
    expect(discarded).to_contain_text("discarded 3 records")
    for text in ("replayed 5 records", "billing-oncall@example.com", "amount=decimal(value)", "cause"):
        expect(replayed).to_contain_text(text)

    press(page, "Sign out")
    assert page.goto("/history").status == 401
