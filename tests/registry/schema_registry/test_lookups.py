"""When a denied id is believed. The answers of Karapace and Redpanda follow their source code."""

import re
from functools import partial

import pytest

from tests.support.framed import record
from tests.support.schema_registry import RegistryProxy, SleepingClock, client, error
from validator.clock import last_read
from validator.errors import InfrastructureError
from validator.registry.schema_registry.waits import (
    FAILED_WAIT_INTERVAL_SECONDS,
    FORGET_SECONDS,
    MAX_FAILED_WAITS,
    NEAR_IDS,
    WAIT_SECONDS,
    NotFoundYet,
)
from validator.registry.subjects import Subjects
from validator.settings.model import SchemaRegistrySettings

ORDER, REFUND = record("Order", qty="int"), record("Refund", qty="int")
USER = {"user": "gate", "password": "secret"}


@pytest.fixture
def clock(monkeypatch):
    # With fewer tries in each wait, a test sends fewer requests.
    monkeypatch.setattr("validator.registry.schema_registry.waits.RETRY_SECONDS", WAIT_SECONDS / 2)
    token = last_read.set(None)
    yield SleepingClock()
    last_read.reset(token)


def with_acls(registry, allowed, *, id_answer, subject_answer=error(403, 40301)):  # noqa: B008
    """Lets the client read only the `allowed` subjects, and gives `id_answer` for every id outside them."""

    def interfere(path):
        if path == "/subjects":
            return 200, [it for it in registry.call("GET", path) or () if it in allowed]
        if match := re.match(r"/schemas/ids/(\d+)", path):
            return None if any(int(match[1]) in registry.ids(it) for it in allowed) else id_answer
        match = re.match(r"/subjects/([^/?]+)", path)
        return subject_answer if match and match[1] not in allowed else None

    registry.interfere = interfere


def test_a_schema_that_reaches_the_registry_late_is_found(registry, clock):
    number = registry.add(ORDER)
    registry.interfere = lambda path: (
        error(404, 40403) if "/ids/" in path and clock.now() < WAIT_SECONDS - 0.5 else None
    )
    assert client(registry.url, clock=clock).get(number) is not None


def test_a_denied_schema_is_taken_from_the_topics_subject_if_it_is_the_latest(registry, clock):
    number = registry.add(ORDER, subject="orders-value")
    registry.interfere = lambda path: error(404, 40403) if "/ids/" in path else None
    assert client(registry.url, sleeps=False, clock=clock).for_subject("orders-value").get(number) is not None


def test_every_server_is_asked_and_one_that_is_down_holds_nothing_up(registry, clock):
    number = registry.add(ORDER)
    with RegistryProxy() as behind, RegistryProxy() as down:
        down.interfere = lambda path: error(503, 50301)
        schemas = client(f"{behind.url},{down.url},{registry.url}", clock=clock)
        assert schemas.get(number) is not None
        assert clock.now() < 0.1
        assert schemas.get(99) is None
        assert len(down.requests) == 1


@pytest.fixture(params=["by id", "in a subject"])
def find(request, registry, clock):
    """Looks an id up for the topic `orders`, as a contract file does and as a subject does."""
    registry.add(ORDER, subject="orders-value")
    if request.param == "by id":
        return client(registry.url, clock=clock).for_subject("orders-value").get
    subjects = Subjects(SchemaRegistrySettings(schema_registry=registry.url), clock.now, clock.sleep)
    subjects.versions("orders-value")
    return partial(subjects.find, "orders-value")


def add_with_delay(registry, clock):
    """Registers the next schema of `orders`, which the server that is asked hears of only after two seconds."""
    number, until = registry.add(REFUND, subject="orders-value"), clock.now() + 2
    latest = registry.call("GET", "/subjects/orders-value/versions/1")
    stale = {"/latest": (200, latest), "/versions?deleted=true": (200, [1]), f"/ids/{number}?": error(404, 40403)}
    registry.interfere = lambda path: next((stale[it] for it in stale if it in path and clock.now() < until), None)
    return number


@pytest.mark.parametrize("others", [0, 2 * NEAR_IDS], ids=["next of the subject", "next of the registry"])
def test_made_up_ids_neither_stall_a_stream_nor_use_up_the_wait_for_a_new_schema(registry, clock, find, others):
    for number in range(others):
        registry.add(record(f"Other{number}"), subject=f"other{number}-value")
    assert not any(find(number) for number in range(100, 110))
    assert clock.now() < 2 * MAX_FAILED_WAITS * WAIT_SECONDS
    assert find(add_with_delay(registry, clock)) is not None


def test_stray_bytes_cost_one_request_each_and_leave_the_waits_of_other_ids(registry, clock):
    registry.add(ORDER, subject="orders-value")
    orders = client(registry.url, sleeps=False, clock=clock).for_subject("orders-value")
    last_read.set(clock.now())
    for number in range(MAX_FAILED_WAITS):
        with pytest.raises(NotFoundYet):
            orders.get(2**30 + number)
    registry.requests.clear()
    assert not any(orders.get(2**29 + number) for number in range(10))
    assert len(registry.requests) == 10
    with pytest.raises(NotFoundYet):
        orders.get(5000)


