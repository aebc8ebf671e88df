"""Turns a Python value into the event that it would be once serialised, and names each field that does not fit."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import Any
from uuid import UUID

from validator.contract.timestamps import NANOS_PER_SECOND, Instant, parse_rfc3339
from validator.formats.avro.logical import EPOCH_DAY, MAX_PRECISION, NANOS, converter, is_timestamp, unit_of
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node
from validator.formats.avro.wire import to_float32
from validator.formats.codec import MAX_DEPTH, DecodeError, SchemaMismatch, too_deep
from validator.formats.faults import MAX_VALUES, DecodeState, Fault, raise_faults, too_many_values
from validator.formats.python_values import LONE_SURROGATE, fits_utf8
from validator.verdict import Code

_PYTHON_TYPES: dict[str, Any] = {
    "null": type(None),
    "boolean": bool,
    "int": int,
    "long": int,
    "float": int | float | Decimal,
    "double": int | float | Decimal,
    "bytes": bytes | bytearray,
    "fixed": bytes | bytearray,
    "string": str,
    "enum": str,
    "array": list | tuple,
    "map": Mapping,
    "record": Mapping,
}
_FOUND = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    Decimal: "a number",
    str: "a string",
    bytes: "bytes",
    list: "an array",
    dict: "an object",
}
_BITS = {"int": 32, "long": 64}


def from_python(node: Node, value: object, *, from_json: bool = False) -> Any:
    """Returns the event. Raises `SchemaMismatch` or `DecodeError`.

    With `from_json`, bytes, times and decimals may be text, and an object with one key may name a union's branch.
    """
    conversion = _FromPython(from_json)
    try:
        event = conversion.value(node, value, 0)
    except RecursionError:
        raise too_deep() from None
    return raise_faults(event) if conversion.faults else event


def wire_value(node: Node, value: object) -> Any:
    """Returns what a serialiser writes for a scalar, which may be in JSON's form. Raises `SchemaMismatch`."""
    if node.logical == "date" and isinstance(value, Instant):
        value = value.to_datetime().date()
    from_python(node, value, from_json=True)
    return _FromPython(from_json=True).to_wire_value(node, value)


def default_of(field: Field) -> Any:
    """Returns a field's default as an event holds it, or `NO_DEFAULT` if it has none that fits its type."""
    if field.default is not NO_DEFAULT:
        with suppress(SchemaMismatch, DecodeError):
            return from_python(field.type, field.default, from_json=True)
    return NO_DEFAULT


