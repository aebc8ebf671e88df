"""Which version of the contract judges a record."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from validator.contract.history import History, NoVersion
from validator.contract.model import Contract, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.formats.codec import ReadOptions
from validator.gate.observer import UNKNOWN_VERSION
from validator.gate.quarantine_headers import CONTRACT_HEADER, VERSION_HEADER
from validator.quality.checks import Checks
from validator.records import Headers
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Code, Verdict, rejection

# Producers choose the names, so whatever is kept for each name is bounded.
_MAX_NAMES = 1000
_MAX_NAME_BYTES = 64
# After a wait, no other starts for this many times its length: a run of made-up versions cannot stall a stream.
_REST_FACTOR = 10
# Past any record's timestamp. An integer compares faster than infinity does.
_NEVER_MS = 2**63


@dataclass(frozen=True, slots=True)
class VersionPolicy:
    header: str
    # A dotted path, read in place of the header.
    field: str | None
    pinned: Version | None


class VersionValidator:
    """One version, ready to check records."""

    def __init__(self, contract: Contract, checker: Checker) -> None:
        self.contract = contract
        self.version = str(contract.number)
        self.check = checker.check
        self.decode_and_check = checker.decode_and_check
        self.checks = Checks(contract)
        # Like `inspect`, but the event may hold no more than the checks read.
        self.skim = checker.streaming_validator(self.checks.paths)
        self.stamp: Headers = ((CONTRACT_HEADER, contract.name.encode()), (VERSION_HEADER, self.version.encode()))


@dataclass(frozen=True, slots=True, eq=False)
class UnknownVersion:
    """Stands in where no version judges a record. `contract` is the newest, whose owner is the one to ask."""

    contract: Contract
    verdict: Verdict
    # A version above the newest, which may just be on its way.
    ahead: Version | None = None
    version: str = UNKNOWN_VERSION


class VersionSelector:
    """The choice among the versions of one history. A new history gets a new `VersionSelector`."""

    def __init__(self, history: History, policy: VersionPolicy, options: ReadOptions) -> None:
        self.history = history
        self.policy = policy
        self._validators = {
            contract.number: VersionValidator(contract, Checker(contract, options)) for contract in history.active
        }
        self.checks = [judge.checks for judge in self._validators.values()]
        self.newest = self._likeliest = self._validators[history.newest.number]
        # For each name that a record gave (None if it gave none): its judge, and from when until when that holds.
        self.recent: dict[bytes | None, tuple[VersionValidator, int, int]] = {}
        starts = (contract.effective_from for contract in history.active)
        self._changes_ms = [-(-start.nanos // 10**6) for start in starts if start is not None]
        self._layouts_differ = _count_unframed_layouts(history) > 1
        self._unjudged = _without_judge(history, policy)
        self._ambiguous = _unknown(history, f"the versions differ in Avro layout, so {_where(policy)} must name one")
        self._refuse_impossible_policy()

    @property
    def needs_header(self) -> bool:
        """Whether a record that names no version cannot be read."""
        return self._layouts_differ and self.policy.pinned in (None, *self.history.withdrawn)

    def validate(
        self, value: bytes | None, headers: Headers | None, timestamp_ms: int
    ) -> tuple[VersionValidator | UnknownVersion, Verdict | None, Any]:
        """Who judges the record, the verdict (None for a tombstone, which holds nothing to judge) and the event."""
        if self.policy.field is not None and value is not None:
            return self._judge_by_field(self.policy.field, value, headers, timestamp_ms)
        named = dict(headers or ()).get(self.policy.header) if self.policy.field is None else None
        judge = self._choose(named, timestamp_ms)
        if value is None:
            return judge, None, NO_EVENT
        if isinstance(judge, UnknownVersion):
            return judge, judge.verdict, NO_EVENT
        event, verdict = judge.decode_and_check(value, headers)
        return judge, verdict, event

    def _judge_by_field(
        self, field: str, value: bytes, headers: Headers | None, timestamp_ms: int
    ) -> tuple[VersionValidator | UnknownVersion, Verdict, Any]:
        # Neighbours mostly share a version, so the reading that finds the field is usually the one that counts.
        reader = self._likeliest
        event, verdict = reader.decode_and_check(value, headers)
        judge = self._choose(name_at(event, reader.contract, field), timestamp_ms)
        if isinstance(judge, UnknownVersion):
            return judge, judge.verdict, NO_EVENT
        if judge is not reader:
            self._likeliest = judge
            # A decoded event can be large, so the first is dropped before the record is decoded again.
            del event
            event, verdict = judge.decode_and_check(value, headers)
        return judge, verdict, event

    def _choose(self, named: bytes | None, timestamp_ms: int) -> VersionValidator | UnknownVersion:
        if (recent := self.recent.get(named)) and recent[1] <= timestamp_ms < recent[2]:
            return recent[0]
        if named is not None and len(named) > _MAX_NAME_BYTES:
            return self._unjudged[NoVersion.UNKNOWN]
        text = None if named is None else named.decode(errors="replace")
        number = None if text is None else Version.parse(text.strip())
        if self.needs_header and (named is None or number in self.history.withdrawn):
            return self._ambiguous
        choice = self.history.choose(text, self.policy.pinned, timestamp_ms)
        if choice is NoVersion.AHEAD:
            return UnknownVersion(self.history.newest, self._unjudged[choice].verdict, ahead=number)
        if isinstance(choice, NoVersion):
            return self._unjudged[choice]
        if len(self.recent) >= _MAX_NAMES:
            self.recent.clear()
        judge = self._validators[choice.number]
        since = max((change for change in self._changes_ms if change <= timestamp_ms), default=0)
        until = min((change for change in self._changes_ms if change > timestamp_ms), default=_NEVER_MS)
        self.recent[named] = judge, max(since, 1), until
        return judge

    def _refuse_impossible_policy(self) -> None:
        name, pinned = self.history.name, self.policy.pinned
        if pinned is not None and pinned not in self._validators and pinned not in self.history.withdrawn:
            hint = f"Use one of: {_listed(self.history)}."
            raise UsageError(Problem(None, f"contract '{name}' has no version {pinned} in force", hint))
        if self._layouts_differ and self.policy.field is not None:
            message = f"the versions of '{name}' differ in Avro layout, so no field can be read to choose one"
            raise UsageError(Problem(None, message, "Remove version_field, and send a version header or pin one."))


class VersionWait:
    """Gives a version above the newest one chance to arrive. Versions met during one wait share it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until = -math.inf
        self._deadlines: dict[Version, float] = {}

    def arrived(self, newest: Version) -> None:
        """A wait that brought all its versions was for no made-up one, so the next rollout gets a whole wait too."""
        awaited = [version for version, deadline in self._deadlines.items() if deadline == self._until]
        if awaited and max(awaited) <= newest:
            self._until = -math.inf

    def goes_on(self, version: Version, now: float) -> bool:
        if version not in self._deadlines:
            if now >= self._until + _REST_FACTOR * self._seconds:
                self._until = now + self._seconds
            if now >= self._until:
                return False
            if len(self._deadlines) >= _MAX_NAMES:
                self._deadlines.clear()
            self._deadlines[version] = self._until
        return now < self._deadlines[version]


