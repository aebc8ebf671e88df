"""Maps a property's `logicalType`, `physicalType` and `logicalTypeOptions` to a type and constraints."""

import re
from datetime import UTC
from decimal import Decimal
from zoneinfo import ZoneInfo

from validator.contract.odcs import OPTION_CONSTRAINTS
from validator.contract.shape import FieldType
from validator.contract.time_formats import TimeFormat, time_format
from validator.contract.timestamps import Instant
from validator.files.documents.nodes import ScalarNode
from validator.loaders.native import values
from validator.loaders.native.constraints import BOUNDS, FITTING_TYPES, FORMAT_SYNONYMS
from validator.loaders.native.values import quoted
from validator.loaders.odcs.entry import Draft, Entry
from validator.validation.string_formats import KNOWN_FORMATS

_TYPE_NAMES = {
    "string": "string str text varchar varchar2 nvarchar nvarchar2 char nchar bpchar character clob xml enum",
    "integer": "integer int int2 int4 int8 int16 int32 int64 uint32 uint64 sint32 sint64 long short bigint smallint "
    "tinyint serial bigserial smallserial",
    "number": "number float float4 float8 float32 float64 double real",
    "decimal": "decimal numeric bignumeric money",
    "boolean": "boolean bool",
    "timestamp": "timestamp timestamptz timestamp_tz timestamp_ltz timestamp_ntz datetime datetime2 datetimeoffset",
    "date": "date",
    "time": "time timetz",
    "uuid": "uuid uniqueidentifier",
    "bytes": "bytes bytea binary varbinary blob",
    "array": "array list set",
    "object": "object struct record",
    "map": "map",
    "vector": "vector",
    "any": "any json jsonb variant",
}
_KINDS = {name: kind for kind, names in _TYPE_NAMES.items() for name in names.split()}
_LOGICAL_TYPES = ("string", "integer", "number", "boolean", "date", "timestamp", "time", "object", "array", "vector")
_SIZE = re.compile(r"[(\[]\s*([1-9][0-9]{0,9})\s*(?:,\s*([0-9]{1,3})\s*)?[)\]]")
_WITHOUT_ZONE = re.compile(r"_ntz|without time zone", re.IGNORECASE)
_EPOCH_UNIT = re.compile(r"timestamp-(millis|micros|nanos)")
_LARGEST_F32 = Decimal("3.4028235e38")
_RANGES: dict[str, tuple[int | Decimal, int | Decimal]] = {
    **{f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64, 128)},
    **{f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64, 128)},
    "f32": (-_LARGEST_F32, _LARGEST_F32),
}
# Every value of its type has these formats, so they need no check.
_ALWAYS_VALID_FORMATS = ("", "f64", "password")
_ISO_NAMES = ("iso8601", "rfc3339", "datetime", "date", "time")
_TIME = "HH:mm:ss[.S]"
_ZONES = {True: "XXX", False: "", None: "[XXX]"}


def kind_of(written: str) -> str | None:
    """Maps a type's name to one of our types, or to `time` or `vector`."""
    return "array" if written.endswith("[]") else _KINDS.get(re.split(r"[^a-z0-9_]", written.lower())[0])


def has_unenforced_size(field: Entry) -> bool:
    return "logicalType" in field and _SIZE.search(field.text("physicalType")) is not None


def read_kind(field: Entry) -> str:
    key = "logicalType" if "logicalType" in field else "physicalType"
    kind, physical = kind_of(field.text(key)), kind_of(field.text("physicalType"))
    implied = "object" if "properties" in field else "array" if "items" in field else "any"
    is_typo = kind is None and implied == "any" and field.report_typo(key, field.text("logicalType"), _LOGICAL_TYPES)
    if kind is None and key in field and implied == "any" and not is_typo:
        hint = "Give a 'logicalType' such as string, integer, number, boolean, date or timestamp."
        field.skip(key, f"the type {quoted(field.text(key))} is not known, so any value passes", hint)
    if kind == "date" and physical in ("timestamp", "time"):
        # ODCS 3.0 has no other logical type for these.
        return physical
    return implied if kind in (None, "any") else str(kind)


