"""Asks one broker about a group or a partition in Kafka's own protocol.

librdkafka's admin client can hang on these questions, or abort the process, when a coordinator is slow or moves.
It also cannot be told which broker to ask, and the brokers of a split cluster disagree.
"""

import socket
import struct
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple, TypeVar

from tests.support.ports import LOOPBACK

T = TypeVar("T")

_METADATA, _OFFSET_FETCH, _DESCRIBE_GROUPS, _DELETE_GROUPS = 3, 9, 15, 42
_OFFSET_DELETE, _CONSUMER_GROUP_DESCRIBE = 47, 69
_GROUP_ID_NOT_FOUND = 69


# A topic and one of its partitions.
Place = tuple[str, int]


class Group(NamedTuple):
    protocol: str
    # Each member's client id and partitions.
    members: list[tuple[str, list[Place]]]


class Replicas(NamedTuple):
    # The id of a broker, or -1 if there is no leader.
    leader: int
    in_sync: list[int]


def replicas(port: int, topic: str) -> dict[int, Replicas]:
    answer = _ask(port, _METADATA, 4, struct.pack(">i", 1) + _string(topic) + b"\0")
    answer.read(4)  # throttle time
    answer.array(lambda: (answer.read(4), answer.text(), answer.read(4), answer.text()))  # brokers
    answer.text()  # cluster
    answer.read(4 + 4)  # controller, one topic
    answer.require_success()
    answer.text()  # name
    answer.read(1)  # whether it is internal

    def partition() -> tuple[int, Replicas]:
        _error, number, leader, _all = answer.read(2), answer.number("i"), answer.number("i"), answer.numbers()
        return number, Replicas(leader, answer.numbers())

    return dict(answer.array(partition))


def delete_group(port: int, group: str) -> None:
    answer = _ask(port, _DELETE_GROUPS, 0, struct.pack(">i", 1) + _string(group))
    answer.read(4 + 4)  # throttle time, one group
    answer.text()  # name
    answer.require_success(allowed=_GROUP_ID_NOT_FOUND)


def delete_offset(port: int, group: str, place: Place) -> None:
    one = struct.pack(">i", 1)
    answer = _ask(port, _OFFSET_DELETE, 0, _string(group) + one + _string(place[0]) + one + struct.pack(">i", place[1]))
    answer.require_success()
    answer.read(4 + 4)  # throttle time, one topic
    answer.text()  # name
    answer.read(4 + 4)  # one partition, its number
    answer.require_success()


def committed_offsets(port: int, group: str) -> dict[Place, int]:
    answer = _ask(port, _OFFSET_FETCH, 2, _string(group) + struct.pack(">i", -1))

    def place() -> tuple[int, int]:
        partition, offset, _, _ = answer.number("i"), answer.number("q"), answer.text(), answer.require_success()
        return partition, offset

    topics = answer.array(lambda: (answer.text(), answer.array(place)))
    answer.require_success()
    return {(topic, partition): offset for topic, places in topics for partition, offset in places}


def describe(port: int, group: str) -> Group:
    # An empty set of tags ends the header and the request; a compact length is one too high.
    request = b"\0\2" + bytes([len(group) + 1]) + group.encode() + b"\0\0"
    answer = _CompactReader(_ask(port, _CONSUMER_GROUP_DESCRIBE, 0, request).read())
    answer.read(1 + 4 + 1)  # tags, throttle time, one group
    if answer.require_success(allowed=_GROUP_ID_NOT_FOUND):
        return _describe_classic(port, group)
    answer.skip_texts(3)  # error, name, state
    answer.read(4 + 4)  # epochs
    assignor = answer.text()

    def share() -> list[Place]:
        topics = answer.array(lambda: (answer.read(16), answer.text(), answer.numbers(), answer.read(1)))
        answer.read(1)
        return [(topic[1], partition) for topic in topics for partition in topic[2]]

    def member() -> tuple[str, list[Place]]:
        answer.skip_texts(3)  # member, instance, rack
        answer.read(4)  # epoch
        client, _host, _topics, _pattern = answer.text(), answer.text(), answer.array(answer.text), answer.text()
        held, _target, _tags = share(), share(), answer.read(1)
        return client, held

    return Group(f"consumer/{assignor}", answer.array(member))


def _describe_classic(port: int, group: str) -> Group:
    answer = _ask(port, _DESCRIBE_GROUPS, 0, struct.pack(">i", 1) + _string(group))
    answer.read(4)  # one group
    answer.require_success()
    answer.skip_texts(3)  # name, state, protocol type
    assignor = answer.text()

    def member() -> tuple[str, list[Place]]:
        _member, client, _host, _subscription = answer.text(), answer.text(), answer.text(), answer.blob()
        share = _Reader(answer.blob())
        # While the group rebalances, a share is empty and lacks even its version.
        topics = share.array(lambda: (share.text(), share.numbers())) if share.read(2) else []
        return client, [(topic, partition) for topic, partitions in topics for partition in partitions]

    return Group(f"classic/{assignor}", answer.array(member))


class _Reader(BytesIO):
    def number(self, code: str) -> int:
        return struct.unpack(f">{code}", self.read(struct.calcsize(f">{code}")))[0]

    def length(self, code: str) -> int:
        return max(0, self.number(code))

    def text(self) -> str:
        return self.read(self.length("h")).decode()

    def skip_texts(self, count: int) -> None:
        for _ in range(count):
            self.text()

    def blob(self) -> bytes:
        return self.read(self.length("i"))

    def array(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.length("i"))]

    def numbers(self) -> list[int]:
        return self.array(lambda: self.number("i"))

    def require_success(self, allowed: int = 0) -> int:
        if (code := self.number("h")) not in (0, allowed):
            raise ConnectionError(f"the broker answers with error {code}")
        return code


class _CompactReader(_Reader):
    def length(self, code: str) -> int:
        value = shift = 0
        while (byte := self.number("B")) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return max(0, (value | byte << shift) - 1)


def _ask(port: int, api: int, version: int, body: bytes) -> _Reader:
    request = struct.pack(">hhi", api, version, 0) + _string("onlooker") + body
    with socket.create_connection((LOOPBACK, port), timeout=10) as connection, connection.makefile("rb") as stream:
        connection.sendall(struct.pack(">i", len(request)) + request)
        size = int.from_bytes(stream.read(4), "big")
        if not size or len(answer := stream.read(size)) < size:
            raise ConnectionError("the broker hung up")
    return _Reader(answer[4:])


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()
