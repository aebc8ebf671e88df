import pytest

from tests.support.contracts import contract_from, faults
from tests.support.odcs import document, loaded
from tests.support.revisions import version
from tests.support.rules import outcome, rule_set
from validator import ContractError, Validator, compare

SHAPE = contract_from("""
fields:
  - {name: start, type: string, constraints: {format: dd.MM.yyyy}}
  - {name: end, type: string, constraints: {format: dd.MM.yyyy}}
  - {name: unset, type: string, constraints: {format: dd.MM.yyyy}}
  - {name: american, type: string, constraints: {format: M/d/yyyy}}
  - {name: zoned, type: string, constraints: {format: 'dd.MM.yyyy HH:mmXXX'}}
  - {name: local, type: string, constraints: {format: 'dd.MM.yyyy HH:mm'}}
  - {name: opens, type: string, constraints: {format: 'hh:mm a'}}
  - {name: days, type: array, items: {type: string, constraints: {format: M/d/yyyy}}}
  - {name: day, type: date}
  - {name: text, type: string}
""").shape
EVENT = {
    "start": "31.01.2026",
    "end": "01.02.2026",
    "american": "2/1/2026",
    "zoned": "01.02.2026 00:30+01:00",
    "local": "01.02.2026 08:00",
    "opens": "11:00 AM",
    "days": ["2/1/2026", "10/1/2026"],
    "day": "2026-02-01",
    "text": "31.01.2026",
}
TRUE = [
    "event.start <= event.end",
    "event.end == event.american",
    "event.zoned < event.end",
    "event.start < event.day",
    "event.start < '01.02.2026' && '2026-01-30' < event.start",
    "event.opens < '01:00 PM'",
    "event.end - event.start == duration('24h')",
    "event.start + duration('24h') == event.end",
    "timestamp(event.local).getHours() == 8",
    "(has(event.unset) ? event.unset : event.end) > event.start",
    "event.days.all(d, d > event.start) && event.days[0] < event.days[1]",
    "event.end in event.days && event.american in ['02/01/2026']",
    "event.start.startsWith('31.') && event.start + '!' == '31.01.2026!'",
    "event.start == event.text && event.start != ''",
]


@pytest.mark.parametrize("check", TRUE)
def test_times_in_a_layout_compare_as_times(check):
    assert outcome(rule_set(check, shape=SHAPE), EVENT) == "pass"
    assert outcome(rule_set(f"!({check})", shape=SHAPE), EVENT) == "rule"


@pytest.mark.parametrize("check", ["event.unset < event.end", "event.unset >= event.end"])
def test_a_rule_on_an_absent_time_does_not_apply(check):
    assert outcome(rule_set(check, shape=SHAPE), EVENT) == "pass"


@pytest.mark.parametrize("check", ["event.local < event.day", "timestamp(event.text, 'dd.MM.yyyy') < event.day"])
def test_what_is_no_known_time_is_refused(check):
    with pytest.raises(ContractError, match="timestamp"):
        rule_set(check, shape=SHAPE)


@pytest.mark.parametrize(
    ("end", "found"), [("01.02.2026", []), ("31.12.2025", [("rule", "")]), ("soon", [("format", "/b")])]
)
def test_odcs_dates_are_ordered_by_the_calendar(end, found):
    dates = ", ".join(f"{{name: {it}, logicalType: date, logicalTypeOptions: {{format: dd.MM.yyyy}}}}" for it in "ab")
    rules = "customProperties: [{property: validator, value: {rules: [{name: r, check: event.a <= event.b}]}}]"
    assert faults(Validator(loaded(document(dates, rest=rules))).validate({"a": "31.01.2026", "b": end})) == found


def dated(number, layout, check):
    # The pattern keeps to texts that are dates in either order of day and month.
    limits = f"{{format: {layout}, pattern: '^0[1-9].0[1-9].2026$'}}" if layout else "{}"
    fields = ", ".join(f"{{name: {name}, type: string, required: true, constraints: {limits}}}" for name in "ab")
    return version(number, f'fields: [{fields}]\nrules: [{{name: r, check: "{check}"}}]')


@pytest.mark.parametrize(
    ("layout", "old", "new", "is_compatible"),
    [
        ("dd.MM.yyyy", "event.a < event.b", "event.a < event.b", True),
        ("dd.MM.yyyy", "event.a < event.b", "event.b >= event.a", True),
        ("dd.MM.yyyy", "event.a >= '01.02.2026'", "event.a >= '09.01.2026'", True),
        ("dd.MM.yyyy", "event.a >= '09.01.2026'", "event.a >= '01.02.2026'", False),
        ("MM.dd.yyyy", "event.a < event.b", "event.a < event.b", False),
        (None, "event.a < event.b", "event.a < event.b", False),
    ],
)
def test_a_revision_is_checked_by_the_order_of_times(layout, old, new, is_compatible):
    assert (compare(dated(1, "dd.MM.yyyy", old), dated(2, layout, new)).status == "compatible") is is_compatible
