"""Decodes Protobuf records: unframed ones with the contract's message, and framed ones with their writer's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from validator.contract.model import Contract
from validator.contract.schemas import ProtobufSchema
from validator.formats.codec import DecodeError, ReadOptions, SchemaMismatch, Writer, despite_mismatches
from validator.formats.edits import DROP, Edit, Unwritable
from validator.formats.protobuf.decoder import ProtobufDecoder
from validator.formats.protobuf.descriptors import root_of
from validator.formats.protobuf.editing import edit_protobuf
from validator.formats.protobuf.from_python import from_python
from validator.formats.protobuf.indexes import both_messages, is_other_message
from validator.formats.protobuf.wire import WireType, records
from validator.records import Headers
from validator.verdict import Code, pointer

_FRAMED = (
    "It starts like Confluent framing. If the producer uses a Schema Registry, set 'framing: confluent' in the contract"
)
# No message starts with 0 or 1, the bytes that announce a schema's id or GUID.
_LOOKALIKES = {b"\x00": _FRAMED, b"\x01": _FRAMED, b'{"': "It starts like JSON"}


class ProtobufCodec:
    def __init__(self, schema: ProtobufSchema, options: ReadOptions) -> None:
        self._decoder = ProtobufDecoder(schema, options)
        self.compiled = self._decoder.compiled

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        try:
            return self._decoder.decode(value)
        except DecodeError as error:
            for start, hint in _LOOKALIKES.items():
                if value.startswith(start) and error.violation.code is Code.MALFORMED:
                    raise DecodeError(Code.MALFORMED, f"{error}. {hint}") from None
            raise

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return from_python(self._decoder.root, mapping)


def framed_writer(writer: ProtobufSchema, options: ReadOptions, contract: Contract, row_field: str | None) -> Writer:
    """Builds what reads the records that `writer` wrote.

    With `row_field`, the contract's schema describes only that field of the writer's message.
    """
    if writer.other_message:
        first, other = both_messages(writer)
        decoders = [framed_writer(message, options, contract, row_field).decode for message in (first, other)]
        return Writer(lambda value, start: decoders[is_other_message(first, other, value[start:])](value, start))
    reader = contract.schema if isinstance(contract.schema, ProtobufSchema) else None
    if reader is None or row_field is None:
        decoder = ProtobufDecoder(writer, options, reader, contract.declared)
        return Writer(decoder.decode, decoder.compiled)
    envelope = ProtobufDecoder(writer, options)
    field = envelope.root.by_name.get(row_field)
    if field is None or field.message is None or field.is_repeated:
        return Writer(envelope.decode)
    row = ProtobufDecoder(replace(writer, message=field.message.name), options, reader, contract.declared)

    def decode(value: bytes, start: int) -> Any:
        change, body = despite_mismatches(envelope.decode, value, start)[0], value[start:]
        # Protobuf merges all occurrences of a message field, which equals decoding them joined together.
        parts = [
            body[it.payload] for it in records(body) if (it.number, it.wire_type) == (field.number, WireType.SIZED)
        ]
        if not (parts and isinstance(change, dict)):
            return change
        # The row is decoded again, and two copies of a large one would exceed the memory limit.
        change[row_field] = None
        change[row_field], violations, total = despite_mismatches(row.decode, b"".join(parts))
        if violations:
            raise SchemaMismatch(change, [replace(it, path=pointer([row_field]) + it.path) for it in violations], total)
        return change

    return Writer(decode)


class ProtobufBody:
    """Reads and edits a message for a repair. Fields match by number, so a new schema needs no new bytes."""

    connect_schema: dict[str, Any] | None = None

    def __init__(self, writer: ProtobufSchema, target: ProtobufSchema, options: ReadOptions) -> None:
        self._decoder = ProtobufDecoder(writer, options)
        self._target_decoder = None if target == writer else ProtobufDecoder(writer, options, target)
        self._writer, self._target = root_of(writer), root_of(target)
        self._candidates = first, other = both_messages(writer)
        self._other = None if other == first else ProtobufBody(other, other, options)

    def read(self, content: bytes) -> Any:
        if self._other and is_other_message(*self._candidates, content):
            return self._other.read(content)
        return despite_mismatches(self._decoder.decode, content)[0]

    def edit(self, content: bytes, edits: Sequence[Edit]) -> bytes:
        if self._other and is_other_message(*self._candidates, content):
            if self._target_decoder is not None:
                raise Unwritable("its message indexes count map entries, so it cannot be given another schema id")
            return self._other.edit(content, edits)
        if self._target_decoder is not None:
            self._reject_misreading(self._target_decoder, content, edits)
            # A field that only the writer has is dropped first, since a field that is set may now have its number.
            edits = sorted(
                edits, key=lambda it: not (it.value is DROP and it.path and it.path[0] not in self._target.by_name)
            )
        return reduce(self._edited, edits, content)

    def _edited(self, content: bytes, edit: Edit) -> bytes:
        uses_target = edit.value is not DROP and (not edit.path or edit.path[0] in self._target.by_name)
        return edit_protobuf(self._target if uses_target else self._writer, content, edit)

    def _reject_misreading(self, decoder: ProtobufDecoder, content: bytes, edits: Sequence[Edit]) -> None:
        """Raises `Unwritable` if the target schema would misread a field that the edits leave as it is."""
        kept = reduce(self._edited, (edit for edit in edits if edit.value is DROP), content)
        replaced = tuple(f"{pointer(edit.path)}/" for edit in edits)
        try:
            violations = despite_mismatches(decoder.decode, kept)[1]
        except DecodeError as error:
            violations, replaced = [error.violation], ()
        for violation in violations:
            if violation.code is Code.TYPE and not f"{violation.path}/".startswith(replaced):
                raise Unwritable(f"the other schema would misread the record: {violation.message}")
