"""Turns a Python value into the event that it would be once serialised, and names each field that does not fit.

A value may be in the form that an event holds, or in that of Protobuf's JSON mapping.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from validator.contract.timestamps import NANOS_PER_SECOND, Instant, parse_rfc3339
from validator.formats.avro.logical import MAX_PRECISION
from validator.formats.avro.wire import to_float32
from validator.formats.faults import MAX_VALUES, DecodeState, Fault, raise_faults, too_many_values
from validator.formats.protobuf import values
from validator.formats.protobuf.nodes import INTEGER_RANGES, Enum, Field, Label, Message, WellKnown
from validator.formats.protobuf.wire import MAX_NESTING
from validator.formats.protobuf.wire_scan import too_deep
from validator.formats.python_values import LONE_SURROGATE, fits_utf8
from validator.verdict import Code

_KINDS: tuple[tuple[Any, str], ...] = (
    (type(None), "null"),
    (bool, "a boolean"),
    (int, "an integer"),
    (float | Decimal, "a number"),
    (str, "a string"),
    (bytes | bytearray, "bytes"),
    (list | tuple, "an array"),
    (Mapping, "an object"),
)
# The field of a google.protobuf.Value that holds each kind.
VALUE_FIELDS = {"an integer": 2, "a number": 2, "a string": 3, "a boolean": 4, "an object": 5, "an array": 6}
_ZEROS = {"string": "", "bytes": b"", "bool": False, "float": 0.0, "double": 0.0}
_INTEGER_TEXT = re.compile(r"-?[0-9]{1,20}")
_DURATION_TEXT = re.compile(r"(-?)([0-9]{1,12})(?:\.([0-9]{1,9}))?s")


def from_python(message: Message, value: object, *, for_writing: bool = False) -> Any:
    """Returns the event. Raises `SchemaMismatch` or `DecodeError`.

    An unknown key is a fault only `for_writing`, because writing would lose it.
    """
    conversion = _FromPython(for_writing)
    event = conversion.message(message, value, 0)
    return raise_faults(event) if conversion.faults else event


def key_from_python(key: Field, written: object) -> Any:
    """Converts a map's key, which an event holds as text, to the key field's type. Returns None if it does not fit."""
    if key.kind == "bool":
        return {"true": True, "false": False}.get(str(written).lower())
    if key.kind != "string" and isinstance(written, str) and _INTEGER_TEXT.fullmatch(written):
        written = int(written)
    value = _FromPython(for_writing=False).item(key, written, 0)
    return None if type(value) is Fault else value


def key_text(key: object) -> str:
    return key if isinstance(key, str) else str(key).lower()


def zero_of(field: Field) -> Any:
    """Returns what an event holds for a field without presence that the bytes leave out."""
    if field.is_repeated:
        return {} if field.label is Label.MAP else []
    return field.enum.symbols.get(0) if field.enum else _ZEROS.get(field.kind, 0)


def kind_of(value: object) -> str:
    return next((kind for types, kind in _KINDS if isinstance(value, types)), f"a Python {type(value).__name__}")


class _FromPython(DecodeState):
    def __init__(self, for_writing: bool) -> None:
        super().__init__(MAX_VALUES)
        self._for_writing = for_writing

    def message(self, message: Message, value: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise too_deep()
        match message.well_known:
            case WellKnown.TIMESTAMP:
                return self._timestamp(value)
            case WellKnown.DECIMAL:
                return self._decimal(value)
            case WellKnown.VALUE if value is None:
                return None
            case WellKnown.VALUE if kind_of(value) in VALUE_FIELDS:
                return self.item(message.by_number[VALUE_FIELDS[kind_of(value)]], value, depth)
            case WellKnown.WRAPPER | WellKnown.STRUCT | WellKnown.LIST:
                return self._field(message.fields[0], value, depth)
        if message.name == "google.protobuf.Duration" and isinstance(value, str):
            value = _duration(value)
        if not isinstance(value, Mapping):
            return self._wrong_type(f"message {message.short_name}", value)
        return self._record(message, value, depth)

    def _record(self, message: Message, mapping: Mapping[Any, object], depth: int) -> dict[str, Any]:
        self.values_left -= len(message.fields)
        event: dict[str, Any] = {}
        chosen: dict[str, str] = {}
        for field in message.fields:
            given = next((name for name in (field.name, field.json_name) if name in mapping), None)
            value = mapping[given] if given else None
            well_known = field.message and not field.is_repeated and field.message.well_known
            if value is None and not (given and well_known is WellKnown.VALUE):
                if field.label is Label.REQUIRED:
                    event[field.name] = values.missing(field, self)
                elif field.label is not Label.OPTIONAL:
                    event[field.name] = zero_of(field)
                elif well_known is WellKnown.WRAPPER and not field.oneof:
                    event[field.name] = None
            elif field.oneof and chosen.setdefault(field.oneof, field.name) != field.name:
                text = f"expected one field of oneof '{field.oneof}', found '{chosen[field.oneof]}' as well"
                event[field.name] = self.fault(Code.SCHEMA, text)
            else:
                event[field.name] = self._field(field, value, depth)
        # Other keys stay for `additional_fields` to check. Dropping them would let a misspelt field pass as a zero.
        known = {name for field in message.fields for name in (field.name, field.json_name)}
        return event | {str(key): self._unknown(message) for key in mapping if key not in known}

    def _unknown(self, message: Message) -> Fault | None:
        text = f"expected only the fields of message {message.short_name}, found another"
        return self.fault(Code.UNKNOWN_FIELD, text) if self._for_writing else None

    def _field(self, field: Field, value: Any, depth: int) -> Any:
        if not field.is_repeated:
            return self.item(field, value, depth)
        if kind_of(value) != ("an object" if field.label is Label.MAP else "an array"):
            return self._wrong_type(str(field), value)
        if field.label is Label.REPEATED:
            return [self.item(field, item, depth) for item in value]
        key_field, value_field = field.entry
        keys = [key_from_python(key_field, key) for key in value]
        if None in keys:
            return self.fault(Code.TYPE, f"expected a map with {key_field} keys, found another key", None)
        items = zip(keys, value.values(), strict=True)
        return {key_text(key): self.item(value_field, item, depth + 1) for key, item in items}

    def item(self, field: Field, value: Any, depth: int) -> Any:
        self.values_left -= 1
        if self.values_left < 0:
            raise too_many_values()
        if field.message is not None:
            return self.message(field.message, value, depth + 1)
        if field.enum is not None:
            return self._symbol(field.enum, value)
        if field.kind in INTEGER_RANGES:
            return self._integer(field.kind, value)
        if field.kind in ("float", "double"):
            return self._real(field.kind, value)
        if field.kind == "bytes":
            return self._bytes(value)
        if field.kind == "string" and isinstance(value, str):
            # str() would give the name of a member of a string enum, not its value.
            return str.__str__(value) if fits_utf8(value) else self.fault(Code.FORMAT, LONE_SURROGATE, None)
        return value if field.kind == "bool" and isinstance(value, bool) else self._wrong_type(field.kind, value)

    def _wrong_type(self, expected: str, value: object) -> Fault:
        return self.fault(Code.TYPE, f"expected {expected}, found {kind_of(value)}", None)

    def _symbol(self, enum: Enum, value: Any) -> Any:
        if kind_of(value) not in ("a string", "an integer"):
            return self._wrong_type(f"enum {enum.name}", value)
        number = enum.numbers.get(value) if isinstance(value, str) else value
        return enum.symbols[number] if number in enum.symbols else values.unknown_symbol(enum, self, "another")

    def _integer(self, kind: str, value: Any) -> Any:
        if kind.endswith("64") and isinstance(value, str) and _INTEGER_TEXT.fullmatch(value):
            value = int(value)
        number = Decimal(value) if kind_of(value) in ("an integer", "a number") else None
        if number is None or not number.is_finite() or number != number.to_integral_value():
            return self._wrong_type(kind, value)
        if INTEGER_RANGES[kind].start <= number < INTEGER_RANGES[kind].stop:
            return int(number)
        return self.fault(Code.RANGE, f"expected a number that fits {kind}, found one that does not", 0)

    def _real(self, kind: str, value: Any) -> Any:
        is_named = isinstance(value, str) and value in ("NaN", "Infinity", "-Infinity")
        if not is_named and kind_of(value) not in ("an integer", "a number"):
            return self._wrong_type(kind, value)
        try:
            return to_float32(value) if kind == "float" else float(value)
        except (OverflowError, ValueError):
            return self.fault(Code.RANGE, f"expected a number that fits {kind}, found one that does not", 0.0)

    def _bytes(self, value: Any) -> Any:
        if not isinstance(value, str):
            return bytes(value) if isinstance(value, bytes | bytearray) else self._wrong_type("bytes", value)
        try:
            return base64.b64decode(value + "=" * (-len(value) % 4), altchars=b"-_", validate=True)
        except ValueError:
            return self.fault(Code.FORMAT, "expected bytes in base64, found other text", None)

    def _timestamp(self, value: Any) -> Any:
        if not isinstance(value, str | datetime | Instant):
            return self._wrong_type("a timestamp", value)
        if isinstance(value, datetime):
            value = None if value.utcoffset() is None else Instant.of(value)
        instant = parse_rfc3339(value) if isinstance(value, str) else value
        if instant is None:
            return self.fault(Code.FORMAT, "expected a date, time and time zone, found something else", None)
        seconds, nanos = divmod(instant.nanos, NANOS_PER_SECOND)
        return values.timestamp(seconds, nanos, self)

    def _decimal(self, value: Any) -> Any:
        if isinstance(value, str | float):
            with suppress(InvalidOperation):
                value = Decimal(str(value))
        if kind_of(value) not in ("an integer", "a number"):
            return self._wrong_type("a decimal", value)
        _, digits, exponent = Decimal(value).as_tuple()
        fits = isinstance(exponent, int) and max(len(digits), abs(exponent)) <= MAX_PRECISION
        return Decimal(value) if fits else values.too_many_digits(self)


def _duration(text: str) -> object:
    match = _DURATION_TEXT.fullmatch(text)
    if match is None:
        return text
    sign, seconds, fraction = match.groups("")
    return {"seconds": int(sign + seconds), "nanos": int(sign + fraction.ljust(9, "0"))}
