"""What the checks of severity `error` need in order to be exact. A stream that lacks any of it does not run."""

from collections.abc import Iterable, Iterator

from validator.errors import Problem, UsageError
from validator.gate.repeats import topic_problem
from validator.gate.session import TopicConstraints
from validator.gate.validators import StreamValidator
from validator.quality.readings import CheckId
from validator.quality.references import missing_tables
from validator.settings.model import Delivery, Mode, StreamSettings
from validator.streams.reference_tables import TOPIC_PREFIX

_OR_COUNT = "or give the check severity: warning."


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
