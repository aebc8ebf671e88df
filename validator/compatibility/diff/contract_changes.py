"""Lists the changes to everything but fields, rules and checks: name, keys, format, owner, consumers and so on."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PureWindowsPath

from validator.compatibility.diff.change import (
    Change,
    describe_change,
    format_list,
    format_value,
    is_within,
    same_words,
)
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Consumer, Contract, Owner
from validator.contract.version import Version

_Sentences = Iterator[tuple[ChangeId, str]]


def contract_changes(old: Contract, new: Contract) -> Iterator[Change]:
    for part in (_identity, _settings, _owner_and_schedule, _timing):
        for change_id, sentence in part(old, new):
            yield Change(change_id, "", f"{sentence}.")
    yield from _consumers(old, new)
    yield from _upstream(old, new)


def _identity(old: Contract, new: Contract) -> _Sentences:
    if old.name != new.name and not (old.bare or new.bare):
        yield ChangeId.CONTRACT_RENAMED, describe_change("The name", old.name, new.name)
    if not same_words(*((it.grain or "").casefold().rstrip(". \n") for it in (old, new))):
        one_sided = ChangeId.GRAIN_ADDED if new.grain else ChangeId.GRAIN_REMOVED
        change_id = ChangeId.GRAIN_CHANGED if old.grain and new.grain else one_sided
        yield change_id, describe_change("The grain", old.grain or None, new.grain or None)
    before, after = format_list(old.primary_key), format_list(new.primary_key)
    if not old.primary_key and new.primary_key:
        yield ChangeId.PRIMARY_KEY_ADDED, f"A primary key was added: {after}"
    elif old.primary_key and not new.primary_key:
        yield ChangeId.PRIMARY_KEY_REMOVED, f"The primary key, {before}, was removed"
    elif set(old.primary_key) != set(new.primary_key):
        yield ChangeId.PRIMARY_KEY_CHANGED, f"The primary key went from {before} to {after}"
    descriptions = ((old.description, new.description), (old.shape.description, new.shape.description))
    if not all(same_words(*pair) for pair in descriptions):
        yield ChangeId.DESCRIPTION_CHANGED, "The contract's description changed"


def _settings(old: Contract, new: Contract) -> _Sentences:
    for change_id, what, before, after in (
        (ChangeId.FORMAT_CHANGED, "The format", old.format, new.format),
        (ChangeId.FRAMING_CHANGED, "The framing", old.framing, new.framing),
        (ChangeId.ENVELOPE_CHANGED, "The envelope", old.envelope, new.envelope),
        (ChangeId.COMPATIBILITY_CHANGED, "The compatibility mode", old.compatibility, new.compatibility),
    ):
        if before != after:
            yield change_id, describe_change(what, before, after)


def _owner_and_schedule(old: Contract, new: Contract) -> _Sentences:
    def contact(owner: Owner | None) -> str | None:
        return None if owner is None else ", ".join(filter(None, (owner.team, owner.email, owner.slack)))

    if old.owner != new.owner:
        change_id = ChangeId.OWNER_CHANGED if old.owner else ChangeId.OWNER_ADDED
        yield change_id, describe_change("The owner", contact(old.owner), contact(new.owner))
    if old.schedule and not new.schedule:
        yield ChangeId.SCHEDULE_REMOVED, "The audit schedule was removed"
    elif old.schedule != new.schedule:
        yield ChangeId.SCHEDULE_CHANGED, f"The audit schedule {'changed' if old.schedule else 'was added'}"


def _timing(old: Contract, new: Contract) -> _Sentences:
    # Each version has its own `effective_from`, so leaving out the old version's is not a change.
    if new.effective_from is not None and new.effective_from != old.effective_from:
        yield ChangeId.EFFECTIVE_FROM_CHANGED, f"This version takes effect at {new.effective_from}"
    first = min(Version(1), old.number)
    before, after = old.min_version or first, new.min_version or first
    if after > before:
        yield ChangeId.MIN_VERSION_RAISED, f"min_version was raised, which retires the versions below {after}"
    elif after < before:
        yield ChangeId.MIN_VERSION_LOWERED, f"min_version no longer retires all the versions below {before}"


def _consumers(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = ({it.name: it for it in contract.consumers} for contract in (old, new))
    # Changes to `reads` are grouped by field, so that several consumers that drop one field make one finding.
    reads: dict[tuple[ChangeId, str], list[str]] = {}
    for name in before | after:
        was, now = before.get(name), after.get(name)
        for change_id, clause in _consumer_clauses(was, now):
            yield Change(change_id, "", f"Consumer '{name}' {clause}.", now.place if now else None, name=name)
        if was and now and was.reads is not None and now.reads is not None:
            for change_id, one, other in (
                (ChangeId.READ_REMOVED, was.reads, now.reads),
                (ChangeId.READ_ADDED, now.reads, was.reads),
            ):
                for field in (field for field in one if not any(is_within(field, read) for read in other)):
                    reads.setdefault((change_id, field), []).append(name)
    for (change_id, field), names in reads.items():
        verb = "now" if change_id is ChangeId.READ_ADDED else "no longer"
        summary = f"Field '{field}' is {verb} read by {format_list(names)}."
        yield Change(change_id, field, summary, after[names[0]].place)


def _consumer_clauses(before: Consumer | None, after: Consumer | None) -> _Sentences:
    if before is None:
        yield ChangeId.CONSUMER_ADDED, "was added"
    elif after is None:
        yield ChangeId.CONSUMER_REMOVED, "was removed"
    elif _may_read_less(before, after):
        yield ChangeId.CONSUMER_NARROWED, "names what it reads in a new way, which may leave fields out"
    elif before.owner != after.owner:
        yield ChangeId.CONSUMER_CHANGED, f"changed: {describe_change('owner', before.owner, after.owner)}"
    elif (before.reads is None, _traced(before)) != (after.reads is None, _traced(after)):
        yield ChangeId.CONSUMER_CHANGED, "may now read more fields"


def _may_read_less(before: Consumer, after: Consumer) -> bool:
    def reads_anything(consumer: Consumer) -> bool:
        return consumer.reads is None and not consumer.sql and consumer.dbt is None

    if reads_anything(before) or reads_anything(after):
        return not reads_anything(after)
    lost_its_list = before.reads is not None and after.reads is None
    return lost_its_list or not _traced(before) <= _traced(after)


def _traced(consumer: Consumer) -> Counter[str]:
    """Lists a consumer's SQL files and dbt source without their folders, because moving a folder changes no read."""
    names = Counter(PureWindowsPath(path).name for path in set(consumer.sql))
    return names + Counter([f"dbt {consumer.dbt.source}"] if consumer.dbt else [])


def _upstream(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = ({it.contract: it for it in contract.upstream} for contract in (old, new))
    for name in before | after:
        subject = format_value(name)
        if name not in after:
            yield Change(ChangeId.UPSTREAM_REMOVED, "", f"Upstream {subject} was removed.", name=name)
        elif name not in before:
            yield Change(ChangeId.UPSTREAM_ADDED, "", f"Upstream {subject} was added.", after[name].place, name)
        elif set(before[name].fields) != set(after[name].fields):
            summary = f"From upstream {subject} it now relies on {format_list(after[name].fields) or 'no field'}."
            yield Change(ChangeId.UPSTREAM_CHANGED, "", summary, after[name].place, name)
