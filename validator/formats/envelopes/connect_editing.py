"""Keeps a repaired record readable for Kafka Connect: it encodes logical types, and updates the wrapper's schema."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation, Overflow
from functools import reduce
from typing import Any

import msgspec

from validator.contract.shape import EACH, FieldPath, FieldType, Shape
from validator.contract.timestamps import EPOCH, Encoding, Instant, parse_rfc3339
from validator.formats.edits import DROP, Edit, EditPath, Unwritable, apply_edit, index_in
from validator.formats.envelopes.logical_types import (
    DATES,
    DECIMAL,
    GOOGLE_DATE,
    GOOGLE_TIME,
    MAX_SCALE,
    NANOS_PER_COUNT,
    VARIABLE_DECIMAL,
    fields_of,
    is_map_of_pairs,
    is_special,
    logical_name,
    member,
    pair_positions,
    pair_value,
    scale_of,
)
from validator.formats.json.values import part_of, to_json_value

_EXACT = Context(prec=300, Emax=MAX_SCALE, traps=[Inexact, InvalidOperation, Overflow])
# The scale of a new Decimal if the contract states none. It is the same for every record, since a sink makes its column
# from the first record that it sees, and would round the later ones to that.
_DEFAULT_SCALE = 18
# For each kind of JSON value, the Connect types that hold it. A new field gets the first.
_TYPES: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("int64", "int32", "int16", "int8", "double", "float"),
    float: ("double", "float"),
    Decimal: ("double", "float"),
    str: ("string", "bytes"),
    list: ("array", "map"),
    dict: ("struct", "map"),
}


def to_connect_form(edit: Edit, event: Any, schema: Any, shape: Shape | None) -> Edit:
    """Encodes the logical types in an edit. Without a schema, the undecoded `event` shows a value's form."""
    path: EditPath = ()
    for depth, step in enumerate(edit.path):
        rest = edit.path[depth + 1 :]
        positions = pair_positions(event, schema, shape)
        if positions is not None and str(step) in positions and (rest or edit.value is not DROP):
            pair = event[at := positions[str(step)]]
            path, event = (*path, at, 1 if type(pair) is list else "value"), pair_value(pair)
            schema, shape = _part(schema, str(step)), part_of(shape, str(step))
        elif positions is not None or (
            event is None and edit.value is not DROP and _is_written_as_pairs(schema, shape)
        ):
            return _pairs_edit(path, event or [], Edit((str(step), *rest), edit.value), schema, shape)
        else:
            path, event = (*path, step), _item(event, step)
            schema, shape = _part(schema, step), part_of(shape, step)
    return Edit(path, _to_wire(edit.value, event, schema, shape))


def _item(container: Any, step: str | int) -> Any:
    if type(container) is list:
        return None if (at := index_in(len(container), step)) is None else container[at]
    return member(container, str(step))


def _pairs_edit(path: EditPath, pairs: list[Any], edit: Edit, schema: Any, shape: Shape | None) -> Edit:
    """Returns the edit that adds a key to a map of pairs, or drops one."""
    if edit.value is not DROP:
        return Edit(path, [*pairs, *_pairs(apply_edit({}, edit), pairs, schema, shape)])
    # An index past the end drops nothing.
    return Edit((*path, (pair_positions(pairs, schema, shape) or {}).get(str(edit.path[0]), len(pairs))), DROP)


def _is_written_as_pairs(schema: Any, shape: Shape | None) -> bool:
    has_other_keys = member(member(schema, "keys"), "type") not in (None, "string")
    return schema is not None and is_map_of_pairs(schema, shape) and (has_other_keys or "entries" in schema)


def _pairs(entries: Mapping[Any, Any], old: Any, schema: Any, shape: Shape | None) -> list[Any]:
    """Writes a map as pairs. Without a schema, the `old` pairs show their form and the type of their keys."""
    first = old[0] if type(old) is list and old else None
    are_objects = type(first) is dict or member(schema, "entries")
    old_key = first[0] if type(first) is list and first else member(first, "key")
    keys = member(schema, "keys")
    has_text_keys = member(keys, "type") in ("string", "bytes") or (
        type(old_key) is str and not logical_name(keys, None)
    )
    pairs: list[Any] = []
    for text, item in entries.items():
        key = _to_wire(str(text) if has_text_keys else _key_from(str(text)), None, keys, None)
        value = _to_wire(item, None, _part(schema, str(text)), part_of(shape, str(text)))
        pairs.append({"key": key, "value": value} if are_objects else [key, value])
    return pairs


