from pathlib import Path

import pytest

from tests.support.contracts import contract_from
from validator.formats.codec import ReadOptions
from validator.transform.repairs import Function, Repair, RepairFailed

CONTRACT = contract_from("fields: [{name: a, type: any}, {name: at, type: timestamp, encoding: epoch_seconds}]")


def repaired(value, sets=(), drops=(), function=None):
    repair = Repair(sets, drops, function and Function("fix:it", function), None, ReadOptions())
    return repair.apply(CONTRACT, value, ())[0]


@pytest.mark.parametrize(
    ("value", "sets", "drops", "result"),
    [
        (b'{"old":1.10,"b":1.0E+2}', ["a=raw.old"], ["old"], b'{"b":1.0E+2,"a":1.10}'),
        (b'{"a":1,"b":2}', ["a=raw.b", "b=raw.a"], [], b'{"a":2,"b":1}'),
        (b"{}", ["a.b = value == null"], ["c.d"], b'{"a":{"b":true}}'),
        (b'{"a":[{"n":"1"},{"n":"2"}]}', ["a[].n=int(value)"], [], b'{"a":[{"n":1},{"n":2}]}'),
        (b'{"a":{"x":"1","y":"2"}}', ["a[]=int(value)"], [], b'{"a":{"x":1,"y":2}}'),
        (b'{"a":[0,1,2,3]}', ["/a/3=9"], ["a[0]", "a[2]", "a[0]"], b'{"a":[1,9]}'),
        (b'{"a.b":1,"a":2}', [], ["/a.b"], b'{"a":2}'),
        (b'{"at":"1970-01-01T00:01:00Z"}', ["at=timestamp(value)"], [], b'{"at":60}'),
    ],
)
def test_expressions(value, sets, drops, result):
    assert repaired(value, sets, drops) == result


def in_place(event):
    event["a"] = int(event["a"])
    return event


@pytest.mark.parametrize(
    ("value", "function", "result"),
    [
        (b'{"a":"1","b":1.0e2}', in_place, b'{"a":1,"b":1.0e2}'),
        (b"a=1", lambda raw: dict([raw.decode().split("=")]), b'{"a":"1"}'),
        (b'"{\\"a\\":1}"', lambda text: text.encode(), b'{"a":1}'),
    ],
)
def test_functions(value, function, result):
    assert repaired(value, function=function) == result


@pytest.mark.parametrize(
    ("value", "repair", "reason"),
    [
        (b'{"a":"secret"}', {"sets": ["a=double(value)"]}, "--set a: "),
        (b'{"a":"secret"}', {"sets": ["a.b=1"]}, "cannot hold the repair"),
        (b"secret", {"drops": ["a"]}, "holds no event"),
        (b'{"a":"secret"}', {"function": in_place}, "fix:it raised ValueError"),
        (b"{}", {"function": lambda _: None}, "returned None"),
        (b"{}", {"function": lambda _: {"a": object()}}, "cannot hold the repair"),
    ],
)
def test_a_repair_that_does_not_work_says_why_without_the_value(value, repair, reason):
    with pytest.raises(RepairFailed, match=reason) as raised:
        repaired(value, **repair)
    assert "secret" not in str(raised.value)


def test_the_manuals_function():
    page, members = (Path(__file__).parents[2] / "docs/reference/quarantine.md").read_text(), {}
    exec(page.split("```python\n")[1].split("```")[0], members)

    assert repaired(b'{"total_cents":4350}', function=members["fix"]) == b'{"total":43.5}'


def test_a_function_gets_the_bytes_of_a_value_that_is_no_event():
    as_utf_8 = repaired(b'{"a":"caf\xe9"}', function=lambda value: value.decode("latin-1").encode())
    assert as_utf_8 == '{"a":"café"}'.encode()


INVOICE = contract_from("""
fields:
  - {name: net, type: decimal}
  - {name: tax, type: decimal}
  - {name: total, type: decimal, constraints: {scale: 2}}
  - {name: fee, type: decimal, encoding: string}
  - {name: tip, type: decimal, encoding: string}
  - {name: share, type: number}
""")


@pytest.mark.parametrize(
    ("value", "assignment", "result"),
    [
        ('"net":0.10,"tax":0.20', "total=raw.net + raw.tax", "0.30"),
        ('"net":5', "total=raw.net / 2", "2.5"),
        ('"net":10.00', "total=raw.net * 1.25", "12.50"),
        ('"net":0.99', "total=raw.net * 1.19", "1.1781"),
        ('"net":0.99', "total=math.round(raw.net * 1.19 * 100) / 100", "1.18"),
        ('"net":100', "total=raw.net / 0.1", "1000"),
        ('"cents":3', "total=double(raw.cents) * 0.1", "0.3"),
        ('"old":"12345678901234567890.10"', "total=decimal(raw.old)", "12345678901234567890.10"),
        ('"old":"12345678901234567890.10"', "total=double(raw.old)", "12345678901234567890.10"),
        ('"old":0', "net=1.000000000000000001", "1.000000000000000001"),
        ('"fee":"1","tip":"2"', "total=raw.fee + raw.tip", "3"),
        ('"fee":"0.10"', "tip=raw.fee * 3", '"0.30"'),
        ('"fee":"1"', "tip=raw.fee + '.50'", '"1.50"'),
        ('"fee":"+1.50"', "tip=raw.fee", '"+1.50"'),
        ('"fee":"1,50"', "tip=raw.fee.replace(',', '.')", '"1.50"'),
        ('"net":1', "share=raw.net / 3", "0.3333333333333333"),
    ],
)
def test_decimals_are_exact(value, assignment, result):
    written, _ = Repair([assignment], (), None, None, ReadOptions()).apply(INVOICE, f"{{{value}}}".encode(), ())
    assert written.decode() == f'{{{value},"{assignment.partition("=")[0]}":{result}}}'
