"""Drafts a contract from a schema. The draft names the schema's file, or lists all its fields if there is no file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Format
from validator.contract.schema_rules import label_of
from validator.contract.shape import Constraints, FieldType, Shape, dotted
from validator.errors import Place, Problem, UsageError
from validator.init.conditions import carry_conditions
from validator.init.draft import Draft, Request
from validator.init.inference import UNDECLARABLE
from validator.init.personal import with_pii_hints
from validator.loaders.native.constraints import contradictions
from validator.loaders.schema_files import SchemaFile, contract_of, read_schema
from validator.loaders.sources import MemorySources, SourceFile
from validator.loaders.subjects.metadata import owner_of, tagged_shape
from validator.registry.schema_registry.client import RegistryRule
from validator.validation.schema_rules import graph_of, may_have_rules

_SUFFIXES = {Format.JSON: ".schema.json", Format.AVRO: ".avsc", Format.PROTOBUF: ".proto"}
_PATHS_NAMED = 10
# A contract's YAML nests twice as deep as its fields, and has a limit.
_MAX_LEVELS = 24


def draft_over_file(schema: SchemaFile, origin: str, path: str, refs: Mapping[str, str]) -> Draft:
    """Names the file, and lists the top-level fields for the user to describe, plus nested ones that may be PII."""
    hinted = with_pii_hints(schema.shape)
    fields = {name: _outline(field) for name, field in _declarable(hinted).items()}
    draft = Draft(origin, Shape(FieldType.OBJECT, fields=fields), _description(schema.shape) | {"schema": path})
    if refs:
        draft.settings["refs"] = dict(refs)
    if isinstance(schema.source, JsonSchema) and schema.source.draft_inferred:
        draft.settings["draft"] = schema.source.draft
    draft.notes += ["The schema validates each event; 'fields' and 'rules' add to it. Each 'pii' is a guess."]
    draft.notes += schema.unenforced
    return draft


def _draft_field_list(schema: SchemaFile, origin: str) -> Draft:
    hint = "Give --output, and the schema itself is saved beside the contract."
    if schema.shape.type not in (FieldType.OBJECT, FieldType.ANY) or not _declarable(schema.shape):
        raise UsageError(Problem(Place(origin), "the schema has no fields that could be listed", hint))
    shape = _as_fields(replace(with_pii_hints(schema.shape), type=FieldType.OBJECT), 0)
    draft = Draft(origin, shape, _description(schema.shape))
    if schema.format is not Format.JSON:
        draft.settings["format"] = schema.format
    every = [((), schema.shape), *schema.shape.walk()]
    partial = [dotted(path) or "the event" for path, it in every if it.opaque or (it.fields and it.element)]
    if partial:
        draft.notes.append(f"The schema says more than fields can about {_some_of(partial)}. {hint}")
    if rules := _rules_in(schema):
        draft.notes.append(f"The schema's own rules are not carried over: {_some_of(rules)}. {hint}")
    draft.notes += ["Each 'pii' is a guess.", *schema.unenforced]
    return draft


def _rules_in(schema: SchemaFile) -> list[str]:
    """Names the inline rules and protovalidate annotations, which run only if a contract has the schema itself."""
    rules = graph_of(schema.source).rules() if may_have_rules(schema.source) else ()
    return list(dict.fromkeys(label_of(rule.name, path) for path, rule in rules))


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _PATHS_NAMED} more" if len(names) > _PATHS_NAMED else ""
    return ", ".join(names[:_PATHS_NAMED]) + more


class SchemaTexts:
    """A schema that has no file yet, and those that it refers to."""

    def __init__(self, schema_format: Format, text: str, references: Mapping[str, str], request: Request) -> None:
        suffix = _SUFFIXES[schema_format]
        self._format = schema_format
        self._can_save = request.output is not None
        # The files are named after the contract's file, so that each version has its own.
        stem = _file_name(PurePath(request.output).stem if request.output else request.name)
        self._path = stem + suffix
        self._refs = {
            name: f"{stem}.refs/{number}-{_file_name(name.removesuffix(suffix))}{suffix}"
            for number, name in enumerate(references, 1)
        }
        self._files = {self._path: text, **{self._refs[name]: held for name, held in references.items()}}

    def draft(
        self,
        origin: str,
        message: str | None = None,
        conditions: Iterable[RegistryRule] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Draft:
        """`message` chooses a message of a Protobuf schema. `metadata` is that of a subject's version."""
        sources = MemorySources({path: text.encode() for path, text in self._files.items()})
        schema = read_schema(SourceFile(self._path, sources, self._refs, fragment=message), self._format)
        if metadata is not None:
            schema = replace(schema, shape=tagged_shape(contract_of(schema, origin, None, Place(origin)), metadata))
        if self._can_save:
            draft = draft_over_file(schema, origin, self._path + (f"#{message}" if message else ""), self._refs)
            draft.files = self._files
        else:
            draft = _draft_field_list(schema, origin)
        if owner := owner_of(metadata or {}):
            draft.settings = {"owner": {key: text for key, text in vars(owner).items() if text}, **draft.settings}
        carry_conditions(conditions, schema.shape if self._can_save else draft.shape, draft)
        return draft


def _file_name(name: str) -> str:
    """Makes a safe file name, since a reference's name can be any text."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[-60:].lstrip(".") or "schema"


def _description(shape: Shape) -> dict[str, str | dict[str, str]]:
    return {"description": " ".join(shape.description.split())} if shape.description else {}


def _declarable(shape: Shape) -> dict[str, Shape]:
    is_record = shape.type is FieldType.OBJECT or shape.type is FieldType.ANY
    return {name: field for name, field in shape.fields.items() if is_record and name not in UNDECLARABLE}


def _outline(shape: Shape, level: int = 0) -> Shape:
    def leads_to_pii(child: Shape) -> bool:
        return level < _MAX_LEVELS and (bool(child.pii) or any(below.pii for _, below in child.walk()))

    fields = {name: _outline(field, level + 1) for name, field in _declarable(shape).items() if leads_to_pii(field)}
    element = _outline(shape.element, level + 1) if shape.element and leads_to_pii(shape.element) else None
    return Shape(shape.type, pii=shape.pii, fields=fields, element=element)


def _as_fields(shape: Shape, level: int) -> Shape:
    """Drops the parts of a shape that a contract's field list cannot hold."""
    if level > _MAX_LEVELS:
        return Shape(FieldType.ANY, required=shape.required, nullable=shape.nullable)
    return replace(
        shape,
        constraints=Constraints() if contradictions(shape.constraints, shape.type) else shape.constraints,
        description=shape.description and " ".join(shape.description.split()),
        fields={name: _as_fields(field, level + 1) for name, field in _declarable(shape).items()},
        element=shape.element and _as_fields(shape.element, level + 1),
    )
