"""Reads a schema file of any format. A contract can name one under `schema`, or one can stand alone as a contract."""

from dataclasses import dataclass, replace

from validator.contract.model import Contract, Format
from validator.contract.schemas import SourceSchema
from validator.contract.shape import Shape
from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem
from validator.formats.protobuf.nodes import Message
from validator.loaders.avro_files import holds_avro_schema
from validator.loaders.other_formats import refuse_other_formats
from validator.loaders.schema_names import schema_name, version_in_name
from validator.loaders.sources import SourceFile

# The suffixes of schema files. Contract files also end in .json, .yaml or .yml.
SUFFIXES = {
    ".json": Format.JSON,
    ".yaml": Format.JSON,
    ".yml": Format.JSON,
    ".avsc": Format.AVRO,
    ".proto": Format.PROTOBUF,
}

_OTHER_LANGUAGES = (".xsd", ".xml", ".thrift", ".fbs", ".capnp", ".graphql", ".sql")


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
    """Reads a schema, and compiles the rules in it."""
    # These are slow to import, and a contract with no schema does not need them.
    from validator.loaders.subjects.metadata import has_inline_tags, tagged_shape
    from validator.validation.schema_rules import graph_of, may_have_rules

    refuse_other_formats(file)
    schema = _read_in_format(file, schema_format)
    if has_inline_tags(schema.source):
        schema = replace(schema, shape=tagged_shape(contract_of(schema, "", None, Place(file.path)), {}))
    if not may_have_rules(schema.source):
        return schema
    graph = graph_of(schema.source)
    # A version that is stored or registered can no longer be corrected, so it loads without its annotations.
    if graph.annotations and graph.annotations.problem and not file.sources.is_history:
        message = f"protovalidate cannot use the annotations: {graph.annotations.problem}"
        raise ContractError(Problem(Place(file.path), message, "Correct the annotation."))
    return replace(schema, unenforced=(*schema.unenforced, *(f"{file.path}: {it}" for it in graph.unenforced)))


def _read_in_format(file: SourceFile, schema_format: Format) -> SchemaFile:
    # Each format's reader is slow to import, and most runs need one at most.
    match schema_format:
        case Format.JSON | Format.MSGPACK:
            from validator.loaders.json_schema.reader import read_json_schema

            return SchemaFile(schema_format, *read_json_schema(file))
        case Format.AVRO:
            from validator.loaders.avro import read_avro_schema

            return SchemaFile(schema_format, *read_avro_schema(file))
        case Format.PROTOBUF:
            from validator.loaders.protobuf.reader import read_protobuf_schema

            return SchemaFile(schema_format, *read_protobuf_schema(file))


def format_of(file: SourceFile, stated: Format | None = None) -> Format | None:
    """Tells a schema's format from its suffix or content, else from the contract's `format`.

    Returns None if it is unsupported.
    """
    path = file.path.lower()
    if path.endswith(_OTHER_LANGUAGES):
        return None
    # An Avro schema is JSON too, and is often saved as such.
    if not path.endswith((".avsc", ".proto")) and holds_avro_schema(file):
        return Format.AVRO
    if stated is Format.AVRO and path.endswith(".json"):
        return stated
    return next(
        (SUFFIXES[suffix] for suffix in SUFFIXES if path.endswith(suffix)), (stated or Format.JSON).schema_format
    )


def bare_contract(file: SourceFile, schema_format: Format) -> Contract:
    """Reads a schema file as a contract. Its path gives the name, and the version if there is one."""
    schema = read_schema(file, schema_format)
    return contract_of(schema, schema_name(file), version_in_name(file.path), Place(file.path))


def contract_of(schema: SchemaFile, name: str, version: str | None, place: Place) -> Contract:
    """Makes a contract that promises only what the schema does."""
    return Contract(
        name=name,
        version=version or "1",
        number=Version.parse(version or "") or Version(1),
        has_version=version is not None,
        shape=schema.shape,
        declared=None,
        schema=schema.source,
        format=schema.format,
        description=schema.shape.description,
        unenforced=schema.unenforced,
        bare=True,
        place=place,
    )
