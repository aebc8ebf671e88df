"""The tables that referential checks look in: files and compacted topics, both kept current."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from validator.contract.history import History
from validator.errors import InfrastructureError, UsageError
from validator.formats.codec import DecodeError, ReadOptions, despite_mismatches
from validator.formats.codecs import codec_for, require_readable
from validator.formats.json.codec import JsonCodec
from validator.kafka.reference_topic import ReferenceTopic
from validator.kafka.scan import Scanner
from validator.quality.canonical_text import suits
from validator.quality.columns import Column
from validator.quality.references import Target
from validator.records import HEADER_FAULTS, Record, read_headers
from validator.streams.reference_files import ANY_ROW, ReferenceFile

TOPIC_PREFIX = "kafka:"


class ReferenceTables:
    """The gate's `Tables`, for one stream. Each is read when a record first needs it."""

    def __init__(
        self,
        places: Mapping[str, str],
        scanner: Callable[[], Scanner],
        histories: Callable[[], Mapping[str, History]],
        options: ReadOptions,
        max_read_seconds: float = math.inf,
    ) -> None:
        self._places = places
        self._scanner = scanner
        self._histories = histories
        self._options = options
        self._max_read_seconds = max_read_seconds
        # Each gives a table's values. Its argument says whether the answer must be complete.
        self._tables: dict[Target, Callable[[bool], Container[str]]] = {}
        self._topics: list[ReferenceTopic] = []

    def __contains__(self, table: str) -> bool:
        return table in self._places

    def prepare(self, target: Target) -> None:
        """Raises `UsageError` for a file that cannot be used, which at the start is a mistake and no outage."""
        place = self._places.get(target.table)
        if place is not None and not place.startswith(TOPIC_PREFIX) and target not in self._tables:
            file = ReferenceFile(place, target, self._max_read_seconds)
            file.check()
            self._tables[target] = file.current

    def values(self, target: Target, *, fresh: bool) -> Container[str]:
        try:
            return self._table(target)(fresh)
        except UsageError as error:
            raise InfrastructureError(str(error)) from None

    def close(self) -> None:
        for topic in self._topics:
            topic.close()

    def _table(self, target: Target) -> Callable[[bool], Container[str]]:
        if target not in self._tables:
            place = self._places[target.table]
            if place.startswith(TOPIC_PREFIX):
                name = place.removeprefix(TOPIC_PREFIX)
                topic = ReferenceTopic(self._scanner(), name, self._row_reader(target), self._max_read_seconds)
                self._topics.append(topic)
                self._tables[target] = lambda fresh: topic.current(settled=fresh)
            else:
                self._tables[target] = ReferenceFile(place, target, self._max_read_seconds).current
        return self._tables[target]

    def _row_reader(self, target: Target) -> Callable[[Record], Sequence[str]]:
        """Rows are read by the contract that is named like the table, or else as JSON."""
        # Losing a row over a repeated key would quarantine the good events that refer to it.
        options = replace(self._options, reject_repeated_keys=False)
        decode, shape = JsonCodec(options, exact_numbers=True).decode, ANY_ROW
        if history := self._histories().get(target.table):
            require_readable(history.newest, options)
            decode, shape = codec_for(history.newest, options).decode, history.newest.shape  # type: ignore[assignment]
        column = Column(shape, target.column)

        def texts_in(record: Record) -> Sequence[str]:
            try:
                values = column.present([despite_mismatches(decode, record.value(), read_headers(record))[0]])
            except (DecodeError, *HEADER_FAULTS):
                values = []
            if not values and (key := _as_text(record.key())) and suits(target.canonical_text, key):
                values = [key]
            return tuple(map(target.canonical_text, values))

        return texts_in


def _as_text(key: bytes | None) -> str | None:
    """None for a binary key, such as a framed one."""
    with suppress(UnicodeDecodeError):
        if key is not None and (text := key.decode()).isprintable():
            return text
    return None
