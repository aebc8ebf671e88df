"""Files under contracts whose records in Kafka are binary, framed or in an envelope."""

import json
from base64 import b64decode
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.avro import container
from tests.support.framed import change, change_schema, record, to_avro
from tests.support.schema_registry import frame
from validator.cli.main import app
from validator.errors import ContractError, InfrastructureError, UsageError
from validator.files.events import window
from validator.validate.validate import validate_file

ORDER = record("Order", qty="int")
FIELDS = "fields: [{name: qty, type: integer, required: true, constraints: {minimum: 1}}]"
FRAMED = "format: avro\nframing: confluent"
CLOUD_EVENT = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order"}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("order.avsc").write_text(json.dumps(ORDER))
    Path("order.proto").write_text('syntax = "proto3"; message Order { int64 qty = 1; }')
    Path("ids.yaml").write_text("1: order.avsc")


def validated(body, content, **options):
    Path("contract.yaml").write_text(f"name: orders\nversion: 1\n{body}\n{FIELDS}")
    Path("events").write_bytes(content)
    report = validate_file("contract.yaml", "events", **options)
    return report.valid, [(cause.code, cause.field) for cause in report.causes]


@pytest.mark.parametrize("body", ["", "schema: order.avsc", "schema: order.proto", FRAMED])
@pytest.mark.parametrize(("envelope", "wrap"), [("none", dict), ("cloudevents", dict), ("debezium", None)])
def test_json_stands_for_the_events_of_any_format(body, envelope, wrap):
    events = [wrap(it) if wrap else change("c", it) for it in ({"qty": 1}, {"qty": 0})]
    lines = "\n".join(map(json.dumps, events)).encode()
    assert validated(f"{body}\nenvelope: {envelope}", lines) == (1, [("range", "qty")])


def test_structured_cloud_events():
    lines = "\n".join(json.dumps(CLOUD_EVENT | {"data": {"qty": qty}}) for qty in (1, 0)).encode()
    assert validated("envelope: cloudevents", lines) == (1, [("range", "qty")])


@pytest.mark.parametrize("body", ["", "schema: order.avsc\nframing: confluent"])
def test_a_container_of_debezium_changes(body):
    changes = [change("c", {"qty": 1}), change("d", before={"qty": 0}), change("u", {"qty": 0})]
    assert validated(f"{body}\nenvelope: debezium", container(change_schema(ORDER), changes)) == (2, [("range", "qty")])


def test_a_container_cannot_meet_a_protobuf_schema():
    with pytest.raises(UsageError, match="has a Protobuf schema"):
        validated("schema: order.proto", container(ORDER, [{"qty": 1}]))


@pytest.mark.parametrize(
    ("body", "value", "expected"),
    [
        ("schema: order.proto", b"\x08\x0a", []),
        ("schema: order.proto", b"", [("range", "qty")]),
        ("schema: order.avsc", b"\x0a", []),
        ("schema: order.avsc", b"\x0a\n", [("malformed", "")]),
        (FRAMED, frame(1, b"\x0a"), []),
        (FRAMED, frame(2, b"\x0a"), [("unknown_schema", "")]),
        ("", b'\xef\xbb\xbf{"qty": 1}', [("malformed", "")]),
    ],
)
def test_a_raw_record_is_validated_and_kept_byte_for_byte(body, value, expected):
    options = {"is_raw": True, "registry_flags": {"schema_map": "ids.yaml"}, "valid_path": "valid"}
    assert validated(body, value, **options) == (not expected, expected)
    assert Path("valid").read_bytes() == (b"" if expected else value)


def test_a_raw_record_past_the_limit_is_kept_whole(monkeypatch):
    monkeypatch.setattr(window, "MAX_RECORD_BYTES", 1000)
    value = bytes(range(256)) * 1000
    assert validated("", value, is_raw=True, quarantine_path="bad") == (0, [("too_large", "")])
    assert b64decode(json.loads(Path("bad").read_text())["value_base64"]) == value


def test_the_command_asks_a_registry_with_the_variables_of_run(schema_registry):
    with pytest.raises(ContractError, match="Give --schema-registry URL"):
        validated(FRAMED, frame(1, to_avro(ORDER, {"qty": 1})), is_raw=True)
    schema_registry.add(ORDER)
    arguments = ["validate", "contract.yaml", "events", "--raw", "--schema-registry", schema_registry.url]
    result = CliRunner().invoke(app, arguments, env={"VALIDATOR_SCHEMA_REGISTRY_TOKEN": "secret\n"})
    assert (result.exit_code, schema_registry.requests[0].headers["Authorization"]) == (0, "Bearer secret")
    schema_registry.stop()
    with pytest.raises(InfrastructureError):
        validate_file("contract.yaml", "events", is_raw=True, registry_flags={"schema_registry": schema_registry.url})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "add --raw"),
        ({"registry_flags": {"schema_map": "ids.yaml"}}, "add --raw"),
        ({"is_raw": True, "registry_flags": {"schema_registry": "host:8081"}}, "--schema-registry.*http://HOST:PORT"),
    ],
)
def test_wrong_usage_gets_its_hint(options, message):
    with pytest.raises(UsageError, match=message):
        validated(FRAMED, frame(1, b"\x02"), **options)
