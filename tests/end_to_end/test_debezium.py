"""PostgreSQL, Debezium on Kafka Connect, the gate and Debezium's JDBC sink, with none of them simulated."""

from contextlib import closing

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.support.change_pipeline import ChangePipeline, avro_converters, json_converters
from tests.support.commands import validator  # noqa: F401
from tests.support.connect import local_connect
from tests.support.postgres import local_postgres
from tests.support.real_registries import apicurio_registry
from tests.support.schema_registry import frame

pytestmark = pytest.mark.timeout(900)

COLUMNS = """
    id integer PRIMARY KEY, qty smallint NOT NULL, total numeric(10, 2) NOT NULL DEFAULT 9.99, note text,
    due date NOT NULL DEFAULT '2030-01-31', placed timestamp NOT NULL DEFAULT '2030-01-01 12:00:00.123456'
"""
CONTRACT = """
name: orders
version: 1
envelope: debezium
primary_key: [id]
fields:
  - {name: id, type: integer, required: true}
  - {name: qty, type: integer, required: true, constraints: {minimum: 1}}
  - {name: total, type: decimal, required: true, constraints: {minimum: 0, maximum: 1000}}
  - {name: note, type: string}
  - {name: due, type: date, required: true}
  - {name: placed, type: timestamp, required: true}
"""
# PostgreSQL keeps text of this size outside its row, and Debezium leaves it out of an update that does not change it.
LONG_NOTE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
# Each statement, with the number of records that Debezium writes for it. A delete is followed by a tombstone.
CHANGES = [
    ("INSERT INTO orders (id, qty) VALUES (3, 1), (4, -4)", 2),
    ("TRUNCATE orders", 1),
    # These rows are good throughout.
    ("INSERT INTO orders (id, qty) VALUES (10, 1), (11, 1), (12, 1)", 3),
    ("UPDATE orders SET qty = 2, total = 999.99, note = 'é' WHERE id = 10", 1),
    ("DELETE FROM orders WHERE id = 11", 2),
    ("UPDATE orders SET id = 13 WHERE id = 12", 3),
    # These two need a repair.
    ("INSERT INTO orders (id, qty, total) VALUES (20, -20, 1.50), (21, 1, 1.50)", 2),
    ("UPDATE orders SET total = -19.99 WHERE id = 21", 1),
    # A later change replaces each of these two, so replaying them would bring old rows back.
    ("INSERT INTO orders (id, qty) VALUES (30, -30), (31, -31)", 2),
    ("UPDATE orders SET qty = 3 WHERE id = 30", 1),
    ("DELETE FROM orders WHERE id = 31", 2),
    # The long note comes only with the bad update, so it has to be merged into the good one.
    ("INSERT INTO orders (id, qty, note) VALUES (40, 1, 'short')", 1),
    (f"UPDATE orders SET qty = -40, note = {LONG_NOTE} WHERE id = 40", 1),
    ("UPDATE orders SET qty = 4 WHERE id = 40", 1),
]
REPAIR = ("--set", "qty=value < 0 ? -value : value", "--set", "total=value < 0 ? -value : value")


@pytest.fixture(scope="module")
def postgres():
    with local_postgres(wal_level="logical") as port:
        yield port


@pytest.fixture(scope="module")
def connect(bootstrap_servers):
    with local_connect(bootstrap_servers) as worker:
        yield worker


