"""`validator scan` and `validator validate CONTRACT kafka:TOPIC`, on real Kafka."""

import re
import shlex
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.support.framed import record, to_avro
from tests.support.gates import COUNTS, event, write_contracts
from tests.support.topics import Record

pytestmark = pytest.mark.kafka

SECRET = "s3cret"


class Cluster:
    def __init__(self, kafka, run):
        self.kafka, self._run, self.prefix = kafka, run, kafka.name("scan")
        self.flags = ["--bootstrap-servers", kafka.bootstrap_servers]
        Path("contracts").mkdir()

    def topic(self, name, records=(), contract=COUNTS, partitions=1):
        self.kafka.create(topic := f"{self.prefix}.{name}")
        if partitions > 1:
            self.kafka.grow(topic, partitions)
        self.kafka.produce(topic, records)
        if contract is not None:
            Path("contracts", name).mkdir()
            Path("contracts", name, "1.yaml").write_text(f"name: {name}\nversion: 1\n{contract}")
        return topic

    def run(self, *arguments):
        return self._run(*arguments, *self.flags)

    def scan(self, *more):
        pattern = rf"{self.prefix}\.(?P<name>[a-z]+)"
        return self.run("scan", "--contracts", "contracts", "--pattern", pattern, "--contract", "{name}", *more)

    def scanned(self, *more):
        return {it["topic"].rpartition(".")[2]: it for it in self.scan("--format", "json", *more).json()["topics"]}


@pytest.fixture
def cluster(kafka, validator):
    return Cluster(kafka, validator)


def test_the_table_shows_each_topic_with_its_causes_and_no_payload(cluster):
    bad = [Record(event(SECRET), headers=[("producer", b"till")]), Record(event(-1, **{SECRET: 1}))]
    cluster.topic("bad", [event(1), *bad, bad[0]], f"{COUNTS}additional_fields: reject")
    cluster.topic("good", [event(1), event(2, note="a warning")])
    cluster.topic("empty")
    cluster.topic("broken", [event(1)], "feilds: []")
    cluster.topic("new", [event(1)], None)

    text, data = cluster.scan(), cluster.scan("--format", "json")

    rows = [re.split(" {2,}", line.replace(f"{cluster.prefix}.", "").strip()) for line in text.out.splitlines()]
    assert rows[1:8] == [
        ["bad", "bad", "4", "75.0%", "2 type n", "till", "0:1 0:3"],
        ["1 range n", "0:2"],
        ["1 unknown_field in the event", "0:2"],
        ["empty", "empty", "0", "-"],
        ["good", "good", "2", "0%"],
        ["broken", "broken", "-", "not checked"],
        ["new", "(none)", "-", "-"],
    ]
    assert "contracts/broken/1.yaml:3" in text.out
    assert (text.code, data.code, SECRET in text.out + text.err + data.out) == (1, 1, False)
    assert [(it["contract"], it["total"], it["invalid"], len(it["causes"])) for it in data.json()["topics"]] == [
        *[("bad", 4, 3, 3), ("broken", 0, 0, 0), ("empty", 0, 0, 0), ("good", 2, 0, 0), (None, 0, 0, 0)]
    ]


def test_the_init_command_of_a_topic_gives_it_the_contract_that_it_lacked(cluster, validator):
    cluster.topic("new", [event(1)], None)

    first = cluster.scan()
    [command] = re.findall(r"validator (init .*)", first.out)

    assert (first.code, validator(*shlex.split(command)).code) == (0, 0)
    assert cluster.scanned()["new"]["total"] == 1


def test_it_gives_the_gates_verdicts_and_leaves_no_trace(cluster, kafka):
    checks = "quality: [{type: uniqueness, column: n, severity: error}]"
    values = [event(1), event(1), event(-2), b"{", None, Record(None, b"key")]
    topic = cluster.topic("a", [*values, Record(event(3), headers=[("contract-version", b"9")])], COUNTS + checks)
    outputs = ["--valid", "{topic}.valid", "--quarantine", "{topic}.bad", "--create-topics", "--name", cluster.prefix]

    scanned = cluster.scanned(*outputs)["a"]

    assert [it for it in kafka.admin.list_topics(timeout=10).topics if cluster.prefix in it] == [topic]
    groups = kafka.admin.list_consumer_groups().result(10).valid
    assert not [it for it in groups if cluster.prefix in it.group_id or it.group_id == "validator.scan"]
    outputs = ["--valid", f"{topic}.valid", "--quarantine", f"{topic}.bad", "--create-topics", "--version-wait", "0s"]
    assert cluster.run("run", "--contracts", "contracts", "--source", topic, *outputs, "--exit-at-end").code == 0
    quarantined = [int(it.header("validator.source.offset")) for it in kafka.read(f"{topic}.bad")]
    assert sorted(it["offset"] for cause in scanned["causes"] for it in cause["samples"]) == quarantined
    assert (scanned["total"], quarantined) == (7, [1, 2, 3, 4, 6])


