"""Selects quarantined records. Every command uses these same filters."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from validator.contract.timestamps import time_text
from validator.errors import Place, Problem, UsageError
from validator.formats.json.values import to_json_value
from validator.gate.quarantine_headers import Origin
from validator.quarantine.reading.causes import cause_of
from validator.quarantine.reading.events import EventReader
from validator.quarantine.storage.records import QuarantinedRecord
from validator.validation.cel import ErrorValue, Expression, with_decimals
from validator.validation.checker import NO_EVENT
from validator.verdict import Code, Severity, Violation, pointer_steps

_POSITION = re.compile(
    r"(?:(?P<topic>[\w.-]+):(?=\d+:))?(?P<at>\d{1,10})(?::(?P<a>\d{1,19})(?P<to>-(?P<b>\d{1,19})?)?)?"
)
_MAX_OFFSET = 2**63
_MAX_REASONS = 20
_CACHED_CAUSES = 4096
_PART_OF_KEY = "it is only a part of the key; give every field as JSON, or use --where 'key.FIELD == ...'"
_BINARY_KEY = "the key is binary and could not be decoded; check key_contract, or give hex:"

_parse_json = msgspec.json.Decoder(float_hook=Decimal).decode


class OffsetRange(NamedTuple):
    """A range of offsets in one partition of the source topic, as given to `--position`."""

    topic: str | None
    partition: int
    offsets: range

    @classmethod
    def parse(cls, text: str) -> "OffsetRange":
        if match := _POSITION.fullmatch(text.strip()):
            first = int(match["a"] or 0)
            last = int(match["b"] or _MAX_OFFSET) if match["to"] or not match["a"] else first
            if first <= last:
                return cls(match["topic"], int(match["at"]), range(first, last + 1))
        hint = "Write a partition (2), an offset in it (2:1500), a range (2:1500-1600) or orders.raw:2:1500."
        raise UsageError(Problem(Place("--position"), f"'{text}' is not a source position", hint))

    def __str__(self) -> str:
        first, last = self.offsets.start, self.offsets.stop - 1
        offsets = f"{first}" if first == last else f"{first}-{'' if last == _MAX_OFFSET else last}"
        return f"{f'{self.topic}:' if self.topic else ''}{self.partition}:{offsets}"

    def contains(self, origin: Origin) -> bool:
        return (
            self.topic in (None, origin.topic) and origin.partition == self.partition and origin.offset in self.offsets
        )


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The filters of one command. A record must match every filter that is given, by any one of its values."""

    since_ms: int | None = None
    until_ms: int | None = None
    causes: frozenset[str] = frozenset()
    codes: frozenset[Code] = frozenset()
    fields: tuple[str, ...] = ()
    rules: frozenset[str] = frozenset()
    producers: frozenset[str] = frozenset()
    keys: frozenset[bytes] = frozenset()
    positions: tuple[OffsetRange, ...] = ()
    where: str | None = None
    # This selects the records that a later one replaces. `QuarantineContext` applies it, as it needs other records.
    superseded: bool = False

    @property
    def needs_contracts(self) -> bool:
        """Whether a filter would choose other records if the stream's contracts were missing."""
        return bool(self.causes or self.superseded) or self.reveals_values

    @property
    def reveals_values(self) -> bool:
        """Whether the records that match tell something of masked values. A field's path can test for a map's key."""
        return bool(self.fields or self.keys or self.where is not None)

    @property
    def names_held_records(self) -> bool:
        """Whether the filters can only match a held record by asking for it. They are valid, and need no repair."""
        are_single = bool(self.positions) and all(it.offsets.stop - it.offsets.start == 1 for it in self.positions)
        return bool(self.codes or self.causes) or are_single

    def flags(self) -> Iterator[tuple[str, str | None]]:
        """Yields the name and value of each flag that gives these filters. A switch has no value."""
        for name, time_ms in (("since", self.since_ms), ("until", self.until_ms)):
            if time_ms is not None:
                yield name, time_text(time_ms)
        keys = (
            key.decode() if _is_text(key) and not key.startswith(b"hex:") else f"hex:{key.hex()}" for key in self.keys
        )
        for name, values in (
            ("cause", self.causes),
            ("code", self.codes),
            ("field", self.fields),
            ("rule", self.rules),
            ("producer", self.producers),
            ("key", keys),
            ("position", self.positions),
            ("where", () if self.where is None else (self.where,)),
        ):
            yield from ((name, value) for value in sorted(map(str, values)))
        if self.superseded:
            yield "superseded", None


