"""Compares two Avro or two Protobuf schemas: whether one can read the other's bytes, and what changed.

Start at `wire_mismatches` and `wire_changes` below. Each function here hands over to `avro.py` or `protobuf.py`, and
returns nothing unless both contracts have a schema in the same one of those formats.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.wire import avro, protobuf
from validator.compatibility.wire.differences import FieldMapping, WireMismatch
from validator.contract.model import Contract, Framing
from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.contract.shape import EACH, FieldPath, Shape, dotted
from validator.formats.avro.resolution import layout
from validator.formats.protobuf.nodes import Message


def wire_mismatches(writer: Contract, reader: Contract) -> tuple[WireMismatch, ...]:
    """Returns the ways in which the reader's schema fails to read what the writer's can write.

    An empty result proves that the schemas resolve. The contracts' own `fields` do not count.
    """
    found: list[WireMismatch] = []
    if isinstance(writer.schema, AvroSchema) and isinstance(reader.schema, AvroSchema):
        found += avro.mismatches(writer.schema, reader.schema)
    elif isinstance(writer.schema, ProtobufSchema) and isinstance(reader.schema, ProtobufSchema):
        written, wanted = _root_message(writer.schema), _root_message(reader.schema)
        if reader.framing is Framing.CONFLUENT and written.short_name != wanted.short_name:
            message = f"records name message {written.short_name}, and the reader takes only {wanted.short_name}"
            found.append(WireMismatch("", message))
        found += protobuf.mismatches(written, wanted)
    return tuple(dict.fromkeys(found))


def field_mappings(writer: Contract, reader: Contract) -> Iterator[FieldMapping]:
    """Yields how each of the writer's fields maps to one of the reader's, outermost first."""
    if isinstance(writer.schema, AvroSchema) and isinstance(reader.schema, AvroSchema):
        yield from avro.field_mappings(writer.schema, reader.schema)
    elif isinstance(writer.schema, ProtobufSchema) and isinstance(reader.schema, ProtobufSchema):
        yield from protobuf.field_mappings(_root_message(writer.schema), _root_message(reader.schema))


def filled_fields(contract: Contract) -> Iterator[FieldPath]:
    """Yields the fields that the decoder always fills in, provided that their parent is present."""
    if isinstance(contract.schema, AvroSchema):
        yield from (each.writer_path for each in field_mappings(contract, contract))
    elif isinstance(contract.schema, ProtobufSchema):
        yield from protobuf.fields_without_presence(_root_message(contract.schema))


def integer_ranges(contract: Contract) -> dict[FieldPath, range]:
    """Returns the range of integers that the schema can write at each path. It applies only to integer shapes."""
    if isinstance(contract.schema, AvroSchema):
        return dict(avro.integer_ranges(contract.schema))
    if isinstance(contract.schema, ProtobufSchema):
        return dict(protobuf.integer_ranges(_root_message(contract.schema)))
    return {}


def wire_changes(old: Contract, new: Contract) -> tuple[Change, ...]:
    """Returns the changes between the schemas. `field_changes` may find some too, with the same id and field."""
    if old.schema == new.schema:
        return ()
    found: list[Change] = []
    if isinstance(old.schema, AvroSchema) and isinstance(new.schema, AvroSchema):
        found += avro.changes(old.schema, new.schema, old.shape)
        # A schema file by itself does not say how its records are framed.
        is_unframed = old.framing is new.framing is Framing.NONE and not (old.bare or new.bare)
        if is_unframed and layout(old.schema) != layout(new.schema):
            summary = "The Avro layout changed, and under 'framing: none' no record says which layout it has."
            found.append(Change(ChangeId.LAYOUT_CHANGED, "", summary))
    elif isinstance(old.schema, ProtobufSchema) and isinstance(new.schema, ProtobufSchema):
        found += protobuf.changes(_root_message(old.schema), _root_message(new.schema))
    return tuple(dict.fromkeys(found))


def with_new_names(old: Contract, new: Contract) -> Shape:
    """Returns the old shape with renamed fields under their new names, so that they do not look removed and added."""
    successors = {it.field: it.successor for it in wire_changes(old, new) if it.successor in new.shape.paths}
    names = {field: new.shape.paths[successor][-1] for field, successor in successors.items() if successor}
    return _renamed(old.shape, (), names) if names else old.shape


def _renamed(shape: Shape, path: FieldPath, names: Mapping[str, str]) -> Shape:
    fields = {
        names.get(dotted((*path, name)), name): _renamed(field, (*path, name), names)
        for name, field in shape.fields.items()
    }
    return replace(shape, fields=fields, element=shape.element and _renamed(shape.element, (*path, EACH), names))


def _root_message(schema: ProtobufSchema) -> Message:
    # The protobuf library is slow to import, and only Protobuf contracts need it.
    from validator.formats.protobuf.descriptors import root_of

    return root_of(schema)
