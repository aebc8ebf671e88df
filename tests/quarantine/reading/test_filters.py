import pytest

from tests.support.contracts import contract_from
from tests.support.quarantines import quarantined
from validator.contract.history import History
from validator.formats.codec import ReadOptions
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.filters import Criteria, OffsetRange, Selection
from validator.quarantine.summary import Causes, Timeline
from validator.verdict import Code, Severity, Violation

FIELDS = "fields: [{name: items, type: array, items: {type: object, fields: [{name: qty, type: integer}]}}]"
EVENTS = EventReader({"sample": History([contract_from(FIELDS)])}, ReadOptions())
RECORD = quarantined(
    b'{"n": 2.5}',
    key=b"k",
    headers=[("producer", b"web")],
    at=(2, 15),
    violations=[
        Violation(Code.RANGE, "/items/0/qty", ""),
        Violation(Code.RANGE, "/items/1/qty", ""),
        Violation(Code.UNKNOWN_FIELD, "/debug", ""),
        Violation(Code.RULE, "", "", rule="adds_up"),
        Violation(Code.LENGTH, "/note", "", Severity.WARNING),
    ],
)


@pytest.mark.parametrize(
    ("name", "taking", "leaving"),
    [
        ("since_ms", [1000], [1001]),
        ("until_ms", [1001], [1000]),
        ("codes", [{Code.TYPE, Code.RANGE}], [{Code.LENGTH}]),
        ("fields", [["items[].qty"], ["items"], ["/items/1/qty"], ["debug"]], [["item"], ["qty"], ["note"]]),
        ("rules", [{"adds_up"}], [{"other"}]),
        ("producers", [{"web"}], [{"app"}]),
        ("keys", [{b"k"}], [{b""}]),
        ("where", ["raw.n > 2", "key == 'k' && headers.producer == 'web'"], ["event.n > 3", "raw.m > 0", "raw.n"]),
    ],
)
def test_each_filter(name, taking, leaving):
    taken = [Selection(Criteria(**{name: it}), EVENTS, "producer").matches(RECORD) for it in (*taking, *leaving)]
    assert taken == [True] * len(taking) + [False] * len(leaving)


@pytest.mark.parametrize(
    ("stored", "noted"), [(b"\x00\x00\x00\x00\x07\x28" + b"k" * 20, 1), (b"\x28" + b"k" * 20, 1), (b"k" * 21, 0)]
)
def test_a_key_that_may_be_avro_is_counted_when_there_is_no_contract_to_decode_it(stored, noted):
    selection = Selection(Criteria(keys=frozenset({b"k" * 20})), EVENTS, "producer")
    assert (selection.matches(quarantined(key=stored)), selection.possible_keys.total()) == (False, noted)


def test_where_adds_up_decimals_that_are_written_as_text():
    contract = contract_from("fields: [{name: net, type: decimal, encoding: string}, {name: tax, type: decimal}]")
    events = EventReader({"sample": History([contract])}, ReadOptions())
    selection = Selection(Criteria(where="raw.net + raw.tax == 0.3 && raw.net == '0.10'"), events, "producer")
    assert selection.matches(quarantined(b'{"net": "0.10", "tax": 0.20}'))


def test_positions():
    def holding(*texts):
        return [OffsetRange.parse(text).contains(RECORD.evidence.origin) for text in texts]

    assert all(holding("2", "2:15", "2:10-15", "2:15-", "raw:2:15"))
    assert not any(holding("1", "2:14", "2:16-", "2:0-14", "other:2:15"))


def test_code_and_field_must_meet_in_one_violation():
    criteria = Criteria(codes=frozenset({Code.RANGE}), fields=("debug",))
    assert not Selection(criteria, EVENTS, "producer").matches(RECORD)


def test_a_record_counts_once_under_each_cause_and_a_warning_is_no_cause():
    causes = Causes(EVENTS, "producer")
    causes.add(RECORD)

    counts = {(cause.code, cause.field, cause.rule): group.timeline.count for cause, group in causes.groups.items()}
    assert counts == {("range", "items[].qty", None): 1, ("unknown_field", "", None): 1, ("rule", "", "adds_up"): 1}


def test_made_up_producers_and_times_cannot_fill_the_memory():
    causes, timeline = Causes(EVENTS, "producer"), Timeline()
    for number in range(1000):
        causes.add(quarantined(headers=[("producer", b"%d" % number)]))
    for time_ms in range(0, 2**20, 2**5):
        timeline.add(time_ms)

    assert (len(causes.producers), causes.producers["(others)"].count) == (201, 800)
    assert timeline.over(0, 2**20 - 1, 4) == [2**13] * 4
