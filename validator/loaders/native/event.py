"""Reads the keys that together describe the event: `schema`, `fields`, `primary_key` and `format`."""

from dataclasses import dataclass, replace

from validator.contract.json_schema import Draft
from validator.contract.model import Contract, Format, Framing
from validator.contract.shape import EACH, AdditionalFields, FieldType, Shape
from validator.errors import ContractError
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.json_schema.drafts import draft_named
from validator.loaders.native import values
from validator.loaders.native.constraints import CONTAINER_TYPES
from validator.loaders.native.field_types import UNKNOWN, path_in
from validator.loaders.native.fields import Position, read_fields, successor_problems
from validator.loaders.native.section import Section
from validator.loaders.native.values import InvalidValue, quoted
from validator.loaders.overlay import beyond, overlay, with_required
from validator.loaders.protobuf.presence import ineffective_presence_checks
from validator.loaders.schema_files import SUFFIXES, SchemaFile, format_of, read_schema
from validator.loaders.sources import SourceFile, UnreadableFile, beside


@dataclass(frozen=True)
class EventDefinition:
    format: Format
    schema: SchemaFile | None
    shape: Shape
    declared: Shape | None
    primary_key: tuple[str, ...]
    # The contract's `fields` as written, even where they repeat the source schema.
    written: Shape

    def unenforced(self, contract: Contract) -> tuple[str, ...]:
        sentences = self.schema.unenforced if self.schema else ()
        if self.format is not Format.PROTOBUF:
            return sentences
        message = self.schema.message if self.schema else None
        return (*sentences, *map(str, ineffective_presence_checks(message, self.written, contract)))


def read_event(contract: Section, file: SourceFile, registered: SchemaFile | None) -> EventDefinition:
    """`registered` is the schema of the subject that `schema` names, if it names one."""
    stated_format = contract.read("format")
    schema = base = None
    fields_key = "fields"
    if isinstance(contract.node("schema"), ListNode):
        if "fields" in contract:
            contract.report("schema", "both 'fields' and 'schema' list fields", "Keep one list, under 'fields'.")
        else:
            fields_key = "schema"
    elif registered is not None:
        schema, base = registered, registered.shape
        _check_over_subject(contract, registered, stated_format)
    elif contract.mentions("schema"):
        schema = _read_schema(contract, file, stated_format)
        base = schema.shape if schema else UNKNOWN
    if base is None:
        for key in filter(contract.mentions, ("refs", "draft")):
            contract.report(key, f"'{key}' is about a schema file, and 'schema' names none", "Remove it.")

    own = written = _read_own_shape(contract, fields_key, base)
    if schema is not None:
        own = beyond(base, own, own.additional_fields)
    shape = _merged(base, own)
    primary_key = _read_primary_key(contract, shape)
    for path in shape.paths.keys() & primary_key:
        if shape.at(shape.paths[path]) is not UNKNOWN:
            own = with_required(own, shape.paths[path])
    shape = _merged(base, own)
    contract.problems.extend(successor_problems(shape))

    if schema is None:
        return EventDefinition(stated_format or Format.JSON, None, shape, shape, primary_key, written)
    adds_constraints = bool(own.fields or own.element)
    wire_format = stated_format if stated_format and stated_format.schema_format is schema.format else schema.format
    return EventDefinition(wire_format, schema, shape, own if adds_constraints else None, primary_key, written)


def _merged(base: Shape | None, own: Shape) -> Shape:
    if base is UNKNOWN or own is UNKNOWN:
        return base or UNKNOWN
    return overlay(base, own)


