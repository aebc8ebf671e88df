"""Streams whose contracts are the subjects of a real Schema Registry, as the subjects change."""

import threading
from base64 import b64encode
from contextlib import ExitStack

import pytest

from tests.support.framed import as_json, message_class, record, to_avro
from tests.support.gates import COUNTS, FakeClock, message, write_contracts
from tests.support.schema_registry import error, frame
from tests.support.waiting import wait_until
from validator.clock import note_read
from validator.errors import InfrastructureError
from validator.gate.partition_router import RoutePolicy
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.run.reload import Reloader
from validator.settings.model import Settings, StreamSettings

pytestmark = pytest.mark.usefixtures("no_schema_waits")

V1 = record("Count", n="int")
V2 = record("Count", n="int", note=("string", ""))
V3 = record("Count", note=("string", ""))
OTHER = record("Other", n="int")
OVER_SUBJECT = """
schema: subject:events-value
rules: [{name: short-note, check: "size(event.note) < 4"}, {name: positive, check: "event.n > 0"}]
"""


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr("validator.registry.subjects.POLL_SECONDS", 0)
    monkeypatch.setattr("validator.registry.subjects.POLL_WAIT_SECONDS", 60)
    monkeypatch.setattr("validator.registry.finished_files.QUIET_SECONDS", 0)


@pytest.fixture
def watch(schema_registry):
    """Starts a reloader with a stream for each entry. An entry is a contract's name, or the stream's settings."""
    with ExitStack() as stack:

        def start(contracts="subject:events-value", **entries):
            given = {name: {"contract": it} if isinstance(it, str) else it for name, it in entries.items()}
            streams = [StreamSettings(source=name, **it) for name, it in (given or {"s": {}}).items()]
            settings = Settings(
                bootstrap_servers="unused:1",
                contracts=contracts and str(contracts),
                schema_registry=schema_registry.url,
            )
            reloader = Reloader(settings, stack)
            reloader.add(streams)
            return reloader

        yield start


def outcome(reloader, value, headers=None, key=None, stream="s"):
    """The version that validated a record that has just been read, and then its rule names or codes."""
    note_read()
    result = reloader.snapshot(stream).validator.validate(key, value, headers, 1000)
    return result.version_validator.contract.version if result.version_validator.version != "unknown" else None, [
        it.rule or it.code for it in result.verdict.violations
    ]


def avro(schema_id, schema, **event):
    return frame(schema_id, to_avro(schema, event))


def versions(reloader, stream="s"):
    reloader.poll()
    snapshot = reloader.snapshot(stream)
    assert snapshot.failure == ""
    return [it.version for it in snapshot.validator.contracts]


def test_the_schema_id_chooses_the_version(schema_registry, watch):
    first, second = schema_registry.add(V1), schema_registry.add(V2)
    foreign = schema_registry.add(OTHER, subject="other-value")
    reloader, body = watch(), to_avro(V1, {"n": 1})

    assert outcome(reloader, avro(first, V1, n=1), [("contract-version", b"9")]) == ("1", [])
    assert outcome(reloader, avro(second, V2, n=1, note="")) == ("2", [])
    assert outcome(reloader, body, [("__value_schema_id", frame(schema_registry.guid(first)))]) == ("1", [])
    assert outcome(reloader, frame(second, body)) == ("2", ["malformed"])
    assert outcome(reloader, frame(foreign, body)) == (None, ["unknown_schema"])
    assert outcome(reloader, b"{}") == (None, ["malformed"])


def test_a_version_is_found_by_its_first_record_even_after_its_id_was_refused(schema_registry, watch):
    schema_registry.add(V1)
    shared = schema_registry.add(V2, subject="other-value")
    reloader, value = watch(), avro(shared, V2, n=1, note="")
    assert outcome(reloader, value) == (None, ["unknown_schema"])

    assert schema_registry.add(V2) == shared
    assert outcome(reloader, value) == ("2", [])
    assert versions(reloader) == ["1", "2"]