def avro_kind(field: Entry, kind: str, *, is_item: bool) -> str:
    """Corrects the kind of an Avro field. `datacontract import avro` keeps only the type beneath a logical type."""
    physical = field.text("physicalType")
    if physical not in ("int", "long", "bytes", "fixed") or "logicalType" not in field:
        return kind
    # That tool calls every item `items`, and says nothing of its logical type.
    is_imported_item = is_item and field.text("name") == "items"
    if is_imported_item or kind in ("date", "timestamp") or (kind, physical) == ("string", "fixed"):
        message = f"an Avro {physical} may have any of several logical types, so the writer's schema decides which"
        field.skip("physicalType", message, "To check that, give a 'logicalType' with no 'physicalType'.")
        return "any"
    if kind == "array" and physical in ("bytes", "fixed"):
        return "bytes"
    # A time of day is a count since midnight.
    return "integer" if kind == "string" and physical in ("int", "long") else kind


def avro_types(field: Entry) -> str:
    """Returns the Avro types that a field may have if `avro_kind` has left its logical type open."""
    return "long int" if field.text("physicalType") in ("int", "long") else "bytes fixed"


def typed(field: Entry, options: Entry, kind: str, *, dates_hold_times: bool) -> Draft:
    """Returns the `type`, `encoding` and `constraints` of a field."""
    if kind in ("date", "time", "timestamp"):
        draft = _temporal(field, options, kind, dates_hold_times)
    else:
        draft = {"type": "array" if kind == "vector" else kind, "constraints": _physical_limits(field, kind)}
    constraints = draft.setdefault("constraints", {})
    layout = time_format(constraints.get("format", ""))
    for option, key in OPTION_CONSTRAINTS.items():
        if option not in options:
            continue
        if draft["type"] in (*FITTING_TYPES[key], FieldType.ANY) or (layout and key in BOUNDS):
            constraints[key] = options.node(option)
        else:
            options.skip(option, f"'{option}' does not apply to type {kind}", "Remove it, or change the type.")
    _move_exclusive_flags(options, constraints)
    if layout or draft["type"] == "timestamp":
        _shift_time_bounds(options, constraints, layout or TimeFormat(f"yyyy-MM-dd'T'{_TIME}XXX"))
    if kind not in ("date", "time", "timestamp"):
        _apply_format(options, draft)
    return draft


def _physical_limits(field: Entry, kind: str) -> Draft:
    size = None if "logicalType" in field else _SIZE.search(field.text("physicalType"))
    if size and kind == "string":
        return {"max_length": int(size[1])}
    if size and kind in ("decimal", "number") and not field.text("physicalType").lower().startswith("float"):
        return {"precision": int(size[1]), "scale": int(size[2] or 0)}
    return {}


def _move_exclusive_flags(options: Entry, constraints: Draft) -> None:
    """Converts the flags of ODCS 3.0, where `exclusiveMinimum` qualifies `minimum`. Later it is the bound itself."""
    for bound in ("minimum", "maximum"):
        flag = constraints.get(f"exclusive_{bound}")
        if isinstance(flag, ScalarNode) and isinstance(flag.value, bool):
            constraints[f"exclusive_{bound}"] = constraints.pop(bound, None) if flag.value else None
            if flag.value and bound not in options:
                option = f"exclusive{bound.title()}"
                options.skip(option, f"'{option}' is true, but there is no '{bound}'", f"Add '{bound}'.")


