"""The gate's peak memory on backlogs that are small in Kafka and large once they are read."""

import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.trial import peak_megabytes
from tests.support.processes import ValidatorProcess
from tests.support.topics import Kafka, Record
from tests.support.traffic import WrongOutput

_CONTRACT = """
name: notes
version: 1
fields:
  - {name: n, type: integer, required: true}
  - {name: text, type: string}
  - {name: items, type: array, items: {type: object, fields: [{name: a, type: integer}]}}
"""


class Backlog(NamedTuple):
    partitions: int
    records: Callable[[], Iterable[Record]]
    valid: int
    quarantined: int


def _compressible() -> Iterable[Record]:
    return (
        Record(json.dumps({"n": n, "text": "all is well " * 1700}).encode(), partition=n % 12) for n in range(96_000)
    )


def _nested() -> Iterable[Record]:
    return [Record(b'{"n":1,"items":[' + b",".join([b'{"a":[]}'] * 3_333_333) + b"]}")]


def _with_headers() -> Iterable[Record]:
    headers = [(f"h{n}", b"value") for n in range(2000)]
    return (Record(b'{"n":%d}' % n, headers=headers) for n in range(6000))


BACKLOGS = {
    "96,000 compressible records of 20 KB in 12 partitions": Backlog(12, _compressible, 96_000, 0),
    "One invalid record of 30 MB, of tiny nested items": Backlog(1, _nested, 0, 1),
    "6,000 records with 2,000 headers each": Backlog(1, _with_headers, 6000, 0),
}


def peak_on(bootstrap_servers: str, backlog: Backlog) -> float:
    """Starts a gate with its defaults on the backlog, and returns its peak in megabytes once all is delivered."""
    with closing(Kafka(bootstrap_servers)) as kafka, tempfile.TemporaryDirectory() as folder:
        topics = {role: kafka.topic(role, backlog.partitions) for role in ("source", "valid", "quarantine")}
        source, group, contract = topics["source"], kafka.name("bench"), Path(folder, "notes.yaml")
        kafka.produce(source, backlog.records(), {"compression.type": "zstd", "queue.buffering.max.kbytes": 2**22})
        contract.write_text(_CONTRACT)
        settings = {**topics, "group": group, "contracts": contract, "bootstrap-servers": bootstrap_servers}
        gate = ValidatorProcess(Path(folder), "run", *(f"--{name}={value}" for name, value in settings.items()))
        try:
            ends = kafka.end_offsets(source)
            gate.wait_until(lambda: kafka.committed(group, source) == ends, "the end", timeout=900, interval=0.2)
            peak = peak_megabytes(gate.process.pid)
        finally:
            gate.kill()
        counts = [sum(1 for _ in kafka.scan(topics[role])) for role in ("valid", "quarantine")]
    if counts != [backlog.valid, backlog.quarantined]:
        raise WrongOutput(f"{counts[0]} records were forwarded and {counts[1]} quarantined")
    return peak
