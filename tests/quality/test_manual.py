"""The example in docs/reference/quality.md is a contract, and a command that the gate takes."""

import re
import shlex

from tests.support.paths import ROOT
from validator.loaders.folder import load_histories
from validator.settings.loading import load_settings
from validator.streams.validators import validator_for

PAGE = (ROOT / "docs/reference/quality.md").read_text(encoding="utf-8")


def test_the_example_does_what_the_page_says(tmp_path):
    contract, command = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "1.yaml").write_text(contract)
    words = shlex.split(command.replace("\\\n", ""))[2:]
    flags = {name[2:].replace("-", "_"): value for name, value in zip(words[::2], words[1::2], strict=True)}

    settings = load_settings(flags | {"contracts": str(tmp_path)}, [], {})
    (checks,) = validator_for(settings.streams[0], load_histories(tmp_path)).checks

    assert (len(checks.blocking_unique_keys), len(checks.measures)) == (1, 3)
    assert [foreign.target.table for foreign in checks.foreign_keys if foreign.blocks] == [
        *settings.streams[0].references
    ]
