"""Gets and renews the access token for a Schema Registry, by OAuth's client credentials grant."""

import ssl
import time
from collections.abc import Callable
from threading import Lock
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from validator.errors import InfrastructureError
from validator.http_client import Connections, RequestFailed, basic_auth, fetch
from validator.settings.model import SchemaRegistrySettings

_MAX_RESPONSE_BYTES = 2**20
# A token is renewed once this share of its lifetime has passed.
_RENEW_AFTER = 0.8
# The error codes of RFC 6749. Nothing else of an answer is shown, because it may repeat the secret.
_ERRORS = ("invalid_client", "unauthorized_client", "invalid_scope", "invalid_grant", "unsupported_grant_type")


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    # A provider may leave the lifetime out. The token is then also renewed when the registry refuses it.
    expires_in: float = 3600


class AccessTokens:
    """Keeps one token for any number of threads."""

    def __init__(
        self, settings: SchemaRegistrySettings, tls: ssl.SSLContext, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._url, self._clock = settings.schema_registry_oauth_url or "", clock
        self._connections = Connections(self._url, tls)
        self._timeout = settings.schema_registry_timeout.total_seconds()
        client = (settings.schema_registry_oauth_client_id, settings.schema_registry_oauth_client_secret)
        self._headers = {
            "Authorization": basic_auth(*(quote_plus(it or "") for it in client)),
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept": "application/json",
        }
        scope = settings.schema_registry_oauth_scope
        self._form = urlencode({"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})).encode()
        self._lock = Lock()
        self._token = ""
        self._renew_at = self._expires_at = 0.0

    def current(self) -> str:
        """Returns a token. If the provider is down, the last one is used until it expires."""
        with self._lock:
            now = self._clock()
            if not self._token or now >= self._renew_at:
                try:
                    grant = self._request()
                except InfrastructureError:
                    if not self._token or self._clock() >= self._expires_at:
                        raise
                    self._renew_at = (self._clock() + self._expires_at) / 2
                else:
                    self._token = grant.access_token
                    self._renew_at, self._expires_at = now + _RENEW_AFTER * grant.expires_in, now + grant.expires_in
            return self._token

    def discard(self, token: str) -> None:
        """Forgets a token that the registry has refused, unless another thread has already replaced it."""
        with self._lock:
            if self._token == token:
                self._token = ""

    def _request(self) -> _Grant:
        try:
            status, body = fetch(
                "POST", self._url, self._headers, self._form, self._timeout, self._connections, _MAX_RESPONSE_BYTES
            )
        except RequestFailed as failure:
            raise self._failure(f"{failure.explanation}.") from None
        if status in (400, 401, 403):
            named = next((f", {code}" for code in _ERRORS if f'"{code}"'.encode() in body), "")
            hint = "Check schema_registry_oauth_client_id, _client_secret and _scope."
            raise self._failure(f"refused the client (HTTP {status}{named}). {hint}")
        try:
            # Some providers write the lifetime as text.
            return msgspec.json.decode(body, type=_Grant, strict=False)
        except (ValueError, RecursionError):
            raise self._failure(f"answered HTTP {status}, with no token. Check schema_registry_oauth_url.") from None

    def _failure(self, what: str) -> InfrastructureError:
        return InfrastructureError(f"the Schema Registry's OAuth provider at {self._url} {what}")
