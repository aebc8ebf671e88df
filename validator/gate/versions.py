"""Chooses the version of a contract that applies to a record, and validates the record against it."""

import math
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, NamedTuple

from validator.contract.history import History, NoVersion
from validator.contract.model import Contract, Format, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldPath
from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.formats.codec import Codec, DecodeError, ReadOptions, despite_mismatches
from validator.formats.codecs import codec_for
from validator.gate.observer import UNKNOWN_VERSION
from validator.gate.quarantine_headers import CONTRACT_HEADER, VERSION_HEADER
from validator.gate.upgrades import Upgraded, Upgrader, UpgradeTo, is_told_by_time, upgraders_for
from validator.quality.checks import Checks
from validator.records import Headers
from validator.validation.by_schema_id import BySchemaId
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Code, Verdict, rejection

# Producers choose the version names, so the caches that are keyed by them have limits.
_MAX_NAMES = 1000
_MAX_NAME_BYTES = 64
# After a wait, no other starts for this many times its length, so that made-up versions cannot stall a stream.
_COOLDOWN_FACTOR = 10
# This is later than any record's timestamp. An integer compares faster than infinity does.
_NEVER_MS = 2**63
_LAST_STEP = re.compile(rb"v?([0-9]+(?:\.[0-9]+){0,2})(?:\.schema)?(?:\.json|\.ya?ml)?#?")


@dataclass(frozen=True, slots=True)
class VersionPolicy:
    """Where a record names its version, and which version applies if it names none."""

    header: str
    # A dotted path, read in place of the header.
    field: str | None
    pinned: Version | None
    # The version that every forwarded record is to have. With it, a record's own version is never guessed.
    upgrade_to: UpgradeTo | None = None


class VersionValidator(Checker):
    """The `Checker` of one version, with that version's quality checks and headers."""

    def __init__(self, contract: Contract, options: ReadOptions, *, is_chosen: bool = False) -> None:
        super().__init__(contract, options, is_chosen=is_chosen)
        self.version = str(contract.number)
        self.checks = Checks(contract)
        # The hot path calls this in place of `decode_and_check`. It is stored because it is usually compiled code.
        # The event that it returns may hold only the fields that the quality checks read.
        self.check_streaming = self.streaming_validator(self.checks.paths)
        self.stamp: Headers = ((CONTRACT_HEADER, contract.name.encode()), (VERSION_HEADER, self.version.encode()))
        # The selector sets this if the stream upgrades to another version.
        self.upgrader: Upgrader | None = None

    def name_as_written(self, field: str, value: bytes, headers: Headers | None) -> bytes | None:
        """Decodes the record again to get a field with all its digits. Raises `DecodeError`."""
        return name_at(despite_mismatches(self._digits_codec.decode, value, headers)[0], self.contract, field)

    def type_named_in(
        self, event: object, field: str, value: bytes, headers: Headers | None, listed: Container[bytes]
    ) -> bytes | None:
        """Returns the type that a field of the decoded event names, whichever contract decoded it.

        Some contracts decode 7.50 in JSON as 7.5, and others keep its digits. So such a number counts as it is written
        if that type is listed, and otherwise in its shortest form.
        """
        number = _field_of(event, self.contract, field)
        if not isinstance(number, float | Decimal) or self.contract.format is not Format.JSON:
            return name_at(event, self.contract, field)
        with suppress(DecodeError):
            if (written := self.name_as_written(field, value, headers)) is not None and written in listed:
                return written
        return str(float(number)).encode()

    @cached_property
    def _digits_codec(self) -> Codec:
        return codec_for(self.contract, replace(self._options, keep_all_digits=True))


@dataclass(frozen=True, slots=True, eq=False)
class UnknownVersion:
    """Takes the place of a `VersionValidator` if no version applies to a record."""

    # The newest version, whose owner is the one to ask.
    contract: Contract
    verdict: Verdict
    # Set if the record names a version above the newest, which may be loaded soon.
    ahead: Version | None = None
    version: str = UNKNOWN_VERSION


class ValidationResult(NamedTuple):
    version_validator: VersionValidator | UnknownVersion
    # None for a null value, unless the key has violations.
    verdict: Verdict | None
    # `NO_EVENT` if none was decoded.
    event: Any
    key_passed: bool = True
    # What the valid topic gets in place of the record, if the stream upgrades it. `event` is then the upgraded one.
    upgraded: Upgraded | None = None


