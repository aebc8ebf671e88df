import io
import json
import random
import re
from datetime import timedelta
from pathlib import Path

import fastavro
import pytest
from confluent_kafka import Producer

from tests.support.audits import NOW, ago, outcomes, sql, write_contract
from tests.support.topics import Record

FOR_EVER = {"retention.ms": -1}
KNOWN = "{type: referential_integrity, column: customer, ref: customers.id}"


def record(event, minutes_ago=0, **parts):
    value = event if event is None or isinstance(event, bytes) else json.dumps(event).encode()
    return Record(value, timestamp=int((NOW - timedelta(minutes=minutes_ago)).timestamp() * 1000), **parts)


@pytest.fixture
def brokers(kafka):
    return "--bootstrap-servers", kafka.bootstrap_servers


def test_a_time_range_of_committed_records(audit, kafka, brokers):
    topic = kafka.topic(partitions=2, config=FOR_EVER)
    ages = (200, 120, 90, 30, 0)
    kafka.produce(topic, [record({"id": age}, age, partition=n % 2) for n, age in enumerate(ages)])
    kafka.produce(topic, [record(None, 10, key=b"k"), record(b"{", 10)])
    producer = Producer({**kafka.settings, "transactional.id": kafka.name()})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b'{"id": 0}')
    producer.flush()
    producer.abort_transaction()

    checks = ["{type: row_count, min: 1}", "{type: row_count, min: 1, window: 1h}", "{type: quarantine_rate, max: 1}"]

    def observed(*flags, checks=checks):
        return [value for _, value in outcomes(audit(checks, f"kafka:{topic}", *brokers, *flags))]

    assert observed() == [5, 2, 1 / 7]
    assert observed("--since", "2h", "--until", ago()) == [3, 1, 1 / 5]
    # A window that --since cuts short would look like a drop in volume.
    assert observed("--since", ago(minutes=45)) == [2, None, 1 / 4]
    assert audit(checks[1:2], f"kafka:{topic}", *brokers).json()["records"] == 4


def test_the_quarantine_rate_is_what_the_gate_quarantines(audit, validator, kafka, brokers):
    # With several partitions, which copy is the repeat would depend on the order in which they are read.
    source, valid, quarantine = (kafka.topic(partitions=1, config=FOR_EVER) for _ in range(3))
    pick = random.Random(5).randrange
    events = [{"id": pick(25), "customer": pick(9), "items": [{"qty": pick(300)}] * pick(2)} for _ in range(400)]
    events = [event | {"status": "lost"} if number % 7 == 0 else event for number, event in enumerate(events)]
    kafka.produce(source, [record(event, 400 - n) for n, event in enumerate(events)])
    Path("customers.csv").write_text("id\n" + "\n".join(map(str, range(8))))
    checks = [KNOWN, "{type: uniqueness}", "{type: uniqueness, column: 'items[].qty', window: 3h}"]
    checks += ["{type: quarantine_rate, max: 1}", "{type: quarantine_rate, name: lately, max: 1, window: 100m}"]

    run = audit(checks, f"kafka:{source}", "--table", "customers=customers.csv", *brokers)

    stream = "--source", source, "--valid", valid, "--quarantine", quarantine, "--contracts", "orders.yaml"
    assert validator("run", *brokers, *stream, "--references", "customers=customers.csv", "--exit-at-end").code == 0
    times = [int(each.header("validator.source.timestamp")) for each in kafka.read(quarantine)]
    lately = sum(time > record(None, 100).timestamp for time in times)
    assert outcomes(run)[3:] == [("passed", len(times) / 400), ("passed", lately / 99)]
    assert re.search(r"58 invalid, [1-9]\d orphaned, [1-9]\d+ repeated", run.out)


def test_a_repeat_counts_across_partitions(audit, kafka, brokers):
    topic = kafka.topic(partitions=2, config=FOR_EVER)
    arrivals = [(300, 0), (0, 0), (290, 1), (100, 1)]
    kafka.produce(topic, [record({"id": 1}, age, partition=partition) for age, partition in arrivals])
    run = audit(["{type: uniqueness}", "{type: quarantine_rate, max: 1}"], f"kafka:{topic}", *brokers)
    assert outcomes(run)[1] == ("passed", 0.25)


