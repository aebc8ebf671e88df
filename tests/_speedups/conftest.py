import pytest

from tests.support.twins import need_compiled_code


@pytest.fixture(autouse=True)
def _compiled_code():
    need_compiled_code()
