import pytest

from validator.contract.timestamps import Encoding, read_instant


@pytest.mark.parametrize(
    ("value", "encoding", "expected"),
    [
        ("2025-03-01T09:00:00.123456789+01:00", None, "2025-03-01T08:00:00.123456789Z"),
        ("2025-03-01t08:00:00-00:30", None, "2025-03-01T08:30:00Z"),
        ("2016-12-31T23:59:60Z", None, "2017-01-01T00:00:00Z"),
        ("2025-03-01T08:00:00", None, "None"),
        ("2025-02-30T08:00:00Z", None, "None"),
        (1740816000.1, Encoding.EPOCH_SECONDS, "2025-03-01T08:00:00.1Z"),
        (-1, Encoding.EPOCH_MILLIS, "1969-12-31T23:59:59.999Z"),
        (1740816000000, Encoding.EPOCH_SECONDS, "None"),
        (True, Encoding.EPOCH_SECONDS, "None"),
    ],
)
def test_read_instant(value, encoding, expected):
    assert str(read_instant(value, encoding)) == expected
