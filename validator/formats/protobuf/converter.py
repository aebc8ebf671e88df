"""Builds the two steps that decode a message without the speedups: a parser class, and a converter to an event.

The parser is the protobuf library's, but not the class that the schema would generate. That class cuts 2^40 down to an
int32, takes 2 for true, hides the unknown numbers of a closed enum, and lets proto2 text be any bytes. This one reads
every varint in full and checks all text, so that the converter can report those cases.

The converter is generated Python. Fields are named by number, and whatever else comes from a schema is bound as a
constant, so no text from a schema reaches the source.
"""

from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import Edition, FeatureSet, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, Instant
from validator.formats.avro.wire import shortest_float
from validator.formats.faults import DecodeState
from validator.formats.protobuf import values
from validator.formats.protobuf.descriptors import pool_of
from validator.formats.protobuf.from_python import zero_of
from validator.formats.protobuf.nodes import INTEGER_RANGES, Field, Label, Message, WellKnown
from validator.verdict import Code

Converter = Callable[[Any, DecodeState], Any]

_NARROW_VARINTS = ("int32", "uint32", "sint32")


def compile_converter(root: Message) -> Converter:
    program = _Program(root)
    exec(compile("\n".join(program.lines()), "<protobuf converter>", "exec"), program.scope)
    converter: Converter = program.scope[program.functions[root]]
    return converter


def _has_entry(field: Field) -> bool:
    return not field.misread or field.is_repeated or field.label is Label.IMPLICIT


class _Program:
    """Generates one function for each message. In each, `m` is the parsed message, `r` the state and `e` the event."""

    def __init__(self, root: Message) -> None:
        self.functions = {message: f"read{index}" for index, message in enumerate(root.reachable())}
        self.scope: dict[str, Any] = {}

    def lines(self) -> Iterator[str]:
        for message, function in self.functions.items():
            yield f"def {function}(m, r):"
            body = self._well_known(message) if message.well_known else self._record(message)
            yield from (f"    {line}" for line in body)

    def _bind(self, constant: object) -> str:
        name = f"c{len(self.scope)}"
        self.scope[name] = constant
        return name

    def _call(self, function: object, *arguments: str) -> str:
        return f"{self._bind(function)}({', '.join(arguments)})"

    def _record(self, message: Message) -> Iterator[str]:
        entries = [(self._bind(field.name), *self._entry(field)) for field in message.fields if _has_entry(field)]
        # A literal is the fastest way to fill a dict, so it is used up to the first field that may be absent.
        leading = next((index for index, (_, _, condition) in enumerate(entries) if condition), len(entries))
        yield f"e = {{{', '.join(f'{key}: {value}' for key, value, _ in entries[:leading])}}}"
        for key, value, condition in entries[leading:]:
            yield f"if {condition}: e[{key}] = {value}" if condition else f"e[{key}] = {value}"
        note = self._call(values.note_unknown, "m", self._bind(message), "e", "r")
        yield f"if {self._call(UnknownFieldSet, 'm')}: {note}"
        yield "return e"

    def _entry(self, field: Field) -> tuple[str, str | None]:
        """Returns the code for the field's value, and for the condition on which the event has it."""
        if field.misread:
            # If the writer did write the field, `note_unknown` replaces this value with a fault.
            return self._call(zero_of, self._bind(field)), None
        held, is_set = f"m.{attribute(field)}", f"m.HasField('{attribute(field)}')"
        if field.is_repeated:
            return self._collection(field), held if field.is_writer_only else None
        value = self._value(field, held)
        if field.label is Label.IMPLICIT:
            return value, None
        if field.label is Label.REQUIRED:
            return f"({value} if {is_set} else {self._call(values.missing, self._bind(field), 'r')})", None
        if (
            field.message
            and field.message.well_known is WellKnown.WRAPPER
            and not (field.oneof or field.is_writer_only)
        ):
            return f"({value} if {is_set} else None)", None
        return value, is_set

    def _collection(self, field: Field) -> str:
        # Slicing builds a list in C, which is much faster to iterate than the container.
        items = f"m.{attribute(field)}[:]"
        if field.label is Label.REPEATED:
            item = self._value(field, "x")
            return items if item == "x" else f"[{item} for x in {items}]"
        key, value = field.entry
        misread = key.misread or value.misread
        if misread:
            return f"(r.fault({self._bind(Code.TYPE)}, {self._bind(misread)}, None) if {items} else {{}})"
        text = self._value(key, "x.f1")
        text = text if key.kind == "string" else f"str({text}).lower()"
        odd = self._call(values.another_message, self._bind(field.message), "r")
        held = f"{odd} if {self._call(UnknownFieldSet, 'x')} else {self._value(value, 'x.f2')}"
        return f"{{{text}: {held} for x in {items}}}"

    def _value(self, field: Field, held: str) -> str:
        if field.message is not None:
            return f"{self.functions[field.message]}({held}, r)"
        if field.enum is not None:
            unknown = self._call(values.unknown_symbol, self._bind(field.enum), "r")
            return f"({self._call(field.enum.symbols.get, held)} or {unknown})"
        if field.kind == "float":
            return self._call(shortest_float, held)
        if field.kind != "bool" and field.kind not in _NARROW_VARINTS:
            return held
        overflow = self._call(values.overflow, self._bind(field))
        if field.kind == "bool":
            return f"(v == 1 if (v := {held}) < 2 else {overflow})"
        limits = INTEGER_RANGES[field.kind]
        return f"(v if {limits.start:d} <= (v := {held}) < {limits.stop:d} else {overflow})"

    def _well_known(self, message: Message) -> Iterator[str]:
        odd = self._call(values.another_message, self._bind(message), "r")
        yield f"if {self._call(UnknownFieldSet, 'm')}: return {odd}"
        match message.well_known:
            case WellKnown.TIMESTAMP:
                yield "s, n = m.f1, m.f2"
                yield f"if {FIRST_SECOND:d} <= s <= {LAST_SECOND:d} and 0 <= n < {NANOS_PER_SECOND:d}:"
                yield f"    return {self._call(Instant, f's * {NANOS_PER_SECOND:d} + n')}"
                yield f"return {self._call(values.timestamp, 's', 'n', 'r')}"
            case WellKnown.DECIMAL:
                yield f"return {self._call(values.decimal, 'm.f1', 'm.f3', 'r')}"
            case WellKnown.VALUE:
                # The first field of a Value is its null.
                for value, is_set in map(self._entry, message.fields[1:]):
                    yield f"if {is_set}: return {value}"
            case _:
                yield f"return {self._entry(message.fields[0])[0]}"


