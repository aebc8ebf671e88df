"""GET requests to a Schema Registry: credentials, TLS, retries and limits."""

import ssl
import time
from base64 import b64encode
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

import msgspec

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.settings.model import SchemaRegistrySettings

MAX_RESPONSE_BYTES = 8 * 2**20
_PAUSES_SECONDS = (0.0, 0.1, 0.4)
_ACCEPT = "application/vnd.schemaregistry.v1+json, application/json"
_REMEDIES = {
    401: "Check schema_registry_user and schema_registry_password, or schema_registry_token.",
    403: "Give these credentials the right to read schemas and subjects.",
}


class NotFound(InfrastructureError):
    """A 404. Only some values of `error_code` are a registry's own word."""

    def __init__(self, message: str, error_code: object) -> None:
        super().__init__(message)
        self.error_code = error_code


class _Transient(Exception):
    """Another try, or another server, may do better."""


@dataclass(frozen=True)
class _Server:
    # Without credentials, so it can be shown.
    url: str
    headers: dict[str, str] = field(repr=False)

    def says(self, what: str) -> str:
        return f"the Schema Registry at {self.url} {what}"


class Transport:
    def __init__(self, settings: SchemaRegistrySettings) -> None:
        self._servers = [_server(url, settings) for url in (settings.schema_registry or "").split(",")]
        self._timeout = settings.schema_registry_timeout.total_seconds()
        # No handler for redirects: following one would take the credentials, or the client certificate, elsewhere.
        self._opener = OpenerDirector()
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler(context=_tls_context(settings))):
            self._opener.add_handler(handler)

    @property
    def url(self) -> str:
        return self._servers[0].url

    def get(self, path: str) -> dict[str, Any]:
        """Raises `NotFound` or another `InfrastructureError`. No round of retries starts after one timeout's time."""
        deadline = time.monotonic() + self._timeout
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            servers = self._servers
            for index, server in enumerate(servers):
                try:
                    answer = self._ask(server, path)
                except _Transient as failure:
                    reason = str(failure)
                else:
                    self._servers = servers[index:] + servers[:index]
                    return answer
            if time.monotonic() >= deadline:
                break
        raise InfrastructureError(reason)

    def _ask(self, server: _Server, path: str) -> dict[str, Any]:
        deadline = time.monotonic() + self._timeout
        try:
            with self._opener.open(Request(server.url + path, headers=server.headers), timeout=self._timeout) as reply:
                return _answer(server, reply.status, _body(server, reply, deadline))
        except (OSError, HTTPException, UnicodeError) as error:
            raise _Transient(server.says(self._failure(error))) from None

    def _failure(self, error: BaseException) -> str:
        cause = reason if isinstance(reason := getattr(error, "reason", None), OSError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"has a certificate that is not trusted ({cause.verify_message}). Check schema_registry_ca."
        if isinstance(cause, ssl.SSLError):
            return f"broke off TLS ({cause.reason}). Check the URL's scheme and schema_registry_certificate."
        if isinstance(cause, TimeoutError):
            return f"did not answer within {self._timeout:g}s."
        return f"cannot be reached ({getattr(cause, 'strerror', None) or 'no complete HTTP answer'})."


def _body(server: _Server, reply: HTTPResponse, deadline: float) -> bytes:
    body = bytearray()
    while piece := reply.read1(2**16):
        body += piece
        if len(body) > MAX_RESPONSE_BYTES:
            raise InfrastructureError(server.says(f"sent an answer of more than {MAX_RESPONSE_BYTES:,} bytes."))
        if time.monotonic() > deadline:
            raise TimeoutError
    if reply.length:
        raise HTTPException
    return bytes(body)


def _answer(server: _Server, status: int, body: bytes) -> dict[str, Any]:
    """No message quotes the body, in which a proxy may repeat the request's credentials."""
    if status in (408, 429) or status >= 500:
        raise _Transient(server.says(f"answered HTTP {status}."))
    if status in _REMEDIES:
        raise InfrastructureError(server.says(f"refused the request (HTTP {status}). {_REMEDIES[status]}"))
    if 300 <= status < 400:
        raise InfrastructureError(server.says("answered with a redirect, which is not followed. Give the final URL."))
    try:
        answer = msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        answer = None
    if answer is not None and status == 200:
        return answer
    message = server.says(f"answered HTTP {status}, and not as a registry does. Check the URL and any proxy.")
    if status == 404:
        raise NotFound(message, (answer or {}).get("error_code"))
    raise InfrastructureError(message)


def _server(url: str, settings: SchemaRegistrySettings) -> _Server:
    parts = urlsplit(url)
    user = settings.schema_registry_user or unquote(parts.username or "")
    password = settings.schema_registry_password or unquote(parts.password or "")
    headers = {"Accept": _ACCEPT}
    if settings.schema_registry_token and (user or password):
        raise UsageError(Problem(None, "the Schema Registry has both a token and a user", "Keep one of them."))
    if password and not user:
        raise UsageError(Problem(None, "the Schema Registry has a password and no user", "Set schema_registry_user."))
    if settings.schema_registry_token:
        headers["Authorization"] = f"Bearer {settings.schema_registry_token}"
    elif user:
        headers["Authorization"] = f"Basic {b64encode(f'{user}:{password}'.encode(errors='surrogateescape')).decode()}"
    return _Server(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", headers)


def _tls_context(settings: SchemaRegistrySettings) -> ssl.SSLContext:
    ca, certificate, key = (
        settings.schema_registry_ca,
        settings.schema_registry_certificate,
        settings.schema_registry_key,
    )
    if key and not certificate:
        hint = "Set schema_registry_certificate."
        raise UsageError(Problem(None, "the Schema Registry has a client key and no certificate", hint))
    try:
        context = ssl.create_default_context(cafile=ca)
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
