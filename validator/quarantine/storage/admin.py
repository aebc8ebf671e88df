"""Creates the ledger topic and the checkpoint topic, and checks that the ledger will keep its entries."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka.admin import Admin, Topic
from validator.kafka.checkpoints import checkpoint_topic
from validator.kafka.clients import PermissionDenied
from validator.kafka.scan import MissingTopic
from validator.kafka.stream_topics import create_checkpoint_topic, require_operation
from validator.kafka.topic_settings import durability_settings

_MAX_NAME = 249
_NO_EXPIRY = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


class QuarantineAdmin(Admin):
    def existing(self, name: str) -> Topic:
        if (topic := self.topic(name)) is None:
            raise MissingTopic(name)
        return topic

    def ledger(self, name: str, *, create: bool) -> Topic | None:
        """Returns the ledger topic, or None if it does not exist and `create` is false.

        It rejects a topic whose retention could delete an entry, since that entry's records would be sent again.
        """
        if len(name) > _MAX_NAME:
            message = "the quarantine topic's name is too long to have a ledger beside it"
            raise UsageError(Problem(None, message, "Use a shorter one: a name holds 249 characters with '.ledger'."))
        topic = self.topic(name)
        if topic is None and create:
            # The checkpoint topic has the source's replication, and reading its settings needs no further permission.
            model = self.checkpoints()
            topic = self._create_like(model, name, 1, durability_settings(model) | _NO_EXPIRY)
        if topic is None:
            return None
        if create:
            require_operation(topic, "WRITE")
        if not topic.settings:
            raise InfrastructureError(f"cannot tell whether '{name}' keeps its entries. Grant DescribeConfigs on it.")
        limits = [f"{key}={topic.settings.get(key)}" for key in _NO_EXPIRY if _is_limited(topic, key)]
        if limits and "delete" in topic.settings.get("cleanup.policy", "delete"):
            message = f"the ledger '{name}' has {' and '.join(limits)}, so it would forget what was already replayed"
            raise UsageError(Problem(None, message, "Set its retention.ms and retention.bytes to -1."))
        return topic

    def checkpoints(self) -> Topic:
        """Returns the checkpoint topic, and creates it if no gate of this release has done so yet."""
        name = checkpoint_topic(self._clients.stream.valid or "")
        if (topic := self.topic(name)) is None:
            model = self._source_or_quarantine()
            topic = create_checkpoint_topic(partial(self._create_like, model), name, model)
        require_operation(topic, "WRITE")
        return topic

    def _source_or_quarantine(self) -> Topic:
        stream = self._clients.stream
        with suppress(PermissionDenied, MissingTopic):
            return self.existing(stream.source)
        return self.existing(stream.quarantine or "")

    def _create_like(self, model: Topic, name: str, partitions: int, settings: Mapping[str, str]) -> Topic:
        self.create(name, partitions, settings, replicas=model.replicas)
        if (topic := self.topic(name, just_created=True)) is None:
            raise InfrastructureError(f"topic '{name}' was created, but the brokers do not know of it. Try again.")
        return topic

    def _operation_on(self, topic: str) -> str:
        """Unlike the gate, these commands read the quarantine topic and its ledger."""
        return "Write" if topic == self._clients.stream.valid else "Read"


def _is_limited(topic: Topic, key: str) -> bool:
    return key.startswith("retention") and not topic.settings.get(key, "").startswith("-")
