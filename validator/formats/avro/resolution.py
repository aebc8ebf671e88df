"""Compares two Avro schemas: how one reads what the other wrote, and whether they have the same layout."""

from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from validator.contract.odcs import AVRO_TYPES
from validator.contract.schemas import AvroSchema
from validator.contract.shape import Shape
from validator.formats.avro.nodes import Field, Node
from validator.formats.avro.parsing import parse_schema

_PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}


class Pair(NamedTuple):
    """The writer's and the reader's type for one value."""

    writer: Node
    reader: Node
    # What the contract's `fields` declare for the value.
    declared: Shape | None

    @property
    def identity(self) -> tuple[Node, Node, int]:
        return self.writer, self.reader, id(self.declared)

    def element(self) -> "Pair":
        """Returns the pair for an array's items or a map's values."""
        return Pair(self.writer.members[0], self.reader.members[0], self.declared.element if self.declared else None)

    def written_fields(self) -> dict[str, "Pair"]:
        """Returns the writer's fields in order, by their names in the event. Those that the reader lacks stay too."""
        declared, paired = self.declared.fields if self.declared else {}, reading_fields(self.writer, self.reader)
        targets = ((field, paired.get(field.name, field)) for field in self.writer.fields)
        return {target.name: Pair(field.type, target.type, declared.get(target.name)) for field, target in targets}

    def unwritten_fields(self) -> list[Field]:
        read = set(reading_fields(self.writer, self.reader).values())
        return [field for field in self.reader.fields if field not in read]

    def takes_default(self, unwritten: Field) -> bool:
        """Whether a default may fill the field. It may not if the contract requires the producer to write it."""
        declared = self.declared.fields.get(unwritten.name) if self.declared else None
        return declared is None or not declared.required

    def symbols(self) -> tuple[str | None, ...]:
        """Returns what each of the writer's symbols is read as."""
        known = set(self.reader.symbols)
        return tuple(symbol if symbol in known else self.reader.default_symbol for symbol in self.writer.symbols)


def reading_branch(writer: Node, reader: Node) -> Node | None:
    """Returns the type in `reader` that reads `writer`, which is not a union. An exact match beats a promotion."""
    candidates = [branch for branch in reader.branches if _reads(writer, branch)]
    return min(candidates, key=lambda branch: (branch.kind != writer.kind, branch.name != writer.name), default=None)


def _reads(writer: Node, reader: Node) -> bool:
    # Avro's own readers would silently take millis for micros, or cents for dollars.
    if writer.logical and reader.logical and (writer.logical, writer.scale) != (reader.logical, reader.scale):
        return False
    if writer.kind != reader.kind:
        return reader.kind in _PROMOTIONS.get(writer.kind, ())
    names = (name.rpartition(".")[2] for name in (reader.name, *reader.aliases))
    return writer.size == reader.size and writer.short_name in names


def reader_around(writer: Node, row_field: str, row: Node) -> Node:
    """Returns a reader's schema that equals the writer's, except that it reads `row_field` as `row`, under any name."""

    def reading(field: Field) -> Field:
        renamed = replace(row, aliases=tuple(branch.name for branch in field.type.branches if branch.name))
        return replace(
            field, type=Node("union", members=[Node("null"), *(row.members if row.kind == "union" else [renamed])])
        )

    return replace(writer, fields=[reading(field) if field.name == row_field else field for field in writer.fields])


def reader_within(writer: Node, declared: Shape | None) -> Node:
    """Returns a reader's schema that equals the writer's, but refuses the types that `declared` rules out."""
    if declared is None:
        return writer
    if kinds := str(declared.extensions.get(AVRO_TYPES, "")).split():
        allowed = [branch for branch in writer.branches if branch.kind in (*kinds, "null")]
        if len(allowed) == len(writer.branches):
            return writer
        # This type is there for the violation's message. Avro would read a string as bytes, but not as a fixed.
        expected = Node("long") if "long" in kinds else Node("fixed", name="or bytes")
        return Node("union", members=allowed if any(it.kind != "null" for it in allowed) else [*allowed, expected])
    members = [reader_within(it, declared if writer.kind == "union" else declared.element) for it in writer.members]
    types = [reader_within(field.type, declared.fields.get(field.name)) for field in writer.fields]
    if members == writer.members and types == [field.type for field in writer.fields]:
        return writer
    fields = [replace(field, type=kind) for field, kind in zip(writer.fields, types, strict=True)]
    return replace(writer, members=members, fields=fields)


def reading_fields(writer: Node, reader: Node) -> dict[str, Field]:
    """Maps the writer's field names to the reader's fields. A match by name beats a match by alias."""
    written = {field.name for field in writer.fields}
    paired = {field.name: field for field in reader.fields if field.name in written}
    for field in reader.fields:
        if field.name not in written:
            alias = next((alias for alias in field.aliases if alias in written and alias not in paired), None)
            if alias is not None:
                paired[alias] = field
    return paired


def layout(schema: AvroSchema) -> str:
    """Returns a digest that is equal for two schemas if they read the same unframed bytes as the same event.

    The names and order of fields, symbols and branches count, and so do units and scales. Docs, defaults, aliases and
    namespaces do not. A type's name counts only where it tells a union's branches apart.
    """
    return _digest(parse_schema(schema.definition).root, (), {})


def _digest(node: Node, position: tuple[int, ...], seen: dict[Node, str]) -> str:
    if node in seen:
        return seen[node]
    # When a record contains itself, the inner use is identified by the position of the outer one.
    seen[node] = repr(position)
    children = [field.type for field in node.fields] or node.members
    parts: list[object] = [_digest(child, (*position, index), seen) for index, child in enumerate(children)]
    names = [member.short_name for member in node.members if member.name]
    logical = None if node.kind == "string" else node.logical
    parts += [node.kind, [field.name for field in node.fields], node.symbols, node.size, logical, node.scale]
    seen[node] = sha256(ascii([parts, names if len(names) > 1 else None]).encode()).hexdigest()
    return seen[node]
