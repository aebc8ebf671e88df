"""docs/reference/contract.md says what the loader does."""

import re

from tests.support.paths import ROOT
from validator import load_contract
from validator.contract.quality import QualityCheck
from validator.contract.shape import FieldType
from validator.loaders.native.constraints import CONSTRAINTS
from validator.loaders.native.contract import CONTRACT
from validator.loaders.native.fields import FIELD
from validator.validation.string_formats import KNOWN_FORMATS

PAGE = (ROOT / "docs/reference/contract.md").read_text()
QUALITY_PAGE = (ROOT / "docs/reference/quality.md").read_text()


def test_every_word_of_the_format_is_documented():
    checks = [kind.type for kind in QualityCheck.__subclasses__()]
    words = {*CONTRACT.keys, *FIELD.keys, *CONSTRAINTS.keys, *FieldType, *KNOWN_FORMATS, *checks}
    assert words - set(re.findall(r"`([\w-]+)[`:]", PAGE + QUALITY_PAGE)) == set()


def test_the_examples_load_as_one_contract(tmp_path):
    (tmp_path / "1.yaml").write_text("".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)))
    contract = load_contract(tmp_path / "1.yaml")
    assert all((contract.consumers, contract.upstream, contract.upgrade))
