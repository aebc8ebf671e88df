"""Three secured brokers behind the proxy, and what they say of topics, groups and coordinators."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from unittest.mock import patch

from confluent_kafka import IsolationLevel, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
)

from tests.chaos import questions
from tests.chaos.proxy import Connection, Proxy
from tests.chaos.questions import Place, Replicas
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
# The default is 30 seconds, for which a leader waits for followers that are cut off.
_SPLIT_SETTINGS = {"replica.lag.time.max.ms": "6000"}


@contextmanager
def three_brokers(*, splits: bool = False) -> Iterator["Brokers"]:
    """With `splits`, the nodes reach each other through a second proxy. That costs CPU, so it is not the default."""
    with (
        # A broker that is restarted every few minutes never earns back what Java's second compiler costs.
        patch.dict(os.environ, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1"),
        closing(Proxy()) as proxy,
        closing(Proxy()) as links,
        local_cluster(
            3,
            users=[USER],
            settings=_SETTINGS | (_SPLIT_SETTINGS if splits else {}),
            advertise=proxy.front,
            between=cache(links.front) if splits else None,
        ) as nodes,
    ):
        brokers = Brokers(nodes, proxy, links)
        for kind in (ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID):
            brokers.add_acl(_acl(kind, "*", AclOperation.ALL, AclPermissionType.ALLOW))
        yield brokers


class Brokers:
    """A question raises `KafkaException` or `OSError` if the cluster cannot answer soon."""

    def __init__(self, cluster: Cluster, proxy: Proxy, links: Proxy) -> None:
        self.cluster, self.proxy, self._links = cluster, proxy, links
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

    def committed(self, group: str) -> dict[Place, int]:
        return questions.committed_offsets(self._port_for(group), group)

    def has_committed(self, group: str, offsets: Iterable[tuple[str, int, int]]) -> bool:
        committed = self.committed(group)
        return all(committed.get((topic, partition), 0) >= offset for topic, partition, offset in offsets)

    def delete_offsets(self, group: str, place: Place | None) -> None:
        """Deletes one offset, or with no `place` the whole group."""
        if place is None:
            questions.delete_group(self._port_for(group), group)
        else:
            questions.delete_offset(self._port_for(group), group, place)

    def shares(self, group: str) -> dict[str, list[Place]]:
        """The partitions of each member, by its instance."""
        members = questions.describe(self._port_for(group), group).members
        shares = {client.rpartition(".")[2]: share for client, share in members}
        # A killed member stays listed beside its successor until its session ends.
        return shares if len(shares) == len(members) else {name: [] for name in shares}

    def protocol(self, group: str) -> str:
        return questions.describe(self._port_for(group), group).protocol

    def leader(self, topic: str, partition: int) -> Node | None:
        found = self._partitions(topic).get(partition)
        return next((node for node in self.cluster.nodes if found and node.id == found.leader), None)

    def replicas(self, witness: Node, topic: str, partition: int) -> Replicas:
        """Returns what one broker believes of a partition."""
        return questions.replicas(witness.internal_port, topic)[partition]

    def coordinator_place(self, topic: str, name: str) -> Place:
        """Returns the partition whose leader coordinates a group or a transactional id, by Java's `hashCode`."""
        code = 0
        for letter in name:
            code = (31 * code + ord(letter) + 2**31) % 2**32 - 2**31
        return topic, abs(code) % len(self.cluster.nodes)

    def topic_id(self, topic: str) -> str:
        answers = self._admin.describe_topics(TopicCollection([topic]), request_timeout=_ASK_SECONDS)
        return str(answers[topic].result().topic_id)

    def controller_answers(self) -> bool:
        """Whether a topic could be created, which only the controller can say."""
        # A broker keeps the request for a minute, and meanwhile answers no other on that connection.
        admin = AdminClient(self.kafka.settings)
        answers = admin.create_topics([NewTopic("probe", 1)], validate_only=True, request_timeout=_ASK_SECONDS)
        return answers["probe"].exception() is None

    @contextmanager
    def splitting(self, node: Node, *, from_controller: bool) -> Iterator[None]:
        """Blocks the traffic between one broker and the others, in both directions."""

        def crosses(link: Connection) -> bool:
            if link.broker_port == self.cluster.controller.controller_port and not from_controller:
                return False
            # Each client inside a broker has that broker's id as the first number in its name.
            sender = re.search(rb"\d+", link.client_id or b"")
            return (link.broker_port == node.peer_port) != (sender is not None and int(sender[0]) == node.id)

        self._links.blocks = crosses
        try:
            yield
        finally:
            self._links.blocks = lambda _: False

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

    def _port_for(self, group: str) -> int:
        if (coordinator := self.leader(*self.coordinator_place("__consumer_offsets", group))) is None:
            raise ConnectionError("the group has no coordinator")
        return coordinator.internal_port

    def _partitions(self, topic: str):
        found = self._admin.list_topics(topic, _ASK_SECONDS).topics[topic]
        if found.error is not None:
            raise KafkaException(found.error)
        return found.partitions


def _acl(kind: ResourceType, name: str, operation: AclOperation, verdict: AclPermissionType) -> tuple:
    return kind, name, ResourcePatternType.LITERAL, f"User:{USER}", "*", operation, verdict
