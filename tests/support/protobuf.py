"""Protobuf schemas for tests, and the official library's classes for them as the second opinion."""

from functools import cache

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from tests.support.contracts import contract_from
from validator.formats.protobuf.descriptors import pool_of

EVERYTHING = """
syntax = "proto3";
package shop;
import "confluent/type/decimal.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";

message Order {
  int32 qty = 1;
  int64 customer_id = 2;
  string note = 3;
  bool gift = 4;
  Status status = 5;
  optional int32 tip = 6;
  google.protobuf.Timestamp created_at = 7;
  google.protobuf.StringValue coupon = 8;
  repeated Item items = 9;
  map<string, int32> counts = 10;
  map<int64, Item> by_id = 11;
  oneof payment { string card = 12; Item voucher = 13; }
  float weight = 14;
  double total = 15;
  bytes blob = 16;
  repeated sint32 deltas = 17;
  uint32 small = 18;
  uint64 big = 19;
  repeated fixed32 codes = 20;
  sfixed64 balance = 21;
  Order parent = 22;
  google.protobuf.Struct extra = 23;
  confluent.type.Decimal amount = 24;
  map<bool, Status> flags = 25;
  google.protobuf.Duration wait = 26;
  repeated string from = 27;
}
message Item { string sku = 1; int32 qty = 2; }
enum Status { UNKNOWN = 0; PAID = 1; SHIPPED = 2; }
"""
# As Protobuf's JSON mapping writes it.
FULL_ORDER = {
    "qty": -3,
    "customerId": str(2**63 - 1),
    "note": "é\U0001f600",
    "gift": True,
    "status": "PAID",
    "tip": 0,
    "createdAt": "2025-03-01T08:00:00.123456789Z",
    "coupon": "",
    "items": [{"sku": "a", "qty": 1}, {}],
    "counts": {"x": 0},
    "byId": {"-7": {"sku": "b"}},
    "card": "",
    "weight": 0.1,
    "total": 19.99,
    "blob": "AP8=",
    "deltas": [-1, 2**31 - 1],
    "small": 2**32 - 1,
    "big": str(2**64 - 1),
    "codes": [1, 2],
    "balance": "-5",
    "parent": {"qty": 1},
    "extra": {"a": [1.5, None, "b", True, {"c": {}}]},
    "flags": {"true": "SHIPPED"},
    "wait": "-1.5s",
    "from": ["x", ""],
}


@cache
def proto_contract(text=EVERYTHING, body="", message=""):
    return contract_from(f"schema: order.proto{message and '#'}{message}\n{body}", {"order.proto": text})


def proto3(fields, others=""):
    return f'syntax = "proto3"; package shop; {others} message Order {{ {fields} }}'


def proto2(fields, others=""):
    return proto3(fields, others).replace("proto3", "proto2")


@cache
def official_class(schema):
    pool = pool_of(FileDescriptorSet.FromString(schema.descriptors).file)
    return GetMessageClass(pool.FindMessageTypeByName(schema.message))


def serialised(contract, mapping):
    return ParseDict(mapping, official_class(contract.schema)()).SerializeToString(deterministic=True)