def _key_from(text: str) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    return text


def _part(schema: Any, step: str | int) -> Any:
    """Returns the schema of a field or an item. It is {} if the schema lacks that, and None if there is no schema."""
    if schema is None:
        return None
    return (
        member(schema, "items") if isinstance(step, int) else fields_of(schema).get(step, member(schema, "values"))
    ) or {}


def _to_wire(value: Any, old: Any, schema: Any, shape: Shape | None) -> Any:
    if isinstance(value, Mapping) and (_is_written_as_pairs(schema, shape) or pair_positions(old, schema, shape)):
        return _pairs(value, old, schema, shape)
    if isinstance(value, Mapping):
        return {
            key: _to_wire(it, member(old, key), _part(schema, key), part_of(shape, key)) for key, it in value.items()
        }
    if isinstance(value, list | tuple):
        return [_to_wire(item, None, _part(schema, 0), part_of(shape, 0)) for item in value]
    name = logical_name(schema, shape)
    is_decimal = name == DECIMAL or (name == VARIABLE_DECIMAL and (member(schema, "name") == name or type(old) is dict))
    if is_decimal and type(value) in (int, float, Decimal, str):
        return _decimal(value, schema if name == DECIMAL else None)
    if name == GOOGLE_DATE and (instant := _instant(value)) and instant.in_range():
        day = instant.to_datetime()
        return {"year": day.year, "month": day.month, "day": day.day}
    if name == GOOGLE_TIME and (when := _time_of_day(value)):
        return {"hours": when.hour, "minutes": when.minute, "seconds": when.second, "nanos": when.microsecond * 1000}
    if (name in DATES or name in NANOS_PER_COUNT) and (instant := _instant(value)):
        return instant.nanos // NANOS_PER_COUNT.get(name or "", 86_400 * 10**9)
    return value


def _instant(value: object) -> Instant | None:
    if isinstance(value, datetime):
        return None if value.utcoffset() is None else Instant.of(value)
    if isinstance(value, date):
        return Instant.of(datetime.combine(value, EPOCH.timetz()))
    if isinstance(value, str):
        return parse_rfc3339(value) or parse_rfc3339(f"{value}T00:00:00Z")
    return value if isinstance(value, Instant) else None


def _time_of_day(value: object) -> time | None:
    with suppress(ValueError):
        if isinstance(value, str):
            return time.fromisoformat(value)
    return (EPOCH + timedelta(milliseconds=value)).time() if type(value) is int and 0 <= value < 86_400_000 else None


def _decimal(value: object, fixed: Any) -> Any:
    try:
        number = Decimal(str(value))
        scale = scale_of(fixed) if fixed else max(-int(number.as_tuple().exponent), 0)
        unscaled = int(_EXACT.to_integral_exact(number.scaleb(scale, _EXACT)))
    except (DecimalException, ValueError, OverflowError):
        raise Unwritable("expected a number that fits the scale of Connect's decimal, found something else") from None
    written = unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)
    return written if fixed else {"scale": scale, "value": written}


def schema_edit(schema: Any, edit: Edit) -> Edit | None:
    """Returns the edit that keeps a wrapper's schema in line with its payload. A sink ignores undeclared fields."""
    at: EditPath = ()
    is_field = is_in_pair = False
    for depth, step in enumerate(edit.path):
        fields = member(schema, "fields")
        if member(schema, "type") == "map" and isinstance(step, int):
            # The map is written as pairs, so it takes two steps to reach a value: to its pair, and into that.
            is_field, is_in_pair = False, not is_in_pair
            if not is_in_pair:
                schema, at = member(schema, "values"), (*at, "values")
        elif not (is_field := type(fields) is list):
            key = "items" if isinstance(step, int) else "values"
            schema, at = member(schema, key), (*at, key)
        elif step in fields_of(schema):
            schema = fields_of(schema)[str(step)]
            at = (*at, "fields", fields.index(schema))
        elif edit.value is DROP:
            return None
        else:
            value = reduce(lambda inner, key: {key: inner}, reversed(edit.path[depth + 1 :]), edit.value)
            return Edit((*at, "fields"), [*fields, {**_describe(value), "field": step}])
    if type(schema) is not dict or edit.value is DROP:
        return Edit(at, DROP) if is_field else None
    if edit.value is None:
        return Edit((*at, "optional"), True)
    if _holds(schema, edit.value) or not is_field:
        return None
    return Edit(at, {**_describe(edit.value), "field": edit.path[-1]})