def test_a_topic_as_a_table_holds_the_last_record_of_each_key(audit, kafka, brokers):
    topic = kafka.topic(config=FOR_EVER)
    changes = [({"id": 1}, b"a"), ({"id": 2}, b"b"), ({"id": 3}, b"a"), (None, b"b"), ({"id": 4}, None), (b"{", b"5")]
    kafka.produce(topic, [record(event, key=key) for event, key in changes])
    run = audit(
        [KNOWN], [{"id": n, "customer": n} for n in (1, 2, 3, 4, 5)], "--table", f"customers=kafka:{topic}", *brokers
    )
    assert outcomes(run) == [("failed", 2)]
    assert "whose value cannot be read: 1." in run.json()["notes"][0]
    query = sql("select count(*) = 0 as passed from customers where id < 0")
    run = audit([query], [{"id": 1}], "--table", f"customers=kafka:{topic}", *brokers)
    assert (outcomes(run), "1 of 3 rows of table 'customers'" in run.out) == ([("not_run", None)], True)


def test_the_gates_settings_file_is_all_that_a_scheduled_audit_needs(validator, kafka):
    source, valid = kafka.topic(config=FOR_EVER), kafka.topic(config=FOR_EVER)
    good = record({"id": 1, "customer": 7}, headers=[("v", b"1")])
    kafka.produce(source, [good, record({"id": 2}, headers=[("v", b"9")])])
    kafka.produce(valid, [good])
    write_contract(KNOWN, "{type: quarantine_rate, max: 0.1}")
    Path("etc").mkdir()
    Path("etc/customers.csv").write_text("id\n7\n")
    stream = {"source": source, "valid": valid, "quarantine": "unused", "version_header": "v"}
    settings = {"bootstrap_servers": kafka.bootstrap_servers, "contracts": f"kafka:{kafka.name()}"}
    for tables in (
        {"streams": [stream | {"references": {"customers": "customers.csv"}}]},
        {"streams": [stream], "tables": {"customers": "customers.csv"}},
    ):
        Path("etc/gate.yaml").write_text(json.dumps(settings | tables))
        assert validator("register", "orders.yaml", "--config", "etc/gate.yaml").code == 0
        run = validator("audit", "orders", f"kafka:{valid}", "--config", "etc/gate.yaml", "--format", "json")
        assert outcomes(run) == [("passed", 0), ("failed", 0.5)]


def test_framed_avro_is_read_with_its_writers_schema(audit, kafka, brokers, monkeypatch):
    at = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}
    schema, body = {"type": "record", "name": "Order", "fields": [at]}, io.BytesIO()
    Path("order.avsc").write_text(json.dumps(schema))
    Path("ids.yaml").write_text("7: order.avsc")
    monkeypatch.setenv("VALIDATOR_SCHEMA_MAP", "ids.yaml")
    fastavro.schemaless_writer(body, schema, {"at": NOW - timedelta(seconds=90)})
    topic = kafka.topic(config=FOR_EVER)
    kafka.produce(topic, [record(b"\0\0\0\0\7" + body.getvalue())])
    checks = ["{type: freshness, column: at, max_age: 2m}", "{type: quarantine_rate, max: 0}"]
    Path("export.csv").write_text(f"at\n{ago(seconds=90)}")
    for source in (f"kafka:{topic}", "export.csv"):
        run = audit(checks, source, *brokers, fields="schema: order.avsc\nframing: confluent\n")
        assert outcomes(run) == [("passed", 90), ("passed", 0)]


def test_debezium_changes_stand_for_their_rows(audit, kafka, brokers):
    topic = kafka.topic(config=FOR_EVER)
    changes = [(b"a", "c", 1), (b"a", "u", 1), (b"b", "c", 2), (b"b", "d", None)]
    kafka.produce(topic, [record({"op": op, "after": n and {"id": n}}, key=key) for key, op, n in changes])
    checks = ["{type: uniqueness}", sql("select count(*) = 1 as passed from customers")]
    Path("all").mkdir()
    Path("all/c.yaml").write_text(
        "{name: customers, version: 1, envelope: debezium, fields: [{name: id, type: integer}]}"
    )
    tables = "--table", f"customers=kafka:{topic}", "--contracts", "all"
    run = audit(checks, f"kafka:{topic}", *tables, *brokers, more="envelope: debezium")
    assert (outcomes(run), run.json()["notes"]) == ([("passed", 1), ("passed", True)], [])
