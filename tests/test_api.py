import json
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, HttpUrl, field_serializer

import validator
from tests.support.avro import array, record
from tests.support.contracts import contract_from, faults
from validator import Validator


@pytest.fixture(scope="module")
def ids():
    return Validator(contract_from("fields: [{name: id, type: integer, required: true}]"))


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, bytes.decode])
def test_bytes_and_text(ids, form):
    assert ids.validate(form(b'{"id": 1}')).valid
    assert faults(ids.validate(form(b'{"id": "1"}'))) == [("type", "/id")]


def test_a_mapping(ids):
    assert ids.validate({"id": 1}, key=b"k", headers={"contract-version": "9"}).valid
    assert faults(ids.validate({})) == [("required", "/id")]


@pytest.mark.parametrize(
    ("value", "codes"),
    [(None, []), (b"", ["malformed"]), (b"null", ["type"]), ("\ud800", ["malformed"]), ([], ["type"])],
)
def test_only_none_is_a_tombstone(ids, value, codes):
    assert [violation.code for violation in ids.validate(value, headers=[("a", None)]).violations] == codes


def test_a_path_in_place_of_a_contract_says_what_to_do():
    with pytest.raises(TypeError, match="load_contract"):
        Validator("orders.yaml")


def test_every_exported_name_exists():
    assert all(getattr(validator, name) for name in validator.__all__)
    assert not hasattr(validator, "Checker")


def test_a_verdict_is_true_only_if_the_event_is_valid():
    strict = Validator(contract_from("additional_fields: warn\nfields: [{name: id, type: integer, required: true}]"))
    assert [bool(strict.validate(it)) for it in ({"id": 1}, {"id": 1, "other": 2}, {}, b"{")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("event", "lines"),
    [
        ({"id": 1}, ["valid"]),
        (b"", ["invalid, 1 violation", "  malformed: expected JSON, found an empty value"]),
        ({"id": 1, "a\nb": 1}, ["valid, 1 violation", "  warning: unknown_field at '/a\\nb': expected only"]),
        ({"id": "secret"}, ["invalid, 1 violation", "  type at /id: expected an integer, found a string"]),
        ({"id": 13}, ["invalid, 1 violation", "  rule 'lucky'"]),
        ({"id": 1, "tags": [0] * 103}, ["invalid, 103 violations", *["  type at /tags/"] * 100, "  and 3 more"]),
    ],
)
def test_a_verdict_prints_a_line_for_each_violation(event, lines):
    contract = contract_from("""
additional_fields: warn
fields: [{name: id, type: integer}, {name: tags, type: array, items: {type: string}}]
rules: [{name: lucky, check: event.id != 13}]
""")
    printed = str(Validator(contract).validate(event)).splitlines()
    assert [line[: len(start)] for line, start in zip(printed, lines, strict=True)] == lines


class Status(Enum):
    PAID = "PAID"


class Line(BaseModel):
    price: Decimal


class Order(BaseModel):
    order_id: UUID = Field(UUID(int=1), serialization_alias="id")
    status: Status = Status.PAID
    at: datetime = datetime(2026, 1, 1, tzinfo=UTC)
    link: HttpUrl = HttpUrl("https://example.com/")
    tags: set[str] = {"new"}
    note: str | None = None
    lines: list[Line]


def order_fields(price):
    return f"""
additional_fields: reject
fields:
  - {{name: id, type: uuid, required: true}}
  - {{name: status, type: string, allowed_values: [PAID]}}
  - {{name: at, type: timestamp}}
  - {{name: link, type: string}}
  - {{name: tags, type: array, items: {{type: string}}}}
  - {{name: note, type: string}}
  - {{name: lines, type: array, items: {{type: object, fields: [{{name: price, {price}}}]}}}}
"""


AVRO_TYPES = {
    "id": {"type": "string", "logicalType": "uuid"},
    "status": {"type": "enum", "name": "Status", "symbols": ["PAID"]},
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "link": "string",
    "tags": {"type": "array", "items": "string"},
    "note": ["null", "string"],
    "lines": array(record("Line", price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})),
}
PROTO = """syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "confluent/type/decimal.proto";
message Order {
  enum Status { UNKNOWN = 0; PAID = 1; }
  message Line { confluent.type.Decimal price = 1; }
  string id = 1; Status status = 2; google.protobuf.Timestamp at = 3; string link = 4;
  repeated string tags = 5; optional string note = 6; repeated Line lines = 7;
}"""
POSITIVE = "rules: [{name: positive, check: 'event.lines.all(line, line.price > 0)'}]"


@pytest.mark.parametrize(
    "body",
    [
        order_fields("type: decimal"),
        order_fields("type: decimal, encoding: string"),
        order_fields("type: number"),
        "schema: order.avsc\n",
        "schema: order.proto\n",
    ],
    ids=["decimal", "decimal in a string", "number", "avro", "protobuf"],
)
def test_a_pydantic_model_is_checked_by_its_fields(body):
    files = {"order.avsc": json.dumps(record("Order", **AVRO_TYPES)), "order.proto": PROTO}
    orders = Validator(contract_from(body + POSITIVE, files))
    good, bad = (Order(lines=[Line(price=Decimal(price))]) for price in ("19.99", "-1"))

    assert faults(orders.validate(good)) == []
    assert [violation.rule for violation in orders.validate(bad).violations] == ["positive"]
    in_a_mapping = good.model_dump(mode="json", by_alias=True) | {"at": good.at, "lines": good.lines}
    assert faults(orders.validate(in_a_mapping)) == []


def test_a_model_is_checked_after_its_own_serialisers():
    class Stamped(BaseModel):
        id: datetime

        @field_serializer("id", when_used="json")
        def as_seconds(self, at):
            return int(at.timestamp())

    class Binary(BaseModel):
        raw: bytes

    events = Validator(contract_from("fields: [{name: id, type: integer}, {name: raw, type: bytes}]"))
    assert events.validate(Stamped(id=datetime(2026, 1, 1, tzinfo=UTC)))
    assert events.validate(Binary(raw=b"\xff"))


def test_a_model_that_cannot_be_serialised_gets_a_verdict(ids):
    class Loose(BaseModel):
        id: Any

    circular = Loose(id=[])
    circular.id.append(circular)
    assert [faults(ids.validate(it)) for it in (Loose(id=object()), circular, Loose)] == [[("malformed", "")]] * 3