def declare_decimals(schema: Any, edit: Edit, shape: Shape, *, is_upgrade: bool) -> None:
    """Declares the decimals that an edit writes as Connect's Decimal. A sink would round them if they were doubles.

    An upgrade gives the field that type in every record. A repair keeps a type that holds the value.
    """
    if type(schema) is not dict or edit.value is DROP:
        return
    value = edit.value
    for step in reversed(edit.path):
        value = [value] if isinstance(step, int) else {step: value}
    schema.update(_with_decimals(schema, to_json_value(value, shape), shape, is_upgrade))


def _with_decimals(schema: Any, value: Any, shape: Shape | None, is_upgrade: bool) -> Any:
    """Returns the schema with Connect's Decimal for the contract's decimals in the value. None is no schema yet."""
    if shape is None or not _has_decimal(value, shape, is_upgrade):
        return schema
    if shape.type is FieldType.DECIMAL:
        scale = _DEFAULT_SCALE if shape.constraints.scale is None else shape.constraints.scale
        if schema is not None and _keeps_its_type(schema, value, scale, is_upgrade):
            return schema
        return {"type": "bytes", "optional": True, "name": DECIMAL, "version": 1, "parameters": {"scale": str(scale)}}
    if member(schema, "type") not in _TYPES[type(value)]:
        return _with_decimals(_describe(value), value, shape, is_upgrade=True)
    if schema["type"] == "struct":
        fields = fields_of(schema)
        for key, item in value.items():
            declared = _with_decimals(fields.get(key), item, part_of(shape, key), is_upgrade) or _describe(item)
            fields[key] = {**declared, "field": key}
        return {**schema, "fields": list(fields.values())}
    part = "items" if schema["type"] == "array" else "values"
    for item in value.values() if type(value) is dict else value:
        schema = {**schema, part: _with_decimals(schema.get(part), item, shape.element, is_upgrade)}
    return schema


def _has_decimal(value: Any, shape: Shape | None, is_upgrade: bool) -> bool:
    if shape is None:
        return False
    if shape.type is FieldType.DECIMAL:
        kinds = (Decimal, int, float, type(None)) if is_upgrade else (Decimal,)
        return type(value) in kinds and shape.encoding is not Encoding.STRING
    parts = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    return any(_has_decimal(item, part_of(shape, step), is_upgrade) for step, item in parts)


def _keeps_its_type(schema: Any, value: Any, scale: int, is_upgrade: bool) -> bool:
    if (name := member(schema, "name")) == DECIMAL:
        with suppress(ValueError):
            return not is_upgrade or scale_of(schema) >= scale
    return name == VARIABLE_DECIMAL or (not is_upgrade and type(schema) is dict and _holds(schema, value))


def copy_fields(schema: Any, sources: Mapping[FieldPath, FieldPath]) -> None:
    """Declares each field in a wrapper's schema as its source is declared, so that a renamed field keeps its type."""
    copies = {target: deepcopy(reduce(_declared_part, source, schema)) for target, source in sources.items()}
    for target, declared in copies.items():
        fields = member(reduce(_declared_part, target[:-1], schema), "fields")
        if type(declared) is dict and type(fields) is list:
            fields[:] = [*(it for it in fields if member(it, "field") != target[-1]), {**declared, "field": target[-1]}]


def _declared_part(schema: Any, step: str) -> Any:
    return (member(schema, "items") or member(schema, "values")) if step == EACH else fields_of(schema).get(step)


def _holds(schema: dict[str, Any], value: Any) -> bool:
    kind = schema.get("type")
    if kind not in _TYPES.get(type(value), ()):
        return kind in _TYPES[float] and is_special(value, None)
    if kind == "struct":
        return bool(value.keys() <= fields_of(schema).keys())
    return not str(kind).startswith("int") or value.bit_length() < int(str(kind)[3:])


def _describe(value: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES.get(type(value), ("string",))[0], "optional": True}
    if type(value) is dict:
        schema["fields"] = [{**_describe(item), "field": key} for key, item in value.items()]
    elif type(value) is list:
        items = [item for item in value if item is not None]
        if items and all(type(item) is dict for item in items):
            # A sink would ignore the fields that only the later items have.
            pairs = [pair for item in items for pair in item.items()]
            items = [dict(pairs) | {key: part for key, part in pairs if part is not None}]
        schema["items"] = _describe(items[0] if items else None)
    return schema
