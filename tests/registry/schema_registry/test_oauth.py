import ssl
from base64 import b64encode
from itertools import count

import pytest

from tests.support.framed import record
from tests.support.schema_registry import RegistryProxy, SleepingClock, client, error
from validator.errors import InfrastructureError
from validator.registry.schema_registry.oauth import AccessTokens
from validator.settings.model import SchemaRegistrySettings

CLIENT = {"oauth_client_id": "gate", "oauth_client_secret": "SECRET/+"}


@pytest.fixture
def provider():
    """Gives out the tokens t1, t2 and so on, each for 100 seconds."""
    with RegistryProxy() as server:
        numbers = count(1)
        server.interfere = lambda path: (200, {"access_token": f"t{next(numbers)}", "expires_in": "100"})
        yield server


def tokens_from(provider, clock):
    named = {f"schema_registry_{key}": value for key, value in (CLIENT | {"oauth_url": provider.url}).items()}
    return AccessTokens(SchemaRegistrySettings(**named), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), clock.now)


def test_the_registry_gets_the_token_with_confluent_clouds_headers(registry, provider):
    cloud = {"cluster": "lsrc-1", "identity_pool": "pool-1", "oauth_scope": "read write"}
    schemas = client(registry.url, oauth_url=f"{provider.url}/token", **CLIENT, **cloud)
    assert all(schemas.get(registry.add(record(name))) for name in "AB")
    (grant,) = provider.requests
    assert (grant.method, grant.body) == ("POST", b"grant_type=client_credentials&scope=read+write")
    assert grant.headers["Authorization"] == "Basic " + b64encode(b"gate:SECRET%2F%2B").decode()
    names = ("Authorization", "target-sr-cluster", "Confluent-Identity-Pool-Id")
    assert {tuple(map(it.headers.get, names)) for it in registry.requests} == {("Bearer t1", "lsrc-1", "pool-1")}


def test_a_refused_token_is_replaced_once(registry, provider):
    schemas = client(registry.url, oauth_url=provider.url, **CLIENT)
    registry.interfere = lambda path: (
        error(401, 401) if "t1" in registry.requests[-1].headers["Authorization"] else None
    )
    assert schemas.get(registry.add(record("A"))) is not None
    registry.interfere = lambda path: error(401, 401)
    with pytest.raises(InfrastructureError, match="schema_registry_oauth_scope"):
        schemas.get(2)
    assert len(provider.requests) == 3


def test_a_token_is_renewed_early_and_outlasts_an_outage_until_it_expires(provider):
    tokens = tokens_from(provider, clock := SleepingClock())

    def at(seconds):
        clock.seconds = seconds
        return tokens.current()

    assert [at(0), at(79), at(81)] == ["t1", "t1", "t2"]
    provider.stop()
    assert at(170) == "t2"
    with pytest.raises(InfrastructureError, match=r"OAuth provider.*cannot be reached"):
        at(182)
    provider.start()
    assert at(183) == "t3"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, {"error": "invalid_client", "error_description": "SECRET"}), "HTTP 401, invalid_client"),
        ((200, b"<html>SECRET</html>"), "with no token"),
        ((200, {"access_token": "SECRET\r\nX: y"}), "with no token"),
        ((302, b"", {"Location": "/login"}), "HTTP 302"),
    ],
)
def test_a_bad_answer_is_named_and_not_quoted(provider, answer, said):
    provider.interfere = lambda path: answer
    with pytest.raises(InfrastructureError, match=said) as raised:
        tokens_from(provider, SleepingClock()).current()
    assert "SECRET" not in str(raised.value)
