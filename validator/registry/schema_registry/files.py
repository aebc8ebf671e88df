"""Reads writers' schemas from local files, for use without a Schema Registry."""

from collections.abc import Mapping
from copy import copy
from os import PathLike, fspath
from typing import Any

from validator.contract.model import Format
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode, ScalarNode
from validator.formats.envelopes.connect_schemas import of_json_schema
from validator.formats.writer_schemas import SchemaId, WriterSchema, WriterSchemas, for_subject, parse_schema_id
from validator.loaders.schema_files import read_schema
from validator.loaders.sources import DiskSources, SourceFile, beside

# Each entry is the place where it was written, the schema id and the file's path.
_Entries = list[tuple[Place | None, str, str]]


class SchemaFiles:
    """Reads every file at the start, so that a bad one is an error then and never blamed on a record."""

    def __init__(self, entries: _Entries, fallback: WriterSchemas | None = None) -> None:
        self.fallback = fallback
        self._schemas: dict[SchemaId, WriterSchema] = {}
        problems: list[Problem] = []
        for place, written, path in entries:
            if (schema_id := parse_schema_id(written)) is None:
                problems.append(Problem(place, f"{written[:80]!r} is not a schema id", "Write a number or a GUID."))
                continue
            if schema_id in self._schemas:
                problems.append(Problem(place, f"schema id {schema_id} is given twice", "Keep one."))
            try:
                self._schemas[schema_id] = _read(path)
            except ContractError as error:
                problems += error.problems
        if problems:
            raise ContractError(*problems)

    @classmethod
    def of(cls, files: Mapping[Any, str | PathLike[str]]) -> "SchemaFiles":
        return cls([(None, str(schema_id), fspath(path)) for schema_id, path in files.items()])

    @classmethod
    def listed_in(cls, map_path: str, fallback: WriterSchemas | None) -> "SchemaFiles":
        root = DiskSources().read_nodes(map_path)
        hint = "Write an id and a path on each line, as in `7: orders-1.avsc`."
        if not isinstance(root, MapNode):
            raise ContractError(Problem(root.place, "this is not a map of schema ids to files", hint))
        entries: _Entries = []
        for written, node in root.entries.items():
            if not (isinstance(node, ScalarNode) and node.text):
                raise ContractError(Problem(root.key_places[written], "this id has no path", hint))
            entries.append((root.key_places[written], written, beside(map_path, node.text)))
        return cls(entries, fallback)

    def for_subject(self, subject: str) -> WriterSchemas:
        scoped = copy(self)
        scoped.fallback = self.fallback and for_subject(self.fallback, subject)
        return scoped

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        return self._schemas.get(schema_id) or (self.fallback.get(schema_id) if self.fallback else None)


def _read(path: str) -> WriterSchema:
    file = SourceFile(path, DiskSources())
    if file.suffix == ".proto":
        # Records were written with it already, so it may have whatever a registry lets through.
        file.sources.is_history = True
        return WriterSchema(Format.PROTOBUF, read_schema(file, Format.PROTOBUF).source)
    # An Avro schema from a registry is often saved as .json.
    if file.suffix == ".avsc" or (isinstance(file.root, MapNode) and {"name", "fields"} <= file.root.entries.keys()):
        return WriterSchema(Format.AVRO, read_schema(file, Format.AVRO).source)
    return WriterSchema(Format.JSON, None, connect_schema=of_json_schema(file.sources.read_text(file.path)))
