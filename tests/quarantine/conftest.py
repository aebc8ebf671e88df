from functools import partial

import pytest

from tests.support.commands import validator
from tests.support.quarantines import Incident

__all__ = ["validator"]


@pytest.fixture
def new_incident(kafka, tmp_path):
    (tmp_path / "contracts").mkdir()
    return partial(Incident, kafka, tmp_path / "contracts")


@pytest.fixture
def incident(new_incident):
    return new_incident()
