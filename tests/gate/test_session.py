import pytest

from tests.support.gates import message
from validator.gate.session import Batch


@pytest.mark.parametrize("sizes", [(2,), (1, 1), (5, 1, 3), (1, 8)])
def test_narrowing_keeps_the_order_and_never_commits_ahead(sizes):
    records = {partition: [message(b"", offset=2 * n) for n in range(size)] for partition, size in enumerate(sizes)}
    ends = dict.fromkeys([*records, 9], 50)

    first, second = Batch(records, ends).split("refused")

    assert {p: first.records.get(p, []) + second.records.get(p, []) for p in records} == records
    assert sum(map(len, first.records.values())) == sum(sizes) // 2
    assert first.next_offsets == {p: 2 * len(part) - 1 for p, part in first.records.items()}
    assert (second.next_offsets, first.refusals, second.refusals) == (ends, (), ())


@pytest.mark.parametrize(("place", "counts"), [(0, [1, 99]), (30, [30, 1, 69]), (99, [99, 1])])
def test_a_record_that_stands_out_by_size_goes_alone_at_once(place, counts):
    records = [message(b"x" * (5000 if offset == place else 50), offset=offset) for offset in range(100)]
    pieces = Batch({0: records}, {0: 101}).split("refused")
    assert [len(piece.records[0]) for piece in pieces] == counts
    assert [piece.next_offsets[0] for piece in pieces] == [*(sum(counts[:n]) for n in range(1, len(counts))), 101]


def test_a_record_on_its_own_collects_its_refusals():
    (once,) = Batch({0: [message(b"")]}, {0: 1}).split("first")
    (twice,) = once.split("second")
    assert twice.refusals == ("first", "second")
