"""Connects a stream's quality checks to the topics and files that they need.

A check of severity `error` must be exact, so a stream whose settings would weaken one does not run.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache

from validator.clock import SystemClock
from validator.contract.history import History
from validator.errors import Problem, UsageError
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.validators import StreamValidator
from validator.kafka.changelog import KafkaChangelog
from validator.kafka.scan import Scanner
from validator.quality.batch import StreamQuality
from validator.quality.dedup_store import DedupStore, topic_problem
from validator.quality.measures import CheckId
from validator.quality.references import missing_tables
from validator.records import TOPIC_PREFIX, TopicConstraints
from validator.reference_tables import ReferenceTables
from validator.settings.model import Delivery, Mode, Settings, StreamSettings
from validator.streams.validators import read_options

# While it reads a table the gate does not poll its group, so it reads for this long at a time.
_MAX_READ_SECONDS = 2.0
_OR_COUNT = "or give the check severity: warning."


class QualitySources:
    """The tables and clients that the checks of a stream, or of all topics of a pattern, read through.

    They connect only when a check needs them.
    """

    def __init__(
        self,
        settings: Settings,
        stream: StreamSettings,
        histories: Callable[[], Mapping[str, History]],
        schemas: WriterSchemas | None,
        *,
        live: bool = True,
    ) -> None:
        """Without `live`, the caller checks uniqueness."""
        self._stack = stack = ExitStack()
        self._live = live
        self._options = read_options(stream, schemas)
        scanner = cache(lambda: stack.enter_context(closing(Scanner.of(settings))))
        max_read_seconds = _MAX_READ_SECONDS if live else math.inf
        self._tables = stack.enter_context(
            closing(ReferenceTables(stream.references, scanner, histories, self._options, max_read_seconds))
        )
        self._changelog = stack.enter_context(closing(KafkaChangelog(scanner, stream.valid or "")))

    @contextmanager
    def open(self, stream: StreamSettings, validator: StreamValidator) -> Iterator[StreamQuality]:
        """Opens one stream's checks."""
        require_usable_checks(stream, validator)
        for checks in validator.checks:
            for foreign in checks.foreign_keys:
                self._tables.prepare(foreign.target)
        # A stream that only observes stops no repeat, so it does not wait to read its valid topic.
        changelog = self._changelog.for_topic(stream.valid) if stream.valid and stream.mode is Mode.ENFORCE else None
        with closing(DedupStore(changelog, stream.uniqueness_limit, SystemClock())) as dedup:
            yield StreamQuality(dedup if self._live else None, self._tables, SystemClock(), self._options)

    def close(self) -> None:
        self._stack.close()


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
    """Opens the checks of a stream that shares nothing with others."""
    sources = QualitySources(settings, stream, histories, schemas, live=live)
    with closing(sources), sources.open(stream, validator) as quality:
        yield quality


def require_usable_checks(stream: StreamSettings, validator: StreamValidator) -> None:
    """Raises `UsageError` if the stream's settings keep a blocking check from being exact. It needs no broker."""
    foreign_keys = [foreign for checks in validator.checks for foreign in checks.foreign_keys]
    problems = missing_tables(foreign_keys, stream.references, "FILE or {table}=kafka:TOPIC")
    _raise([*problems, *_of_settings(stream, validator)])


def require_usable_topic(stream: StreamSettings, validator: StreamValidator, constraints: TopicConstraints) -> None:
    """Raises `UsageError` if the valid topic could lose a key that a blocking uniqueness check needs."""
    unique_keys = (unique for checks in validator.checks for unique in checks.unique_keys)
    if (
        stream.valid
        and stream.mode is Mode.ENFORCE
        and (problem := topic_problem(unique_keys, stream.valid, constraints))
    ):
        raise UsageError(problem)


def _of_settings(stream: StreamSettings, validator: StreamValidator) -> Iterator[Problem]:
    if stream.valid is None or stream.mode is not Mode.ENFORCE:
        return
    for checks in validator.checks:
        for foreign in checks.foreign_keys:
            if foreign.blocks and stream.references.get(foreign.target.table) == TOPIC_PREFIX + stream.valid:
                message = (
                    f"{_named(foreign.id)} looks in the stream's own valid topic, "
                    "which does not yet hold the rows of the batch that is being checked"
                )
                yield Problem(None, message, f"Refer to {TOPIC_PREFIX}{stream.source}, {_OR_COUNT}")
        for unique in checks.blocking_unique_keys if stream.delivery is Delivery.AT_LEAST_ONCE else ():
            message = f"{_named(unique.id)} needs transactions, or a retried record would be a repeat of itself"
            yield Problem(None, message, f"Use --delivery exactly-once, {_OR_COUNT}")


def _named(check: CheckId) -> str:
    return f"check '{check.check}' of '{check.contract}'"


def _raise(problems: Iterable[Problem]) -> None:
    # Several versions of a contract often share a check.
    if distinct := dict.fromkeys(problems):
        raise UsageError(*distinct)
