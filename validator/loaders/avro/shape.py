"""What an Avro schema says about an event, as a shape."""

from collections.abc import Callable
from dataclasses import replace

from validator.contract.shape import Constraints, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.errors import Place
from validator.formats.avro.from_python import default_of
from validator.formats.avro.logical import is_timestamp, unit_of
from validator.formats.avro.nodes import NO_DEFAULT, Field, Node

# A shape is a tree, so records that share records multiply. Past these limits a record is left opaque.
MAX_FIELDS = 50_000
MAX_LEVELS = 64

_TYPES = {
    "boolean": FieldType.BOOLEAN,
    "int": FieldType.INTEGER,
    "long": FieldType.INTEGER,
    "float": FieldType.NUMBER,
    "double": FieldType.NUMBER,
    "bytes": FieldType.BYTES,
    "string": FieldType.STRING,
    "array": FieldType.ARRAY,
    "map": FieldType.MAP,
    "uuid": FieldType.UUID,
    "date": FieldType.DATE,
}


def shape_of(root: Node, place_of: Callable[[object], Place]) -> Shape:
    return _Shaper(place_of).shape(root, ())


class _Shaper:
    def __init__(self, place_of: Callable[[object], Place]) -> None:
        self._place_of = place_of
        self._fields_left = MAX_FIELDS

    def shape(self, node: Node, around: tuple[Node, ...]) -> Shape:
        branches = [branch for branch in node.branches if branch.kind != "null"]
        nullable = len(branches) < len(node.branches)
        if len(branches) != 1:
            return Shape(FieldType.ANY, nullable=nullable, opaque=True)
        [node] = branches
        if node.kind == "record":
            shape = self._record(node, around)
        elif node.members:
            shape = Shape(_TYPES[node.kind], element=self.shape(node.members[0], (*around, node)))
        else:
            shape = _scalar(node)
        return replace(shape, nullable=nullable, description=node.doc)

    def _record(self, node: Node, around: tuple[Node, ...]) -> Shape:
        if node in around or len(around) > MAX_LEVELS or self._fields_left <= 0:
            return Shape(FieldType.OBJECT, opaque=True)
        self._fields_left -= len(node.fields)
        return Shape(FieldType.OBJECT, fields={it.name: self._field(it, (*around, node)) for it in node.fields})

    def _field(self, field: Field, around: tuple[Node, ...]) -> Shape:
        shape = self.shape(field.type, around)
        return replace(
            shape,
            required=default_of(field) is NO_DEFAULT,
            description=field.doc or shape.description,
            place=self._place_of(field.written),
        )


def _scalar(node: Node) -> Shape:
    if is_timestamp(node):
        return Shape(FieldType.TIMESTAMP, encoding=Encoding(f"epoch_{unit_of(node)}"))
    if node.logical == "decimal":
        return Shape(FieldType.DECIMAL, constraints=Constraints(precision=node.precision, scale=node.scale))
    if node.logical in _TYPES:
        return Shape(_TYPES[node.logical])
    if node.kind == "enum":
        return Shape(FieldType.STRING, allowed_values=node.symbols)
    if node.kind == "fixed":
        return Shape(FieldType.BYTES, constraints=Constraints(min_length=node.size, max_length=node.size))
    return Shape(_TYPES[node.kind])
