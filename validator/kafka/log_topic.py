"""Writes to a topic of one partition that must keep every record for ever."""

import re
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic  # type: ignore[attr-defined]

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.kafka.clients import explain
from validator.kafka.msk_iam import with_msk_iam
from validator.settings.model import Connection

_REQUEST_SECONDS = 30
_TOPIC_SETTINGS = {"cleanup.policy": "compact", "max.message.bytes": str(8 * 2**20)}
_DEFAULTS = {"client.id": "validator.registry", "log_level": 0}
_PRODUCER_PINS = {
    "acks": "all",
    "allow.auto.create.topics": False,
    "compression.type": "gzip",
    "linger.ms": 0,
    "message.max.bytes": 1_000_000_000,
    "message.timeout.ms": _REQUEST_SECONDS * 1000,
}


class LogTopic:
    def __init__(self, topic: str, connection: Connection) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            hint = "Write kafka:TOPIC, and give the brokers to --bootstrap-servers."
            raise UsageError(Problem(None, "what follows kafka: is not a topic's name", hint))
        self._topic = topic
        self._connection = connection

    def create(self) -> None:
        """Creates the topic, with the cluster's default replication factor."""
        admin = AdminClient(self._properties())
        answer = admin.create_topics([NewTopic(self._topic, 1, config=_TOPIC_SETTINGS)])[self._topic]
        error = _error_of(answer, admin)
        if error is not None and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise self._failure(error, "create", "Create")

    def require_lasting(self) -> None:
        """Raises `UsageError` if retention would delete records. It passes if the settings cannot be read."""
        admin, resource = AdminClient(self._properties()), ConfigResource(ConfigResource.Type.TOPIC, self._topic)
        answer = admin.describe_configs([resource], request_timeout=_REQUEST_SECONDS)[resource]
        if _error_of(answer, admin) is not None:
            return
        settings = {name: entry.value for name, entry in answer.result().items()}
        limited = any(settings.get(name, "-1") != "-1" for name in ("retention.ms", "retention.bytes"))
        if limited and "delete" in settings.get("cleanup.policy", ""):
            place = Place(f"kafka:{self._topic}")
            raise UsageError(Problem(place, "retention would delete its records", "Set its cleanup.policy to compact."))

    def append(self, key: bytes, value: bytes, subject: str) -> None:
        """Returns once the brokers have the record. A retry may store it twice."""
        reports: list[KafkaError | None] = []
        try:
            producer = Producer(self._properties() | _PRODUCER_PINS)
            producer.produce(self._topic, value, key, 0, on_delivery=lambda error, _: reports.append(error))
            producer.flush(_REQUEST_SECONDS + 5)
        except KafkaException as failure:
            reports.append(failure.args[0])
        error = reports[0] if reports else KafkaError(KafkaError._TIMED_OUT)
        if error is not None and error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            message = f"{subject} takes {len(value):,} bytes, more than topic '{self._topic}' accepts"
            raise UsageError(Problem(None, message, "Raise the topic's max.message.bytes."))
        if error is not None:
            raise self._failure(error, "write to", "Write")

    def _properties(self) -> dict[str, Any]:
        given = self._connection
        return with_msk_iam(
            {**_DEFAULTS, **given.kafka, **given.producer, "bootstrap.servers": given.bootstrap_servers}
        )

    def _failure(self, error: KafkaError, action: str, permission: str) -> InfrastructureError:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return InfrastructureError(f"permission denied: grant {permission} on topic '{self._topic}'.")
        reason = explain(error, None, self._connection.secrets())
        return InfrastructureError(f"cannot {action} topic '{self._topic}': {reason}")


def _error_of(answer: "Future[Any]", admin: AdminClient) -> KafkaError | None:
    while True:
        try:
            failure = answer.exception(0.05)
        except TimeoutError:
            # This serves the client's token refreshes.
            admin.poll(0)
        else:
            return None if failure is None else failure.args[0]
