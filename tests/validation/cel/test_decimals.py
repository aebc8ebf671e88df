"""Rules compute decimals exactly, however a record carries them."""

import base64
import decimal
import json
import math
import operator
import random
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.support import avro
from tests.support.contracts import contract_from
from tests.support.framed import as_json, change, connect_decimal, struct
from tests.support.protobuf import proto_contract, serialised
from tests.support.rules import evaluate, outcome, rule_set
from validator.errors import ContractError
from validator.validation import budget
from validator.validation.checker import Checker

LONG = "123456789012345678901234567890.123456789"

# Each is true, which is checked by seeing its negation break. `price` is a number, and `amount` is text.
TRUE = [
    ("event.price + event.amount == 0.3", "0.10", "0.20"),
    ("event.price > event.amount", "1.000000000000000001", "1"),
    ("event.price < 1.0 && event.price < 1", "0.999999999999999999", "0"),
    ("event.price == 1.000000000000000001 && event.amount == 1.0", "1.000000000000000001", "1"),
    ("'é😀' != '' &&\n event.price == - 1.000000000000000001e-2", "-0.01000000000000000001", "0"),
    ("event.price in [2.0, .1000000000000000001] && !(event.price in [0.1, 1])", "0.1000000000000000001", "0"),
    ("event.price * (1.0 - 0.07) == event.amount", "100", "93"),
    ("event.price == (event.paid ? 0.1 + 0.2 : 0.0)", "0.3", "0"),
    ("(event.paid ? event.price : 0) + (event.paid ? event.total : event.price) == 0.3", "0.2", "0"),
    ("double(event.count) * event.price == event.amount && event.count * event.price == 0.3", "0.1", "0.3"),
    ("double(event.count) * 0.1 == event.price && event.total + 0.2 == event.price", "0.3", "0"),
    ("event.price < event.other && event.price < double(event.other)", "9007199254740992.5", "0"),
    (f"-event.price == -{LONG} && math.abs(-event.price) == event.amount", LONG, LONG),
    ("event.price * event.price - event.amount * event.amount == 0", LONG, LONG),
    (f"event.price / event.amount == 0.{'6' * 49}7", "2", "3"),
    ("event.price / 8 == 0.125 && event.amount % 0.05 == -0.02", "1", "-0.17"),
    ("math.round(event.price * 100.0) == 101 && math.round(event.amount) == -3", "1.005", "-2.5"),
    (
        "math.floor(event.price) == 0 && math.ceil(event.amount) == 2",
        "0.99999999999999999999",
        "1.00000000000000000001",
    ),
    ("math.trunc(event.price) == -1 && math.sign(event.amount) == 1", "-1.9", "1e-999"),
    ("math.greatest(event.price, 1.0) > 1 && math.least(2, event.price, 1.5) > 1", "1.00000000000000000001", "0"),
    ("math.isFinite(event.amount) && !math.isInf(event.amount) && !math.isNaN(event.price)", "1", "1e999"),
    ("int(event.price) == 9007199254740993 && uint(event.amount) == 1u", "9007199254740993.9", "1.5"),
    (f"string(event.price) == '{LONG}' && string(event.amount) == '1500'", LONG + "00", "1.50e3"),
    ("double(event.price) == 1.0 && type(event.price) == double", "1.000000000000000001", "0"),
    ("decimal(event.name) + decimal(event.count) == decimal('3.10') && decimal(event.total) + 0.2 == 0.3", "0", "0"),
    ("decimal(1.000000000000000001) > 1 && decimal(event.extra) == event.price", "0.5", "0"),
    ("[event.price, 0.2].exists(decimal, decimal + 0.1 == event.amount)", "5", "0.3"),
    ("[event.price] == [0.1] && {'a': event.price} == {'a': 0.1} && event.price + event.extra == 0.6", "0.10", "0"),
    ("event.amount < event.tip && event.amount + event.tip > 0", "0", "1e300"),
    ("event.price != event.rates.a && !(event.price + event.rates.a <= 1) && !(event.price > event.rates.a)", "0", "0"),
]
OTHERS = {"count": 3, "other": 2**53 + 1, "total": 0.1, "paid": True, "name": "0.1", "extra": 0.5}
NOT_FINITE = {"tip": math.inf, "rates": {"a": math.nan}}


@pytest.mark.parametrize(("check", "price", "amount"), TRUE)
def test_true(check, price, amount):
    event = {**OTHERS, **NOT_FINITE, "price": Decimal(price), "amount": amount}
    # A program that uses the library may have set any precision for its own work.
    with decimal.localcontext(prec=2):
        assert (outcome(rule_set(check), event), outcome(rule_set(f"!({check})"), event)) == ("pass", "rule")


@pytest.mark.parametrize(
    ("check", "price", "reason"),
    [
        ("1 / event.price > 0", "0.0", "divides by zero"),
        ("event.price / event.price > 0", "0", "divides by zero"),
        ("1 % event.price > 0", "0", "divides by zero"),
        ("int(event.price) > 0", "1e19", "out of range"),
        ("event.price * event.price * event.price > 0", "1." + "7" * 4000, "more than 10,000 digits"),
        ("decimal(event.name) > event.price", "0", "'decimal' cannot use"),
    ],
    ids=lambda value: value[:30],
)
def test_errors(check, price, reason):
    (violation,) = evaluate(rule_set(check), {"price": Decimal(price), "name": "NaN"})
    assert violation.code == "rule_error"
    assert reason in violation.message


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("decimal('1,5') > 0", "'1,5' is not a decimal"),
        ("decimal(event.paid) > 0", "'decimal' does not take bool"),
        ("event.name.decimal() > 0", r"Write decimal\(value\)"),
        ("event.price + 'a' == 'b'", "does not take decimal and string"),
    ],
)
def test_compile_errors(check, message):
    with pytest.raises(ContractError, match=message):
        rule_set(check)


