"""Protobuf's rules for reading what one message wrote with another. Fields match by number, not by name."""

from dataclasses import replace

from validator.contract.shape import EACH, Shape
from validator.formats.protobuf.nodes import Field, Label, Message, unknown_key
from validator.formats.protobuf.wire import is_packable

# The kinds of one family share an encoding, so a value that fits both reads the same in both.
_FAMILIES = {
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "bool", "enum"), "varint"),
    **dict.fromkeys(("sint32", "sint64"), "zigzag"),
    **dict.fromkeys(("fixed32", "sfixed32"), "fixed32"),
    **dict.fromkeys(("fixed64", "sfixed64"), "fixed64"),
    **dict.fromkeys(("string", "bytes"), "bytes"),
}


def same_encoding(writer: Field, reader: Field) -> bool:
    """Whether one value of the writer's is one value of the reader's. The fields within a message are not compared."""
    return _FAMILIES.get(writer.kind, writer.kind) == _FAMILIES.get(reader.kind, reader.kind)


def resolve(writer: Message, reader: Message, declared: Shape | None) -> Message:
    """Returns the reader's message, plus the writer's other fields, with the fields that it would misread marked."""
    return _Resolution().build(writer, reader, declared)


class _Resolution:
    def __init__(self) -> None:
        self._resolved: dict[tuple[Message, Message, int], Message] = {}
        self._unfilled: list[tuple[Message, Message, Message, Shape | None]] = []

    def build(self, writer: Message, reader: Message, declared: Shape | None) -> Message:
        root = self._message(writer, reader, declared)
        while self._unfilled:
            message, writer, reader, declared = self._unfilled.pop()
            for field in reader.fields:
                own = declared and declared.at((EACH if reader.is_entry else field.name,))
                message.fields.append(self._field(writer.by_number.get(field.number), field, own))
            others = (
                [] if reader.is_entry else [field for field in writer.fields if field.number not in reader.by_number]
            )
            message.fields.extend(_writer_only(field, reader) for field in others)
        return root

    def _message(self, writer: Message, reader: Message, declared: Shape | None) -> Message:
        if reader.well_known:
            return reader
        key = writer, reader, id(declared)
        if key not in self._resolved:
            self._resolved[key] = Message(reader.name, is_entry=reader.is_entry)
            self._unfilled.append((self._resolved[key], writer, reader, declared))
        return self._resolved[key]

    def _field(self, written: Field | None, field: Field, declared: Shape | None) -> Field:
        if written is None:
            # A writer that has no such field did not mean zero by leaving it out.
            is_required = field.label is Label.IMPLICIT and declared is not None and declared.required
            return replace(field, label=Label.OPTIONAL) if is_required else field
        loses_items = written.is_repeated and not field.is_repeated and is_packable(written)
        if not same_encoding(written, field) or loses_items:
            message = f"expected {field}, found a field that its writer's schema calls {written}"
            return replace(field, misread=message)
        if written.message is None or field.message is None:
            return field
        inner = declared and declared.element if field.label is Label.REPEATED else declared
        return replace(field, message=self._message(written.message, field.message, inner))


def _writer_only(field: Field, reader: Message) -> Field:
    """Returns a field that the event has only if it was written, for `additional_fields` to check."""
    name = unknown_key(field.number) if field.name in reader.by_name else field.name
    return replace(
        field, name=name, oneof=None, label=field.label if field.is_repeated else Label.OPTIONAL, is_writer_only=True
    )
