"""The console over HTTP, on real Kafka and with a real OpenID Connect provider. No test here closes a record."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.consoles import EMAIL, KEY, TOKEN
from tests.support.processes import run_validator
from validator.console.web import api, pages, repair_pages

PAYMENTS = "/api/streams/payments"
ROUTES = [
    (method, route.path)
    for module in (api, pages, repair_pages)
    for route in module.router.routes
    for method in sorted(route.methods)
]
BODIES = {"verdict": {"event": "{}"}, "previews": {}}


def call(client, method, path, **names):
    path = path.format(**{"name": "payments", "cause_id": "0" * 12, "task_id": "0"} | names)
    body = BODIES.get(path.rpartition("/")[2], {"reason": "why"})
    return client.request(method, path, **({"json": body} if method == "POST" else {}))


def finished(site, client, started):
    assert started.status_code == 202, started.text
    path = f"/api/tasks/{started.json()['id']}"
    return site.process.wait_until(lambda: (it := client.get(path).json())["state"] != "running" and it, "the task")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}"])
def test_every_route_asks_who_is_there(site, header):
    client = site.client(headers={"authorization": header} if header else {})
    assert len(ROUTES) > 25
    assert {call(client, *route).status_code for route in ROUTES} == {401}
    assert (
        client.post(f"{PAYMENTS}/verdict", content="{", headers={"content-type": "application/json"}).status_code == 401
    )
    assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/static/console.css")] == [200] * 3


def test_another_teams_stream_is_answered_like_one_that_does_not_exist(site):
    client = site.signed_in("logistics-readers")
    task = finished(site, site.api, site.api.post(f"{PAYMENTS}/previews", json={"filters": {"field": ["amount"]}}))
    for method, path in ROUTES:
        hidden = call(client, method, path, task_id=task["id"])
        if "{" in path:
            missing = call(client, method, path, name="paymentz")
            assert (hidden.status_code, hidden.text) == (404, missing.text), path
        assert not re.search(f"payments|billing|{site.payments.source}", hidden.text), path
    assert client.get("/api/history", params={"stream": "payments"}).status_code == 404
    site.process.wait_until(lambda: site.api.get("/api/history").json()["total"], "the preview to be in the history")
    assert client.get("/api/history").json()["total"] == 0
    assert [it["name"] for it in client.get("/api/streams").json()["streams"]] == ["parcels"]


def test_a_derived_contract_shows_only_to_those_who_may_see_it(site):
    billing, logistics = site.signed_in("billing-readers"), site.signed_in("logistics-readers")
    cause = site.api.get(f"{PAYMENTS}/causes").json()[0]["id"]
    for _, path in (route for route in ROUTES if route[0] == "GET"):
        assert not re.search("parcels|logistics", call(billing, "GET", path, cause_id=cause).text), path
        assert "billing" not in call(logistics, "GET", path, name="parcels").text, path
    assert "parcels" in site.api.get("/streams/payments/contract").text


def test_a_user_without_a_grant_sees_nothing(site):
    client = site.signed_in("visitors")
    assert client.get("/api/streams").json()["streams"] == []
    assert "No streams that you may see" in client.get("/").text


@pytest.mark.parametrize("user", ["billing-readers", "billing-operators"])
def test_whatever_reveals_a_masked_value_needs_unmask(site, user):
    client = site.signed_in(user)
    shown = client.get(f"{PAYMENTS}/records")
    assert (len(shown.json()["records"]), EMAIL in shown.text, KEY in shown.text) == (7, False, False)
    for query in ({"unmask": "true"}, {"where": "true"}, {"key": "a"}, {"field": "email"}):
        assert client.get(f"{PAYMENTS}/records", params=query).status_code == 403
    for body in (
        *({"set": ["note=raw.email"]}, {"drop": ["email"]}, {"unmask": True}, {"merge": True}),
        *({"filters": {"where": "true"}}, {"action": "discard", "filters": {"key": ["a"]}}),
    ):
        assert client.post(f"{PAYMENTS}/previews", json=body).status_code == 403


def test_a_preview_belongs_to_its_user(site):
    operator, other = site.signed_in("billing-operators"), site.signed_in("billing-oncall")
    task = finished(site, operator, operator.post(f"{PAYMENTS}/previews", json={}))
    assert (task["report"]["chosen"], task["report"]["replayed"], task["report"]["other_streams"]) == (7, 0, None)
    assert other.post(f"/api/tasks/{task['id']}/discard", json={"reason": "mine now"}).status_code == 404
    assert operator.post(f"/api/tasks/{task['id']}/discard", json={"reason": " "}).status_code == 400


def test_an_unmasking_is_recorded_and_no_link_can_cause_one(site):
    client = site.signed_in("billing-oncall")
    csrf = client.headers.pop("x-csrf-token")
    for path in (f"{PAYMENTS}/records?unmask=true", f"/streams/payments/records?unmask=on&csrf={csrf}"):
        assert client.get(path).status_code == 403

    assert EMAIL in client.post("/streams/payments/records", data={"csrf": csrf, "unmask": "on"}).text

    def entries():
        return [it for it in client.get("/api/history").json()["entries"] if "oncall" in it["user"]]

    (entry,) = site.process.wait_until(entries, "the entry")
    assert (entry["action"], entry["user"]) == ("unmasked", "billing-oncall@example.com (billing-oncall)")


def test_the_history_shows_a_filter_s_expression_only_to_those_who_may_unmask(site):
    site.api.get(f"{PAYMENTS}/records", params={"where": "has(raw.email)"})
    oncall, reader = site.signed_in("billing-oncall"), site.signed_in("billing-readers")
    site.process.wait_until(lambda: "where has(raw.email)" in oncall.get("/api/history").text, "the entry")
    for path in ("/api/history", "/api/history?stream=payments", "/history", "/streams/payments/history"):
        text = reader.get(path).text
        assert ("where ***" in text, "has(raw" in text) == (True, False), path


def test_a_link_s_filter_stays_in_the_form_of_a_user_who_may_not_use_it(site):
    form = site.signed_in("billing-operators").get("/streams/payments/repair?field=email").text
    assert ('name="field" value="email"' in form, 'name="where"' in form) == (True, False)


def test_a_form_needs_its_csrf_token_and_this_origin(site):
    client = site.signed_in("billing-oncall")
    assert client.post("/streams/payments/repair", headers={"origin": site.url}).status_code == 303
    assert client.post("/streams/payments/repair", headers={"origin": "http://example.com"}).status_code == 403
    client.headers["x-csrf-token"] = "stale"
    assert {call(client, *route).status_code for route in [*ROUTES, ("POST", "/logout")] if route[0] == "POST"} == {403}


@pytest.mark.parametrize(("host", "status"), [("localhost:1", 200), ("[::1]", 200), ("example.com", 400), ("[", 400)])
def test_the_host_is_checked(site, host, status):
    answer = site.api.get("/api/streams", headers={"host": host})
    assert answer.status_code == status
    assert answer.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert answer.headers["cache-control"] == "no-store"


BAD_PREVIEWS = {
    "function: Extra inputs": {"function": "repairs:fix"},
    "filters.producers: Extra inputs": {"filters": {"producers": ["a"]}},
    "none inside another": {"set": ["note=[1].map(a, [2].map(b, a + b))"]},
    "at most 3 loops": {"filters": {"where": "[1]" + ".map(a, a + a)" * 4 + " == []"}},
    "1,000 characters": {"set": ["id=" + "1+" * 600 + "1"]},
    "at most 20": {"drop": ["a"] * 21},
    "is not a time": {"filters": {"since": "yesterday"}},
    "in '1 +'": {"set": ["id=1 +"]},
}


@pytest.mark.parametrize("complaint", BAD_PREVIEWS)
def test_a_bad_or_costly_preview_is_refused(site, complaint):
    answer = site.api.post(f"{PAYMENTS}/previews", json=BAD_PREVIEWS[complaint])
    assert (answer.status_code, complaint in answer.text) == (400, True), answer.text


@pytest.mark.parametrize("path", [f"{PAYMENTS}/verdict", "/streams/payments/contract", "/login"])
def test_a_large_request_is_refused(site, path):
    assert site.api.post(path, data={"event": "x" * 2**20}).status_code == 413


@pytest.mark.parametrize(
    "query", ["since=x", "since=9999-01-01&until=0001-01-01", "page=0", "page=" + "9" * 5000, "after=1.2", "state=%00"]
)
def test_an_odd_address_breaks_no_page(site, query):
    cause = site.api.get(f"{PAYMENTS}/causes").json()[0]["id"]
    for _, path in (route for route in ROUTES if route[0] == "GET"):
        assert call(site.api, "GET", f"{path}?{query}", cause_id=cause).status_code < 500, path


def test_the_summary_is_the_commands_report(site):
    printed = run_validator(
        "quarantine", "summary", "--config", site.config, "--stream", "payments", "--format", "json"
    )
    assert site.api.get(f"{PAYMENTS}/summary").json() == json.loads(printed.stdout)


def test_the_description_has_every_route(site):
    described = site.api.get("/api/openapi.json").json()
    routes = {(method.upper(), path) for path, item in described["paths"].items() for method in item}
    assert routes == {it for it in ROUTES if it[1].startswith("/api/")} - {("GET", "/api/openapi.json")}


@pytest.mark.parametrize(
    ("event", "codes"),
    [('{\r\n"id": 1, "amount": 0.10}', []), ('{"id": 1, "amount": 1, "fee": 2}', ["rule"]), ("{", ["malformed"])],
)
def test_a_pasted_event_gets_its_verdict(site, event, codes):
    verdict = site.api.post(f"{PAYMENTS}/verdict", json={"event": event}).json()
    assert (verdict["valid"], [it["code"] for it in verdict["violations"]]) == (not codes, codes)


def test_signing_in_uses_pkce_and_only_finishes_in_the_browser_that_began(site):
    client = site.client()
    authorize = client.get("/login", params={"next": "//example.com"}).headers["location"]
    query = parse_qs(urlsplit(authorize).query)
    assert (query["response_type"], query["code_challenge_method"]) == (["code"], ["S256"])
    callback = client.post(authorize, data={"sub": "visitors"}).headers["location"]

    assert site.client().get(callback).status_code == 401
    assert client.get(callback).headers["location"] == "/"
    assert client.get("/").status_code == 200


def test_signing_out_ends_a_copy_of_the_cookie(site):
    client = site.signed_in("billing-readers")
    copy = site.client(cookies=dict(client.cookies))
    assert copy.get("/api/streams").status_code == 200
    assert site.issuer in client.post("/logout").text
    assert copy.get("/api/streams").status_code == 401


def test_a_second_replica_has_its_own_sessions_which_expire(site):
    process, url = site.start_console(VALIDATOR_CONSOLE_SESSION_LIFETIME="3s")
    (cookie,) = site.signed_in("billing-readers").cookies.values()
    assert site.client(url, cookies={f"validator-{urlsplit(url).port}": cookie}).get("/").status_code == 401

    client = site.signed_in("billing-readers", url)

    process.wait_until(lambda: client.get("/api/streams").status_code == 401, "the session's end", interval=0.2)
    assert process.stop() == 0


def test_the_owner_gets_one_notice_whose_links_lead_to_the_causes(site):
    (notice,) = site.process.wait_until(lambda: site.inbox.take("/slack"), "the notice", interval=0.2)
    links = set(re.findall(r'"mrkdwn", "text": "<(http://.*?/causes/\w+)>"', json.dumps(notice)))
    assert [site.api.get(urlsplit(link).path).status_code for link in links] == [200, 200]
    assert EMAIL not in json.dumps(notice)


def test_the_log_holds_no_secret_and_no_value(site):
    site.client().get(f"/?token={TOKEN}")
    site.api.get(f"{PAYMENTS}/records", params={"key": f"{KEY}-1"})
    log = site.process.stdout + site.process.stderr
    assert "signed in" in log
    assert [it for it in (TOKEN, "s3cret", KEY, EMAIL) if it in log] == []
