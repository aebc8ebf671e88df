"""An open file of events, and its records."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from validator.contract.schemas import AvroSchema
from validator.files.csv_file import CsvRow, CsvTable
from validator.formats.codec import MAX_RECORD_BYTES
from validator.verdict import Code, Violation

TOO_LARGE = Violation(Code.TOO_LARGE, "", f"expected at most {MAX_RECORD_BYTES:,} bytes, found more")


class FileRecord(NamedTuple):
    value: bytes
    # The line on which the record starts, or its number in a binary file. Both count from 1.
    position: int
    # Set if the reader already knows that these bytes hold no event.
    damage: Violation | None = None
    # If the record is too large for memory, this file holds the bytes before `value`. It closes at the next record.
    spilled: IO[bytes] | None = None
    # In a CSV file, the row that `value` is the text of.
    row: CsvRow | None = None


@dataclass(frozen=True)
class ContainerHeader:
    schema: AvroSchema
    metadata: dict[str, bytes]
    sync_marker: bytes


@dataclass(frozen=True)
class EventFile:
    name: str
    records: Iterator[FileRecord]
    container: ContainerHeader | None = None
    # True if the whole file is one record's value, exactly as in Kafka.
    is_raw: bool = False
    table: CsvTable | None = None
    is_msgpack: bool = False

    @property
    def unit(self) -> str:
        """What a record's position counts."""
        return "record" if self.container or self.is_raw or self.is_msgpack else "line"


def malformed(message: str) -> Violation:
    return Violation(Code.MALFORMED, "", message)
