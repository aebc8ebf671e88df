"""The schemas that producers wrote their records with, which Confluent framing names by id."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable
from uuid import UUID

from validator.contract.model import Format
from validator.contract.schemas import SourceSchema

SchemaId = int | UUID


@dataclass(frozen=True)
class WriterSchema:
    format: Format
    # None if the schema does not compile, and then `fault` says why. It is also None for JSON, which needs no schema.
    source: SourceSchema | None
    fault: str = ""
    # For JSON, the logical types that Kafka Connect recorded in the schema, in the form that its JSON wrapper uses.
    connect_schema: dict[str, Any] | None = None


class WriterSchemas(Protocol):
    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        """Returns None only if the schema surely does not exist. Raises `InfrastructureError` if that is unknown."""


@runtime_checkable
class _SchemasBySubject(Protocol):
    def for_subject(self, subject: str) -> WriterSchemas: ...


def for_subject(schemas: WriterSchemas, subject: str) -> WriterSchemas:
    """Returns the schemas for the records of one subject. A registry needs it to find the context of their ids."""
    return schemas.for_subject(subject) if isinstance(schemas, _SchemasBySubject) else schemas


def parse_schema_id(text: str) -> SchemaId | None:
    """Parses a numeric id or a GUID. Returns None for other text."""
    if text.isascii() and text.isdigit() and len(text) <= 10:
        return int(text) if int(text) < 2**31 else None
    try:
        return UUID(text)
    except ValueError:
        return None
