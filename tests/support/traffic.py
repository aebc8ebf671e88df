"""Numbered records to send through a gate, and the check of what comes out. Nothing here comes from the gate."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

from confluent_kafka import murmur2

from tests.support.orders import Fault
from tests.support.topics import Record

_KEYS = [f"customer-{number}".encode() for number in range(1000)]
_FIRST_REASON_HEADER = "validator.format"


class WrongOutput(AssertionError):
    pass


class Traffic:
    """Record `n` holds event `n`, starting over when they run out, and carries `n` in its first header.

    Keys are placed as Java's client places them, so a forwarder that partitions by key keeps the partition too.
    With `lone_faults`, each faulty record instead has a key that no other has, so `ordering: key` holds nothing.
    """

    def __init__(
        self, events: Iterable[tuple[bytes, Fault | None]], partitions: int, *, lone_faults: bool = False
    ) -> None:
        self._lone_faults = lone_faults
        self.partitions = partitions
        self._events = list(events)
        self._partition_of_key = [murmur2(key, partitions) for key in _KEYS]
        self._first_timestamp = int(time.time() - 6 * 3600) * 1000

    def record(self, number: int) -> Record:
        return Record(
            value=self._events[number % len(self._events)][0],
            key=b"lone-%d" % number if self._lone_faults and self.fault(number) else _KEYS[number % len(_KEYS)],
            headers=(("sequence", b"%d" % number),),
            partition=self._partition(number),
            timestamp=self._first_timestamp + number,
        )

    def records(self, start: int, stop: int) -> Iterator[Record]:
        return map(self.record, range(start, stop))

    def fault(self, number: int) -> Fault | None:
        return self._events[number % len(self._events)][1]

    def check_forwarded(
        self,
        found: Iterable[Record],
        sent: int,
        *,
        faulty_too: bool = False,
        upgrade: Callable[[Any], Any] | None = None,
    ) -> None:
        """`found` must be the good ones of the first `sent` records: each once, in order and unchanged.

        With `upgrade`, each must instead hold what that makes of its event, and name version 2.
        """
        for number, record in self._in_order(found, sent, lambda n: faulty_too or self.fault(n) is None):
            original = self.record(number)
            if upgrade is not None:
                _require_equal(number, json.loads(record.value or b""), upgrade(json.loads(original.value or b"")))
                original = original._replace(
                    value=record.value, headers=(*original.headers, ("contract-version", b"2"))
                )
            _require_equal(number, record._replace(offset=-1), original)

    def check_quarantined(self, found: Iterable[Record], sent: int, *, reasons: bool = True) -> None:
        """`found` must be the faulty ones, likewise; with `reasons`, each must name its planted fault alone."""
        for number, record in self._in_order(found, sent, lambda n: self.fault(n) is not None):
            original = self.record(number)
            _require_equal(number, (record.key, record.value), (original.key, original.value))
            if reasons:
                names = [name for name, _ in record.headers]
                _require_equal(number, record.headers[: names.index(_FIRST_REASON_HEADER)], original.headers)
                violations = json.loads(record.header("validator.violations") or b"[]")
                code, path = self.fault(number) or ("", "")
                # An undeclared name is payload, so the header's path stops before it.
                expected = code, path.rpartition("/")[0] if code == "unknown_field" else path
                _require_equal(number, [(v["code"], v["path"]) for v in violations], [expected])

    def _partition(self, number: int) -> int:
        return self._partition_of_key[number % len(_KEYS)]

    def _in_order(
        self, found: Iterable[Record], sent: int, belongs: Callable[[int], bool]
    ) -> Iterator[tuple[int, Record]]:
        def expected(partition: int) -> Iterator[int]:
            return (n for n in count() if n >= sent or (self._partition(n) == partition and belongs(n)))

        due = [expected(partition) for partition in range(self.partitions)]
        for record in found:
            number = number_of(record)
            if number >= sent or not belongs(number):
                raise WrongOutput(f"record {number} does not belong in this topic")
            next_due = next(due[self._partition(number)])
            if number != next_due:
                problem = f"{number} is repeated" if number < next_due else f"{next_due} is lost or late"
                raise WrongOutput(f"record {problem}, at offset {record.offset} of partition {record.partition}")
            yield number, record
        if (missing := min(map(next, due))) < sent:
            raise WrongOutput(f"record {missing} is lost")


def number_of(record: Record) -> int:
    if (number := record.header("sequence")) is None:
        raise WrongOutput(f"offset {record.offset} of partition {record.partition} has lost its headers")
    return int(number)


def _require_equal(number: int, found: object, expected: object) -> None:
    if found != expected:
        raise WrongOutput(f"record {number} differs:\nfound    {found}\nexpected {expected}")
