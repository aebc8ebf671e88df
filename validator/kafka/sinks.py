"""The producer of a session, with and without transactions. It turns each failure into the gate's exceptions."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from validator.clock import StopFlag
from validator.errors import InfrastructureError, Problem, UsageError
from validator.gate.session import Aborted, Confirm, Declined, Refused, SessionLost, TopicError
from validator.kafka.background import ends_in_time, in_background
from validator.kafka.clients import Clients
from validator.kafka.compression import TOO_LARGE
from validator.records import CHECKPOINTS_SUFFIX, Outgoing

# Long calls are made in attempts of this length, so that a stop is noticed.
_ATTEMPT_SECONDS = 2.0
_FLUSH_SECONDS = 0.05
_METADATA_SECONDS = 10.0
# A call that has not returned after this many times its timeout is not going to.
_OVERRUN = 3
# One fencing can have harmless causes. Another within this time means that a second process has our id.
_REPEATED_FENCING_SECONDS = 300.0

_REFUSALS = {
    KafkaError.MSG_SIZE_TOO_LARGE: TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE: "it is larger than the topic's segment.bytes",
    KafkaError.INVALID_TIMESTAMP: "its timestamp is outside the range that the topic allows",
    KafkaError.INVALID_RECORD: "the broker finds it invalid, as it does a record without a key in a compacted topic",
    KafkaError.INVALID_MSG: "the broker finds it corrupt",
}
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED)
_TOPIC_GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC, KafkaError._UNKNOWN_PARTITION)
_NO_TRANSACTIONS = (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION)


class Recompress(Aborted):
    """Nothing of the batch was committed. A producer with another compression can send it at once."""


class TopicGone(SessionLost):
    """Nothing of the batch was committed, because a topic or partition that it writes to is not there."""


class Sink:
    """Writes at least once: `write` returns only when the brokers have every record."""

    def __init__(self, clients: Clients, stop: StopFlag) -> None:
        self._clients = clients
        self._stop = stop
        self._timeout = clients.stream.transaction_timeout.total_seconds()
        # The first failed delivery of each kind, with its topic.
        self._failures: dict[int, tuple[KafkaError, str | None]] = {}
        # Set once the producer should be replaced before the next batch.
        self.needs_restart = False
        # The topics that a message names, when the client does not say which one a failure is about.
        self.topics = list(filter(None, (clients.stream.valid, clients.stream.quarantine)))
        self._made_for = clients.compression.overrides, clients.compression.batch_bytes
        self._lost_connection = False
        self.producer = clients.producer(self._note_failure, self._note_disconnect)

    def load_metadata(self, topics: Sequence[str]) -> None:
        """Fetches the topics' metadata now, which spares the first batch a wait of one second."""
        try:
            for topic in topics:
                self.producer.list_topics(topic, _METADATA_SECONDS)
        except KafkaException as error:
            raise SessionLost(f"the brokers are out of reach: {self._clients.explain(error.args[0])}") from None

    def write(self, outputs: Sequence[Outgoing]) -> None:
        self._failures.clear()
        self._choose_compression(outputs)
        try:
            self._produce(outputs)
        except KafkaException as error:
            self._flush()
            raise self._classify(error.args[0]) from None
        self._flush()
        for failure, _ in self._failures.values():
            raise self._classify(failure)

    def close(self) -> None:
        """Closes the producer in the background, since it aborts what is open and can wait for ever to do so."""
        wait([in_background(self._close)], _ATTEMPT_SECONDS)

    def _choose_compression(self, outputs: Sequence[Outgoing]) -> None:
        """Raises `Recompress` if the batch needs a producer with other properties."""
        compression = self._clients.compression
        compression.choose_for(outputs)
        if (compression.overrides, compression.batch_bytes) != self._made_for:
            self.needs_restart = True
            raise Recompress("the batch needs another compression or batch size")

    def _close(self) -> None:
        # The client warns if a commit is still under way. The next session settles that, and the log must stay JSON.
        warnings.filterwarnings("ignore", "Producer .* during close", RuntimeWarning)
        with suppress(KafkaException):
            self.producer.purge()
            self.producer.close()

    def _produce(self, outputs: Sequence[Outgoing]) -> None:
        produce: Callable[..., None] = self.producer.produce
        for topic, partition, key, value, timestamp, headers in outputs:
            try:
                # Keyword arguments would cost more than the rest of the call.
                produce(topic, value, key, partition, None, None, timestamp, headers)
            except BufferError:
                self._produce_when_queue_has_room(
                    partial(produce, topic, value, key, partition, None, None, timestamp, headers)
                )

    def _produce_when_queue_has_room(self, produce: Callable[[], None]) -> None:
        while True:
            self.producer.poll(0.05)
            was_empty = not len(self.producer)
            with suppress(BufferError):
                produce()
                return
            if was_empty:
                hint = "Raise queue.buffering.max.kbytes."
                raise UsageError(Problem(None, "a record is larger than the producer's whole queue", hint))

    def _flush(self) -> None:
        # The loop ends, since every record gets a delivery report within message.timeout.ms.
        while self.producer.flush(_ATTEMPT_SECONDS):
            if self._stop.is_set():
                raise SessionLost("stopped before the brokers had confirmed the batch")

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            self._failures.setdefault(error.code(), (error, message.topic()))
            # librdkafka keeps the sequence numbers of records that never arrived, so the broker would find a gap
            # in the next batch and refuse that too, whatever it held.
            self.needs_restart = True

    def _note_disconnect(self) -> None:
        self._lost_connection = True

    def _raise_if_denied(self, error: KafkaError) -> None:
        for cause, topic in (*self._failures.values(), (error, None)):
            topics = " and ".join(f"'{name}'" for name in ([topic] if topic else self.topics))
            self._clients.raise_if_denied(cause, f"Write on topic {topics}")

    def _classify(self, error: KafkaError) -> Exception:
        """Returns the exception for a failed call. After a failed delivery, the cause is in the delivery report."""
        self._raise_if_denied(error)
        causes = [*self._failures.values(), (error, None)]
        reason = self._clients.explain(error)
        if error.fatal() or error.code() == KafkaError._FATAL:
            return SessionLost(f"the producer failed: {reason}")
        for cause, topic in causes:
            if cause.code() in _TOPIC_GONE:
                return TopicGone(f"writing to '{topic or self.topics[0]}' failed: {self._clients.explain(cause)}")
            if cause.code() in _REFUSALS and topic not in self.topics and (topic or "").endswith(CHECKPOINTS_SUFFIX):
                return TopicError(f"topic '{topic}' refuses a checkpoint: {_REFUSALS[cause.code()]}.")
            if cause.code() == KafkaError.MSG_SIZE_TOO_LARGE and self._clients.compression.learn_from_refusal():
                return Recompress(TOO_LARGE)
            if cause.code() in _REFUSALS:
                return Refused(_REFUSALS[cause.code()])
        return Aborted(reason)


