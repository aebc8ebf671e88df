"""The `validator` command with a wrapped Kafka producer, which halts the process at a chosen step of a transaction.

Usage: python -m tests.chaos.launcher FOLDER DEFECT CODE ARGUMENTS...

The file FOLDER/trap names the step. On reaching it the process removes that file, describes its transaction in
FOLDER/halted, and sends itself SIGSTOP. DEFECT is a key of `DEFECTS`, and CODE is the folder that holds the package.
"""

import json
import signal
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import confluent_kafka
from confluent_kafka import KafkaException

from tests.chaos.defects import DEFECTS
from tests.support.ports import own_connections


class Step(StrEnum):
    STARTED = "transactional id taken"
    READ = "batch read"
    BEGUN = "transaction begun"
    PARTLY_WRITTEN = "first record written"
    WRITTEN = "all records written"
    READY = "ready to commit"
    COMMITTING = "commit under way"
    COMMITTED = "committed"
    ABORTING = "about to abort"


# A gate without transactions passes only these. It is ready to commit when its checkpoints are written.
STEPS_WITHOUT_TRANSACTIONS = (Step.READ, Step.PARTLY_WRITTEN, Step.WRITTEN, Step.READY)


class Halting:
    """Goes in front of a producer class."""

    folder: Path
    _trap = None
    _has_transactions = _wrote_checkpoint = False

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        # A producer that writes only the notes of the ledger never looks for a trap.
        self._places = []

    def init_transactions(self, timeout):
        super().init_transactions(timeout)
        self._has_transactions = True
        self._look_for_trap()
        self._reach(Step.STARTED)

    def begin_transaction(self):
        self._look_for_trap()
        self._reach(Step.READ)
        super().begin_transaction()
        self._reach(Step.BEGUN)

    def produce(self, topic, value, key, partition, *more):
        is_checkpoint = topic.endswith(".checkpoints")
        if self._places:
            self._reach(Step.PARTLY_WRITTEN, flush=True)
        if not self._has_transactions and (is_checkpoint or not self._places):
            self._reach(Step.WRITTEN if is_checkpoint else Step.READ, flush=is_checkpoint)
            self._wrote_checkpoint = is_checkpoint
        super().produce(topic, value, key, partition, *more)
        if not is_checkpoint:
            self._places.append((topic, partition))

    def flush(self, *timeout):
        waiting = super().flush(*timeout)
        if self._wrote_checkpoint and not waiting:
            self._wrote_checkpoint = False
            self._reach(Step.READY, flush=True)
            self._look_for_trap()
        return waiting

    def send_offsets_to_transaction(self, offsets, *more):
        self._offsets = [(place.topic, place.partition, place.offset) for place in offsets]
        self._reach(Step.WRITTEN, flush=True)
        super().send_offsets_to_transaction(offsets, *more)

    def commit_transaction(self, timeout):
        self._reach(Step.READY, flush=True)
        if not self._commits_before_halting():
            super().commit_transaction(timeout)
        if self._places:
            self._reach(Step.COMMITTED)

    def abort_transaction(self, timeout):
        self._trap = _read(self.folder / "trap")
        self._reach(Step.ABORTING)
        super().abort_transaction(timeout)

    def _commits_before_halting(self):
        """A commit that times out goes on in the client's threads, and the next call resumes it."""
        if self._trap != Step.COMMITTING or not self._places or self.flush(10):
            return False
        try:
            super().commit_transaction(0.001)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
            self._reach(Step.COMMITTING)
            return False
        return True

    def _look_for_trap(self):
        self._trap, self._places, self._offsets = _read(self.folder / "trap"), [], []

    def _reach(self, step, *, flush=False):
        if step != self._trap or (flush and (not self._places or self.flush(10))):
            return
        self._trap = None
        (self.folder / "trap").unlink()
        note = {"records": len(self._places), "places": sorted(set(self._places)), "offsets": self._offsets}
        # The ports let the proxy tell this gate's connections from those of the others.
        (self.folder / "halted").write_text(json.dumps({**note, "ports": list(own_connections())}))
        signal.raise_signal(signal.SIGSTOP)


def _read(trap: Path) -> str | None:
    with suppress(FileNotFoundError):
        return trap.read_text()
    return None


def main() -> None:
    folder, defect = Path(sys.argv.pop(1)), sys.argv.pop(1)
    sys.path.insert(0, sys.argv.pop(1))
    confluent_kafka.Producer = type("Producer", (Halting, DEFECTS[defect]), {"folder": folder})
    # Only now, so that the gate imports the wrapped class.
    from validator.cli.main import main as validator

    (folder / "code").write_text(str(Path(sys.modules["validator"].__file__).parents[1]))
    validator()


if __name__ == "__main__":
    main()
