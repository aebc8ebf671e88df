"""`validator reset`: moves a stream's position on purpose, which no setting of the gate can do."""

import re
import threading
from collections.abc import Collection

from pydantic import TypeAdapter, ValidationError

from validator.errors import Place, Problem, UsageError
from validator.kafka.clients import Clients
from validator.kafka.positions import Move, Positions, Target
from validator.kafka.stream_topics import StreamTopics
from validator.settings.model import Delivery, LogLevel, Settings, Start
from validator.telemetry.logs import json_logs


def reset_stream(settings: Settings, to: str, partitions: Collection[int], *, dry_run: bool) -> list[Move]:
    target, stop = _target(to), threading.Event()
    # Taking a gate's transactional id would fence that gate, so the checkpoints are written without a transaction.
    stream = settings.only_stream().model_copy(update={"delivery": Delivery.AT_LEAST_ONCE})
    with json_logs(LogLevel.DEBUG if settings.log_level is LogLevel.DEBUG else LogLevel.ERROR, settings.secrets()):
        clients = Clients(settings.model_copy(update={"create_topics": False}) if dry_run else settings, stream)
        return Positions(clients, StreamTopics(clients, stop), stop).reset(target, partitions, dry_run=dry_run)


def describe(move: Move) -> str:
    partition, old, new = move
    if old is None:
        return f"Partition {partition}: starts at offset {new}."
    if old == new:
        return f"Partition {partition}: stays at offset {new}."
    effect = "delivered again" if new < old else "skipped"
    records = "1 record is" if abs(new - old) == 1 else f"{abs(new - old):,} records are"
    return f"Partition {partition}: from offset {old} to {new}, so up to {records} {effect}."


def _target(text: str) -> Target:
    if text.lower() == "current":
        return "current"
    # The prefix is needed, since digits alone can be a date.
    if offset := re.fullmatch(r"offset:([0-9]{1,19})", text.lower()):
        return int(offset[1])
    try:
        target: Start = TypeAdapter(Start).validate_python(text)
    except ValidationError:
        hint = "Use earliest, latest, current, offset:N, a date, or a time with its zone (2026-03-01T09:00:00Z)."
        raise UsageError(Problem(Place("--to"), f"'{text}' is not a place in a topic", hint)) from None
    return target
