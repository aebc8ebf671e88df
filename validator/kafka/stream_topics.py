"""Creates and checks a stream's topics when it starts, and follows their changes while it runs."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from validator.clock import StopFlag
from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.session import Aborted, SessionLost
from validator.kafka import topic_settings
from validator.kafka.admin import Admin, PolicyViolation, Stopped, Topic
from validator.kafka.checkpoints import StreamIdentity, checkpoint_topic
from validator.kafka.clients import Clients, PermissionDenied, denied
from validator.settings.model import MAX_TOPIC_NAME, Partitioning

_REFRESH_SECONDS = 10.0
# While a partition waits, somebody may be changing the setting that it waits for.
_REFRESH_WHILE_PAUSED_SECONDS = 2.0
# While the stream runs, a broker that does not answer must not hold it up for long.
_REQUEST_SECONDS = 3.0


class StreamTopics:
    """The source, valid and quarantine topics, as the cluster last described them."""

    def __init__(self, clients: Clients, stop: StopFlag) -> None:
        """Raises `UsageError` or `InfrastructureError`, with the fix, if the stream cannot run on these topics."""
        self._clients, self._stream, self._stop = clients, clients.stream, stop
        self._by_key = self._stream.partitioning is Partitioning.KEY
        self._warned: set[str] = set()
        self._refreshed_at = time.monotonic()
        self.admin = Admin(clients, stop)
        self.admin.connect()
        # A stream that only observes writes nothing, so it can do without the source's settings.
        source = self.admin.topic(self._stream.source, with_settings=self._stream.valid is not None)
        if source is None:
            raise UsageError(Problem(None, f"source topic '{self._stream.source}' does not exist", "Check its name."))
        require_operation(source, "READ")
        self.source = source
        self.valid: Topic | None = None
        self.quarantine: Topic | None = None
        if self._stream.valid is not None:
            self._open_outputs(self._stream.valid)
        self._update_constraints()

    @property
    def identity(self) -> StreamIdentity:
        valid, valid_id = (self.valid.name, self.valid.id) if self.valid else ("", "")
        quarantine = self.quarantine.name if self.quarantine else ""
        return StreamIdentity(self._clients.group, self.source.name, self.source.id, valid, valid_id, quarantine)

    def refresh(self) -> None:
        """Reads the topics again. A topic that is missing keeps its last description, and the session reports it."""
        with self._translating_errors():
            self.source = self.admin.topic(self.source.name, with_settings=self.valid is not None) or self.source
            self.valid = self.valid and self._reread(self.valid, grows=not self._by_key)
            self.quarantine = self.quarantine and self._reread(self.quarantine, grows=True)
        self._update_constraints()

    def refresh_if_due(self, *, paused: bool = False) -> None:
        """Reads the topics again every few seconds. If the brokers do not answer, the last descriptions stay."""
        if time.monotonic() - self._refreshed_at > (_REFRESH_WHILE_PAUSED_SECONDS if paused else _REFRESH_SECONDS):
            self._refreshed_at = time.monotonic()
            with suppress(Aborted):
                self.refresh()

    def require_source(self, source_id: str) -> None:
        """Ends the session if the source was deleted or re-created. The consumer itself would just keep its offsets."""
        with self._translating_errors():
            source = self.admin.topic(self.source.name, with_settings=False)
        if source is None or source.id != source_id:
            raise SessionLost(f"source topic '{self.source.name}' was {'re-created' if source else 'deleted'}")
        if source.partitions > self.source.partitions:
            self.refresh()

    def _open_outputs(self, valid: str) -> None:
        source, quarantine = self.source, self._stream.quarantine
        wanted = {valid: topic_settings.valid_settings(source, stamp=self._stream.stamp)}
        if quarantine is not None:
            wanted[quarantine] = topic_settings.quarantine_settings(source)
        found = {name: self._open_output(name, settings) for name, settings in wanted.items()}
        if missing := [name for name, topic in found.items() if topic is None]:
            hint = "Create it, or run with --create-topics."
            raise UsageError(*(Problem(None, f"topic '{name}' does not exist", hint) for name in missing))
        self.valid, self.quarantine = found[valid], found.get(quarantine or "")
        assert self.valid is not None
        if self.quarantine is not None and self._clients.settings.create_topics:
            self.quarantine = self._without_inherited_expiry(self.quarantine)
        self._report(topic_settings.check_outputs(source, self.valid, self.quarantine, by_key=self._by_key))
        self._report(topic_settings.check_checkpoints(self._open_checkpoints(checkpoint_topic(valid))))

    def _open_output(self, name: str, settings: Mapping[str, str]) -> Topic | None:
        topic = self.admin.topic(name)
        if topic is None and self._clients.settings.create_topics:
            topic = self._create(name, self.source.partitions, settings)
        if topic is not None:
            require_operation(topic, "WRITE")
            topic = self._grown(topic) if name != self._stream.valid or not self._by_key else topic
        return topic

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
        self._clients.log.info("topic created", topic=name, partitions=partitions)
        if (topic := self.admin.topic(name, just_created=True)) is None:
            raise InfrastructureError(f"topic '{name}' was created, but the brokers do not know of it. Try again.")
        return topic

    def _reread(self, topic: Topic, *, grows: bool) -> Topic:
        if (current := self.admin.topic(topic.name)) is None:
            return topic
        return self._grown(current) if grows else current

    def _grown(self, topic: Topic) -> Topic:
        """Under --create-topics, gives an output as many partitions as the source has."""
        if not self._clients.settings.create_topics or topic.partitions >= self.source.partitions:
            return topic
        try:
            grown = self.admin.grow(topic, self.source.partitions)
        except PermissionDenied as denial:
            # The check at start-up, or a paused partition later, says what depends on it.
            self._warn("partitions not added", str(denial))
            return topic
        self._clients.log.info("partitions added", topic=topic.name, partitions=grown.partitions)
        return grown

    def _without_inherited_expiry(self, quarantine: Topic) -> Topic:
        if not (changes := dict.fromkeys(topic_settings.inherited_expiry(quarantine), "-1")):
            return quarantine
        changed = self.admin.change_settings(quarantine, changes)
        self._clients.log.info("topic settings changed", topic=quarantine.name, settings=changes)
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
        """Tells the router and the producer what the outputs accept."""
        self._refreshed_at = time.monotonic()
        self.constraints = topic_settings.constraints_of(self.source, self.valid, self.quarantine)
        outputs = filter(None, (self.valid, self.quarantine))
        self._clients.compression.limits = {topic.name: topic.max_bytes for topic in outputs if topic.max_bytes}

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns a request that the brokers did not answer into `Aborted`, so that the gate tries again."""
        self.admin.request_seconds = _REQUEST_SECONDS
        try:
            yield
        except Stopped:
            raise SessionLost("stopped before the brokers had answered") from None
        except PermissionDenied:
            raise
        except InfrastructureError as error:
            # The client may still be waiting for a broker that has gone, and a new one looks for another.
            self.admin = Admin(self._clients, self._stop)
            raise Aborted(str(error)) from None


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
