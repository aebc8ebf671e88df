import re
import subprocess

import pytest

from tests.support.processes import VALIDATOR, plain_environment, run_validator


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    # The demo must ignore the user's own settings.
    environment = {"COLUMNS": "80", "PYTHONIOENCODING": "ascii", "VALIDATOR_MODE": "nonsense"}
    return run_validator("demo", env=environment, cwd=tmp_path_factory.mktemp("elsewhere"))


@pytest.mark.slow
def test_it_shows_what_passed_what_did_not_and_why(demo):
    assert (demo.returncode, demo.stderr) == (0, "")
    assert re.search(r"valid +4,900 +98\.0%", demo.stdout)
    assert re.search(r"quarantined +100 +2\.0%", demo.stdout)
    assert re.findall(r"^ +(\d+)[ |]+(\w+)[ |]+(\S+)", demo.stdout, re.MULTILINE) == [
        ("31", "type", "total"),
        ("22", "allowed_values", "status"),
        ("16", "required", "customer_id"),
        ("12", "rule", "discount_within_total"),
        ("8", "format", "created_at"),
        ("6", "range", "items[].qty"),
        ("3", "unknown_field", "(whole"),
        ("2", "malformed", "(whole"),
        ("31", "type", "total"),
    ]


def test_it_names_the_bad_release_and_replays_its_records_once(demo):
    assert re.search(r"from +checkout-web/2.4.0 \(31\)\n", demo.stdout)
    assert re.search(r"Replayed 31 of 31 .*No open record was chosen.*4,931 records now", demo.stdout, re.DOTALL)


def test_it_claims_no_more_than_the_embedded_broker_gives(demo):
    assert "embedded mock broker, at least once" in demo.stdout


def test_the_command_that_it_suggests_works(demo):
    (command,) = re.findall(r"^ +(echo .*)$", demo.stdout, re.MULTILINE)
    environment = plain_environment()
    environment["PATH"] = f"{VALIDATOR.parent}:{environment['PATH']}"

    result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)

    assert result.returncode == 1
    assert "customer_id" in result.stdout
