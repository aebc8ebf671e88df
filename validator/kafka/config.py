"""Builds librdkafka's properties: our defaults, then the user's, then those that the guarantee rests on."""

from collections.abc import Mapping
from typing import Any

from validator.settings.model import Delivery, Settings, StreamSettings
from validator.settings.properties import CONSUMER_PINS, PRODUCER_PINS

# librdkafka takes properties in order and knows some under two names, so the later layers must come later.
Properties = dict[str, Any]

CONSUMER_DEFAULTS = {
    # How much is read ahead of the gate, which is what keeps memory flat under any backlog.
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 10,
    # A seek, and the end-of-partition event, each wait for one empty fetch.
    "fetch.wait.max.ms": 200,
    # A topic may hold records larger than the client's default allows in one response.
    "receive.message.max.bytes": 2**30,
}
# The gate's own consumer also looks for new partitions this often, so that it reads one within 15 seconds.
_GATE_DEFAULTS = {"topic.metadata.refresh.interval.ms": 8000, "metadata.max.age.ms": 900_000}
# The client decompresses a whole response at once, and records can shrink to a thousandth. Its limits on the queue
# apply only between responses, so small responses are what bounds memory. A larger batch is still fetched whole.
# librdkafka wants message.max.bytes, which means nothing else to a consumer, to be no larger.
_SMALL_FETCHES = dict.fromkeys(("fetch.max.bytes", "message.max.bytes"), 128 * 1024)
# With many topics, a busy partition must not fill a whole response, or the partitions after it would get no turn. And
# since each request lists all partitions, the brokers are asked to collect some records before they answer.
_PATTERN_FETCHES = {
    "fetch.max.bytes": 2 * 2**20,
    "max.partition.fetch.bytes": 256 * 1024,
    "fetch.min.bytes": 128 * 1024,
    "fetch.wait.max.ms": 150,
    "queued.min.messages": 2500,
    "fetch.queue.backoff.ms": 20,
}
# Under `group.protocol=consumer` the broker decides these, and librdkafka refuses them.
_CLASSIC_GROUP_DEFAULTS = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
}
_COMPRESSION_NAMES = ("compression.type", "compression.codec")
_PRODUCER_DEFAULTS = {
    # Brokers limit a record's compressed size, so a record that the source took may only fit compressed.
    "compression.type": "lz4",
    "message.max.bytes": 1_000_000_000,
    # A commit sends what lingers at once, so this adds no latency.
    "linger.ms": 50,
    # The coordinator rejects a transaction while it finishes the one before.
    "retry.backoff.ms": 10,
}


def group_of(stream: StreamSettings) -> str:
    """Returns the consumer group. A stream that forwards nothing has a group of its own.

    Sharing one would take partitions from a gate that does forward, and move its offsets past undelivered records.
    """
    return stream.group if stream.valid else f"{stream.group}.observe"


def admin_properties(settings: Settings, stream: StreamSettings) -> Properties:
    # The consumer's own properties count, since they may hold the only credentials.
    return _layered(settings, stream, {}, settings.consumer, {"allow.auto.create.topics": False})


def consumer_properties(settings: Settings, stream: StreamSettings) -> Properties:
    defaults = {**CONSUMER_DEFAULTS, **_GATE_DEFAULTS, **(_CLASSIC_GROUP_DEFAULTS if is_classic(settings) else {})}
    if stream.pattern:
        defaults |= _PATTERN_FETCHES
    pins = {**CONSUMER_PINS, "group.id": group_of(stream)}
    consumer = _layered(settings, stream, defaults, settings.consumer, pins)
    if stream.pattern:
        return overridden(consumer, {"message.max.bytes": _SMALL_FETCHES["message.max.bytes"]})
    return with_small_fetches(consumer)


def reader_properties(settings: Settings, stream: StreamSettings, committed: bool, group: str | None) -> Properties:
    own = {
        "group.id": group or group_of(stream),
        "isolation.level": "read_committed" if committed else "read_uncommitted",
        # The end-of-partition event comes only after one empty fetch.
        "fetch.wait.max.ms": 20,
        "fetch.min.bytes": 1,
    }
    return overridden(consumer_properties(settings, stream), own)


def with_small_fetches(consumer: Properties) -> Properties:
    return consumer if "fetch.max.bytes" in consumer else overridden(consumer, _SMALL_FETCHES)


def producer_properties(settings: Settings, stream: StreamSettings, batch_bytes: int) -> Properties:
    """Returns the producer's properties. `batch_bytes` is the most that the output topics take at once."""
    timeout_ms = round(stream.transaction_timeout.total_seconds() * 1000)
    defaults = {**_PRODUCER_DEFAULTS, "batch.size": batch_bytes, "message.timeout.ms": timeout_ms}
    pins: Properties = dict(PRODUCER_PINS)
    if stream.delivery is Delivery.EXACTLY_ONCE:
        pins |= {"transactional.id": settings.transactional_id(stream), "transaction.timeout.ms": timeout_ms}
    return _layered(settings, stream, defaults, settings.producer, pins)


def is_classic(settings: Settings) -> bool:
    return {**settings.kafka, **settings.consumer}.get("group.protocol", "classic").lower() == "classic"


def configured_compression(settings: Settings, stream: StreamSettings) -> str:
    properties = _layered(settings, stream, _PRODUCER_DEFAULTS, settings.producer, {})
    return [str(value).lower() for name, value in properties.items() if name in _COMPRESSION_NAMES][-1]


def overridden(properties: Properties, overrides: Mapping[str, object]) -> Properties:
    return {name: value for name, value in properties.items() if name not in overrides} | dict(overrides)


def assigns_incrementally(consumer: Properties) -> bool:
    return "cooperative" in consumer.get("partition.assignment.strategy", "cooperative").lower()


def _layered(
    settings: Settings,
    stream: StreamSettings,
    defaults: Mapping[str, object],
    own: Mapping[str, str],
    pins: Mapping[str, object],
) -> Properties:
    properties: Properties = {"client.id": f"validator.{stream.name}.{settings.instance}"}
    for layer in (defaults, settings.kafka, own, pins, {"bootstrap.servers": settings.bootstrap_servers}):
        properties = overridden(properties, layer)
    return properties
