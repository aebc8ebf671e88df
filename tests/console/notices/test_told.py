from pathlib import Path

import pytest

from validator.console.notices.told import Told, ToldCause, parse, record_of, winners
from validator.errors import UsageError
from validator.quarantine import Cause
from validator.settings.model import StreamSettings
from validator.verdict import Code

FROZEN = Path(__file__).with_name("told_format_1.jsonl").read_bytes().strip()


def test_format_1_is_read_and_written_as_it_was_frozen():
    (told,) = parse([FROZEN])

    assert told.causes[Cause("payments", "1.0.0", Code.TYPE, "amount", None).id] == ToldCause(1772355600000)
    record = record_of(StreamSettings(source="raw", valid="valid", quarantine="bad"), told)
    assert record[:4] == ("valid.checkpoints", 0, b"notices:bad:raw", FROZEN)


@pytest.mark.parametrize("value", [FROZEN.replace(b'"format":1', b'"format":2'), b"{}"])
def test_another_format_is_refused(value):
    with pytest.raises(UsageError, match="cannot read"):
        parse([value])


def test_the_first_record_of_each_revision_wins():
    written = [(2, "a"), (2, "b"), (3, "b"), (2, "c"), (3, "a")]
    records = [Told(revision=revision, writer=writer, causes={}) for revision, writer in written]

    assert [(it.revision, it.writer) for it in winners(records)] == [(2, "a"), (3, "b")]
