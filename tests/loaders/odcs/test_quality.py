"""Quality rules, relationships and service levels."""

from dataclasses import asdict
from datetime import timedelta

import duckdb
import pytest

from tests.support.contracts import faults
from tests.support.odcs import document, loaded
from validator import Validator

AT = "{name: at, logicalType: timestamp}"
# a: 1, 1, 2, null. b: x, y, N/A, null.
ROWS = "select * from (values (1, 'x'), (1, 'y'), (2, 'N/A'), (null, null)) as t(a, b)"


def with_rule(where, rule):
    on = {name: f"quality: [{{{rule}}}]" if name == where else "" for name in ("a", "b", "table")}
    properties = f"{{name: a, logicalType: integer, {on['a']}}}, {{name: b, logicalType: string, {on['b']}}}"
    return loaded(document(properties, f"physicalName: orders_v1, {on['table']}"))


def only_check(contract, expected):
    (check,) = contract.quality
    assert contract.unenforced == ()
    return {key: value for key, value in (asdict(check) | {"type": check.type}).items() if key in expected}


def passes(check, **tables):
    with duckdb.connect() as database:
        for name, rows in ({"orders": ROWS} | tables).items():
            database.execute(f"create table {name} as {rows}")
        [(passed,)] = database.execute(f"select passed from ({check.query})").fetchall()
    return passed


@pytest.mark.parametrize(
    ("where", "rule", "expected"),
    [
        ("table", "metric: rowCount, mustBeGreaterThan: 10", {"type": "row_count", "min": 11, "max": None}),
        ("table", "metric: rowCount, mustBeBetween: [5, 9]", {"min": 5, "max": 9}),
        ("table", "rule: rowCount, mustBeLessThan: 9, severity: warn", {"max": 8, "severity": "warning"}),
        ("a", "metric: nullValues, mustBeLessOrEqualTo: 5, unit: percent", {"column": "a", "threshold": 0.95}),
        ("a", "metric: duplicateValues, mustBe: 0, name: once", {"columns": ("a",), "threshold": 1, "name": "once"}),
        ("a", "rule: duplicateCount, mustBeLessThan: 1", {"type": "uniqueness", "threshold": 1}),
        ("table", "metric: duplicateValues, mustBe: 0, arguments: {properties: [a, b]}", {"columns": ("a", "b")}),
        (
            "table",
            "type: custom, engine: validator, implementation: {type: quarantine_rate, max: 0.02}",
            {"type": "quarantine_rate", "max": 0.02},
        ),
    ],
)
def test_a_rule_becomes_the_check_that_says_the_same(where, rule, expected):
    assert only_check(with_rule(where, rule), expected) == expected


@pytest.mark.parametrize(
    ("where", "rule", "observed"),
    [
        ("a", "metric: nullValues", 1),
        ("a", "metric: nullValues, unit: percent", 25),
        ("a", "metric: duplicateValues", 1),
        ("b", "metric: missingValues, arguments: {missingValues: [null, N/A]}", 2),
        ("b", "metric: missingValues, arguments: {missingValues: [N/A, it's]}", 1),
        ("b", "metric: invalidValues, arguments: {validValues: [x]}", 2),
        ("b", "metric: invalidValues, arguments: {pattern: '^[a-z]$'}", 1),
        ("a", "metric: invalidValues, arguments: {validValues: [2]}, unit: percent", 50),
        ("a", "type: sql, query: 'SELECT sum(${property}) FROM ${object};'", 4),
        ("a", "type: sql, query: 'SELECT max({property}) FROM {object} -- the top'", 2),
        ("table", "type: sql, query: SELECT count(*) FROM orders_v1", 4),
    ],
)
def test_any_other_limit_becomes_sql_that_measures_the_same(where, rule, observed):
    limits = {
        f"mustBe: {observed}": True,
        f"mustNotBe: {observed}": False,
        f"mustBeGreaterThan: {observed}": False,
        f"mustBeBetween: [{observed}, 99]": True,
    }
    assert {limit: passes(*with_rule(where, f"{rule}, {limit}").quality) for limit in limits} == limits


