"""Admin requests for topics, offsets and groups. Each fails with a message that names the cause."""

import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka import TopicCollection as Topics
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from validator.clock import StopFlag
from validator.errors import InfrastructureError
from validator.kafka.checkpoints import Checkpoint
from validator.kafka.clients import Clients, denied

_OWN = ConfigSource.DYNAMIC_TOPIC_CONFIG
_CONNECT_SECONDS = 10.0
_REQUEST_SECONDS = 30.0
_DELETE_SECONDS = 60.0
_ATTEMPT_SECONDS = 2.0
# A cluster gives these errors briefly after it has started, or after a topic was created.
_TRANSIENT = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)
_NO_ANSWER_YET = (*_TRANSIENT, KafkaError._TIMED_OUT, KafkaError._WAIT_COORD, KafkaError._TRANSPORT)
GROUP_IN_USE = (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS, KafkaError.STALE_MEMBER_EPOCH)


class Stopped(Exception):
    """The process was asked to stop before the cluster had answered."""


class PolicyViolation(InfrastructureError):
    """The cluster's own rules forbid a topic's settings, as those of hosted services do."""


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    # What the principal may do, such as READ and WRITE. None if the cluster does not say.
    operations: frozenset[str] | None
    # Empty if they were not asked for, or the cluster has no way to describe them.
    settings: Mapping[str, str]
    # The names of the settings that the topic does not just inherit from the brokers.
    own_settings: frozenset[str] = frozenset()
    id: str = ""
    replicas: int = -1

    @property
    def max_bytes(self) -> int | None:
        return int(self.settings["max.message.bytes"]) if "max.message.bytes" in self.settings else None

    @property
    def compacted(self) -> bool:
        return "compact" in self.settings.get("cleanup.policy", "")


