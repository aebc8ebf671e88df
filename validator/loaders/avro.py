"""Reads an Avro schema, with the named types that it takes from other files, and derives its shape."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from validator.contract.schemas import AvroSchema
from validator.contract.shape import Constraints, FieldType, Shape
from validator.contract.timestamps import Encoding
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import ListNode, MapNode, Node
from validator.formats.avro.from_python import default_of
from validator.formats.avro.linking import definitions, link
from validator.formats.avro.logical import is_timestamp, unit_of
from validator.formats.avro.nodes import NO_DEFAULT, Field
from validator.formats.avro.nodes import Node as AvroNode
from validator.formats.avro.parsing import InvalidSchema, ParsedSchema, SchemaProblem, parse_schema
from validator.loaders.avro_files import schema_root
from validator.loaders.sources import SourceFile, beside

# A shape is a tree, so a record is copied wherever it is used. Past these limits a record is left opaque.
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


class _Located(dict[str, Any]):
    place: Place


def read_avro_schema(file: SourceFile) -> tuple[AvroSchema, Shape, tuple[str, ...]]:
    """Returns the schema, its shape, and a sentence for each thing that is not enforced.

    A type that the file does not define is looked for in the files and folders of `refs`, then in those beside it.
    """

    def place_of(where: object) -> Place:
        return where.place if isinstance(where, _Located) else Place(file.document.path, 1)

    def problem(remark: SchemaProblem) -> Problem:
        return Problem(place_of(remark.where), remark.message, remark.hint)

    root = schema_root(file)
    # An AsyncAPI document can refer to a schema in another folder, whose types are then sought there.
    definition = link(_located(root), _TypeFinder(replace(file, path=root.place.file)).find)
    try:
        parsed = parse_schema(definition)
    except InvalidSchema as invalid:
        raise ContractError(*map(problem, invalid.mistakes)) from None
    unenforced = tuple(str(problem(remark)) for remark in (*parsed.ignored, *_unusable_defaults(parsed)))
    return AvroSchema(json.loads(json.dumps(definition))), _Shaper(place_of).shape(parsed.root, ()), unenforced


def _unusable_defaults(parsed: ParsedSchema) -> Iterator[SchemaProblem]:
    for field in (field for record in parsed.records for field in record.fields):
        if field.default is not NO_DEFAULT and default_of(field) is NO_DEFAULT:
            message = f"the default of field '{field.name}' does not fit its type, {field.type}, so it has none"
            yield SchemaProblem(field.written, message, "Give it a default of that type.")


def _located(node: Node) -> Any:
    if isinstance(node, MapNode):
        located = _Located({key: _located(value) for key, value in node.entries.items()})
        located.place = node.key_places.get("type", node.place)
        return located
    return [_located(item) for item in node.items] if isinstance(node, ListNode) else node.value


class _TypeFinder:
    """Finds a named type in other files. It reads them only when needed, and the whole folder only as a last resort."""

    def __init__(self, file: SourceFile) -> None:
        self._path = file.path
        self._sources = file.sources
        self._refs = [os.fspath(target) for target in (file.refs or {}).values()]
        self._defined_in: dict[str, dict[str, Any]] = {}

    def find(self, name: str) -> dict[str, Any] | None:
        stems = [stem for stem in (name, name.rpartition(".")[2]) if "/" not in stem]
        suffixes = dict.fromkeys((".avsc", PurePath(self._path).suffix))
        same_name = [beside(self._path, stem + suffix) for stem in stems for suffix in suffixes]
        return (
            self._only(name, self._referenced)
            or self._only(name, self._readable(same_name))
            or self._only(name, self._siblings)
        )

    @cached_property
    def _referenced(self) -> list[str]:
        is_folder = self._sources.is_folder
        return [file for ref in self._refs for file in (self._schemas_under(ref) if is_folder(ref) else [ref])]

    @cached_property
    def _siblings(self) -> list[str]:
        folder = PurePath(os.path.normpath(self._path)).parent
        with suppress(ContractError):
            return self._readable(file for file in self._schemas_under(str(folder)) if PurePath(file).parent == folder)
        return []

    def _schemas_under(self, folder: str) -> list[str]:
        return [file for file in self._sources.files_under(folder) if file.lower().endswith(".avsc")]

    def _readable(self, files: Iterable[str]) -> list[str]:
        """Leaves out the files that do not parse, because a broken neighbour is not this schema's problem."""
        readable = []
        for file in files:
            with suppress(ContractError):
                if file != os.path.normpath(self._path):
                    self._definitions(file)
                    readable.append(file)
        return readable

    def _definitions(self, file: str) -> dict[str, Any]:
        if file not in self._defined_in:
            self._defined_in[file] = dict(definitions(_located(schema_root(SourceFile(file, self._sources)))))
        return self._defined_in[file]

    def _only(self, name: str, files: list[str]) -> dict[str, Any] | None:
        found: list[_Located] = [self._definitions(file)[name] for file in files if name in self._definitions(file)]
        for other in found[1:]:
            if other != found[0]:
                message = f"type '{name}' is defined in different ways in {found[0].place} and {other.place}"
                raise ContractError(Problem(Place(self._path), message, f"Put the one you mean in {name}.avsc."))
        return found[0] if found else None


class _Shaper:
    def __init__(self, place_of: Callable[[object], Place]) -> None:
        self._place_of = place_of
        self._fields_left = MAX_FIELDS

    def shape(self, node: AvroNode, around: tuple[AvroNode, ...]) -> Shape:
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

    def _record(self, node: AvroNode, around: tuple[AvroNode, ...]) -> Shape:
        if node in around or len(around) > MAX_LEVELS or self._fields_left <= 0:
            return Shape(FieldType.OBJECT, opaque=True)
        self._fields_left -= len(node.fields)
        return Shape(FieldType.OBJECT, fields={it.name: self._field(it, (*around, node)) for it in node.fields})

    def _field(self, field: Field, around: tuple[AvroNode, ...]) -> Shape:
        shape = self.shape(field.type, around)
        return replace(
            shape,
            required=default_of(field) is NO_DEFAULT,
            description=field.doc or shape.description,
            place=self._place_of(field.written),
        )


def _scalar(node: AvroNode) -> Shape:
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
