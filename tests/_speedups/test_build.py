import json
import os
import subprocess
import sys

import pytest

from tests.support.contracts import ORDERS
from tests.support.paths import ROOT
from validator import _speedups
from validator._speedups import SOURCES, compiled_file

# Validates a record of each format, and prints the modules of the project that are loaded from compiled files.
LIST_COMPILED = """
import json, sys
import validator.gate.router
from tests.support import avro, protobuf
from validator import Validator, _speedups, load_contract
from validator.formats.codec import ReadOptions
from validator.formats.protobuf.decoder import ProtobufDecoder

assert not Validator(load_contract(sys.argv[1])).validate(b"{}").valid
assert avro.decoder("long").decode(b"\\2") == 1
schema = protobuf.proto_contract(protobuf.proto3("int32 n = 1;")).schema
assert ProtobufDecoder(schema, ReadOptions()).decode(b"\\10\\1") == {"n": 1}
_speedups.load("hot_path")
files = {name: getattr(it, "__file__", "") for name, it in sys.modules.items() if name.startswith("validator.")}
print(json.dumps([name for name, file in files.items() if not file.endswith(".py")]))
"""


def test_every_module_that_is_written_for_cython_is_listed():
    marked = [path for path in (ROOT / "validator").rglob("*.py") if path.read_text("utf-8").startswith("# cython:")]
    assert sorted(marked) == sorted(ROOT / source for source in SOURCES)


@pytest.mark.parametrize("source", SOURCES)
def test_no_old_build_hides_its_source(source):
    assert compiled_file(source).stat().st_mtime >= (ROOT / source).stat().st_mtime, "run `make lint` to compile it"


@pytest.mark.parametrize(("text", "is_off"), [("1", True), ("true", True), ("0", False), ("false", False), ("", False)])
def test_the_variable_turns_the_speedups_off(text, is_off, monkeypatch):
    monkeypatch.setenv("VALIDATOR_NO_SPEEDUPS", text)
    assert (_speedups.load("checks") is None) is is_off


@pytest.mark.slow
@pytest.mark.parametrize(("text", "count"), [("1", 0), ("0", len(SOURCES))])
def test_a_process_without_speedups_loads_no_compiled_module(text, count):
    environment = {**os.environ, "VALIDATOR_NO_SPEEDUPS": text}
    output = subprocess.check_output([sys.executable, "-c", LIST_COMPILED, ORDERS], cwd=ROOT, env=environment)
    assert len(json.loads(output)) == count
