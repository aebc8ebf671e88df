"""A contract with a field of every kind, for tests of rules."""

from functools import cache, lru_cache

from tests.support.contracts import contract_from
from validator.contract.model import Rule
from validator.errors import Place
from validator.validation.cel import RuleEvaluator, RuleSet

FIELDS = """
fields:
  - {name: count, type: integer, required: true}
  - {name: other, type: integer, required: true}
  - {name: total, type: number, required: true}
  - {name: name, type: string, required: true}
  - {name: paid, type: boolean, required: true}
  - {name: start, type: timestamp, required: true}
  - {name: end, type: timestamp, required: true}
  - {name: status, type: string, allowed_values: [paid, shipped]}
  - {name: limit, type: integer}
  - {name: tip, type: number}
  - {name: coupon, type: string}
  - {name: gift, type: boolean}
  - {name: note, type: string, required: true, nullable: true}
  - {name: price, type: decimal}
  - {name: amount, type: decimal, encoding: string}
  - {name: seconds, type: timestamp, encoding: epoch_seconds}
  - {name: millis, type: timestamp, encoding: epoch_millis}
  - {name: micros, type: timestamp, encoding: epoch_micros}
  - {name: nanos, type: timestamp, encoding: epoch_nanos}
  - {name: day, type: date}
  - {name: id, type: uuid}
  - {name: blob, type: bytes}
  - {name: unit-price, type: number}
  - {name: extra, type: any}
  - {name: free, type: object}
  - {name: tags, type: array, items: {type: string}}
  - {name: scores, type: array, items: {type: integer, nullable: true}}
  - {name: rates, type: map, values: {type: number}}
  - name: address
    type: object
    fields: [{name: zip, type: string, required: true}, {name: floor, type: integer}]
  - name: items
    type: array
    required: true
    items:
      type: object
      fields:
        - {name: qty, type: integer, required: true}
        - {name: price, type: number, required: true}
        - {name: sku, type: string}
"""
PLACE = Place("sample.yaml", 7)


@cache
def sample_shape():
    return contract_from(FIELDS).shape


def rule_set(*checks, shape=None):
    rules = [Rule(f"r{index}", check, place=PLACE) for index, check in enumerate(checks)]
    return RuleSet(rules, shape or sample_shape())


_evaluator = lru_cache(maxsize=8)(RuleEvaluator)


def evaluate(rules, event, unreadable=frozenset()):
    return _evaluator(rules).evaluate(event, unreadable)


def outcome(rules, event):
    """Returns `pass`, `rule` or `rule_error` for a set of one rule, and checks that the fast path changes nothing."""
    evaluator = _evaluator(rules)
    violations = list(evaluator.evaluate(event))
    interpreted = [program.violation(event) for program in evaluator.programs]
    assert violations == [violation for violation in interpreted if violation]
    return violations[0].code if violations else "pass"
