"""Three secured brokers behind the proxy, and what they say of topics, groups and coordinators."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from unittest.mock import patch

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
)

from tests.chaos import groups
from tests.chaos.proxy import Proxy
from tests.support.cluster import Cluster, Node, local_cluster
from tests.support.ports import LOOPBACK
from tests.support.topics import Kafka

USER = "gate"
SESSION_MS, HEARTBEAT_MS = "3000", "300"

_ASK_SECONDS = 3
_SETTINGS = {
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.session.timeout.ms": SESSION_MS,
    "group.consumer.session.timeout.ms": SESSION_MS,
}


@contextmanager
def three_brokers() -> Iterator["Brokers"]:
    with (
        # A broker that is restarted every few minutes never earns back what Java's second compiler costs.
        patch.dict(os.environ, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1"),
        closing(Proxy()) as proxy,
        local_cluster(3, users=[USER], settings=_SETTINGS, advertise=proxy.front) as nodes,
    ):
        brokers = Brokers(nodes, proxy)
        for kind in (ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID):
            brokers.add_acl(_acl(kind, "*", AclOperation.ALL, AclPermissionType.ALLOW))
        yield brokers


class Brokers:
    """A question raises `KafkaException` or `OSError` if the cluster cannot answer soon."""

    def __init__(self, cluster: Cluster, proxy: Proxy) -> None:
        self.cluster, self.proxy = cluster, proxy
        self.address_for_gates = ",".join(f"{LOOPBACK}:{port}" for port in proxy.ports)
        # The load and the checker use the brokers' own listener, which no cut or ACL touches.
        direct = ",".join(f"{LOOPBACK}:{node.internal_port}" for node in cluster.nodes)
        self.kafka = Kafka(direct, {"log_level": "0", "reconnect.backoff.max.ms": "500"})
        self._admin = self.kafka.admin

    def ends(self, topic: str, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> dict[int, int]:
        request = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in self._partitions(topic)}
        answers = self._admin.list_offsets(request, isolation_level=isolation, request_timeout=_ASK_SECONDS)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def hold_uncommitted(self, places: Iterable[tuple[str, int]]) -> bool:
        """Whether each of these partitions has a transaction open."""
        topics = {topic for topic, _ in places}
        ends = {topic: self.ends(topic) for topic in topics}
        stable = {topic: self.ends(topic, IsolationLevel.READ_COMMITTED) for topic in topics}
        return all(stable[topic][partition] < ends[topic][partition] for topic, partition in places)

    def has_committed(self, group: str, offsets: Iterable[tuple[str, int, int]]) -> bool:
        committed = groups.committed_offsets(self._port_for(group), group)
        return all(committed.get((topic, partition), 0) >= offset for topic, partition, offset in offsets)

    def shares(self, group: str) -> dict[str, list[groups.Place]]:
        """The partitions of each member, by its instance."""
        members = groups.describe(self._port_for(group), group).members
        shares = {client.rpartition(".")[2]: share for client, share in members}
        # A killed member stays listed beside its successor until its session ends.
        return shares if len(shares) == len(members) else {name: [] for name in shares}

    def protocol(self, group: str) -> str:
        return groups.describe(self._port_for(group), group).protocol

    def leader(self, topic: str, partition: int) -> Node | None:
        found = self._partitions(topic).get(partition)
        return next((node for node in self.cluster.nodes if found and node.id == found.leader), None)

    def group_coordinator(self, group: str) -> Node | None:
        return self._coordinator("__consumer_offsets", group)

    def transaction_coordinator(self, transactional_id: str) -> Node | None:
        return self._coordinator("__transaction_state", transactional_id)

    def in_sync(self) -> bool:
        topics = self._admin.list_topics(timeout=_ASK_SECONDS).topics.values()
        return bool(topics) and all(len(it.isrs) == 3 for topic in topics for it in topic.partitions.values())

    def add_acl(self, acl: tuple) -> None:
        (creation,) = self._admin.create_acls([AclBinding(*acl)]).values()
        creation.result()

    @contextmanager
    def denying_writes(self, topic: str) -> Iterator[None]:
        acl = _acl(ResourceType.TOPIC, topic, AclOperation.WRITE, AclPermissionType.DENY)
        self.add_acl(acl)
        yield
        (deletion,) = self._admin.delete_acls([AclBindingFilter(*acl)]).values()
        deletion.result()

    def _coordinator(self, topic: str, name: str) -> Node | None:
        """The leader of the partition that Java's `String.hashCode` picks."""
        code = 0
        for letter in name:
            code = (31 * code + ord(letter) + 2**31) % 2**32 - 2**31
        return self.leader(topic, abs(code) % len(self.cluster.nodes))

    def _port_for(self, group: str) -> int:
        if (coordinator := self.group_coordinator(group)) is None:
            raise ConnectionError("the group has no coordinator")
        return coordinator.internal_port

    def _partitions(self, topic: str):
        found = self._admin.list_topics(topic, _ASK_SECONDS).topics[topic]
        if found.error is not None:
            raise KafkaException(found.error)
        return found.partitions


def _acl(kind: ResourceType, name: str, operation: AclOperation, verdict: AclPermissionType) -> tuple:
    return kind, name, ResourcePatternType.LITERAL, f"User:{USER}", "*", operation, verdict
