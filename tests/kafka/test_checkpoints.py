import pytest

from validator.errors import UsageError
from validator.kafka.checkpoints import parse_checkpoint

# Users have stored this. It must open in every later release.
FORMAT_1 = (
    b'{"checkpoint":1,"group":"validator.orders.raw","source":"orders.raw","source_id":"q2v0W0TjQnK1b1dDRm5mZw",'
    b'"valid":"orders","valid_id":"Zk9wY1h1U0tRdzJ0bEJtYQ","partition":3,"offset":1042,'
    b'"quarantine":"orders.quarantine","quarantined":5,"counted_from":0,"counted_at":1772355600000}'
)


def test_format_1_is_read_and_written_unchanged():
    checkpoint = parse_checkpoint(FORMAT_1)
    assert checkpoint.as_record() == ("orders.checkpoints", 0, b"position:orders.raw:3", FORMAT_1, 0, None)
    place = checkpoint.as_offset()
    assert (place.topic, place.partition, place.offset, place.metadata) == ("orders.raw", 3, 1042, FORMAT_1.decode())


def test_an_ordered_stream_keeps_the_offset_since_which_it_has_been_ordered():
    stored = FORMAT_1[:-1] + b',"ordered_from":1042}'
    assert parse_checkpoint(FORMAT_1).with_ordering(True).as_record()[3] == stored
    assert parse_checkpoint(stored).advanced(2000, 0).with_ordering(True).ordered_from == 1042
    assert parse_checkpoint(stored).with_ordering(False).as_record()[3] == FORMAT_1


@pytest.mark.parametrize("metadata", [None, "", "written by a tool", "{}", "[1]", '{"checkpoint": 1}', b"\xff"])
def test_other_programs_metadata_is_no_checkpoint(metadata):
    assert parse_checkpoint(metadata) is None


def test_a_later_format_is_refused():
    with pytest.raises(UsageError, match="format 2"):
        parse_checkpoint('{"checkpoint": 2}')
