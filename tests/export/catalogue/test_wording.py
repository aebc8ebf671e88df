import json

import pytest

from tests.support.contracts import contract_from
from validator import load_contract
from validator.contract.history import History
from validator.contract.model import Compatibility
from validator.contract.shape import AdditionalFields
from validator.export.catalogue.entries import entry_of
from validator.export.catalogue.wording import SENTENCES, limits, presence

LIMITS = {
    "type: integer, constraints: {minimum: 0, maximum: 9}": "optional; from 0 to 9",
    "type: number, required: true, constraints: {maximum: 0, exclusive_minimum: -1}": "required; at most 0; above -1",
    "type: string, constraints: {min_length: 2, max_length: 2}": "optional; length 2",
    "type: string, required: true, nullable: true, constraints: {min_length: 0}": (
        "required, may be null; length at least 0"
    ),
    "type: array, constraints: {max_items: 3, unique_items: true}": "optional; size at most 3; items unique",
    "type: array, constraints: {unique_items: false}": "optional",
    "type: timestamp, encoding: epoch_millis, constraints: {minimum: '2020-01-01T00:00:00Z'}": (
        "optional; at least 2020-01-01T00:00:00Z; written as epoch_millis"
    ),
}
PROMISES = {
    "type: row_count, min: 0, max: 2000, window: 24h": (
        "The number of events is at least 0 and at most 2,000, over a window of 1d."
    ),
    "type: row_count, tolerance: 0.07, baseline: 7d": (
        "The number of events is within 7% of its mean over the 7d before."
    ),
    "type: completeness, column: n, threshold: 0.99999": "'n' has a value in at least 99.999% of events.",
    "type: distribution, column: n, z_score: 3": "'n' stays within 3 standard deviations of its mean.",
    "type: distribution, column: s, shares: {a: {min: 0.1}}": "'s' is a in 10% to 100% of events.",
    "type: uniqueness, column: n, threshold: 0.9": "'n' is unique in at least 90% of events.",
    "type: referential_integrity, column: n, ref: users.id": "Each 'n' exists in 'users.id'.",
    "type: quarantine_rate, max: 0.001": "At most 0.1% of records are quarantined.",
    "type: custom_sql, name: q, query: select true as passed": "This query passes in an audit.",
}


def entry(body):
    return entry_of(History([contract_from(body)]), {}, ())


@pytest.mark.parametrize(("keys", "expected"), LIMITS.items())
def test_a_field_in_words(keys, expected):
    field = entry(f"fields: [{{name: f, {keys}}}]").fields[0]
    assert "; ".join((presence(field), *map(" ".join, limits(field)))) == expected


@pytest.mark.parametrize(("keys", "expected"), PROMISES.items())
def test_a_check_in_words(keys, expected):
    (check,) = entry(
        f"fields: [{{name: n, type: integer}}, {{name: s, type: string}}]\nquality: [{{{keys}}}]"
    ).guarantees
    assert check.summary == expected


def test_every_mode_has_a_sentence():
    assert SENTENCES.keys() == {*Compatibility, *AdditionalFields}


def test_the_rules_in_a_schema_are_guarantees_if_they_are_run(tmp_path):
    rules = [{"name": "positive", "expr": "this > 0", "doc": "Above zero."}, {"name": "broken", "expr": "this >"}]
    field = {"name": "n", "type": "int", "confluent:rules": rules}
    (tmp_path / "a.avsc").write_text(json.dumps({"type": "record", "name": "A", "fields": [field]}))
    (tmp_path / "a.proto").write_text(
        'syntax = "proto3"; import "buf/validate/validate.proto";'
        "message A { int32 n = 1 [(buf.validate.field).int32.gt = 0]; }"
    )
    [avro], [proto] = (
        entry_of(History([load_contract(tmp_path / name)]), {}, ()).guarantees for name in ("a.avsc", "a.proto")
    )
    assert (avro.name, avro.summary, avro.source) == ("positive on n", "Above zero.", "this > 0")
    assert proto.name == "protovalidate on n"
    assert "gt: 0" in proto.source
