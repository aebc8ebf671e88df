"""What a producer uses: the serializer, `raise_for_invalid`, key contracts, and contracts from a folder or registry."""

import pickle
import subprocess
import sys

import msgspec
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext, StringSerializer

from tests.support.commands import validator  # noqa: F401
from tests.support.contracts import contract_from
from tests.support.gates import COUNTS, write_contracts
from tests.support.paths import ROOT
from validator import ContractError, InvalidEvent, ValidatingSerializer, Validator, load_contract

COUNT = contract_from(COUNTS)
KEY = contract_from("schema: key.json", {"key.json": '{"type": "string", "pattern": "^c-"}'})


def context(headers=None, field=MessageField.VALUE):
    return SerializationContext("topic", field, headers)


def test_raise_for_invalid_lists_the_violations_and_ignores_warnings():
    Validator(COUNT).validate({"n": 1, "note": "long"}).raise_for_invalid()
    verdict = Validator(COUNT).validate({"n": -1})
    with pytest.raises(InvalidEvent) as caught:
        verdict.raise_for_invalid()
    assert str(caught.value) == "the event is invalid, 1 violation\n  range at /n: expected at least 0, found less"
    assert caught.value.verdict is verdict
    assert pickle.loads(pickle.dumps(caught.value)).verdict == verdict


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, None),
        ({}, {"contract-version": b"1"}),
        ([("contract-version", "9"), ("h", None)], [("h", None), ("contract-version", b"1")]),
    ],
)
def test_the_serializer_names_the_version_if_there_are_headers(given, expected):
    ctx = context(given)
    assert ValidatingSerializer(COUNT)({"n": 1}, ctx) == b'{"n":1}'
    assert ctx.headers == expected


@pytest.mark.parametrize("event", [{"n": -1}, b"{", '{"n": "1"}', {"n": float("nan")}, {"n": object()}])
def test_the_serializer_refuses_an_invalid_event_and_leaves_its_headers(event):
    ctx = context([])
    with pytest.raises(InvalidEvent) as caught:
        ValidatingSerializer(COUNT)(event, ctx)
    assert (caught.value.verdict.valid, ctx.headers) == (False, [])


def test_an_event_that_could_be_converted_twice_is_not_sent_without_its_version(tmp_path):
    folder = write_contracts(tmp_path / "counts", COUNTS, COUNTS + "upgrade: {set: {n: event.n / 100}}")
    contract = load_contract(folder)
    with pytest.raises(TypeError, match=r"'n' converted. Pass headers=\[\]"):
        ValidatingSerializer(contract)({"n": 1}, context())
    assert ValidatingSerializer(contract)({"n": 1}, context([])) == b'{"n":1}'
    assert ValidatingSerializer(contract, version_header=None)({"n": 1}, context()) == b'{"n":1}'


def test_it_is_the_bytes_that_are_validated():
    with pytest.raises(InvalidEvent, match="required at /n"):
        ValidatingSerializer(COUNT, lambda event, ctx: b"{}")({"n": 1}, context())
    assert ValidatingSerializer(COUNT)(None, context()) is None
    packed = ValidatingSerializer(contract_from(COUNTS + "format: msgpack"))({"n": 1})
    assert msgspec.msgpack.decode(packed) == {"n": 1}


def test_it_wraps_confluents_serializer(schema_registry):
    schema = '{"type": "record", "name": "Count", "fields": [{"name": "n", "type": "long"}]}'
    body = "schema: s.avsc\nframing: confluent\nrules: [{name: positive, check: event.n > 0}]"
    contract, url = contract_from(body, {"s.avsc": schema}), schema_registry.upstream
    inner = AvroSerializer(SchemaRegistryClient({"url": url}), schema)
    serialize = ValidatingSerializer(contract, inner, schemas=url)
    assert serialize({"n": 1}, context()) == inner({"n": 1}, context())
    with pytest.raises(InvalidEvent, match="positive"):
        serialize({"n": 0}, context())
    with pytest.raises(TypeError, match="inner="):
        ValidatingSerializer(contract, schemas=url)({"n": 1}, context())


def test_a_key_is_checked_by_the_key_contract():
    check = Validator(COUNT, key_contract=KEY).validate
    assert check({"n": 1}, key="c-1")
    assert check(None, key=b"c-1")
    assert [it.code for it in check({"n": -1}, key="x").violations] == ["pattern", "range"]
    assert [it.message for it in check(None).violations] == ["in the key: expected a key, found none"]

    serialize, ctx = ValidatingSerializer(KEY, StringSerializer()), context([], MessageField.KEY)
    assert (serialize("c-1", ctx), ctx.headers) == (b"c-1", [])
    with pytest.raises(InvalidEvent, match="in the key"):
        serialize("x", ctx)


def test_a_folder_gives_the_version_in_force(tmp_path):
    folder = write_contracts(tmp_path / "counts", COUNTS, COUNTS, COUNTS + "effective_from: 2999-01-01")
    assert load_contract(folder).version == "2"
    (tmp_path / "other.yaml").write_text(f"name: other\nversion: 1\n{COUNTS}")
    assert load_contract(tmp_path, name="counts").version == "2"
    with pytest.raises(ContractError, match="name= with one of: counts, other"):
        load_contract(tmp_path)
    with pytest.raises(ContractError, match="Did you mean 'counts'"):
        load_contract(tmp_path, name="count")
    with pytest.raises(ContractError, match=r"bootstrap\.servers"):
        load_contract("kafka:contracts")


@pytest.mark.kafka
@pytest.mark.parametrize("in_kafka", [False, True])
def test_a_registry_gives_the_version_in_force_with_its_upgrade(kafka, tmp_path, validator, in_kafka):  # noqa: F811
    folder = write_contracts(tmp_path / "counts", COUNTS, COUNTS + "upgrade: {set: {n: event.n / 2}}")
    registry = f"kafka:{kafka.name('registry')}" if in_kafka else str(tmp_path / "registry")
    flags = ["--bootstrap-servers", kafka.bootstrap_servers] if in_kafka else []
    validator("register", str(folder), "--registry", registry, *flags)
    contract = load_contract(registry, kafka={"bootstrap.servers": kafka.bootstrap_servers})
    assert (contract.version, contract.upgrade) == ("2", load_contract(folder / "2.yaml").upgrade)


@pytest.mark.slow
@pytest.mark.parametrize("path", ["contracts/orders/1.yaml", "contracts/orders"])
def test_a_first_json_verdict_imports_no_large_library_that_it_does_not_need(path):
    code = f"import sys, validator as v; v.Validator(v.load_contract('{path}')).validate(b'[]')"
    code += "; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True, text=True
    ).stdout.split()
    assert "validator.api" in modules
    assert not {"confluent_kafka", "pydantic", "pydantic_core", "urllib3", "validator.gate", "validator.check"} & set(
        modules
    )