class Selection:
    """Applies `Criteria` to one record at a time."""

    def __init__(self, criteria: Criteria, events: EventReader, producer_header: str) -> None:
        """Compiles the filters. Raises `UsageError` if `--where` is not a valid expression."""
        self._criteria = criteria
        self._events = events
        self._producer_header = producer_header
        self._where = None
        if criteria.where is not None:
            self._where = Expression(criteria.where, ("raw", "event", "key", "headers"), Place("--where"))
        # The records for which `--where` gave neither true nor false, by reason.
        self.unevaluated: Counter[str] = Counter()
        self._id_of = lru_cache(_CACHED_CAUSES)(attrgetter("id"))
        self._keys = list(map(WantedKey, criteria.keys))
        self._seeks_text_key = any(map(_is_text, criteria.keys))
        # The records that `--key` left out although the user may have meant them, by reason.
        self.possible_keys: Counter[str] = Counter()

    def matches(self, record: QuarantinedRecord) -> bool:
        wanted = self._criteria
        return (
            (wanted.since_ms is None or record.time_ms >= wanted.since_ms)
            and (wanted.until_ms is None or record.time_ms < wanted.until_ms)
            and (
                not wanted.positions or any(position.contains(record.evidence.origin) for position in wanted.positions)
            )
            and (not wanted.producers or record.producer(self._producer_header) in wanted.producers)
            and (not (wanted.causes or wanted.codes or wanted.fields or wanted.rules) or self._has_cause(record))
            and (not wanted.keys or self._has_key(record))
            and (self._where is None or self._satisfies(self._where, record))
        )

    def _has_key(self, record: QuarantinedRecord) -> bool:
        if record.key is None or record.key in self._criteria.keys:
            return record.key is not None
        if (key := self._events.key(record)) is NO_EVENT:
            if self._seeks_text_key and (not _is_text(record.key) or self._is_wanted_in_avro(record.key)):
                self.possible_keys[_BINARY_KEY] += 1
        elif any(wanted.is_whole(key) for wanted in self._keys):
            return True
        elif any(wanted.is_part(key) for wanted in self._keys):
            self.possible_keys[_PART_OF_KEY] += 1
        return False

    def _is_wanted_in_avro(self, key: bytes) -> bool:
        """Whether this is a wanted key as an Avro string. For 16 to 63 bytes, the length prefix looks like text."""
        return len(key) > 1 and key[1:] in self._criteria.keys and key[0] == 2 * (len(key) - 1)

    def _has_cause(self, record: QuarantinedRecord) -> bool:
        """Whether a single violation matches the code, the field and the rule, as on a line of the summary."""
        wanted, evidence = self._criteria, record.evidence
        violations = evidence.violations
        if wanted.fields:
            declared = self._events.shape(evidence.contract, evidence.version).paths
            # A header does not hold map keys or undeclared names, so only the value can tell whether they match.
            if any(field not in declared for field in wanted.fields):
                violations += self._events.violations(record, unmask=True)
        return any(
            violation.severity is Severity.ERROR
            and (not wanted.causes or self._id_of(cause_of(record, violation, self._events)) in wanted.causes)
            and (not wanted.codes or violation.code in wanted.codes)
            and (not wanted.rules or violation.rule in wanted.rules)
            and (not wanted.fields or self._is_about_field(record, violation))
            for violation in violations
        )

    def _is_about_field(self, record: QuarantinedRecord, violation: Violation) -> bool:
        declared = self._events.field(record.evidence.contract, record.evidence.version, violation)
        # The second form lets `--field` name a field that no contract declares.
        paths = (declared, ".".join(pointer_steps(violation.path)), violation.path)
        return any(
            path == field or (field and path.startswith((f"{field}.", f"{field}[", f"{field}/")))
            for field in self._criteria.fields
            for path in paths
        )

    def _satisfies(self, where: Expression, record: QuarantinedRecord) -> bool:
        raw = self._events.raw(record)
        shape = self._events.shape(record.evidence.contract, record.evidence.version)
        event = None if raw is NO_EVENT else with_decimals(raw, shape)
        headers = {name: _text(content) for name, content in record.headers}
        if (key := self._events.key(record)) is NO_EVENT:
            key = _text(record.key)
        answer = where.holds({"raw": event, "event": event, "key": key, "headers": headers})
        if isinstance(answer, ErrorValue):
            reason = "the record holds no event" if raw is NO_EVENT else answer.reason
            has_room = reason in self.unevaluated or len(self.unevaluated) < _MAX_REASONS
            self.unevaluated[reason if has_room else "other reasons"] += 1
        return answer is True


class WantedKey:
    """What a user gave as `--key`, to be compared with decoded keys both as text and as JSON."""

    def __init__(self, given: bytes) -> None:
        self._forms: list[Any] = [given.decode(errors="surrogateescape"), given]
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            self._forms.append(_parse_json(given))

    def is_whole(self, key: Any) -> bool:
        """Whether it equals the key. A key with a single field can also be given as that field's value."""
        return self._equals(key) or (isinstance(key, dict) and len(key) == 1 and self.is_part(key))

    def is_part(self, key: Any) -> bool:
        """Whether it gives the value of one of the key's fields, or some of its fields as JSON."""
        if not isinstance(key, dict):
            return False
        named = self._forms[-1] if isinstance(self._forms[-1], dict) else {}
        return any(map(self._equals, key.values())) or bool(named and self._equals({it: key.get(it) for it in named}))

    def _equals(self, value: Any) -> bool:
        # The second form is the one that `show` prints, in which a date is text and bytes are base64.
        return value in self._forms or to_json_value(value, None) in self._forms


def _is_text(key: bytes) -> bool:
    return (text := key.decode(errors="replace")).isprintable() and "\ufffd" not in text


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace")
