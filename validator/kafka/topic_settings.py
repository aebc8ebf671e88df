"""The settings that a stream's topics get when the gate creates them, and those that existing topics must have."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from validator.errors import Problem
from validator.gate.quarantine_headers import HEADROOM_BYTES
from validator.kafka.admin import Topic
from validator.records import TopicConstraints

NO_EXPIRY = {"retention.ms": "-1", "retention.bytes": "-1"}
# Compaction skips the segment that is being written, and a gate reads the whole checkpoint topic when it starts.
# The second size is for services that forbid segments as small as the first.
CHECKPOINT_SEGMENT_BYTES = (2 * 2**20, 50 * 2**20)

_STAMP_BYTES = 1024
_MAX_INT, _MAX_LONG = 2**31 - 1, 2**63 - 1
# These are prefixes of the names of the settings that are copied from the source.
_DURABILITY = ("min.insync.replicas", "unclean.leader.election.enable", "flush.")
_HISTORY = (
    *("retention.", "local.retention.", "remote.storage.enable", "segment.", "cleanup.policy", "delete.retention.ms"),
    *("min.compaction.lag.ms", "max.compaction.lag.ms", "min.cleanable.dirty.ratio", "message.timestamp.after.max.ms"),
)
# Brokers look for expired segments every five minutes by default, and consumers need some time to read a record.
_READING_TIME_MS = 300_000


class Finding(NamedTuple):
    problem: Problem
    # Whether the stream must not run. Otherwise it only warns.
    blocks: bool


def durability_settings(source: Topic) -> dict[str, str]:
    return _own_settings(source, _DURABILITY)


def valid_settings(source: Topic, *, stamp: bool, is_shared: bool = False) -> dict[str, str]:
    """Returns settings under which the valid topic keeps records for as long and as safely as the source does.

    One that several sources share is never compacted, since one source's record would erase another's.
    """
    settings = _own_settings(source, _HISTORY) | _output_settings(source, _STAMP_BYTES if stamp else 0)
    if is_shared and source.compacted:
        never_expires = "delete" not in source.settings["cleanup.policy"]
        settings |= {"cleanup.policy": "delete", **(NO_EXPIRY if never_expires else {})}
    return settings


def quarantine_settings(source: Topic) -> dict[str, str]:
    """Returns settings under which a quarantined record has room for its reasons, and stays until `purge`."""
    return _output_settings(source, HEADROOM_BYTES) | NO_EXPIRY | {"cleanup.policy": "delete"}


def inherited_expiry(quarantine: Topic) -> list[str]:
    """Names the retention settings that the topic has only because they are the brokers' default."""
    return [name for name in NO_EXPIRY if name not in quarantine.own_settings and _limit(quarantine, name) < math.inf]


def _output_settings(source: Topic, headroom: int) -> dict[str, str]:
    settings = _own_settings(source, (*_DURABILITY, "compression."))
    # Records keep the timestamp that they have in the source, even if the source's broker set it.
    settings["message.timestamp.type"] = "CreateTime"
    # A record is older when the gate forwards it than it was when the source accepted it.
    if _limit(source, "message.timestamp.before.max.ms") < math.inf:
        settings["message.timestamp.before.max.ms"] = str(_MAX_LONG)
    if source.max_bytes is not None:
        settings["max.message.bytes"] = str(min(source.max_bytes + headroom, _MAX_INT))
    return settings


def _own_settings(topic: Topic, prefixes: tuple[str, ...]) -> dict[str, str]:
    """Returns the settings that a topic does not inherit. Hosted services forbid setting some of the others."""
    return {name: topic.settings[name] for name in topic.own_settings if name.startswith(prefixes)}


def check_outputs(source: Topic, valid: Topic, quarantine: Topic | None, *, by_key: bool) -> Iterator[Finding]:
    if valid.partitions < source.partitions and not by_key:
        message = (
            f"records keep their partition number, but '{valid.name}' has {valid.partitions} "
            f"of the {source.partitions} partitions of '{source.name}'"
        )
        yield _blocks(message, "Add partitions to it, run with --create-topics, or use --partitioning key.")
    if valid.settings.get("message.timestamp.type") == "LogAppendTime":
        message = f"topic '{valid.name}' replaces each record's timestamp"
        yield _warns(message, "Set its message.timestamp.type to CreateTime.")
    for name in NO_EXPIRY:
        if _retention(valid, name) < _retention(source, name):
            message = f"topic '{valid.name}' has {name}={valid.settings[name]}, and keeps less than '{source.name}'"
            yield _warns(message, f"Unless that is meant, set its {name} to {_as_setting(_retention(source, name))}.")
    for topic in filter(None, (valid, quarantine)):
        if _surviving_copies(topic) < _surviving_copies(source):
            message = f"topic '{topic.name}' confirms a record on fewer brokers than '{source.name}'"
            yield _warns(message, "Give it the source's replication factor and min.insync.replicas.")
    if source.max_bytes and valid.max_bytes and valid.max_bytes < source.max_bytes:
        message = (
            f"topic '{valid.name}' takes {valid.max_bytes} bytes and '{source.name}' takes {source.max_bytes}: "
            "larger records are quarantined"
        )
        yield _warns(message, f"Raise its max.message.bytes to {source.max_bytes}.")
    if quarantine is not None:
        yield from _check_quarantine(source, quarantine)


