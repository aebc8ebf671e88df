"""Works out which uniqueness keys a record takes, for a new record and for one that is read from the valid topic."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Protocol

from validator.formats.codec import DecodeError, ReadOptions
from validator.quality.checks import Checks
from validator.quality.uniqueness import Claim, TooManyKeys, UniqueKey
from validator.records import HEADER_FAULTS, Headers, Record, read_headers
from validator.transform.rewriting import Rewriter
from validator.validation.checker import NO_EVENT

REPLAYED_HEADER = "validator.replayed"
SOURCE_TIME_HEADER = "validator.source.timestamp"

_DELETE = {"op": "d"}


class StreamReader(Protocol):
    """What the quality checks need from the gate's `StreamValidator`."""

    # The checks of every active version.
    checks: list[Checks]

    def read_delivered(self, value: bytes, headers: Headers | None, time: int) -> tuple[Checks | None, bool, Any]:
        """Decodes a record of the valid topic. Returns its version's checks, whether it is valid, and the event."""


class ClaimReader:
    """Finds the keys that records take. It raises `InfrastructureError` if a schema registry is out of reach."""

    def __init__(self, validator: StreamReader, options: ReadOptions, *, enforced: bool = True) -> None:
        """Unless the stream is `enforced`, its valid topic also holds invalid records, which take no key."""
        self._validator = validator
        self._enforced = enforced
        self.checks = [unique for checks in validator.checks for unique in checks.unique_keys]
        self._row_checks = list({unique.scope: unique for unique in self.checks if unique.scope.of_rows}.values())
        self._rewriter: Callable[[Checks], Rewriter] = cache(lambda checks: Rewriter(checks.contract, options))

    def change_in(self, checks: Checks, record: Record) -> Mapping[str, Any] | None:
        """Returns the whole Debezium change if the version has a check that needs it."""
        if checks.unique_keys and checks.unique_keys[0].scope.of_rows:
            with suppress(DecodeError):
                return self._rewriter(checks).change(record.value() or b"", _headers_of(record))
        return None

    def of_tombstone(self, record: Record, time: int) -> list[Claim]:
        """Returns claims that free the row's keys, since compaction can remove the delete before the tombstone."""
        return claims_in(NO_EVENT, self._row_checks, time, _DELETE, record.key())

    def of_record(self, record: Record) -> list[Claim]:
        """Returns the claims of a delivered record. It has taken its keys even if today's contract would reject it."""
        time, value, headers = record.timestamp()[1], record.value(), _headers_of(record)
        if value is None:
            return self.of_tombstone(record, time)
        checks, is_valid, event = self._validator.read_delivered(value, headers, time)
        if checks is None or not (is_valid or self._enforced):
            return []
        change = self.change_in(checks, record)
        try:
            claims = claims_in(event, checks.unique_keys, time, change, record.key())
        except TooManyKeys:
            return []
        # A replayed record has the time of its replay, and a late copy of it has the time of the original.
        if (first_time := _first_arrival(headers)) is not None:
            return [*(claim._replace(time=first_time) for claim in claims), *claims]
        return claims


def claims_in(
    event: Any, checks: Sequence[UniqueKey], time: int, change: Mapping[str, Any] | None, record_key: bytes | None
) -> list[Claim]:
    """Returns the claims of an event or a Debezium change. Raises `TooManyKeys` only for a check that blocks."""
    claims = []
    for check in checks:
        try:
            if change is not None:
                claims.append(check.row_claim(None if event is NO_EVENT else event, change, record_key, time))
            elif event is not NO_EVENT and not check.scope.of_rows:
                claims.append(Claim(check, check.keys(event), time))
        except TooManyKeys:
            if check.scope.blocks:
                raise
    return [claim for claim in claims if claim is not None]


def _headers_of(record: Record) -> Headers | None:
    try:
        return read_headers(record)
    except HEADER_FAULTS:
        return None


def _first_arrival(headers: Headers | None) -> int | None:
    """Returns the original timestamp of a replayed record. A replay adds its two headers last."""
    if not headers or len(headers) < 2 or (headers[-2][0], headers[-1][0]) != (REPLAYED_HEADER, SOURCE_TIME_HEADER):
        return None
    digits = headers[-1][1] or b""
    return int(digits) if digits.isdigit() and len(digits) < 19 else None
