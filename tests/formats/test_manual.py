"""The examples on the pages about formats run as they stand."""

import re
from pathlib import Path

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize("page", ["schema-registry", "envelopes", "formats"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = (ROOT / f"docs/reference/{page}.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"```\w+\n(?:#|//) (\S+)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content)
    [example] = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert "assert " in example
    exec(example, {})