def _apply_format(options: Entry, draft: Draft) -> None:
    written, constraints = options.text("format"), draft["constraints"]
    name = FORMAT_SYNONYMS.get(written.lower(), written.lower())
    if name in _RANGES and draft["type"] in ("integer", "number", "decimal"):
        for key, limit, tighter in zip(("minimum", "maximum"), _RANGES[name], (max, min), strict=True):
            stated = options.get(key, values.number) if constraints.get(key) else None
            constraints[key] = limit if stated is None else tighter(stated, Decimal(limit))
    elif name == "uuid" and draft["type"] in ("string", "uuid"):
        draft["type"] = "uuid"
    elif draft["type"] in ("string", "uuid", "any") and (name in KNOWN_FORMATS or time_format(written)):
        constraints["format"] = name if name in KNOWN_FORMATS else written
    elif name == "byte" and draft["type"] == "string" and not constraints:
        draft["type"] = "bytes"
    elif name not in _ALWAYS_VALID_FORMATS and (
        name in KNOWN_FORMATS or not options.report_typo("format", name, KNOWN_FORMATS)
    ):
        options.skip("format", f"the format {quoted(written)} is not checked", "Say it with a 'pattern' or bounds.")


def _temporal(field: Entry, options: Entry, kind: str, dates_hold_times: bool) -> Draft:
    written, physical = options.text("format"), field.text("physicalType")
    if unit := _EPOCH_UNIT.fullmatch(physical):
        return {"type": "timestamp", "encoding": f"epoch_{unit[1]}"}
    if written.replace("YYYY", "yyyy").replace("DD", "dd") == "yyyy-MM-dd":
        return {"type": "date"}
    if time_format(written):
        return _text_in(written)
    if written and values.normalized(written) not in _ISO_NAMES:
        message = f"the format {quoted(written)} cannot be read, so any text passes"
        options.skip("format", message, "Build it from yyyy, MM, MMM, dd, EEE, HH, hh, a, mm, ss, SSS and XXX.")
        return {"type": "string"}
    if kind_of(physical) == "integer":
        hint = "Write the 'physicalType' as timestamp-millis, timestamp-micros or timestamp-nanos."
        field.skip("physicalType", f"the unit of this {kind} is not stated, so any integer passes", hint)
        return {"type": "integer"}
    return _in_iso(options, kind, physical, dates_hold_times)


def _in_iso(options: Entry, kind: str, physical: str, dates_hold_times: bool) -> Draft:
    zoned = options.get("timezone", values.flag)
    if kind == "time":
        return _text_in(_TIME + _ZONES[zoned])
    if kind == "date":
        either = dates_hold_times and kind_of(physical) != "date"
        return _text_in(f"yyyy-MM-dd['T'{_TIME}[XXX]]") if either else {"type": "date"}
    if zoned is False or (zoned is None and ("defaultTimezone" in options or _WITHOUT_ZONE.search(physical))):
        return _text_in(f"yyyy-MM-dd'T'{_TIME}{_ZONES[zoned]}")
    return {"type": "timestamp"}


def _text_in(layout: str) -> Draft:
    return {"type": "string", "constraints": {"format": layout}}


def _shift_time_bounds(options: Entry, constraints: Draft, layout: TimeFormat) -> None:
    """Shifts each bound into the zone that the values use, because values with no zone are compared as if in UTC."""
    for key in BOUNDS:
        node = constraints.get(key)
        if not isinstance(node, ScalarNode) or (bound := layout.read_limit(node.text.strip())) is None:
            continue
        bound_has_zone = re.search(r":[0-9.]+ ?(Z|[+-][0-9:]+)$", node.text.strip()) is not None
        if "defaultTimezone" in options and layout.has_date and bound_has_zone != layout.has_zone:
            bound = _shifted(options, bound, to_local=bound_has_zone)
        if bound.in_range():
            constraints[key] = ScalarNode(node.place, str(bound), plain=False)


def _shifted(options: Entry, bound: Instant, *, to_local: bool) -> Instant:
    try:
        zone, when = ZoneInfo(options.text("defaultTimezone")), bound.to_datetime()
        return Instant.of(when.astimezone(zone).replace(tzinfo=UTC) if to_local else when.replace(tzinfo=zone))
    except (KeyError, ValueError, OSError, OverflowError):
        message = f"the zone {quoted(options.text('defaultTimezone'))} is not known here, so UTC is assumed"
        options.skip("defaultTimezone", message, "Use a name such as Europe/Berlin.")
        return bound
