import pytest

from tests.support.framed import record
from tests.support.schema_registry import client, error
from validator.errors import InfrastructureError
from validator.registry.schema_registry.valid_subjects import ValidSubject

# Each version drops a required field, so BACKWARD allows them in this order and in no other.
VERSIONS = [record("Order", **dict.fromkeys(names, "int")) for names in ("abc", "ab", "a")]


def subject_of(registry, report_missing=None):
    return ValidSubject(client(registry.url), "raw", "orders", is_key=False, report_missing=report_missing)


def test_versions_that_arrive_out_of_order_are_registered_in_order(registry):
    registry.call("PUT", "/config", {"compatibility": "BACKWARD"})
    ids, subject = [registry.add(it, subject="raw-value") for it in VERSIONS], subject_of(registry)
    subject.ensure(ids[1])
    assert registry.ids("orders-value") == ids[:2]
    subject.ensure(ids[0])
    subject.ensure(ids[2])
    assert registry.ids("orders-value") == ids


def test_a_new_subject_takes_the_sources_compatibility_level(registry):
    registry.call("PUT", "/config", {"compatibility": "BACKWARD"})
    registry.call("PUT", "/config/raw-value", {"compatibility": "FORWARD"})
    ids = [registry.add(it, subject="raw-value") for it in reversed(VERSIONS)]
    subject_of(registry).ensure(ids[2])
    assert registry.ids("orders-value") == ids


def test_the_level_of_a_subject_that_exists_is_never_changed(registry):
    registry.call("PUT", "/config", {"compatibility": "BACKWARD"})
    registry.call("PUT", "/config/raw-value", {"compatibility": "NONE"})
    existing = registry.add(VERSIONS[2], subject="orders-value")
    with pytest.raises(InfrastructureError, match=r"under subject 'orders-value'.*HTTP 409.*compatibility level"):
        subject_of(registry).ensure(registry.add(VERSIONS[0], subject="raw-value"))
    assert registry.ids("orders-value") == [existing]


@pytest.mark.parametrize("context", ["", ":.eu:"])
def test_a_schema_keeps_its_id_references_rules_and_metadata(registry, context):
    registry.add(record("Money", cents="int"), subject=f"{context}money")
    rule = {"name": "positive", "kind": "CONDITION", "type": "CEL", "mode": "READ", "expr": "message.total.cents > 0"}
    parts = {
        "references": [{"name": "Money", "subject": "money", "version": 1}],
        "ruleSet": {"domainRules": [rule]},
        "metadata": {"tags": {"Order.total": ["PII"]}},
    }
    subject_of(registry).ensure(registry.add(record("Order", total="Money"), subject=f"{context}raw-value", **parts))
    source, valid = (registry.call("GET", f"/subjects/{context}{it}-value/versions/1") for it in ("raw", "orders"))
    assert valid | {"subject": ""} == source | {"subject": ""}


@pytest.mark.parametrize(
    ("registered_under", "expected"),
    [("raw-shop.Order", {"orders-shop.Order"}), ("shop.Order", set()), ("raw-eu-value", {"orders-value"})],
)
def test_the_subject_follows_the_producers_naming(registry, registered_under, expected):
    subject_of(registry).ensure(registry.add(VERSIONS[0], subject=registered_under))
    assert set(registry.call("GET", "/subjects")) - {registered_under} == expected


def test_a_refusal_says_which_right_is_missing(registry):
    number = registry.add(VERSIONS[0], subject="raw-value")
    registry.interfere = lambda path: error(403, 40301) if path == "/subjects/orders-value/versions" else None
    with pytest.raises(InfrastructureError, match=r"schema 1 under subject 'orders-value'.*right to read and write"):
        subject_of(registry).ensure(number)


def test_a_check_names_each_missing_schema_once_and_writes_nothing(registry):
    ids, reports = [registry.add(it, subject="raw-value") for it in VERSIONS], []
    registry.add(VERSIONS[0], subject="orders-value")
    subject = subject_of(registry, reports.append)
    subject.check_latest()
    for schema_id in ids * 2:
        subject.ensure(schema_id)
    assert [it.split(".")[0] for it in reports] == [f"Subject 'orders-value' lacks schema {it}" for it in (3, 2)]
    assert registry.ids("orders-value") == ids[:1]
