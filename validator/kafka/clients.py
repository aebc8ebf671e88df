"""Makes one stream's Kafka clients, and remembers what they complain of."""

import logging
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka import config
from validator.kafka.compression import Compression
from validator.kafka.msk_iam import with_msk_iam
from validator.settings.model import Settings, StreamSettings

_Client = TypeVar("_Client")

_NEEDS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on group '{group}'",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "Write on transactional id '{transactional_id}'",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "IdempotentWrite on the cluster",
}


class PermissionDenied(InfrastructureError):
    pass


class _LibraryLog(logging.LoggerAdapter[logging.Logger]):
    def __init__(self, overhear: Callable[[str], None]) -> None:
        super().__init__(logging.getLogger("librdkafka"))
        self._overhear = overhear

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        line = " ".join(map(str, args))
        self._overhear(line)
        # Properties are given once for all clients, so each client gets some that are meant for another.
        if "will be ignored by this" not in line:
            super().log(level, msg, *args, **kwargs)


class Clients:
    """Callbacks only take notes: one that raised would destroy the batch that was being read."""

    def __init__(self, settings: Settings, stream: StreamSettings) -> None:
        self.settings = settings
        self.stream = stream
        self.group = config.group_of(stream)
        self.log = structlog.get_logger().bind(stream=stream.name)
        self.compression = Compression(config.configured_compression(settings, stream))
        # Set by a client that lost its last connection, and cleared by whoever finds the brokers again.
        self.cut_off = False
        self.complaint: KafkaError | None = None
        # When a heartbeat of `group.protocol=consumer` last went unanswered, until a new consumer is made.
        self.heartbeat_lost_at: float | None = None

    def admin(self) -> AdminClient:
        return self._create(AdminClient, config.admin_properties(self.settings, self.stream))

    def consumer(self) -> Consumer:
        self.heartbeat_lost_at = None
        return self._create(Consumer, config.consumer_properties(self.settings, self.stream))

    def offsets_reader(self) -> Consumer:
        """Not for records. It is told the group's offsets even while a transaction that moves them is open."""
        properties = config.consumer_properties(self.settings, self.stream)
        return self._create(Consumer, {**properties, "isolation.level": "read_uncommitted"})

    def producer(self, on_failure: Callable[[KafkaError | None, Message], None]) -> Producer:
        properties = config.producer_properties(self.settings, self.stream, self.compression.batch_bytes)
        return self._create(
            Producer, {**config.overridden(properties, self.compression.overrides), "on_delivery": on_failure}
        )

    def take_new_instance(self) -> None:
        """Gives this stream a transactional id that no other process has. It applies to clients made from now on."""
        instance = f"{self.settings.instance}-{uuid.uuid4().hex[:8]}"
        self.settings = self.settings.model_copy(update={"instance": instance})
        self.log.info("instance renamed", instance=instance, reason="another process has the same host name")

    def explain(self, error: KafkaError) -> str:
        """A timeout says nothing of its cause, but the client has usually complained of that before."""
        vague = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._TIMED_OUT_QUEUE)
        return self._without_secrets((self.complaint if vague and self.complaint is not None else error).str())

    def raise_if_denied(self, error: KafkaError, on_topic: str) -> None:
        """`on_topic` is the permission to name if it was a topic that was denied."""
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise denied(on_topic)
        if need := _NEEDS.get(error.code()):
            raise denied(need.format(group=self.group, transactional_id=self.settings.transactional_id(self.stream)))

    def _create(self, kind: Callable[[config.Properties], _Client], properties: config.Properties) -> _Client:
        try:
            return kind({**with_msk_iam(properties), "logger": _LibraryLog(self._overhear), "error_cb": self._note})
        except KafkaException as error:
            message = f"librdkafka refuses its properties: {self.explain(error.args[0])}"
            raise UsageError(Problem(None, message, "Check the -X flags and the file's properties.")) from None

    def _note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.cut_off = True
        else:
            self.complaint = error

    def _overhear(self, line: str) -> None:
        # librdkafka tells of this only in its log.
        if "Timed out ConsumerGroupHeartbeatRequest" in line:
            self.heartbeat_lost_at = time.monotonic()

    def _without_secrets(self, text: str) -> str:
        for secret in sorted(self.settings.secrets(), key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def denied(permission: str) -> PermissionDenied:
    return PermissionDenied(f"permission denied: this needs {permission}. Grant it, and run the command again.")
