from contextlib import closing

import pytest
from confluent_kafka.admin import NewTopic

from tests.support.gates import COUNTS, event, histories_of, history_of
from tests.support.topics import Record
from validator.contract.shape import FieldType, Shape
from validator.errors import InfrastructureError
from validator.formats.codec import ReadOptions
from validator.gate.observer import State
from validator.kafka.scan import Scanner
from validator.quality.columns import canonicalizer
from validator.quality.references import Target
from validator.reference_tables import ReferenceTables

REFERRING = history_of(f"{COUNTS}quality:\n  - {{type: referential_integrity, column: n, ref: users.id}}\n")


def test_a_missing_table_pauses_and_a_new_row_counts_at_once(make_stream, kafka):
    stream, users = make_stream(), kafka.name("users")
    gate = stream.gate(history=REFERRING, references=f"users=kafka:{users}").start()
    kafka.produce(stream.source, [event(1)])
    gate.until(lambda: gate.notes.state is State.PAUSED, "the pause")
    assert f"topic '{users}' does not exist" in gate.notes.reasons(State.PAUSED)[0]
    assert stream.values(stream.quarantine) == []

    kafka.admin.create_topics([NewTopic(users, 2, config={"cleanup.policy": "compact"})])[users].result(30)
    gate.until(stream.caught_up, "the table to be found")
    for n in (2, 3, 4):
        kafka.produce(users, [Record(b'{"id": %d}' % n, b"user-%d" % n)])
        kafka.produce(stream.source, [event(n), event(10 * n)])
        gate.until(stream.caught_up, "the next records")

    assert stream.values(stream.valid) == [event(n) for n in (2, 3, 4)]
    assert [evidence.violations[0].code for evidence in stream.evidence()] == ["missing_reference"] * 4


def test_a_deleted_row_stops_counting_at_once(make_stream, kafka):
    stream, users = make_stream(), kafka.topic("users")
    gate = stream.gate(history=REFERRING, references=f"users=kafka:{users}").start()

    for row in (b'{"id": 1}', None):
        kafka.produce(users, [Record(row, b"user")])
        kafka.produce(stream.source, [event(1)])
        gate.until(stream.caught_up, "the next record")

    assert (stream.values(stream.valid), stream.values(stream.quarantine)) == ([event(1)], [event(1)])


def test_a_topic_holds_the_last_row_of_each_key_and_is_read_in_parts(kafka):
    rows = [(b"a", b'{"id": 1}'), (b"b", b'{"id": 1}'), (b"c", b'{"id": 2}'), (b"d", b'{"id": 3}'), (b"9", b"\xff")]
    users = kafka.topic("users", 1, {"cleanup.policy": "compact"})
    changes = [(b"a", None), (b"c", b'{"id": 4}'), (b"d", None)]
    kafka.produce(users, [Record(value, key) for key, value in rows + changes])

    with closing(Scanner(kafka.settings)) as scanner:
        tables = ReferenceTables({"users": f"kafka:{users}"}, lambda: scanner, dict, ReadOptions(), max_read_seconds=0)
        with pytest.raises(InfrastructureError, match="not yet been read"):
            tables.values(Target("users", "id", str), fresh=False)
        assert set(tables.values(Target("users", "id", str), fresh=False)) == {"1", "4", "9"}


def test_rows_are_decoded_by_the_contract_that_is_named_like_the_table(kafka):
    schema = '{"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}'
    histories = histories_of({"users": "schema: user.avsc"}, {"user.avsc": schema})
    users = kafka.topic("users")
    kafka.produce(users, [Record(b"\x02", b"a"), Record(b"\x0e", b"b")])

    with closing(Scanner(kafka.settings)) as scanner:
        tables = ReferenceTables({"users": f"kafka:{users}"}, lambda: scanner, lambda: histories, ReadOptions())
        assert set(tables.values(Target("users", "id", str), fresh=True)) == {"1", "7"}


@pytest.mark.parametrize("key", [None, b"\0\0\0\0\1\2", b"\xff", b"user-1"])
def test_rows_in_a_format_that_nobody_named_make_no_orphans(kafka, key):
    users, target = kafka.topic("users"), Target("users", "id", canonicalizer(Shape(FieldType.INTEGER)))
    kafka.produce(users, [Record(b"\0\0\0\0\2\2", key)])

    with closing(Scanner(kafka.settings)) as scanner:
        tables = ReferenceTables({"users": f"kafka:{users}"}, lambda: scanner, dict, ReadOptions())
        with pytest.raises(InfrastructureError, match="has a value that can be read"):
            tables.values(target, fresh=True)


def test_a_topic_past_the_row_limit_gives_no_answer(kafka, monkeypatch):
    monkeypatch.setattr("validator.reference_tables.MAX_ROWS", 2)
    users, target = kafka.topic("users"), Target("users", "id", str)
    kafka.produce(users, [Record(b"{}", key) for key in (b"a", b"b", b"a")])

    with closing(Scanner(kafka.settings)) as scanner:
        tables = ReferenceTables({"users": f"kafka:{users}"}, lambda: scanner, dict, ReadOptions())
        assert set(tables.values(target, fresh=True)) == {"a", "b"}
        kafka.produce(users, [Record(b"{}", b"c")])
        for fresh in (True, False):
            with pytest.raises(InfrastructureError, match="limit of 2 rows"):
                tables.values(target, fresh=fresh)
