"""Finds writers' schemas among the versions of one Schema Registry subject."""

from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract
from validator.contract.subject import Subject
from validator.formats.writer_schemas import SchemaId, WriterSchema, WriterSchemas


class SubjectSchemas:
    """The `WriterSchemas` of a subject. They come from the subject itself, so they are always of the right context."""

    def __init__(self, subject: Subject, others: WriterSchemas | None = None) -> None:
        """`others` is asked for the ids of other subjects, so that a quarantined record can be shown and repaired."""
        self._subject = subject
        self._others = others

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        writer = self._subject.writer(schema_id)
        if isinstance(writer, Contract):
            if isinstance(writer.schema, JsonSchema):
                return WriterSchema(writer.format, None, connect_schema=writer.schema.connect_schema)
            return WriterSchema(writer.format, writer.schema)
        return self._others.get(schema_id) if self._others else None
