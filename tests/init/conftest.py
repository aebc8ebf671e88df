import os

import pytest
import typer
from typer.testing import CliRunner

from validator import load_contract
from validator.init import command
from validator.lint import lint_paths
from validator.verdict import Severity


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives the contract that it drafted, loaded and linted, and its text."""
    monkeypatch.chdir(tmp_path)
    for variable in [name for name in os.environ if name.startswith("VALIDATOR_")]:
        monkeypatch.delenv(variable)
    app = typer.Typer()
    app.command()(command.init)

    def run(*arguments, output=None, input=None):
        saving = ("--output", output) if output else ()
        result = CliRunner().invoke(app, [*map(str, arguments), *saving], input=input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        path = tmp_path / (output or "draft.yaml")
        if not output:
            path.write_bytes(result.stdout_bytes)
        assert lint_paths([str(path)]).count(Severity.ERROR) == 0, path.read_text()
        return load_contract(path), path.read_text()

    return run
