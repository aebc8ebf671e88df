"""Each command that takes a contract, with a subject of a real Schema Registry in its place."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import validator  # noqa: F401
from tests.support.framed import record, to_avro
from tests.support.schema_registry import frame
from validator import ContractError, InfrastructureError, Validator, load_contract

POSITIVE = {
    "domainRules": [{"name": "positive", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "message.n > 0"}]
}
METADATA = {
    "properties": {"owner": "checkout", "owner_email": "checkout@example.com", "slack": "https://example.com/secret"},
    "tags": {"**.age": ["PII"], "**.n": ["NON_PII"]},
}
# For each format: the order's file and text, and then the name, file and text of the schema that it refers to.
WITH_REFERENCE = {
    "AVRO": (
        "order.avsc",
        json.dumps(record("Order", n="int", buyer="Buyer")),
        *("Buyer", "Buyer.avsc", json.dumps(record("Buyer", age="int"))),
    ),
    "JSON": (
        "order.json",
        '{"type": "object", "properties": {"n": {"type": "integer"}, "buyer": {"$ref": "buyer.json"}}}',
        *("buyer.json", "buyer.json", '{"type": "object", "properties": {"age": {"type": "integer"}}}'),
    ),
    "PROTOBUF": (
        "order.proto",
        'syntax = "proto3"; import "buyer.proto"; message Ping {} message Order { int32 n = 1; Buyer buyer = 2; }',
        *("buyer.proto", "buyer.proto", 'syntax = "proto3"; message Buyer { int32 age = 1; }'),
    ),
}
V1, V2 = record("Order", n="int"), record("Order", n="int", note=("string", ""))
OVER_SUBJECT = "name: orders\nversion: 1\nschema: subject:events-value\nrules: [{name: small, check: event.n < 9}]\n"


@pytest.fixture
def run(validator, schema_registry):  # noqa: F811
    return lambda *arguments: validator(*arguments, "--schema-registry", schema_registry.url)


def register_order(registry, kind):
    _, text, name, _, buyer = WITH_REFERENCE[kind]
    registry.add(buyer, kind, "buyer")
    references = [{"name": name, "subject": "buyer", "version": 1}]
    registry.add(text, kind, references=references, ruleSet=POSITIVE, metadata=METADATA)


def as_text(schema):
    return schema.replace("integer", "string").replace("int32", "string").replace('"int"', '"string"')


@pytest.mark.parametrize("kind", WITH_REFERENCE)
def test_check_compares_a_file_with_what_is_registered(run, schema_registry, kind):
    file, text, _, buyer_file, buyer = WITH_REFERENCE[kind]
    register_order(schema_registry, kind)

    def check(order):
        Path(file).write_text(order)
        done = run("check", "subject:events-value", file)
        return done.code, done.out

    assert "Passed: no changes" in check(text)[1]
    assert check(as_text(text))[0] == 1
    Path(buyer_file).write_text(as_text(buyer))
    code, report = check(text)
    assert (code, "buyer.age" in report) == (1, True)


@pytest.mark.parametrize(("level", "code"), [("NONE", 0), ("BACKWARD", 0), ("BACKWARD_TRANSITIVE", 1), ("FORWARD", 0)])
def test_check_follows_the_subjects_compatibility_level(run, schema_registry, level, code):
    schema_registry.add(V1)
    schema_registry.add(V2)
    schema_registry.call("PUT", "/config/events-value", {"compatibility": level})
    Path("order.avsc").write_text(json.dumps(record("Order", n="int", note="string")))

    done = run("check", "subject:events-value", "order.avsc")
    assert (done.code, f"Mode {level.lower().replace('none', 'backward')}." in done.out) == (code, True)


@pytest.mark.parametrize("kind", WITH_REFERENCE)
@pytest.mark.parametrize("output", [(), ("-o", "draft.yaml")])
def test_init_and_the_contract_take_the_owner_and_tags(run, schema_registry, kind, output):
    register_order(schema_registry, kind)
    name = "subject:events-value@1" + ("#Order" if kind == "PROTOBUF" else "")
    done = run("init", name, *output)
    if not output:
        Path("draft.yaml").write_text(done.out)

    for contract in (load_contract("draft.yaml"), load_contract(name, schema_registry=schema_registry.url)):
        assert tuple(vars(contract.owner).values()) == ("checkout", "checkout@example.com", None)
        assert [path for path, field in contract.shape.walk() if field.pii] == [("buyer", "age")]


def test_validate_and_audit_run_the_subjects_rules(run, schema_registry):
    first = schema_registry.add(V1)
    schema_registry.add(V2, ruleSet=POSITIVE)
    Path("events.jsonl").write_text('{"n": 1}\n{"n": 0}\n')
    Path("record").write_bytes(frame(first, to_avro(V1, {"n": 0})))

    for command in ("validate", "audit"):
        codes = [run(command, f"subject:events-value{it}", "events.jsonl").code for it in ("", "@1")]
        assert codes == [1, 0]
    assert [run("validate", f"subject:events-value{it}", "record", "--raw").code for it in ("", "@2")] == [0, 1]


def test_lint_and_exports(run, schema_registry):
    schema_registry.add(V1)
    schema_registry.add(V2, ruleSet=POSITIVE, metadata=METADATA)

    assert run("lint", "subject:events-value").code == 0
    exported = run("export", "avro", "subject:events-value")
    assert (exported.json()["fields"], "rule 'positive'" in exported.err) == (V2["fields"], True)
    assert run("export", "json-schema", "subject:events-value@1").json()["properties"].keys() == {"n"}
    assert all(it["n"] > 0 for it in run("export", "fixtures", "subject:events-value").json()["valid"])
    assert all("checkout" in run("export", kind, "subject:events-value").out for kind in ("docs", "alerts"))
    run("export", "odcs", "subject:events-value", "-o", "odcs.yaml")
    assert not Validator(load_contract("odcs.yaml", schema_registry=schema_registry.url)).validate({"n": 0})


def test_a_context_has_its_own_ids(schema_registry, monkeypatch):
    other = record("Other", text="string")
    schema_id = schema_registry.add(V1)
    assert schema_registry.add(other, subject=":.eu:events-value") == schema_id
    monkeypatch.setenv("VALIDATOR_SCHEMA_REGISTRY", schema_registry.url)

    value = frame(schema_id, to_avro(other, {"text": "abc"}))
    verdicts = [Validator(load_contract(f"subject:{it}events-value")).validate(value) for it in (":.eu:", "")]
    assert list(map(bool, verdicts)) == [True, False]


def test_the_library_follows_new_versions_and_raises_in_an_outage(schema_registry):
    schema_registry.add(V1)
    orders = Validator(load_contract("subject:events-value", schema_registry=schema_registry.url))
    second = schema_registry.add(V2, ruleSet=POSITIVE)

    assert [it.rule for it in orders.validate(frame(second, to_avro(V2, {"n": 0}))).violations] == ["positive"]
    with pytest.raises(ContractError, match="has no subject 'other'"):
        load_contract("subject:other", schema_registry=schema_registry.url)
    schema_registry.stop()
    with pytest.raises(InfrastructureError):
        orders.validate(frame(second + 1))
    schema_registry.start()


def test_a_new_version_of_the_subject_is_no_change_to_a_contract_file(run, schema_registry):
    schema_registry.add(V1)
    Path("contracts").mkdir()
    (file := Path("contracts/orders.yaml")).write_text(OVER_SUBJECT)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    assert run("register", "contracts", "--registry", "store").code == 0

    schema_registry.add(V2, metadata=METADATA)
    assert "no contract changed" in run("check", "--base", "HEAD").out
    assert run("register", "contracts", "--registry", "store").code == 0
    assert "note" in run("export", "docs", "store").out

    file.write_text(OVER_SUBJECT.replace("< 9", "< 5"))
    assert run("check", "--base", "HEAD").code == 1
    assert run("register", "contracts", "--registry", "store").code == 1


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("'subject:'", "no subject is named"),
        ("subject:event-value", "orders.yaml:3: error: the Schema Registry has no subject 'event-value'"),
        ("subject:events-value@4", "has no version 4. Use one of: 1."),
        ("subject:events-value#Order", "only a Protobuf schema has messages"),
        ("subject:events-value\nformat: json", "the subject is for avro"),
        ("subject:events-value\nframing: none", "Remove 'framing'"),
        ("subject:events-value\nfields: [{name: m}]", "the schema has no such field"),
    ],
)
def test_a_mistake_is_named(run, schema_registry, written, message):
    schema_registry.add(V1)
    Path("orders.yaml").write_text(OVER_SUBJECT.replace("subject:events-value", written))

    done = run("lint", "orders.yaml")
    assert (done.code, message in done.out) == (2, True)


def test_a_subject_needs_a_registry_that_answers(validator, schema_registry):  # noqa: F811
    Path("gate.yaml").write_text(f"schema_registry: {schema_registry.url}\n")
    assert "Give --schema-registry URL" in validator("export", "avro", "subject:events-value").err
    schema_registry.interfere = lambda path: (401, {})
    assert validator("lint", "subject:events-value", "--config", "gate.yaml").code == 3