class Fencings:
    """Tells a transaction that timed out from a second process with the same id. It outlives sessions to do so."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._may_rename = "instance" not in clients.settings.model_fields_set
        self._last = -math.inf

    def classify(self, *, timed_out: bool) -> Exception:
        if timed_out:
            return SessionLost("the transaction ran out of time, and the broker aborted it")
        if self._may_rename:
            # The default instance is the host name, which a second process on this host has now taken over.
            self._may_rename = False
            self._clients.take_new_instance()
            return SessionLost("a second process on this host took over the transactional id")
        before, self._last = self._last, time.monotonic()
        taken = self._clients.settings.transactional_id(self._clients.stream)
        reason = f"another process uses the transactional id '{taken}'. Give each process its own --instance."
        return InfrastructureError(reason) if self._last - before < _REPEATED_FENCING_SECONDS else SessionLost(reason)


class TransactionalSink(Sink):
    """Writes exactly once: records and offsets are committed together or not at all."""

    def __init__(self, clients: Clients, stop: StopFlag, fencings: Fencings) -> None:
        super().__init__(clients, stop)
        self._fencings = fencings
        self._began = time.monotonic()
        self._stuck_call: Future[None] | None = None

    def start(self) -> None:
        """Takes over the transactional id, which aborts whatever its last holder left open."""
        try:
            self._call_until_done(self.producer.init_transactions)
        except KafkaException as failure:
            error = failure.args[0]
            reason = self._clients.explain(error)
            if error.code() in _NO_TRANSACTIONS:
                raise InfrastructureError(
                    f"the cluster has no transactions ({reason}). Use --delivery at-least-once, which can duplicate."
                ) from None
            if error.code() == KafkaError.INVALID_TRANSACTION_TIMEOUT:
                message = "transaction_timeout is above the brokers' transaction.max.timeout.ms"
                raise UsageError(Problem(None, message, "Lower it.")) from None
            self._clients.raise_if_denied(error, "Describe on its topics")
            raise SessionLost(f"transactions could not be started: {reason}") from None

    def commit(
        self, outputs: Sequence[Outgoing], offsets: list[TopicPartition], group_metadata: Any, confirm: Confirm = None
    ) -> None:
        """Runs the commit protocol, for the gate and for replay. With no `offsets` it only writes.

        `outputs` are the batch's valid and quarantined records, followed by its checkpoints. The caller changes its
        own state and its metrics only after this has returned. If it raises, the caller does the following:

            Recompress     sends the batch again, with a new producer
            Refused        splits the batch, to isolate the record that the broker will not take
            Aborted        seeks back to the committed offsets, and reads the batch again
            TopicError     splits the batch, to isolate the stream that needs the topic, and stops that stream
            SessionLost    opens a new session, which fences this producer and reads which offsets were committed
        """
        self._failures.clear()
        self._choose_compression(outputs)
        # A connection that was lost between two transactions carried no request of either.
        self.producer.poll(0)
        self._began, self._lost_connection = time.monotonic(), False
        try:
            # 1. Begin a transaction.
            self.producer.begin_transaction()
            # 2. Produce the records and the checkpoints.
            self._produce(outputs)
            # 3. If a uniqueness check blocks, flush the records, and confirm that no other writer has sent their keys.
            if confirm is not None:
                self._confirm(confirm)
            # 4. Add the source offsets. The group metadata is from before the poll, so the broker rejects them if the
            #    partitions have since gone to another member.
            if offsets:
                self._call_until_done(partial(self._send_offsets, offsets, group_metadata))
            # 5. Commit. This flushes first and fails if any record did, and a commit that times out is resumed.
            self._end(self.producer.commit_transaction)
        except KafkaException as error:
            raise self._abort(error.args[0]) from None
        except SessionLost:
            raise
        except Exception:
            # Without the abort, readers would wait for the transaction's timeout.
            if not isinstance(outcome := self._abort(KafkaError(KafkaError._FAIL)), Aborted):
                raise outcome from None
            raise

    def close(self) -> None:
        if self._stuck_call is None:
            super().close()
        else:
            # A producer must not be destroyed under a call. Meanwhile its successor's epoch keeps it from doing harm.
            self._stuck_call.add_done_callback(lambda _: self._close())

    def _confirm(self, confirm: Callable[[], bool]) -> None:
        # After one failed delivery the client sends no more, and the commit will tell why.
        while not self._failures and self.producer.flush(_FLUSH_SECONDS):
            if self._stop.is_set():
                raise SessionLost("stopped before the brokers had confirmed the batch")
        if not self._failures and not confirm():
            raise Declined("another writer's records conflict with this batch")

    def _send_offsets(self, offsets: list[TopicPartition], group_metadata: Any, timeout: float) -> None:
        """Sends the offsets from a thread, since librdkafka can ignore the timeout if the coordinator has died."""
        call = in_background(partial(self.producer.send_offsets_to_transaction, offsets, group_metadata, timeout))
        if not ends_in_time(call, timeout, _OVERRUN):
            self._stuck_call = call
            raise SessionLost("the group's coordinator did not answer in time")
        call.result()

    def _abort(self, error: KafkaError) -> Exception:
        """Aborts the transaction if that is possible, and returns the exception to raise."""
        if not error.fatal():
            cause = self._cause_of(error)
            try:
                self._end(self.producer.abort_transaction)
            except KafkaException as failure:
                error = failure.args[0]
                if not error.fatal():
                    return SessionLost(f"the transaction could not be aborted: {self._clients.explain(error)}")
            finally:
                # A transaction that was denied its first partition never began, so the broker refuses its abort too.
                self._raise_if_denied(cause)
        if error.code() in _FENCED:
            return self._fencings.classify(timed_out=time.monotonic() - self._began >= self._timeout)
        return self._classify(error)

    def _cause_of(self, error: KafkaError) -> KafkaError:
        """Finds why a transaction failed. `produce` does not say, but a failing `begin_transaction` does."""
        if error.code() == KafkaError._STATE:
            try:
                self.producer.begin_transaction()
            except KafkaException as failure:
                error = failure.args[0]
        return error

    def _end(self, call: Callable[[float], None]) -> None:
        attempts = self._call_until_done(call)
        self.producer.poll(0)
        if attempts > 1 or self._lost_connection:
            # The client repeats a request that is slow or has lost its connection. The first copy may still be on
            # its way, and could end a later transaction of this producer, or put old offsets into it. A new producer
            # has a new epoch, which makes that copy harmless.
            self.needs_restart = True

    def _call_until_done(self, call: Callable[[float], None]) -> int:
        """Repeats a call, and returns how many attempts it took. One that timed out is resumed, never aborted."""
        deadline = time.monotonic() + max(self._timeout, 5 * _ATTEMPT_SECONDS)
        attempts = 0
        while True:
            attempts += 1
            try:
                call(_ATTEMPT_SECONDS)
                return attempts
            except KafkaException as failure:
                error = failure.args[0]
                if not error.retriable() or error.txn_requires_abort():
                    raise
                if self._stop.wait(0.05) or time.monotonic() > deadline:
                    raise SessionLost(f"the brokers did not answer in time: {self._clients.explain(error)}") from None
