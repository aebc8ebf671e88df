"""MSK's IAM tokens, signed with made-up keys and shown to a listener on loopback. Nothing here reaches AWS."""

import base64
import os
import struct
import threading
from contextlib import closing, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from botocore.credentials import Credentials
from botocore.exceptions import CredentialRetrievalError

from tests.support.ports import LOOPBACK
from tests.support.waiting import wait_until
from validator.errors import InfrastructureError, UsageError
from validator.kafka import log_topic, msk_iam
from validator.kafka.clients import Clients
from validator.kafka.msk_iam import with_msk_iam
from validator.kafka.scan import Scanner
from validator.settings.loading import load_settings

pytestmark = pytest.mark.slow

KEY = "MADEUPKEY"
IAM = {"sasl.mechanism": "AWS_MSK_IAM", "bootstrap.servers": f"{LOOPBACK}:9098"}
API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 18, 17, 36


@pytest.fixture(autouse=True)
def made_up_account(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "eu-north-1"}
    for name, value in {**files, **keys, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)
    msk_iam._signer.cache_clear()


@pytest.fixture
def listener():
    """Speaks Kafka's protocol as far as the client's token, and hangs up."""
    tokens = []

    class Handler(StreamRequestHandler):
        def handle(self):
            while size := self.rfile.read(4):
                request = self.rfile.read(int.from_bytes(size))
                key = int.from_bytes(request[:2])
                if key == API_VERSIONS:
                    ranges = (struct.pack(">hhhb", api, 0, 1, 0) for api in (SASL_HANDSHAKE, SASL_AUTHENTICATE))
                    body = b"\0\0\3" + b"".join(ranges) + bytes(5)
                elif key == SASL_HANDSHAKE:
                    body = struct.pack(">hih", 0, 1, 11) + b"OAUTHBEARER"
                else:
                    tokens.append(request.partition(b"auth=Bearer ")[2].partition(b"\1")[0].decode())
                    return
                self.wfile.write((4 + len(body)).to_bytes(4) + request[4:8] + body)

    with ThreadingTCPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{LOOPBACK}:{server.server_address[1]}", tokens
        server.shutdown()


def scope(token):
    """The key, region and service that the token is signed for."""
    query = dict(parse_qsl(urlsplit(base64.urlsafe_b64decode(token + "===").decode()).query))
    assert query["Action"] == "kafka-cluster:Connect"
    key, _, region, service, _ = query["X-Amz-Credential"].split("/")
    return key, region, service


def scan(settings):
    with closing(
        Scanner({**settings.kafka, "bootstrap.servers": settings.bootstrap_servers}, timeout_seconds=0.5)
    ) as it:
        it.extent("orders")


CLIENTS = {
    "admin": lambda settings: Clients(settings, settings.streams[0]).admin(),
    "consumer": lambda settings: Clients(settings, settings.streams[0]).consumer(),
    "producer": lambda settings: Clients(settings, settings.streams[0]).producer(print, print),
    "scanner": scan,
    "registry": lambda settings: log_topic.LogTopic("contracts", settings).require_lasting(),
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_each_kind_of_client_shows_a_signed_token(kind, listener, monkeypatch):
    monkeypatch.setattr(log_topic, "_REQUEST_SECONDS", 1)
    address, tokens = listener
    flags = {"bootstrap_servers": address, "contracts": "c", "source": "a", "valid": "b", "quarantine": "c"}
    settings = load_settings(flags, ["sasl.mechanism=AWS_MSK_IAM", "security.protocol=SASL_PLAINTEXT"], {})

    def connects():
        with suppress(InfrastructureError):
            if (client := CLIENTS[kind](settings)) is not None:
                wait_until(lambda: tokens, "a token")
                del client
        return tokens

    assert scope(wait_until(connects)[0]) == (KEY, "eu-north-1", "kafka-cluster")


@pytest.mark.parametrize(
    ("servers", "region"),
    [
        ("b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", "eu-west-1"),
        ("boot-abc123.c1.kafka-serverless.us-east-2.amazonaws.com:9098", "us-east-2"),
        ("b-1.shop.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098", "cn-north-1"),
        ("kafka.example.com:9098", "eu-north-1"),
    ],
)
def test_the_region_is_the_brokers_or_else_the_variables(servers, region):
    properties = with_msk_iam({"sasl.mechanisms": "aws_msk_iam", "bootstrap.servers": servers})

    token, expiry = properties.pop("oauth_cb")("")

    assert scope(token)[1] == region
    assert 0 < expiry - msk_iam.time.time() <= 900
    assert properties == {
        "bootstrap.servers": servers,
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "OAUTHBEARER",
    }


def test_other_mechanisms_are_left_alone():
    overridden = {**IAM, "sasl.mechanisms": "PLAIN"}
    assert with_msk_iam(overridden) == overridden


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("AWS_REGION", "needs a region"),
        ("AWS_ACCESS_KEY_ID", "no AWS credentials"),
        ("AWS_SECRET_ACCESS_KEY", "SECRET"),
    ],
)
def test_what_is_missing_is_named(variable, message, monkeypatch):
    monkeypatch.delenv(variable)
    with pytest.raises((UsageError, InfrastructureError), match=message):
        with_msk_iam(IAM)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(msk_iam, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match=r"pip install 'kafka-contract-validator\[msk\]'"):
        with_msk_iam(IAM)


def test_the_last_token_serves_through_an_outage_until_it_expires(monkeypatch):
    def fail(_):
        raise CredentialRetrievalError(provider="role", error_msg="out of reach")

    refresh = with_msk_iam(IAM)["oauth_cb"]
    token, expiry = refresh("")
    monkeypatch.setattr(Credentials, "get_frozen_credentials", fail)

    assert refresh("") == (token, expiry)
    monkeypatch.setattr(msk_iam.time, "time", lambda: expiry + 1)
    with pytest.raises(InfrastructureError, match="out of reach"):
        refresh("")
