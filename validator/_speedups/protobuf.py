"""Puts the steps together that read one Protobuf message."""

import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from validator._speedups import readers as steps
from validator._speedups.readers import Converted, Step
from validator.formats.avro.wire import read_float
from validator.formats.faults import ABSENT
from validator.formats.protobuf import values
from validator.formats.protobuf.from_python import zero_of
from validator.formats.protobuf.nodes import INTEGER_RANGES, Field, Label, Message, WellKnown
from validator.formats.protobuf.wire import WireType, is_packable, wire_type_of

_Finish = Callable[[Any], object]


def _fixed_integer(size: int, *, signed: bool) -> Step:
    return Converted(steps.Fixed(size), partial(int.from_bytes, byteorder="little", signed=signed))


_SCALARS = {
    "bool": steps.Boolean(),
    "float": Converted(steps.Fixed(4), read_float),
    "double": steps.Double(),
    "string": steps.Span(zigzag=False, is_text=True),
    "bytes": steps.Span(zigzag=False, is_text=False),
    **{kind: steps.Signed(INTEGER_RANGES[kind], zigzag=False) for kind in ("int32", "int64")},
    **{kind: steps.Signed(INTEGER_RANGES[kind], zigzag=True) for kind in ("sint32", "sint64")},
    **{kind: steps.Unsigned(INTEGER_RANGES[kind]) for kind in ("uint32", "uint64")},
    **{f"fixed{bits}": _fixed_integer(bits // 8, signed=False) for bits in (32, 64)},
    **{f"sfixed{bits}": _fixed_integer(bits // 8, signed=True) for bits in (32, 64)},
}


def reader_for(root: Message) -> Step:
    if root.well_known:
        return Step()
    nested = {message: steps.ProtobufMessage(is_nested=True) for message in root.reachable()}
    as_values = {message: _as_value(message, step) for message, step in nested.items()}
    outermost = steps.ProtobufMessage(is_nested=False)
    for message, step in (*nested.items(), (root, outermost)):
        _define(step, message, as_values)
    return outermost


def _define(step: steps.ProtobufMessage, message: Message, messages: dict[Message, Step]) -> None:
    by_tag, blank = {}, {}
    slots: dict[object, int] = {}
    finishing: list[tuple[str, _Finish | None]] = []
    for field in message.fields:
        # Whoever reads the event then finds a name by its address.
        name = sys.intern(field.name)
        slot = slots.setdefault(field.oneof or field.number, len(slots))
        for wire_type in _wire_types(field):
            is_packed = wire_type != wire_type_of(field)
            by_tag[field.number << 3 | wire_type] = steps.ProtobufField(
                name, _value(field, messages), slot, is_repeated=field.is_repeated, is_packed=is_packed
            )
        blank[name], finish = _when_unwritten(field, in_entry=message.is_entry)
        if finish is not None:
            finishing.append((name, finish))
        if blank[name] is ABSENT:
            finishing.append((name, None))
    step.define(by_tag, len(slots), blank, finishing)


def _wire_types(field: Field) -> tuple[WireType, ...]:
    """Those in which the field is read here."""
    if field.misread or field.kind == "group" or (field.label is Label.MAP and any(it.misread for it in field.entry)):
        return ()
    return (wire_type_of(field), WireType.SIZED) if field.is_repeated and is_packable(field) else (wire_type_of(field),)


def _value(field: Field, messages: dict[Message, Step]) -> Step:
    if field.message is not None:
        return messages[field.message]
    return _SCALARS[field.kind] if field.enum is None else Converted(_SCALARS["int64"], field.enum.symbols.__getitem__)


def _when_unwritten(field: Field, *, in_entry: bool) -> tuple[object, _Finish | None]:
    """What the event starts with, and what is done to the field once all of its message is read."""
    if field.is_repeated:
        finish = partial(_as_map, *(it.name for it in field.entry)) if field.label is Label.MAP else None
        return (ABSENT, finish) if field.spare and not field.misread else ((), finish or _as_list)
    if field.label is Label.IMPLICIT or in_entry:
        is_plain = field.message is None and zero_of(field) is not None
        return (zero_of(field), None) if is_plain else (ABSENT, _demanded)
    if field.label is Label.REQUIRED:
        return ABSENT, _demanded
    is_wrapper = field.message is not None and field.message.well_known is WellKnown.WRAPPER
    return None if is_wrapper and not (field.oneof or field.spare or field.misread) else ABSENT, None


def _as_value(message: Message, step: Step) -> Step:
    """A well-known message is one plain value in an event."""
    names = [field.name for field in message.fields]
    if message.well_known is None:
        return step
    if [field.number for field in message.fields] != list(range(1, len(names) + 1)):
        return Step()
    match message.well_known:
        case WellKnown.TIMESTAMP:
            is_standard = all(field.label is Label.IMPLICIT for field in message.fields)
            return steps.ProtobufTimestamp() if is_standard else Step()
        case WellKnown.DECIMAL:
            return Converted(step, lambda it: values.decimal(it[names[0]], it[names[2]], steps.FAULTLESS))
        case WellKnown.VALUE:
            # The first field is the null.
            return Converted(step, lambda it: next((it[name] for name in names[1:] if name in it), None))
    return Converted(step, itemgetter(names[0]))


def _demanded(value: object) -> object:
    if value is ABSENT:
        raise steps.Fallback
    return value


def _as_list(items: list[object] | tuple[()]) -> list[object]:
    return items or []


def _as_map(key: str, value: str, entries: Any) -> object:
    if entries is ABSENT:
        return ABSENT
    return {it[key] if type(it[key]) is str else str(it[key]).lower(): it[value] for it in entries}
