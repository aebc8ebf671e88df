"""Converts timestamps and decimals, and builds the faults for values that break the schema."""

from decimal import Context, Decimal
from typing import Any, NoReturn

from google.protobuf.unknown_fields import UnknownFieldSet

from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.avro.logical import MAX_PRECISION
from validator.formats.faults import DecodeState, Fault
from validator.formats.protobuf.nodes import Enum, Field, Message, unknown_key
from validator.formats.protobuf.wire import WireType
from validator.formats.protobuf.wire_scan import malformed
from validator.verdict import Code

_WRITTEN_AS = {
    WireType.VARINT: "an integer, an enum or a bool",
    WireType.FIXED64: "a double or a 64-bit fixed integer",
    WireType.SIZED: "a string, bytes, a message or a list",
    WireType.START_GROUP: "a group",
    WireType.FIXED32: "a float or a 32-bit fixed integer",
}
_EXACT = Context(prec=MAX_PRECISION)
_DECIMAL_LIMIT = 10**MAX_PRECISION


def overflow(field: Field) -> NoReturn:
    raise malformed(f"a number that no {field.kind} holds in field '{field.name}'")


def unknown_symbol(enum: Enum, state: DecodeState, found: str = "another number") -> Fault:
    symbols = list(enum.symbols.values())
    listed = ", ".join(symbols[:20]) + (", ..." if len(symbols) > 20 else "")
    return state.fault(Code.ALLOWED_VALUES, f"expected one of {listed}; found {found}", "")


def missing(field: Field, state: DecodeState) -> Fault:
    return state.fault(Code.REQUIRED, f"expected {field} in this required field, found none")


def another_message(message: Message, state: DecodeState) -> Fault:
    return state.fault(Code.TYPE, f"expected a {message.name}, found a message with other fields", None)


def timestamp(seconds: int, nanos: int, state: DecodeState) -> Instant | Fault:
    if not 0 <= nanos < NANOS_PER_SECOND:
        return state.fault(Code.FORMAT, "expected a timestamp whose nanos are 0 to 999,999,999, found others", None)
    if not FIRST_SECOND <= seconds <= LAST_SECOND:
        message = "expected a timestamp within years 1 to 9999, found one outside them; check the unit of its seconds"
        return state.fault(Code.FORMAT, message, None)
    return Instant(seconds * NANOS_PER_SECOND + nanos)


def decimal(raw: bytes, scale: int, state: DecodeState) -> Decimal | Fault:
    unscaled = int.from_bytes(raw, signed=True)
    if abs(unscaled) >= _DECIMAL_LIMIT or abs(scale) > MAX_PRECISION:
        return too_many_digits(state)
    return Decimal(unscaled).scaleb(-scale, _EXACT)


def too_many_digits(state: DecodeState) -> Fault:
    return state.fault(Code.RANGE, f"expected a decimal of at most {MAX_PRECISION} digits, found another", None)


def note_unknown(parsed: Any, message: Message, event: dict[str, Any], state: DecodeState) -> None:
    """Adds the parser's unknown fields to the event.

    They include known fields that were written as another type. Those are faults, because a consumer would read zero.
    """
    unknown: Any = UnknownFieldSet(parsed)
    for number, wire_type in {it.field_number: it.wire_type for it in unknown}.items():
        field = message.by_number.get(number)
        if field is None:
            event[unknown_key(number)] = None
        else:
            text = field.misread or f"expected {field}, found {_WRITTEN_AS[WireType(wire_type)]}"
            event[field.name] = state.fault(Code.TYPE, text, None)