_WIDENED = {
    "int32": "int64",
    "enum": "int64",
    "uint32": "uint64",
    "bool": "uint64",
    "sint32": "sint64",
    "group": "message",
}


def attribute(field: Field) -> str:
    return f"f{field.number:d}"


def parser_class(root: Message) -> Any:
    names = {message: f"M{index}" for index, message in enumerate(root.reachable())}
    file = FileDescriptorProto(name="event.proto", syntax="editions", edition=Edition.EDITION_2023)
    for message, name in names.items():
        proto = file.message_type.add(name=name)
        # A misread field is left out, so that it lands among the unknown fields however it was written.
        fields = [field for field in message.fields if not field.misread]
        oneofs = list(dict.fromkeys(field.oneof for field in fields if field.oneof))
        for index in range(len(oneofs)):
            proto.oneof_decl.add(name=f"o{index}")
        for field in fields:
            added = proto.field.add(
                name=attribute(field),
                number=field.number,
                type=FieldDescriptorProto.Type.Value(f"TYPE_{_WIDENED.get(field.kind, field.kind).upper()}"),
                label=FieldDescriptorProto.LABEL_REPEATED if field.is_repeated else FieldDescriptorProto.LABEL_OPTIONAL,
                type_name=field.message and f".{names[field.message]}",
                oneof_index=oneofs.index(field.oneof) if field.oneof else None,
            )
            if field.kind == "group":
                added.options.features.message_encoding = FeatureSet.DELIMITED
    return GetMessageClass(pool_of([file]).FindMessageTypeByName(names[root]))
