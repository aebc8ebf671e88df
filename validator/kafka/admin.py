"""Admin requests for topics, offsets and groups. Each fails with a message that names the cause."""

import sys
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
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
from validator.kafka.clients import Clients, NotYet, PermissionDenied, denied

EARLIEST, LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]

_OWN = ConfigSource.DYNAMIC_TOPIC_CONFIG
_CONNECT_SECONDS = 10.0
_REQUEST_SECONDS = 30.0
_DELETE_SECONDS = 60.0
_ATTEMPT_SECONDS = 2.0
_RETRY_SECONDS = 0.05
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


@dataclass(frozen=True)
class GroupActivity:
    has_members: bool = False
    # While a group rebalances, its coordinator does not say which partitions the members still have.
    is_stable: bool = True
    assigned_topics: frozenset[str] = frozenset()

    def may_be_reading(self, topic: str) -> bool:
        return self.has_members and (not self.is_stable or topic in self.assigned_topics)


# What a request for many topics found of one. None means that it does not exist.
Described = Topic | PermissionDenied | None


class Admin:
    def __init__(self, clients: Clients, stop: StopFlag) -> None:
        self._clients = clients
        self._stop = stop
        self._client = clients.admin()
        self.request_seconds = _REQUEST_SECONDS
        # The topics that the gate reads. It writes all the rest.
        self.sources = {clients.stream.source}

    def reconnect(self) -> None:
        """Replaces the client, which may still be waiting for a broker that has gone. A new one looks for another."""
        self._client = self._clients.admin()

    def close(self) -> None:
        # The client has no other way to end its threads.
        del self._client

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
        deadline = time.monotonic() + self.request_seconds
        while (found := self.topics([name], with_settings=with_settings)[name]) is None:
            if not just_created or time.monotonic() > deadline:
                return None
            self._stop.wait(_RETRY_SECONDS)
        if isinstance(found, PermissionDenied):
            raise found
        return found

    def topics(self, names: Collection[str], *, with_settings: bool) -> dict[str, Described]:
        """Describes many topics in one request, and reads their settings in a second."""
        if not names:
            return {}
        options = {"include_authorized_operations": True, "request_timeout": self.request_seconds}
        # An answer can be there before `_result` has had to wait for it, and so to serve the client.
        self._client.poll(0)
        answers = self._client.describe_topics(Topics(list(names)), **options)
        described = {name: self._description(name, answer) for name, answer in answers.items()}
        if with_settings and (found := [topic for topic in described.values() if isinstance(topic, Topic)]):
            resources = {ConfigResource(ConfigResource.Type.TOPIC, topic.name): topic for topic in found}
            settings = self._client.describe_configs(list(resources), request_timeout=self.request_seconds)
            described |= {topic.name: self._with_settings(topic, settings[it]) for it, topic in resources.items()}
        return described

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
        return self.offsets_in({topic.name: range(topic.partitions)}, which)[topic.name]

    def offsets_in(
        self, partitions: Mapping[str, Iterable[int]], which: OffsetSpec, *, committed: bool = True
    ) -> dict[str, dict[int, int]]:
        """Returns an offset for each of these partitions of many topics."""
        request = {TopicPartition(topic, at): which for topic, numbers in partitions.items() for at in numbers}
        isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        offsets: dict[str, dict[int, int]] = {topic: {} for topic in partitions}

        def send() -> None:
            answers = self._client.list_offsets(
                request, isolation_level=isolation, request_timeout=self.request_seconds
            )
            try:
                for tp, answer in answers.items():
                    offsets[tp.topic][tp.partition] = self._result(answer).offset
            except KafkaException as error:
                # The client keeps a topic's metadata for minutes, and so does not know of partitions added since.
                if error.args[0].code() == KafkaError._UNKNOWN_PARTITION:
                    self._client.list_topics(timeout=self.request_seconds)
                raise

        try:
            if request:
                self._with_retries(send, (*_TRANSIENT, KafkaError._UNKNOWN_PARTITION))
        except KafkaException as error:
            names = _named(partitions)
            raise self._failure(error, f"list the offsets of {names}", f"Describe on topic {names}") from None
        return offsets

    def group_offsets(self, topic: Topic) -> dict[int, TopicPartition]:
        """Returns the partitions in which the group has an offset."""
        return self.group_offsets_in([topic])[topic.name]

    def group_offsets_in(
        self, topics: Collection[Topic], *, group: str | None = None, stable: bool = False
    ) -> dict[str, dict[int, TopicPartition]]:
        """Returns a group's offsets in many topics. With `stable` it waits for those that are in a transaction.

        It asks through a consumer, since the admin call crashes librdkafka if the broker is not yet the coordinator.
        """
        tps = [TopicPartition(topic.name, partition) for topic in topics for partition in range(topic.partitions)]
        offsets: dict[str, dict[int, TopicPartition]] = {topic.name: {} for topic in topics}

        def send() -> list[TopicPartition]:
            if self._stop.is_set():
                raise Stopped
            # A refusal to name the coordinator comes only this way.
            if (message := consumer.poll(0)) is not None and message.error() is not None:
                raise KafkaException(message.error())
            return without_errors(consumer.committed(tps, _ATTEMPT_SECONDS))

        if not tps:
            return offsets
        try:
            with closing(self._clients.reader(committed=stable, group=group)) as consumer:
                committed = self._with_retries(send, _NO_ANSWER_YET)
        except KafkaException as error:
            if stable and error.args[0].code() in _NO_ANSWER_YET:
                raise NotYet(f"waiting for the last transaction of group '{group}' to end") from None
            raise self._group_failure(error, group, "read the offsets", f"Read on topic {_named(offsets)}") from None
        for tp in committed:
            if tp.offset >= 0:
                offsets[tp.topic][tp.partition] = tp
        return offsets

    def set_group_offsets(self, tps: list[TopicPartition], *, group: str | None = None) -> bool:
        """Moves a group. Returns False if it has members: the broker then refuses, so no running gate is moved."""
        name = group or self._clients.group

        def send() -> None:
            request = [ConsumerGroupTopicPartitions(name, tps)]
            answer = self._client.alter_consumer_group_offsets(request, request_timeout=self.request_seconds)[name]
            without_errors(self._result(answer).topic_partitions)

        try:
            self._with_retries(send)
        except KafkaException as error:
            if error.args[0].code() in GROUP_IN_USE:
                return False
            raise self._group_failure(error, group, "set the offsets", f"Read on topic '{tps[0].topic}'") from None
        return True

    def group_names(self) -> list[str]:
        """Lists the consumer groups that the principal may describe."""

        def send() -> Any:
            listed = self._result(self._client.list_consumer_groups(request_timeout=self.request_seconds))
            if listed.errors:
                raise KafkaException(listed.errors[0])
            return listed.valid

        try:
            return [group.group_id for group in self._with_retries(send)]
        except KafkaException as error:
            raise InfrastructureError(f"cannot list the groups: {self._clients.explain(error.args[0])}") from None

    def group(self, group: str) -> GroupActivity:
        def send() -> Any:
            answers = self._client.describe_consumer_groups([group], request_timeout=self.request_seconds)
            return self._result(answers[group])

        try:
            found = self._with_retries(send)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                return GroupActivity()
            need = f"Describe on group '{group}'"
            if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise denied(need) from None
            raise self._failure(error, f"describe group '{group}'", need) from None
        assigned = frozenset(tp.topic for member in found.members for tp in member.assignment.topic_partitions)
        return GroupActivity(bool(found.members), found.state == ConsumerGroupState.STABLE, assigned)

    def _operation_on(self, topic: str) -> str:
        """The ACL operation to ask for if the topic is denied."""
        return "Read" if topic in self.sources else "Write"

    def _description(self, name: str, answer: "Future[Any]") -> Described:
        try:
            found = self._result(answer)
        except KafkaException as error:
            return self._unavailable(error, f"describe topic '{name}'", f"{self._operation_on(name)} on topic '{name}'")
        allowed = found.authorized_operations
        return Topic(
            name,
            len(found.partitions),
            frozenset(operation.name for operation in allowed) if allowed else None,
            {},
            id=str(found.topic_id),
            # A partition that is being moved has more replicas than the topic's replication factor.
            replicas=min((len(partition.replicas) for partition in found.partitions), default=-1),
        )

    def _with_settings(self, topic: Topic, answer: "Future[Any]") -> Described:
        try:
            entries = {key: entry for key, entry in self._result(answer).items() if entry.value is not None}
        except KafkaException as error:
            # Some services that speak Kafka's protocol lack this request, and no permission would help.
            if error.args[0].code() in (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION):
                return topic
            name = topic.name
            return self._unavailable(error, f"read the settings of '{name}'", f"DescribeConfigs on topic '{name}'")
        # Hundreds of topics have the same names and mostly the same values, so those are kept only once.
        settings = {sys.intern(key): sys.intern(str(entry.value)) for key, entry in entries.items()}
        own = frozenset(key for key, entry in entries.items() if ConfigSource(entry.source) is _OWN)
        return replace(topic, settings=settings, own_settings=own)

    def _unavailable(self, error: KafkaException, action: str, on_topic: str) -> PermissionDenied | None:
        """Returns what an error says of one topic, or raises if it is not about that topic alone."""
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return denied(on_topic)
        raise self._failure(error, action, on_topic) from None

    def _group_failure(self, error: KafkaException, group: str | None, action: str, on_topic: str) -> Exception:
        if group is not None and error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return denied(f"Read on group '{group}'")
        return self._failure(error, f"{action} of group '{group or self._clients.group}'", on_topic)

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
        while not answer.done():
            wait([answer], 0.05)
            # This serves the client's log lines, errors and token refreshes.
            self._client.poll(0)
            if answer.done():
                break
            if self._stop.is_set():
                raise Stopped
            last_error = self._clients.last_error
            if connecting and last_error is not None and last_error.code() == KafkaError._AUTHENTICATION:
                raise KafkaException(last_error)
        return answer.result()

    def _failure(self, error: KafkaException, action: str, on_topic: str) -> InfrastructureError:
        self._clients.raise_if_denied(error.args[0], on_topic)
        return InfrastructureError(f"cannot {action}: {self._clients.explain(error.args[0])}")


def _named(topics: Collection[str]) -> str:
    first = f"'{next(iter(topics))}'"
    return first if len(topics) == 1 else f"{first} and {len(topics) - 1} more"


def without_errors(tps: list[TopicPartition]) -> list[TopicPartition]:
    for tp in tps:
        if tp.error is not None:
            raise KafkaException(tp.error)
    return tps
