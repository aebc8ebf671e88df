"""Producers that break the gate on purpose, to show that the checker can fail."""

import time

from confluent_kafka import Consumer, Producer

# The records that `Careless` harms. All are valid, and in the first few that are sent.
DROPPED, DOUBLED, NEW_VALUE, NEW_KEY, NEW_TIME, NEW_HEADERS, WRONG_PARTITION, WRONG_TOPIC, DELAYED = range(110, 119)


class Careless(Producer):
    """Does each kind of harm without the help of any fault."""

    _delayed = None

    def produce(self, topic, value, key, partition, callback, on_delivery, timestamp, headers):
        # A checkpoint has no headers.
        number = int(dict(headers)["sequence"]) if headers else None
        record = (
            f"{topic}.quarantine" if number == WRONG_TOPIC else topic,
            value + b" " if number == NEW_VALUE else value,
            None if number == NEW_KEY else key,
            partition ^ (number == WRONG_PARTITION),
            callback,
            on_delivery,
            timestamp + (number == NEW_TIME),
            list(dict(headers).items()) if number == NEW_HEADERS else headers,
        )
        if number == DELAYED:
            self._delayed = record
            return
        for _ in range({DROPPED: 0, DOUBLED: 2}.get(number, 1)):
            super().produce(*record)
        if self._delayed and (self._delayed[0], self._delayed[3]) == (topic, partition):
            super().produce(*self._delayed)
            self._delayed = None


class OffsetsFirst(Producer):
    """Commits the offsets, and then the records. A crash between the two loses a batch."""

    def begin_transaction(self):
        super().begin_transaction()
        self._waiting = []

    def produce(self, *record):
        self._waiting.append(record)

    def send_offsets_to_transaction(self, *arguments):
        super().send_offsets_to_transaction(*arguments)
        super().commit_transaction(30)
        super().begin_transaction()
        for record in self._waiting:
            super().produce(*record)


class Unfenced(Producer):
    """Commits offsets as no member of the group, so that the brokers cannot tell a zombie."""

    def __init__(self, settings):
        super().__init__(settings)
        outsider = Consumer({"group.id": settings["transactional.id"].rpartition(".")[0], "log_level": 0})
        self._anonymous = outsider.consumer_group_metadata()
        outsider.close()

    def send_offsets_to_transaction(self, offsets, _membership, timeout):
        super().send_offsets_to_transaction(offsets, self._anonymous, timeout)


class Deaf(Producer):
    """Reports no lost connection, so the gate keeps it while a copy of an old request may be on its way."""

    def __init__(self, settings):
        super().__init__({name: value for name, value in settings.items() if name != "debug"})


class Forgetful(Producer):
    """Under `ordering: key`, does not hold a key for a record that is older than the process."""

    _started_ms = time.time() * 1000

    def __init__(self, settings):
        super().__init__(settings)
        # The launcher has to wrap the producer before anything of the gate is imported.
        from validator.ordering.stream import _BatchOrder

        def waits_for(order, *record, real=_BatchOrder.waits_for):
            first = real(order, *record)
            return first if first and first.timestamp_ms > self._started_ms else None

        _BatchOrder.waits_for = waits_for


DEFECTS = {
    "none": Producer,
    "careless": Careless,
    "offsets-first": OffsetsFirst,
    "unfenced": Unfenced,
    "deaf": Deaf,
    "forgetful": Forgetful,
}
