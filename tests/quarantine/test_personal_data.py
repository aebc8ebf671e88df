"""What a gate and the quarantine commands give away of a payload, and how a person's records are found."""

import json
from contextlib import closing

import pytest

from tests.support.quarantines import Incident
from tests.support.topics import Kafka, Record
from validator.gate.quarantine_headers import Evidence, Origin, write_evidence
from validator.verdict import Code, Violation

ACCOUNTS = """
additional_fields: reject
fields:
  - {name: id, type: integer, required: true}
  - {name: note, type: string, constraints: {max_length: 8}}
  - {name: balances, type: map, pii: true, values: {type: integer}}
  - {name: banks, type: map, values: {type: object, fields: [{name: branch, type: integer}]}}
"""
KEY_SCHEMA = {"type": "record", "name": "Key", "fields": [{"name": "customer", "type": "string"}]}
UUID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"
# Each event, and the code and full path of its one violation.
EVENTS = [
    ({"id": 0, "balances": {"secret@a.io": "secret"}}, Code.TYPE, "/balances/secret@a.io"),
    ({"id": 1, "banks": {"secret@b.io": {"branch": "7"}}}, Code.TYPE, "/banks/secret@b.io/branch"),
    ({"id": 2, "secret@c.io": "secret"}, Code.UNKNOWN_FIELD, "/secret@c.io"),
    ({"id": 3, "note": "secret@d.io"}, Code.LENGTH, "/note"),
]
CUT = [("/balances", "balances[]"), ("/banks", "banks[].branch"), ("", ""), ("/note", None)]
REPAIR = ("--set", "banks[].branch=int(value)", "--drop", "balances[]", "--drop", "note")


def avro_key(customer):
    return bytes([2 * len(customer)]) + customer.encode()


def new_accounts(kafka, folder):
    incident = Incident(kafka, folder, contract=ACCOUNTS)
    (folder / "key.avsc").write_text(json.dumps(KEY_SCHEMA))
    (folder / "keys.yaml").write_text("{name: keys, version: 1, schema: key.avsc}")
    incident.flags += ["--contract", "payments", "--key-contract", "keys"]
    return incident


@pytest.fixture(scope="module")
def accounts(bootstrap_servers, tmp_path_factory):
    """Tests only read it. Offsets 0 to 5 went through the gate, and from 10 on the headers have full paths."""
    with closing(Kafka(bootstrap_servers)) as kafka:
        incident = new_accounts(kafka, tmp_path_factory.mktemp("contracts"))
        records = [Record(json.dumps(event).encode(), avro_key(f"secret-{event['id']}")) for event, _, _ in EVENTS]
        incident.send([*records, Record(b'{"id": 4}', b"\xffsecret"), Record(b"{secret", avro_key(UUID))])
        # The first release wrote full paths into the header.
        older = []
        for offset, (record, (_, code, path)) in enumerate(zip(records, EVENTS, strict=True), 10):
            origin = Origin(incident.source, 0, offset, 1000)
            evidence = Evidence(origin, "payments", "1.0.0", "", (Violation(code, path, "expected another"),), 1)
            older.append(record._replace(headers=write_evidence((), evidence)))
        kafka.produce(incident.quarantine, older)
        yield incident


def places(violations):
    return [(it["path"], it.get("field")) for it in violations]


def test_the_gate_writes_no_map_key_or_undeclared_name_into_a_header(accounts):
    written = accounts.kafka.read(accounts.quarantine)[:6]

    assert not [value for record in written for _, value in record.headers if b"secret" in value]
    assert places(json.loads(record.header("validator.violations"))[0] for record in written[:4]) == CUT


@pytest.mark.parametrize("positions", ["0:0-3", "0:10-13"], ids=["cut headers", "full headers"])
def test_paths_are_cut_unless_unmasked(accounts, positions):
    masked, unmasked = (accounts.lines("--position", positions, *flags) for flags in ((), ("--unmask",)))

    assert places(line["violations"][0] for line in masked) == CUT
    assert places(line["violations"][0] for line in unmasked) == [(path, None) for _, _, path in EVENTS]


@pytest.mark.parametrize("output", ["text", "json"])
@pytest.mark.parametrize(
    "command",
    [
        ("summary",),
        ("summary", "--position", "0:10-13"),
        ("show",),
        ("replay", "--dry-run", "--position", "0:0-3", *REPAIR),
        ("replay", "--dry-run", "--position", "0:10-13", *REPAIR),
    ],
    ids=lambda command: " ".join(command[:4]),
)
def test_no_report_quotes_the_payload(accounts, command, output):
    printed = accounts.command(*command, "--format", output).output

    assert "banks[].branch" in printed
    assert "secret" not in printed


def test_the_summary_keeps_enough_for_triage_and_the_key_has_its_own_cause(accounts):
    causes = accounts.report("summary")["causes"]

    assert {(it["code"], it["field"]): (it["count"], it["samples"][0]["values"]) for it in causes} == {
        ("type", "balances[]"): (2, {"/balances/***": "***"}),
        ("type", "banks[].branch"): (2, {"/banks/***/branch": "7"}),
        ("unknown_field", ""): (2, {"/***": "***(string aaaaaa)"}),
        ("length", "note"): (2, {"/note": "***(string aaaaaa@a.aa)"}),
        ("malformed", "(key)"): (1, {}),
        ("malformed", ""): (1, {}),
    }
    assert "--unmask shows it" in accounts.command("summary").stdout


@pytest.mark.parametrize(
    ("choice", "offsets"),
    [
        (("--key", "secret-1"), [1, 11]),
        (("--key", '{"customer": "secret-1"}'), [1, 11]),
        (("--key", f"hex:{avro_key('secret-1').hex()}"), [1, 11]),
        (("--key", UUID), [5]),
        (("--key", "secret"), []),
        (("--where", "key.customer == 'secret-2'"), [2, 12]),
        (("--field", "(key)"), [4]),
        (("--field", "/secret@c.io"), [2, 12]),
    ],
    ids=str,
)
def test_filters_find_what_is_masked(accounts, choice, offsets):
    assert [line["source"]["offset"] for line in accounts.lines(*choice)] == offsets


def test_a_key_is_decoded_only_when_unmasked(accounts):
    assert accounts.lines("--key", UUID, "--unmask")[0]["decoded_key"] == {"customer": UUID}
    assert UUID not in accounts.command("show", "--key", UUID, "--format", "json").stdout
    assert "--key left out 1 record that you may have meant" in accounts.command("show", "--key", UUID).stdout


def test_a_person_with_an_avro_key_can_be_erased(kafka, tmp_path):
    incident = new_accounts(kafka, tmp_path)
    incident.send([Record(b"{}", avro_key(name)) for name in ("ann", "ann", "bo")])

    assert incident.report("discard", "--key", "ann", "--reason", "erasure request")["discarded"] == 2
    incident.command("purge")

    assert [record.key for record in kafka.read(incident.quarantine)] == [avro_key("bo")]
