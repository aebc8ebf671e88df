from datetime import date
from decimal import Decimal

import pytest

from validator.contract.timestamps import Instant
from validator.errors import Place, UsageError
from validator.validation.cel import ErrorValue, Expression

RAW = {"n": 2, "price": Decimal("0.10000000000000000001"), "day": date(2025, 3, 1), "none": None, "text": "SECRET"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("raw.n * 100", 200),
        ("uint(raw.n)", 2),
        ("raw.price * 2.0", Decimal("0.20000000000000000002")),
        ("raw.price * (1.0 - 0.07)", Decimal("0.0930000000000000000093")),
        ("raw.price == 0.10000000000000000001 && raw.price in [0.10000000000000000001] && raw.price > 0.1", True),
        ("double(raw.price) * 2.0", 0.2),
        ("has(raw.cost) ? raw.cost : raw.price", RAW["price"]),
        ("[raw.day, {'a': raw.none}]", [RAW["day"], {"a": None}]),
        ("raw.none == null && has(raw.none) && !has(raw.gone.deeper)", True),
        ("raw.text.lowerAscii()", "secret"),
        ("type(raw.text) == string", True),
        ("bytes('a\\u0000b')", b"a\0b"),
        ("timestamp('1970-01-01T00:00:00.000000001Z') + duration('1s')", Instant(1_000_000_001)),
    ],
)
def test_gives_plain_values(text, value):
    found = Expression(text, ["raw"]).evaluate({"raw": RAW})
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("text", ["raw.gone", "int(raw.text)", "raw[raw.text]", "[duration('1s')]", "type(1)"])
def test_an_error_is_false_and_quotes_no_payload(text):
    error = Expression(text, ["raw"]).evaluate({"raw": RAW})
    assert isinstance(error, ErrorValue)
    assert not error
    assert "SECRET" not in error.reason


def test_holds_gives_only_an_answer_or_an_error():
    expression = Expression("raw.n", ["raw"])
    assert expression.holds({"raw": {"n": False}}) is False
    assert expression.holds({"raw": {"n": 1}}) == ErrorValue("it gives a value of type int, not true or false")


def test_a_compile_error_is_a_usage_error():
    with pytest.raises(UsageError, match=r"^--where: in 'rw.n > 1': there is no variable 'rw'. Did you mean 'raw'\?$"):
        Expression("rw.n > 1", ["raw"], Place("--where"))
