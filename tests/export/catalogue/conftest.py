import json

import pytest

from tests.support.catalogues import EXAMPLE, hostile_contracts
from tests.support.commands import validator
from validator.export.catalogue.site import read_index, save_site

__all__ = ["validator"]


def _site(contracts, folder, title):
    save_site(read_index(str(contracts), title)[0], str(folder))
    return folder


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    return _site(EXAMPLE, tmp_path_factory.mktemp("site"), "Shop data")


@pytest.fixture(scope="package")
def hostile_site(tmp_path_factory):
    contracts = tmp_path_factory.mktemp("contracts")
    for number, contract in enumerate(hostile_contracts()):
        (contracts / f"{number}.yaml").write_text(json.dumps(contract))
    return _site(contracts, tmp_path_factory.mktemp("hostile"), "</title><em>title</em>")
