import gzip
from decimal import Decimal
from types import MappingProxyType

import pytest

from validator.formats.codec import MAX_DEPTH, DecodeError, ReadOptions
from validator.formats.json.codec import JsonCodec

MALFORMED = {
    b"": "an empty value",
    b" \n": "an empty value",
    b'{"a": NaN}': "NaN or Infinity",
    b'{"a": Infinity}': "NaN or Infinity",
    b'{"a": -Infinity}': "NaN or Infinity",
    b'{"undeclared": "secret\xff"}': "not UTF-8 at byte 22",
    b'{"a": 1} secret': "more text after its end",
    b'{"a": "secret': "ends too soon",
    b"{'a': 'secret'}": "a syntax error at byte 1",
    b'{"a": "\\ud800"}': "surrogate",
    b'{"a": "\\udc00 secret"}': "surrogate",
    b'{"a": 1e999}': "a number too large",
    b'{"a": ' + b"9" * 5000 + b"}": "a number too large",
    b'\xef\xbb\xbf{"a": 1}': "a byte order mark",
    '{"a": 1}'.encode("utf-16"): "UTF-16",
    '{"a": 1}'.encode("utf-16-be"): "UTF-16",
    b'\x00\x00\x00\x00\x07{"a": 1}': "framing: confluent",
    gzip.compress(b"{}", mtime=0): "gzip",
}


@pytest.fixture(params=[False, True], ids=["doubles", "exact"])
def codec(request):
    return JsonCodec(ReadOptions(), exact_numbers=request.param)


def rejection(read, value):
    with pytest.raises(DecodeError) as caught:
        read(value)
    return caught.value.violation


@pytest.mark.parametrize(("value", "cause"), MALFORMED.items(), ids=MALFORMED.values())
def test_a_malformed_value_is_rejected_with_its_cause_and_none_of_its_text(codec, value, cause):
    violation = rejection(codec.decode, value)
    assert (violation.code, violation.path) == ("malformed", "")
    assert cause in violation.message
    assert "secret" not in violation.message


@pytest.mark.parametrize("value", [b"[" * 100_000, b'{"a":' * 100_000, b"[" * 201 + b"]" * 201], ids=len)
def test_nesting_past_the_limit_is_too_deep(codec, value):
    assert rejection(codec.decode, value).code == "too_deep"


def test_nesting_at_the_limit_and_brackets_in_text_are_read(codec):
    assert codec.decode(b"[" * MAX_DEPTH + b'"' + b"[" * 500 + b'"' + b"]" * MAX_DEPTH)


def test_size_limit():
    codec = JsonCodec(ReadOptions(max_record_bytes=4))
    assert codec.decode(b"1234") == 1234
    assert rejection(codec.decode, b"12345").code == "too_large"


def test_a_repeated_key_is_rejected_unless_the_last_value_may_win(codec):
    value = b'{"b": {"secret": 1, "\\u0073ecret": 2}}'
    assert rejection(codec.decode, value).message.endswith("found a repeated key at byte 20")
    assert JsonCodec(ReadOptions(reject_repeated_keys=False)).decode(value) == {"b": {"secret": 2}}


def test_exact_numbers_keep_their_digits_and_a_sane_exponent():
    numbers = JsonCodec(ReadOptions(), exact_numbers=True).decode(
        b"[1234567890123456.780, 0.0E-999999999, 0e999999999]"
    )
    assert list(map(str, numbers)) == ["1234567890123456.780", "0", "0"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [(b"-1.5e-400", "-1.5E-400"), (b"0.01E-99999999999999999999", "1E-400"), (b"-7e-401", "-1E-400")],
)
def test_an_exact_number_is_never_rounded_to_zero(value, expected):
    assert str(JsonCodec(ReadOptions(), exact_numbers=True).decode(value)) == expected


def test_a_mapping_is_read_as_its_serialised_form():
    mapping = MappingProxyType({"a": (1, 2), "b": Decimal("1.5"), "c": b"hi", 4: None})
    assert JsonCodec(ReadOptions()).from_python(mapping) == {"a": [1, 2], "b": 1.5, "c": "aGk=", "4": None}


@pytest.mark.parametrize("value", [float("nan"), [{"b": float("inf")}], Decimal("NaN"), object, "\ud800"], ids=ascii)
def test_a_mapping_that_json_cannot_hold_is_malformed(codec, value):
    assert rejection(codec.from_python, {"a": value}).code == "malformed"


def test_a_mapping_that_holds_itself_is_too_deep(codec):
    mapping = {}
    mapping["a"] = mapping
    assert rejection(codec.from_python, mapping).code == "too_deep"