class Admin:
    def __init__(self, clients: Clients, stop: StopFlag) -> None:
        self._clients = clients
        self._stop = stop
        self._client = clients.admin()
        self.request_seconds = _REQUEST_SECONDS

    def connect(self) -> None:
        clients = self._clients
        answer = self._client.describe_cluster(request_timeout=_CONNECT_SECONDS)
        try:
            self._result(answer, connecting=True)
        except KafkaException as error:
            servers, reason = clients.settings.bootstrap_servers, clients.explain(error.args[0]).rstrip(".")
            raise InfrastructureError(
                f"cannot connect to {servers}: {reason}. Check the address, security.protocol and the credentials."
            ) from None

    def topic(self, name: str, *, just_created: bool = False, with_settings: bool = True) -> Topic | None:
        def send() -> Any:
            options = {"include_authorized_operations": True, "request_timeout": self.request_seconds}
            return self._result(self._client.describe_topics(Topics([name]), **options)[name])

        try:
            found = self._with_retries(send) if just_created else send()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            need = f"{self._operation_on(name)} on topic '{name}'"
            raise self._failure(error, f"describe topic '{name}'", need) from None
        allowed = found.authorized_operations
        operations = frozenset(operation.name for operation in allowed) if allowed else None
        entries = self._settings_of(name) if with_settings else {}
        return Topic(
            name,
            len(found.partitions),
            operations,
            {key: str(entry.value) for key, entry in entries.items()},
            frozenset(key for key, entry in entries.items() if ConfigSource(entry.source) is _OWN),
            str(found.topic_id),
            # A partition that is being moved has more replicas than the topic's replication factor.
            min((len(partition.replicas) for partition in found.partitions), default=-1),
        )

    def create(self, name: str, partitions: int, settings: Mapping[str, str], *, replicas: int = -1) -> None:
        topic = NewTopic(name, partitions, replicas, config=dict(settings))
        try:
            self._result(self._client.create_topics([topic], request_timeout=self.request_seconds)[name])
        except KafkaException as error:
            failure = self._failure(error, f"create topic '{name}'", f"Create on topic '{name}'")
            if error.args[0].code() == KafkaError.POLICY_VIOLATION:
                raise PolicyViolation(str(failure)) from None
            # Another process of the group got there first.
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise failure from None

    def grow(self, topic: Topic, partitions: int) -> Topic:
        request, name = [NewPartitions(topic.name, partitions)], topic.name
        try:
            self._result(self._client.create_partitions(request, request_timeout=self.request_seconds)[name])
        except KafkaException as error:
            # Another process of the group got there first.
            if error.args[0].code() != KafkaError.INVALID_PARTITIONS:
                raise self._failure(error, f"add partitions to '{name}'", f"Alter on topic '{name}'") from None
        return replace(topic, partitions=partitions)

    def change_settings(self, topic: Topic, changes: Mapping[str, str]) -> Topic:
        entries = [ConfigEntry(*change, incremental_operation=AlterConfigOpType.SET) for change in changes.items()]
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic.name, incremental_configs=entries)
        try:
            answers = self._client.incremental_alter_configs([resource], request_timeout=self.request_seconds)
            self._result(answers[resource])
        except KafkaException as error:
            what = f"set {' and '.join(f'{name}={value}' for name, value in changes.items())} on '{topic.name}'"
            raise self._failure(error, what, f"AlterConfigs on topic '{topic.name}', to {what}") from None
        return replace(topic, settings={**topic.settings, **changes}, own_settings=topic.own_settings.union(changes))

    def delete_records(self, topic: str, before: Mapping[int, int]) -> None:
        """Deletes each partition's records that lie before the given offset."""
        tps = [TopicPartition(topic, partition, offset) for partition, offset in before.items()]
        try:
            for answer in self._client.delete_records(tps, request_timeout=_DELETE_SECONDS).values():
                self._result(answer)
        except KafkaException as error:
            raise self._failure(error, f"delete records of '{topic}'", f"Delete on topic '{topic}'") from None

    def offsets(self, topic: Topic, which: OffsetSpec) -> dict[int, int]:
        """Returns an offset for each partition, as a `read_committed` consumer sees it."""

        def send() -> dict[int, int]:
            request = {TopicPartition(topic.name, partition): which for partition in range(topic.partitions)}
            options = {"isolation_level": IsolationLevel.READ_COMMITTED, "request_timeout": self.request_seconds}
            answers = self._client.list_offsets(request, **options)
            return {tp.partition: self._result(answer).offset for tp, answer in answers.items()}

        try:
            return self._with_retries(send)  # type: ignore[no-any-return]
        except KafkaException as error:
            need = f"Describe on topic '{topic.name}'"
            raise self._failure(error, f"list the offsets of '{topic.name}'", need) from None

    def group_offsets(self, topic: Topic) -> dict[int, TopicPartition]:
        """Returns the partitions in which the group has an offset.

        It asks through a consumer, since the admin call crashes librdkafka if the broker is not yet the coordinator.
        """
        tps = [TopicPartition(topic.name, partition) for partition in range(topic.partitions)]

        def send() -> list[TopicPartition]:
            if self._stop.is_set():
                raise Stopped
            # A refusal to name the coordinator comes only this way.
            if (message := consumer.poll(0)) is not None and message.error() is not None:
                raise KafkaException(message.error())
            return without_errors(consumer.committed(tps, _ATTEMPT_SECONDS))

        try:
            with closing(self._clients.offsets_reader()) as consumer:
                return {tp.partition: tp for tp in self._with_retries(send, _NO_ANSWER_YET) if tp.offset >= 0}
        except KafkaException as error:
            raise self._failure(error, "read the group's offsets", f"Read on topic '{topic.name}'") from None

    def set_group_offsets(self, checkpoints: Collection[Checkpoint]) -> bool:
        """Moves the group. Returns False if it has members: the broker then refuses, so no running gate is moved."""
        group = self._clients.group
        tps = [checkpoint.as_offset() for checkpoint in checkpoints]

        def send() -> None:
            request = [ConsumerGroupTopicPartitions(group, tps)]
            answer = self._client.alter_consumer_group_offsets(request, request_timeout=self.request_seconds)[group]
            without_errors(self._result(answer).topic_partitions)

        try:
            self._with_retries(send)
        except KafkaException as error:
            if error.args[0].code() in GROUP_IN_USE:
                return False
            raise self._failure(error, "set the group's offsets", f"Read on topic '{tps[0].topic}'") from None
        return True

    def has_members(self, group: str) -> bool:
        def send() -> Any:
            answers = self._client.describe_consumer_groups([group], request_timeout=self.request_seconds)
            return self._result(answers[group])

        try:
            return bool(self._with_retries(send).members)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                return False
            need = f"Describe on group '{group}'"
            if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise denied(need) from None
            raise self._failure(error, f"describe group '{group}'", need) from None

    def _operation_on(self, topic: str) -> str:
        """The ACL operation to ask for if the topic is denied. The gate reads its source and writes all the rest."""
        return "Read" if topic == self._clients.stream.source else "Write"

    def _settings_of(self, name: str) -> dict[str, ConfigEntry]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, name)

        def send() -> Any:
            answers = self._client.describe_configs([resource], request_timeout=self.request_seconds)
            return self._result(answers[resource])

        try:
            return {key: entry for key, entry in self._with_retries(send).items() if entry.value is not None}
        except KafkaException as error:
            # Some services that speak Kafka's protocol lack this request, and no permission would help.
            if error.args[0].code() in (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION):
                return {}
            raise self._failure(error, f"read the settings of '{name}'", f"DescribeConfigs on topic '{name}'") from None

    def _with_retries(self, send: Any, transient: tuple[int, ...] = _TRANSIENT) -> Any:
        deadline = time.monotonic() + self.request_seconds
        while True:
            try:
                return send()
            except KafkaException as error:
                if error.args[0].code() not in transient or time.monotonic() > deadline:
                    raise
                self._stop.wait(0.1)

    def _result(self, answer: "Future[Any]", *, connecting: bool = False) -> Any:
        while True:
            wait([answer], 0.05)
            # This serves the client's log lines, errors and token refreshes.
            self._client.poll(0)
            if answer.done():
                return answer.result()
            if self._stop.is_set():
                raise Stopped
            last_error = self._clients.last_error
            if connecting and last_error is not None and last_error.code() == KafkaError._AUTHENTICATION:
                raise KafkaException(last_error)

    def _failure(self, error: KafkaException, action: str, on_topic: str) -> InfrastructureError:
        self._clients.raise_if_denied(error.args[0], on_topic)
        return InfrastructureError(f"cannot {action}: {self._clients.explain(error.args[0])}")


def without_errors(tps: list[TopicPartition]) -> list[TopicPartition]:
    for tp in tps:
        if tp.error is not None:
            raise KafkaException(tp.error)
    return tps
