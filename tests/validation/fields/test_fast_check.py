"""The fast check is only a shortcut: it may never pass a value in which the full check finds a violation."""

import itertools
from contextlib import nullcontext
from datetime import date
from decimal import Decimal

import pytest

from tests.support.twins import need_compiled_code, without_compiled_code
from validator.contract.shape import Constraints, Deprecation, FieldType, Shape
from validator.contract.timestamps import Encoding, Instant
from validator.validation.collector import ViolationCollector
from validator.validation.fields.shape_check import ShapeCheck

VALUES = [
    *(None, True, False, 0, 1, -1, 2**53 + 1, 2**64, -(2**64), 253_402_300_800, 1.0, 0.1, 0.3, 0.1 + 0.2, 1e300),
    *(float("nan"), float("inf"), Decimal("0.1"), Decimal("0.10000000000000000001"), Decimal("1.0")),
    *("", "a", "ab", "😀", "1", "a@example.com", "2025-03-01", "2025-03-01T08:00:00Z", "2025-03-01T08:00:60Z"),
    *("é", "a\n", "\ud800", 2**63 - 1, 2**63, -(2**63), -0.0, 5e-324, {"a": None, "b": 1}),
    *("6f9619ff-8b86-d011-b42d-00c04fc964ff", b"a", date(2025, 3, 1), Instant(0), [], [1, 1], [None], {}, {"a": 1}),
]
BOUNDS = ["0", "1", "0.1", "0.3", "0.10000000000000000001", str(2**53), "1e300"]
CONSTRAINTS = [
    {},
    {"deprecated": Deprecation()},
    *({"encoding": encoding} for encoding in Encoding),
    *({"allowed_values": values} for values in [("a",), (Decimal(1),), (True,), (Decimal(2**53),)]),
    *(
        {"constraints": Constraints(**{name: Decimal(bound)})}
        for name in ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum")
        for bound in BOUNDS
    ),
    *({"constraints": Constraints(**{name: 1})} for name in ("min_length", "max_length", "min_items", "max_items")),
    *({"constraints": Constraints(pattern=pattern)} for pattern in ("^a$", "^(?!a)")),
    {"constraints": Constraints(format="email")},
    {"constraints": Constraints(multiple_of=Decimal("0.2"))},
    {"constraints": Constraints(unique_items=True)},
]


@pytest.fixture(autouse=True, params=["engine", "compiled"])
def _either_fast_check(request):
    with without_compiled_code() if request.param == "engine" else nullcontext(need_compiled_code()):
        yield


@pytest.mark.parametrize("field_type", FieldType)
def test_what_the_fast_check_passes_has_no_violation(field_type):
    passed = 0
    for constraint, nullable in itertools.product(CONSTRAINTS, [False, True]):
        check = ShapeCheck(Shape(field_type, nullable=nullable, **constraint), json_values=False)
        for value in filter(check.passes, VALUES):
            collector = ViolationCollector()
            check.report(value, None, collector)
            assert not collector.total, (constraint, nullable, value)
            passed += 1
    assert passed


@pytest.mark.parametrize(
    ("field_type", "native"),
    [("timestamp", Instant(0)), ("date", date(2025, 3, 1)), ("bytes", b"a"), ("any", Instant(0))],
)
def test_values_that_json_lacks_are_fast_checked_at_any_depth(field_type, native):
    leaf = Shape(FieldType(field_type), required=True)
    holders = [
        (Shape(FieldType.OBJECT, fields={"a": leaf}), lambda value: {"a": value}),
        (Shape(FieldType.ARRAY, element=Shape(FieldType.MAP, element=leaf)), lambda value: [{"a": value}]),
    ]
    for shape, hold in holders:
        check = ShapeCheck(shape, json_values=False)
        assert check.passes(hold(native))
        for value in filter(check.passes, [*VALUES, *map(hold, VALUES)]):
            collector = ViolationCollector()
            check.report(value, None, collector)
            assert not collector.total, value


def test_constraints_on_text_that_a_schema_has_typed_are_fast_checked():
    shape = Shape(FieldType.ANY, allowed_values=("a", "bc"), constraints=Constraints(pattern="^.$"))
    assert list(filter(ShapeCheck(shape, json_values=False).passes, ["a", "b", "bc", None])) == ["a"]
