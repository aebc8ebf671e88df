"""Validates the records of one stream, which has a contract for each event type and perhaps one for the key."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from validator.contract.history import History, NoVersion
from validator.contract.model import Contract, Format, Framing
from validator.contract.shape import FieldType, Shape
from validator.contract.version import Version
from validator.errors import Place, Problem, UsageError
from validator.formats.codec import ReadOptions
from validator.gate.choices import Choices, EventTypes
from validator.gate.observer import UNKNOWN_CONTRACT
from validator.gate.versions import UnknownVersion, ValidationResult, VersionSelector, VersionValidator
from validator.gate.violation_paths import in_the_key
from validator.quality.checks import Checks
from validator.records import Headers
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import CLEAN, Code, Verdict, combined, rejection

_NO_CONTRACT = Contract(
    name=UNKNOWN_CONTRACT, version="0", number=Version(0), shape=Shape(FieldType.ANY), declared=None, place=Place("")
)
_NO_KEY = rejection(Code.REQUIRED, "expected a key, found none")
_KEY_NOT_TEXT = rejection(Code.MALFORMED, "expected text in UTF-8, found other bytes")


class KeyValidator:
    """Validates record keys against the stream's key contract."""

    def __init__(self, history: History, options: ReadOptions) -> None:
        self.history = history
        self._checks = {it.number: (it, _key_check(it, options)) for it in history.active}
        # Most key contracts have one version, and then no record needs to choose.
        self._only = self._checks[history.active[0].number] if len(self._checks) == 1 else None

    def check(self, key: bytes | None, headers: Headers | None, timestamp_ms: int) -> Verdict:
        contract, check = self._only or self._checks[key_contract_at(self.history, timestamp_ms).number]
        if (verdict := _NO_KEY if key is None else check(key, headers, timestamp_ms)) is CLEAN:
            return CLEAN
        return Verdict(tuple(in_the_key(violation, contract.shape) for violation in verdict.violations), verdict.total)


def _key_check(contract: Contract, options: ReadOptions) -> Callable[[bytes, Headers | None, int], Verdict]:
    checker = Checker(contract, replace(options, is_key=True))

    def check_text(key: bytes, _: Headers | None, timestamp_ms: int) -> Verdict:
        try:
            return checker.check_event(key.decode(), timestamp_ms)
        except UnicodeDecodeError:
            return _KEY_NOT_TEXT

    return check_text if has_text_keys(contract) else checker.check


