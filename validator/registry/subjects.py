"""Keeps the versions of the Schema Registry subjects that a process uses, and notices new ones."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from threading import Lock, Thread
from uuid import UUID

from validator.clock import last_read
from validator.contract.model import Compatibility
from validator.errors import InfrastructureError
from validator.loaders.subjects.version import RegisteredVersion
from validator.registry.schema_registry.client import SchemaRegistry, SubjectVersion
from validator.registry.schema_registry.waits import SchemaWaits
from validator.settings.model import SchemaRegistrySettings

_PARALLEL_REQUESTS = 8
_MAX_FAILURES = 3
# A poll looks at this many subjects, so that hundreds of them stay within a hosted registry's rate limit. Those that
# do not exist yet have streams waiting, and get more turns.
_EXISTING_PER_POLL, _MISSING_PER_POLL = 4, 20
# The least time between two polls of one subject.
POLL_SECONDS = 2.0
# A poll that takes longer goes on in the background, so that the reload of other contracts does not wait for it.
POLL_WAIT_SECONDS = 2.0
# The least time between two looks at a subject for an id that it lacks.
_RETRY_SECONDS = 0.2


@dataclass
class _Subject:
    # The versions that are not deleted, oldest first. This is replaced when they change, and never becomes empty again.
    versions: Sequence[RegisteredVersion] = ()
    # These and the deleted ones that have been met, by number and by id.
    by_number: Mapping[int, RegisteredVersion] = field(default_factory=dict)
    by_id: Mapping[int | UUID, RegisteredVersion] = field(default_factory=dict)
    # Why the registry did not answer, if no version is known yet.
    outage: str | None = None
    # When it was last polled, and when the last complete search for an id began.
    polled_at: float = -math.inf
    searched_at: float = -math.inf
    # Whether the first look has ended, in any way.
    is_loaded: bool = False
    # It is held during a look, so that a slow answer cannot replace a newer one.
    lock: Lock = field(default_factory=Lock)


class Subjects:
    """A `SubjectSource` for any number of threads. It asks for a subject once, and again only in `find` and `poll`."""

    def __init__(
        self,
        settings: SchemaRegistrySettings,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
        *,
        sleeps: bool = True,
    ) -> None:
        """Without `sleeps`, `find` raises `NotFoundYet` while it waits for a version that may be new."""
        self._waits = SchemaWaits(sleeps=sleeps, clock=clock, sleep=sleep)
        self._registry = SchemaRegistry(settings)
        self._clock, self._sleep = clock, sleep
        self._subjects: dict[str, _Subject] = {}
        # The reasons of the latest requests, if all of them failed.
        self._failures: list[str] = []
        # The thread of the latest poll, if that poll was too slow to wait for.
        self._slow_poll: Thread | None = None
        # Why the last slow poll failed. While this is set, nothing but a record with a new id waits for the registry.
        self._silence: str | None = None
        # This grows whenever `versions` has another answer than before for some subject.
        self.changes = 0

    def versions(self, subject: str) -> Sequence[RegisteredVersion]:
        self.load([subject])
        if outage := self._subjects[subject].outage:
            raise InfrastructureError(outage)
        return self._subjects[subject].versions

    def known(self, subject: str) -> Sequence[RegisteredVersion]:
        return list(self._subjects[subject].by_number.values())

    def compatibility(self, subject: str) -> Compatibility | None:
        level = self._registry.compatibility(subject)
        return next((mode for mode in Compatibility if mode == (level or "").lower()), None)

    def find(self, subject: str, schema_id: int | UUID) -> RegisteredVersion | None:
        held, read_at = self._subjects[subject], last_read.get()
        exists = partial(self._registry.can_read, subject=subject)
        while schema_id not in held.by_id:
            if read_at is None or held.searched_at <= read_at:
                # A version is registered before a record is written with it. So only a look that began after the
                # record was read can show that its id is not the subject's.
                self._sleep(max(held.searched_at + _RETRY_SECONDS - self._clock(), 0))
                self._refresh(subject, with_deleted=True)
            if schema_id not in held.by_id and not self._waits.wait(subject, schema_id, held.searched_at, exists):
                return None
            read_at = None
        return held.by_id.get(schema_id)

    def load(self, subjects: Iterable[str]) -> None:
        """Reads the subjects that have not been asked for yet, several at a time."""
        new = [name for name in dict.fromkeys(subjects) if name not in self._subjects]
        self._subjects |= {name: _Subject() for name in new}
        if not self._silence:
            self._try_all(new)
        for name in new:
            self._subjects[name].outage = self._subjects[name].outage or self._silence
            self._subjects[name].is_loaded = True

    def poll(self) -> None:
        """Looks again at the subjects that have waited longest. An outage raises nothing: what is known stays."""
        if self._slow_poll and self._slow_poll.is_alive():
            return
        self._silence = next(iter(self._failures), None) if self._slow_poll else None
        by_age = sorted(self._subjects.items(), key=lambda it: it[1].polled_at)
        due = {name: held for name, held in by_age if held.polled_at <= self._clock() - POLL_SECONDS}
        missing = [name for name, held in due.items() if not held.outage and not held.versions]
        existing = [name for name, held in due.items() if held.versions]
        chosen = {*missing[:_MISSING_PER_POLL], *existing[:_EXISTING_PER_POLL]}
        if not (names := [name for name, held in due.items() if held.outage or name in chosen]):
            return
        self._failures.clear()
        (thread := Thread(target=self._try_all, args=(names,), name="subjects", daemon=True)).start()
        thread.join(0 if self._silence else POLL_WAIT_SECONDS)
        self._slow_poll = thread if thread.is_alive() else None

    def _try_all(self, subjects: list[str]) -> None:
        if len(subjects) > 1:
            with ThreadPoolExecutor(_PARALLEL_REQUESTS, "subjects") as pool:
                list(pool.map(self._try, subjects))
        elif subjects:
            self._try(subjects[0])

    def _try(self, subject: str) -> None:
        held = self._subjects[subject]
        # After several failures in a row the registry is down, and each further subject would only wait as long.
        outage = next(iter(self._failures[_MAX_FAILURES - 1 :]), None)
        if outage is None:
            try:
                self._refresh(subject, with_deleted=False)
                self._failures.clear()
            except InfrastructureError as error:
                self._failures.append(outage := str(error))
            held.polled_at = self._clock()
        if outage != held.outage and not (outage and held.versions):
            held.outage = outage
            self.changes += held.is_loaded

    def _refresh(self, subject: str, *, with_deleted: bool) -> None:
        held, registry = self._subjects[subject], self._registry
        with held.lock:
            began = self._clock()
            listed = registry.versions(subject, deleted=with_deleted) or []
            if with_deleted and not listed:
                # Some registries answer like this for a missing permission, and that must quarantine nothing.
                raise InfrastructureError(f"the Schema Registry no longer has subject '{subject}', or does not show it")
            if not listed or (not with_deleted and listed == [it.number for it in held.versions]):
                return
            known = self._still_registered(subject, listed)
            if not with_deleted or not known.keys() >= set(listed):
                live = (registry.versions(subject) or []) if with_deleted else listed
                self._read_versions(subject, known, sorted({*listed, *live}), live)
            if with_deleted:
                held.searched_at = began

    def _still_registered(self, subject: str, listed: list[int]) -> dict[int, RegisteredVersion]:
        """Returns the known versions, or none if the subject was deleted for good and its numbers are used again."""
        known = self._subjects[subject].by_number
        if (number := max(known.keys() & listed, default=None)) is not None:
            found = self._registry.version(subject, number)
            if found and _ids(found) != known[number].ids:
                return {}
        return dict(known)

    def _read_versions(
        self, subject: str, known: dict[int, RegisteredVersion], numbers: list[int], live: list[int]
    ) -> None:
        for number in numbers:
            if number not in known and (found := self._registry.version(subject, number)):
                known[number] = _registered(subject, number, found)
            elif number not in known and number in live:
                raise InfrastructureError(f"the Schema Registry lists version {number} of '{subject}', but lacks it")
        held = self._subjects[subject]
        held.by_number = dict(sorted(known.items()))
        # Several versions can share an id. The newest of them that is not deleted applies.
        in_order = sorted(known.values(), key=lambda it: (it.number in live, it.number))
        held.by_id = {schema_id: version for version in in_order for schema_id in version.ids}
        for schema_id in held.by_id:
            self._waits.found(subject, schema_id)
        if live and (versions := [known[number] for number in live]) != held.versions:
            held.versions = versions
            self.changes += held.is_loaded


def _ids(version: SubjectVersion) -> frozenset[int | UUID]:
    return frozenset(it for it in (version.id, version.guid) if it is not None)


def _registered(subject: str, number: int, found: SubjectVersion) -> RegisteredVersion:
    schema = found.schema
    return RegisteredVersion(
        subject, number, _ids(found), schema.format, schema.source, schema.references, found.rule_set, found.metadata
    )
