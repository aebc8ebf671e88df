"""One column of a compacted topic, kept current."""

import time
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import closing

from validator.errors import InfrastructureError
from validator.kafka.changelog import KafkaChangelog
from validator.kafka.scan import MissingTopic, Scanner
from validator.quality.references import MAX_ROWS
from validator.records import Record

_SETTLE_SECONDS = 3.0


class ReferenceTopic:
    def __init__(
        self, scanner: Scanner, topic: str, texts_in: Callable[[Record], Sequence[str]], max_read_seconds: float
    ) -> None:
        """`texts_in` gives a record's values of the column. No call reads for longer than `max_read_seconds`."""
        self._scanner = scanner
        self._topic = topic
        self._changelog = KafkaChangelog(lambda: scanner, topic)
        self._texts_in = texts_in
        self._max_read_seconds = max_read_seconds
        self._read_to: dict[int, int] = {}
        self._rows: dict[bytes | tuple[int, int], Sequence[str]] = {}
        # Several rows may hold one value, which stays until the last of them is deleted.
        self._counts: Counter[str] = Counter()

    def current(self, *, settled: bool) -> Container[str]:
        """With `settled` no open transaction may hide a row."""
        try:
            extent = self._scanner.extent(self._topic, settle_seconds=_SETTLE_SECONDS if settled else 0)
        except MissingTopic as missing:
            raise InfrastructureError(str(missing)) from None
        if any(extent.offsets.get(number, range(0)).stop < offset for number, offset in self._read_to.items()):
            # The topic was re-created.
            self._read_to, self._rows, self._counts = {}, {}, Counter()
            self._changelog.close()
        self._read({at: range(self._read_to.get(at, held.start), held.stop) for at, held in extent.offsets.items()})
        if settled and extent.unsettled:
            raise InfrastructureError(f"a transaction in '{self._topic}' is still open, and may hide rows")
        # Rows in a format that nobody named would otherwise make every record an orphan.
        if self._rows and not self._counts:
            hint = "Check the column in `ref`, and describe rows that are not JSON in a contract named like the table"
            raise InfrastructureError(f"no row of '{self._topic}' has a value that can be read. {hint}")
        return self._counts

    def close(self) -> None:
        self._changelog.close()

    def _read(self, unread: dict[int, range]) -> None:
        deadline = time.monotonic() + self._max_read_seconds
        with closing(self._changelog.read(unread, committed=True)) as runs:
            for partition, records, reached in runs:
                for record in records:
                    self._apply(partition, record)
                if len(self._rows) > MAX_ROWS:
                    hint = "Leave the table out of --references, and check it with `validator audit`"
                    raise InfrastructureError(f"'{self._topic}' has more than the limit of {MAX_ROWS:,} rows. {hint}")
                self._read_to[partition] = reached
                if time.monotonic() > deadline:
                    raise InfrastructureError(f"'{self._topic}' has not yet been read to its end")

    def _apply(self, partition: int, record: Record) -> None:
        key = record.key()
        row = (partition, record.offset()) if key is None else key
        texts = None if record.value() is None else self._texts_in(record)
        for text in self._rows.pop(row, ()):
            self._counts[text] -= 1
            if not self._counts[text]:
                del self._counts[text]
        if texts is not None:
            self._rows[row] = texts
            self._counts.update(texts)
