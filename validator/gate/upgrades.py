"""Under `upgrade_to`, takes a valid record from its own version to the stream's, and validates it there."""

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Literal

import msgspec

from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.shape import FieldType
from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.formats.codec import ReadOptions
from validator.gate.violation_paths import field_of
from validator.quality.batch import QualityBatch
from validator.records import Headers, Record
from validator.transform.repairs import RepairFailed
from validator.transform.upgrades import UpgradeStep, VersionField, obstacle
from validator.verdict import CLEAN, MAX_VIOLATIONS, Code, Severity, Verdict, Violation, rejection, subject_of

if TYPE_CHECKING:
    from validator.gate.versions import VersionPolicy, VersionValidator

NEWEST: Final = "newest"
UpgradeTo = Version | Literal["newest"]

# The version at the end of a schema's address, with what stands before and after it.
_IN_ADDRESS = re.compile(r"(.*/v?)[0-9]+(?:\.[0-9]+){0,2}([^/]*)", re.DOTALL)


class Upgraded(msgspec.Struct):
    """A record in the shape of the stream's version, which has passed that version."""

    validator: "VersionValidator"
    value: bytes
    headers: Headers
    event: Any

    def check_quality(self, quality: QualityBatch, verdict: Verdict, time: int, original: Record) -> Verdict:
        """Runs the checks of the stream's version, since uniqueness is rebuilt from what the valid topic holds."""
        return quality.check(self.validator.checks, self.event, verdict, time, _UpgradedRecord(original, self))


class _UpgradedRecord:
    """Presents an upgraded record as a `Record`."""

    __slots__ = ("_original", "_upgraded")

    def __init__(self, original: Record, upgraded: Upgraded) -> None:
        self._original, self._upgraded = original, upgraded

    def offset(self) -> int:
        return self._original.offset()

    def key(self) -> bytes | None:
        return self._original.key()

    def value(self) -> bytes | None:
        return self._upgraded.value

    def timestamp(self) -> tuple[int, int]:
        return self._original.timestamp()

    def headers(self) -> Headers | None:
        return self._upgraded.headers


class Upgrader:
    """The steps from one version to the stream's. If there is an `obstacle`, every record fails with that reason."""

    def __init__(
        self, steps: list[UpgradeStep], target: "VersionValidator", policy: "VersionPolicy", obstacle: str | None = None
    ) -> None:
        self.obstacle = obstacle
        self._steps, self._target = steps, target
        self._header = policy.header, target.contract.version.encode()

    def apply(
        self, value: bytes, headers: Headers | None, timestamp_ms: int, own: Verdict, *, streaming: bool = False
    ) -> Upgraded | Verdict:
        """Returns the upgraded record, or the verdict that says why there is none. `own` is its valid verdict so far.

        With `streaming`, the event may hold only the fields that the quality checks read.
        """
        target = self._target
        if self.obstacle:
            return rejection(Code.UPGRADE_FAILED, self.obstacle)
        is_clean = own is CLEAN
        for step in self._steps:
            try:
                value, headers = step.apply(value, headers, is_clean=is_clean)
            except RepairFailed as reason:
                return step_failure(step.new, reason)
            is_clean = False
        # The new version's header replaces the old one. Before Python 3.12, a comprehension would cost a call.
        name, old_headers, headers = self._header[0], headers or (), []
        for header in old_headers:
            if header[0] != name:
                headers.append(header)
        headers.append(self._header)
        if streaming and not target.reads_now:
            event, verdict = target.check_streaming(value, headers)
        else:
            event, verdict = target.decode_and_check(value, headers, timestamp_ms)
        if verdict is not CLEAN and not verdict.valid:
            return rejected_after_upgrade(target.contract, verdict)
        return Upgraded(target, value, headers, event)


def step_failure(new: Contract, reason: RepairFailed) -> Verdict:
    return rejection(Code.UPGRADE_FAILED, f"the upgrade to version {new.version} failed: {reason}")


def rejected_after_upgrade(new: Contract, verdict: Verdict) -> Verdict:
    """Restates the new version's errors. Their paths do not lead into the original, so the message names the field."""
    failures: dict[Violation, None] = {}
    for violation in verdict.violations:
        if violation.severity is Severity.ERROR:
            subject = subject_of(violation.code, field_of(violation, new.shape), violation.rule)
            cause = f"{violation.code} {subject}".rstrip()
            message = f"version {new.version} rejects the upgraded event: {cause}: {violation.message}"
            failures[Violation(Code.UPGRADE_FAILED, "", message)] = None
    return Verdict(tuple(failures)[:MAX_VIOLATIONS], len(failures))


