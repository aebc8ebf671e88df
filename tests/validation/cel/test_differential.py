"""Seeded comparisons of the fast path, the interpreter, and cel-expr-python running whole expressions."""

import itertools
import math
import random
import re

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_math, ext_strings
from google.protobuf import timestamp_pb2, wrappers_pb2

from tests.support.rules import outcome, rule_set
from validator.contract.timestamps import Instant, parse_rfc3339
from validator.errors import ContractError
from validator.validation.cel import ErrorValue, library
from validator.validation.cel.fast_path import generate_fast_path
from validator.validation.cel.operations import operation
from validator.validation.cel.time_order import timestamp_order
from validator.validation.cel.values import OVERFLOW, Duration, UInt

ENV = cel.NewEnv(variables={"event": cel.Type.DYN}, extensions=[ext_strings.ExtStrings(), ext_math.ExtMath()])

INTS = [0, 1, -1, 2, 7, -7, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
DOUBLES = [0.0, -0.0, 0.1, 0.5, -2.5, 0.49999999999999994, 1.0, 7.0, 2.0**53, 2.0**63, 1e308, -1e308, 5e-324]
TEXTS = ["", "a", "ab", "B", "a\0b", "é", "e\u0301", "\uffff", "😀", "a\n", "١٢", "12", "ß" * 300]
TIMES = [
    "2016-12-31T23:59:59Z",
    "2016-12-31T23:59:60Z",
    "2016-12-31T23:59:60.5Z",
    "2017-01-01T00:00:00Z",
    "2017-01-01t00:00:00z",
    "2017-01-01t00:00:00.2Z",
    "2017-01-01T00:00:00.000000001Z",
    "2017-01-01T00:00:00.000000002Z",
    "2017-01-01T00:00:00.0000000029Z",
    "2017-01-01T00:00:00.0000000021Z",
    "2017-01-01t00:00:00Z",
    "2017-01-01T00:00:00.2Z",
    "2017-01-01T00:00:00.000001Z",
    "2017-01-01T01:00:00+01:00",
    "2016-12-31T18:29:59.999999999-05:30",
    "2017-01-01T00:00:00.123-00:00",
    "1969-12-31T23:59:59.5Z",
    "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59.999999999Z",
]

# A capital word in a production is filled from the productions of that name; the first list holds the leaves.
GRAMMAR = {
    "BOOL": (
        ["event.paid", "event.gift", "true", "false", "has(event.tip)", "has(event.note)", "has(event.rates.a)"],
        [
            *("(INT CMP INT)", "(DOUBLE CMP DOUBLE)", "(INT CMP DOUBLE)", "(DOUBLE CMP INT)", "(dyn(INT) CMP DOUBLE)"),
            *("(TEXT CMP TEXT)", "(TIME CMP TIME)", "(SPAN CMP SPAN)", "(BOOL CMP BOOL)"),
            *("(BOOL && BOOL)", "(BOOL || BOOL)", "(BOOL && BOOL)", "(BOOL || BOOL)", "!BOOL", "(BOOL ? BOOL : BOOL)"),
            *("TEXT.startsWith(TEXT)", "TEXT.endsWith(TEXT)", "TEXT.contains(TEXT)", "TEXT.matches(REGEX)"),
            *("(TEXT in ['a', 'é'])", "(INT in [1, 7])", "(TEXT in event.tags)", "(TEXT in event.rates)"),
            *("(INT in [INT, INT])", "event.items.MACRO(i, i.qty CMP INT)", "event.items.MACRO(i, i.sku CMP TEXT)"),
            "event.items.MACRO(i, has(i.sku) || i.price CMP DOUBLE)",
            "event.items.MACRO(i, event.items.MACRO(j, 7 / i.qty CMP j.qty))",
            "event.items.map(i, i.qty > 0, i.price).MACRO(p, p CMP DOUBLE)",
            "event.rates.MACRO(k, event.rates[k] CMP DOUBLE)",
            "event.tags.MACRO(event, event CMP 'a')",
        ],
    ),
    "INT": (
        ["event.count", "event.other", "event.limit", "event.address.floor", "0", "2", "(-7)", "9223372036854775807"],
        [
            *("(INT + INT)", "(INT - INT)", "(INT * INT)", "(INT / INT)", "(INT % INT)", "(-(INT))", "int(DOUBLE)"),
            *("size(TEXT)", "size(event.items)", "size(event.rates)", "event.items[INT].qty", "(BOOL ? INT : INT)"),
            *("size(event.items.filter(i, i.qty CMP INT))", "TIME.getHours()", "math.abs(INT)"),
        ],
    ),
    "DOUBLE": (
        ["event.total", "event.tip", "event.rates.a", "event.rates['b']", "0.0", "0.1", "9007199254740992.0"],
        [
            *("(DOUBLE + DOUBLE)", "(DOUBLE - DOUBLE)", "(DOUBLE * DOUBLE)", "(DOUBLE / DOUBLE)", "(-(DOUBLE))"),
            *("double(INT)", "math.abs(DOUBLE)", "math.round(DOUBLE)", "event.rates[TEXT]"),
        ],
    ),
    "TEXT": (
        ["event.name", "event.coupon", "event.note", "event.address.zip", "'a'", "'é'", "'\\uffff'"],
        ["(TEXT + TEXT)", "string(INT)", "TEXT.lowerAscii()", "event.tags[INT]", "TEXT.substring(1)", "string(TIME)"],
    ),
    "TIME": (
        ["event.start", "event.end", "event.nanos", "timestamp('2017-01-01T00:00:00.000000001Z')"],
        ["(TIME + SPAN)", "(TIME - SPAN)", "(SPAN + TIME)", "event.start", "event.end"],
    ),
    "SPAN": (["duration('1ns')", "duration('-1.5s')", "duration('24h')"], ["(TIME - TIME)", "(SPAN + SPAN)"]),
    "CMP": (["<", "<=", ">", ">=", "==", "!="], []),
    "MACRO": (["all", "exists", "exists_one"], []),
    "REGEX": (["'^a$'", "r'^\\d+$'", "'^.$'", "'b$'", "r'^\\p{L}+$'"], []),
}


def expression(rng, symbol, depth):
    leaves, branches = GRAMMAR[symbol]
    production = rng.choice(branches if branches and rng.random() < depth / 3 else leaves)
    return re.sub(rf"\b({'|'.join(GRAMMAR)})\b", lambda found: expression(rng, found[0], depth - 1), production)


def random_event(rng):
    def optional(value):
        return value if rng.random() < 0.85 else None

    def number():
        return rng.choice(DOUBLES + INTS[:8])

    def text():
        return rng.choice(TEXTS)

    def integer():
        return rng.choice(INTS)

    event = {
        "count": integer(),
        "other": rng.choice([integer(), 3.0]),
        "total": number(),
        "name": text(),
        "paid": rng.random() < 0.5,
        "start": rng.choice(TIMES),
        "end": rng.choice(TIMES),
        "note": optional(text()),
        "items": [{"qty": integer(), "price": number(), "sku": optional(text())} for _ in range(rng.randrange(4))],
    }
    optionals = {
        "limit": integer(),
        "tip": number(),
        "coupon": text(),
        "gift": rng.random() < 0.5,
        "nanos": parse_rfc3339(rng.choice(TIMES[:-2])).nanos,
        "tags": [text() for _ in range(rng.randrange(3))],
        "address": {"zip": text(), "floor": optional(integer())},
    }
    event["rates"] = {key: optional(number()) for key in rng.sample(["a", "b", "é"], rng.randrange(4))}
    return event | {name: optional(value) for name, value in optionals.items() if rng.random() < 0.9}


def for_library(value, name=""):
    if isinstance(value, dict):
        return {k: for_library(held, name if name == "rates" else k) for k, held in value.items() if held is not None}
    if isinstance(value, list):
        return [for_library(item) for item in value]
    if name in ("start", "end", "nanos"):
        seconds, nanos = divmod(value if name == "nanos" else parse_rfc3339(value).nanos, 10**9)
        return timestamp_pb2.Timestamp(seconds=seconds, nanos=nanos)
    if isinstance(value, str):
        return wrappers_pb2.StringValue(value=value)
    return float(value) if name in ("total", "tip", "price", "rates") else int(value) if name == "other" else value


def goes_beyond_the_library(check, event, error_text):
    """Rules have an answer for times more than 292 years apart, and for lists that the items with a field settle."""
    far_times = [name for name in ("start", "end") if event[name][:4] in ("0001", "9999") and f"event.{name}" in check]
    if error_text.endswith("overflow"):
        return bool(far_times)
    is_counted = "filter" in check or ("exists_one" in check and len(event["items"]) > 2)
    return is_counted and "Key not found" in error_text


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_rules_agree_with_the_library(seed):
    rng = random.Random(seed)
    events = [(event, {"event": for_library(event)}) for event in (random_event(rng) for _ in range(300))]
    seen = dict.fromkeys(["pass", "rule", "rule_error", "absent", "confirmed"], 0)
    for _ in range(300):
        check = expression(rng, "BOOL", rng.choice([3, 3, 4]))
        # The library's checker refuses to compare an integer with a double, which rules may do.
        oracle = ENV.compile(check, disable_check=True)
        rules, negated = rule_set(check), rule_set(f"!({check})")
        undecided = generate_fast_path([(rules.trees["r0"], "left")])
        for event, data in rng.sample(events, 15):
            answer, found = oracle.eval(data=data).value(), (outcome(rules, event), outcome(negated, event))
            if isinstance(answer, bool):
                assert found == (("pass", "rule") if answer else ("rule", "pass")), (check, event)
            elif not goes_beyond_the_library(check, event, answer):
                assert found in [("rule_error", "rule_error"), ("pass", "pass")], (check, event, answer)
            seen["absent" if found == ("pass", "pass") else found[0]] += 1
            seen["confirmed"] += not undecided(event)
    assert min(seen.values()) > 100, seen
    assert seen["confirmed"] > seen["pass"] / 2, seen


def test_a_damaged_rule_is_refused_or_runs():
    rng = random.Random(0)
    events = [random_event(rng) | {"extra": rng.choice([1, 0.5, "a", [None], {"a": {}}])} for _ in range(50)]
    spares = ["event", "event.extra", "event.items", "event.rates", "null", "[]", "{}", "1u", "b'a'", "int", "size", ""]
    loaded = 0
    for _ in range(1500):
        words = re.findall(r"event(?:\.\w+)?|'[^']*'|[\w.]+|[^\w()]+|.", expression(rng, "BOOL", 3))
        words[rng.randrange(len(words))] = rng.choice([*spares, *words])
        try:
            rules = rule_set("".join(words))
        except ContractError:
            continue
        loaded += 1
        assert {outcome(rules, event) for event in rng.sample(events, 5)} <= {"pass", "rule", "rule_error"}
    assert loaded > 100


@pytest.mark.slow
def test_a_rule_that_loads_for_a_number_loads_for_a_decimal_and_both_paths_agree():
    rng = random.Random(0)
    amounts = ["0", "0.1", "-2.50", "7", "1.000000000000000001", "9007199254740993", "1e300", "3" * 120]
    events = [random_event(rng) | {"amount": rng.choice(amounts), "extra": rng.choice([1, 0.5])} for _ in range(50)]
    spares = ["event.tip", "event.extra", "1", "1u", "[event.tip, 0.1][0]", "(event.paid ? event.tip : 0.1)"]
    spares += ["math.least(event.tip, 1)", "math.greatest(event.tip, 0.5)", "math.greatest(event.tip, 0.5, 2.0)"]
    loaded = 0
    for _ in range(400):
        check = f"{expression(rng, 'DOUBLE', 3)} {expression(rng, 'CMP', 0)} {expression(rng, 'DOUBLE', 2)}"
        check = re.sub(r"event\.rates(\.a|\['b'\])", lambda _: rng.choice(spares), check)
        try:
            rule_set(check)
        except ContractError:
            continue
        exact = check.replace("event.tip", "event.amount")
        loaded += exact != check
        for rules in (rule_set(exact), rule_set(f"!({exact})")):
            assert {outcome(rules, event) for event in rng.sample(events, 5)} <= {"pass", "rule", "rule_error"}
    assert loaded > 100


SCALARS = [
    *INTS,
    *DOUBLES,
    *(math.inf, math.nan, UInt(0), UInt(7), UInt(2**64 - 1), True, False, None, b"", b"a\0", b"\xff"),
    *TEXTS[:9],
    *(parse_rfc3339(text) for text in TIMES[-6:]),
    *(Duration(nanos) for nanos in (0, 1, -1_500_000_000, 2**62, 2**63 - 1, -(2**63))),
    *([], [1, "a"], [1.0, "a"], [True]),
]
BINARY = ["==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "in", "contains", "startsWith", "endsWith"]
UNARY = ["-", "!", "size", "double", "string", "math.abs", "math.round"]


@pytest.mark.parametrize(("function", "count"), [*((each, 2) for each in BINARY), *((each, 1) for each in UNARY)])
def test_operations_agree_with_the_library(function, count):
    method = function in ("contains", "startsWith", "endsWith")
    for operands in itertools.product(SCALARS, repeat=count):
        ours, theirs = operation(function, method, count)(*operands), library.call(function, method, *operands)
        if isinstance(theirs, ErrorValue):
            spans_centuries = {type(each) for each in operands} <= {Instant, Duration} and theirs == OVERFLOW
            assert isinstance(ours, ErrorValue) or spans_centuries, operands
        else:
            assert (type(ours), repr(ours)) == (type(theirs), repr(theirs)), operands


def test_timestamps_order_as_their_instants_do():
    instants = {text: parse_rfc3339(text) for text in TIMES} | {Instant(5): Instant(5)}
    for (left, first), (right, second) in itertools.product(instants.items(), repeat=2):
        order = timestamp_order(left, right)
        assert (order < 0, order > 0) == (first < second, first > second), (left, right)
