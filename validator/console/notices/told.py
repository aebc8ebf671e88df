"""The stored format of what a stream's owners have been told. It lives in the stream's checkpoint topic.

A console writes the next revision before it sends, and then reads the topic. The first record with a revision wins, so
of two replicas only one sends.
"""

from collections.abc import Iterable, Iterator

import msgspec

from validator.errors import Problem, UsageError
from validator.kafka.checkpoints import checkpoint_topic
from validator.quarantine import NOTICES_PREFIX
from validator.records import Outgoing
from validator.settings.model import StreamSettings

FORMAT = 1


class ToldCause(msgspec.Struct, frozen=True, omit_defaults=True):
    # When a message last named the cause, in epoch milliseconds, and whether it said that the cause had returned.
    at: int
    returned: bool = False


class Told(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    revision: int
    # A random text, by which the writer knows its own record.
    writer: str
    # The causes by their id.
    causes: dict[str, ToldCause]
    digest_at: int = 0


def key_of(stream: StreamSettings) -> bytes:
    return NOTICES_PREFIX + f"{stream.quarantine}:{stream.source}".encode()


def record_of(stream: StreamSettings, told: Told) -> Outgoing:
    return checkpoint_topic(stream.valid or ""), 0, key_of(stream), msgspec.json.encode(told), 0, None


def parse(values: Iterable[bytes]) -> list[Told]:
    """Decodes a key's values. An unknown format is an error, since ignoring it would repeat every notice."""
    try:
        records = [msgspec.json.decode(value, type=Told) for value in values if value]
        if all(record.format == FORMAT for record in records):
            return records
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    message = "the checkpoint topic holds a record about notices that this release cannot read"
    raise UsageError(Problem(None, message, "Use the release that wrote it, or a later one."))


def winners(records: Iterable[Told]) -> Iterator[Told]:
    """Yields the records that count. The last of them is in force."""
    revision = 0
    for record in records:
        if record.revision > revision:
            revision = record.revision
            yield record
