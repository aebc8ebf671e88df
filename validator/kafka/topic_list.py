"""Lists a cluster's topics, against which patterns are matched."""

import logging
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from validator.errors import InfrastructureError
from validator.kafka.clients import bad_properties, explain
from validator.kafka.msk_iam import with_msk_iam
from validator.settings.model import Connection

_REQUEST_SECONDS = 10.0
# What matters reaches the error callback, and from there the message of a failure.
_DEFAULTS = {"client.id": "validator.topics", "log_level": 0}


class TopicList:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last_error: KafkaError | None = None
        given = {**connection.kafka, **connection.consumer, "bootstrap.servers": connection.bootstrap_servers}
        callbacks: dict[str, Any] = {"error_cb": self._on_error, "logger": logging.getLogger("librdkafka")}
        try:
            self._client = AdminClient({**with_msk_iam({**_DEFAULTS, **given}), **callbacks})
        except KafkaException as error:
            raise bad_properties(explain(error.args[0], None, connection.secrets())) from None

    def names(self) -> frozenset[str]:
        """Returns the topics that the principal may describe. The brokers leave the others out."""
        # This serves the client's log lines and token refreshes.
        self._client.poll(0)
        try:
            return frozenset(self._client.list_topics(timeout=_REQUEST_SECONDS).topics)
        except KafkaException as error:
            self._client.poll(0)
            reason = explain(error.args[0], self._last_error, self._connection.secrets()).rstrip(".")
            raise InfrastructureError(
                f"cannot connect to {self._connection.bootstrap_servers}: {reason}. "
                "Check the address, security.protocol and the credentials."
            ) from None

    def close(self) -> None:
        # The client has no other way to end its threads.
        del self._client

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error