def _read_schema(contract: Section, file: SourceFile, stated_format: Format | None) -> SchemaFile | None:
    reference = contract.get("schema", _schema_path)
    if reference is None:
        return None
    refs = {name: beside(file.path, path) for name, path in (contract.get("refs", _refs) or {}).items()}
    draft = contract.get("draft", _draft)
    target = replace(file.beside(reference), refs={**(file.refs or {}), **refs}, draft=draft or file.draft)
    schema_format = format_of(target, stated_format)
    if schema_format is None:
        suffixes = ", ".join(SUFFIXES)
        message = f"'schema' is {quoted(reference)}, which is no known kind of schema file"
        contract.report("schema", message, f"Name a file that ends in {suffixes}, or list the fields under 'fields'.")
        return None
    if stated_format and stated_format.schema_format is not schema_format:
        message = f"'format' is {stated_format}, but the schema is for {schema_format}"
        contract.report("format", message, "Remove 'format': the schema implies it.")
    if draft and schema_format is not Format.JSON:
        contract.report("draft", f"'draft' is for a JSON Schema, but the schema is for {schema_format}", "Remove it.")
    try:
        return read_schema(target, schema_format)
    except ContractError as error:
        for problem in error.problems:
            if isinstance(error, UnreadableFile) and problem.place and problem.place.file == target.path:
                contract.report("schema", f"schema {target.path}: {problem.message}", problem.hint)
            else:
                contract.problems.append(problem)
        return None


def _check_over_subject(contract: Section, schema: SchemaFile, stated_format: Format | None) -> None:
    if stated_format not in (None, schema.format):
        message = f"'format' is {stated_format}, but the subject is for {schema.format}"
        contract.report("format", message, "Remove 'format': the subject implies it.")
    if contract.read("framing") is Framing.NONE:
        message = "'framing' is none, but a subject's records name their version by a schema id"
        contract.report("framing", message, "Remove 'framing', or save the schema with `validator init subject:NAME`.")
    for key in filter(contract.mentions, ("refs", "draft")):
        contract.report(key, f"'{key}' is about a schema file, and 'schema' names a subject", "Remove it.")


def _schema_path(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise values.expected("a path or a list of fields", node, "Put the schema in a file, and give its path.")
    if "://" in node.text:
        raise InvalidValue("is a web address, and nothing is ever fetched", "Save the file, and give its path.")
    return values.label(node)


def _refs(node: Node) -> dict[str, str]:
    if not isinstance(node, MapNode) or not all(isinstance(path, ScalarNode) for path in node.entries.values()):
        hint = "Write it like {'https://example.com/schemas/': schemas/}."
        raise InvalidValue("must map each address to a file or a folder", hint)
    return {name: _schema_path(path) for name, path in node.entries.items()}


def _draft(node: Node) -> Draft:
    if draft := draft_named(values.text(node)):
        return draft
    raise values.expected("a JSON Schema draft", node, f"Use one of: {', '.join(Draft)}.")


def _read_own_shape(contract: Section, fields_key: str, base: Shape | None) -> Shape:
    additional = contract.read("additional_fields") or AdditionalFields.ALLOW
    may_be_object = (
        base is None or base.type is FieldType.OBJECT or (base.type is FieldType.ANY and fields_key in contract)
    )
    if base is not None and not may_be_object:
        if fields_key in contract:
            message = f"the schema's events are of type {base.type}, and so have no fields"
            contract.report(fields_key, message, "Remove 'fields'.")
        return Shape(FieldType.ANY, nullable=True, additional_fields=additional)
    fields = read_fields(contract, fields_key, Position((), base, additional))
    if fields is None:
        return UNKNOWN
    nullable = base is not None and base.nullable
    return Shape(FieldType.OBJECT, nullable=nullable, fields=fields, additional_fields=additional, place=contract.place)


def _read_primary_key(contract: Section, shape: Shape) -> tuple[str, ...]:
    read_path = path_in(shape)
    seen: set[str] = set()

    def read(node: Node) -> str:
        path = read_path(node)
        steps = shape.paths.get(path, ())
        if EACH in steps or (steps and (field := shape.at(steps)) and field.type in CONTAINER_TYPES):
            raise InvalidValue(
                f"is {quoted(path)}, which is not one value", "Name fields that hold one value an event."
            )
        if path in seen:
            raise InvalidValue(f"repeats {quoted(path)}", "List it once.")
        seen.add(path)
        return path

    return tuple(contract.read("primary_key", read))
