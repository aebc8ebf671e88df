import subprocess
import sys

import pytest
from typer.testing import CliRunner

from validator.cli.main import COMMANDS, app


def test_the_top_level_help_imports_no_feature():
    command = [sys.executable, "-X", "importtime", "-m", "validator", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "validator.cli.main" in imported
    assert imported.isdisjoint({"pydantic", "rich", "confluent_kafka", "msgspec"})
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_has_help(name):
    result = CliRunner().invoke(app, [name, "-h"], catch_exceptions=False)

    assert (result.exit_code, result.stdout.split()[:3]) == (0, ["Usage:", "validator", name])


def test_a_typo_gets_a_suggestion():
    result = CliRunner().invoke(app, ["chek"])

    assert result.exit_code == 2
    assert "Did you mean 'check'?" in result.stderr
