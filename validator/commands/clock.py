"""Parses the time that a command or an API call treats as the present."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from validator.errors import Problem, UsageError


def present(given: date | datetime | str | None) -> datetime:
    """Returns the given time, or now. A time with no zone is in UTC, and a date stands for its start."""
    parsed = given
    if isinstance(given, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(given.strip().upper())
    if parsed is None:
        return datetime.now(UTC)
    if isinstance(parsed, datetime):
        return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    if isinstance(parsed, date):
        return datetime.combine(parsed, time(), UTC)
    raise UsageError(Problem(None, f"'{given}' is not a date or a time", "Write 2026-01-31 or 2026-01-31T12:00:00Z."))
