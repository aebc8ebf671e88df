"""Decodes JSON as RFC 8259 defines it, and names the likely cause when a value is something else."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract
from validator.contract.shape import FieldType
from validator.contract.timestamps import Encoding
from validator.formats.codec import MAX_DEPTH, DecodeError, ReadOptions, too_deep, too_many_bytes
from validator.formats.json.memory import MAX_MEMORY_PER_BYTE, fits_in_memory
from validator.formats.json.repeated_keys import first_repeated_key, repeats_a_key
from validator.formats.memory import memory_limit, too_much_memory
from validator.records import Headers
from validator.verdict import Code

# This is Python's own limit for integers. Exact arithmetic on longer numbers is slow.
MAX_NUMBER_DIGITS = 4300

# A number that is even closer to zero is read as this one, with its own sign. Exact arithmetic with a huge exponent
# is slow.
_TINY = Decimal("1e-400")
_CONTAINERS = (dict, list, tuple, Mapping)
# These are ruled out first, because asking whether a value is a Mapping is slow.
_SCALARS = frozenset({str, int, float, bool, type(None)})

_CAUSES_BY_PREFIX = {
    b"\xef\xbb\xbf": "a byte order mark before it; write UTF-8 without one",
    b"\xff\xfe": "UTF-16 with a byte order mark; write UTF-8 without one",
    b"\xfe\xff": "UTF-16 with a byte order mark; write UTF-8 without one",
    b"{\x00": "UTF-16; write UTF-8",
    b"\x00{": "UTF-16; write UTF-8",
    b"\x00": "what looks like Confluent framing; if it is, set 'framing: confluent' in the contract",
    b"\x01": "what looks like Confluent framing; if it is, set 'framing: confluent' in the contract",
    b"\x1f\x8b": "gzip data; let the producer's 'compression.type' do the compressing",
    b"Obj\x01": "an Avro container file",
}


class JsonCodec:
    def __init__(self, options: ReadOptions, *, exact_numbers: bool = False) -> None:
        """With `exact_numbers`, a number with a fraction or an exponent is a Decimal with the digits as written."""
        hook = _exact_number if exact_numbers else _with_small_fraction if options.keep_small_fractions else None
        self.parse = msgspec.json.Decoder(float_hook=hook).decode
        self._options = options
        self._exact_numbers = exact_numbers
        # A record of up to this size is within the limits on size and memory, whatever it holds.
        self.small_bytes = min(options.max_record_bytes, memory_limit(options) // MAX_MEMORY_PER_BYTE)

    def require_within_limits(self, value: bytes) -> None:
        """Raises `DecodeError` for a record that is too large to decode."""
        if len(value) > (limit := self._options.max_record_bytes):
            raise too_many_bytes(limit, len(value))
        if not fits_in_memory(value, limit := memory_limit(self._options), exact_numbers=self._exact_numbers):
            raise too_much_memory(limit)

    def decode(self, value: bytes, headers: Headers | None = None) -> Any:
        size = len(value)
        if size > self.small_bytes:
            self.require_within_limits(value)
        try:
            event = self.parse(value)
        except RecursionError:
            raise too_deep() from None
        except (msgspec.DecodeError, ValueError) as error:
            raise DecodeError(Code.MALFORMED, f"expected JSON, found {_cause(value, error)}") from None
        if size > 2 * MAX_DEPTH:
            # Few records have brackets enough to be worth measuring. `replace` finds them faster than `count` does.
            brackets = size if size > self.small_bytes else size - len(value.replace(b"{", b"").replace(b"[", b""))
            if brackets > MAX_DEPTH and _nests_deeper([event], MAX_DEPTH):
                raise too_deep()
        if self._options.reject_repeated_keys and repeats_a_key(value, event):
            # Finding the key takes memory too.
            del event
            message = f"expected each key once in an object, found a repeated key at byte {first_repeated_key(value)}"
            raise DecodeError(Code.MALFORMED, message)
        return event

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return self.decode(encode_json(mapping))


def json_codec_for(contract: Contract, options: ReadOptions) -> JsonCodec:
    return JsonCodec(options, exact_numbers=options.keep_all_digits or reads_exact_numbers(contract))


def reads_exact_numbers(contract: Contract) -> bool:
    """Whether the contract needs JSON fractions as Decimals, with all their digits."""
    has_decimals = any(
        shape.type is FieldType.DECIMAL and shape.encoding is not Encoding.STRING for _, shape in contract.shape.walk()
    )
    schema_needs_them = isinstance(contract.schema, JsonSchema) and contract.schema.needs_exact_numbers
    return has_decimals or schema_needs_them


def encode_json(event: object) -> bytes:
    """Serialises an event. Raises `DecodeError` for a value that JSON cannot hold."""
    try:
        value = _ENCODER.encode(event)
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError):
        raise DecodeError(Code.MALFORMED, "expected JSON, found a value that JSON cannot hold") from None
    # The encoder writes NaN and Infinity as null, which would hide them.
    if b"null" in value and _holds_non_finite([event]):
        raise DecodeError(Code.MALFORMED, "expected JSON, found NaN or Infinity, which JSON does not have")
    return value


def _nests_deeper(values: Iterable[Any], levels: int) -> bool:
    for value in values:
        kind = type(value)
        if (kind is dict or kind is list) and (
            not levels or _nests_deeper(value.values() if kind is dict else value, levels - 1)
        ):
            return True
    return False


def _holds_non_finite(values: list[Any]) -> bool:
    """Searches one level of nesting at a time, so that a deep event cannot exhaust the stack."""
    while values:
        if any(isinstance(value, float) and not math.isfinite(value) for value in values):
            return True
        containers = [value for value in values if type(value) not in _SCALARS and isinstance(value, _CONTAINERS)]
        values = [item for held in containers for item in (held.values() if isinstance(held, Mapping) else held)]
    return False


def _exact_number(text: str) -> Decimal:
    nearest = float(text)
    if len(text) > MAX_NUMBER_DIGITS or math.isinf(nearest):
        raise ValueError("out of range")
    return Decimal(text) if nearest or "e" not in text.lower() else _near_zero(text)


def _near_zero(text: str) -> Decimal:
    """Reads a number whose double is zero. Rounding it to zero would let -1e-400 pass a minimum of 0."""
    mantissa, _, exponent = text.lower().partition("e")
    if not (digits := Decimal(mantissa)):
        return Decimal(0)
    return _TINY.copy_sign(digits) if digits.adjusted() + int(exponent or 0) < _TINY.adjusted() else Decimal(text)


def _with_small_fraction(text: str) -> float | Decimal:
    nearest = float(text)
    if math.isinf(nearest) or len(text) > MAX_NUMBER_DIGITS:
        raise ValueError("out of range")
    if not nearest.is_integer():
        return nearest
    if not nearest:
        return _near_zero(text) or nearest
    number = Decimal(text)
    return nearest if number == Decimal(repr(nearest)) else number


def _plain_mapping(value: object) -> dict[object, object]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError


_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain_mapping)


def _cause(value: bytes, error: Exception) -> str:
    """Says why the value is not JSON. It uses fixed words, because the parser's message may quote the payload."""
    if not value.strip():
        return "an empty value"
    for prefix, cause in _CAUSES_BY_PREFIX.items():
        if value.startswith(prefix):
            return cause
    # These bytes start a MessagePack map, and never a character of UTF-8.
    if 0x81 <= value[0] <= 0x8F or value.startswith(b"\xde\x00"):
        return "what looks like MessagePack; if it is, set 'format: msgpack' in the contract"
    try:
        value.decode()
    except UnicodeDecodeError as undecodable:
        return f"bytes that are not UTF-8 at byte {undecodable.start}"
    return _syntax_cause(value, str(error))


def _syntax_cause(value: bytes, parser_message: str) -> str:
    if "out of range" in parser_message:
        return "a number too large to read"
    if "surrogate" in parser_message or (
        "truncated" in parser_message and re.search(rb'\\u[dD][89abAB]..["}\]]', value[-12:])
    ):
        return "half of a surrogate pair in an escape"
    position = re.search(r"\(byte (\d+)\)$", parser_message)
    if position is None:
        return "text that ends too soon"
    at = int(position[1])
    if "trailing characters" in parser_message:
        return f"more text after its end at byte {at}"
    if value.startswith((b"NaN", b"Infinity"), at):
        return f"NaN or Infinity, which JSON does not have, at byte {at}"
    return f"a syntax error at byte {at}"
