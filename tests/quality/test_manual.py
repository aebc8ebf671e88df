"""The example in docs/reference/quality.md gives checks that the gate runs."""

import re

from tests.support.paths import ROOT
from validator.loaders.folder import load_histories
from validator.settings.loading import load_settings
from validator.streams.validators import validator_for

PAGE = (ROOT / "docs/reference/quality.md").read_text(encoding="utf-8")
FIELDS = """\
name: orders
version: 1
fields: [{name: order_id, type: string}, {name: customer_id, type: integer}, {name: total, type: number}]
"""


def test_the_example_does_what_the_page_says(tmp_path):
    (tmp_path / "1.yaml").write_text(FIELDS + re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    flags = {"bootstrap_servers": "localhost:9092", "source": "raw", "valid": "orders", "quarantine": "quarantine"}
    flags |= {"contracts": str(tmp_path), "references": re.search(r"`--references (.*?)`", PAGE)[1]}

    settings = load_settings(flags, [], {})
    (checks,) = validator_for(settings.streams[0], load_histories(tmp_path)).checks

    assert (len(checks.blocking_unique_keys), len(checks.measures)) == (1, 1)
    assert [foreign.target.table for foreign in checks.foreign_keys if foreign.blocks] == [
        *settings.streams[0].references
    ]
