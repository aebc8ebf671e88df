"""One version of a subject: its schema, and what its metadata and rules add to a contract."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any
from uuid import UUID

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import Shape
from validator.contract.subject import SubjectName
from validator.errors import ContractError, Place
from validator.formats import protobuf
from validator.formats.envelopes.connect_schemas import of_json_schema
from validator.formats.envelopes.debezium import ROW_FIELD
from validator.loaders.schema_files import SchemaFile, contract_of, read_schema
from validator.loaders.sources import MemorySources, SourceFile
from validator.loaders.subject_rules import with_subject_rules
from validator.loaders.subjects.debezium import is_change, metadata_of_row, read_row
from validator.loaders.subjects.metadata import owner_of, tagged_shape


@dataclass(frozen=True, eq=False)
class RegisteredVersion:
    subject: str
    number: int
    # Its numeric id, and its GUID if the registry gives one.
    ids: frozenset[int | UUID]
    format: Format
    text: str
    # The text of each schema that it refers to, directly or not, by the name under which that is imported.
    references: Mapping[str, str]
    # The `ruleSet` and the `metadata`, as the registry gave them.
    rule_set: Mapping[str, Any]
    metadata: Mapping[str, Any]
    _schemas: dict[tuple[str | None, bool], SchemaFile | ContractError] = field(default_factory=dict, repr=False)

    @property
    def label(self) -> str:
        """What messages call it, in place of a file's path."""
        return str(SubjectName(self.subject, self.number))

    @property
    def reference_paths(self) -> dict[str, str]:
        """Gives each reference a made-up path, since its name can be any text, such as a URL."""
        return {name: f"{self.label}/{at}/{PurePath(name).name}" for at, name in enumerate(self.references, 1)}

    @property
    def files(self) -> dict[str, bytes]:
        texts = {path: self.references[name] for name, path in self.reference_paths.items()}
        return {path: text.encode(errors="replace") for path, text in {self.label: self.text, **texts}.items()}

    def schema(self, message: str | None = None, *, of_row: bool = False) -> SchemaFile:
        """Reads the schema, once for each Protobuf message. Raises `ContractError` if it cannot be used.

        With `of_row`, the schema is that of a Debezium change event, and this returns the row's.
        """
        if (message, of_row) not in self._schemas:
            file = SourceFile(self.label, MemorySources(self.files, is_history=True), self.reference_paths)
            try:
                schema = read_row(self.schema(message), file) if of_row else self._read(file, message)
                self._schemas[message, of_row] = schema
            except ContractError as error:
                self._schemas[message, of_row] = error
        if isinstance(found := self._schemas[message, of_row], ContractError):
            raise ContractError(*found.problems)
        return found

    def _read(self, file: SourceFile, message: str | None) -> SchemaFile:
        schema = read_schema(replace(file, fragment=message), self.format)
        if message is None and isinstance(schema.source, ProtobufSchema):
            # Each record is read as its own message, so the loader's remark about its guess does not apply.
            return self.schema(schema.source.message)
        if isinstance(schema.source, JsonSchema):
            return replace(schema, source=replace(schema.source, connect_schema=self._connect_schema))
        return schema

    @cached_property
    def _connect_schema(self) -> dict[str, Any] | None:
        return of_json_schema(self.text) if self.format is Format.JSON else None

    @cached_property
    def shapes(self) -> list[Shape]:
        """The shapes of its events with their PII tags: one for each Protobuf message, and one for Debezium's row."""
        try:
            source = self.schema().source
            messages = protobuf.message_names(source) if isinstance(source, ProtobufSchema) else [None]
            shapes = [self.applied_to(self.contract(self.schema(message))).shape for message in messages]
        except ContractError:
            return []
        return shapes + [shape.fields[ROW_FIELD] for shape in shapes if is_change(shape)]

    def contract(self, schema: SchemaFile) -> Contract:
        """Makes this version's contract from its schema alone."""
        return contract_of(schema, self.subject, str(self.number), Place(self.label))

    def applied_to(self, contract: Contract) -> Contract:
        """Adds the framing, owner, PII tags and rules to a contract that has this version's schema."""
        shape = tagged_shape(contract, self.metadata)
        described = replace(
            contract, shape=shape, framing=Framing.CONFLUENT, owner=contract.owner or owner_of(self.metadata)
        )
        # JsonSchemaConverter writes a decimal in base64 where its schema says number. The envelope reads that.
        if self._connect_schema and contract.envelope is Envelope.NONE:
            described = replace(described, envelope=Envelope.CONNECT)
        return with_subject_rules(described, self.rule_set, self.metadata)

    def applied_to_row(self, row: Contract, message: str | None) -> Contract:
        """Works like `applied_to`, for a contract that has the schema of the row in this version's change events."""
        change = self.applied_to(self.contract(self.schema(message)))
        of_row = replace(self, metadata=metadata_of_row(change, row, self.metadata))
        return of_row.applied_to(replace(row, envelope=Envelope.DEBEZIUM, whole_change=change))