def test_an_id_that_was_once_made_up_is_waited_for_again_later(registry, clock, find):
    assert find(2) is None
    clock.sleep(FORGET_SECONDS)
    assert find(add_with_delay(registry, clock)) is not None


def test_a_stream_waits_for_any_number_of_schemas_that_do_turn_up(registry, clock):
    orders = client(registry.url, sleeps=False, clock=clock).for_subject("orders-value")
    for number in range(1, 2 * MAX_FAILED_WAITS):
        with pytest.raises(NotFoundYet, match=f"waiting for schema {number}"):
            orders.get(number)
        assert registry.add(record(f"Order{number}"), subject="orders-value") == number
        assert orders.get(number) is not None
    assert clock.now() < FAILED_WAIT_INTERVAL_SECONDS


@pytest.mark.parametrize(
    "answers",
    [
        {"id_answer": error(404, 40403)},
        {"id_answer": error(404, 40403), "subject_answer": error(404, 40401)},
        {"id_answer": error(403, 403)},
        {"id_answer": error(404, 40401)},
    ],
    ids=["Karapace", "hidden subjects", "Redpanda", "Apicurio"],
)
class TestPermissions:
    @pytest.mark.parametrize("subject", ["orders-value", "shop.Order"], ids=["by topic", "by record"])
    def test_an_unknown_id_is_unknown(self, registry, clock, answers, subject):
        number = registry.add(ORDER, subject=subject)
        with_acls(registry, {subject, "orders-value"}, **answers)
        orders = client(registry.url, clock=clock, **USER).for_subject("orders-value")
        assert orders.get(99) is None
        assert orders.get(number) is not None

    def test_a_record_name_needs_no_right_to_the_topics_subject(self, registry, clock, answers):
        number = registry.add(ORDER, subject="shop.Order")
        with_acls(registry, {"shop.Order"}, **answers)
        orders = client(registry.url, clock=clock, **USER).for_subject("orders-value")
        assert orders.get(number) is not None
        assert orders.get(99) is None

    def test_a_missing_permission_is_an_outage_whatever_else_is_allowed(self, registry, clock, answers):
        number = registry.add(ORDER, subject="orders-value")
        registry.add(REFUND, subject="refunds-value")
        with_acls(registry, {"refunds-value"}, **answers)
        schemas = client(registry.url, clock=clock, **USER)
        with pytest.raises(InfrastructureError, match="right to read"):
            schemas.for_subject("orders-value").get(number)
        with_acls(registry, set(), **answers)
        with pytest.raises(InfrastructureError, match="right to read"):
            schemas.get(number)
        with_acls(registry, {"orders-value"}, **answers)
        assert schemas.for_subject("orders-value").get(number) is not None

    def test_a_permission_that_is_taken_away_is_an_outage(self, registry, clock, answers):
        old, new = (registry.add(it, subject="orders-value") for it in (ORDER, REFUND))
        orders = client(registry.url, clock=clock, **USER).for_subject("orders-value")
        assert orders.get(old) is not None
        with_acls(registry, set(), **answers)
        with pytest.raises(InfrastructureError, match="right to read"):
            orders.get(new)


def add_in_context(registry, context, subject):
    """Registers a schema with the id 2, whose reference has the same name in every context."""
    registry.add(record("Money", **{context.strip(":.") or "default": "int"}), subject=f"{context}money")
    references = [{"name": "Money", "subject": "money", "version": 1}]
    assert registry.add(record("Order", total="Money"), subject=context + subject, references=references) == 2


def money_field(schema):
    return schema.source.definition["fields"][0]["type"]["fields"][0]["name"]


def test_an_id_and_its_references_are_read_in_the_context_of_the_topics_subject(registry):
    add_in_context(registry, "", "refunds-value")
    add_in_context(registry, ":.eu:", "orders-value")
    schemas = client(registry.url)
    assert money_field(schemas.for_subject("refunds-value").get(2)) == "default"
    assert money_field(schemas.for_subject("orders-value").get(2)) == "eu"
    assert schemas.registry.versions_of(2, ":.eu:orders-value") == [(":.eu:orders-value", 1)]
    assert "eu" in schemas.registry.version(":.eu:orders-value").schema.references["Money"]


def test_a_subject_in_two_contexts_needs_one_in_the_url(registry):
    for context in (":.eu:", ":.us:"):
        add_in_context(registry, context, "orders-value")
    with pytest.raises(InfrastructureError, match=r":\.eu:orders-value, :\.us:orders-value.*/contexts/\.NAME"):
        client(registry.url).for_subject("orders-value").get(2)
    assert money_field(client(f"{registry.url}/contexts/.us").for_subject("orders-value").get(2)) == "us"


def test_a_registry_that_searches_the_contexts_itself_is_given_the_subject(registry):
    """Confluent's does so, and names the subject that it found."""
    add_in_context(registry, "", "refunds-value")
    add_in_context(registry, ":.eu:", "orders-value")
    found = registry.call("GET", "/contexts/.eu/schemas/ids/2") | {"subject": ":.eu:orders-value"}
    registry.interfere = {"/contexts": error(403, 40301), "/schemas/ids/2?subject=orders-value": (200, found)}.get
    assert money_field(client(registry.url).for_subject("orders-value").get(2)) == "eu"
