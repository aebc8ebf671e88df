"""What the checks of severity `error` need in order to be exact. A stream that lacks any of it does not run."""

from collections.abc import Collection, Iterable, Iterator

from validator.app.run.references import TOPIC_PREFIX
from validator.errors import Problem, UsageError
from validator.gate.judges import Judges
from validator.quality.checks import Checks
from validator.quality.readings import CheckId
from validator.settings.model import Delivery, Mode, StreamSettings

_OR_COUNT = "or give the check severity: warning."


def require_usable_checks(stream: StreamSettings, judges: Judges) -> None:
    """Raises `UsageError` if the stream's settings keep a blocking check from being exact. It needs no broker."""
    problems = [*missing_tables(judges.checks, stream.references, "FILE or {table}=kafka:TOPIC")]
    _raise([*problems, *_of_settings(stream, judges)])


def missing_tables(checks: Iterable[Checks], tables: Collection[str], sources: str = "FILE") -> Iterator[Problem]:
    for foreign in (foreign for each in checks for foreign in each.foreign_keys):
        if foreign.blocks and (table := foreign.target.table) not in tables:
            remedy = f"Give --references {table}={sources.format(table=table)}, {_OR_COUNT}"
            yield Problem(None, f"{_named(foreign.id)} needs the table '{table}'", remedy)


def _of_settings(stream: StreamSettings, judges: Judges) -> Iterator[Problem]:
    if stream.valid is None or stream.mode is not Mode.ENFORCE:
        return
    for checks in judges.checks:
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
