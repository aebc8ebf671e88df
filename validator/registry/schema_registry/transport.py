"""Sends requests to a Schema Registry, with its credentials, TLS settings, retries and size limit."""

import math
import re
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.http_client import (
    Connections,
    RequestFailed,
    basic_auth,
    fetch,
    is_transient,
    split_credentials,
    tls_context,
)
from validator.registry.schema_registry.oauth import AccessTokens
from validator.settings.model import SchemaRegistrySettings

MAX_RESPONSE_BYTES = 8 * 2**20
_PAUSES_SECONDS = (0.0, 0.1, 0.4)
# After a server has failed, requests that can do without it leave it out for this long.
_AVOID_SECONDS = 30.0
_CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"


class NotFound(InfrastructureError):
    """A 404. `error_code` tells the registry's own "no such schema" from a wrong URL or a proxy's answer."""

    def __init__(self, message: str, error_code: object) -> None:
        super().__init__(message)
        self.error_code = error_code


class Forbidden(InfrastructureError):
    """A 403: the registry accepts the credentials, but does not allow them this request."""


class Incompatible(InfrastructureError):
    """A 409: the subject's compatibility level does not allow the schema."""


class Unprocessable(InfrastructureError):
    """A 422: the registry finds the schema invalid, or is read-only."""


class _Transient(Exception):
    """A failure after which a retry, or another server, may succeed."""


@dataclass
class _Server:
    # The URL has no credentials, so that it can be shown.
    url: str
    headers: dict[str, str]
    failed_at: float = -math.inf

    @property
    def failed_recently(self) -> bool:
        return time.monotonic() < self.failed_at + _AVOID_SECONDS


def registry_error(url: str, what: str) -> InfrastructureError:
    return InfrastructureError(f"the Schema Registry at {url} {what}")


