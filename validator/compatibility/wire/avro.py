"""Applies Avro's schema resolution to two whole schemas, and lists the changes between them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from validator.compatibility.diff.change import Change, some_of
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.wire.differences import FieldMapping, Pair, WireMismatch, change, name_change, rename, walk
from validator.contract.schemas import AvroSchema
from validator.contract.shape import EACH, Constraints, FieldPath, FieldType, Shape, dotted
from validator.formats.avro.from_python import default_of
from validator.formats.avro.logical import integer_range, is_timestamp, unit_of
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node
from validator.formats.avro.parsing import parse_schema
from validator.formats.avro.resolution import reading_branch, reading_fields


def _roots(writer: AvroSchema, reader: AvroSchema) -> Pair[Node]:
    return Pair(parse_schema(writer.definition).root, parse_schema(reader.definition).root)


def _parts(pair: Pair[Node], fields: dict[str, Field]) -> Iterator[Pair[Node]]:
    for field in pair.writer.fields:
        if read := fields.get(field.name):
            yield pair.below(field.type, read.type, (field.name,), (read.name,))
    if pair.writer.kind in ("array", "map"):
        yield pair.below(pair.writer.members[0], pair.reader.members[0], (EACH,), (EACH,))


def _resolved(pair: Pair[Node]) -> Iterator[Pair[Node]]:
    """Yields the pairs directly inside this one, as schema resolution matches them."""
    if "union" in (pair.writer.kind, pair.reader.kind):
        for branch in pair.writer.branches:
            if read := reading_branch(branch, pair.reader):
                yield pair.below(branch, read)
    elif reading_branch(pair.writer, pair.reader):
        yield from _parts(pair, reading_fields(pair.writer, pair.reader))


def mismatches(writer: AvroSchema, reader: AvroSchema) -> Iterator[WireMismatch]:
    for pair in walk(_roots(writer, reader), _resolved):
        unread = [branch for branch in pair.writer.branches if not reading_branch(branch, pair.reader)]
        yield from (_type_mismatch(dotted(pair.reader_path), branch, pair.reader) for branch in unread)
        if not unread and "union" not in (pair.writer.kind, pair.reader.kind):
            yield from _mismatches_within(pair)


def field_mappings(writer: AvroSchema, reader: AvroSchema) -> Iterator[FieldMapping]:
    for pair in walk(_roots(writer, reader), _resolved):
        # A shape does not show what is inside a union of several types, so any change there counts as a conversion.
        is_choice = any(sum(it.kind != "null" for it in side.branches) > 1 for side in (pair.writer, pair.reader))
        converted = not all(map(_is_unchanged, walk(pair, _resolved))) if is_choice else _is_converted(pair)
        yield FieldMapping(pair.writer_path, pair.reader_path[-1] if pair.reader_path else "", converted)


def integer_ranges(schema: AvroSchema) -> Iterator[tuple[FieldPath, range]]:
    for pair in walk(_roots(schema, schema), _resolved):
        if pair.writer.kind in ("int", "long"):
            yield pair.writer_path, integer_range(pair.writer)


def _is_converted(pair: Pair[Node]) -> bool:
    readings = ((branch, reading_branch(branch, pair.reader)) for branch in pair.writer.branches)
    return any(read and not _keeps_values(branch, read) for branch, read in readings)


def _is_unchanged(pair: Pair[Node]) -> bool:
    """Whether the reader gets the same value, of the same type, and for a record with the same fields."""
    writer, reader = pair.writer, pair.reader
    if "union" in (writer.kind, reader.kind):
        return True
    same_fields = {it.name for it in writer.fields} == {it.name for it in reader.fields}
    same_type = (writer.kind == "int") <= (reader.kind in ("int", "long")) and not _is_converted(pair)
    return same_type and same_fields and set(writer.symbols) <= set(reader.symbols)


def _keeps_values(written: Node, read: Node) -> bool:
    is_exact = written.kind == read.kind or (written.kind, read.kind) in (("int", "long"), ("int", "double"))
    return is_exact and (written.logical, written.scale) == (read.logical, read.scale)


def _type_mismatch(field: str, written: Node, reader: Node) -> WireMismatch:
    message = f"what is written as {written} cannot be read as {reader}"
    if written.name and any(_is_like(written, it) and it.short_name != written.short_name for it in reader.branches):
        message += ", which does not have it among its aliases"
    return WireMismatch(field, message)


def _mismatches_within(pair: Pair[Node]) -> Iterator[WireMismatch]:
    writer, reader, field = pair.writer, pair.reader, dotted(pair.reader_path)
    if (writer.kind, reader.kind) == ("bytes", "string"):
        yield WireMismatch(field, "what is written as bytes is read as a string only if it is UTF-8")
    elif accepted := _accepted_values(writer, reader):
        message = f"what is written as {writer} has values that {reader} does not"
        yield WireMismatch(field, message, pair.writer_path, accepted)
    lost = [symbol for symbol in writer.symbols if symbol not in reader.symbols]
    if lost and reader.default_symbol is None:
        message = f"the reader's enum {reader.short_name} lacks {some_of(lost)}, and has no default of its own"
        yield WireMismatch(field, message)
    written = set(reading_fields(writer, reader).values())
    for wanted in reader.fields:
        if wanted not in written and default_of(wanted) is NO_DEFAULT:
            name = dotted((*pair.reader_path, wanted.name))
            yield WireMismatch(name, f"the writer has no field '{name}', and the reader no default")


def _accepted_values(writer: Node, reader: Node) -> Shape | None:
    """Returns the shape of the writer's values that the reader's logical type accepts, or None if it accepts all."""
    if reader.kind in ("int", "long"):
        written, read = integer_range(writer), integer_range(reader)
        limits = Constraints(minimum=Decimal(read[0]), maximum=Decimal(read[-1]))
        return None if written[0] in read and written[-1] in read else Shape(FieldType.INTEGER, constraints=limits)
    if reader.logical == "uuid" and reader.kind == "string" and not writer.logical:
        return Shape(FieldType.UUID)
    if reader.logical != "decimal":
        return None
    if writer.logical:
        limit = Decimal(f"1e{reader.precision - reader.scale}")
        limits = Constraints(exclusive_minimum=-limit, exclusive_maximum=limit)
        return Shape(FieldType.DECIMAL, constraints=limits) if writer.precision > reader.precision else None
    # Plain bytes are sure to be a decimal only if there is at least one, and too few to hold too many digits.
    most = (10**reader.precision - 1).bit_length() // 8
    # One character of a string can take four bytes.
    kind, most = (FieldType.STRING, most // 4) if writer.kind == "string" else (FieldType.BYTES, most)
    return Shape(kind, constraints=Constraints(min_length=1, max_length=most))


def _is_like(old: Node, new: Node) -> bool:
    return old.kind == new.kind and old.size == new.size


def _successor(branch: Node, old: Node, new: Node) -> Node | None:
    """Returns the branch of `new` that a branch of `old` became, even if it cannot read the old one."""
    if read := reading_branch(replace(branch, logical=None), new):
        return read
    removed = [it for it in old.branches if it.kind != "null" and not reading_branch(it, new)]
    had = {(it.kind, it.short_name) for it in old.branches}
    added = [it for it in new.branches if it.kind != "null" and (it.kind, it.short_name) not in had]
    return added[0] if removed == [branch] and len(added) == 1 else None


def _successor_fields(old: Node, new: Node) -> dict[str, Field]:
    """Returns the new field for each old one, matched by name or by an alias on either side."""
    fields = reading_fields(old, new)
    by_name = {field.name: field for field in new.fields}
    taken = {field.name for field in fields.values()}
    return {it.name: by_name[name] for name, it in reading_fields(new, old).items() if name not in taken} | fields


def _revised(pair: Pair[Node]) -> Iterator[Pair[Node]]:
    """Yields the pairs directly inside this one, each an old type with the type that replaced it."""
    if "union" in (pair.writer.kind, pair.reader.kind):
        for branch in pair.writer.branches:
            if successor := _successor(branch, pair.writer, pair.reader):
                yield pair.below(branch, successor)
    elif pair.writer.kind == pair.reader.kind:
        yield from _parts(pair, _successor_fields(pair.writer, pair.reader))


def changes(old: AvroSchema, new: AvroSchema, shape: Shape) -> Iterator[Change]:
    """Yields the changes between the schemas. Removals from `shape`, the old one, are left to `field_changes`."""
    renamed: set[tuple[str, str]] = set()
    for pair in walk(_roots(old, new), _revised):
        before, after, path = pair.writer, pair.reader, pair.reader_path
        if "union" in (before.kind, after.kind):
            continue
        yield from _retyping(before, after, path)
        if before.kind == after.kind and before.name != after.name:
            # A new namespace renames every type in it, and counts as one change.
            spaces = before.name.rpartition(".")[0], after.name.rpartition(".")[0]
            if before.short_name != after.short_name or spaces not in renamed:
                yield name_change(path, before.name, after.name)
            renamed.add(spaces)
        if before.default_symbol and after.default_symbol and before.default_symbol != after.default_symbol:
            clause = f"reads unknown symbols as {after.default_symbol}, and no longer as {before.default_symbol}"
            yield change(ChangeId.DEFAULT_CHANGED, path, clause)
        if before.kind == after.kind:
            yield from _field_changes(pair, shape)


def _retyping(before: Node, after: Node, path: FieldPath) -> Iterator[Change]:
    clause = f"changed type from {before} to {after}"
    if before.logical == after.logical == "decimal" and before.scale != after.scale:
        yield change(ChangeId.SCALE_CHANGED, path, clause)
    elif before.logical != after.logical and all("time" in (it.logical or "") for it in (before, after)):
        same_clock = is_timestamp(before) == is_timestamp(after) and unit_of(before) != unit_of(after)
        yield change(ChangeId.ENCODING_CHANGED if same_clock else ChangeId.TYPE_CHANGED, path, clause)
    elif before.logical != after.logical:
        yield change(ChangeId.TYPE_CHANGED, path, clause)
    elif not _is_like(before, after):
        kinds = (f"fixed({it.size})" if it.kind == "fixed" else it.kind for it in (before, after))
        yield change(ChangeId.TYPE_CHANGED, path, "changed type from {} to {}".format(*kinds))


def _field_changes(pair: Pair[Node], shape: Shape) -> Iterator[Change]:
    successors = _successor_fields(pair.writer, pair.reader)
    for field in pair.writer.fields:
        old_path, successor = (*pair.writer_path, field.name), successors.get(field.name)
        if successor is None:
            if shape.at(old_path) is None:
                yield change(ChangeId.FIELD_REMOVED, old_path, f"was removed from record {pair.writer.short_name}")
            continue
        new_path = (*pair.reader_path, successor.name)
        if successor.name != field.name:
            yield rename(old_path, new_path, "with an alias")
        before, after = default_of(field), default_of(successor)
        if NO_DEFAULT not in (before, after) and before != after and repr(before) != repr(after):
            defaults = (json.dumps(it.default, ensure_ascii=False)[:60] for it in (field, successor))
            yield change(ChangeId.DEFAULT_CHANGED, new_path, "changed its default from {} to {}".format(*defaults))
