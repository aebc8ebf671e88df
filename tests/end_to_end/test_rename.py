"""The manual's walk-through of a rename, played on real Kafka while the gate runs."""

import re
import shlex

import pytest

from tests.check.test_manual import COMMIT, play
from tests.support.paths import ROOT
from tests.support.revisions import Repo

PAGE = (ROOT / "docs/rename.md").read_text()


@pytest.mark.kafka
def test_old_and_new_producers_overlap_and_the_consumer_sees_one_shape(
    kafka, start_validator, wait_until, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    checks = list(play(PAGE, Repo(tmp_path)))
    assert len(checks) == 2
    for _, shown, real in checks:
        assert COMMIT.sub("", real) == COMMIT.sub("", shown)

    source, valid = kafka.topic("orders.raw"), kafka.topic("orders.v2")
    names = {"orders.raw": source, "orders.v2": valid, "localhost:9092": kafka.bootstrap_servers}

    def block(language):
        (text,) = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
        return re.sub("|".join(map(re.escape, names)), lambda name: names[name[0]], text)

    _, *command = shlex.split(block("sh").replace("\\\n", ""))
    command[command.index("contracts")] = str(tmp_path / "contracts")
    start_validator(*command, "--bootstrap-servers", kafka.bootstrap_servers, "--metrics-port", "0")
    exec(block("python"), {})

    expected = block("json").encode().splitlines()
    wait_until(lambda: len(kafka.read(valid)) >= len(expected), "the four orders")
    assert [(it.value, it.header("contract-version")) for it in kafka.read(valid)] == [(it, b"2") for it in expected]
    assert [b"coupon_code" in it.value for it in kafka.read(source)] == [False, True, False, True]
