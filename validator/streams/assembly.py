"""Builds one stream's gate from its settings."""

from collections.abc import Callable
from functools import partial

from validator.clock import StopFlag, SystemClock
from validator.gate.breaker import Breaker
from validator.gate.loop import Gate
from validator.gate.observer import Observer
from validator.gate.partition_router import RoutePolicy
from validator.gate.router import Router
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.clients import Clients
from validator.kafka.positions import Positions
from validator.kafka.session import KafkaSession
from validator.kafka.sinks import Fencings
from validator.kafka.stream_topics import StreamTopics
from validator.quality.batch import StreamQuality
from validator.records import TopicConstraints
from validator.settings.model import Mode, Oversized, Partitioning, StreamSettings, Tombstones
from validator.streams.quality import require_usable_topic
from validator.streams.registering import RegisteringRouter, Registration


def prepare(clients: Clients, stop: StopFlag) -> StreamTopics:
    """Checks the stream's topics and its position in the source. Raises with the fix if the stream cannot run."""
    topics = StreamTopics(clients, stop)
    Positions(clients, topics, stop).check_start()
    return topics


def build_gate(
    clients: Clients,
    topics: StreamTopics | None,
    router: Router,
    snapshots: Callable[[], ContractSnapshot],
    observer: Observer,
    stop: StopFlag,
) -> Gate:
    stream, fencings = clients.stream, Fencings(clients)
    breaker = None if stream.breaker_rate is None else Breaker(stream.breaker_rate, stream.breaker_min_records)
    session = partial(KafkaSession, clients, topics, stop, fencings)
    return Gate(session, router, observer, SystemClock(), stop, snapshots=snapshots, breaker=breaker)


def router_for(
    stream: StreamSettings,
    validator: StreamValidator,
    constraints: TopicConstraints,
    quality: StreamQuality | None = None,
    registration: Registration | None = None,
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
    if registration is not None and stream.valid:
        return RegisteringRouter(policy, validator, SystemClock(), quality, registration)
    return Router(policy, validator, SystemClock(), quality)