def name_at(event: object, contract: Contract, field: str) -> bytes | None:
    """What a field says, as a header would say it."""
    for step in contract.shape.paths.get(field) or field.split("."):
        event = event.get(step) if isinstance(event, dict) else None
    if event is None:
        return None
    return str(event).encode(errors="replace") if isinstance(event, str | int | float | Decimal) else b""


def _count_unframed_layouts(history: History) -> int:
    """Retired versions count, since the topic may still hold their bytes."""
    schemas = [
        contract.schema
        for contract in history.versions.values()
        if isinstance(contract.schema, AvroSchema) and contract.framing is Framing.NONE
    ]
    if len(schemas) < 2:
        return len(schemas)
    from validator.formats.avro.resolution import layout

    return len(set(map(layout, schemas)))


def _without_judge(history: History, policy: VersionPolicy) -> Mapping[NoVersion, UnknownVersion]:
    expected = f"expected {_where(policy)} to name one of the versions {_listed(history)}"
    return {
        NoVersion.UNKNOWN: _unknown(history, f"{expected}, found something else"),
        NoVersion.RETIRED: _unknown(history, f"{expected}, found a retired one"),
        NoVersion.AHEAD: _unknown(history, f"{expected}, found a later one"),
        NoVersion.NONE_IN_EFFECT: _unknown(history, "no version was in effect yet at the record's timestamp"),
    }


def _unknown(history: History, message: str) -> UnknownVersion:
    return UnknownVersion(history.newest, rejection(Code.UNKNOWN_VERSION, message))


def _where(policy: VersionPolicy) -> str:
    return f"header '{policy.header}'" if policy.field is None else f"field '{policy.field}'"


def _listed(history: History) -> str:
    return ", ".join(contract.version for contract in history.active)
