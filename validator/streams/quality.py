"""Connects a stream's quality checks to the topics and files that they need."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache

from validator.contract.history import History
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.inspection import StreamQuality
from validator.gate.repeats import DedupStore
from validator.gate.validators import StreamValidator
from validator.kafka.changelog import KafkaChangelog
from validator.kafka.scan import Scanner
from validator.settings.model import Mode, Settings, StreamSettings
from validator.streams.reference_tables import ReferenceTables
from validator.streams.requirements import require_usable_checks
from validator.streams.system_clock import SystemClock
from validator.streams.validators import read_options

# Reading a reference keeps the session from the group, so the gate does it in spells of this length.
_MAX_READ_SECONDS = 2.0


@contextmanager
def open_quality(
    settings: Settings,
    stream: StreamSettings,
    validator: StreamValidator,
    histories: Callable[[], Mapping[str, History]],
    schemas: WriterSchemas | None,
    *,
    live: bool = True,
) -> Iterator[StreamQuality]:
    """Connects to nothing until a check asks. Unless it is `live`, it leaves uniqueness to the caller."""
    require_usable_checks(stream, validator)
    with ExitStack() as stack:
        scanner = cache(lambda: stack.enter_context(closing(Scanner.of(settings))))
        options, max_read_seconds = read_options(stream, schemas), _MAX_READ_SECONDS if live else math.inf
        tables = stack.enter_context(
            closing(ReferenceTables(stream.references, scanner, histories, options, max_read_seconds))
        )
        for checks in validator.checks:
            for foreign in checks.foreign_keys:
                tables.prepare(foreign.target)
        # A stream that only observes stops no repeat, so it does not wait to read its valid topic.
        changelog = None
        if stream.valid and stream.mode is Mode.ENFORCE:
            changelog = KafkaChangelog(scanner, stream.valid)
            stack.callback(changelog.close)
        repeats = stack.enter_context(closing(DedupStore(changelog, stream.uniqueness_limit, SystemClock())))
        yield StreamQuality(repeats if live else None, tables, SystemClock(), options)
