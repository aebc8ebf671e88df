import pytest

from tests.support.rules import PLACE, evaluate, rule_set
from validator.contract.shape import FieldType, Shape
from validator.errors import ContractError
from validator.validation.cel.syntax import Call, Kind, Literal, Loop, Macro, Select

COMPILE_ERRORS = [
    ("event.totl > 0", "no field 'totl'", "Did you mean 'total'?"),
    ("has(event.copon)", "no field 'copon'", "'coupon'"),
    ("event['totl'] > 0", "no field 'totl'", "'total'"),
    ("'copon' in event", "no field 'copon'", "'coupon'"),
    ("event.address.zp == ''", "no field 'address.zp'", "'zip'"),
    ("event.items[0].qtty > 0", "no field 'items[].qtty'", "'qty'"),
    ("event.items.all(i, i.qtty > 0)", "no field 'items[].qtty'", "'qty'"),
    ("event.items.filter(i, i.qty > 0).exists(j, j['prise'] > 0)", "no field 'items[].prise'", "'price'"),
    ("event.items.map(i, event.address)[0].zp == ''", "no field 'address.zp'", "'zip'"),
    ("event.items.qty > 0", "'items' is of type list", ".all(item, ...)"),
    ("event.name.length > 0", "'name' is of type string", "size(event.name)"),
    ("event.items.size > 0", "'items' is of type list", "size(event.items)"),
    ("total > 0", "no variable 'total'", "'event.total'"),
    ("event.items.all(i, qty > 0)", "no variable 'qty'", "'i.qty'"),
    ("message.total > 0", "no variable 'message'", "event"),
    ("event.paid == True", "no variable 'True'", "'true'"),
    ("event.coupon != null", "compared with null", "has(event.coupon)"),
    ("null == event.extra.x", "compared with null", "has(event.extra.x)"),
    ("event.coupon in ['a', null]", "compared with null", "has(event.coupon)"),
    ("event.items.all(i, i.sku != null)", "compared with null", "has()"),
    ("event.total * 2 > 1.0", "'*' does not take double and int", "double()"),
    ("event.items.all(i, i.qty * i.price > 0)", "'*' does not take int and double", "double()"),
    ("(event.paid ? event.total : 0) > 1", "different types", "double()"),
    ("event.total", "must be true or false, but is of type double", "Compare"),
    ("event.paid && event.coupon", "must be true or false", "has()"),
    ("event.items.all(i, i.qty)", "the condition of 'all'", "Compare"),
    ("size(event.items.filter(i, i.qty)) > 0", "the condition of 'filter'", "Compare"),
    ("event.scores.sum() > 0", "cannot add up a list", "all()"),
    ("event.name == 3", "cannot compare string with int", "string()"),
    ("event.name in [1, 2]", "cannot compare string with int", "string()"),
    ("'a' in event.name", "'in' does not take string and string", "contains"),
    ("event.tags.contains('a')", "does not take list and string", "item in list"),
    ("event.day > '2025-03-01'", "timestamp and string", "timestamp('2025-03-01T00:00:00Z')"),
    ("event.end - event.start < 60", "duration and int", "duration('90s')"),
    ("event.end > timestamp('2025-03-01')", "is not a timestamp", "zone"),
    ("event.end - event.start < duration('7d')", "'7d' is not a duration", "168h"),
    ("event.end.getHours('Europe/Pariss') > 1", "is not a time zone", "Europe/Paris"),
    ("len(event.name) > 1", "no function 'len'", "'size'"),
    ("event.name.startswith('a')", "no function 'startswith'", "'startsWith'"),
    ("abs(event.total) > 1", "no function 'abs'", "'math.abs'"),
    ("event.items.any(i, i.qty > 1)", "no function 'any'", "'exists'"),
    ("event.items.all(n, i, i.qty > 1)", "wrong arguments", "all(item, ...)"),
    ("event.end < now()", "no 'now'", "freshness"),
    ("event.end < now", "no 'now'", "freshness"),
    ("startsWith(event.name, 'a')", "not called that way", "value.startsWith(...)"),
    ("size() > 0", "no arguments", "Check the types"),
    ("'a'.size(1, 2, 3, 4, 5) > 0", "'size' does not take", "Check the types"),
    ("event.name.matches('(')", "not a valid regular expression", "RE2"),
    ("matches(event.name, '(?=a)')", "not a valid regular expression", "look-around"),
    ("event.name.matches('\\d')", "not valid CEL", "raw string"),
    ("event.count.all(i, true)", "cannot go through", "list or a map"),
    ("event.items['a'] == 1", "'items' is of type list", "[0]"),
    ("event.rates[1] > 0", "cannot be indexed", "string"),
    ("event.total >", "not valid CEL at column 14", "syntax"),
    ("event.paid and event.gift", "not valid CEL", "&&"),
    ("event.name = 'a'", "not valid CEL", "=="),
    ("event.coupon is not null", "not valid CEL", "has("),
    ("has(event['unit-price'])", "field selection", "'key' in"),
    ("event.name == “a”", "not valid CEL", "straight quotes"),
    ("event.name == '\ud800'", "not valid CEL", "syntax"),
    ("google.protobuf.Timestamp{} > event.end", "Protobuf message", "timestamp()"),
    ("(" * 500 + "true" + ")" * 500, "too deeply nested", "Split"),
    ("event" + ".extra" * 5000, "too deeply nested", "Split"),
    ("  ", "empty", "Write"),
]


