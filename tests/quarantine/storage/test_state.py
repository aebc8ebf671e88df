import json
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from tests.support.topics import Record
from validator.errors import UsageError
from validator.kafka.checkpoints import count_record
from validator.kafka.scan import Scanner
from validator.quarantine.storage.state import REPLAY_SETTINGS, read_state, settings_from_gate, state_record
from validator.settings.model import StreamSettings

SAMPLE = list(map(json.loads, Path(__file__).with_name("quarantine_state_format_1.jsonl").read_text().splitlines()))


def read(kafka, lines):
    valid = kafka.name("valid")
    kafka.create(f"{valid}.checkpoints")
    kafka.produce(f"{valid}.checkpoints", [Record(msgspec.json.encode(value), key.encode()) for key, value in lines])
    stream = StreamSettings(source="orders.raw", valid=valid, quarantine="orders.quarantine")
    with closing(Scanner(kafka.settings)) as scanner:
        return stream, read_state(scanner, stream)


def test_format_1_is_read_whole_and_written_alike(kafka):
    stream, state = read(kafka, SAMPLE)

    written = [state_record(stream, part) for part in (state.checkpoint, state.gate, state.written_off)]
    written += [count_record(stream.valid, count) for count in state.counts]

    assert [[key.decode(), json.loads(value)] for _, _, key, value, _, _ in written] == SAMPLE
    assert settings_from_gate(stream, state.gate, REPLAY_SETTINGS) == SAMPLE[1][1]["settings"]


def test_a_later_format_is_refused(kafka):
    with pytest.raises(UsageError, match="this release cannot read"):
        read(kafka, [(SAMPLE[0][0], {"format": 2})])
