"""Works out what is still known about a writer's event after Avro or Protobuf schema resolution."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import Formula, Kind
from validator.compatibility.prover.translation.contracts import decoded
from validator.compatibility.prover.translation.shapes import present, wherever
from validator.compatibility.wire import field_mappings, integer_ranges
from validator.contract.model import Contract
from validator.contract.shape import (
    ANYTHING,
    EACH,
    NUMBERS,
    TEXTS,
    AdditionalFields,
    Constraints,
    FieldPath,
    FieldType,
    Shape,
)

_MAX_PROBED = 100
# The last is base64 of a byte that is not UTF-8.
_PROBE_VALUES = (0, -1, 2, 2**31, 2**32, 2**63, 1.5, True, False, "", "x", "/w==")


class Resolution:
    """Starts from the writer's shape, and drops each fact that decoding with the reader's schema may make untrue."""

    def __init__(self, writer: Contract, reader: Contract) -> None:
        # A union comes before its branches and has the same path. Its mapping covers them all, so the first one wins.
        self._mappings = {each.writer_path: each for each in reversed(list(field_mappings(writer, reader)))}
        self._ranges = integer_ranges(writer)
        self._written_schema, self._read_schema = (it.schema_shape or it.shape for it in (writer, reader))
        self._same_schema = writer.schema == reader.schema
        # The fields that the writer lacks. The reader gives them the same default in every event.
        self.defaulted: list[FieldPath] = []
        # The fields, under either side's names, for which the writer's rules may no longer hold.
        self.changed: list[FieldPath] = []
        self._sources: dict[FieldPath, FieldPath] = {}
        # The shape that the reader is sure to see.
        self.read_shape = self._as_read(decoded(writer), reader.shape, (), ())

    def source_of(self, path: FieldPath) -> FieldPath:
        """Returns the writer's path for one of the reader's fields, or else for its nearest parent that has one."""
        return self._sources.get(path) or (self.source_of(path[:-1]) if path else ())

    def _as_read(self, written: Shape, read: Shape, source: FieldPath, path: FieldPath) -> Shape:
        self._sources[path] = source
        mapping = self._mappings.get(source)
        # These are the types that the two schemas give the value. A contract's `fields` may require narrower ones.
        sent, received = self._written_schema.at(source) or ANYTHING, self._read_schema.at(path) or ANYTHING
        if mapping and mapping.presence_differs:
            self.changed += [source, path]
            written = replace(written, required=False, nullable=True)
        if (mapping and mapping.converted) or not _is_preserved(written, read, sent, received):
            self.changed += [source, path]
            # Of a converted value, only what the reader's schema says is known. Its `fields` are still to be proved.
            return replace(received, required=written.required, nullable=written.nullable, severity=written.severity)
        changes = len(self.changed)
        if written.element and read.element:
            element = self._as_read(written.element, read.element, (*source, EACH), (*path, EACH))
            # Two items that differ as written may be read as the same value.
            unique = written.constraints.unique_items if len(self.changed) == changes else None
            return replace(written, element=element, constraints=replace(written.constraints, unique_items=unique))
        if written.type is not FieldType.OBJECT:
            return self._scalar(written, sent, source)
        if written.opaque or read.opaque:
            # The shape of a recursive type stops here, and does not show whether the fields further in have changed.
            self.changed += [] if self._same_schema else [source, path]
            read_shape = replace(written, fields={}, additional_fields=AdditionalFields.ALLOW)
        elif written.fields or read.fields:
            # The writer's other fields stay in the event, and its schema can write no more than those.
            fields = self._fields(written, read, source, path)
            read_shape = replace(written, fields=fields, additional_fields=AdditionalFields.REJECT)
        else:
            # A google.protobuf.Struct declares no fields, and may hold any.
            read_shape = written
        # Added or removed fields change the object's size, so its constraints on size no longer hold.
        return read_shape if len(self.changed) == changes else replace(read_shape, constraints=Constraints())

    def _scalar(self, written: Shape, sent: Shape, source: FieldPath) -> Shape:
        limits = written.constraints
        if sent.type is FieldType.INTEGER and written.type in NUMBERS and (span := self._ranges.get(source)):
            least = max(it for it in (limits.minimum, Decimal(span[0])) if isinstance(it, Decimal))
            most = min(it for it in (limits.maximum, Decimal(span[-1])) if isinstance(it, Decimal))
            limits = replace(limits, minimum=least, maximum=most)
        return replace(written, fields={}, additional_fields=AdditionalFields.ALLOW, constraints=limits)

    def _fields(self, written: Shape, read: Shape, source: FieldPath, path: FieldPath) -> dict[str, Shape]:
        fields: dict[str, Shape] = {}
        unread: dict[str, Shape] = {}
        for name, own in written.fields.items():
            mapping = self._mappings.get((*source, name))
            if mapping is None or mapping.name not in read.fields:
                unread[name] = ANYTHING
            else:
                fields[mapping.name] = self._as_read(
                    own, read.fields[mapping.name], (*source, name), (*path, mapping.name)
                )
            if mapping is None or mapping.name != name:
                self.changed += [(*source, name), (*path, mapping.name if mapping else name)]
        new = {name: ANYTHING for name in read.fields if name not in fields}
        self.defaulted += [(*path, name) for name in new if name not in unread]
        self.changed += [(*path, name) for name in new]
        # If the reader uses an unread field's name for another field, the unread one still counts as undeclared.
        return {f"#{name}" if name in read.fields else name: shape for name, shape in unread.items()} | new | fields


def _is_preserved(written: Shape, read: Shape, sent: Shape, received: Shape) -> bool:
    """Whether the reader gets the value that was written, so that the writer's constraints on it still hold."""
    if received.allowed_values and not set(written.allowed_values or [None]) <= set(received.allowed_values):
        return False
    if FieldType.ANY in (sent.type, received.type):
        return _is_union_preserved(written, read)
    alike = {sent.type, received.type}
    return sent.encoding == received.encoding and (len(alike) == 1 or alike <= NUMBERS or alike <= TEXTS)


def _is_union_preserved(written: Shape, read: Shape) -> bool:
    """The same for a union. The formulas treat its values as JSON, but they can also be bytes, times and dates."""
    ours, theirs = written.constraints, read.constraints
    is_text_only = (ours.pattern or ours.format) and written.type is FieldType.ANY
    # A pattern says nothing about bytes, so it proves no new limit on their length.
    if is_text_only and (ours.min_length, ours.max_length) != (theirs.min_length, theirs.max_length):
        return False
    return (written.type, written.encoding) == (read.type, read.encoding)


def probes(path: FieldPath, shape: Shape) -> Iterator[Formula]:
    """Yields formulas for events to try: any value at `path`, no value, and values at the limits of common types."""
    yield present(path)
    if path:
        yield present(path[:-1]) & wherever(path, v.NULL)
    values = [*((shape.element or shape).allowed_values or ())[:_MAX_PROBED], *_PROBE_VALUES]
    held = (*path, EACH) if shape.element else path
    yield from (present(held, v.one_of_values([value])) for value in values)
    yield present(path, v.ARRAY & v.at_least(2, Kind.ARRAY))
    yield present(path, v.OBJECT & v.at_least(1, Kind.OBJECT))
    yield from (present((*path, name)) for name in list(shape.fields)[:_MAX_PROBED])