def _check_quarantine(source: Topic, quarantine: Topic) -> Iterator[Finding]:
    if problem := _compacted_quarantine(quarantine):
        yield Finding(problem, blocks=True)
    if names := inherited_expiry(quarantine):
        message = f"quarantine topic '{quarantine.name}' inherits the brokers' {names[0]}, so open records will expire"
        yield _warns(message, f"Set its {' and '.join(names)} to -1, or run with --create-topics.")
    if source.max_bytes and quarantine.max_bytes and quarantine.max_bytes < source.max_bytes + HEADROOM_BYTES:
        message = (
            f"quarantine topic '{quarantine.name}' takes {quarantine.max_bytes} bytes and '{source.name}' takes "
            f"{source.max_bytes}, which leaves the largest records no headroom for their reasons"
        )
        problem = Problem(None, message, f"Raise its max.message.bytes to {source.max_bytes + HEADROOM_BYTES}.")
        # Two topics with the brokers' default are too common to refuse. A record at the limit pauses its partition.
        yield Finding(problem, blocks=quarantine.max_bytes < source.max_bytes)


def expiring_held_records(quarantine: Topic) -> Problem | None:
    """Under `ordering: key`, the quarantine has the only copy of valid records, so it must not delete any."""
    if not (names := [name for name in NO_EXPIRY if _retention(quarantine, name) < math.inf]):
        return None
    message = f"with `ordering: key`, the retention of quarantine topic '{quarantine.name}' would delete held records"
    or_create = ", or run with --create-topics" if names == inherited_expiry(quarantine) else ""
    return Problem(None, message, f"Set its {' and '.join(names)} to -1{or_create}.")


def check_checkpoints(topic: Topic) -> Iterator[Finding]:
    if any(_retention(topic, name) < math.inf for name in NO_EXPIRY):
        message = f"retention would delete the stream's position from '{topic.name}'"
        yield _blocks(message, "Set its cleanup.policy to compact.")


def constraints_of(source: Topic, valid: Topic | None, quarantine: Topic | None) -> TopicConstraints:
    if valid is None:
        return TopicConstraints()
    keeps_timestamps = valid.settings.get("message.timestamp.type") == "CreateTime"
    retention_ms = _retention(valid, "retention.ms")
    # A valid topic that keeps records as long as the source does loses nothing that the source would have kept.
    loses_history = keeps_timestamps and retention_ms < _retention(source, "retention.ms")
    problem = quarantine and _compacted_quarantine(quarantine)
    return TopicConstraints(
        retention_ms=retention_ms,
        max_age_ms=retention_ms - min(_READING_TIME_MS, retention_ms / 10) if loses_history else math.inf,
        needs_key=valid.compacted,
        has_size_limit=_retention(valid, "retention.bytes") < math.inf,
        replaces_timestamps=valid.settings.get("message.timestamp.type") == "LogAppendTime",
        compaction_lag_ms=int(valid.settings.get("min.compaction.lag.ms", 0)),
        max_past_ms=_limit(valid, "message.timestamp.before.max.ms") if keeps_timestamps else math.inf,
        max_future_ms=_limit(valid, "message.timestamp.after.max.ms") if keeps_timestamps else math.inf,
        unusable=str(problem or ""),
    )


def _compacted_quarantine(quarantine: Topic) -> Problem | None:
    message = f"quarantine topic '{quarantine.name}' is compacted, so a later record would erase an earlier one"
    return Problem(None, message, "Set its cleanup.policy to delete.") if quarantine.compacted else None


def _surviving_copies(topic: Topic) -> int:
    return min(topic.replicas, int(topic.settings.get("min.insync.replicas", 1)))


def _retention(topic: Topic, name: str) -> float:
    return _limit(topic, name) if "delete" in topic.settings.get("cleanup.policy", "") else math.inf


def _limit(topic: Topic, name: str) -> float:
    value = int(topic.settings.get(name, -1))
    return value if 0 <= value < _MAX_LONG else math.inf


def _as_setting(limit: float) -> int:
    return -1 if limit == math.inf else int(limit)


def _blocks(message: str, hint: str) -> Finding:
    return Finding(Problem(None, message, hint), blocks=True)


def _warns(message: str, hint: str) -> Finding:
    return Finding(Problem(None, message, hint), blocks=False)
