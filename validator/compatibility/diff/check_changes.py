"""Lists the changes to a contract's rules and quality checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from datetime import timedelta
from typing import Any, TypeVar

from validator.compatibility.diff.change import Change, describe_change, format_value, same_words
from validator.compatibility.diff.field_changes import severity_clauses
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract, Rule
from validator.contract.quality import QualityCheck, ReferentialIntegrity, Uniqueness
from validator.contract.schema_rules import label_of
from validator.contract.shape import FieldPath, dotted
from validator.contract.timestamps import format_duration
from validator.validation.cel import RuleSet
from validator.validation.cel.parser import parse
from validator.validation.cel.syntax import CompileError
from validator.validation.schema_rules import graph_of, may_have_rules
from validator.verdict import Severity

_Named = TypeVar("_Named", Rule, QualityCheck)

_STRICTER_WHEN_HIGHER = {"threshold", "min"}
_STRICTER_WHEN_LOWER = {"max", "max_age", "tolerance", "z_score"}
# The usual advice is to start as a warning, but an annotation or an inline rule has no severity.
_TRY_IT_FIRST = "Make sure that producers comply first: --traffic tries it on real records."


def rule_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old.rules == new.rules:
        return
    reads = [RuleSet(contract.rules, contract.shape).reads for contract in (old, new)]
    for name, before, after in _paired(old.rules, new.rules):
        columns = tuple(sorted({dotted(path) for side in reads for path in side.get(name, ()) if path}))
        if after is None:
            # If a rule was removed along with one of its fields, its other fields are not affected.
            columns = tuple(column for column in columns if column not in new.shape.paths) or columns
        for change_id, clause in _rule_clauses(before, after):
            yield Change(change_id, "", f"Rule '{name}' {clause}.", after.place if after else None, name, columns)


def schema_rule_changes(old: Contract, new: Contract) -> Iterator[Change]:
    """Lists the changes to the rules that come with the schema or the subject."""
    if (old.schema, old.subject_rules) == (new.schema, new.subject_rules):
        return
    before, after = _schema_rules(old), _schema_rules(new)
    for path in after | before:
        columns = (dotted(path),) if path else ()
        for name, earlier, later in _paired(before.get(path, []), after.get(path, [])):
            for change_id, clause in _rule_clauses(earlier, later):
                summary, place = f"Rule '{name}' {clause}.", later.place if later else None
                advice = _TRY_IT_FIRST if change_id in (ChangeId.RULE_ADDED, ChangeId.RULE_CHANGED) else ""
                yield Change(change_id, "", summary, place, name, columns, advice=advice)


def _schema_rules(contract: Contract) -> dict[FieldPath, list[Rule]]:
    """Returns the rules at each path, in the form of a contract's own."""
    if contract.schema is None or not may_have_rules(contract.schema, contract.subject_rules):
        return {}
    found: dict[FieldPath, dict[str, Rule]] = {}
    for path, stated in graph_of(contract.schema, contract.subject_rules).rules():
        name, field, named = label_of(stated.name, path), contract.shape.at(path), found.setdefault(path, {})
        # Nothing keeps a schema from giving two rules one name.
        check = f"{named[name].check} && {stated.expr}" if name in named else stated.expr
        named[name] = Rule(name, check, stated.doc, stated.severity, field.place if field else None)
    return {path: list(named.values()) for path, named in found.items()}


def _rule_clauses(before: Rule | None, after: Rule | None) -> Iterator[tuple[ChangeId, str]]:
    def check(rule: Rule) -> str:
        return format_value(" ".join(rule.check.split()))

    if before and after:
        if before.name != after.name:
            yield ChangeId.RULE_RENAMED, f"is the new name of '{before.name}'"
        if _meaning(before) != _meaning(after):
            yield ChangeId.RULE_CHANGED, f"went from {check(before)} to {check(after)}"
        yield from severity_clauses(before.severity, after.severity)
        if not same_words(before.message, after.message):
            yield ChangeId.DESCRIPTION_CHANGED, "has a new message"
    elif after:
        yield ChangeId.RULE_ADDED, f"was added{_as_severity(after)}: {check(after)}"
    else:
        yield ChangeId.RULE_REMOVED, "was removed"


