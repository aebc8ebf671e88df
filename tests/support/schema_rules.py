"""Contracts with Confluent's rules or protovalidate's, and Confluent's own serializers to compare them with."""

import json

from validator import load_contract
from validator.loaders.subject_rules import with_subject_rules
from validator.validation.checker import Checker

HEADER = (
    'syntax = "proto3"; package shop; import "buf/validate/validate.proto"; import "google/protobuf/timestamp.proto";\n'
)
# 2025-03-01T00:00:00Z
MARCH_MS = 1_740_787_200_000


def schema_contract(folder, name, schema, rules=(), tags=None, beside=None, **rule_set):
    """Loads a schema as a contract. `rules` and `tags` are those of its subject, and `beside` holds more files."""
    for file, content in {name: schema, **(beside or {})}.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(content if isinstance(content, str) else json.dumps(content))
    return with_subject_rules(load_contract(folder / name), {"domainRules": list(rules), **rule_set}, {"tags": tags})


def condition(expr, type="CEL", **more):
    return {"name": "r", "kind": "CONDITION", "mode": "WRITE", "type": type, "expr": expr, **more}


def inline(expr, name="r", **more):
    return {"confluent:rules": [{"name": name, "expr": expr, **more}]}


def record(name="Order", **fields):
    """An Avro record. A field is given by its type, or by a dict with `type` and further attributes."""
    listed = [
        {"name": key, **(it if isinstance(it, dict) and "of" in it else {"of": it})} for key, it in fields.items()
    ]
    return {"type": "record", "name": name, "fields": [{"type": it.pop("of"), **it} for it in listed]}


def found(contract, event):
    """Returns the code, path and rule of each violation of a mapping."""
    return [(it.code, it.path, it.rule) for it in Checker(contract).check_mapping(event).violations]
