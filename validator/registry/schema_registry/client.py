"""Reads schemas from any registry that speaks Confluent's REST API. It never writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import quote
from uuid import UUID

import msgspec

from validator.contract.model import Format
from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId, WriterSchema
from validator.registry.schema_registry.cache import RegisteredSchema, SchemaCache
from validator.registry.schema_registry.transport import MAX_RESPONSE_BYTES, NotFound, Transport, registry_error
from validator.settings.model import SchemaRegistrySettings

T = TypeVar("T")

MAX_REFERENCES = 500
_NO_SUCH_SUBJECT, _NO_SUCH_VERSION, _NO_SUCH_SCHEMA = 40401, 40402, 40403
_FORMATS = {"AVRO": Format.AVRO, "JSON": Format.JSON, "PROTOBUF": Format.PROTOBUF}


class RegistryRule(msgspec.Struct, frozen=True, rename="camel"):
    """One rule of a `ruleSet`. A CEL condition has kind CONDITION and type CEL."""

    name: str | None = None
    doc: str | None = None
    kind: str | None = None
    type: str | None = None
    expr: str | None = None
    on_failure: str | None = None
    disabled: bool | None = None


@dataclass(frozen=True)
class SubjectVersion:
    version: int | None
    schema: RegisteredSchema
    # The `domainRules` of its `ruleSet`.
    rules: tuple[RegistryRule, ...]
    id: int | None
    # Only newer versions of Confluent's own registry give one.
    guid: UUID | None
    # The `ruleSet` and the `metadata` as the registry gave them, or empty.
    rule_set: Mapping[str, Any]
    metadata: Mapping[str, Any]


class _Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class _RuleSet(msgspec.Struct, rename="camel"):
    domain_rules: list[RegistryRule] | None = None


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None
    version: int | None = None
    id: int | None = None
    guid: UUID | None = None
    rule_set: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


class _SubjectAndVersion(msgspec.Struct):
    subject: str
    version: int


class SchemaRegistry:
    """A thread-safe client. It raises `InfrastructureError` for any answer but a schema or "no such schema"."""

    def __init__(self, settings: SchemaRegistrySettings) -> None:
        self._transport = Transport(settings)
        self._cache = SchemaCache(self._fetch)

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        # A record's framing can hold such an id, but a registry would reject the request and not say "no such schema".
        if isinstance(schema_id, int) and not 0 <= schema_id < 2**31:
            return None
        return self._cache.get(schema_id)

    def versions(self, subject: str, *, deleted: bool = False) -> list[int] | None:
        """Returns a subject's version numbers in order, or None if there is none. `deleted` adds soft-deleted ones."""
        found = self._get(list[int], _versions_of(subject) + ("?deleted=true" if deleted else ""), _NO_SUCH_SUBJECT)
        return sorted(found) if found else None

    def version(self, subject: str, number: int | Literal["latest"] = "latest") -> SubjectVersion | None:
        """Returns one version of a subject, or None if there is none. A number finds a soft-deleted version too."""
        path = f"{_versions_of(subject)}/{number}{'' if number == 'latest' else '?deleted=true'}"
        entry = self._entry(path, _NO_SUCH_SUBJECT, _NO_SUCH_VERSION)
        if entry is None:
            return None
        rule_set = entry.rule_set or {}
        rules = tuple(self._convert(rule_set, _RuleSet).domain_rules or ())
        schema = self._with_references(entry)
        return SubjectVersion(entry.version, schema, rules, entry.id, entry.guid, rule_set, entry.metadata or {})

    def compatibility(self, subject: str) -> str | None:
        """Returns the subject's compatibility level, else the registry's default, or None if it gives neither."""
        try:
            config = self._get(
                dict[str, Any], f"/config/{quote(subject, safe=':', errors='replace')}?defaultToGlobal=true"
            )
        except NotFound:
            return None
        level = (config or {}).get("compatibilityLevel")
        return level if isinstance(level, str) else None

    def latest(self, subject: str) -> SubjectVersion | None:
        return self.version(subject)

    def versions_of(self, schema_id: int, subject: str) -> list[tuple[str, int]]:
        """Returns each subject and version that has this id, even if soft-deleted. `subject` gives the context."""
        path = f"/schemas/ids/{schema_id}/versions?deleted=true"
        found = self._get(list[_SubjectAndVersion], path, _NO_SUCH_SCHEMA, _NO_SUCH_SUBJECT)
        return [(it.subject, it.version) for it in found or ()]

    def _fetch(self, schema_id: SchemaId) -> RegisteredSchema | None:
        try:
            entry = self._entry(
                f"/schemas/{'ids' if isinstance(schema_id, int) else 'guids'}/{schema_id}", _NO_SUCH_SCHEMA
            )
        except NotFound:
            if isinstance(schema_id, int):
                raise
            # An older registry has no route for GUIDs, and one stray record must not stop a stream for good. If the
            # registry answers properly for a numeric id, it is up and has never given out a GUID.
            self._entry(f"/schemas/ids/{2**31 - 1}", _NO_SUCH_SCHEMA)
            return None
        return None if entry is None else self._with_references(entry)

    def _with_references(self, entry: _Entry) -> RegisteredSchema:
        schema_format = _FORMATS.get(entry.schema_type or "AVRO")
        if schema_format is None:
            raise self._failure("gave a schema that is neither Avro, JSON Schema nor Protobuf.")
        texts: dict[str, str] = {}
        pending = list(entry.references or ())
        while pending:
            reference = pending.pop(0)
            if reference.name in texts:
                continue
            # A schema may outlive the soft deletion of what it refers to.
            path = f"{_versions_of(reference.subject)}/{reference.version}?deleted=true"
            found = self._entry(path, _NO_SUCH_SUBJECT, _NO_SUCH_VERSION)
            if found is None:
                raise self._failure(
                    f"lacks version {reference.version} of {reference.subject!r}, which a schema needs."
                )
            texts[reference.name] = found.schema
            pending += found.references or ()
            if len(texts) > MAX_REFERENCES or sum(map(len, texts.values())) > MAX_RESPONSE_BYTES:
                limits = f"{MAX_REFERENCES} references or {MAX_RESPONSE_BYTES:,} characters in them"
                raise self._failure(f"gave a schema with more than {limits}.")
        return RegisteredSchema(schema_format, entry.schema, texts)

    def _entry(self, path: str, *absent: int) -> _Entry | None:
        return self._get(_Entry, path, *absent)

    def _get(self, kind: type[T], path: str, *absent: int) -> T | None:
        """Returns None for a 404 with one of the `absent` error codes."""
        try:
            answer = self._transport.get(path)
        except NotFound as error:
            if error.error_code in absent:
                return None
            raise
        # AxonOps writes an empty list as null.
        return self._convert([] if answer is None else answer, kind)

    def _convert(self, answer: object, kind: type[T]) -> T:
        try:
            return msgspec.convert(answer, kind)
        except msgspec.ValidationError:
            raise self._failure("gave an answer that is not a schema. Check the URL and any proxy.") from None

    def _failure(self, what: str) -> InfrastructureError:
        return registry_error(self._transport.url, what)


def _versions_of(subject: str) -> str:
    return f"/subjects/{quote(subject, safe=':', errors='replace')}/versions"
