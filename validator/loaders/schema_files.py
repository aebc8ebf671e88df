"""The kinds of schema file, which a contract can name under `schema` or which can stand alone as a contract."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePath

from validator.contract.model import Contract, Format
from validator.contract.schemas import SourceSchema
from validator.contract.shape import Shape
from validator.contract.version import Version
from validator.errors import Place, Problem
from validator.loaders.sources import SourceFile

# Only known ones, since a JSON Schema may have none and be called `orders.v2`.
_SUFFIXES = re.compile(r"(?<=.)(\.schema)?(\.(json|jsonschema|ya?ml|avsc|proto))?$", re.IGNORECASE)
_OTHER_LANGUAGES = (".xsd", ".xml", ".avdl", ".thrift", ".fbs", ".capnp", ".graphql", ".sql")


@dataclass(frozen=True)
class SchemaFile:
    format: Format
    source: SourceSchema
    shape: Shape
    unenforced: tuple[str, ...]
    # Given a contract's own fields and the whole contract, finds the checks that can never fail with this schema.
    ineffective: Callable[[Shape, Contract], Iterable[Problem]] = lambda _fields, _contract: ()


@dataclass(frozen=True)
class SchemaKind:
    format: Format
    suffixes: tuple[str, ...]
    # Each imports its reader when called, so that no contract waits for a library that it does not use.
    read: Callable[[SourceFile], SchemaFile]


def read_avro(file: SourceFile) -> SchemaFile:
    from validator.loaders.avro import read_avro_schema

    source, shape, unenforced = read_avro_schema(file.path, file.sources, file.refs)
    return SchemaFile(Format.AVRO, source, shape, tuple(unenforced))


def read_protobuf(file: SourceFile) -> SchemaFile:
    from validator.loaders.protobuf.reader import read_protobuf_schema

    return SchemaFile(Format.PROTOBUF, *read_protobuf_schema(file, file.fragment))


def read_json(file: SourceFile) -> SchemaFile:
    from validator.loaders.json_schema.reader import read_json_schema

    return SchemaFile(Format.JSON, *read_json_schema(file))


SCHEMA_KINDS = (
    SchemaKind(Format.JSON, (".json", ".yaml", ".yml"), read_json),
    SchemaKind(Format.AVRO, (".avsc",), read_avro),
    SchemaKind(Format.PROTOBUF, (".proto",), read_protobuf),
)


def schema_kind(path: str, stated_format: Format | None) -> SchemaKind | None:
    """By the file's suffix, else by the contract's `format`, which is JSON unless stated."""
    if path.lower().endswith(_OTHER_LANGUAGES):
        return None
    # Avro schemas are JSON too, and are often saved as such.
    suffix_tells = not (stated_format is Format.AVRO and path.lower().endswith(".json"))
    by_suffix = (kind for kind in SCHEMA_KINDS if suffix_tells and path.lower().endswith(kind.suffixes))
    by_format = (kind for kind in SCHEMA_KINDS if kind.format is (stated_format or Format.JSON))
    return next(by_suffix, None) or next(by_format, None)


def bare_contract(file: SourceFile, schema: SchemaFile) -> Contract:
    return Contract(
        # A file's name need not be UTF-8, but a contract's goes into headers, labels and exports.
        name=_SUFFIXES.sub("", PurePath(file.path).name).encode(errors="replace").decode(),
        version="1",
        number=Version(1),
        shape=schema.shape,
        declared=None,
        schema=schema.source,
        format=schema.format,
        description=schema.shape.description,
        unenforced=schema.unenforced,
        bare=True,
        place=Place(file.path),
    )
