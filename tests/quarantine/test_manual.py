"""The quarantine's reference covers its commands' flags."""

import re

from typer.testing import CliRunner

from tests.support.manual import page
from validator.cli.main import app


def test_the_reference_names_every_flag_and_no_other():
    def flags(*command):
        return set(re.findall(r"^  (--[\w-]+)", CliRunner().invoke(app, [*command, "--help"]).stdout, re.MULTILINE))

    offered = set().union(
        *(flags("quarantine", name) for name in ("summary", "show", "replay", "discard", "purge", "reset-ledger"))
    )
    documented = set(re.findall(r"(?<![\w-])--[a-z][\w-]+", page("reference/quarantine.md")))

    assert offered - flags("run") <= documented <= offered
