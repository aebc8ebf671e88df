import pytest

from tests.support.consoles import running_site


@pytest.fixture(scope="module")
def site(bootstrap_servers, tmp_path_factory):
    with running_site(bootstrap_servers, tmp_path_factory.mktemp("site")) as started:
        yield started
