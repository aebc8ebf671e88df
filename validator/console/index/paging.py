"""Finds one page of a stream's records. The index narrows the search, and the commands' filters decide."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping

from validator.console.index.counting import Matching
from validator.console.index.database import Database, Row
from validator.console.index.quarantines import ALL_TIME
from validator.errors import Problem, UsageError
from validator.quarantine import QuarantinedRecord, State

_MAX_PAGE = 200
# A filter that needs the records themselves looks at this many at a time, and for this long before a page ends early.
_SEARCH_RECORDS, _SEARCH_SECONDS = 1000, 2.0


def find_page(
    db: Database,
    matching: Matching,
    fetch: Callable[[Iterable[Row]], Mapping[Row, QuarantinedRecord]],
    matches: Callable[[QuarantinedRecord], bool],
    *,
    states: Collection[State],
    after: str | None,
    limit: int,
) -> tuple[list[QuarantinedRecord], str | None]:
    """Returns the records, the newest first, and where the next page begins."""
    groups = [group for group in db.totals(matching.kinds) if group[1] in states]
    cursor, limit = min(_parse_cursor(after), Row(matching.period.stop, -1, 0)), min(max(limit, 1), _MAX_PAGE)
    chosen: list[QuarantinedRecord] = []
    deadline = time.monotonic() + _SEARCH_SECONDS
    while len(chosen) < limit and time.monotonic() < deadline:
        step = limit - len(chosen) if matching.is_exact else _SEARCH_RECORDS
        # The one row more shows whether there is a next page.
        rows = db.newest(groups, matching.period.start, cursor, step + 1)
        fetched = fetch(rows[:step])
        # A costly expression must end the page before all the fetched records have been tried.
        last_try = time.monotonic() + _SEARCH_SECONDS
        for cursor in rows[:step]:
            if cursor in fetched and matches(fetched[cursor]):
                chosen.append(fetched[cursor])
            if len(chosen) == limit or (not matching.is_exact and time.monotonic() > last_try):
                break
        if not rows or cursor == rows[-1]:
            return chosen, None
    return chosen, ".".join(map(str, cursor))


def _parse_cursor(text: str | None) -> Row:
    if not text:
        return Row(ALL_TIME.stop, 0, 0)
    parts = text.split(".")
    if len(parts) != len(Row._fields) or not all(it.isascii() and it.isdecimal() and len(it) < 19 for it in parts):
        raise UsageError(Problem(None, "the link to this page of records is damaged", "Start from the first page."))
    return Row(*map(int, parts))