class _FromPython(DecodeState):
    def __init__(self, from_json: bool) -> None:
        super().__init__(MAX_VALUES)
        self._from_json = from_json

    def value(self, node: Node, value: Any, depth: int) -> Any:
        self.values_left -= 1
        if self.values_left < 0:
            raise too_many_values()
        if node.kind == "union":
            return self._union(node, value, depth)
        value = self.to_wire_value(node, value)
        if type(value) is Fault:
            return value
        if not isinstance(value, _PYTHON_TYPES[node.kind]) or (isinstance(value, bool) and node.kind != "boolean"):
            return self._wrong_type(node, value)
        if node.kind not in ("record", "array", "map"):
            return self._scalar(node, value)
        if depth >= MAX_DEPTH:
            raise too_deep()
        if node.kind == "record":
            return self._record(node, value, depth + 1)
        if node.kind == "array":
            return [self.value(node.members[0], item, depth + 1) for item in value]
        if not all(isinstance(key, str) and fits_utf8(key) for key in value):
            return self.fault(Code.TYPE, "expected a map with text keys, found another key", {})
        return {key: self.value(node.members[0], item, depth + 1) for key, item in value.items()}

    def _wrong_type(self, node: Node, value: object) -> Fault:
        found = _FOUND.get(type(value), f"a Python {type(value).__name__}")
        # An arbitrary object could contain itself, so a blank one stands in. None would also be reported as missing.
        stand_in = value if self._from_json or type(value) in (type(None), bool, int, float, str) else object()
        return self.fault(Code.TYPE, f"expected {node}, found {found}", stand_in)

    def _record(self, node: Node, mapping: Mapping[str, object], depth: int) -> dict[str, Any]:
        """As a serialiser does, fills in defaults, takes a missing nullable field as null, and drops other keys."""
        # A JSON file has been through no serialiser, so its other keys stay for `additional_fields` to check.
        event = dict(mapping) if self._from_json else {}
        for field in node.fields:
            value = mapping.get(field.name)
            if field.name not in mapping and (default := self._default(field, depth)) is not NO_DEFAULT:
                event[field.name] = default
            elif value is not None or any(branch.kind == "null" for branch in field.type.branches):
                event[field.name] = self.value(field.type, value, depth)
            else:
                found = "null" if field.name in mapping else "no such field"
                event[field.name] = self.fault(Code.REQUIRED, f"expected {field.type}, found {found}")
        return event

    def _default(self, field: Field, depth: int) -> Any:
        """Converts a default within this event's limits, because a default can contain itself."""
        if field.default is NO_DEFAULT:
            return NO_DEFAULT
        faults, from_json, self._from_json = self.faults, self._from_json, True
        default = self.value(field.type, field.default, depth)
        fits, self.faults, self._from_json = self.faults == faults, faults, from_json
        return default if fits else NO_DEFAULT

    def _union(self, node: Node, value: Any, depth: int) -> Any:
        """Uses the first branch that fits the value. If none does, it reports the faults of the closest one."""
        before, closest = self.faults, None
        for branch, held in self._candidates(node, value):
            event = self.value(branch, held, depth)
            faults, self.faults = self.faults - before, before
            if not faults:
                return event
            if (type(event) is not Fault or event.code is not Code.TYPE) and (closest is None or faults < closest[0]):
                closest = faults, event
        if closest is None:
            return self._wrong_type(node, value)
        self.faults += closest[0]
        return closest[1]

    def _candidates(self, node: Node, value: Any) -> list[tuple[Node, Any]]:
        branches = [branch for branch in node.members if (branch.kind == "null") == (value is None)]
        if len(branches) < 2 and not isinstance(value, tuple | Mapping):
            return [(branch, value) for branch in branches]
        keys = value.keys() if isinstance(value, Mapping) else ()
        # Prefer the branch that loses least: a double to a float, and the record that keeps the most keys.
        branches.sort(key=lambda it: (it.kind == "float", -sum(f.name in keys for f in it.fields)))
        label = held = None
        if type(value) is tuple and len(value) == 2:
            label, held = value
        elif self._from_json and len(keys) == 1:
            [(label, held)] = value.items()
        named = [
            (it, held) for it in branches if isinstance(label, str) and label in (it.name or it.kind, it.short_name)
        ]
        if named and type(value) is tuple:
            return named
        return named + [(branch, value) for branch in branches]

    def _scalar(self, node: Node, value: Any) -> Any:
        kind = node.kind
        if kind in ("float", "double"):
            return self._real(kind, value)
        if kind in _BITS and not -(2 ** (_BITS[kind] - 1)) <= value < 2 ** (_BITS[kind] - 1):
            return self.fault(Code.RANGE, f"expected {node} within {_BITS[kind]} bits, found a larger number", value)
        if kind == "enum" and value not in node.symbols:
            symbols = ", ".join(node.symbols[:20]) + (", ..." if len(node.symbols) > 20 else "")
            return self.fault(Code.ALLOWED_VALUES, f"expected one of {symbols}; found another string", value)
        if kind == "fixed" and len(value) != node.size:
            return self.fault(Code.LENGTH, f"expected {node.size} bytes, found another length", bytes(value))
        if kind == "string" and not fits_utf8(value):
            return self.fault(Code.FORMAT, LONE_SURROGATE, value.encode(errors="replace").decode())
        if isinstance(value, str):
            # str() would give the name of a member of a string enum, not its value.
            value = str.__str__(value)
        elif kind in _BITS or isinstance(value, bytearray):
            value = int(value) if kind in _BITS else bytes(value)
        convert = converter(node)
        return convert(value, self) if convert else value

    def _real(self, kind: str, value: float) -> Any:
        try:
            return to_float32(value) if kind == "float" else float(value)
        except (OverflowError, ValueError):
            return self.fault(Code.TYPE, f"expected {kind}, found a number that it cannot hold", object())

    def to_wire_value(self, node: Node, value: Any) -> Any:
        """Returns what a serialiser writes for a value of a logical type. Any other value is left as it is."""
        if self._from_json:
            value = _from_json(node, value)
        if node.logical is None:
            return value
        if node.logical == "decimal" and isinstance(value, Decimal):
            return self._unscaled(node, value)
        if node.logical == "uuid" and isinstance(value, UUID):
            return str(value) if node.kind == "string" else value.bytes
        if node.logical == "date" and isinstance(value, date):
            return value.toordinal() - EPOCH_DAY
        if node.logical.startswith("time-") and isinstance(value, time):
            seconds = value.hour * 3600 + value.minute * 60 + value.second
            return (seconds * NANOS_PER_SECOND + value.microsecond * 1000) // NANOS[unit_of(node)]
        if is_timestamp(node) and isinstance(value, datetime):
            if node.logical.startswith("local-"):
                value = value.replace(tzinfo=UTC)
            elif value.utcoffset() is None:
                message = "expected a timestamp with a time zone, found one without"
                return self.fault(Code.FORMAT, message, Instant.of(value.replace(tzinfo=UTC)))
            value = Instant.of(value)
        return value.nanos // NANOS[unit_of(node)] if is_timestamp(node) and isinstance(value, Instant) else value

    def _unscaled(self, node: Node, value: Decimal) -> Any:
        if not value.is_finite() or abs(value.adjusted()) > MAX_PRECISION:
            return self.fault(Code.TYPE, f"expected {node}, found a number that no decimal can hold", object())
        exact = Context(prec=node.precision, traps=[Inexact, InvalidOperation])
        with suppress(DecimalException, OverflowError, ValueError):
            unscaled = int(exact.quantize(value, Decimal((0, (1,), -node.scale))).scaleb(node.scale, exact))
            return unscaled.to_bytes(node.size or unscaled.bit_length() // 8 + 1, signed=True)
        return self.fault(Code.RANGE, f"expected a number that fits {node}, found one that does not", value)


def _from_json(node: Node, value: Any) -> Any:
    """Converts JSON's form of a decimal, a time, bytes or a special float to the Python value."""
    if node.logical == "decimal" and type(value) in (int, float):
        return Decimal(str(value))
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        if is_timestamp(node):
            return parse_rfc3339(value) or datetime.fromisoformat(value)
        if node.logical == "date":
            return date.fromisoformat(value)
        if node.kind in ("bytes", "fixed"):
            return UUID(value) if node.logical == "uuid" and len(value) != node.size else value.encode("latin-1")
        if node.kind in ("float", "double") and value in ("NaN", "Infinity", "-Infinity"):
            return float(value)
    return value
