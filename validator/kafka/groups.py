"""Reads and sets the offsets of any consumer group, without joining it."""

from collections.abc import Iterable, Mapping

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from validator.errors import InfrastructureError
from validator.kafka.admin import GROUP_IN_USE, without_errors
from validator.kafka.clients import denied
from validator.kafka.scan import Scanner


class ConsumerGroup:
    """One group. Its methods raise `InfrastructureError`, and the caller closes it."""

    def __init__(self, scanner: Scanner, name: str, timeout_seconds: float) -> None:
        self.name = name
        self._scanner, self._timeout = scanner, timeout_seconds
        self._consumer = scanner.consumer(committed=True, group=name)

    def offsets(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        """Returns the offsets that the group has. It waits for a transaction that is about to change them."""
        try:
            answers = self._consumer.committed([TopicPartition(topic, at) for at in partitions], self._timeout)
            return {tp.partition: tp.offset for tp in without_errors(answers) if tp.offset >= 0}
        except KafkaException as failure:
            raise self._failure(failure, topic, "read") from None

    def set_offsets(self, topic: str, offsets: Mapping[int, int]) -> bool:
        """Sets all the offsets in one request. Returns False if the group has members: the broker then refuses."""
        request = [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]
        try:
            without_errors(self._consumer.commit(offsets=request, asynchronous=False))
        except KafkaException as failure:
            if failure.args[0].code() in GROUP_IN_USE:
                return False
            raise self._failure(failure, topic, "set") from None
        return True

    def close(self) -> None:
        self._consumer.close()

    def _failure(self, failure: KafkaException, topic: str, verb: str) -> InfrastructureError:
        error = failure.args[0]
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return denied(f"{'Read' if verb == 'set' else 'Describe'} on group '{self.name}'")
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return denied(f"Read on topic '{topic}'")
        return InfrastructureError(f"cannot {verb} the offsets of group '{self.name}': {error.str()}. Try again.")
