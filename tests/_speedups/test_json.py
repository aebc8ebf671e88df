"""The streaming validator must give the same verdict, and the same wanted fields, as plain Python."""

import itertools
import json
from dataclasses import replace
from decimal import Decimal
from random import Random

import pytest

from tests.support.contracts import ORDER, ORDERS, contract_from
from tests.support.mutations import mutated
from tests.support.twins import StreamingTwins
from tests.validation.fields.test_fast_check import CONSTRAINTS
from validator import load_contract
from validator.contract.shape import AdditionalFields, Constraints, FieldType, Shape
from validator.formats.codec import ReadOptions
from validator.validation.checker import Checker

TEXTS = [
    *("null", "true", "false", "0", "-0", "-0.0", "1", "-1", "2", "1.0", "1e0", "0.1", "0.3", "0.30000000000000004"),
    *("0.5", "1e-400", "1e300", "1e999", "NaN", "01"),
    *map(str, (2**53, 2**53 + 1, 2**63, 2**64, -(2**64), 10**400, 253_402_300_800)),
    *("9" * 5000, "0.99999999999999999999", "[]", "[1,1]", "[null]", "{}", '{"a":1}', "[" * 300 + "]" * 300),
    *map(
        json.dumps, ("", "a", "a\n", "ab", "😀", "\ud800", "1", "a@example.com", "2025-03-01", "2025-03-01T08:00:00Z")
    ),
    *("1.", ".5", "-", "-.5", "00", "-01", "0.0", "1.5.5", "1-1", "+1", "1x", "nul", "nullx", "truefalse", "tru", ""),
    *("999999999999999", "9999999999999999", "99999999999999.9", "999999999999999.9", "0.000000000000001", "1E+2"),
    *("[1,]", "[,1]", "[1 1]", '{"a":1,}', '{"a" 1}', "{a:1}", '{"a":}', "[1}", " [ 1 , { } ]\t\r\n", "\f1", "1\0"),
    *('"é"', '"\x7f"', '"\t"', '"\0"', '"\\x"', '"\\""', '"\\\\"', '"\\', '"a', "'a'", '{"a":1,"a":1}'),
    *('"2025-03-01 08:00:00Z"', '"6f9619ff-8b86-d011-b42d-00c04fc964ff"', '"\\u0061"'),
]
HALVES = [
    {"constraints": Constraints(**{name: Decimal(bound)})}
    for name in ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum")
    for bound in ("0.5", "-0.5")
]
NESTED = """
additional_fields: reject
fields:
  - {name: n, type: integer}
  - {name: unread, type: integer, required: true}
  - {name: box, type: object, fields: [{name: code, type: string, constraints: {pattern: "^a"}}]}
  - {name: rows, type: array, items: {type: array, items: {type: uuid, nullable: true}}}
"""


def closed(**fields):
    return Shape(FieldType.OBJECT, fields=fields, additional_fields=AdditionalFields.REJECT)


def agreeing(contract, values, fields=()):
    """Returns how many of the values the streaming validator accepted by itself."""
    return sum(map(StreamingTwins(contract, fields).agree_on, values))


@pytest.mark.slow
@pytest.mark.parametrize("field_type", FieldType)
def test_every_type_and_constraint_gets_the_same_verdict(field_type):
    base, accepted = contract_from(NESTED), 0
    values = [f'{{"unread":1,"a":{text}}}'.encode() for text in TEXTS]
    values += [b'{"unread":1}', b'{"unread":1,"a":1e999,"a":1}', b'{"unread":1,"a":"\xff"}', b"null"]
    for constraint, optional in itertools.product(CONSTRAINTS + HALVES, [False, True]):
        element = Shape(FieldType.INTEGER) if field_type in (FieldType.ARRAY, FieldType.MAP) else None
        field = Shape(field_type, required=not optional, nullable=optional, element=element, **constraint)
        shape = closed(a=field, unread=Shape(FieldType.INTEGER))
        accepted += agreeing(replace(base, shape=shape, declared=shape), values, ["a"])
    assert accepted


def test_damaged_orders_get_the_same_verdict():
    random = Random(1)
    values = [mutated(ORDER, random) for _ in range(5000)]
    assert agreeing(load_contract(ORDERS), values, ["coupon", "items", "total"]) > 50


@pytest.mark.parametrize(
    "check",
    [
        "event.n > 1",
        "has(event.box.code)",
        "!has(event.n)",
        "size(event) < 3",
        "!('box' in event)",
        "event.rows.all(row, size(row) == 1)",
    ],
)
def test_rules_see_what_they_read(check):
    contract = contract_from(f"{NESTED}rules: [{{name: r, check: {json.dumps(check)}}}]")
    checker = Checker(contract)
    choices = {
        "n": [1, 2, None],
        "box": [{}, {"code": "a"}, {"code": "b"}, {"code": None}, {"other": 1}, None],
        "rows": [[], [[None]], [[]], [["a"]], None],
    }
    events = [{"unread": 1}]
    for name, options in choices.items():
        events += [event | {name: option} for event in events for option in options]
    values = [json.dumps(event).encode() for event in events]

    agreeing(contract, values, ["n"])
    assert any(violation.rule for value in values for violation in checker.check(value).violations)