def test_a_number_stays_a_double():
    assert outcome(rule_set("event.total + event.tip <= 0.3"), {"total": Decimal("0.1"), "tip": 0.2}) == "rule"


@pytest.mark.parametrize("other", ["number", "decimal"])
def test_an_undeclared_json_number_does_not_depend_on_other_fields(other):
    fields = f"fields: [{{name: a, type: any}}, {{name: b, type: {other}}}]\n"
    checker = Checker(contract_from(fields + "rules: [{name: r, check: event.a + 0.2 > 0.3}]"))
    assert checker.check(b'{"a": 0.1}').valid


def test_long_numbers_cost_steps(monkeypatch):
    monkeypatch.setattr(budget, "MAX_STEPS", 10_000)
    rules = rule_set("event.items.all(i, event.price * event.price > 0)")
    assert outcome(rules, {"price": Decimal("1.7"), "items": [{}] * 100}) == "pass"
    assert outcome(rules, {"price": Decimal("1." + "7" * 4000), "items": [{}] * 100}) == "rule_error"


def test_arithmetic_agrees_with_fractions():
    rng = random.Random(0)
    signs = {"+": operator.add, "-": operator.sub, "*": operator.mul}

    def number():
        return Decimal(f"{rng.randrange(-(10 ** rng.choice([2, 18, 70])), 10**18)}e-{rng.randrange(1, 20)}")

    for _ in range(100):
        price, amount, literal, first, second = number(), number(), number(), *rng.choices(list(signs), k=2)
        expected = signs[second](signs[first](Fraction(price), Fraction(amount)), Fraction(literal))
        check = f"(event.price {first} event.amount) {second} ({literal:f}) == decimal(event.name)"
        rules = rule_set(check)
        for error, code in ((0, "pass"), (1, "rule")):
            name = f"{int(expected * 10**60) + error}e-60"
            assert outcome(rules, {"price": price, "amount": str(amount), "name": name}) == code, check


NAMES = ("net", "tax", "total")
RULE = "rules: [{name: adds_up, check: event.net + event.tax <= event.total}]\n"
AVRO_DECIMAL = avro.logical("bytes", "decimal", precision=38, scale=18)
PROTO = """syntax = "proto3"; import "confluent/type/decimal.proto";
message Invoice { confluent.type.Decimal net = 1; confluent.type.Decimal tax = 2; confluent.type.Decimal total = 3; }"""
CLOUD_EVENT = b'{"specversion":"1.0","id":"1","source":"/s","type":"t","data":%s}'


def native(more="", field=""):
    fields = ", ".join(f"{{name: {name}, type: decimal, required: true{field}}}" for name in NAMES)
    return contract_from(f"fields: [{fields}]\n{RULE}{more}")


def as_numbers(texts):
    return ("{" + ",".join(f'"{name}":{text}' for name, text in texts.items()) + "}").encode()


def unscaled(text):
    return base64.b64encode(int(Fraction(text) * 10**18).to_bytes(16, signed=True)).decode()


def variable_scale(texts):
    return {name: {"scale": 18, "value": unscaled(text)} for name, text in texts.items()}


def in_avro(kind, read=Decimal, fields=""):
    schema = avro.record(**dict.fromkeys(NAMES, kind))
    return avro.avro_contract(schema, RULE + fields), lambda texts: avro.encode(
        schema, {name: read(text) for name, text in texts.items()}
    )


def in_protobuf():
    contract = proto_contract(PROTO, RULE)
    return contract, lambda texts: serialised(contract, variable_scale(texts))


def in_connect(texts):
    schema = struct(**dict.fromkeys(NAMES, connect_decimal(18)))
    return as_json({"schema": schema, "payload": {name: unscaled(text) for name, text in texts.items()}})


def in_json_schema():
    schema = json.dumps({"properties": {name: {"type": "number"} for name in NAMES}})
    return contract_from(f"schema: s.json\nfields: {DECLARED}\n{RULE}", {"s.json": schema}), as_numbers


DECLARED = json.dumps([{"name": name, "type": "decimal"} for name in NAMES])
CARRIERS = {
    "json": lambda: (native(), as_numbers),
    "json text": lambda: (native(field=", encoding: string"), as_json),
    "json schema": in_json_schema,
    "avro": lambda: in_avro(AVRO_DECIMAL),
    "avro union": lambda: in_avro([AVRO_DECIMAL, "boolean"]),
    "avro text": lambda: in_avro("string", str, f"fields: {DECLARED}"),
    "protobuf": in_protobuf,
    "connect": lambda: (native("envelope: connect"), in_connect),
    "debezium": lambda: (native("envelope: debezium"), lambda texts: as_json(change("c", variable_scale(texts)))),
    "cloudevents": lambda: (native("envelope: cloudevents"), lambda texts: CLOUD_EVENT % as_numbers(texts)),
}
INVOICES = [
    (("0.10", "0.20", "0.30"), []),
    (("1", "0.000000000000000001", "1.000000000000000001"), []),
    (("1.000000000000000001", "0", "1"), ["rule"]),
    (("12345678901234567890", "0.000000000000000001", "12345678901234567890"), ["rule"]),
]


@pytest.mark.parametrize("carrier", CARRIERS)
def test_every_format_and_envelope(carrier):
    contract, encode = CARRIERS[carrier]()
    checker = Checker(contract)
    for decode_and_check in (checker.decode_and_check, checker.streaming_validator([])):
        for texts, codes in INVOICES:
            _, verdict = decode_and_check(encode(dict(zip(NAMES, texts, strict=True))), None)
            assert [violation.code for violation in verdict.violations] == codes, texts
