"""Builds a gate and its streams from their settings."""

from collections.abc import Callable, Mapping
from functools import partial

from validator.clock import StopFlag, SystemClock
from validator.gate.breaker import Breaker
from validator.gate.key_order import StreamOrder
from validator.gate.loop import Gate
from validator.gate.observer import Observer
from validator.gate.partition_router import RoutePolicy
from validator.gate.router import Router
from validator.gate.stream import GatedStream
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.clients import Clients
from validator.kafka.positions import Positions
from validator.kafka.session import KafkaSession
from validator.kafka.sinks import Fencings
from validator.quality.batch import StreamQuality
from validator.records import TopicConstraints
from validator.settings.model import Mode, Oversized, Partitioning, StreamSettings, Tombstones
from validator.streams.quality import require_usable_topic
from validator.streams.registering import RegisteringRouter, SchemaRegistrar


def build_gate(clients: Clients, prepared: Mapping[str, Positions], stop: StopFlag) -> Gate:
    """Builds a gate without streams. The caller puts each stream into `prepared` before it adds it to the gate."""
    return Gate(partial(KafkaSession, clients, prepared, stop, Fencings(clients)), SystemClock(), stop)


def build_stream(
    stream: StreamSettings,
    positions: Positions | None,
    quality: StreamQuality,
    snapshots: Callable[[], ContractSnapshot],
    observer: Observer,
    on_end: Callable[[Exception | None], None],
    registrar: SchemaRegistrar | None = None,
    order: StreamOrder | None = None,
) -> GatedStream:
    constraints = TopicConstraints() if positions is None else positions.topics.constraints
    router = router_for(stream, snapshots().validator, constraints, quality, registrar)
    breaker = None if stream.breaker_rate is None else Breaker(stream.breaker_rate, stream.breaker_min_records)
    return GatedStream(
        router, observer, SystemClock(), snapshots=snapshots, on_end=on_end, breaker=breaker, order=order
    )


def router_for(
    stream: StreamSettings,
    validator: StreamValidator,
    constraints: TopicConstraints,
    quality: StreamQuality | None = None,
    registrar: SchemaRegistrar | None = None,
) -> Router:
    # Uniqueness depends on the valid topic's settings. A replay has no dedup store, and leaves this check to the gate.
    if quality is not None and quality.dedup is not None:
        require_usable_topic(stream, validator, constraints)
    policy = RoutePolicy(
        source=stream.source,
        valid=stream.valid,
        quarantine=stream.quarantine if stream.valid else None,
        enforce=stream.mode is Mode.ENFORCE,
        pass_tombstones=stream.tombstones is Tombstones.PASS,
        stamp=stream.stamp,
        by_key=stream.partitioning is Partitioning.KEY,
        omit_oversized=stream.oversized is Oversized.OMIT,
        version_wait_seconds=stream.version_wait.total_seconds(),
        constraints=constraints,
    )
    if registrar is not None and stream.valid:
        return RegisteringRouter(policy, validator, SystemClock(), quality, registrar)
    return Router(policy, validator, SystemClock(), quality)
