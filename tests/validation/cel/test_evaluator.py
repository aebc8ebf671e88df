import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest

from tests.support.contracts import ORDERS
from tests.support.rules import evaluate, outcome, rule_set, sample_shape
from validator import load_contract
from validator.contract.model import Rule
from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import Instant
from validator.validation.cel import RuleSet
from validator.validation.cel.fast_path import generate_fast_path
from validator.verdict import Code, Severity, Violation

NOON = "timestamp('2025-03-01T12:00:00Z')"
NOON_SECONDS = 1_740_830_400
FOR_EVER = {"start": "0001-01-01T00:00:00Z", "end": "9999-12-31T23:59:59Z"}

# Each is true, which is checked by seeing its negation break.
TRUE = [
    ("event.total > 0", {"total": 0.5}),
    ("event.total == 3 && event.total in [3, 4]", {"total": 3.0}),
    ("event.total / 2.0 == 1.5", {"total": 3}),
    ("event.total > 1e308", {"total": 10**400}),
    ("event.count / 2 == 1", {"count": 3.0}),
    ("event.count % 7 == 2", {"count": Decimal("1E+2")}),
    ("event.count > 9223372036854775807 && event.count != event.other", {"count": 2**64 + 1, "other": 2**64}),
    ("string(event.count) == '18446744073709551617' && double(event.count) > 1e19", {"count": 2**64 + 1}),
    ("event.price == 19.99 && event.amount == event.price", {"price": Decimal("19.99"), "amount": "19.990"}),
    ("event.amount == 19.99", {"amount": Decimal("19.99")}),
    ("event.end > event.start", {"start": "2025-03-01T08:00:00.123456788Z", "end": "2025-03-01T08:00:00.123456789Z"}),
    ("event.end == event.start", {"start": "2025-03-01t08:00:00z", "end": "2025-03-01T09:00:00+01:00"}),
    ("event.end == event.start", {"start": "2016-12-31T23:59:60Z", "end": "2017-01-01T00:00:00Z"}),
    ("event.end > event.start", {"start": "0000-02-29T00:00:00Z", "end": "0001-01-01T00:00:00+01:00"}),
    ("event.end - event.start == duration('1ns')", {"start": Instant(0), "end": "1970-01-01T00:00:00.000000001Z"}),
    (f"event.seconds == {NOON} + duration('0.25s')", {"seconds": NOON_SECONDS + 0.25}),
    (f"event.millis == {NOON}", {"millis": NOON_SECONDS * 10**3}),
    (f"event.millis == {NOON}", {"millis": Instant(NOON_SECONDS * 10**9)}),
    (f"event.micros == {NOON} + duration('1us')", {"micros": NOON_SECONDS * 10**6 + 1}),
    (f"event.nanos == {NOON} + duration('1ns')", {"nanos": NOON_SECONDS * 10**9 + 1}),
    ("event.seconds == timestamp('1970-01-01T00:00:00Z')", {"seconds": 0}),
    ("event.start.getHours('Asia/Tokyo') == 21", {"start": "2025-03-01T12:00:00Z"}),
    (f"event.day + duration('12h') == {NOON}", {"day": "2025-03-01"}),
    ("event.day.getFullYear() == 2025", {"day": date(2025, 3, 1)}),
    ("event.blob == b'a\\000b' && size(event.blob) == 3", {"blob": "YQBi"}),
    ("string(event.blob) == 'YQBi'", {"blob": b"YQBi"}),
    ("event.id.startsWith('0')", {"id": "00000000-0000-0000-0000-000000000000"}),
    ("event['unit-price'] == 2.0 && has(event.`unit-price`)", {"unit-price": 2}),
    ("!event.name.matches('^[a-z]+$') && event.name.upperAscii() == 'A\\u0000B'", {"name": "a\0b"}),
    ("!event.name.matches('^(a+)+$')", {"name": "a" * 100_000 + "!"}),
    ("event.name.split('@')[1].trim() == 'b'", {"name": "a@ b"}),
    ("math.greatest(event.count, 2, 5) == 5 && math.least(event.count, 2) == 2", {"count": 3}),
    ("!has(event.coupon) && !has(event.note) && !('tip' in event)", {"note": None, "tip": None}),
    ("!has(event.address.zip) && !has(event.extra.a.b)", {"address": None, "extra": {"a": None}}),
    ("size(event.rates) == 1 && event.rates.all(k, k == 'a')", {"rates": {"a": 1, "b": None}}),
    ("event.rates[event.name] / 2.0 == 0.5", {"rates": {"a": 1}, "name": "a"}),
    ("event.scores.exists(s, s == null)", {"scores": [1, None]}),
    ("event.address == {'zip': '1', 'floor': 2}", {"address": {"zip": "1", "floor": 2.0, "more": None}}),
    ("(event.paid ? event.items : [])[0].price / 2.0 == 0.5", {"paid": True, "items": [{"qty": 1, "price": 1}]}),
    ("event.items.map(i, i.price) == [1.0]", {"items": [{"qty": 1, "price": 1}]}),
    ("event.extra.a[0] + 1 == 2 && event.free.b > 1", {"extra": {"a": [1]}, "free": {"b": Decimal("1.5")}}),
    (f"event.extra.at < {NOON} && type(event.extra.n) == double", {"extra": {"at": date(2025, 3, 1), "n": 1.0}}),
    ("event.extra", {"extra": True}),
    ("math.abs(event.extra) * 2.0 == 1.0 && -event.extra + 0.5 == 1.0", {"extra": -0.5}),
    ("1 / event.count > 0 || true", {"count": 0}),
    ("!event.items.all(a, event.items.exists_one(b, a.sku == b.sku))", {"items": [{}, {"sku": "a"}, {"sku": "a"}]}),
    ("event.end - event.start - duration('1h') > duration('24h')", FOR_EVER),
    ("event.start + (event.end - event.start) == event.end", FOR_EVER),
    ("(event.end - event.start).getHours() == 87649415", FOR_EVER),
]
DOES_NOT_APPLY = [
    ("event.tip > 0", {}),
    ("event.coupon == 'a'", {"coupon": None}),
    ("event.note == 'a'", {"note": None}),
    ("event.gift", {"gift": None}),
    ("event.address.floor > 0", {}),
    ("event.paid && event.tip > 0", {"paid": True}),
    ("event.rates.eur > 0", {"rates": {}}),
    ("event.extra.a.b > 0", {"extra": {}}),
    ("event.tags.all(t, t == 'a')", {}),
    ("event.items.exists_one(i, i.sku == 'a')", {"items": [{"sku": "a"}, {}]}),
    ("event.scores[0] > 0", {"scores": [None]}),
    ("1 / event.count + event.limit > 0", {"count": 0}),
    ("1 / event.count > 0 && event.limit > 0", {"count": 0}),
]
ERRORS = [
    ("1 / event.count > 0", {"count": 0}, "divides by zero"),
    ("(has(event.limit) ? event.limit : 1) / event.count > 0", {"count": 0}, "divides by zero"),
    ("event.count + 1 > 0", {"count": 2**63 - 1}, "out of range"),
    ("event.count - 1 > 0", {"count": 2**70}, "out of range"),
    ("int(event.count) > 0", {"count": 2**70}, "out of range"),
    ("event.items[0].qty > 0", {"items": []}, "outside its list"),
    ("event.items[-1].qty > 0", {"items": [{"qty": 1}]}, "outside its list"),
    ("event.rates[event.name] > 0", {"rates": {"SECRET": None}, "name": "SECRET"}, "not in its map"),
    ("{'a': 1}.b > 0", {}, "not in its map"),
    ("int(event.name) > 0", {"name": "SECRET"}, "'int' cannot use"),
    ("timestamp(event.name) > timestamp(0)", {"name": "SECRET"}, "'timestamp' cannot use"),
    ("timestamp(0).getHours(event.name) > 0", {"name": "../SECRET"}, "'getHours' cannot use"),
    ("'a'.matches(event.name)", {"name": "(SECRET"}, "not a valid regular expression"),
    ("event.extra > 0", {"extra": "SECRET"}, "'>' does not take string and int"),
    ("event.extra.a > 0", {"extra": "SECRET"}, "'.a' does not take string"),
    ("event.extra", {"extra": "SECRET"}, "not true or false"),
    ("event.name.matches('a')", {"name": "SECRET\ud800"}, "not valid Unicode"),
]


