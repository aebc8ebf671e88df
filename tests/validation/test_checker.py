import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.contracts import ORDERS, contract_from, faults
from validator import ContractError, load_contract
from validator.validation.checker import NO_EVENT, Checker, require_constraints
from validator.verdict import CLEAN, MAX_VIOLATIONS

ORDER = {
    "event_id": "6f9619ff-8b86-4011-b42d-00c04fc964ff",
    "customer_id": 7,
    "email": "a@example.com",
    "status": "paid",
    "currency": "EUR",
    "total": 20,
    "discount": 2.5,
    "created_at": "2026-01-01T08:00:00Z",
    "updated_at": "2026-01-01T09:00:00Z",
    "address": {"street": "1 Main St", "city": "Lyon", "zip": "69001", "country": "FR"},
    "items": [{"sku": "SKU-00001", "qty": 2, "price": 10}],
}
LISTS = """
fields:
  - {name: soft, type: array, items: {type: integer, severity: warning, constraints: {minimum: 1}}}
  - {name: hard, type: array, items: {type: string}}
"""


@pytest.fixture(scope="module")
def orders():
    return Checker(load_contract(ORDERS))


def encoded(event):
    return json.dumps(event).encode()


def test_decode_and_check_gives_the_event_with_its_verdict(orders):
    assert orders.decode_and_check(encoded(ORDER)) == (ORDER, CLEAN)
    event, verdict = orders.decode_and_check(b"{")
    assert (event, faults(verdict)) == (NO_EVENT, [("malformed", "")])


def test_a_rule_is_skipped_only_if_a_field_that_it_reads_is_unreadable(orders):
    verdict = orders.check(encoded(ORDER | {"total": "20", "updated_at": "2025-01-01T00:00:00Z"}))
    assert [(found.code, found.rule) for found in verdict.violations] == [
        ("type", None),
        ("rule", "updated_after_created"),
    ]
    assert faults(orders.check(encoded(ORDER | {"total": -1}))) == [("range", "/total"), ("rule", "")]


def test_no_message_holds_a_payload_value(orders):
    event = dict.fromkeys(ORDER, "secret") | {"address": dict.fromkeys(ORDER["address"], "secret"), "total": 31337e5}
    violations = orders.check(encoded(event)).violations
    assert len(violations) == 12
    assert not [found for found in violations if "secret" in found.message or "31337" in found.message]


@pytest.mark.slow
def test_a_million_bad_items_give_a_capped_list():
    verdict = Checker(contract_from(LISTS)).check(encoded({"hard": [0] * 1_200_000}))
    assert (len(verdict.violations), verdict.total) == (MAX_VIOLATIONS, 1_000_000)


def test_a_flood_of_warnings_cannot_hide_an_error():
    verdict = Checker(contract_from(LISTS)).check(encoded({"soft": [0] * 500, "hard": [0]}))
    assert (faults(verdict)[0], verdict.valid, verdict.total) == (("type", "/hard/0"), False, 501)


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 8), st.binary(max_size=4)), min_size=1, max_size=4))
def test_any_mutation_gets_a_verdict(orders, edits):
    value = bytearray(encoded(ORDER))
    for start, length, replacement in edits:
        value[start : start + length] = replacement
    event, verdict = orders.decode_and_check(bytes(value))
    if verdict.valid:
        assert json.loads(value) == event


def test_a_contract_that_promises_nothing_is_refused():
    require_constraints(contract_from(LISTS))
    with pytest.raises(ContractError, match="promises nothing"):
        require_constraints(contract_from("fields: []"))
