"""Moves a stream from one consumer group to another, when it goes under a pattern or comes out of one.

The checkpoints say which group has the stream and where it stands. Gates of both groups may be running, so:

1. Before it subscribes, the new gate waits until the old group reads the source no more and has no transaction open.
2. If the old group was an explicit stream's, the new gate marks its offsets as `Moved`. The brokers allow that only
   while the group is empty. A gate that comes back to such an offset reads the checkpoints, or stops if it is too old.
3. A pattern's gate reads the checkpoints whenever it is assigned partitions. If another group has written one, it
   gives the topic up and starts again at step 1.
4. The new gate's first transaction writes its checkpoints, and is committed only if the old group still does not read
   the source and no other group has written a checkpoint meanwhile. A rival that looks later finds that transaction.

Step 4 also decides between two groups that find a new topic at the same moment.
"""

from collections.abc import Collection, Mapping

import msgspec
from confluent_kafka import TopicPartition

from validator.kafka.admin import Admin, GroupActivity, Topic
from validator.kafka.checkpoints import Checkpoint, parse_checkpoint
from validator.kafka.clients import NotYet

# No partition is this long. A gate of a release without checkpoints stops at such an offset, and delivers nothing.
UNREACHABLE_OFFSET = 2**62
_NO_CHECKPOINT = -1


class Moved(msgspec.Struct, frozen=True, kw_only=True):
    """The metadata of an offset in a group whose stream has moved under a pattern. `moved` is its format."""

    moved: int = 1
    to: str
    # The offset that the group had, if any.
    offset: int | None
    # If that offset counted for more than the stream's checkpoint, this is the checkpoint's offset, or -1 for none.
    overrides: int | None


def parse_moved(metadata: str | None) -> Moved | None:
    try:
        return msgspec.json.decode(metadata or "", type=Moved)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def overriding_offset(tp: TopicPartition | None, saved: Checkpoint | None) -> int | None:
    """Returns a group's offset if it was set without a checkpoint, as by Kafka's own tool or by an earlier release."""
    if tp is None:
        return None
    if moved := parse_moved(tp.metadata):
        return moved.offset if moved.overrides == (_NO_CHECKPOINT if saved is None else saved.offset) else None
    own = parse_checkpoint(tp.metadata)
    return tp.offset if own is None or own.offset != tp.offset else None


def still_reading(group: str, source: str) -> NotYet:
    return NotYet(f"waiting for group '{group}' to stop delivering '{source}', to go on where it ends")


def require_let_go(activity: GroupActivity, checkpoint: Checkpoint) -> None:
    """Raises `NotYet` while the checkpoint's group may deliver its source. A pattern's group lives on without it."""
    if activity.may_be_reading(checkpoint.source) if checkpoint.by_pattern else activity.has_members:
        raise still_reading(checkpoint.group, checkpoint.source)


def release(admin: Admin, source: Topic, group: str, saved: Collection[Checkpoint], to: str) -> dict[int, int]:
    """Does steps 1 and 2 for a group that has let go, given the checkpoints that it has saved, or raises `NotYet`.

    It returns those of the group's offsets that count for more than its checkpoints.
    """
    by_partition = {checkpoint.partition: checkpoint for checkpoint in saved}
    offsets = admin.group_offsets_in([source], group=group, stable=True)[source.name]
    overriding = {
        at: offset for at, tp in offsets.items() if (offset := overriding_offset(tp, by_partition.get(at))) is not None
    }
    if not any(checkpoint.by_pattern for checkpoint in saved):
        marked = [_marked(source.name, at, by_partition.get(at), overriding, to) for at in range(source.partitions)]
        if not admin.set_group_offsets(marked, group=group):
            raise still_reading(group, source.name)
    return overriding


def _marked(
    source: str, partition: int, saved: Checkpoint | None, overriding: Mapping[int, int], to: str
) -> TopicPartition:
    if partition in overriding:
        overrides = _NO_CHECKPOINT if saved is None else saved.offset
        moved = Moved(to=to, offset=overriding[partition], overrides=overrides)
    else:
        moved = Moved(to=to, offset=None if saved is None else saved.offset, overrides=None)
    return TopicPartition(source, partition, UNREACHABLE_OFFSET, msgspec.json.encode(moved).decode())
