"""Checks a version's `upgrade`: its types, and what it makes of events that the old version accepts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from random import Random
from typing import Any

from validator.compatibility.diff.change import Change, format_list
from validator.compatibility.prover.oracle import Oracle, WireOracle, as_json
from validator.compatibility.prover.repair import ABSENT, with_value
from validator.compatibility.prover.valid_events import ValidEvents
from validator.compatibility.report import Evidence, Finding
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import NUMBERS, FieldPath, Shape, dotted
from validator.errors import ContractError
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.json.codec import encode_json
from validator.formats.json.values import to_json_value
from validator.transform.paths import FieldPath as WrittenPath
from validator.transform.repairs import RepairFailed
from validator.transform.upgrades import UpgradeStep, obstacle
from validator.validation.checker import Checker
from validator.verdict import CLEAN, Code, Severity, Verdict, rejection

_DRAWN_EVENTS = 30
_LONG_TEXT = 300


class UpgradeTrial:
    """Runs an upgrade on single events, as the gate would but without their framing and envelope."""

    def __init__(self, old: Contract, new: Contract) -> None:
        """Raises `ContractError` if the upgrade does not fit the two versions."""
        self.old, self.new = old, new = _unwrapped(old), _unwrapped(new)
        self.step = UpgradeStep(old, new, ReadOptions())
        self._old_checker, self._new_checker = Checker(old), Checker(new)
        self._wire = WireOracle(Oracle(old), old) if old.format.needs_schema else None

    def verdict(self, event: Any) -> Verdict | None:
        """Returns the new version's verdict on the upgraded event, or None if the old version rejects the event."""
        try:
            value = self._wire.serialised(event) if self._wire else encode_json(to_json_value(event, self.old.shape))
        except DecodeError:
            return None
        if value is None or not (before := self._old_checker.check(value)).valid:
            return None
        try:
            return self._new_checker.check(self.step.apply(value, None, is_clean=before is CLEAN)[0])
        except RepairFailed as reason:
            return rejection(Code.UPGRADE_FAILED, str(reason))

    def failures(self, verdict: Verdict) -> Iterator[tuple[str, str]]:
        """Yields the field and a sentence for each error in what `verdict` returned. Neither quotes the event."""
        for violation in verdict.violations:
            field = dotted(self.new.shape.nearest_declared(violation.path))
            if violation.code is Code.UPGRADE_FAILED:
                yield field, f"The upgrade fails: {violation.message}."
            elif violation.severity is Severity.ERROR:
                subject = f"rule '{violation.rule}'" if violation.rule else f"'{field}'" if field else "the event"
                yield field, f"After the upgrade, {subject} fails as {violation.code}: {violation.message}."


def upgrade_changes(old: Contract, new: Contract) -> Iterator[tuple[Change, tuple[Evidence, ...]]]:
    """Yields what there is to say of the new version's upgrade from `old`, with the events that show a failure."""
    if (upgrade := new.upgrade) is None:
        return
    if reason := obstacle(old, new):
        yield Change(ChangeId.UPGRADE_INVALID, "", f"The upgrade cannot run: {reason}.", upgrade.place), ()
        return
    try:
        trial = UpgradeTrial(old, new)
    except ContractError as error:
        for problem in error.problems:
            summary = f"The upgrade does not fit: {problem.message}."
            yield Change(ChangeId.UPGRADE_INVALID, "", summary, problem.place, advice=problem.hint), ()
        return
    if old.upgrade and (repeated := [it for it in upgrade.sets if it in old.upgrade.sets]):
        names = format_list(dotted(it.path) for it in repeated)
        summary = f"The upgrade sets {names} as that of version {old.version} does, so older events get it twice."
        yield Change(ChangeId.UPGRADE_REPEATED, "", summary, upgrade.place), ()
    tried, failed = 0, dict[str, dict[str, Evidence]]()
    for event in _events(trial):
        if (verdict := trial.verdict(event)) is not None:
            tried += 1
            for field, reason in trial.failures(verdict):
                failed.setdefault(field, {}).setdefault(reason, Evidence(reason, as_json(event)))
    for field, evidence in failed.items():
        summary = f"Some events that version {old.version} accepts cannot be upgraded{field and f', for {field!r}'}."
        yield Change(ChangeId.UPGRADE_FAILS, field, summary, upgrade.place), tuple(evidence.values())
    if not failed:
        outcome = f"passes on {tried} generated events" if tried else "was not run, since no valid event was found"
        yield (
            Change(ChangeId.UPGRADE_ADDED, "", f"The upgrade from version {old.version} {outcome}.", upgrade.place),
            (),
        )