class StreamValidator:
    """Validates a record's key and value. Only its caches change: a reload makes a new one."""

    def __init__(
        self,
        default: VersionSelector | None,
        types: EventTypes | None = None,
        key: KeyValidator | None = None,
        shadow: VersionValidator | None = None,
    ) -> None:
        """`default` validates the records that name no type, which without `types` is all of them."""
        self._default, self._types, self._key = default, types, key
        candidates = (default, *(types.versions.values() if types else ()))
        self.versions = {versions.history.name: versions for versions in candidates if versions is not None}
        self.checks = [checks for versions in self.versions.values() for checks in versions.checks]
        self.shadow = shadow
        self.upgrades = any(versions.policy.upgrade_to is not None for versions in self.versions.values())
        self._choices = Choices(default, types)
        self.check_key = None if key is None else key.check
        # This selects the versions of the stream's only contract, or else of the last record's type.
        self._selector = next(iter(self.versions.values()))
        if types is not None:
            _require_readable_field(types, self.contracts)
            where = f"header '{types.header}'" if types.field is None else f"field '{types.field}'"
            expected = f"expected {where} to name one of the types {', '.join(map(bytes.decode, types.versions))}"
            self._unnamed = UnknownVersion(_NO_CONTRACT, rejection(Code.UNKNOWN_CONTRACT, f"{expected}, found none"))
            self._unknown = UnknownVersion(_NO_CONTRACT, rejection(Code.UNKNOWN_CONTRACT, f"{expected}, found another"))

    @property
    def hot_path_choices(self) -> Choices | None:
        """How the hot path chooses a record's validator. It is None if the stream needs more than the hot path does."""
        return self._choices if self.shadow is None and self._choices.are_possible else None

    @property
    def contracts(self) -> list[Contract]:
        """The active versions of the contracts for values."""
        return [contract for versions in self.versions.values() for contract in versions.history.active]

    @property
    def key_history(self) -> History | None:
        return None if self._key is None else self._key.history

    @property
    def key_contracts(self) -> tuple[Contract, ...]:
        return () if self._key is None else self._key.history.active

    def shadow_for(self, enforced: Contract) -> VersionValidator | None:
        """Returns the shadow, if it applies. Among several types, it applies only to the contract with its name."""
        shadow = self.shadow
        return shadow if shadow and (self._types is None or shadow.contract.name == enforced.name) else None

    def validate(
        self, key: bytes | None, value: bytes | None, headers: Headers | None, timestamp_ms: int
    ) -> ValidationResult:
        """Validates the key and the value, and upgrades the value if the stream does that.

        Raises `InfrastructureError` if a schema registry is out of reach.
        """
        # The key comes first, so that it is no longer in memory when the value is decoded.
        of_key = CLEAN if self._key is None else self._key.check(key, headers, timestamp_ms)
        result = self.validate_value(value, headers, timestamp_ms)
        if self.upgrades and value is not None:
            result = _upgraded(result, value, headers, timestamp_ms)
        if of_key is CLEAN:
            return result
        verdict = combined(of_key, CLEAN if result.verdict is None else result.verdict)
        return result._replace(verdict=verdict, key_passed=of_key.valid)

    def validate_value(self, value: bytes | None, headers: Headers | None, timestamp_ms: int) -> ValidationResult:
        """Chooses the record's event type, and validates the value against that type's contract."""
        types = self._types
        if types is None:
            return self._selector.validate(value, headers, timestamp_ms)
        if types.field is not None and value is not None:
            return self._validate_by_field(types, types.field, value, headers, timestamp_ms)
        named = None if types.header is None else dict(headers or ()).get(types.header)
        return self._validate_as(types, named, value, headers, timestamp_ms)

    def read_delivered(self, value: bytes, headers: Headers | None, time: int) -> tuple[Checks | None, bool, Any]:
        """Decodes a record of the valid topic. Returns its version's checks, whether it is valid, and the event."""
        if self._types is None and (simple := self._selector).policy.field is None and not simple.by_schema_id:
            chosen = simple.choose(dict(headers or ()).get(simple.policy.header), time)
            if isinstance(chosen, VersionValidator) and not chosen.reads_now:
                event, verdict = chosen.check_streaming(value, headers)
                return chosen.checks, verdict.valid, event
        result = self.validate_value(value, headers, time)
        if isinstance(result.version_validator, VersionValidator):
            return result.version_validator.checks, result.verdict is not None and result.verdict.valid, result.event
        # The record's version has been retired since, or this process has not loaded it yet.
        if (versions := self.versions.get(result.version_validator.contract.name)) is None:
            return None, False, NO_EVENT
        return versions.newest.checks, False, versions.newest.decode_and_check(value, headers)[0]

    def _validate_by_field(
        self, types: EventTypes, field: str, value: bytes, headers: Headers | None, timestamp_ms: int
    ) -> ValidationResult:
        # Consecutive records often have the same type, so the last one's contract often decodes only once.
        first = self._selector.validate(value, headers, timestamp_ms)
        named = None
        if isinstance(first.version_validator, VersionValidator):
            named = first.version_validator.type_named_in(first.event, field, value, headers, types.versions)
        if named is not None and types.versions.get(named) is self._selector:
            return first
        # A decoded event can be large, so each is dropped before the record is decoded again.
        del first
        failures = []
        # With binary formats, it may be that only the right contract can read the field.
        for versions in self.versions.values() if named is None else ():
            event, verdict = versions.newest.decode_and_check(value, headers)
            named = versions.newest.type_named_in(event, field, value, headers, types.versions)
            is_decoded = event is not NO_EVENT
            del event
            if named is not None:
                break
            if not is_decoded and not verdict.valid:
                failures.append(verdict)
        if self._default is None and len(failures) == len(self.versions):
            return ValidationResult(UnknownVersion(_NO_CONTRACT, failures[0]), failures[0], NO_EVENT)
        return self._validate_as(types, named, value, headers, timestamp_ms)

    def _validate_as(
        self, types: EventTypes, named: bytes | None, value: bytes | None, headers: Headers | None, timestamp_ms: int
    ) -> ValidationResult:
        versions = self._default if named is None else types.versions.get(named)
        if versions is None:
            unknown = self._unnamed if named is None else self._unknown
            return ValidationResult(unknown, None if value is None else unknown.verdict, NO_EVENT)
        self._selector = versions
        return versions.validate(value, headers, timestamp_ms)


class ContractSnapshot(NamedTuple):
    """What the contract reloader hands to the gate: the last validator that loaded, and any failure since."""

    validator: StreamValidator
    # Empty if the latest reload succeeded.
    failure: str = ""
    # A shadow must never affect the stream, so its failure makes no record wait.
    shadow_failure: str = ""


def _upgraded(result: ValidationResult, value: bytes, headers: Headers | None, timestamp_ms: int) -> ValidationResult:
    validator, own = result.version_validator, result.verdict
    if isinstance(validator, UnknownVersion) or validator.upgrader is None or own is None or not own.valid:
        return result
    outcome = validator.upgrader.apply(value, headers, timestamp_ms, own)
    if isinstance(outcome, Verdict):
        return ValidationResult(validator, combined(outcome, own), result.event)
    return ValidationResult(validator, own, outcome.event, upgraded=outcome)


def key_contract_at(history: History, timestamp_ms: int) -> Contract:
    """Returns the newest version in effect. A record's version header is about its value, so it plays no part."""
    chosen = history.choose(None, None, timestamp_ms)
    return history.active[0] if isinstance(chosen, NoVersion) else chosen


def has_text_keys(contract: Contract) -> bool:
    """Whether keys are plain text. Producers write a string key as it is, without JSON's quotes."""
    is_plain = contract.format is Format.JSON and contract.framing is Framing.NONE
    return is_plain and contract.shape.type in (FieldType.STRING, FieldType.UUID)


def _require_readable_field(types: EventTypes, contracts: list[Contract]) -> None:
    for contract in contracts if types.field is not None else ():
        if contract.format.needs_schema and contract.framing is Framing.NONE:
            message = f"unframed {contract.format.title()} can only be read once its type is known"
            raise UsageError(Problem(contract.place, message, "Use type_header in place of type_field."))
