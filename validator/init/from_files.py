"""Drafts a contract from a file of events or a schema file. The suffix tells which it is, or else the content."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path, PurePath

import msgspec

from validator.contract.model import Format, Framing
from validator.errors import ContractError, Place, Problem, UsageError
from validator.files.csv_file import CsvOptions
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.files.documents.parsing import parse_nodes
from validator.files.events.model import EventFile, FileRecord
from validator.files.events.opening import open_events
from validator.files.text import DocumentError
from validator.init.draft import Draft, Request
from validator.init.from_csv import draft_from_csv
from validator.init.from_dbt import draft_from_dbt
from validator.init.from_events import Sampled, draft_from_events
from validator.init.from_schemas import SchemaTexts, draft_over_file
from validator.loaders.dbt_properties import resembles_dbt_properties
from validator.loaders.json_schema.keywords import is_surely_schema
from validator.loaders.native.contract import resembles_contract
from validator.loaders.other_formats import refuse_other_formats
from validator.loaders.schema_files import format_of, read_schema
from validator.loaders.sources import DiskSources, SourceFile

_SCHEMA_SUFFIXES = (".avsc", ".proto", ".yaml", ".yml", ".schema.json", ".jsonschema")
_PEEKED = 20
# A larger file is taken for events, without being parsed as one document first.
_LARGEST_OTHER_FORMAT = 2**18


def draft_from_file(sample: str, request: Request, csv: CsvOptions) -> Draft:
    file = SourceFile(sample, DiskSources())
    if Path(file.path).is_file() and Path(file.path).stat().st_size < _LARGEST_OTHER_FORMAT:
        refuse_other_formats(file)
    if file.suffix in (".yml", ".yaml") and resembles_dbt_properties(file.root):
        return draft_from_dbt(file, request.name)
    if file.path.lower().endswith(_SCHEMA_SUFFIXES) or "#/" in sample:
        return _from_schema_file(sample, file, request)
    try:
        with open_events(sample, csv=csv) as events:
            return _from_contents(events, file, request)
    except UsageError:
        if not _is_json_schema(file):
            raise
    return _from_schema_file(sample, file, request)


def _from_contents(events: EventFile, file: SourceFile, request: Request) -> Draft:
    name = PurePath(events.name).name
    if events.table:
        return draft_from_csv(events.table, name, request.limit)
    if events.is_msgpack:
        records = islice(events.records, request.limit)
        return draft_from_events(_sampled(records, events.unit), name, wire_format=Format.MSGPACK)
    if events.container:
        text = msgspec.json.format(msgspec.json.encode(events.container.schema.definition)).decode() + "\n"
        return _from_text(Format.AVRO, text, f"the schema in {name}", request)
    # A schema is one object. With a stray line or two around it, it is a broken schema and not an event.
    first = list(islice(events.records, _PEEKED))
    objects = [record.value for record in first if record.value.lstrip().startswith(b"{")]
    schema_format = _schema_format(objects[0]) if len(objects) == 1 and len(first) < _PEEKED else None
    if schema_format is Format.JSON and Path(file.path).is_file():
        return _from_schema_file(file.path, file, request)
    if schema_format:
        return _from_text(schema_format, objects[0].decode() + "\n", name, request)
    return draft_from_events(_sampled(islice(chain(first, events.records), request.limit), events.unit), name)


def _sampled(records: Iterable[FileRecord], unit: str) -> Iterator[Sampled]:
    return (Sampled(f"{unit} {record.position}", record.value, None, record.damage) for record in records)


def _from_text(schema_format: Format, text: str, origin: str, request: Request) -> Draft:
    draft = SchemaTexts(schema_format, text, {}, request).draft(origin)
    if schema_format is Format.AVRO and draft.files:
        draft.notes.append("If producers use a Schema Registry, add 'framing: confluent'.")
    elif schema_format is Format.AVRO:
        draft.settings["framing"] = Framing.CONFLUENT
        draft.notes.append("This assumes a Schema Registry. Without one the gate needs the schema: give --output.")
    return draft


def _from_schema_file(sample: str, file: SourceFile, request: Request) -> Draft:
    schema_format = format_of(file)
    assert schema_format is not None
    is_whole_document = schema_format is Format.JSON and "#/" not in sample
    if is_whole_document and resembles_contract(file.root) and not is_surely_schema(file.root):
        message = "this is a contract already, or else neither events nor a schema"
        raise UsageError(Problem(Place(file.path), message, "Check a contract with 'validator lint'."))
    schema = read_schema(file, schema_format)
    path, mark, part = sample.partition("#") if file.fragment or "#/" in sample else (sample, "", "")
    if request.output is not None:
        path = os.path.relpath(path, Path(request.output).parent)
    draft = draft_over_file(schema, PurePath(path).name + mark + part, PurePath(path).as_posix() + mark + part, {})
    if request.output is None and not PurePath(path).is_absolute():
        draft.notes.append("The path under 'schema' is relative to this file.")
    return draft


def _is_json_schema(file: SourceFile) -> bool:
    """Recognises a schema that cannot be read as events, such as YAML. A pipe is not read a second time."""
    with suppress(ContractError):
        return Path(file.path).is_file() and is_surely_schema(file.root)
    return False


def _schema_format(value: bytes) -> Format | None:
    try:
        root = parse_nodes(value.decode(), "sample.json")
    except (UnicodeDecodeError, DocumentError):
        return None
    return Format.AVRO if _is_avro_record(root) else Format.JSON if is_surely_schema(root) else None


def _is_avro_record(root: Node) -> bool:
    if not isinstance(root, MapNode) or not root.entries.keys() >= {"type", "name", "fields"}:
        return False
    return isinstance(stated := root.entries["type"], ScalarNode) and stated.text == "record"