def test_a_batch_costs_one_look_however_many_foreign_ids_it_has(schema_registry, watch):
    schema_registry.add(V1)
    foreign = schema_registry.add(OTHER, subject="other-value")
    validator = watch().snapshot("s").validator
    counts = []
    for records in (1, 1, 500):
        note_read()
        schema_registry.requests.clear()
        for _ in range(records):
            assert not validator.validate(None, avro(foreign, OTHER, n=1), None, 1000).verdict.valid
        counts.append(len(schema_registry.requests))
    assert counts[1] == counts[2] > 0


def test_a_pinned_version_validates_the_records_of_all(schema_registry, watch):
    loose = schema_registry.add({"type": "object"}, "JSON")
    schema_registry.add({"type": "object", "required": ["n"]}, "JSON")
    reloader = watch(s={}, named="subject:events-value@2", flag={"version": "2"})

    found = [outcome(reloader, frame(loose, b"{}"), stream=it) for it in ("s", "named", "flag")]
    assert found == [("1", []), ("2", ["required"]), ("2", ["required"])]


def test_a_soft_deleted_version_still_validates_its_records(schema_registry, watch):
    schema_registry.add(V1)
    deleted = schema_registry.add(V2)
    schema_registry.call("DELETE", "/subjects/events-value/versions/2")
    reloader = watch()

    assert outcome(reloader, avro(deleted, V2, n=1, note="")) == ("2", [])
    assert versions(reloader) == ["1"]


def test_a_subject_that_is_deleted_for_good_quarantines_nothing_and_may_return(schema_registry, watch):
    first = schema_registry.add(V1)
    reloader = watch()
    schema_registry.call("DELETE", "/subjects/events-value")
    schema_registry.call("DELETE", "/subjects/events-value?permanent=true")
    assert versions(reloader) == ["1"]
    assert outcome(reloader, avro(first, V1, n=1)) == ("1", [])
    with pytest.raises(InfrastructureError, match="no longer has subject 'events-value'"):
        outcome(reloader, avro(first + 1, V2, n=1, note=""))

    again = schema_registry.add(V2)
    assert outcome(reloader, avro(again, V2, n=1, note=""))[1] == []
    reloader.poll()
    assert list(reloader.snapshot("s").validator.contracts[-1].shape.fields) == ["n", "note"]


def test_versions_may_differ_in_format(schema_registry, watch):
    text = 'syntax = "proto3"; message Count { int32 n = 1; }'
    first, second = schema_registry.add(V1), schema_registry.add(text, "PROTOBUF")
    reloader = watch()

    assert outcome(reloader, avro(first, V1, n=-70)) == ("1", [])
    assert outcome(reloader, frame(second, message_class(text, "Count")(n=1).SerializeToString(), b"\0")) == ("2", [])


def test_each_protobuf_message_is_read_as_itself_unless_one_is_named(schema_registry, watch):
    text = 'syntax = "proto3"; message Paid { int32 cents = 1; } message Refunded { string why = 1; }'
    refund = message_class(text, "Refunded")(why="late").SerializeToString()
    value = frame(schema_registry.add(text, "PROTOBUF"), refund, b"\2\2")
    reloader = watch(s={}, paid="subject:events-value#Paid", refunded="subject:events-value#Refunded")

    assert [outcome(reloader, value, stream=it)[1] for it in ("s", "paid", "refunded")] == [[], ["schema"], []]
    assert reloader.snapshot("s").validator.contracts[0].unenforced == ()


def test_a_protobuf_schema_may_come_as_a_descriptor(schema_registry, watch):
    # Apicurio returns what confluent-kafka's serialiser registered.
    text = 'syntax = "proto3"; message Count { int32 n = 1; }'
    schema_id, count = schema_registry.add(text, "PROTOBUF"), message_class(text, "Count")
    entry = {
        "id": schema_id,
        "schemaType": "PROTOBUF",
        "schema": b64encode(count.DESCRIPTOR.file.serialized_pb).decode(),
    }
    schema_registry.interfere = lambda path: (200, entry) if "/versions/1" in path else None

    assert outcome(watch(), frame(schema_id, count(n=1).SerializeToString(), b"\0")) == ("1", [])


