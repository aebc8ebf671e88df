"""Chooses the version of a subject that validates a record, by the record's schema id."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from validator.contract.model import Contract, Format
from validator.contract.schemas import ProtobufSchema
from validator.contract.subject import Subject
from validator.formats import protobuf
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.framing import Framer, SchemaRef, id_header, last_header
from validator.formats.subject_schemas import SubjectSchemas
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.verdict import Code, Violation

T = TypeVar("T")

# Producers choose the bytes of a schema reference, and Protobuf's indexes can be written in many ways.
_MAX_REFERENCES = 10_000


class BySchemaId(Generic[T]):
    """Builds a checker for each subject version when a record first names it. Threads may share it."""

    def __init__(
        self,
        subject: Subject,
        options: ReadOptions,
        build: Callable[[Contract, ReadOptions], T],
        version: int | None = None,
    ) -> None:
        """With `version`, that one validates the records of every version."""
        self._subject = subject
        self._options = replace(options, schemas=SubjectSchemas(subject))
        self._build = build
        self._version = version
        # The versions of a subject can differ in format, so the id is read before any Protobuf indexes are.
        self._split_id = Framer(Format.JSON, options).split
        self._split_indexes = Framer(Format.PROTOBUF, options).split
        self._header, self._last_length = id_header(options), 0
        self._protobuf_ids: set[bytes] = set()
        self._by_reference: dict[bytes, T] = {}
        # For Protobuf indexes that can mean two messages: the function that chooses between them, given the event.
        self._ambiguous: dict[bytes, Callable[[bytes], T]] = {}
        self._built: dict[tuple[SchemaId, str | None], T | Violation] = {}

    def choose(self, value: bytes, headers: Headers | None) -> T:
        """Returns the record's checker. Raises `DecodeError` if its schema is not one of the subject's."""
        # No reference is the start of another, so a value that starts with a known one needs no parsing.
        is_prefixed = not headers or last_header(headers, self._header) is None
        if is_prefixed and (checker := self._by_reference.get(value[: self._last_length])) is not None:
            return checker
        reference, start = self._split_id(value, headers)
        if reference in self._protobuf_ids:
            reference, start = self._split_indexes(value, headers)
        if (checker := self._by_reference.get(reference)) is not None:
            self._last_length = len(reference)
            return checker
        if reference in self._ambiguous:
            return self._ambiguous[reference](value[start:])
        return self._look_up(value, headers)

    def _look_up(self, value: bytes, headers: Headers | None) -> T:
        if len(self._by_reference) + len(self._ambiguous) >= _MAX_REFERENCES:
            self._by_reference, self._ambiguous = {}, {}
        reference = self._split_id(value, headers)[0]
        schema_id = SchemaRef.parse(reference).schema_id
        writer = _usable(self._subject.writer(schema_id))
        if not isinstance(usual := writer.schema, ProtobufSchema):
            return self._by_reference.setdefault(reference, self._checker(schema_id, writer, None))

        def checker_of(message: ProtobufSchema) -> T:
            return self._checker(schema_id, writer, None if message.message == usual.message else message.message)

        self._protobuf_ids.add(reference)
        reference, start = self._split_indexes(value, headers)
        if (first := protobuf.message_at(usual, SchemaRef.parse(reference).indexes)) is None:
            raise DecodeError(Code.MALFORMED, f"expected the indexes of a message in schema {schema_id}, found others")
        if first.other_message is None:
            return self._by_reference.setdefault(reference, checker_of(first))
        one, other = protobuf.both_messages(first)

        def choose_message(body: bytes) -> T:
            return checker_of(other if protobuf.is_other_message(one, other, body) else one)

        return self._ambiguous.setdefault(reference, choose_message)(value[start:])

    def _checker(self, schema_id: SchemaId, writer: Contract, message: str | None) -> T:
        if (schema_id, message) not in self._built:
            found = self._subject.contract_for(writer, message, self._version)
            self._built[schema_id, message] = (
                found if isinstance(found, Violation) else self._build(found, self._options)
            )
        return _usable(self._built[schema_id, message])


def _usable(found: T | Violation) -> T:
    if isinstance(found, Violation):
        raise DecodeError(found.code, found.message)
    return found
