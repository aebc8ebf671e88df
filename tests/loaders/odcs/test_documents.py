"""Whole documents: tables, owners, mistakes, and what is listed as unenforced."""

import json
import re

import pytest

from tests.support.contracts import parse_data
from tests.support.odcs import document, loaded
from tests.support.paths import ROOT
from validator import ContractError, Validator
from validator.contract.model import Owner
from validator.loaders.folder import load_histories
from validator.loaders.sources import MemorySources

ID = "{name: id, logicalType: string}"
TWO_TABLES = document(ID, rest="  - {name: refunds, physicalName: refunds_v1, properties: [{name: sum}]}")


def test_every_table_of_every_example_of_the_standard_loads(corpora):
    paths = sorted((corpora / "odcs-standard/examples").rglob("*.odcs.yaml"))
    assert len(paths) == 18
    for path in paths:
        tables = parse_data(path.read_text(), path.name).get("schema") or []
        contracts = {name: history.newest for name, history in load_histories(path).items()}
        assert len(contracts) == max(len(tables), 1)
        for table in tables:
            keys = [it.get("physicalName", it["name"]) for it in table.get("properties", [])]
            assert list(contracts[table["name"]].shape.fields) == keys
            assert not Validator(contracts[table["name"]]).validate(b"[]").valid


@pytest.mark.parametrize("path", ["c.yaml#refunds", "c.yaml#refunds_v1", "c.json#refunds"])
def test_a_path_picks_a_table(path):
    text = json.dumps(parse_data(TWO_TABLES, "c.yaml")) if ".json" in path else TWO_TABLES
    contract = loaded(text, path)
    assert (contract.name, list(contract.shape.fields)) == ("refunds", ["sum"])


@pytest.mark.parametrize(
    ("text", "path", "message"),
    [
        (TWO_TABLES, "c.yaml", "c.yaml: the file has 2 tables: orders, refunds. Pick one, as in c.yaml#orders."),
        (TWO_TABLES, "c.yaml#refund", "c.yaml: the file has no table 'refund'. Did you mean 'refunds'?"),
        ("kind: DataContract\napiVersion: v2.2.2\ndataset: []", "c.yaml", "c.yaml:3: this is ODCS 2"),
        (
            document("\n {name: a, logicalType: string, logicalTypeOptions: {minLength: 5, maxLength: 2}}"),
            "c.yaml",
            "c.yaml:8: field 'a': 'minLength' 5 is above 'maxLength' 2",
        ),
        (document(f"{ID},\n {ID}"), "c.yaml", "c.yaml:8: field 'id': the name is already used on line 7"),
        (document("{logicalType: string}"), "c.yaml", "'name' is missing"),
        (document(ID).replace("1.0.0", "latest"), "c.yaml", "c.yaml:4: 'version' must be a version number"),
    ],
)
def test_a_mistake_is_refused_at_its_line(text, path, message):
    with pytest.raises(ContractError, match=re.escape(message)):
        loaded(text, path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document("{name: a, descripton: b}"), "'descripton' is ignored. Did you mean 'description'?"),
        (document("{name: a, steward: b}"), "the unknown key 'steward' is ignored"),
        (document("{name: a, logicalType: geometry}"), "the type 'geometry' is not known"),
        (document("{name: a, logicalType: string, physicalType: char(2)}"), "the size in 'physicalType'"),
        (
            document("{name: a, logicalType: string, logicalTypeOptions: {format: iban}}"),
            "format 'iban' is not checked",
        ),
        (document("{name: a, logicalType: string, logicalTypeOptions: {minimum: 1}}"), "'minimum' does not apply"),
        (document("{name: a, logicalType: date, logicalTypeOptions: {format: yyyy-QQ}}"), "cannot be read"),
        (document("{name: a, logicalType: number, semanticType: measure}"), "a measure is computed"),
        (document(ID, "quality: [{type: text, description: Looks right}]"), "'Looks right' is not checked"),
        (document(ID, "quality: [{type: custom, engine: soda, implementation: x}]"), "for the engine 'soda'"),
        (document(ID, "quality: [{metric: entropy, mustBe: 1}]"), "the metric 'entropy' is not known"),
        (document(ID, "quality: [{type: sql, query: select 1}]"), "nothing says what the query must give"),
        (document(ID, "relationships: [{from: orders.gone, to: a.b}]"), "a relationship is not checked"),
        (document(ID, rest="slaProperties: [{property: retention, value: 3, unit: y}]"), "cannot be seen in events"),
        (document(ID, rest="slaProperties: [{property: latency, value: 3, unit: h}]"), "is no date or timestamp"),
        (document(ID, rest="servers: [{server: s, type: kafka, format: avro}]"), "records are read as JSON"),
        (document(ID, api="3.3.0"), "ODCS v3.3.0 is read as 3.2"),
    ],
)
def test_what_cannot_be_enforced_is_listed(text, message):
    (sentence,) = loaded(text).unenforced
    assert re.match(r"c\.yaml:\d+: ", sentence)
    assert message in sentence