def test_a_version_that_encrypts_whole_values_pauses_its_records(schema_registry, watch):
    schema_registry.add(V1)
    reloader = watch()
    rule = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT_PAYLOAD"}
    encrypted = schema_registry.add(V2, ruleSet={"domainRules": [rule]})

    with pytest.raises(InfrastructureError, match="encrypts each whole value"):
        outcome(reloader, frame(encrypted, b"ciphertext"))


def test_the_fast_path_chooses_by_schema_id_too(schema_registry, watch, tmp_path):
    ids = schema_registry.add(V1), schema_registry.add(V2), schema_registry.add(OTHER, subject="other-value")
    values = [avro(ids[0], V1, n=1), avro(ids[1], V2, n=1, note="long"), avro(ids[2], OTHER, n=1), None]
    reloader = watch(write_contracts(tmp_path, OVER_SUBJECT), plain="subject:events-value", over="counts")

    def counts(stream):
        validator = reloader.snapshot(stream).validator
        assert validator.hot_path_choices is not None
        router = Router(RoutePolicy(source="raw", valid="good", quarantine="bad"), validator, FakeClock())
        routing = router.route(Batch({0: [message(it, key=b"k") for it in values * 2]}), {"good": 1, "bad": 1})
        return {(it.version, it.outcome): count for it, count in routing.records.items()}

    assert counts("plain") == dict.fromkeys(
        [("1.0.0", "valid"), ("2.0.0", "valid"), ("unknown", "quarantined"), ("2.0.0", "tombstone")], 2
    )
    assert counts("over") == {("1.0.0", "valid"): 2, ("1.0.0", "quarantined"): 4, ("1.0.0", "tombstone"): 2}


def test_a_key_has_its_own_subject(schema_registry, watch):
    key_id = schema_registry.add('"string"', subject="events-key")
    value = avro(schema_registry.add(V1), V1, n=1)
    reloader = watch(s={"key_contract": "subject:events-key"})

    assert outcome(reloader, value, key=frame(key_id, to_avro("string", "k"))) == ("1", [])
    assert outcome(reloader, value, key=value) == ("1", ["unknown_schema"])


def test_a_missing_subject_is_told_from_an_outage_and_stops_no_other_stream(schema_registry, watch, tmp_path):
    schema_registry.add(V2)
    folder = write_contracts(tmp_path, files={"over.yaml": f"name: over\nversion: 1\n{OVER_SUBJECT}"})
    schema_registry.interfere = lambda path: error(503, 50003)
    reloader = watch(folder, file="counts", over="over", known="subject:events-value", later="subject:later-value")

    def states():
        reloader.poll()
        found = map(reloader.unavailable, ("file", "over", "known", "later"))
        return [it and ("missing" if it.missing else type(it.error)) for it in found]

    assert states() == [None, InfrastructureError, InfrastructureError, InfrastructureError]
    schema_registry.interfere = lambda path: None
    assert states() == [None, None, None, "missing"]
    assert "has no subject 'later-value'" in reloader.unavailable("later").reason
    schema_registry.add(V1, subject="later-value")
    assert states() == [None, None, None, None]
    schema_registry.interfere = lambda path: error(403, 40301)
    assert states() == [None, None, None, None]


def test_many_subjects_cost_few_requests_in_an_outage_and_in_a_poll(schema_registry, watch):
    schema_registry.interfere = lambda path: error(401, 40101)
    reloader = watch(None, **{f"t{number}": f"subject:t{number}-value" for number in range(80)})
    assert len(schema_registry.requests) < 30

    schema_registry.interfere = lambda path: None
    reloader.poll()
    assert all(reloader.unavailable(f"t{number}").missing for number in range(80))
    schema_registry.requests.clear()
    reloader.poll()
    assert len(schema_registry.requests) < 50