@pytest.mark.parametrize(("check", "event"), TRUE, ids=[check for check, _ in TRUE])
def test_values_have_their_declared_types(check, event):
    assert outcome(rule_set(check), event) == "pass"
    assert outcome(rule_set(f"!({check})"), event) == "rule"


@pytest.mark.parametrize(("check", "event"), DOES_NOT_APPLY)
def test_a_rule_that_needs_an_absent_field_does_not_apply(check, event):
    assert outcome(rule_set(check), event) == outcome(rule_set(f"!({check})"), event) == "pass"


@pytest.mark.parametrize("check", ["event.tip > 0 && event.paid", "(event.gift && event.paid) != false"])
def test_a_rule_that_is_false_whatever_the_absent_field_held_is_broken(check):
    assert outcome(rule_set(check), {"paid": False, "gift": None}) == "rule"


@pytest.mark.parametrize(("check", "event", "reason"), ERRORS, ids=[check for check, *_ in ERRORS])
def test_an_error_is_a_rule_error_that_quotes_no_payload(check, event, reason, capfd):
    rules = rule_set(check)
    assert outcome(rules, event) == "rule_error"
    (violation,) = evaluate(rules, event)
    assert reason in violation.message
    assert "SECRET" not in violation.message + capfd.readouterr().err