def quality_changes(old: Contract, new: Contract) -> Iterator[Change]:
    for name, before, after in _paired(old.quality, new.quality):
        columns = tuple(dict.fromkeys(column for it in (after, before) if it for column in check_columns(it)))
        field = columns[0] if len(columns) == 1 else ""
        for change_id, clause in _check_clauses(before, after):
            yield Change(change_id, field, f"Check '{name}' {clause}.", after.place if after else None, name, columns)


def _check_clauses(before: QualityCheck | None, after: QualityCheck | None) -> Iterator[tuple[ChangeId, str]]:
    if after is None:
        yield ChangeId.CHECK_REMOVED, "was removed"
    elif quarantines(after) and not (before and quarantines(before)):
        yield ChangeId.CHECK_ENFORCED, f"{'now' if before else 'was added, and'} quarantines the events that fail it"
    elif before is None:
        yield ChangeId.CHECK_ADDED, f"was added{_as_severity(after)}"
    else:
        if before.name != after.name:
            yield ChangeId.CHECK_RENAMED, f"is the new name of '{before.name}'"
        yield from _setting_clauses(before, after)
        yield from severity_clauses(before.severity, after.severity)
        if not same_words(before.description, after.description):
            yield ChangeId.DESCRIPTION_CHANGED, "has a new description"


def _setting_clauses(old: QualityCheck, new: QualityCheck) -> Iterator[tuple[ChangeId, str]]:
    if old.type != new.type:
        yield ChangeId.CHECK_CHANGED, f"went from {old.type} to {new.type}"
        return
    before, after = _settings(old), _settings(new)
    if keys := [key for key in after if before[key] != after[key]]:
        clauses = "; ".join(_describe_setting(key, before[key], after[key]) for key in keys)
        if all(_is_stricter(key, before[key], after[key]) for key in keys):
            yield ChangeId.CHECK_TIGHTENED, f"is stricter: {clauses}"
        else:
            yield ChangeId.CHECK_CHANGED, f"changed: {clauses}"


def _describe_setting(key: str, *values: object) -> str:
    if key in ("shares", "query"):
        return f"it has a new '{key}'"
    readable = (", ".join(it) if isinstance(it, tuple) else it for it in values)
    return describe_change(key, *(format_duration(it) if isinstance(it, timedelta) else it for it in readable))


def _is_stricter(key: str, before: Any, after: Any) -> bool:
    if key not in _STRICTER_WHEN_HIGHER | _STRICTER_WHEN_LOWER or after is None:
        return False
    return before is None or (after > before) == (key in _STRICTER_WHEN_HIGHER)


def _settings(check: QualityCheck) -> Mapping[str, object]:
    bare = replace(check, name="", severity=Severity.ERROR, description=None, place=None)
    return {it.name: getattr(bare, it.name) for it in fields(bare)}


def check_columns(check: QualityCheck) -> tuple[str, ...]:
    if isinstance(check, Uniqueness):
        return check.columns
    return (column,) if (column := getattr(check, "column", None)) else ()


def quarantines(check: QualityCheck) -> bool:
    """Whether the check quarantines the records that fail it."""
    blocking = isinstance(check, ReferentialIntegrity) or (isinstance(check, Uniqueness) and check.threshold == 1)
    return blocking and check.severity is Severity.ERROR


def _as_severity(added: Rule | QualityCheck) -> str:
    return "" if added.severity is Severity.ERROR else f" with severity {added.severity}"


def _meaning(named: Rule | QualityCheck) -> object:
    # A rule's syntax tree has no spaces, comments or brackets. Its repr keeps 1, 1.0 and true apart.
    if not isinstance(named, Rule):
        return named.type, _settings(named)
    try:
        return repr(parse(named.check))
    except CompileError:
        # A schema's rule may be an annotation, or have a guard.
        return named.check


def _paired(old: Sequence[_Named], new: Sequence[_Named]) -> Iterator[tuple[str, _Named | None, _Named | None]]:
    """Yields each rule's or check's latest name, with its old and its new version. One of those may be None.

    They are matched by name. One with a new name is matched with a removed one that has the same meaning.
    """
    by_name = {it.name: it for it in old}
    kept = {it.name for it in new}
    gone = [it for it in old if it.name not in kept]
    for after in new:
        before = by_name.get(after.name)
        if before is None and (before := next((it for it in gone if _meaning(it) == _meaning(after)), None)):
            gone.remove(before)
        yield after.name, before, after
    yield from ((before.name, before, None) for before in gone)
