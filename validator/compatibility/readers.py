"""Which consumers read a field."""

from collections.abc import Iterable, Sequence

from validator.compatibility.diff.change import overlaps
from validator.contract.model import Consumer


def readers_of(fields: Sequence[str], consumers: Iterable[Consumer]) -> tuple[str, ...]:
    """Reading a field's parent or child counts. A consumer that lists no `reads` may read anything."""
    names = (
        consumer.name
        for consumer in consumers
        if any(
            overlaps(field, read) for field in fields for read in (("",) if consumer.reads is None else consumer.reads)
        )
    )
    return tuple(dict.fromkeys(names))