def test_violations_carry_the_name_severity_and_message_of_their_rules_in_order():
    rules = [
        Rule("plain", "event.count >\n  0"),
        Rule("fine", "true"),
        Rule("worded", "event.count > 0", "Count something", Severity.WARNING),
        Rule("faulty", "1 / event.count > 0", "Not shown", Severity.INFO),
    ]
    assert evaluate(RuleSet(rules, sample_shape()), {"count": 0}) == [
        Violation(Code.RULE, "", "expected event.count > 0", Severity.ERROR, "plain"),
        Violation(Code.RULE, "", "Count something", Severity.WARNING, "worded"),
        Violation(Code.RULE_ERROR, "", "the rule could not be evaluated: it divides by zero", Severity.INFO, "faulty"),
    ]


@pytest.mark.parametrize(
    ("check", "unreadable", "runs"),
    [
        ("event.address.floor < 0", ("address", "floor"), False),
        ("event.address.floor < 0", ("address",), False),
        ("event.address.floor < 0", (), False),
        ("event.address.floor < 0", ("address", "zip"), True),
        ("event.address == {}", ("address", "zip"), False),
        ("!has(event.address)", ("address",), False),
        ("!has(event.address)", ("address", "zip"), True),
        ("event.items.all(i, i.qty < 0)", ("items", "[]", "qty"), False),
        ("event.items.all(i, i.qty < 0)", ("items", "[]"), False),
        ("event.items.all(i, i.qty < 0)", ("items", "[]", "price"), True),
        ("size(event.items) > 5", ("items", "[]", "price"), True),
    ],
)
def test_a_rule_is_skipped_only_if_it_reads_an_unreadable_field(check, unreadable, runs):
    event = {"address": {"zip": 5, "floor": 1}, "items": [{"qty": 1, "price": "x"}]}
    assert bool(evaluate(rule_set(check), event, {unreadable})) is runs


