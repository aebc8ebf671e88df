"""Keeps the records of topics that a fault deletes, so that the checker still sees them."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from tests.support.topics import Kafka, Record


class Archive:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._files: dict[str, IO[bytes]] = defaultdict(TemporaryFile)

    def save(self, topic: str) -> int:
        """Saves what the topic holds now, and returns the number of records."""
        records, count = self._kafka.scan(topic), 0
        while chunk := [tuple(record) for record in islice(records, 1000)]:
            pickle.dump(chunk, self._files[topic])
            count += len(chunk)
        return count

    def scan(self, topic: str) -> Iterator[Record]:
        """Yields the saved records, and then those that the topic holds now. It works once for each topic."""
        with self._files[topic] as file:
            size = file.tell()
            file.seek(0)
            while file.tell() < size:
                yield from map(Record._make, pickle.load(file))
        yield from self._kafka.scan(topic)
