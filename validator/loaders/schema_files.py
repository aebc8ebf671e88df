"""Reads a schema file of any format. A contract can name one under `schema`, or one can stand alone as a contract."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from validator.contract.model import Contract, Format
from validator.contract.schemas import SourceSchema
from validator.contract.shape import Shape
from validator.contract.version import Version
from validator.errors import Place
from validator.formats.protobuf.nodes import Message
from validator.loaders.avro import read_avro_schema
from validator.loaders.json_schema.reader import read_json_schema
from validator.loaders.sources import SourceFile

# The suffixes of schema files. Contract files also end in .json, .yaml or .yml.
SUFFIXES = {
    ".json": Format.JSON,
    ".yaml": Format.JSON,
    ".yml": Format.JSON,
    ".avsc": Format.AVRO,
    ".proto": Format.PROTOBUF,
}

# Only a known suffix is dropped from a contract's name, because a JSON Schema file may be called `orders.v2`.
_KNOWN_SUFFIX = re.compile(r"(?<=.)(\.schema)?(\.(json|jsonschema|ya?ml|avsc|proto))?$", re.IGNORECASE)
_OTHER_LANGUAGES = (".xsd", ".xml", ".avdl", ".thrift", ".fbs", ".capnp", ".graphql", ".sql")


@dataclass(frozen=True)
class SchemaFile:
    format: Format
    source: SourceSchema
    shape: Shape
    # One sentence for each thing that the schema states and that validation does not enforce.
    unenforced: tuple[str, ...]
    # For Protobuf, the message that an event is.
    message: Message | None = None


def read_schema(file: SourceFile, schema_format: Format) -> SchemaFile:
    match schema_format:
        case Format.JSON:
            return SchemaFile(schema_format, *read_json_schema(file))
        case Format.AVRO:
            return SchemaFile(schema_format, *read_avro_schema(file))
        case Format.PROTOBUF:
            # The protobuf library is slow to import, and most runs never need it.
            from validator.loaders.protobuf.reader import read_protobuf_schema

            return SchemaFile(schema_format, *read_protobuf_schema(file))


def format_of(path: str, stated: Format | None = None) -> Format | None:
    """Tells a schema's format from its suffix, else from the contract's `format`. Returns None if it is unsupported."""
    path = path.lower()
    if path.endswith(_OTHER_LANGUAGES):
        return None
    # An Avro schema is JSON too, and is often saved as such.
    if stated is Format.AVRO and path.endswith(".json"):
        return stated
    return next((SUFFIXES[suffix] for suffix in SUFFIXES if path.endswith(suffix)), stated or Format.JSON)


def bare_contract(file: SourceFile, schema_format: Format) -> Contract:
    """Reads a schema file as version 1 of a contract that is named after the file."""
    schema = read_schema(file, schema_format)
    return Contract(
        name=bare_name(file.path),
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


def bare_name(path: str) -> str:
    """Returns the name of the contract that a schema file is by itself."""
    # A file's name need not be UTF-8, but a contract's name goes into headers, labels and exports.
    return _KNOWN_SUFFIX.sub("", PurePath(path).name).encode(errors="replace").decode()