@pytest.mark.parametrize(
    ("rest", "owner"),
    [
        ("team: {name: checkout}\nsupport: [{channel: '#help', tool: slack}]", Owner("checkout", slack="#help")),
        ("team: [{username: gone, dateOut: 2020-01-01}, {username: dev}, {username: ops, role: Owner}]", Owner("ops")),
        ("support: [{channel: mail, url: 'mailto:a@example.com'}]", Owner("a@example.com", "a@example.com")),
        ("", None),
    ],
)
def test_the_team_is_the_owner(rest, owner):
    assert loaded(document(ID, rest=rest)).owner == owner


@pytest.mark.parametrize(("written", "number"), [("1.10", "1.10.0"), ("v2", "2.0.0"), ("2025-03-01", "2025.3.1")])
def test_leading_numbers_order_the_versions(written, number):
    contract = loaded(document(ID).replace("1.0.0", written))
    assert (contract.version, str(contract.number)) == (written, number)


def test_the_manuals_custom_property_sets_the_format_and_framing():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/odcs.md").read_text(), re.DOTALL)[1]
    contract = loaded(document(ID, rest=example))
    assert (contract.format, contract.framing, contract.unenforced) == ("avro", "confluent", ())


def test_a_misspelled_kind_is_still_odcs():
    assert loaded(document(ID).replace("DataContract", "DataContrat")) == loaded(document(ID))


def with_options(options):
    return document(f"{{name: a, logicalType: string, logicalTypeOptions: {{{options}}}}}")


TYPOS = {
    "mustBeGreaterThan": document(ID, "quality: [{metric: rowCount, mustBeGreaterThen: 1}]"),
    "mustBeLessOrEqualTo": document(ID, "quality: [{metric: rowCount, mustBeLessThanOrEqualTo: 1}]"),
    "maxLength": with_options("maxLenght: 2"),
    "minLength": with_options("min_length: 2"),
    "email": with_options("format: emial"),
    "required": document("{name: a, logicalType: string, requird: true}"),
    "logicalTypeOptions": document("{name: a, logicalType: string, logicalTypeOption: {maxLength: 2}}"),
    "string": document("{name: a, logicalType: strng}"),
    "quality": document(ID, "qualty: [{metric: rowCount, mustBe: 1}]"),
    "rowCount": document(ID, "quality: [{metric: rowCont, mustBe: 1}]"),
    "library": document(ID, "quality: [{type: libary, metric: rowCount, mustBe: 1}]"),
    "percent": document("{name: a, quality: [{metric: nullValues, mustBeLessThan: 1, unit: percnt}]}"),
    "unit": document("{name: a, quality: [{metric: nullValues, mustBeLessThan: 5, uint: percent}]}"),
    "validValues": document("{name: a, quality: [{metric: invalidValues, arguments: {validValue: [a]}, mustBe: 0}]}"),
    "latency": document(ID, rest="slaProperties: [{property: latancy, value: 3, unit: h}]"),
    "validator": document(ID, "customProperties: [{property: validater, value: {additional_fields: reject}}]"),
}


@pytest.mark.parametrize("meant", TYPOS)
def test_a_misspelling_that_would_drop_a_check_is_refused(meant):
    with pytest.raises(ContractError, match=rf"c\.yaml:\d+: .*Did you mean '{meant}'"):
        loaded(TYPOS[meant])


def test_a_misspelling_that_can_no_longer_be_corrected_is_listed():
    stored = MemorySources({"all/c.yaml": TYPOS["maxLength"].encode()}, is_history=True)
    (sentence,) = load_histories("all", sources=stored)["orders"].newest.unenforced
    assert "Did you mean 'maxLength'?" in sentence