@pytest.mark.parametrize(("check", "message", "hint"), COMPILE_ERRORS, ids=lambda text: ascii(text[:40]))
def test_a_compile_error_is_refused_once_with_its_place_and_a_hint(check, message, hint):
    with pytest.raises(ContractError) as raised:
        rule_set(check)
    (problem,) = raised.value.problems
    assert problem.place == PLACE
    assert problem.message.startswith("rule 'r0': ")
    assert message in problem.message
    assert hint in problem.hint


def test_all_compile_errors_are_reported_together():
    with pytest.raises(ContractError) as raised:
        rule_set("event.totl > event.cont && event.totl < 9", "true", "event.total")
    assert [problem.message[:9] for problem in raised.value.problems] == ["rule 'r0'", "rule 'r0'", "rule 'r2'"]


@pytest.mark.parametrize(
    ("check", "warning"),
    [
        ("event.total == event.tip + 0.1", "computed double"),
        ("math.abs(event.total * 2.0) != 1", "computed double"),
        ("event.status == 'payed'", "Did you mean 'paid'?"),
        ("event.status in ['paid', 'shiped']", "Did you mean 'shipped'?"),
        ("event.total == event.tip", None),
        ("event.total == -event.tip", None),
        ("event.total <= event.tip + 0.1", "give 'tip' the type 'decimal'"),
        ("event.total - event.tip >= 0", "give 'total' and 'tip' the type 'decimal'"),
        ("event.items.all(i, double(i.qty) * i.price <= event.total)", "give 'items[].price' the type 'decimal'"),
        ("math.abs(event.total - event.tip) < 0.005", None),
        ("event.total <= event.tip * 2.0", None),
        ("event.price == event.amount + 0.1", None),
        ("decimal(event.total) - event.tip == 0.1", None),
        ("event.count == event.other + 1", None),
        ("math.round(event.total * 100.0) == 1999", None),
        ("event.status != 'paid'", None),
    ],
)
def test_warnings(check, warning):
    found = [str(problem) for problem in rule_set(check).warnings]
    assert [warning in text for text in found] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("check", "reads"),
    [
        ("true", []),
        ("event.total > event.address.floor", [("total",), ("address", "floor")]),
        ("has(event.coupon)", [("coupon",)]),
        ("event.items.all(i, i.qty > 0)", [("items",), ("items", "[]", "qty")]),
        ("event.rates.eur > 0", [("rates", "[]")]),
        ("event.extra.a.b == event.free.c", [("extra",), ("free",)]),
    ],
)
def test_reads(check, reads):
    assert rule_set(check).reads == {"r0": frozenset(reads)}


def test_an_opaque_object_keeps_its_declared_fields_and_may_have_others():
    shape = Shape(FieldType.OBJECT, fields={"total": Shape(FieldType.NUMBER)}, opaque=True)
    (violation,) = evaluate(rule_set("event.total / 2.0 > event.other", shape=shape), {"total": 3, "other": 2})
    assert violation.code == "rule"


def test_the_tree_is_typed_and_keeps_its_macros():
    match rule_set("event.items.all(i, i['qty'] > 0)").trees["r0"]:
        case Loop(Macro.ALL, "i", Select(_, "items"), Call(">", (Select(_, "qty", found), Literal(0)))):
            assert (found.kind, found.path) == (Kind.INT, ("items", "[]", "qty"))
        case tree:
            pytest.fail(repr(tree))