@pytest.mark.parametrize(
    ("rule", "value", "code", "valid"),
    [
        ("metric: nullValues, mustBe: 0", None, "required", False),
        ("metric: invalidValues, mustBe: 0, arguments: {validValues: [x]}", "y", "allowed_values", False),
        ("rule: validValues, validValues: [x], severity: warning", "y", "allowed_values", True),
        ("metric: invalidValues, mustBe: 0, arguments: {pattern: ^x}", "y", "pattern", False),
    ],
)
def test_a_rule_that_tolerates_nothing_is_checked_on_each_event(rule, value, code, valid):
    validator = Validator(with_rule("b", rule))
    verdict = validator.validate({"b": value})
    assert (faults(verdict), verdict.valid) == ([(code, "/b")], valid)
    assert faults(validator.validate({"b": "x"})) == []


def test_a_warning_does_not_soften_the_other_constraints_of_its_property():
    rule = "{metric: invalidValues, mustBe: 0, severity: warning, arguments: {validValues: [x]}}"
    contract = loaded(document(f"{{name: b, logicalType: string, required: true, quality: [{rule}]}}"))
    assert not Validator(contract).validate({}).valid
    assert [(check.severity, passes(check)) for check in contract.quality] == [("warning", False)]


def test_unique_is_a_uniqueness_check():
    expected = {"type": "uniqueness", "columns": ("a",)}
    assert only_check(loaded(document("{name: a, logicalType: integer, unique: true}")), expected) == expected


@pytest.mark.parametrize(
    "target", ["customers.id", "schema/t1/properties/p1", "other.yaml#/schema/customers/properties/id"]
)
def test_a_relationship_is_a_referential_check(target):
    text = document(f"{{name: a, logicalType: integer, relationships: [{{to: '{target}'}}]}}")
    text += "  - {id: t1, name: customers, properties: [{id: p1, name: id, logicalType: integer}]}"
    expected = {"column": "a", "table": "customers", "table_column": "id"}
    assert only_check(loaded(text, "c.yaml#orders"), expected) == expected


def test_a_composite_relationship_matches_whole_rows():
    link = "relationships: [{from: [orders.a, orders.b], to: [pairs.c, pairs.d]}]"
    (check,) = loaded(document("{name: a, logicalType: integer}, {name: b, logicalType: string}", link)).quality
    assert passes(check, pairs=f"select a as c, b as d from ({ROWS})")
    assert not passes(check, pairs=f"select 3 - a as c, b as d from ({ROWS})")


@pytest.mark.parametrize(
    ("level", "age"),
    [
        ("property: latency, value: 4, unit: d, element: orders.at", timedelta(days=4)),
        ("property: freshness, value: 90, unit: minutes", timedelta(minutes=90)),
        ("property: ly, value: PT1H30M, element: at", timedelta(minutes=90)),
    ],
)
def test_latency_is_freshness(level, age):
    expected = {"type": "freshness", "column": "at", "max_age": age}
    assert only_check(loaded(document(AT, rest=f"slaProperties: [{{{level}}}]")), expected) == expected


def test_a_service_level_of_another_table_is_left_to_it():
    rest = (
        f"  - {{name: refunds, properties: [{AT}]}}\nslaProperties: [{{property: ly, value: 1h, element: refunds.at}}]"
    )
    checks = {name: len(loaded(document(AT, rest=rest), f"c.yaml#{name}").quality) for name in ("orders", "refunds")}
    assert checks == {"orders": 0, "refunds": 1}


def test_a_rules_schedule_is_the_contracts():
    assert with_rule("table", "metric: rowCount, mustBe: 1, schedule: 0 20 * * *").schedule.cron == "0 20 * * *"


def test_a_service_level_that_misnames_its_table_goes_to_the_one_with_that_property():
    text = document(AT, rest="  - {name: refunds}\nslaProperties: [{property: ly, value: 1h, element: tab1.at}]")
    orders, refunds = (loaded(text, f"c.yaml#{name}") for name in ("orders", "refunds"))
    assert (len(orders.quality), refunds.quality, refunds.unenforced) == (1, (), ())
