"""The calls of Confluent's REST API that the product makes, to any registry that speaks it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import quote
from uuid import UUID

import msgspec

from validator.contract.model import Format
from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId
from validator.registry.schema_registry.cache import RegisteredSchema
from validator.registry.schema_registry.transport import (
    MAX_RESPONSE_BYTES,
    Forbidden,
    NotFound,
    Transport,
    registry_error,
)
from validator.settings.model import SchemaRegistrySettings

T = TypeVar("T")

MAX_REFERENCES = 500
MAX_ID = 2**31 - 1
_NO_SUCH_SUBJECT, _NO_SUCH_VERSION, _NO_SUCH_SCHEMA = 40401, 40402, 40403
# Registries differ in which of these they give. Apicurio can answer "no such subject" for an id, for example.
_ABSENT = (_NO_SUCH_SUBJECT, _NO_SUCH_VERSION, _NO_SUCH_SCHEMA)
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


class Entry(msgspec.Struct, rename="camel", omit_defaults=True):
    """A schema as the registry writes it, with its references not yet read."""

    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None
    rule_set: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    subject: str | None = None
    version: int | None = None
    id: int | None = None
    guid: UUID | None = None

    @property
    def content(self) -> "Entry":
        """What a registry derives the id from. Registering it under another subject gives the same id."""
        return Entry(self.schema, self.schema_type, self.references or None, self.rule_set, self.metadata)


class _SubjectAndVersion(msgspec.Struct):
    subject: str
    version: int


class SchemaRegistry:
    """A thread-safe client. What does not exist is None or empty, and any other failure is an `InfrastructureError`.

    A subject of the form `:.CONTEXT:NAME` is in that context, which has ids of its own.
    """

    def __init__(self, settings: SchemaRegistrySettings) -> None:
        self.transport = Transport(settings)

    def contexts(self) -> list[str]:
        """Returns the prefix of each context but the default one."""
        return [f":.{name}:" for it in self._get(list[str], "/contexts") or () if (name := it.strip(":."))]

    def subjects(self) -> list[str]:
        return self._get(list[str], "/subjects") or []

    def versions(self, subject: str, *, deleted: bool = False) -> list[int] | None:
        """Returns a subject's version numbers in order. With `deleted`, they include the soft-deleted ones."""
        found = self._get(list[int], f"/subjects/{_quoted(subject)}/versions{'?deleted=true' if deleted else ''}")
        return sorted(found) if found else None

    def version(self, subject: str, number: int | Literal["latest"] = "latest") -> SubjectVersion | None:
        """Returns one version of a subject with its references. A number finds a soft-deleted version too."""
        entry = self.entry_at(subject, number)
        if entry is None:
            return None
        rule_set = entry.rule_set or {}
        rules = tuple(self._convert(rule_set, _RuleSet).domain_rules or ())
        schema = self.with_references(entry, subject)
        return SubjectVersion(entry.version, schema, rules, entry.id, entry.guid, rule_set, entry.metadata or {})

    def entry_at(self, subject: str, number: int | Literal["latest"] = "latest") -> Entry | None:
        query = "" if number == "latest" else "?deleted=true"
        return self._get(Entry, f"/subjects/{_quoted(subject)}/versions/{number}{query}")

    def entry_of(self, schema_id: SchemaId, subject: str | None) -> Entry | None:
        """Returns the schema with this id in the context of `subject`, which need not hold it."""
        if isinstance(schema_id, int):
            # A record's framing can hold such an id, but a registry would reject the request and not deny the schema.
            if schema_id > MAX_ID:
                return None
            query = f"?subject={_quoted(subject)}" if subject else ""
            return self._get_in_context(Entry, f"/schemas/ids/{schema_id}{query}", subject)
        try:
            return self._get(Entry, f"/schemas/guids/{schema_id}")
        except NotFound:
            # An older registry has no route for GUIDs, and one stray record must not stop a stream for good. If the
            # registry answers properly for a numeric id, it is up and has never given out a GUID.
            self.entry_of(MAX_ID, None)
            return None

    def can_read(self, schema_id: SchemaId, subject: str | None) -> bool:
        """Whether the schema exists, and the credentials have the right to read it."""
        try:
            return self.entry_of(schema_id, subject) is not None
        except Forbidden:
            return False

    def versions_of(self, schema_id: int, subject: str) -> list[tuple[str, int]]:
        """Returns each subject and version with this id in the context of `subject`, even if soft-deleted."""
        context, path = context_of(subject), f"/schemas/ids/{schema_id}/versions?deleted=true"
        found = self._get_in_context(list[_SubjectAndVersion], path, subject)
        return [(in_context(it.subject, context), it.version) for it in found or ()]

    def with_references(self, entry: Entry, subject: str | None) -> RegisteredSchema:
        """Reads what a schema refers to. A reference is in its schema's context, unless it names another."""
        schema_format = _FORMATS.get(entry.schema_type or "AVRO")
        if schema_format is None:
            raise self.failure("gave a schema that is neither Avro, JSON Schema nor Protobuf.")
        texts: dict[str, str] = {}
        context = context_of(entry.subject) or context_of(subject)
        pending = [(it, context) for it in entry.references or ()]
        while pending:
            reference, context = pending.pop(0)
            if reference.name in texts:
                continue
            target = in_context(reference.subject, context)
            if (found := self.entry_at(target, reference.version)) is None:
                raise self.failure(f"lacks version {reference.version} of {target!r}, which a schema needs.")
            texts[reference.name] = found.schema
            pending += [(it, context_of(target)) for it in found.references or ()]
            if len(texts) > MAX_REFERENCES or sum(map(len, texts.values())) > MAX_RESPONSE_BYTES:
                limits = f"{MAX_REFERENCES} references or {MAX_RESPONSE_BYTES:,} characters in them"
                raise self.failure(f"gave a schema with more than {limits}.")
        return RegisteredSchema(schema_format, entry.schema, texts)

    def look_up(self, subject: str, entry: Entry) -> Entry | None:
        """Returns the version of `subject` that has this schema. Confluent's converters make the same request."""
        return self._request(Entry, "POST", f"/subjects/{_quoted(subject)}?deleted=true", entry.content)

    def register(self, subject: str, entry: Entry) -> None:
        self.transport.send("POST", f"/subjects/{_quoted(subject)}/versions", entry.content)

    def compatibility(self, subject: str, *, or_default: bool = True) -> str | None:
        """Returns the subject's compatibility level. If it has none, `or_default` gives the registry's default."""
        path = f"/config/{_quoted(subject)}{'?defaultToGlobal=true' if or_default else ''}"
        try:
            level = (self._get(dict[str, Any], path) or {}).get("compatibilityLevel")
        except NotFound:
            return None
        return level if isinstance(level, str) else None

    def set_compatibility(self, subject: str, level: str) -> None:
        self.transport.send("PUT", f"/config/{_quoted(subject)}", {"compatibility": level})

    def failure(self, what: str) -> InfrastructureError:
        return registry_error(self.transport.url, what)

    def _get_in_context(self, kind: type[T], path: str, subject: str | None) -> T | None:
        """Names the context in the path, since AxonOps takes it from nowhere else."""
        if not (name := context_of(subject).strip(":.")) or "/contexts/" in self.transport.url:
            return self._get(kind, path)
        try:
            return self._get(kind, f"/contexts/.{_quoted(name)}{path}")
        except NotFound:
            # A registry without such paths takes the context from the subject.
            return self._get(kind, path if "?subject=" in path else f"{path}&subject={_quoted(subject or '')}")

    def _get(self, kind: type[T], path: str) -> T | None:
        return self._request(kind, "GET", path)

    def _request(self, kind: type[T], method: str, path: str, body: object = None) -> T | None:
        try:
            answer = self.transport.send(method, path, body)
        except NotFound as error:
            if error.error_code in _ABSENT:
                return None
            raise
        # AxonOps writes an empty list as null.
        return self._convert([] if answer is None else answer, kind)

    def _convert(self, answer: object, kind: type[T]) -> T:
        try:
            return msgspec.convert(answer, kind)
        except msgspec.ValidationError:
            raise self.failure("gave an answer that is not a schema. Check the URL and any proxy.") from None


def context_of(subject: str | None) -> str:
    """Returns the prefix that names a subject's context, such as `:.staging:`, or "" if it has none."""
    match = re.match(r":\.[^:]*:", subject or "")
    return match[0] if match else ""


def in_context(subject: str, context: str) -> str:
    return subject if context_of(subject) else context + subject


def _quoted(name: str) -> str:
    return quote(name, safe=":", errors="replace")
