"""Finds a writer's schema by its id, and decides when a registry's "no such schema" can be believed.

Believing it too soon would quarantine good records, and never believing it would let one bad record stop a partition.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from validator.clock import last_read
from validator.formats.writer_schemas import SchemaId, WriterSchema, WriterSchemas
from validator.registry.schema_registry.cache import RegisteredSchema, SchemaCache
from validator.registry.schema_registry.client import MAX_ID, Entry, SchemaRegistry, context_of
from validator.registry.schema_registry.transport import Forbidden, NotFound
from validator.registry.schema_registry.waits import SchemaWaits


@dataclass
class _Subject:
    """What look-ups have learnt about the subject of one topic's keys or values."""

    # The subject with its context, and whether it was found there. If not, it is looked for again in the next batch.
    qualified: str | None
    exists: bool = False
    searched_at: float = -math.inf
    last_found: SchemaId | None = None
    # When the credentials were last seen to be allowed to read the topic's schemas.
    access_checked_at: float = -math.inf


class RegistrySchemas:
    """The `WriterSchemas` of a registry, for any number of threads."""

    def __init__(
        self,
        registry: SchemaRegistry,
        *,
        sleeps: bool = True,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """Without `sleeps`, a look-up that has to wait raises `NotFoundYet`, and the caller tries again later."""
        self.registry = registry
        self._clock = clock
        self._waits = SchemaWaits(sleeps=sleeps, clock=clock, sleep=sleep)
        self._cache = SchemaCache(self._fetch, clock, sleep)
        self._subjects: dict[str | None, _Subject] = {}
        self._may_have_contexts = "/contexts/" not in registry.transport.url

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        return self.get_in(None, schema_id)

    def for_subject(self, subject: str) -> WriterSchemas:
        return _ForSubject(self, subject)

    def get_in(self, subject: str | None, schema_id: SchemaId) -> WriterSchema | None:
        return self._cache.get(subject, schema_id)

    def entry(self, subject: str | None, schema_id: SchemaId) -> Entry | None:
        """Asks the registry for a schema, past the cache. Returns None only if it surely does not exist."""
        # No registry gives out such an id, so there is nothing to wait for.
        if isinstance(schema_id, int) and schema_id > MAX_ID:
            return None
        while True:
            asked_at = self._clock()
            entry = self._ask(subject, schema_id)
            if entry is None and not isinstance(schema_id, int):
                # A GUID cannot show that it is new, but a load balancer may pass a second request to another server.
                entry = self._ask(subject, schema_id)
            if entry is not None:
                self._waits.found(subject, schema_id)
                return entry
            exists = partial(self.registry.can_read, subject=self._state(subject).qualified)
            if not self._waits.wait(subject, schema_id, asked_at, exists):
                return None

    def qualified(self, subject: str) -> str:
        """Returns a topic's subject with its context: the default one if it is there, or else the one that has it."""
        state = self._state(subject)
        if self._may_have_contexts and not (state.exists or context_of(subject) or _holds_for_batch(state.searched_at)):
            began = self._clock()
            if found := self._search_contexts(subject):
                state.qualified, state.exists = found, True
            state.searched_at = began
        return state.qualified or subject

    def _search_contexts(self, subject: str) -> str | None:
        def exists(name: str) -> bool:
            with suppress(Forbidden, NotFound):
                return self.registry.versions(name) is not None
            return False

        if exists(subject):
            return subject
        try:
            found = [context + subject for context in self.registry.contexts() if exists(context + subject)]
        except (Forbidden, NotFound):
            # The look-up still names the subject, and with that Confluent's registry searches the contexts itself.
            return None
        if len(found) > 1:
            hint = "End its URL with /contexts/.NAME to choose one."
            raise self.registry.failure(f"has the subject in several contexts: {', '.join(found[:5])}. {hint}")
        return found[0] if found else None

    def _fetch(self, subject: str | None, schema_id: SchemaId) -> RegisteredSchema | None:
        entry = self.entry(subject, schema_id)
        return None if entry is None else self.registry.with_references(entry, self._state(subject).qualified)

    def _ask(self, subject: str | None, schema_id: SchemaId) -> Entry | None:
        state, qualified, refusal = self._state(subject), subject and self.qualified(subject), None
        try:
            if (entry := self.registry.entry_of(schema_id, qualified)) is not None:
                state.last_found = schema_id
                return entry
        except Forbidden as error:
            refusal = error
        if _holds_for_batch(state.access_checked_at):
            return None
        # Karapace answers "no such schema" if a permission is missing, and Redpanda "forbidden" if the schema is. So
        # either answer counts only if the same credentials can read a schema that is known to exist.
        began = self._clock()
        try:
            latest = self.registry.entry_at(qualified) if qualified else None
        except Forbidden:
            # Under a record name strategy the topic's own subject is not needed, and so may not be allowed.
            has_access = self._is_under_a_record_name(state.last_found, qualified or "")
        else:
            # This request may have reached a server that has heard of the new schema.
            if latest is not None and schema_id in (latest.id, latest.guid):
                return latest
            if latest is not None and latest.id is not None:
                self._waits.found(subject, latest.id)
            has_access = self._can_read_any(state, latest, is_refused=refusal is not None)
        if not has_access:
            subjects = f"subject '{qualified}'" if qualified else "its subjects"
            raise refusal or self.registry.failure(
                f"denies schema {schema_id}, and shows none of the topic's other schemas either. Check the URL, "
                f"and that these credentials have the right to read {subjects}."
            )
        state.access_checked_at = began
        return None

    def _can_read_any(self, state: _Subject, latest: Entry | None, *, is_refused: bool) -> bool:
        """Whether one of the topic's schemas can be read by its id. `latest` is that of the topic's subject."""
        if latest is not None and latest.id is not None:
            return self.registry.can_read(latest.id, state.qualified)
        # A registry that asks for no credentials has no permissions to get wrong.
        if state.last_found is None and not is_refused and not self.registry.transport.has_credentials:
            return True
        return any(self.registry.can_read(schema_id, state.qualified) for schema_id in self._known_ids(state))

    def _known_ids(self, state: _Subject) -> Iterator[SchemaId]:
        """Yields ids that exist and may be the topic's, for a topic that has no subject of its own."""
        if state.last_found is not None:
            yield state.last_found
        with suppress(Forbidden):
            # The right to read another topic's subject says nothing about this one.
            names = (it for it in self.registry.subjects() if state.qualified is None or not _is_of_a_topic(it))
            if (name := next(names, None)) and (latest := self.registry.entry_at(name)) and latest.id is not None:
                yield latest.id

    def _is_under_a_record_name(self, schema_id: SchemaId | None, subject: str) -> bool:
        if not isinstance(schema_id, int) or not self.registry.can_read(schema_id, subject):
            return False
        with suppress(Forbidden):
            return any(not _is_of_a_topic(name) for name, _ in self.registry.versions_of(schema_id, subject))
        return False

    def _state(self, subject: str | None) -> _Subject:
        return self._subjects.get(subject) or self._subjects.setdefault(subject, _Subject(subject))


@dataclass(frozen=True)
class _ForSubject:
    schemas: RegistrySchemas
    subject: str

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        return self.schemas.get_in(self.subject, schema_id)


def _holds_for_batch(learnt_at: float) -> bool:
    """Whether something was learnt after this thread's records were read, so that asking again would add nothing."""
    read_at = last_read.get()
    return read_at is not None and learnt_at > read_at


def _is_of_a_topic(subject: str) -> bool:
    return subject.endswith(("-value", "-key"))