def upgraded_version(new: Contract, earlier: Sequence[Contract]) -> Contract | None:
    """Returns the one of the `earlier` versions whose events `new` upgrades. The first is the version before."""
    if new.upgrade is None:
        return None
    wanted = new.upgrade.earlier or earlier[0].number
    return next((it for it in earlier if it.number == wanted and it.number < new.number), None)


def rename_note(changes: Sequence[Change], old: Contract, new: Contract) -> str | None:
    """Suggests the block that would let the gate carry out the renames among the changes."""
    if new.upgrade is not None or old.bare or new.bare or new.number <= old.number:
        return None
    sets, drops = {}, []
    for change in changes:
        if change.successor and (path := old.shape.paths.get(change.field)):
            *outside, _ = change.field.rsplit("[].", 1)
            steps = path[len(old.shape.paths[f"{outside[0]}[]"]) :] if outside else path
            fields = "".join(f".{step}" if step.isidentifier() else f"[{step!r}]" for step in steps)
            sets[change.successor] = ("item" if outside else "event") + fields
            drops.append(change.field)
    if not sets:
        return None
    entries = ", ".join(f"{_yaml(name)}: {_yaml(expression)}" for name, expression in sets.items())
    block = f"{{set: {{{entries}}}, drop: [{', '.join(map(_yaml, drops))}]}}"
    return f"To rename it in old events, add: upgrade: {block}"


def with_upgrade_advice(finding: Finding, new: Contract) -> Finding:
    """Replaces the advice to keep a field or to make it optional, if the upgrade takes care of it in old events."""
    if not finding.advice or new.upgrade is None:
        return finding
    is_gone = finding.change in (ChangeId.FIELD_REMOVED, ChangeId.FIELD_RENAMED)
    if is_gone and any(dotted(it.path) == finding.field for it in new.upgrade.drops):
        action = "drops"
    elif finding.change is ChangeId.FIELD_ADDED and any(dotted(it.path) == finding.field for it in new.upgrade.sets):
        action = "sets"
    else:
        return finding
    advice = f"The upgrade {action} it. Sign this off if its consumers move to a stream with 'upgrade_to'."
    return replace(finding, advice=advice)


def _yaml(text: str) -> str:
    return text if all(part.isidentifier() for part in text.split(".")) else as_json(text).decode()


def _unwrapped(contract: Contract) -> Contract:
    """Events in a format with no schema of the contract's own are tried as JSON."""
    has_schema = contract.format.needs_schema and contract.schema is not None
    wire_format = contract.format if has_schema else Format.JSON
    return replace(contract, format=wire_format, framing=Framing.NONE, envelope=Envelope.NONE, subject=None)


def _events(trial: UpgradeTrial) -> Iterator[Any]:
    """Yields usual events, and then events with an extreme value in each field that the upgrade reads."""
    events = ValidEvents(trial.old, Random(0))
    if events.fullest is None:
        return
    yield (fullest := events.fullest.value)
    yield (smallest := events.drawn(Random(0), 0))
    yield from (events.drawn(Random(seed), 0.5) for seed in range(_DRAWN_EVENTS))
    read: set[FieldPath] = {path for formula in trial.step.formulas.values() for path in formula.inputs if path}
    for path in sorted(read):
        for event in (smallest, fullest):
            for place in list(WrittenPath("", path).expand(event))[:1]:
                for value in _extremes(trial.old.shape.at(path)):
                    try:
                        yield with_value(event, place, value)
                    except (LookupError, TypeError):
                        # The smallest event lacks the object that holds this field.
                        break


def _extremes(shape: Shape | None) -> list[Any]:
    """Lists values that may be valid for a field. The old version rejects those that are not."""
    values: list[Any] = [None, ABSENT]
    if shape is None:
        return values
    limits = shape.constraints
    if shape.type in NUMBERS:
        bounds = [it for it in limits.stated().values() if isinstance(it, Decimal)]
        numbers: list[int | Decimal] = [
            0,
            1,
            -1,
            Decimal("0.001"),
            *(it + step for it in bounds for step in (0, 1, -1)),
            10**9 + 1,
            2**63 - 1,
        ]
        values += (int(it) if it == int(it) else it for it in numbers)
    values += ("", "x", "x" * (limits.min_length or 0), "x" * min(limits.max_length or _LONG_TEXT, _LONG_TEXT))
    return [*values, True, False, [], {}, *(shape.allowed_values or ())]
