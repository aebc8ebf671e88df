"""A registry in a topic of one partition, which puts all writers in one order.

Of the records that claim the same place in a contract's log, the first holds it, and every reader passes over the rest.
A writer learns which is its own by reading back. So it needs no lock, transaction or leader.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.kafka.log_topic import LogTopic
from validator.kafka.scan import MissingTopic, Scanner
from validator.registry.entries import DamagedEntry, Entry, decode_entry, encode_entry
from validator.settings.model import Connection

_KEY_PREFIX = b"validator.registry/"
_READ_BACK_SECONDS = 30.0


class TopicStore:
    def __init__(self, topic: str, connection: Connection) -> None:
        self.location = f"kafka:{topic}"
        self._topic = topic
        self._writer = LogTopic(topic, connection)
        self._scanner = Scanner.of(connection)

    def mark(self) -> object:
        return self._scanner.extent(self._topic).offsets

    def entries(self) -> list[Entry]:
        return [entry for _, entry in self._holders().values()]

    def exists(self) -> bool:
        with suppress(MissingTopic):
            return bool(self.mark())
        return False

    def create(self) -> None:
        if not self.exists():
            self._writer.create()
            deadline = time.monotonic() + _READ_BACK_SECONDS
            while not self.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        self._writer.require_lasting()

    def append(self, entry: Entry) -> bool:
        # No two records share a key, so compaction removes none.
        key = _KEY_PREFIX + uuid.uuid4().hex.encode()
        self._writer.append(key, encode_entry(entry), f"version {entry.version} of '{entry.name}'")
        deadline = time.monotonic() + _READ_BACK_SECONDS
        while (holder := self._holders().get((entry.name, entry.sequence))) is None:
            if time.monotonic() > deadline:
                raise InfrastructureError(f"'{self._topic}' took the entry, but does not show it. Run this again.")
            time.sleep(0.05)
        return holder[0] == key

    def close(self) -> None:
        self._scanner.close()

    def _holders(self) -> dict[tuple[str, int], tuple[bytes, Entry]]:
        holders: dict[tuple[str, int], tuple[bytes, Entry]] = {}
        for key, entry in self._claims():
            holders.setdefault((entry.name, entry.sequence), (key, entry))
        return holders

    def _claims(self) -> Iterator[tuple[bytes, Entry]]:
        """A stray record cannot be taken out of a topic, so it must not spoil the registry."""
        extent = self._scanner.extent(self._topic)
        if len(extent.offsets) != 1:
            raise self._unfit(f"it has {len(extent.offsets)} partitions, and a registry has one")
        is_registry = False
        for _, records in self._scanner.read(extent):
            for record in records:
                if (key := record.key() or b"").startswith(_KEY_PREFIX):
                    is_registry = True
                    with suppress(DamagedEntry):
                        place = Place(f"{self.location}, offset {record.offset()}")
                        yield key, decode_entry(record.value() or b"", place)
                elif not is_registry:
                    raise self._unfit("it holds other records")

    def _unfit(self, reason: str) -> UsageError:
        hint = "Check the name. `validator register` makes a topic that is missing."
        return UsageError(Problem(Place(self.location), f"this topic is not a registry: {reason}", hint))
