import pytest

from validator import ContractError
from validator.contract.history import History, NoVersion
from validator.contract.model import Contract
from validator.contract.shape import FieldType, Shape
from validator.contract.timestamps import Instant
from validator.contract.version import Version
from validator.errors import Place


def version(text, from_ms=None, min_version=None):
    return Contract(
        name="sample",
        version=text,
        number=Version.parse(text),
        shape=Shape(FieldType.OBJECT),
        declared=None,
        effective_from=None if from_ms is None else Instant(from_ms * 10**6),
        min_version=min_version and Version.parse(min_version),
        place=Place(f"{text}.yaml"),
    )


VERSIONS = [version("1"), version("1.9"), version("1.10", from_ms=100), version("2", from_ms=200, min_version="1.9")]


@pytest.mark.parametrize(
    ("named", "pinned", "timestamp", "withdrawn", "chosen"),
    [
        (None, None, 200, None, "2"),
        (None, None, 199, None, "1.10"),
        (None, None, 99, None, "1.9"),
        ("1.9.0", "2", 300, None, "1.9"),
        (None, "1.9", 300, None, "1.9"),
        ("1", None, 300, None, NoVersion.RETIRED),
        ("1.5", None, 300, None, NoVersion.UNKNOWN),
        ("latest", None, 300, None, NoVersion.UNKNOWN),
        ("3", None, 300, None, NoVersion.AHEAD),
        ("2", None, 300, "2", "1.10"),
        ("1", None, 300, "2", "1"),
    ],
)
def test_which_version_validates_a_record(named, pinned, timestamp, withdrawn, chosen):
    history = History(VERSIONS, [Version.parse(withdrawn)] if withdrawn else [])
    choice = history.choose(named, pinned and Version.parse(pinned), timestamp)
    assert getattr(choice, "version", choice) == chosen


def test_two_files_may_not_hold_one_version():
    with pytest.raises(ContractError, match=r"1\.0\.0\.yaml: version 1\.0\.0 of 'sample' is also in 1\.yaml"):
        History([version("1"), version("1.0.0")])
