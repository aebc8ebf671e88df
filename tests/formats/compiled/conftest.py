import pytest

from tests.support.twins import need_compiled_readers


@pytest.fixture(autouse=True)
def _compiled_readers():
    need_compiled_readers()
