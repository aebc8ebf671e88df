"""Builds the compiled reader for one Avro writer's schema and reader's schema."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from validator._speedups import avro_readers, readers
from validator._speedups.readers import Constant, Converted, Reader
from validator.formats.avro.compiler import default_memory
from validator.formats.avro.from_python import default_of
from validator.formats.avro.logical import NANOS, converter, is_timestamp, timestamp_range, unit_of
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node
from validator.formats.avro.resolution import Pair, reading_branch
from validator.formats.avro.wire import read_float

_MAX_DEFAULT_BYTES = 1024
_TEXT = readers.Span(zigzag=True, is_text=True)
_PRIMITIVES = {
    "null": Constant(None),
    "boolean": readers.Boolean(),
    "int": readers.Signed(range(-(2**31), 2**31), zigzag=True),
    "long": readers.Signed(range(-(2**63), 2**63), zigzag=True),
    "float": Converted(readers.Fixed(4), read_float),
    "double": readers.Double(),
    "bytes": readers.Span(zigzag=True, is_text=False),
    "string": _TEXT,
}
_PROMOTIONS: dict[tuple[str, str], Callable[[Any], object]] = {
    ("bytes", "string"): bytes.decode,
    ("string", "bytes"): str.encode,
    **{(integer, real): float for integer in ("int", "long") for real in ("float", "double")},
}


def reader_for(root: Pair) -> Reader:
    return _Builder().build(root)


class _Builder:
    def __init__(self) -> None:
        self._records: dict[object, avro_readers.AvroRecord] = {}
        self._undefined: list[Pair] = []

    def build(self, root: Pair) -> Reader:
        first = self._value(root, 0)
        while self._undefined:
            pair = self._undefined.pop()
            fields = {name: self._value(held, 1) for name, held in pair.written_fields().items()}
            for field in pair.unwritten_fields():
                # Without its default the event lacks a required field, which the Python decoder reports.
                fields[field.name] = _default(field) if pair.takes_default(field) else Reader()
            self._records[pair.identity].define(fields)
        return first

    def _value(self, pair: Pair, level: int) -> Reader:
        writer = pair.writer
        if writer.kind == "union":
            return avro_readers.AvroUnion(
                [self._value(pair._replace(writer=branch), level) for branch in writer.members]
            )
        reader = reading_branch(writer, pair.reader)
        if reader is None or level > readers.MAX_LEVELS:
            return Reader()
        pair = pair._replace(reader=reader)
        match writer.kind:
            case "record":
                if pair.identity not in self._records:
                    self._records[pair.identity] = avro_readers.AvroRecord()
                    self._undefined.append(pair)
                return self._records[pair.identity]
            case "array":
                return avro_readers.AvroArray(self._value(pair.element(), level + 1))
            case "map":
                return Converted(
                    avro_readers.AvroArray(avro_readers.AvroEntry(_TEXT, self._value(pair.element(), level + 1))),
                    _as_map,
                )
            case "enum":
                symbols = {index: symbol for index, symbol in enumerate(pair.symbols()) if symbol is not None}
                return Converted(_PRIMITIVES["int"], symbols.__getitem__)
        return _scalar(writer, reader)


def _scalar(writer: Node, reader: Node) -> Reader:
    if (writer.kind, reader.logical) == ("string", "uuid"):
        return avro_readers.AvroUuid()
    if writer.kind == "long" and is_timestamp(reader):
        return avro_readers.AvroTimestamp(
            readers.Signed(timestamp_range(unit_of(reader)), zigzag=True), NANOS[unit_of(reader)]
        )
    compiled = readers.Fixed(writer.size) if writer.kind == "fixed" else _PRIMITIVES[writer.kind]
    if promote := _PROMOTIONS.get((writer.kind, reader.kind)):
        compiled = Converted(compiled, promote)
    convert: Callable[..., object] | None = converter(reader)
    return compiled if convert is None else Converted(compiled, partial(convert, state=readers.FALL_BACK_ON_FAULT))


def _default(field: Field) -> Reader:
    default = default_of(field)
    # The compiled readers count values but not memory, so a large default is left to the Python decoder.
    if default is NO_DEFAULT or default_memory(default) > _MAX_DEFAULT_BYTES:
        return Reader()
    return Converted(Constant(default), deepcopy) if isinstance(default, dict | list) else Constant(default)


def _as_map(entries: list[tuple[str, object]]) -> dict[str, object]:
    if len(held := dict(entries)) < len(entries):
        raise readers.Fallback
    return held