def copy_and_repair(pipeline, start_validator, run_command, *, ordered=False):
    """Makes the changes, repairs and replays the bad ones, and checks that the sink's table equals the source's.

    Returns the gate, which is still running.
    """

    def quarantine(name, *arguments):
        done = run_command("quarantine", name, *pipeline.flags, "--format", "json", *arguments)
        assert done.code in (0, 1), done.err
        return done.json()

    pipeline.execute("INSERT INTO orders (id, qty) VALUES (1, 1), (2, -2)")
    gate = start_validator("run", *pipeline.flags, "--group", pipeline.group, "--create-topics")
    pipeline.start_source()
    pipeline.start_sink()
    pipeline.settle(gate)
    assert pipeline.rows("copy").keys() == {1}

    pipeline.execute(*(statement for statement, _ in CHANGES))
    pipeline.wait_for_changes(changes := 2 + sum(count for _, count in CHANGES))
    pipeline.settle(gate)
    summary = quarantine("summary")
    if ordered:
        # The later changes of rows 30, 31 and 40 wait, so nothing has to be merged. Only the truncate replaces records.
        assert pipeline.rows("copy").keys() == {10, 13, 21, 40}
        assert (summary["open"], summary["held"], summary["superseded"]) == (11, 4, 2)
        replay = quarantine("replay", *REPAIR)
        assert (replay["replayed"], replay["released"]) == (5, 4)
    else:
        assert pipeline.rows("copy").keys() == {10, 13, 21, 30, 40}
        assert summary["open"] == 7
        assert quarantine("replay", *REPAIR, "--merge")["replayed"] == 3
    discard = quarantine("discard", "--superseded", "--reason", "later changes replace them")
    assert discard["discarded"] == (2 if ordered else 4)
    pipeline.settle(gate)
    # The table gets the same repair once the sink has stopped, so only the replay can have brought it there.
    pipeline.stop("sink")
    pipeline.execute("UPDATE orders SET qty = abs(qty), total = abs(total) WHERE qty < 0 OR total < 0")
    assert pipeline.rows("copy") == pipeline.rows("orders")

    # Infinite dates are valid too. They come last, because the JDBC sink cannot store them.
    infinite = "(50, 1, 'infinity', 'infinity'), (51, 1, '-infinity', '-infinity')"
    pipeline.execute(f"INSERT INTO orders (id, qty, due, placed) VALUES {infinite}")
    pipeline.wait_for_changes(changes + 4)
    pipeline.settle(gate)
    assert quarantine("summary")["open"] == 0
    return gate


def test_with_the_json_converter_and_each_key_in_order(kafka, connect, postgres, start_validator, validator, tmp_path):  # noqa: F811
    (contract := tmp_path / "orders.yaml").write_text(CONTRACT)
    pipeline = ChangePipeline(kafka, connect, postgres, COLUMNS, contract, json_converters(), ("--ordering", "key"))
    with closing(pipeline):
        # A held update is released as Debezium wrote it. The JDBC sink stores Debezium's placeholder for an unchanged
        # long note, with or without a gate, so PostgreSQL has to log whole rows.
        pipeline.execute("ALTER TABLE orders REPLICA IDENTITY FULL")
        assert copy_and_repair(pipeline, start_validator, validator, ordered=True).stop() == 0


def test_with_avro_and_a_registry(kafka, connect, postgres, start_validator, validator, tmp_path):  # noqa: F811
    (contract := tmp_path / "orders.yaml").write_text(f"{CONTRACT}format: avro\nframing: confluent\n")
    with apicurio_registry() as apicurio:
        flags = ("--schema-registry", url := f"{apicurio}/apis/ccompat/v6")
        pipeline = ChangePipeline(kafka, connect, postgres, COLUMNS, contract, avro_converters(apicurio), flags)
        with closing(pipeline):
            gate = copy_and_repair(pipeline, start_validator, validator)

            # Apicurio's converter asks only for ids. Confluent's also looks each schema up under the topic's subject.
            registry, sent = SchemaRegistryClient({"url": url}), kafka.read(pipeline.valid)
            for part in ("key", "value"):
                (number,) = {int.from_bytes(data[1:5]) for it in sent if (data := getattr(it, part))}
                subject = f"{pipeline.valid}-{part}"
                assert registry.lookup_schema(subject, registry.get_schema(number, subject)).schema_id == number

            kafka.produce(pipeline.source, [frame(9999, b"\0")])
            pipeline.settle(gate)
            assert gate.stop() == 0
            assert b"unknown_schema" in kafka.read(pipeline.quarantine)[-1].header("validator.violations")