class Transport:
    def __init__(self, settings: SchemaRegistrySettings) -> None:
        self._servers = [_server(url, settings) for url in (settings.schema_registry or "").split(",")]
        self._timeout = settings.schema_registry_timeout.total_seconds()
        tls = _registry_tls(settings)
        self._connections = {server.url: Connections(server.url, tls) for server in self._servers}
        self._tokens = _access_tokens(settings)
        sends_header = any("Authorization" in server.headers for server in self._servers)
        self.has_credentials = bool(sends_header or self._tokens or settings.schema_registry_certificate)

    @property
    def url(self) -> str:
        return self._servers[0].url

    @property
    def failed_recently(self) -> bool:
        return all(server.failed_recently for server in self._servers)

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Asks each server in turn, for up to three rounds. No round starts once the timeout has passed.

        A server may not have heard of a new schema yet, so a 404 counts only after the others have been asked too.
        """
        deadline = time.monotonic() + self._timeout
        content = None if body is None else msgspec.json.encode(body)
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            not_found = None
            for server in sorted(self._servers, key=lambda server: server.failed_at):
                if not_found and server.failed_recently:
                    continue
                try:
                    return self._send_to(server, method, path, content)
                except NotFound as answer:
                    not_found = not_found if not_found and not_found.error_code else answer
                except _Transient as failure:
                    server.failed_at, error = time.monotonic(), registry_error(server.url, str(failure))
            if not_found:
                raise not_found
            if time.monotonic() >= deadline:
                break
        raise error

    def _send_to(self, server: _Server, method: str, path: str, content: bytes | None) -> Any:
        headers = server.headers | ({} if content is None else {"Content-Type": _CONTENT_TYPE})
        # A token can be revoked before it expires, so a 401 gets one more try with a new one.
        for _ in range(2):
            if self._tokens:
                headers["Authorization"] = f"Bearer {(token := self._tokens.current())}"
            status, body = self._fetch(server.url, method, path, headers, content)
            if status != 401 or not self._tokens:
                break
            self._tokens.discard(token)
        if is_transient(status):
            raise _Transient(f"answered HTTP {status}.")
        server.failed_at = -math.inf
        return self._parse(server.url, status, body)

    def _fetch(
        self, url: str, method: str, path: str, headers: dict[str, str], content: bytes | None
    ) -> tuple[int, bytes]:
        try:
            return fetch(
                method, url + path, headers, content, self._timeout, self._connections[url], MAX_RESPONSE_BYTES
            )
        except RequestFailed as failure:
            hint = ""
            if isinstance(failure.cause, ssl.SSLCertVerificationError):
                hint = " Check schema_registry_ca."
            elif isinstance(failure.cause, ssl.SSLError):
                hint = " Check the URL's scheme and schema_registry_certificate."
            raise _Transient(f"{failure.explanation}.{hint}") from None

    def _parse(self, url: str, status: int, body: bytes) -> Any:
        """Returns the JSON of a response. No error quotes the body, in which a proxy may repeat the credentials."""
        answer = None
        with suppress(ValueError, RecursionError):
            answer = msgspec.json.decode(body)
            if status == 200:
                return answer
        registry = f"the Schema Registry at {url}"
        if status == 401:
            hint = "Check schema_registry_user and schema_registry_password, or schema_registry_token."
            if self._tokens:
                hint = "Check schema_registry_oauth_scope, schema_registry_cluster and schema_registry_identity_pool."
            raise InfrastructureError(f"{registry} refused the request (HTTP 401). {hint}")
        if status == 403:
            hint = "Give these credentials the right to read schemas and subjects."
            raise Forbidden(f"{registry} refused the request (HTTP 403). {hint}")
        if status in (409, 422):
            raise (Incompatible if status == 409 else Unprocessable)(f"{registry} refused the request (HTTP {status}).")
        if 300 <= status < 400:
            raise InfrastructureError(
                f"{registry} answered with a redirect, which is not followed. Give the final URL."
            )
        message = f"{registry} answered HTTP {status}, and not as a registry does. Check the URL and any proxy."
        if status == 404:
            raise NotFound(message, answer.get("error_code") if isinstance(answer, dict) else None)
        raise InfrastructureError(message)


def _server(written: str, settings: SchemaRegistrySettings) -> _Server:
    url, user, password = split_credentials(re.split("[?#]", written)[0])
    user, password = settings.schema_registry_user or user, settings.schema_registry_password or password
    ways = {
        "a token": settings.schema_registry_token,
        "a user": user or password,
        "OAuth": settings.schema_registry_oauth_url,
    }
    if len(given := [way for way, value in ways.items() if value]) > 1:
        raise UsageError(Problem(None, f"the Schema Registry has both {given[0]} and {given[1]}", "Keep one of them."))
    if password and not user:
        raise UsageError(Problem(None, "the Schema Registry has a password and no user", "Set schema_registry_user."))
    headers = {
        "Accept": f"{_CONTENT_TYPE}, application/json",
        "target-sr-cluster": settings.schema_registry_cluster,
        "Confluent-Identity-Pool-Id": settings.schema_registry_identity_pool,
    }
    if settings.schema_registry_token:
        headers["Authorization"] = f"Bearer {settings.schema_registry_token}"
    elif user:
        headers["Authorization"] = basic_auth(user, password)
    return _Server(url.rstrip("/"), {name: value for name, value in headers.items() if value})


def _access_tokens(settings: SchemaRegistrySettings) -> AccessTokens | None:
    names = [f"schema_registry_oauth_{name}" for name in ("url", "client_id", "client_secret")]
    missing = [name for name in names if not getattr(settings, name)]
    if missing == names and not settings.schema_registry_oauth_scope:
        return None
    if missing:
        message = "the Schema Registry's OAuth settings are incomplete"
        raise UsageError(Problem(None, message, f"Set {' and '.join(missing)}."))
    # A registry with a private authority often has a public provider, so the provider may have either kind.
    tls = tls_context()
    if settings.schema_registry_ca:
        tls.load_verify_locations(settings.schema_registry_ca)
    return AccessTokens(settings, tls)


def _registry_tls(settings: SchemaRegistrySettings) -> ssl.SSLContext | None:
    ca, certificate = settings.schema_registry_ca, settings.schema_registry_certificate
    key = settings.schema_registry_key
    if key and not certificate:
        hint = "Set schema_registry_certificate."
        raise UsageError(Problem(None, "the Schema Registry has a client key and no certificate", hint))
    # Loading the system's authorities is slow, and plain HTTP does not need them.
    if not (ca or certificate or "https:" in (settings.schema_registry or "").lower()):
        return None
    try:
        context = tls_context(ca)
    except OSError as error:
        raise _unusable(ca, "schema_registry_ca", error, "Give a PEM file of certificates.") from None
    if certificate:
        try:
            # With no password at all, OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(certificate, key, settings.schema_registry_key_password or "")
        except OSError as error:
            hint = "Give PEM files that belong together, and schema_registry_key_password if the key is encrypted."
            raise _unusable(certificate, "the client certificate or its key", error, hint) from None
    return context


def _unusable(path: str | None, what: str, error: OSError, hint: str) -> UsageError:
    reason = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
    return UsageError(Problem(Place(path or ""), f"{what} cannot be used{reason}", hint))
