"""The settings that a gate records, so that a quarantine command which lacks one does not fall back on its default."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.quarantine.storage.state import GateSettings
from validator.settings.model import StreamSettings

FOR_REPORTS = ("semantics", "producer_header")
TYPE_SETTINGS = ("types", "type_header", "type_field")
FOR_REPLAY = (
    *FOR_REPORTS,
    *TYPE_SETTINGS,
    *("key_contract", "version", "version_header", "version_field", "tombstones", "max_record_bytes"),
    *("reject_repeated_keys", "stamp", "partitioning"),
)
# A command that gives one setting of a group takes none of that group from the gate, since they exclude each other.
_GROUPS = (("type_header", "type_field"), ("version_header", "version_field"))


def recorded(stream: StreamSettings) -> GateSettings:
    names = (name for name in FOR_REPLAY if name in stream.model_fields_set)
    return GateSettings(
        settings={name: _plain(value) for name in names if (value := getattr(stream, name)) is not None}
    )


def lacking(stream: StreamSettings, gate: GateSettings, names: Collection[str]) -> dict[str, Any]:
    """Returns the gate's values for those of these settings that the command was not given, if they differ."""
    given = set(stream.model_fields_set)
    given.update(name for group in _GROUPS if not given.isdisjoint(group) for name in group)
    wanted = {name: value for name, value in gate.settings.items() if name in names and name not in given}
    try:
        parsed = StreamSettings.model_validate({"source": stream.source, **wanted})
    except ValidationError:
        message = "the gate has recorded settings that this release cannot read"
        raise UsageError(Problem(None, message, "Use the gate's release, or a later one.")) from None
    return {name: value for name in wanted if (value := getattr(parsed, name)) != getattr(stream, name)}


def as_flags(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"--{name.replace('_', '-')}" for name in names)


def _plain(value: object) -> object:
    if isinstance(value, Version):
        return str(value)
    return dict(value) if isinstance(value, Mapping) else value
