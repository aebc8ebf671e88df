"""Translates offsets between made-up partitions, for which the right answer is known."""

import random

import pytest

from validator.move_consumer.alignment import (
    Alignment,
    NoExactOffset,
    SourceRecord,
    ValidRecord,
    Versioned,
    gate_position,
    to_source,
    to_valid,
)

with_contents = pytest.mark.parametrize("contents", [1, 2, None], ids=["identical", "two kinds", "distinct"])


def simulate(seed, contents):
    """Returns a source, its valid partition, and the source offset of each valid offset. Both have gaps."""
    rng = random.Random(seed)
    source, valid, origins, waiting = [], [], {}, []

    def forward(record, **more):
        offset = (valid[-1].offset if valid else -1) + rng.choice((1, 1, 3))
        valid.append(ValidRecord(offset, -1 if more else record.content, record.timestamp, **more))
        origins[offset] = record.offset

    for number in range(rng.randrange(1, 25)):
        offset = (source[-1].offset if source else -1) + rng.choice((1, 1, 2))
        record = SourceRecord(offset, rng.randrange(contents) if contents else number, 5, rng.random() < 0.3)
        source.append(record)
        waiting.append(number) if record.quarantined else forward(record)
        if waiting and rng.random() < 0.2:
            index = waiting.pop(rng.randrange(len(waiting)))
            source[index] = source[index]._replace(replayed=True)
            forward(source[index], replay_of=source[index].offset)
    return source, valid, origins


def aligned(source, valid):
    return Alignment(reversed(source), reversed(valid))


def end(records):
    return records[-1].offset + 1 if records else 0


@with_contents
def test_a_group_that_moves_to_the_valid_topic_reads_what_it_has_not_read(contents):
    for seed in range(150):
        source, valid, origins = simulate(seed, contents)
        for position in range(end(source) + 1):
            moved = to_valid(aligned(source, valid), position, end(valid), check_boundary=False)

            unread = [at for at, origin in origins.items() if origin >= position]
            ahead = [copy for copy in valid if copy.offset >= moved.offset]
            repeated = [copy for copy in ahead if origins[copy.offset] < position]
            assert moved.offset == min(unread, default=end(valid))
            assert all(copy.replay_of is not None for copy in repeated)
            assert moved.late_replays == len(repeated)
            assert moved.unread == sum(copy.replay_of is None for copy in ahead)


@with_contents
def test_a_group_that_moves_back_reads_what_it_has_not_read(contents):
    for seed in range(150):
        source, valid, origins = simulate(seed, contents)
        for position in range(end(valid) + 1):
            moved = to_source(aligned(source, valid), position, range(end(source)), check_boundary=False)

            read = [origin for at, origin in origins.items() if at < position]
            missed = [copy for copy in valid if copy.offset >= position and origins[copy.offset] < moved.offset]
            assert moved.offset == max(read, default=-1) + 1
            assert all(copy.replay_of is not None for copy in missed)
            assert moved.late_replays == len(missed)


def test_a_record_that_either_topic_has_lost_never_gives_a_wrong_offset():
    refused = 0
    for seed in range(300):
        source, valid, origins = simulate(seed, None)
        rng = random.Random(seed)
        position, valid_end = rng.randrange(end(source) + 1), end(valid)
        damaged = rng.choice((source, valid or source))
        damaged.pop(rng.randrange(len(damaged)))
        try:
            moved = to_valid(aligned(source, valid), position, valid_end, check_boundary=True)
        except NoExactOffset:
            refused += 1
            continue
        unread = [at for at, origin in origins.items() if origin >= position]
        assert moved.offset == min(unread, default=valid_end)
        assert set(unread) <= {copy.offset for copy in valid}
    assert 50 < refused < 250


def test_records_that_a_reset_let_through_are_paired_although_the_quarantine_has_them():
    source = [SourceRecord(0, 10, 5), SourceRecord(1, 11, 5, True, True), SourceRecord(2, 12, 5, True)]
    valid = [ValidRecord(offset, content, 5) for offset, content in enumerate((10, 10, 11, 12))]

    assert [to_valid(aligned(source, valid), at, 4, check_boundary=False).offset for at in range(4)] == [1, 2, 3, 4]


@pytest.mark.parametrize(("stamps", "same"), [((5, 5), True), ((5, 6), False), ((0, 6), True), ((5, 0), True)])
def test_timestamps_count_where_both_records_have_their_own(stamps, same):
    assert bool(Alignment([SourceRecord(0, 1, stamps[0])], [ValidRecord(0, 1, stamps[1])]).step()) is same


@with_contents
def test_the_position_of_a_running_gate_is_right_or_unknown(contents):
    known = 0
    for seed in range(200):
        source, valid, origins = simulate(seed, contents)
        first, true, last = sorted(random.Random(seed).choices(range(end(source) + 1), k=3))
        copies = [copy for copy in valid if copy.replay_of is None and origins[copy.offset] < true]
        visible = [record for record in source if record.offset < last]

        found = gate_position(visible[::-1], copies[::-1], range(first, last + 1))

        if found is not None:
            between = range(*sorted((found, true)))
            assert [record for record in source if record.offset in between and not record.quarantined] == []
            known += 1
    assert known == 200 if contents is None else 20 < known < 200


def upgraded(timestamps, copied):
    """Returns a keyless source, and a valid partition that has an upgraded copy of each offset in `copied`."""
    source = [SourceRecord(at, at, time, versioned=Versioned(0, None)) for at, time in enumerate(timestamps)]
    valid = [ValidRecord(at, -1 - of, timestamps[of], versioned=Versioned(0, b"2")) for at, of in enumerate(copied)]
    return aligned(source, valid)


@pytest.mark.parametrize("timestamps", [(4, 5, 5, 5, 5), (5, 5, 5, 5, 5), (0, 0, 0, 0, 0)])
def test_upgraded_records_that_look_alike_give_the_exact_offset_or_none(timestamps):
    assert to_valid(upgraded(timestamps, range(5)), 3, 5, check_boundary=False).offset == 3
    assert to_source(upgraded(timestamps, range(5)), 3, range(5), check_boundary=False).offset == 3
    for copied in ((0, 1, 2, 3, 4, 4), (0, 1, 2, 4)):
        with pytest.raises(NoExactOffset):
            to_valid(upgraded(timestamps, copied), 3, len(copied), check_boundary=False)
        with pytest.raises(NoExactOffset):
            to_source(upgraded(timestamps, copied), 3, range(5), check_boundary=False)
