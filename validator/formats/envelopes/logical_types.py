"""The logical types of Kafka Connect and Debezium: decimals as bytes, dates and times as counts, and maps as pairs.

A schema here is Connect's, as it came in a record, so any part of it may be of any type. A value that does not fit
its logical type is left as it is, for the contract's field to reject.
"""

import binascii
import json
from contextlib import suppress
from copy import deepcopy
from datetime import date, time, timedelta
from decimal import Context, Decimal
from typing import Any

from validator.contract.shape import NUMBERS, TIMES, FieldType, Shape
from validator.contract.timestamps import EPOCH, FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, NANOS_PER_UNIT, Instant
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
# ProtobufConverter writes Connect's Date and Time as these messages.
GOOGLE_DATE = "google.type.Date"
GOOGLE_TIME = "google.type.TimeOfDay"
# The name of a type whose schema does not record one. Such a value is read as if it had no schema.
UNNAMED = "?"

# PostgreSQL's `infinity` and `-infinity` are checked as the last and the first time that a contract can state.
_LAST, _FIRST = Instant(LAST_SECOND * NANOS_PER_SECOND), Instant(FIRST_SECOND * NANOS_PER_SECOND)
# What Debezium writes for them depends on its version, on the column's precision, and on whether it takes a snapshot.
_INFINITE_TIMES = {
    **dict.fromkeys(("infinity", 9223372036825200, 9223372036825200000, 2**63 - 1), _LAST),
    **dict.fromkeys(("-infinity", -9223372036832400, -9223372036832400000, -(2**63)), _FIRST),
}
_INFINITE_DAYS = {
    **dict.fromkeys(("infinity", -2147472692, 2146033979, -622191234), _LAST),
    **dict.fromkeys(("-infinity", -2147472691, -625821272), _FIRST),
}
# JSON has no such numbers, so the converters write them as text.
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
# Exact arithmetic on longer numbers is slow, and a double cannot hold them.
_MAX_DECIMAL_BYTES = 120
MAX_SCALE = 1000
# A larger scale only pads with zeros, as does the 127 that the JDBC source gives to Oracle's unsized NUMBER.
_MAX_COLUMN_SCALE = 38
_ALL_DIGITS = Context(prec=3 * _MAX_DECIMAL_BYTES)


def with_logical_types(value: Any, schema: Any, shape: Shape | None) -> Any:
    """Decodes each logical type to its JSON form, unless the contract declares the underlying type.

    Objects and arrays are changed in place, because a copy of a large event would exceed the memory limit.
    """
    if value is None or (schema is None and shape is None):
        return value
    name = logical_name(schema, shape)
    if (infinite := infinite_time(value, shape, name)) is not None:
        return infinite
    if type(value) is str and value in _NOT_FINITE and _is_double(schema, shape):
        return float(value)
    if name:
        with suppress(ValueError, OverflowError, TypeError, KeyError):
            return _decode(name, value, schema, shape)
    elif type(value) is dict:
        fields, rest = fields_of(schema), member(schema, "values")
        for key, item in value.items():
            value[key] = with_logical_types(item, fields.get(key, rest), part_of(shape, key))
    elif (positions := pair_positions(value, schema, shape)) is not None:
        values = member(schema, "values")
        return {
            key: with_logical_types(pair_value(value[at]), values, part_of(shape, key)) for key, at in positions.items()
        }
    elif type(value) is list:
        items, item_shape = member(schema, "items"), part_of(shape, 0)
        for index, item in enumerate(value):
            value[index] = with_logical_types(item, items, item_shape)
    return value


def is_read_as_written(schema: Any, shape: Shape | None, levels: int = 3) -> bool:
    """Whether `with_logical_types` is sure to leave alone every value that has the shape's type already.

    A schema may contain itself, so the answer is no for one that has more than `levels` levels.
    """
    if schema is None and shape is None:
        return True
    if schema is not None and not levels:
        return False
    declared = shape.type if shape else None
    # With no schema, a number is decoded only if it is an object, and so does not have its type yet.
    if logical_name(schema, shape) and not (schema is None and declared in NUMBERS):
        return False
    # A count since the epoch may stand for `infinity`, and undeclared text for a double that is not finite.
    if (shape and shape.encoding in NANOS_PER_UNIT) or (shape is None and _is_double(schema, shape)):
        return False
    fields, rest, items = fields_of(schema), member(schema, "values"), member(schema, "items")
    names = fields.keys() | (shape.fields.keys() if shape else ())
    parts = [(fields.get(name, rest), part_of(shape, name)) for name in names]
    parts += [(part, part_of(shape, 0)) for part in ([rest] if rest is items else [rest, items])]
    return all(is_read_as_written(*part, levels - 1) for part in parts)


