"""Wire resolution agrees with Apache Avro, Apicurio and buf on their own cases."""

import json
import re
from dataclasses import replace

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.support.avro import avro_contract
from validator import load_contract
from validator.compatibility.prover import prove
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.wire import protobuf
from validator.contract.shape import EACH
from validator.formats.protobuf.descriptors import messages_in, root_of
from validator.loaders.protobuf.compiler import compile_schema

RETYPED = re.compile("cannot be read as|the writer may set number|only if it is UTF-8")
RECOUNTED = re.compile("and read as one|the reader requires")
OPTIONS = "google.protobuf.FieldOptions"
LABELS = {
    ("compatible", "compatible"): "both",
    ("compatible", "incompatible"): "backward",
    ("incompatible", "compatible"): "forward",
    ("incompatible", "incompatible"): "none",
}


def label(old, new):
    return LABELS[prove(old, new, strict=True).status, prove(new, old, strict=True).status]


def test_finks_revisions_get_apache_avros_verdicts(corpora):
    folder = corpora / "fink-ztf-avro"
    cases = json.loads((folder / "verdicts.json").read_bytes())
    found = [label(load_contract(folder / case["old"]), load_contract(folder / case["new"])) for case in cases]
    assert found == [case["compatibility"] for case in cases]
    assert len(found) == 7


def test_apicurios_avro_cases_get_their_labels(corpora):
    cases = json.loads((corpora / "apicurio-compat/avro/compatibility-test-data.json").read_bytes())["tests"]
    found = [label(avro_contract(case["original"]), avro_contract(case["updated"])) for case in cases]
    assert found == [case["compatibility"] for case in cases]
    assert len(found) == 4


def messages(folder):
    """Every message of a buf module by its full name, and the options that it extends."""
    texts = {path.name: path.read_text() for path in folder.glob("*.proto")}
    found = {}
    for name, text in texts.items():
        schema = compile_schema(text, {other: held for other, held in texts.items() if other != name})
        for message, _, proto in messages_in(FileDescriptorSet.FromString(schema.descriptors).file[-1]):
            if not proto.options.map_entry:
                found[message] = root_of(replace(schema, message=message))
        if f"extend {OPTIONS}" in text:
            found[OPTIONS] = root_of(replace(schema, message=OPTIONS))
    return found


def flagged_by_buf(corpora, case):
    """The message and number of the field on each line that buf reports."""
    for finding in json.loads((corpora / "buf-breaking/expected.json").read_bytes())[case]:
        lines = (corpora / "buf-breaking" / case / "current" / finding["file"]).read_text().splitlines()
        around = []
        for line in lines[: finding["line"] - 1]:
            around = [*around, line.split()[:2]] if "{" in line else around
            around = around[:-1] if "}" in line else around
        message = next(name for keyword, name in reversed(around) if keyword in ("message", "extend"))
        yield message.rpartition(".")[2], int(re.search(r"= *(\d+)", lines[finding["line"] - 1])[1])


def flagged_by_us(corpora, case, objects):
    old, new = (messages(corpora / "buf-breaking" / case / side) for side in ("previous", "current"))
    for name in old.keys() & new.keys():
        before, after = old[name], new[name]
        for field in objects(before, after):
            # A field further down is reported with its own message.
            if own := after.by_name.get(field) or before.by_name.get(field):
                yield after.short_name, own.number


TYPES, CARDINALITIES = "breaking_field_wire_compatible_type", "breaking_field_wire_compatible_cardinality"


def retyped(before, after):
    """buf takes an enum whose values have other names for another type. Its bytes still read, so we list a change."""
    yield from (it.field for it in protobuf.mismatches(before, after) if RETYPED.search(it.message))
    yield from (
        it.field.removesuffix(EACH) for it in protobuf.changes(before, after) if it.id is ChangeId.ENUM_VALUE_RENAMED
    )


def recounted(before, after):
    """buf has no directions, so a mismatch in either counts."""
    mismatches = (*protobuf.mismatches(before, after), *protobuf.mismatches(after, before))
    return (it.field for it in mismatches if RECOUNTED.search(it.message))


@pytest.mark.parametrize(("case", "objects"), [(TYPES, retyped), (CARDINALITIES, recounted)])
def test_the_fields_that_break_bufs_wire_rules_are_found_and_no_others(corpora, case, objects):
    expected = set(flagged_by_buf(corpora, case))
    assert set(flagged_by_us(corpora, case, objects)) == expected
    assert len(expected) == 24


def test_narrowing_an_integer_is_a_mismatch_though_buf_allows_it(corpora):
    old, new = (messages(corpora / "buf-breaking" / TYPES / side) for side in ("previous", "current"))
    mismatches = list(protobuf.mismatches(old["a.CompatiblePrimitives"], new["a.CompatiblePrimitives"]))
    assert sum("which has values that" in mismatch.message for mismatch in mismatches) == 9
