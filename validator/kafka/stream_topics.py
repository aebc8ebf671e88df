"""Creates and checks a stream's topics when it starts, and follows their changes while it runs."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import msgspec

from validator.clock import StopFlag
from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka import topic_settings
from validator.kafka.admin import Admin, PolicyViolation, Topic
from validator.kafka.checkpoints import StreamIdentity, checkpoint_topic
from validator.kafka.clients import Clients, PermissionDenied, denied
from validator.settings.model import MAX_TOPIC_NAME, Partitioning

# Streams start side by side and may share an output. Only one at a time creates or changes it.
_OUTPUT_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class MissingSource(UsageError):
    def __init__(self, topic: str) -> None:
        super().__init__(Problem(None, f"source topic '{topic}' does not exist", "Check its name."))


class StreamTopics:
    """The source, valid, quarantine and checkpoint topics, as the cluster last described them."""

    def __init__(
        self, clients: Clients, stop: StopFlag, admin: Admin | None = None, *, may_create: bool = True
    ) -> None:
        """Raises `UsageError` or `InfrastructureError`, with the fix, if the stream cannot run on these topics.

        Without `may_create`, a missing output is not created even under --create-topics.
        """
        self._clients, self._stream = clients, clients.stream
        self._by_key = self._stream.partitioning is Partitioning.KEY
        self._may_create = may_create and clients.settings.create_topics
        self._shares_valid = _shares_valid_topic(clients)
        self._warned: set[str] = set()
        # The topics that were created for the stream just now.
        self.created: set[str] = set()
        if admin is None:
            admin = Admin(clients, stop)
            admin.connect()
        self.use(admin)
        source = self.admin.topic(self._stream.source, with_settings=self.needs_settings)
        if source is None:
            raise MissingSource(self._stream.source)
        require_operation(source, "READ")
        self.source = source
        self.valid: Topic | None = None
        self.quarantine: Topic | None = None
        self.checkpoints: Topic | None = None
        if self._stream.valid is not None:
            self._open_outputs(self._stream.valid)
        self._update_constraints()

    @property
    def identity(self) -> StreamIdentity:
        valid, valid_id = (self.valid.name, self.valid.id) if self.valid else ("", "")
        quarantine = self.quarantine.name if self.quarantine else ""
        by_pattern = bool(self._stream.pattern) or msgspec.UNSET
        source = self.source
        return StreamIdentity(self._clients.group, source.name, source.id, valid, valid_id, quarantine, by_pattern)

    @property
    def needs_settings(self) -> bool:
        """A stream that only observes writes nothing, so it can do without the source's settings."""
        return self._stream.valid is not None

    @property
    def outputs(self) -> list[Topic]:
        return [topic for topic in (self.valid, self.quarantine, self.checkpoints) if topic is not None]

    def use(self, admin: Admin) -> None:
        """Makes all further requests through a client that other streams share."""
        self.admin = admin
        admin.sources.add(self._stream.source)

    def update(self, described: Mapping[str, Topic]) -> None:
        """Takes new descriptions of the topics, with their settings."""
        self.source = described[self.source.name]
        if self.valid is not None and self.checkpoints is not None:
            self.valid = described[self.valid.name] if self._by_key else self._grown(described[self.valid.name])
            self.checkpoints = described[self.checkpoints.name]
        self.quarantine = self.quarantine and self._grown(described[self.quarantine.name])
        self._update_constraints()

    def _open_outputs(self, valid: str) -> None:
        source, quarantine = self.source, self._stream.quarantine
        wanted = {valid: topic_settings.valid_settings(source, stamp=self._stream.stamp, is_shared=self._shares_valid)}
        if quarantine is not None:
            wanted[quarantine] = topic_settings.quarantine_settings(source)
        found = {name: self._open_output(name, settings) for name, settings in wanted.items()}
        if missing := [name for name, topic in found.items() if topic is None]:
            hint = "Create it, or run with --create-topics."
            if self._clients.settings.create_topics:
                hint = "It was deleted while the gate ran. Create it, or start the gate again to have it created."
            raise UsageError(*(Problem(None, f"topic '{name}' does not exist", hint) for name in missing))
        self.valid, self.quarantine = found[valid], found.get(quarantine or "")
        assert self.valid is not None
        if self._stream.keeps_key_order and self.quarantine is not None:
            require_operation(self.quarantine, "READ")
        if problem := self._ordering_problem():
            raise UsageError(problem)
        self._report(topic_settings.check_outputs(source, self.valid, self.quarantine, by_key=self._by_key))
        self.checkpoints = self._open_checkpoints(checkpoint_topic(valid))
        self._report(topic_settings.check_checkpoints(self.checkpoints))

    def _open_output(self, name: str, settings: Mapping[str, str]) -> Topic | None:
        with _OUTPUT_LOCKS[name]:
            topic = self.admin.topic(name)
            if topic is None and self._may_create:
                topic = self._create(name, self.source.partitions, settings)
            if topic is None:
                return None
            require_operation(topic, "WRITE")
            if name == self._stream.valid:
                topic = topic if self._by_key else self._grown(topic)
                return self._corrected(topic, self._room_in(topic, settings) if self._shares_valid else {})
            changes = dict.fromkeys(topic_settings.inherited_expiry(topic), "-1")
            changes |= self._room_in(topic, settings) if self._stream.pattern else {}
            return self._corrected(self._grown(topic), changes)

    def _open_checkpoints(self, name: str) -> Topic:
        """Opens the checkpoint topic. It is the gate's own, so it is created with or without --create-topics."""
        if len(name) > MAX_TOPIC_NAME:
            message = "the valid topic's name is too long to have a checkpoint topic beside it"
            hint = f"Use a shorter one: a name holds {MAX_TOPIC_NAME} characters with '.checkpoints'."
            raise UsageError(Problem(None, message, hint))
        try:
            topic = self.admin.topic(name)
        except PermissionDenied:
            raise denied(f"Read, Write, DescribeConfigs and at first Create on topic '{name}'") from None
        if topic is None:
            topic = create_checkpoint_topic(self._create, name, self.source)
        require_operation(topic, "READ")
        require_operation(topic, "WRITE")
        return topic

    def _create(self, name: str, partitions: int, settings: Mapping[str, str]) -> Topic:
        self.admin.create(name, partitions, settings, replicas=self.source.replicas)
        self.created.add(name)
        self._clients.log.info("topic created", topic=name, partitions=partitions)
        if (topic := self.admin.topic(name, just_created=True)) is None:
            raise InfrastructureError(f"topic '{name}' was created, but the brokers do not know of it. Try again.")
        return topic

    def _grown(self, topic: Topic) -> Topic:
        """Under --create-topics, gives an output as many partitions as the source has."""
        if not self._clients.settings.create_topics or topic.partitions >= self.source.partitions:
            return topic
        try:
            grown = self.admin.grow(topic, self.source.partitions)
        except InfrastructureError as failure:
            # The check at start-up, or a paused partition later, says what depends on it.
            self._warn("partitions not added", str(failure))
            return topic
        self._clients.log.info("partitions added", topic=topic.name, partitions=grown.partitions)
        return grown

    def _room_in(self, output: Topic, wanted: Mapping[str, str]) -> dict[str, str]:
        """Returns a higher size limit if this source needs one. A shared output was modelled on only one source."""
        is_too_small = 0 < (output.max_bytes or 0) < (self.source.max_bytes or 0)
        return {"max.message.bytes": wanted["max.message.bytes"]} if is_too_small else {}

    def _corrected(self, output: Topic, changes: Mapping[str, str]) -> Topic:
        """Under --create-topics, changes an output's settings."""
        if not (changes and self._clients.settings.create_topics):
            return output
        changed = self.admin.change_settings(output, changes)
        self._clients.log.info("topic settings changed", topic=output.name, settings=changes)
        return changed

    def _report(self, findings: Iterator[topic_settings.Finding]) -> None:
        problems = []
        for problem, blocks in findings:
            if blocks:
                problems.append(problem)
            else:
                self._warn("topic setting at risk", str(problem))
        if problems:
            raise UsageError(*problems)

    def _warn(self, event: str, reason: str) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            self._clients.log.warning(event, reason=reason)

    def _update_constraints(self) -> None:
        """Tells the router what the outputs accept."""
        self.updated_at = time.monotonic()
        self.constraints = topic_settings.constraints_of(self.source, self.valid, self.quarantine)
        if problem := self._ordering_problem():
            self.constraints = replace(self.constraints, unusable=str(problem))

    def _ordering_problem(self) -> Problem | None:
        is_ordered = self._stream.keeps_key_order
        return topic_settings.expiring_held_records(self.quarantine) if is_ordered and self.quarantine else None


def _shares_valid_topic(clients: Clients) -> bool:
    """Whether the stream is of a pattern whose `valid` is no template. A template differs from the filled-in name."""
    stream, settings = clients.stream, clients.settings
    entries = (*settings.declared, *settings.patterns)
    return bool(stream.pattern) and any(not it.source and it.valid == stream.valid for it in entries)


def create_checkpoint_topic(create: Callable[[str, int, Mapping[str, str]], Topic], name: str, source: Topic) -> Topic:
    """Creates the checkpoint topic. `create` takes a name, a number of partitions and the settings."""
    settings = topic_settings.durability_settings(source) | {"cleanup.policy": "compact"}
    small, large = ({**settings, "segment.bytes": str(n)} for n in topic_settings.CHECKPOINT_SEGMENT_BYTES)
    try:
        return create(name, 1, small)
    except PolicyViolation:
        return create(name, 1, large)


def require_operation(topic: Topic, operation: str) -> None:
    """Checks a permission in advance, since a failed transaction does not say which topic was denied."""
    if topic.operations is not None and not topic.operations & {operation, "ALL"}:
        raise denied(f"{operation.capitalize()} on topic '{topic.name}'")
