import json

import pytest

from tests.support.contracts import contract_from
from tests.support.quarantines import quarantined
from validator.contract.history import History
from validator.formats.codec import ReadOptions
from validator.quarantine import EventReader
from validator.quarantine.replay.attempt import ReplayAttempt
from validator.quarantine.replay.report import preview_of

CONTRACT = contract_from("""
fields:
  - {name: salary, type: integer, pii: true}
  - {name: job, type: object, fields: [{name: salary, type: integer, pii: true}]}
  - {name: price, type: integer}
  - {name: pay, type: integer}
""")


@pytest.mark.parametrize(
    ("event", "unmask", "shown"),
    [
        ({"salary": 4711}, False, "***"),
        ({"job": {"salary": 4711}}, False, "***"),
        ({"salary": 4711}, True, 4711),
        ({"price": 4711}, False, 4711),
    ],
)
def test_a_personal_value_stays_masked_when_its_field_is_renamed(event, unmask, shown):
    record, events = (
        quarantined(json.dumps(event).encode()),
        EventReader({"sample": History([CONTRACT])}, ReadOptions()),
    )
    attempt = ReplayAttempt(record, b'{"pay": 4711}', (), "sample", "1.0.0")

    changes = preview_of(attempt, None, events, unmask=unmask).changes

    assert [after for path, _, after in changes if path == "/pay"] == [shown]
