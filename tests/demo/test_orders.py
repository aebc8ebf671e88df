from collections import Counter

from tests.support.contracts import ORDERS, faults
from validator import Validator, load_contract
from validator.demo.orders import orders


def test_each_planted_fault_causes_one_violation_and_the_other_orders_are_valid():
    validate = Validator(load_contract(ORDERS)).validate

    found = Counter(tuple(faults(validate(value))) for _, value in orders(1000))

    assert found == {
        (): 900,
        (("type", "/total"),): 31,
        (("allowed_values", "/status"),): 22,
        (("required", "/customer_id"),): 16,
        (("rule", ""),): 12,
        (("format", "/created_at"),): 8,
        (("range", "/items/0/qty"),): 6,
        (("unknown_field", "/card_number"),): 3,
        (("malformed", ""),): 2,
    }


def test_the_orders_are_the_same_every_time():
    assert list(orders(200)) == list(orders(200))
