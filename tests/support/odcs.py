"""ODCS documents written in place, and their validation against the standard's own schema."""

import json
from functools import cache
from importlib.resources import files

import jsonschema

from tests.support.contracts import parse_data
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import MemorySources, SourceFile


def document(properties, table="", rest="", api="3.1.0"):
    """A document with the one table `orders`. `properties` and `table` are in YAML's flow style."""
    heading = f"apiVersion: v{api}\nkind: DataContract\nid: shop\nversion: 1.0.0\nstatus: active\n"
    return f"{heading}schema:\n  - {{name: orders, properties: [{properties}], {table}}}\n{rest}"


def loaded(text, path="c.yaml"):
    return read_contract(SourceFile(path, MemorySources({path.partition("#")[0]: text.encode()})))


@cache
def _standard(schema_path):
    return jsonschema.Draft201909Validator(json.loads(schema_path.read_text()))


def objections(text, schema_path=None):
    """By the given schema file, else by that of ODCS 3.2 in the standard's own package."""
    standard = _standard(schema_path or files("open_data_contract_standard") / "schema.json")
    return [f"{error.json_path}: {error.message[:200]}" for error in standard.iter_errors(parse_data(text, "c.yaml"))]