@pytest.mark.parametrize("kept_bytes", [2**20, 0], ids=["kept in memory", "read twice"])
def test_it_reads_the_newest_records_of_the_whole_topic(cluster, kafka, monkeypatch, kept_bytes):
    monkeypatch.setattr("validator.scan.newest._MAX_KEPT_BYTES", kept_bytes)
    now = 1_700_000_000_000
    old = [Record(event(-1), partition=at, timestamp=now) for at in (0, 1, 2) for _ in range(20)]
    topic = cluster.topic("a", partitions=3)
    kafka.configure(topic, {"retention.ms": -1})
    kafka.produce(topic, old)
    producer = Producer({**kafka.settings, "transactional.id": topic})
    producer.init_transactions()
    for n, end in [(1, producer.commit_transaction), (-1, producer.abort_transaction)] * 2:
        producer.begin_transaction()
        for _ in range(10):
            producer.produce(topic, event(n), partition=1, timestamp=now + 1)
        producer.flush()
        end()

    found = [cluster.scanned("--last", last)["a"] for last in (20, 25, 1000)]

    assert [(it["total"], it["invalid"]) for it in found] == [(20, 0), (25, 5), (80, 60)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--source", "{prefix}.gone", "--contract", "a"], "does not exist"),
        (["--source", "{prefix}.a", "--contract", "typo"], "no contract named 'typo'"),
        (["--pattern", "{prefix}"], "no topic matches"),
        (["--pattern", "{prefix}.a", "--contract", "{{topic}}", "--contracts", "typo"], "there is no such file"),
    ],
)
def test_a_scan_that_checked_nothing_does_not_pass(cluster, flags, words):
    cluster.topic("a", [event(1)])

    finished = cluster.run("scan", "--contracts", "contracts", *(it.format(prefix=cluster.prefix) for it in flags))

    assert (finished.code, words in finished.out + finished.err) == (2, True)


def test_validate_checks_a_topic_against_the_version_that_it_is_given(cluster):
    as_v1 = [("contract-version", b"1")]
    topic = cluster.topic("a", [Record(event(n, note=note), headers=as_v1) for n, note in [(0, ""), (1, "long")]], None)
    write_contracts(Path("counts"), COUNTS, COUNTS.replace("minimum: 0", "minimum: 1"))

    draft, folder = (
        cluster.run("validate", it, f"kafka:{topic}", "--format", "json") for it in ("counts/2.yaml", "counts")
    )

    report = draft.json()
    assert (draft.code, report["total"], report["quarantined"], report["warned"], folder.code) == (1, 2, 1, 1, 0)
    assert [(it["code"], it["first"]) for it in report["causes"]] == [("range", ["0:0"]), ("length", ["0:1"])]
    assert cluster.run("validate", "counts/2.yaml", f"kafka:{topic}", "--last", 1).code == 0
    assert "only for a file" in cluster.run("validate", "counts", f"kafka:{topic}", "--valid", "out").err


def test_framed_records_are_read_through_the_registry_and_an_outage_is_no_verdict(cluster, schema_registry):
    schema = record("Count", n="long")
    frame = b"\0" + schema_registry.add(schema, subject=f"{cluster.prefix}.a-value").to_bytes(4)
    cluster.topic(
        "a", [frame + to_avro(schema, {"n": n}) for n in (1, -1)], f"{COUNTS}format: avro\nframing: confluent"
    )

    found = cluster.scanned("--schema-registry", schema_registry.url)["a"]
    schema_registry.stop()
    outage = cluster.scan("--schema-registry", schema_registry.url)

    assert (found["total"], [it["code"] for it in found["causes"]]) == (2, ["range"])
    assert (outage.code, "not checked" in outage.out) == (3, True)
