"""Reads schemas from any registry that speaks Confluent's REST API. It never writes."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec

from validator.contract.model import Format
from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId, WriterSchema
from validator.registry.schema_registry.cache import RegisteredSchema, SchemaCache
from validator.registry.schema_registry.transport import MAX_RESPONSE_BYTES, NotFound, Transport, registry_error
from validator.settings.model import SchemaRegistrySettings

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
    rule_set: _RuleSet | None = None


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

    def latest(self, subject: str) -> SubjectVersion | None:
        entry = self._entry(f"{_versions_of(subject)}/latest", _NO_SUCH_SUBJECT, _NO_SUCH_VERSION)
        if entry is None:
            return None
        rules = entry.rule_set.domain_rules if entry.rule_set else None
        return SubjectVersion(entry.version, self._with_references(entry), tuple(rules or ()))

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
        try:
            answer: dict[str, Any] = self._transport.get(path)
            return msgspec.convert(answer, _Entry)
        except NotFound as error:
            if error.error_code in absent:
                return None
            raise
        except msgspec.ValidationError:
            raise self._failure("gave an answer that is not a schema. Check the URL and any proxy.") from None

    def _failure(self, what: str) -> InfrastructureError:
        return registry_error(self._transport.url, what)


def _versions_of(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='', errors='replace')}/versions"