class VersionSelector:
    """Holds a `VersionValidator` for each active version of one contract, and chooses among them."""

    def __init__(self, history: History, policy: VersionPolicy, options: ReadOptions) -> None:
        self.history = history
        self.policy = policy
        self._validators = {contract.number: VersionValidator(contract, options) for contract in history.active}
        self.checks = [validator.checks for validator in self._validators.values()]
        self.newest = self._last_used = self._validators[history.newest.number]
        # For each version name that a record gave, or None: its validator, and the timestamps for which that holds.
        self.cache: dict[bytes | None, tuple[VersionValidator, int, int]] = {}
        starts = (contract.effective_from for contract in history.active)
        self._changes_ms = [-(-start.nanos // 10**6) for start in starts if start is not None]
        self._layouts_differ = _count_unframed_layouts(history) > 1
        self._unknown_versions = _unknown_versions(history, policy)
        self._ambiguous = _unknown(history, f"the versions differ in Avro layout, so {_where(policy)} must name one")
        self._check_policy()
        self._unnamed = _unknown(history, f"the stream upgrades records, so {_where(policy)} must name their version")
        self._withdrawn = _unknown(history, f"expected {_where(policy)} to name a version, found a withdrawn one")
        if policy.upgrade_to is not None:
            for number, upgrader in upgraders_for(history, self._validators, policy, options).items():
                self._validators[number].upgrader = upgrader
        # The records of a subject name their version by their schema id, and not in a header or a field.
        self.by_schema_id: BySchemaId[VersionValidator] | None = None
        if history.newest.is_subject and history.newest.subject:
            build, pinned = partial(VersionValidator, is_chosen=True), policy.pinned.major if policy.pinned else None
            self.by_schema_id = BySchemaId(history.newest.subject, options, build, pinned)

    @property
    def needs_header(self) -> bool:
        """Whether a record that names no version cannot be read."""
        return self._layouts_differ and self.policy.pinned in (None, *self.history.withdrawn)

    @property
    def would_guess(self) -> bool:
        """Whether the stream upgrades, and may be unable to tell the version of a record that names none."""
        if self.policy.upgrade_to is None or self.policy.pinned not in (None, *self.history.withdrawn):
            return False
        return not all(is_told_by_time(contract, self.history) for contract in self.history.active)

    @property
    def upgrade_obstacles(self) -> list[str]:
        """Why the records of some versions cannot be upgraded."""
        return [it.upgrader.obstacle for it in self._validators.values() if it.upgrader and it.upgrader.obstacle]

    def validate(self, value: bytes | None, headers: Headers | None, timestamp_ms: int) -> ValidationResult:
        """Chooses the record's version, and validates the value against it."""
        validator: VersionValidator | UnknownVersion
        if self.by_schema_id is not None:
            validator = self.newest if value is None else self.choose_by_schema_id(value, headers)
        elif self.policy.field is not None and value is not None:
            return self._validate_by_field(self.policy.field, value, headers, timestamp_ms)
        else:
            named = dict(headers or ()).get(self.policy.header) if self.policy.field is None else None
            validator = self.choose(named, timestamp_ms)
        if value is None:
            return ValidationResult(validator, None, NO_EVENT)
        if isinstance(validator, UnknownVersion):
            return ValidationResult(validator, validator.verdict, NO_EVENT)
        event, verdict = validator.decode_and_check(value, headers, timestamp_ms)
        return ValidationResult(validator, verdict, event)

    def choose(self, named: bytes | None, timestamp_ms: int) -> VersionValidator | UnknownVersion:
        """Returns the validator for a record that names this version, or that names none."""
        if (cached := self.cache.get(named)) and cached[1] <= timestamp_ms < cached[2]:
            return cached[0]
        if named is not None and len(named) > _MAX_NAME_BYTES:
            return self._unknown_versions[NoVersion.UNKNOWN]
        text = None if named is None else named.decode(errors="replace")
        number = None if text is None else Version.parse(text.strip())
        if self.needs_header and (named is None or number in self.history.withdrawn):
            return self._ambiguous
        choice = self.history.choose(text, self.policy.pinned, timestamp_ms)
        if choice is NoVersion.AHEAD:
            return UnknownVersion(self.history.newest, self._unknown_versions[choice].verdict, ahead=number)
        if isinstance(choice, NoVersion):
            return self._unknown_versions[choice]
        if self.policy.upgrade_to is not None and (unknown := self._if_guessed(choice, number, timestamp_ms)):
            return unknown
        if len(self.cache) >= _MAX_NAMES:
            self.cache.clear()
        validator = self._validators[choice.number]
        since = max((change for change in self._changes_ms if change <= timestamp_ms), default=0)
        until = min((change for change in self._changes_ms if change > timestamp_ms), default=_NEVER_MS)
        # The range starts at 1, so that a record without a timestamp misses the cache.
        self.cache[named] = validator, max(since, 1), until
        return validator

    def choose_by_schema_id(self, value: bytes, headers: Headers | None) -> VersionValidator | UnknownVersion:
        """Returns the validator for a record of a subject. It asks the registry about an id that is new here."""
        assert self.by_schema_id is not None
        try:
            return self.by_schema_id.choose(value, headers)
        except DecodeError as error:
            return UnknownVersion(self.history.newest, Verdict((error.violation,), 1))

    def _if_guessed(self, choice: Contract, named: Version | None, timestamp_ms: int) -> UnknownVersion | None:
        """Refuses a choice that is only likely. Cents and euros have the same shape, so validation would not tell."""
        if named is not None:
            return None if named == choice.number else self._withdrawn
        if choice.number == self.policy.pinned:
            return None
        has_begun = choice.effective_from is None or choice.effective_from.nanos <= timestamp_ms * 10**6
        return None if has_begun and is_told_by_time(choice, self.history) else self._unnamed

    def _validate_by_field(
        self, field: str, value: bytes, headers: Headers | None, timestamp_ms: int
    ) -> ValidationResult:
        # Consecutive records mostly have the same version, so the last one's validator usually decodes only once.
        reader = self._last_used
        event, verdict = reader.decode_and_check(value, headers, timestamp_ms)
        named = name_at(event, reader.contract, field)
        # A number that was decoded as 1.1 may stand as 1.10 in the record, which is another version.
        is_rounded = type(_field_of(event, reader.contract, field)) is float
        if reads_again := is_rounded and reader.contract.format is Format.JSON:
            # A decoded event can be large, so each is dropped before the record is decoded again.
            event = None
            try:
                named = reader.name_as_written(field, value, headers)
            except DecodeError as error:
                return ValidationResult(reader, Verdict((error.violation,), 1), NO_EVENT)
        validator = self.choose(version_in(named), timestamp_ms)
        if isinstance(validator, UnknownVersion):
            return ValidationResult(validator, validator.verdict, NO_EVENT)
        if reads_again or validator is not reader:
            self._last_used = validator
            del event
            event, verdict = validator.decode_and_check(value, headers, timestamp_ms)
        return ValidationResult(validator, verdict, event)

    def _check_policy(self) -> None:
        name, pinned = self.history.name, self.policy.pinned
        if pinned is not None and pinned not in self._validators and pinned not in self.history.withdrawn:
            hint = f"Use one of: {_listed(self.history)}."
            raise UsageError(Problem(None, f"contract '{name}' has no version {pinned} in force", hint))
        if self._layouts_differ and self.policy.field is not None:
            message = f"the versions of '{name}' differ in Avro layout, so no field can be read to choose one"
            raise UsageError(Problem(None, message, "Remove version_field, and send a version header or pin one."))


class VersionWait:
    """Waits once for each version above the newest to be loaded. Versions that appear during a wait share it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until = -math.inf
        self._deadlines: dict[Version, float] = {}

    def arrived(self, newest: Version) -> None:
        """Ends the cooldown if all versions of the last wait have been loaded, since none of them was made up."""
        awaited = [version for version, deadline in self._deadlines.items() if deadline == self._until]
        if awaited and max(awaited) <= newest:
            self._until = -math.inf

    def is_waiting(self, version: Version, now: float) -> bool:
        if version not in self._deadlines:
            if now >= self._until + _COOLDOWN_FACTOR * self._seconds:
                self._until = now + self._seconds
            if now >= self._until:
                return False
            if len(self._deadlines) >= _MAX_NAMES:
                self._deadlines.clear()
            self._deadlines[version] = self._until
        return now < self._deadlines[version]


def path_of(field: str, contract: Contract) -> FieldPath:
    """Splits a dotted path. The name of a declared field may hold a dot."""
    return contract.shape.paths.get(field) or tuple(field.split("."))


def name_at(event: object, contract: Contract, field: str) -> bytes | None:
    """Returns the version or type name in a field of the event, as the bytes that a header would hold."""
    if (name := _field_of(event, contract, field)) is None:
        return None
    return str(name).encode(errors="replace") if isinstance(name, str | int | float | Decimal) else b""


def _field_of(event: object, contract: Contract, field: str) -> object:
    for step in path_of(field, contract):
        event = event.get(step) if isinstance(event, dict) else None
    return event


def version_in(named: bytes | None) -> bytes | None:
    """Takes the version from the end of a schema's address, such as /shop/orders/1.1.0 or .../orders/v2.json."""
    if named is None or b"/" not in named:
        return named
    match = _LAST_STEP.fullmatch(named.rpartition(b"/")[2])
    return match[1] if match else named


def _count_unframed_layouts(history: History) -> int:
    """Counts the different binary layouts. Retired versions count, since the topic may still hold their records."""
    schemas = [
        contract.schema
        for contract in history.versions.values()
        if isinstance(contract.schema, AvroSchema) and contract.framing is Framing.NONE
    ]
    if len(schemas) < 2:
        return len(schemas)
    from validator.formats.avro.resolution import layout

    return len(set(map(layout, schemas)))


def _unknown_versions(history: History, policy: VersionPolicy) -> Mapping[NoVersion, UnknownVersion]:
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