def test_only_what_a_rule_reads_is_looked_at():
    looked_up = []

    class Spy(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            looked_up.append(str(self))
            return str(self) == other

    event = {Spy("total"): 1, Spy("start"): "2025-03-01T12:00:00Z"}
    assert outcome(rule_set("event.total < 0"), event) == "rule"
    assert set(looked_up) == {"total"}


@pytest.mark.parametrize("event", [None, 3, "text", [], [{}], {"a": []}, {"a": {"b": object()}}])
def test_no_event_raises(event):
    rules = rule_set("event.a.b > 0", "has(event.a.b)", "event.all(k, k == 'a')", shape=Shape(FieldType.ANY))
    assert {violation.code for violation in evaluate(rules, event)} <= {Code.RULE, Code.RULE_ERROR}


def test_a_value_deeper_than_any_format_allows_is_a_rule_error():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert outcome(rule_set("event.extra == event.extra"), {"extra": deep}) == "rule_error"


def test_a_long_array_is_checked():
    event = {"scores": [*range(1, 30_000), 0]}
    assert outcome(rule_set("event.scores.all(s, s >= 0)"), event) == "pass"
    assert outcome(rule_set("event.scores.all(s, s > 0)"), event) == "rule"


@pytest.mark.parametrize(
    ("check", "event"),
    [
        ("event.tags.all(a, event.tags.all(b, true))", {"tags": ["a"] * 1001}),
        ("event.tags.all(t, t in event.tags)", {"tags": ["a"] * 100_000}),
        ("event.tags.all(t, !event.name.contains(t))", {"tags": ["a"] * 1000, "name": "b" * 10**6}),
        ("event.tags.map(t, event.tags) == event.tags.map(t, event.tags)", {"tags": ["a"] * 10_000}),
        ("event.name.replace('a', event.name) != ''", {"name": "a" * 10**6}),
    ],
)
def test_quadratic_work_is_cut_short(check, event):
    (violation,) = evaluate(rule_set(check), event)
    assert violation.code is Code.RULE_ERROR
    assert "more than 1,000,000 steps" in violation.message


def test_the_fast_path_confirms_the_example_contract():
    contract = load_contract(ORDERS)
    undecided = generate_fast_path(
        [(tree, name) for name, tree in RuleSet(contract.rules, contract.shape).trees.items()]
    )
    event = {"total": 5, "discount": 1.5, "created_at": "2025-03-01T08:00:00Z", "updated_at": "2025-03-01T08:00:01Z"}
    assert undecided(event) == ()
    assert undecided(event | {"discount": 6}) == ("discount_within_total",)


def test_names_and_text_from_a_contract_stay_data():
    name = "x'] or exit() or event['"
    shape = Shape(FieldType.OBJECT, fields={name: Shape(FieldType.STRING), "A": Shape(FieldType.STRING)})
    rules = rule_set(f'event["{name}"] == "B" && event.A == "\'); exit() #"', shape=shape)
    assert outcome(rules, {name: "B", "A": "'); exit() #"}) == "pass"
    assert outcome(rules, {name: "B", "A": ""}) == "rule"
    assert outcome(rule_set("event.items.all(float, float.price > 1)"), {"items": [{"price": 1}]}) == "rule"


def test_a_contract_without_rules_does_not_import_cel():
    script = (
        "import sys; from validator.validation.cel import *; from validator.contract.shape import *;"
        "assert not RuleEvaluator(RuleSet([], Shape(FieldType.OBJECT))).evaluate({});"
        "assert not {'cel_expr_python', 're2', 'google.protobuf'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


# Two items are an `a`, one is not, and the last may be. None means that the answer depends on the last.
ITEMS = [{"sku": "a", "qty": 1}, {"sku": "a", "qty": 2}, {"sku": "b", "qty": 3}, {"qty": 4}]
THE_AS, SKUS = "event.items.filter(i, i.sku == 'a')", "event.items.map(i, i.sku)"
WITH_AN_ABSENT_FIELD = [
    (f"size({THE_AS}) <= 1", False),
    (f"size({THE_AS}) <= 2", None),
    (f"3 >= {THE_AS}.size()", True),
    (f"size({THE_AS}) == 1", False),
    (f"size({THE_AS}) == 3", None),
    (f"size({THE_AS}) != size(event.items)", True),
    (f"size({THE_AS}) >= size(event.items.filter(i, i.sku == 'b'))", True),
    (f"size({THE_AS}) > event.limit", None),
    (f"{THE_AS} == []", False),
    (f"{THE_AS}.all(i, i.qty > 1)", False),
    (f"{THE_AS}.all(i, i.qty < 4)", None),
    (f"{THE_AS}.all(i, i.qty != 3)", True),
    (f"{THE_AS}.exists(i, i.qty == 4)", None),
    (f"{THE_AS}.exists(i, i.qty == 3)", False),
    (f"{THE_AS}.exists_one(i, i.qty > 0)", False),
    (f"{THE_AS}.exists_one(i, i.qty > 1)", None),
    (f"size({THE_AS}.filter(i, i.qty < 4)) == 2", True),
    (f"size({THE_AS} + {THE_AS}) < 4", None),
    (f"4 in {THE_AS}.map(i, i.qty)", None),
    ("event.items.map(i, i.sku == 'a', i.qty).all(q, q > 1)", False),
    (f"{SKUS}.all(s, s == 'a')", False),
    (f"{SKUS}.all(s, s != 'c')", None),
    (f"size({SKUS}) == 4", True),
    (f"{SKUS} == ['a', 'a', 'b', 'c']", None),
    (f"'b' in {SKUS}", True),
    (f"'c' in {SKUS}", None),
    ("event.items.all(i, i.sku == 'a')", False),
    ("event.items.all(a, size(event.items.filter(b, a.sku == b.sku)) == 1)", False),
]


@pytest.mark.parametrize(("check", "answer"), WITH_AN_ABSENT_FIELD)
def test_the_other_items_decide_where_an_absent_field_could_change_nothing(check, answer):
    expected = {True: ["pass", "rule"], False: ["rule", "pass"], None: ["pass", "pass"]}[answer]
    rules = rule_set(check), rule_set(f"!({check})")
    filled = [[*ITEMS[:3], ITEMS[3] | {"sku": sku}] for sku in "abc" if answer is not None]
    for items in (ITEMS, ITEMS[::-1], *filled):
        assert [outcome(each, {"items": items}) for each in rules] == expected


def test_a_failure_in_a_filter_is_still_an_error():
    rules = rule_set("size(event.items.filter(i, 1 / (i.qty - 1) >= 0)) >= 0")
    assert outcome(rules, {"items": ITEMS}) == "rule_error"
