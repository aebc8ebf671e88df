import re

import pytest
import typer
from typer.testing import CliRunner

from tests.support.processes import run_validator
from validator.cli.main import app
from validator.commands.options import with_stream_options

LEAST = ["--bootstrap-servers", "localhost:9092", "--contracts", "c", "--source", "a", "--mode", "observe"]


def test_a_command_gets_the_stream_flags_beside_its_own():
    calls = []

    @with_stream_options()
    def show(settings, offset: int, unmask: bool = False):
        calls.append((settings, offset, unmask))

    only_show = typer.Typer()
    only_show.command()(show)
    extra = ["7", "--unmask", "--stamp", "--version", "1.10", "-X", "client.id=a=b", "-X", "producer.linger.ms=5"]
    CliRunner().invoke(only_show, [*LEAST, *extra], catch_exceptions=False)

    ((settings, offset, unmask),) = calls
    assert (offset, unmask) == (7, True)
    assert (settings.streams[0].stamp, str(settings.streams[0].version)) == (True, "1.10.0")
    assert (settings.kafka, settings.producer) == ({"client.id": "a=b"}, {"linger.ms": "5"})


def test_the_help_lists_only_the_flags_that_a_command_uses_in_groups():
    text = CliRunner().invoke(app, ["quarantine", "purge", "--help"]).stdout

    assert re.findall(r"(?m)^(\w.*):$", text) == ["Options", "Brokers, contracts and topics"]
    assert re.findall(r"(?m)^  (-[\w-]+)", text) == [
        *("--foreign", "--other-streams", "--dry-run", "--format", "-h", "--config", "--stream", "--bootstrap-servers"),
        *("--contracts", "--source", "--pattern", "--exclude", "--valid", "--quarantine", "--contract", "-X"),
    ]


@pytest.mark.slow
def test_bad_settings_exit_2_with_every_problem():
    result = run_validator("run", *LEAST, "--valid", "a", "-X", "enable.auto.commit=true", env={"VALIDATOR_START": "x"})

    assert (result.returncode, result.stdout) == (2, "")
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["VALIDATOR_START", "--valid", "-X"]


@pytest.mark.slow
def test_a_secret_after_a_space_is_not_echoed():
    result = run_validator("run", *LEAST, "-X", "sasl.password", "hunter2")

    assert (result.returncode, result.stderr) == (
        2,
        "error: -X: a property has no value. Write -X name=value, with no spaces.\n",
    )
