from functools import partial

import pytest

from tests.support.quarantines import Incident


@pytest.fixture
def new_incident(kafka, tmp_path):
    (tmp_path / "contracts").mkdir()
    return partial(Incident, kafka, tmp_path / "contracts")


@pytest.fixture
def incident(new_incident):
    return new_incident()
