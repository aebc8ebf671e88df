"""The logical types of Kafka Connect and Debezium: decimals as bytes, and dates and times as counts.

A schema here is Connect's, as it came in a record, so any part of it may be of any type. A value that does not fit
its logical type is left as it is, for the contract's field to reject.
"""

import binascii
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from validator.contract.shape import NUMBERS, FieldType, Shape
from validator.contract.timestamps import EPOCH, Instant
from validator.formats.json.values import part_of, to_json_value

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
NANOS_PER_COUNT = {
    "org.apache.kafka.connect.data.Timestamp": 10**6,
    "io.debezium.time.Timestamp": 10**6,
    "io.debezium.time.MicroTimestamp": 10**3,
    "io.debezium.time.NanoTimestamp": 1,
}
_ISO_DATE = "io.debezium.time.IsoDate"
# Exact arithmetic on longer numbers is slow, and a double cannot hold them.
_MAX_DECIMAL_BYTES = 120
MAX_SCALE = 1000


def with_logical_types(value: Any, schema: Any, shape: Shape | None) -> Any:
    """Decodes each logical type to its JSON form, unless the contract declares the underlying type.

    Objects and arrays are changed in place, because a copy of a large event would exceed the memory limit.
    """
    if value is None or (schema is None and shape is None):
        return value
    if name := logical_name(schema, shape):
        with suppress(ValueError, OverflowError):
            return _decode(name, value, schema, shape)
    elif type(value) is dict:
        fields, rest = fields_of(schema), member(schema, "values")
        for key, item in value.items():
            value[key] = with_logical_types(item, fields.get(key, rest), part_of(shape, key))
    elif type(value) is list:
        items, item_shape = member(schema, "items"), part_of(shape, 0)
        for index, item in enumerate(value):
            value[index] = with_logical_types(item, items, item_shape)
    return value


def logical_name(schema: Any, shape: Shape | None) -> str | None:
    """Returns the logical type to decode. With no schema, a declared date or number implies one."""
    declared = shape.type if shape else None
    if schema is None:
        return DATES[0] if declared is FieldType.DATE else VARIABLE_DECIMAL if declared in NUMBERS else None
    name = member(schema, "name")
    if name in (DECIMAL, VARIABLE_DECIMAL):
        return None if declared in (FieldType.BYTES, FieldType.OBJECT) else str(name)
    if isinstance(name, str) and (name in DATES or name in NANOS_PER_COUNT or name == _ISO_DATE):
        return None if declared in NUMBERS else name
    return None


def member(container: Any, key: str) -> Any:
    return container.get(key) if type(container) is dict else None


def fields_of(schema: Any) -> dict[str, Any]:
    fields = member(schema, "fields")
    if type(fields) is not list:
        return {}
    return {name: field for field in fields if isinstance(name := member(field, "field"), str)}


def scale_of(schema: Any) -> int:
    """Returns the scale of a decimal's schema. Raises `ValueError` if it has none."""
    return int(str(member(member(schema, "parameters"), "scale")))


def _decode(name: str, value: Any, schema: Any, shape: Shape | None) -> Any:
    if name == VARIABLE_DECIMAL and type(member(value, "scale")) is int:
        return _decimal(value.get("value"), value["scale"], shape)
    if name == DECIMAL:
        # With `decimal.format=NUMERIC` it is a number already.
        return (
            _decimal(value, scale_of(schema), shape) if isinstance(value, str | bytes) else to_json_value(value, shape)
        )
    if name == _ISO_DATE and isinstance(value, str):
        return value.removesuffix("Z")
    if name in DATES and type(value) is int:
        day: date = EPOCH.date() + timedelta(days=value)
        return day.isoformat()
    if name in NANOS_PER_COUNT and type(value) is int:
        instant = Instant(value * NANOS_PER_COUNT[name])
        if not instant.in_range():
            raise OverflowError
        return to_json_value(instant, shape if shape and shape.type is FieldType.TIMESTAMP else None)
    return value


def _decimal(unscaled: object, scale: int, shape: Shape | None) -> Any:
    raw = binascii.a2b_base64(unscaled, strict_mode=True) if isinstance(unscaled, str) else unscaled
    if not (isinstance(raw, bytes) and 0 < len(raw) <= _MAX_DECIMAL_BYTES and abs(scale) <= MAX_SCALE):
        raise ValueError
    number = Decimal(f"{int.from_bytes(raw, signed=True)}e{-scale}")
    if number.adjusted() >= 300:
        raise OverflowError
    return format(number, "f") if shape and shape.type is FieldType.STRING else to_json_value(number, shape)
