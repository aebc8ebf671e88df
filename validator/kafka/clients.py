"""Makes the Kafka clients of a stream or a pattern, and turns their errors into messages that name the cause."""

import copy
import logging
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.session import TopicError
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
# These errors say nothing of their cause.
VAGUE_ERRORS = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._TIMED_OUT_QUEUE)
# These mark the lines that librdkafka logs when two producers take turns with one transactional id.
_FENCING_LINES = ("fenced by", "another concurrent operation")
# Only its debug log shows every time that librdkafka loses a connection. That costs about three lines a transaction.
_CONNECTION_DEBUG, _DISCONNECT_LINE = "broker", "Broker changed state UP -> "
# The level in Python of each value of the property `log_level`.
_LOG_LEVELS = (*[logging.CRITICAL] * 3, logging.ERROR, logging.WARNING, logging.INFO, logging.INFO, logging.DEBUG)


class PermissionDenied(InfrastructureError):
    """The principal lacks an ACL, which the message names."""


class TopicDenied(PermissionDenied, TopicError):
    """The ACL that is missing is on a topic."""


class NotYet(InfrastructureError):
    """A stream cannot start until another gate has let go of its source. Nobody has to do anything."""


class _LibraryLog(logging.LoggerAdapter[logging.Logger]):
    def __init__(self, on_log_line: Callable[[str], None], *, expects_fencing: bool, lowest_level: int) -> None:
        super().__init__(logging.getLogger("librdkafka"))
        self._on_log_line = on_log_line
        self._expects_fencing = expects_fencing
        self._lowest_level = lowest_level

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        line = " ".join(map(str, args))
        self._on_log_line(line)
        if level < self._lowest_level:
            return
        if self._expects_fencing and any(text in line for text in _FENCING_LINES):
            level = logging.DEBUG
        # Properties are given once for all clients, so each client gets some that are meant for another.
        if "will be ignored by this" not in line:
            super().log(level, msg, *args, **kwargs)


class Clients:
    """Makes the clients. Their callbacks only set attributes: one that raised would lose the batch being read."""

    def __init__(self, settings: Settings, stream: StreamSettings, *, expects_fencing: bool = False) -> None:
        """With `expects_fencing` the transactional id is shared, so a fenced producer is not logged as a failure."""
        self._expects_fencing = expects_fencing
        self.settings = settings
        self.stream = stream
        self.group = config.group_of(stream)
        self.log = structlog.get_logger().bind(stream=stream.name)
        self.compression = Compression(config.configured_compression(settings, stream))
        # Set by a client that lost its last connection, and cleared by whoever finds the brokers again.
        self.all_brokers_down = False
        # What a client last reported to its error callback.
        self.last_error: KafkaError | None = None
        # When a heartbeat of `group.protocol=consumer` last went unanswered, until a new consumer is made.
        self.heartbeat_lost_at: float | None = None

    def for_stream(self, stream: StreamSettings) -> "Clients":
        """Returns these clients' settings and log for one topic of their pattern."""
        own = copy.copy(self)
        own.stream, own.log = stream, self.log.bind(stream=stream.name)
        return own

    def admin(self) -> AdminClient:
        return self._create(AdminClient, config.admin_properties(self.settings, self.stream))

    def consumer(self) -> Consumer:
        self.heartbeat_lost_at = None
        return self._create(Consumer, config.consumer_properties(self.settings, self.stream))

    def reader(self, *, committed: bool, group: str | None = None) -> Consumer:
        """Makes a consumer that joins no group, to read checkpoints or a group's offsets.

        If `committed`, it gets neither while they are in an open transaction.
        """
        return self._create(Consumer, config.reader_properties(self.settings, self.stream, committed, group))

    def producer(
        self, on_failure: Callable[[KafkaError | None, Message], None], on_disconnect: Callable[[], None]
    ) -> Producer:
        """Makes a producer. When it is polled, it reports its failed deliveries and its lost connections."""
        properties = config.producer_properties(self.settings, self.stream, self.compression.batch_bytes)
        # The debug lines reach the log only if the user has asked for some.
        debug = properties.get("debug")
        # librdkafka also takes 07 and 0x7, and base 16 reads every way to write a level from 0 to 7.
        lowest_level = logging.DEBUG if debug else _LOG_LEVELS[int(str(properties.get("log_level", 6)), 16)]
        own = {"on_delivery": on_failure, "debug": f"{debug},{_CONNECTION_DEBUG}" if debug else _CONNECTION_DEBUG}

        def on_log_line(line: str) -> None:
            if _DISCONNECT_LINE in line:
                on_disconnect()

        properties = config.overridden(properties, {**self.compression.overrides, **own})
        return self._create(Producer, properties, on_log_line, lowest_level)

    def take_new_instance(self) -> None:
        """Gives this stream a transactional id that no other process has. It applies to clients made from now on."""
        instance = f"{self.settings.instance}-{uuid.uuid4().hex[:8]}"
        self.settings = self.settings.model_copy(update={"instance": instance})
        self.log.info("instance renamed", instance=instance, reason="another process has the same host name")

    def explain(self, error: KafkaError) -> str:
        return explain(error, self.last_error, self.settings.secrets())

    def raise_if_denied(self, error: KafkaError, on_topic: str) -> None:
        """Raises `PermissionDenied` for an authorization error. `on_topic` is the permission to name for a topic."""
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise TopicDenied(str(denied(on_topic)))
        if need := _NEEDS.get(error.code()):
            raise denied(need.format(group=self.group, transactional_id=self.settings.transactional_id(self.stream)))

    def _create(
        self,
        kind: Callable[[config.Properties], _Client],
        properties: config.Properties,
        on_log_line: Callable[[str], None] | None = None,
        lowest_level: int = logging.DEBUG,
    ) -> _Client:
        logger = _LibraryLog(
            on_log_line or self._on_log_line, expects_fencing=self._expects_fencing, lowest_level=lowest_level
        )
        try:
            return kind({**with_msk_iam(properties), "logger": logger, "error_cb": self._on_error})
        except KafkaException as error:
            raise bad_properties(self.explain(error.args[0])) from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.all_brokers_down = True
        else:
            self.last_error = error

    def _on_log_line(self, line: str) -> None:
        # librdkafka reports this only in its log.
        if "Timed out ConsumerGroupHeartbeatRequest" in line:
            self.heartbeat_lost_at = time.monotonic()


def explain(error: KafkaError, last_error: KafkaError | None, secrets: Iterable[str]) -> str:
    """Returns the text of an error, without secrets.

    A timeout says nothing of its cause, but the client has usually reported that before, as `last_error`.
    """
    text = (last_error if error.code() in VAGUE_ERRORS and last_error is not None else error).str()
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return text


def bad_properties(reason: str) -> UsageError:
    hint = "Check the -X flags and the file's properties."
    return UsageError(Problem(None, f"librdkafka refuses its properties: {reason}", hint))


def denied(permission: str) -> PermissionDenied:
    return PermissionDenied(f"permission denied: this needs {permission}. Grant it to the client's principal.")
