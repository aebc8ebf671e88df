import pickle
from dataclasses import replace

import pytest

from tests.support.contracts import ORDERS
from tests.support.rules import rule_set, sample_shape
from validator import ContractError, Validator, load_contract
from validator.contract.shape import FieldType, Shape
from validator.validation.cel import RuleSet


def test_the_rules_that_the_loader_compiled_are_not_compiled_again(monkeypatch):
    contract = load_contract(ORDERS)
    monkeypatch.delattr("validator.validation.cel.rule_set.check")
    assert RuleSet(contract.rules, contract.shape).trees.keys() == {rule.name for rule in contract.rules}
    assert not Validator(contract).validate({})


def test_a_rule_is_compiled_again_for_another_shape():
    rule_set("event.count > 0")
    with pytest.raises(ContractError, match="declares no field 'count'"):
        rule_set("event.count > 0", shape=replace(sample_shape(), fields={"name": Shape(FieldType.STRING)}))


def test_a_contract_with_compiled_rules_can_be_pickled():
    contract = load_contract(ORDERS)
    copy = pickle.loads(pickle.dumps(contract))
    event = {"total": 5, "discount": 6}
    assert copy == contract
    assert Validator(copy).validate(event) == Validator(contract).validate(event)
