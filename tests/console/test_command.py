import json
import re
import socket

import httpx2
import pytest

from tests.support.paths import CONTRACTS
from tests.support.ports import LOOPBACK, free_port
from tests.support.processes import run_validator

pytestmark = pytest.mark.slow


@pytest.fixture
def config(tmp_path):
    """Settings with 500 streams, and a broker's address at which nothing listens."""
    streams = [{"source": f"raw-{n}", "valid": f"valid-{n}", "quarantine": f"bad-{n}"} for n in range(500)]
    streams[0]["name"] = "eu/orders ~1?"
    settings = {"bootstrap_servers": f"{LOOPBACK}:{free_port()}", "contracts": str(CONTRACTS), "streams": streams}
    (tmp_path / "gate.yaml").write_text(json.dumps(settings))
    return tmp_path / "gate.yaml"


def test_it_prints_a_link_with_a_token_and_says_when_kafka_is_down(config, start_validator):
    process = start_validator("console", "--config", config, "--port", "0")
    link = re.compile(r"(http://127.0.0.1:\d+)/\?token=(\S{32})\n")
    url, token = process.wait_until(lambda: link.search(process.stdout), "the link").groups()
    with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        assert [client.get("/", params={"token": it}).status_code for it in ("", "wrong", "é")] == [401] * 3
        assert client.post("/login", data={"token": "wrong"}).status_code == 401
        entered = client.get("/history", params={"q": "a b", "token": token})
        assert entered.headers["location"] == "/history?q=a+b"
        assert "httponly; samesite=lax" in entered.headers["set-cookie"]

        process.wait_until(lambda: "Kafka is out of reach" in client.get("/").text, "the notice", interval=0.5)
        first = client.get("/").text
        assert (first.count("data-row"), "Page 1 of 10" in first) == (50, True)
        assert "<dt>Open records</dt><dd>Unknown" in first
        (link,) = re.findall(r'data-row href="(.*?)"', client.get("/", params={"q": "EU/ord checkout"}).text)
        page = client.get(link).text
        assert ("eu/orders ~1?" in page, "The quarantine is empty" in page) == (True, False)
    assert process.stop() == 0
    assert token not in process.stderr


def test_it_refuses_an_open_address_and_a_port_in_use(config):
    refused = run_validator("console", "--config", config, "--host", "0.0.0.0")
    assert (refused.returncode, "VALIDATOR_CONSOLE_TOKEN" in refused.stderr) == (2, True)
    with socket.create_server((LOOPBACK, 0)) as taken:
        refused = run_validator("console", "--config", config, "--port", taken.getsockname()[1])
    assert (refused.returncode, "Give another port" in refused.stderr) == (2, True)
