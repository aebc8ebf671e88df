"""The time that a command or a call takes for the present."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from validator.errors import Problem, UsageError


def present(given: date | datetime | str | None) -> datetime:
    """The clock's time unless another is given. One with no zone is in UTC, and a date stands for its start."""
    moment = given
    if isinstance(given, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(given.strip().upper())
    if moment is None:
        return datetime.now(UTC)
    if isinstance(moment, datetime):
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if isinstance(moment, date):
        return datetime.combine(moment, time(), UTC)
    raise UsageError(Problem(None, f"'{given}' is not a date or a time", "Write 2026-01-31 or 2026-01-31T12:00:00Z."))