def logical_name(schema: Any, shape: Shape | None) -> str | None:
    """Returns the logical type to decode. With no schema, a declared date or number implies one."""
    declared, name = shape.type if shape else None, member(schema, "name")
    if schema is None or name == UNNAMED:
        return DATES[0] if declared is FieldType.DATE else VARIABLE_DECIMAL if declared in NUMBERS else None
    if name in (DECIMAL, VARIABLE_DECIMAL):
        return None if declared in (FieldType.BYTES, FieldType.OBJECT) else str(name)
    if name in (GOOGLE_DATE, GOOGLE_TIME):
        return None if declared in (None, FieldType.OBJECT, FieldType.ANY) else str(name)
    if isinstance(name, str) and (name in DATES or name in NANOS_PER_COUNT or name == _ISO_DATE):
        return None if declared in NUMBERS else name
    return None


def infinite_time(value: Any, shape: Shape | None, name: str | None = None) -> Any:
    """Returns the date or time to check if the value is PostgreSQL's `infinity` or `-infinity`, and else None."""
    declared = shape.type if shape else None
    if type(value) not in (int, str) or not (declared in TIMES or name in DATES or name in NANOS_PER_COUNT):
        return None
    if declared is FieldType.DATE or name in DATES:
        return (instant := _INFINITE_DAYS.get(value)) and instant.to_datetime().date().isoformat()
    instant = _INFINITE_TIMES.get(value)
    return instant and to_json_value(instant, shape if declared is FieldType.TIMESTAMP else None)


def is_special(value: Any, shape: Shape | None) -> bool:
    """Whether a value as it was written is infinite or NaN. Its decoded form only stands in for it."""
    return infinite_time(value, shape) is not None or (type(value) is str and value in _NOT_FINITE)


def is_map_of_pairs(schema: Any, shape: Shape | None) -> bool:
    """Whether an array here stands for a map. Connect writes a map in that way if its keys are not plain strings."""
    declared = shape.type if shape else None
    if schema is None:
        return declared is FieldType.MAP
    return declared in (FieldType.MAP, FieldType.OBJECT) and member(schema, "type") == "map"


def pair_positions(value: Any, schema: Any, shape: Shape | None) -> dict[str, int] | None:
    """Returns each pair's index by its key as text, or None if the value is not a map that was written as pairs."""
    if type(value) is not list or not is_map_of_pairs(schema, shape) or not all(map(_is_pair, value)):
        return None
    keys = (deepcopy(pair[0] if type(pair) is list else pair["key"]) for pair in value)
    positions = {_key_text(with_logical_types(key, member(schema, "keys"), None)): at for at, key in enumerate(keys)}
    # With a repeated key, one of the values would go unchecked.
    return positions if len(positions) == len(value) else None


def pair_value(pair: Any) -> Any:
    return pair[1] if type(pair) is list else pair.get("value")


def _is_pair(item: Any) -> bool:
    # Protobuf leaves out a value that is not set.
    return len(item) == 2 if type(item) is list else type(item) is dict and item.keys() - {"value"} == {"key"}


def _key_text(key: Any) -> str:
    key = to_json_value(key, None)
    return str(key) if type(key) in (str, Decimal) else json.dumps(key, separators=(",", ":"), default=str)


def _is_double(schema: Any, shape: Shape | None) -> bool:
    if schema is None:
        return shape is not None and shape.type is FieldType.NUMBER
    return member(schema, "type") in ("double", "float") and (shape is None or shape.type is FieldType.NUMBER)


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
    if name == GOOGLE_DATE and type(value) is dict:
        return date(**value).isoformat()
    if name == GOOGLE_TIME and type(value) is dict:
        # Connect's Time is a count of milliseconds since midnight in the other formats.
        of_day = time(value["hours"], value["minutes"], value["seconds"], value["nanos"] // 1000)
        millis = ((of_day.hour * 60 + of_day.minute) * 60 + of_day.second) * 1000 + of_day.microsecond // 1000
        return of_day.isoformat() if shape and shape.type is FieldType.STRING else millis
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
    if scale > _MAX_COLUMN_SCALE:
        number = number.normalize(_ALL_DIGITS)
    return format(number, "f") if shape and shape.type is FieldType.STRING else to_json_value(number, shape)