@pytest.mark.parametrize("options", [ReadOptions(max_record_bytes=20), ReadOptions()], ids=str)
def test_the_options_for_reading_still_hold(options):
    validate = Checker(contract_from(NESTED), options).streaming_validator([])
    assert not validate(b'{"unread": 1, "unread": 2}', None)[1].valid


@pytest.mark.parametrize("name", ['a"b', "a\\b", "a\nb", "é", "f1", "__class__", "a); b", ""])
def test_a_field_may_have_any_name(name):
    shape = closed(**{name: Shape(FieldType.UUID, required=True), "unread": Shape(FieldType.INTEGER)})
    contract = replace(contract_from(NESTED), shape=shape, declared=shape)
    events = [{name: "6f9619ff-8b86-d011-b42d-00c04fc964ff", "unread": 1}, {name: "x"}, {"f0": "x"}, {}]
    assert agreeing(contract, [json.dumps(event).encode() for event in events], [name]) == 1


@pytest.mark.parametrize("wanted", [[], ["other"]])
def test_undeclared_values_must_be_json_too(wanted):
    contract = contract_from(NESTED.replace("reject", "allow"))
    values = [f'{{"unread":1,"other":{text}}}'.encode() for text in TEXTS]
    assert 30 < agreeing(contract, values, wanted) < len(values) - 30


def test_every_cut_and_every_changed_byte_gets_the_same_verdict():
    cuts = [ORDER[:end] for end in range(len(ORDER))]
    changes = [cut + bytes([byte]) + ORDER[len(cut) + 1 :] for cut in cuts for byte in b'\0 "\\,:09-.e}]\xff']
    assert agreeing(load_contract(ORDERS), cuts) == 0
    assert agreeing(load_contract(ORDERS), changes, ["total", "email"]) > 100


@pytest.mark.parametrize("field", ["n", "other"])
def test_a_record_may_end_anywhere_in_any_value(field):
    values = [f'{{"unread":1, "{field}" : {text} }} '.encode() for text in TEXTS if len(text) < 50]
    cuts = {value[:end] for value in values for end in range(len(value) - 1)}
    assert agreeing(contract_from(NESTED.replace("reject", "allow")), cuts, [field]) == 0


def test_numbers_are_read_to_the_last_bit():
    random = Random(1)
    digits = [str(random.randrange(10 ** random.randint(1, 17))) for _ in range(5000)]
    texts = [f"{random.choice(['', '-'])}{it[: (at := random.randint(1, len(it)))]}.{it[at:] or 0}" for it in digits]
    contract = contract_from("fields: [{name: n, type: number}, {name: unread, type: integer}]")
    assert agreeing(contract, [f'{{"unread":1,"n":{text}}}'.encode() for text in texts], ["n"]) == len(texts)


def test_fields_may_come_in_any_order_and_with_escapes():
    order, random = json.loads(ORDER), Random(1)
    shuffled = (dict(random.sample(list(order.items()), len(order))) for _ in range(50))
    values = [json.dumps(it, indent=1).replace('"total"', '"\\u0074otal"').encode() for it in shuffled]
    assert agreeing(load_contract(ORDERS), values, ["total"]) == len(values)


@pytest.mark.parametrize("count", [64, 65])
def test_any_required_field_is_missed(count):
    names = [f"f{index}" for index in range(count)]
    shape = closed(**dict.fromkeys(names, Shape(FieldType.INTEGER, required=True)))
    values = [json.dumps(dict.fromkeys(set(names) - {name}, 1)).encode() for name in (*names, "")]
    assert agreeing(replace(contract_from(NESTED), shape=shape, declared=shape), values) == (count <= 64)


def test_a_repeated_key_does_not_count_twice():
    contract = contract_from("fields: [{name: m, type: map, values: {type: integer}, constraints: {min_items: 2}}]")
    assert agreeing(contract, [b'{"m":{"a":1,"a":1}}']) == 0


@pytest.mark.parametrize("count", [2, 32, 33, 34, 70])
def test_any_undeclared_key_may_be_the_repeated_one(count):
    contract, members = contract_from(NESTED.replace("reject", "allow")), [f'"k{at}":1' for at in range(count)]
    repeats = [*members, *(it.replace("k", "\\u006b") for it in members), '"é":1,"\\u00e9":1', '"\\u0075nread":1']
    values = [f'{{"unread":1,{",".join(members)},{last}}}'.encode() for last in (*repeats, '"new":1')]
    assert agreeing(contract, values, ["k1", "new"]) == 1


def test_a_name_that_json_cannot_hold_matches_nothing():
    shape = closed(**{"\ud800": Shape(FieldType.INTEGER)})
    assert (
        Checker(replace(contract_from(NESTED), shape=shape, declared=shape))
        .streaming_validator([])(b"{}", None)[1]
        .valid
    )
