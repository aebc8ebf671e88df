"""A check of severity error is exact, or the gate does not start."""

import pytest
from typer.testing import CliRunner

from tests.support.gates import COUNTS, write_contracts
from validator.cli.main import app
from validator.errors import UsageError
from validator.loaders.folder import load_histories
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

UNIQUE = "{type: uniqueness, column: n}"
REFERRING = "{type: referential_integrity, column: n, ref: users.id}"


@pytest.mark.parametrize("command", [["run"], ["quarantine", "replay"]], ids=["run", "replay"])
@pytest.mark.parametrize(
    ("check", "flags", "told"),
    [
        (REFERRING, [], "Give --references users=FILE or users=kafka:TOPIC"),
        (REFERRING, ["--references=user=kafka:users"], "needs the table 'users'"),
        (REFERRING, ["--references=users=kafka:good"], "own valid topic"),
        (UNIQUE, ["--delivery=at-least-once"], "Use --delivery exactly-once"),
    ],
)
@pytest.mark.kafka
def test_settings_that_would_weaken_a_blocking_check_are_refused(
    bootstrap_servers, tmp_path, command, check, flags, told
):
    contracts = write_contracts(tmp_path, f"{COUNTS}quality: [{check}]\n")
    stream = [f"--bootstrap-servers={bootstrap_servers}", "--source=raw", "--valid=good", "--quarantine=bad"]

    with pytest.raises(UsageError, match=told):
        CliRunner().invoke(app, [*command, f"--contracts={contracts}", *stream, *flags], catch_exceptions=False)


def test_a_ref_finds_a_table_with_a_qualified_name(tmp_path):
    contracts = write_contracts(tmp_path, f"{COUNTS}quality: [{REFERRING.replace('users', 'mart.users')}]\n")
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", references={"mart.users": "kafka:users"})

    [checks] = validator_for(stream, load_histories(contracts)).checks

    assert [(it.target.table, it.target.column) for it in checks.foreign_keys] == [("mart.users", "id")]
