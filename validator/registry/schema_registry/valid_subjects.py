"""Keeps a valid topic's subjects in step with the source's, so that Connect sinks can read the valid topic.

Confluent's converters look each schema up under the subject of the topic that they read, and a producer registers it
only under the source's.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId
from validator.registry.schema_registry.client import Entry, context_of
from validator.registry.schema_registry.lookups import RegistrySchemas
from validator.registry.schema_registry.transport import Forbidden, Incompatible, NotFound, Unprocessable

# The most earlier versions that are registered along with one schema.
MAX_EARLIER_VERSIONS = 25
# After this long, what was found not to exist is looked for again.
_ABSENT_SECONDS = 60.0
_WHY_REFUSED = {
    Forbidden: "Give these credentials the right to read and write that subject, or register the schema yourself.",
    Incompatible: "Give that subject the compatibility level of the source's subject.",
    Unprocessable: "The registry may be read-only. Register the schema yourself, or leave out --create-topics.",
}


class ValidSubject:
    """The subject of one valid topic's keys or values. It is for one thread."""

    def __init__(
        self,
        schemas: RegistrySchemas,
        source: str,
        valid: str,
        *,
        is_key: bool,
        report_missing: Callable[[str], None] | None,
    ) -> None:
        """`source` may start with a context. With `report_missing` nothing is registered, only reported."""
        self._schemas, self._registry = schemas, schemas.registry
        self._source, self._valid = source, valid
        self._suffix = "-key" if is_key else "-value"
        self._report_missing = report_missing
        self._done: set[SchemaId] = set()
        self._absent_until = 0.0

    def check_latest(self) -> None:
        """Reports it if the valid topic's subject lacks the latest schema of the source's."""
        latest = self._registry.entry_at(self._schemas.qualified(self._source + self._suffix))
        if latest is not None and latest.id is not None:
            self.ensure(latest.id)

    def source_has_subject(self) -> bool:
        """Whether the source has such a subject. If it has none for keys, they only look like framed ones."""
        if self._done:
            return True
        if time.monotonic() >= self._absent_until:
            # The check is put off first, so that an outage does not hold a stream whose keys were plain a moment ago.
            if self._absent_until:
                self._absent_until = time.monotonic() + _ABSENT_SECONDS
            with suppress(Forbidden):
                if self._registry.versions(self._schemas.qualified(self._source + self._suffix)):
                    self._absent_until = 0.0
                    return True
            self._absent_until = time.monotonic() + _ABSENT_SECONDS
        return False

    def look_again(self) -> None:
        self._absent_until = 0.0

    def ensure(self, schema_id: SchemaId) -> bool:
        """Registers or reports a schema that the subject lacks. Returns False if the registry has no such schema."""
        if schema_id in self._done:
            return True
        entry = self._schemas.entry(self._source + self._suffix, schema_id)
        if entry is None:
            return False
        for source, valid in self._subjects(schema_id):
            try:
                self._ensure_in(source, valid, schema_id, entry)
            except (Forbidden, Incompatible, Unprocessable) as refusal:
                if self._report_missing is None:
                    cause = str(refusal).partition("). ")[0].rstrip(").")
                    message = f"cannot register schema {schema_id} under subject '{valid}': {cause})."
                    raise InfrastructureError(f"{message} {_WHY_REFUSED[type(refusal)]}") from None
                self._report_missing(f"Subject '{valid}' cannot be read. {self._advice(source, schema_id)}")
        self._done.add(schema_id)
        return True

    def _subjects(self, schema_id: SchemaId) -> list[tuple[str, str]]:
        """Returns each subject under which a sink would find the schema for the source, with its valid counterpart."""
        own = self._schemas.qualified(self._source + self._suffix)
        source, valid = own.removesuffix(self._suffix), context_of(own) + self._valid
        names = None
        # Listing an id's subjects can need a right of its own, and old registries cannot do it.
        with suppress(Forbidden, NotFound):
            names = dict(self._registry.versions_of(schema_id, own)) if isinstance(schema_id, int) else None
        if names is None or own in names:
            return [(own, valid + self._suffix)]
        # TopicRecordNameStrategy names a subject TOPIC-RECORD, and a record's name has no hyphen.
        records = [it.removeprefix(f"{source}-") for it in names if it.startswith(f"{source}-")]
        if records := [it for it in records if "-" not in it and it not in ("key", "value")]:
            return [(f"{source}-{it}", f"{valid}-{it}") for it in records]
        # A repair can bring a schema from any subject. RecordNameStrategy needs nothing, as it leaves the topic out.
        with suppress(Forbidden):
            if any(it.endswith(self._suffix) for it in names) or self._registry.versions(own):
                return [(own, valid + self._suffix)]
        return []

    def _ensure_in(self, source: str, valid: str, schema_id: SchemaId, entry: Entry) -> None:
        registry = self._registry
        if registry.look_up(valid, entry):
            return
        if self._report_missing is not None:
            self._report_missing(f"Subject '{valid}' lacks schema {schema_id}. {self._advice(source, schema_id)}")
            return
        is_new = not registry.versions(valid)
        earlier = []
        with suppress(Forbidden):
            if (found := registry.look_up(source, entry)) and found.version:
                # Some registries give the rules and the metadata only with a subject's version, and not with an id.
                entry = registry.entry_at(source, found.version) or entry
                earlier = self._earlier_versions(source, None if is_new else valid, found.version)
        if is_new:
            registry.register(valid, [*earlier, entry][0])
            self._copy_compatibility(source, valid)
        for version in earlier:
            # A subject that others wrote to may refuse an old version, which no record here has needed so far.
            with suppress(Incompatible):
                registry.register(valid, version)
        registry.register(valid, entry)

    def _earlier_versions(self, source: str, valid: str | None, number: int) -> list[Entry]:
        """Returns the source's versions before `number` that follow the newest one in the valid topic's subject.

        Records of old and new versions arrive in any order, but a subject accepts them only in the order of their
        changes, and its latest version should stay the newest. `valid` is None if that subject does not exist yet.
        """
        missing: list[Entry] = []
        earlier = [it for it in self._registry.versions(source) or () if it < number]
        for version in reversed(earlier[-MAX_EARLIER_VERSIONS:]):
            if (entry := self._registry.entry_at(source, version)) is not None:
                if valid and self._registry.look_up(valid, entry):
                    break
                missing.insert(0, entry)
        return missing

    def _copy_compatibility(self, source: str, valid: str) -> None:
        """Gives a new subject the source's level, so that it accepts the same changes. A level that it has stays."""
        with suppress(Forbidden):
            level = self._registry.compatibility(source, or_default=False)
            if level and not self._registry.compatibility(valid, or_default=False):
                self._registry.set_compatibility(valid, level)

    def _advice(self, source: str, schema_id: SchemaId) -> str:
        return (
            f"Connect sinks of topic '{self._valid}' look for it there. Give --create-topics, or register schema "
            f"{schema_id} under that subject as it is under '{source}'."
        )
