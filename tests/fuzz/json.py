"""The streaming validator and the compiled checks give any bytes the verdict that Python alone does."""

from tests.fuzz.target import Target, comparing
from tests.support.contracts import ORDER, ORDERS, contract_from
from tests.support.twins import StreamingTwins
from validator import load_contract

_OPEN = """
fields:
  - {name: n, type: number, constraints: {exclusive_minimum: -0.5, maximum: 100}}
  - {name: id, type: integer, allowed_values: [1, 2]}
  - {name: day, type: date}
  - {name: code, type: string, constraints: {pattern: "^(a|b.)+$", max_length: 4}}
  - {name: tags, type: map, values: {type: array, items: {type: boolean}}, constraints: {min_items: 1, max_items: 2}}
  - {name: free, type: any, required: true}
"""
_EXACT = "fields: [{name: n, type: decimal, constraints: {minimum: 0.1}}]\nrules: [{name: r, check: event.n < 50}]"

_twins = [
    StreamingTwins(load_contract(ORDERS), ["coupon", "items"]),
    StreamingTwins(contract_from(_OPEN), ["n", "code", "other"]),
    StreamingTwins(contract_from(_EXACT), ["n"]),
]


TARGET = Target(
    comparing(_twins),
    [
        ORDER,
        b'{"n":1.5,"free":0}',
        b'{"free":[null,{"a":-1e2}],"code":"ab\\u00e9","other":"\xc3\xa9"}',
        b'{"id":1, "day":"2024-02-29","tags":{"k":[true,false]},"free":""}',
    ],
    [b"null", b"true", b"\\u", b"\\ud83d", b"e+", b'":', b"999999999999999", b"-0"],
)