def test_a_registry_that_does_not_answer_holds_up_no_reload(schema_registry, watch, tmp_path, monkeypatch):
    schema_registry.add(V1)
    reloader = watch(write_contracts(tmp_path), file="counts", known="subject:events-value")
    monkeypatch.setattr("validator.registry.subjects.POLL_WAIT_SECONDS", 0)
    answer = threading.Event()
    schema_registry.interfere = lambda path: answer.wait() and None
    schema_registry.requests.clear()
    schema_registry.add(V2)

    reloader.poll()
    write_contracts(tmp_path, COUNTS, COUNTS)
    assert (versions(reloader, "file"), versions(reloader, "known")) == (["1", "2"], ["1"])
    assert len(schema_registry.requests) <= 1
    answer.set()
    wait_until(lambda: versions(reloader, "known") == ["1", "2"], "the new version")


def test_topics_share_a_validator_unless_it_reads_ids_in_their_own_contexts(schema_registry, watch, tmp_path):
    schema_registry.add(V1)
    framed = f"name: framed\nversion: 1\nframing: confluent\n{COUNTS}"
    reloader = watch(write_contracts(tmp_path, files={"framed.yaml": framed}), s="counts")
    for contract, is_shared in [("counts", True), ("subject:events-value", True), ("framed", False)]:
        reloader.add([StreamSettings(source=it, contract=contract) for it in "ab"], thread="shop")
        assert (reloader.snapshot("a").validator is reloader.snapshot("b").validator) is is_shared


def test_a_contract_file_applies_to_every_version_of_its_subject(schema_registry, watch, tmp_path):
    first, second = schema_registry.add(V1), schema_registry.add(V2)
    reloader = watch(write_contracts(tmp_path, OVER_SUBJECT))
    assert outcome(reloader, avro(first, V1, n=0)) == ("1", ["positive"])
    assert outcome(reloader, avro(second, V2, n=1, note="long")) == ("1", ["short-note"])

    third = schema_registry.add(V3)
    assert outcome(reloader, avro(third, V3, note="long")) == ("1", ["short-note"])
    assert versions(reloader) == ["1"]
    assert reloader.snapshot("s").validator.contracts[0].schema.definition == V3

    write_contracts(tmp_path, OVER_SUBJECT.replace("4", "5"))
    reloader.poll()
    assert "has changed since the gate loaded it" in reloader.snapshot("s").failure


def test_a_version_that_contradicts_the_file_affects_only_its_own_records(schema_registry, watch, tmp_path):
    first = schema_registry.add({"type": "object", "properties": {"n": {"type": "integer"}}}, "JSON")
    second = schema_registry.add({"type": "object", "properties": {"n": {"type": "boolean"}}}, "JSON")
    reloader = watch(write_contracts(tmp_path, "schema: subject:events-value\nfields: [{name: n, type: integer}]"))

    assert outcome(reloader, frame(first, as_json({"n": 1}))) == ("1", [])
    assert outcome(reloader, frame(second, as_json({"n": True}))) == ("1", ["schema"])
    [warning] = reloader.snapshot("s").validator.contracts[0].unenforced
    assert "the records of subject:events-value@2 are quarantined" in warning


def test_a_json_schema_that_connect_registered_passes_what_connect_writes(watch, schema_registry):
    def optional(schema):
        return {"connect.index": 0, "oneOf": [{"type": "null"}, schema]}

    price = {"type": "number", "title": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "2"}}
    at = {"type": "integer", "title": "io.debezium.time.MicroTimestamp", "connect.type": "int64"}
    ratio = {"type": "number", "connect.type": "float64"}
    row = {"type": "object", "properties": {"price": optional(price), "at": optional(at), "ratio": ratio}}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"after": optional(row)}}
    schema_id, reloader = schema_registry.add(schema, "JSON", "events-value"), watch()
    for after, codes in [
        ({"price": "B88=", "at": 1767225600000000, "ratio": 0.5}, []),
        ({"price": None, "at": 9223372036825200000}, []),
        ({"price": "not base64"}, ["type"]),
    ]:
        assert outcome(reloader, frame(schema_id, as_json({"after": after})))[1] == codes
