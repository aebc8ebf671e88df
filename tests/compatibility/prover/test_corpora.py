"""Proofs on public JSON Schemas, with python-jsonschema as the second opinion."""

import json
from itertools import product

import jsonschema
import pytest

from tests.support.json_schemas import SUITE_DRAFTS, encode, schema_contract, suite_groups
from tests.support.schema_pairs import apicurio_pairs, wikimedia_steps
from validator import ContractError, Validator, load_contract
from validator.compatibility.prover import prove
from validator.compatibility.prover.logic.formulas import holds
from validator.compatibility.prover.translation.contracts import fields_formula
from validator.compatibility.prover.translation.texts import FORMATS
from validator.validation.patterns import matcher
from validator.validation.string_formats import format_matcher

BACKWARD, FORWARD = "backward", "forward"
# Labelled compatible, by position. The event is checked like every other counterexample.
HAVE_A_COUNTEREXAMPLE = {(117, BACKWARD), (119, BACKWARD)}
# Labelled incompatible, though the reader has no keyword that could refuse an event which the writer accepts.
HAVE_NO_COUNTEREXAMPLE = {
    "an unanchored [a-z]* or [A-Z]* matches every text": {
        *((10, FORWARD), (11, BACKWARD), (11, FORWARD)),
        *((124, BACKWARD), (124, FORWARD), (125, FORWARD), (126, FORWARD)),
    },
    "no value is both a string and a constant array": {(96, BACKWARD), (96, FORWARD)},
    "no validator is asked to check base1, image/png or image/jpeg": {
        *((101, BACKWARD), (103, FORWARD), (104, BACKWARD), (104, FORWARD)),
    },
    "a text fits the first branch of anyOf, and anything else the second": {(108, FORWARD)},
    "a text of over 10 characters has over 5": {(117, FORWARD)},
}
TEXTS = ("", "a", "A", "1", "é", "aaaaaa", "A" * 11, "eA==", "lower", "upper", "lowerCase", "π")
VALUES = (
    *(*TEXTS, None, True, 1, 1.5, [], {}, ["π"], ["3.141592653589793238462643383279"]),
    *({"case": case, "data": data} for case, data in product(TEXTS[-4:], (*TEXTS, 1))),
)


def accepts(schema, value):
    return jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)(schema).is_valid(value)


@pytest.fixture(scope="module")
def apicurio(corpora):
    """By position and direction: the writer, the reader, the label and our answer."""
    found = {}
    for index, case in enumerate(apicurio_pairs(corpora)):
        ways = (BACKWARD, case.old, case.new, case.backward), (FORWARD, case.new, case.old, case.forward)
        for way, writer, reader, label in ways:
            found[index, way] = writer, reader, label, prove(*map(schema_contract, (writer, reader)), strict=True)
    return found


def test_every_one_of_apicurios_cases_is_decided_in_both_directions(apicurio):
    assert len(apicurio) == 2 * 145
    assert [key for key, (*_, direction) in apicurio.items() if direction.status == "unknown"] == []


def test_the_only_disagreements_with_its_labels_are_those_explained(apicurio):
    found = {key: label for key, (*_, label, it) in apicurio.items() if label != (it.status == "compatible")}
    assert {key for key, label in found.items() if label} == HAVE_A_COUNTEREXAMPLE
    assert {key for key, label in found.items() if not label} == set().union(*HAVE_NO_COUNTEREXAMPLE.values())


def test_another_validator_confirms_the_counterexamples(apicurio):
    confirmed = set()
    for key, (writer, reader, _, direction) in apicurio.items():
        # python-jsonschema asserts no format and no content.
        if direction.status == "incompatible" and not any(it in json.dumps(reader) for it in ('"format', '"content')):
            event = json.loads(direction.counterexample)
            assert (accepts(writer, event), accepts(reader, event)) == (True, False), key
            confirmed.add(key)
    assert confirmed >= HAVE_A_COUNTEREXAMPLE


@pytest.mark.parametrize("reason", HAVE_NO_COUNTEREXAMPLE)
def test_another_validator_finds_no_event_for_a_wrong_label(apicurio, reason):
    for key in HAVE_NO_COUNTEREXAMPLE[reason]:
        writer, reader, *_ = apicurio[key]
        assert [value for value in VALUES if accepts(writer, value) and not accepts(reader, value)] == [], key


def test_every_wikimedia_step_is_decided_with_evidence(corpora):
    steps = wikimedia_steps(corpora)
    assert len(steps) == 30
    for step in steps:
        old, new = map(load_contract, step)
        for (writer, reader), strict in product(((old, new), (new, old)), (True, False)):
            direction = prove(writer, reader, strict=strict)
            assert direction.status != "unknown", step
            if direction.status == "incompatible":
                assert Validator(writer).validate(direction.counterexample).valid
                assert not Validator(reader).validate(direction.counterexample).valid


@pytest.mark.parametrize("draft", SUITE_DRAFTS)
def test_a_formula_says_what_the_validator_does_of_the_test_suites_values(corpora, draft):
    compared = 0
    for file, group in suite_groups(corpora, draft):
        try:
            contract = schema_contract(group["schema"], draft=draft.removeprefix("draft"))
        except ContractError:
            continue
        formula, validator = fields_formula(contract), Validator(contract)
        for case in group["tests"]:
            if (truth := holds(formula, case["data"])) is not None:
                assert truth == validator.validate(encode(case["data"])).valid, (file, group["description"], case)
                compared += 1
    assert compared > 600


def test_every_text_of_a_format_matches_the_pattern_that_proofs_assume(corpora):
    texts = {
        it["data"]
        for _, group in suite_groups(corpora, "draft2020-12")
        for it in group["tests"]
        if type(it["data"]) is str
    }
    for name, (pattern, *examples) in FORMATS.items():
        assert all(map(format_matcher(name), examples)), name
        assert [text for text in texts if format_matcher(name)(text) and not matcher(pattern)(text)] == [], name