def upgraders_for(
    history: History, validators: Mapping[Version, "VersionValidator"], policy: "VersionPolicy", options: ReadOptions
) -> dict[Version, Upgrader]:
    """Returns an `Upgrader` for each active version but the stream's. Raises `UsageError` for a faulty upgrade."""
    target = validators[_target_number(history, policy)]
    goal = later = target.contract
    chains: dict[Version, list[UpgradeStep]] = {goal.number: []}
    version_field, end = _version_field(goal, policy), None
    while end is None and later.number > history.active[0].number:
        earlier = _source_of(later, history)
        end = earlier if isinstance(earlier, str) else obstacle(earlier, later)
        if end is None and isinstance(earlier, Contract):
            step = UpgradeStep(earlier, later, options, version_field if later is goal else None)
            chains[earlier.number], later = [step, *chains[later.number]], earlier

    def why_none(number: Version) -> str:
        version = history.versions[number].version
        if number > goal.number:
            return f"version {version} is above the stream's upgrade_to, {goal.version}, and nothing is downgraded"
        cause = end if end and number < later.number else "an upgrade's 'from' leaves that version out"
        return f"version {version} cannot be upgraded to {goal.version}: {cause}"

    return {
        number: Upgrader(chains.get(number, []), target, policy, None if number in chains else why_none(number))
        for number in validators
        if number != goal.number
    }


def is_told_by_time(contract: Contract, history: History) -> bool:
    """Whether `effective_from` settles that a record is of this version, when that is the newest one in effect."""
    if contract.effective_from is not None:
        return True
    # Without a date of its own it stands for all versions up to it, so no upgrade may lie between those.
    shares_a_shape = not any(it.upgrade for it in history.versions.values() if it.number <= contract.number)
    return shares_a_shape and contract is not history.newest


def _target_number(history: History, policy: "VersionPolicy") -> Version:
    if history.newest.is_subject:
        message = f"subject '{history.name}' cannot say how to upgrade its records"
        hint = "Remove upgrade_to, or write a contract for each version with 'schema: subject:NAME@VERSION'."
        raise UsageError(Problem(None, message, hint))
    for contract in history.active:
        if contract.number == policy.upgrade_to or (policy.upgrade_to == NEWEST and contract is history.newest):
            return contract.number
    hint = f"Give upgrade_to one of: {', '.join(it.version for it in history.active)}, {NEWEST}."
    raise UsageError(Problem(None, f"contract '{history.name}' has no version {policy.upgrade_to} in force", hint))


def _source_of(later: Contract, history: History) -> Contract | str:
    """Returns the version whose events `later` upgrades, or why that is not known."""
    if later.upgrade and (named := later.upgrade.earlier):
        return history.versions.get(named) or f"version {later.version} upgrades from {named}, which is not in force"
    earlier = history.versions[max(number for number in history.versions if number < later.number)]
    for number in history.withdrawn:
        # The later version may have been written for the withdrawn one's shape, or for the one before that.
        if earlier.number < number < later.number:
            return (
                f"version {number} is withdrawn, so it is not clear what version {later.version} starts from; "
                "add a version whose upgrade has 'from'"
            )
    return earlier


def _version_field(goal: Contract, policy: "VersionPolicy") -> VersionField | None:
    if policy.field is None:
        return None
    path = goal.shape.paths.get(policy.field) or tuple(policy.field.split("."))
    shape = goal.shape.at(path)
    return VersionField(path, partial(_renewed, goal, shape.type if shape else FieldType.ANY))


def _renewed(goal: Contract, kind: FieldType, old: Any) -> Any:
    """Writes the stream's version as the record wrote its own: as a number, as text, or in a schema's address."""
    if isinstance(old, str) and (address := _IN_ADDRESS.fullmatch(old)):
        return f"{address[1]}{goal.version}{address[2]}"
    wants_number = kind in (FieldType.INTEGER, FieldType.NUMBER) or (kind is FieldType.ANY and type(old) is int)
    return goal.number.major if wants_number and goal.number == Version(goal.number.major) else goal.version
