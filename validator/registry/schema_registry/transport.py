"""Sends GET requests to a Schema Registry, with its credentials, TLS settings, retries and size limit."""

import re
import ssl
import time
from typing import Any

import msgspec

from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.http_client import RequestFailed, basic_auth, is_transient, request, split_credentials
from validator.settings.model import SchemaRegistrySettings

MAX_RESPONSE_BYTES = 8 * 2**20
_PAUSES_SECONDS = (0.0, 0.1, 0.4)
_ACCEPT = "application/vnd.schemaregistry.v1+json, application/json"
_HINTS = {
    401: "Check schema_registry_user and schema_registry_password, or schema_registry_token.",
    403: "Give these credentials the right to read schemas and subjects.",
}


class NotFound(InfrastructureError):
    """A 404. `error_code` tells the registry's own "no such schema" from a wrong URL or a proxy's answer."""

    def __init__(self, message: str, error_code: object) -> None:
        super().__init__(message)
        self.error_code = error_code


class Forbidden(InfrastructureError):
    """A 403: the registry accepts the credentials, but does not allow them this request."""


class _Transient(Exception):
    """A failure after which a retry, or another server, may succeed."""


def registry_error(url: str, what: str) -> InfrastructureError:
    return InfrastructureError(f"the Schema Registry at {url} {what}")


class Transport:
    def __init__(self, settings: SchemaRegistrySettings) -> None:
        # Each server's URL, without credentials so that it can be shown, and its request headers.
        self._servers = [_server(url, settings) for url in (settings.schema_registry or "").split(",")]
        self._timeout = settings.schema_registry_timeout.total_seconds()
        self._tls = _tls_context(settings)

    @property
    def url(self) -> str:
        return self._servers[0][0]

    def get(self, path: str) -> Any:
        """Asks each server in turn, for up to three rounds. No round starts once the timeout has passed."""
        deadline = time.monotonic() + self._timeout
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            servers = self._servers
            for index, (url, headers) in enumerate(servers):
                try:
                    answer = self._get_once(url, path, headers)
                except _Transient as failure:
                    error = registry_error(url, str(failure))
                else:
                    self._servers = servers[index:] + servers[:index]
                    return answer
            if time.monotonic() >= deadline:
                break
        raise error

    def _get_once(self, url: str, path: str, headers: dict[str, str]) -> Any:
        deadline, body = time.monotonic() + self._timeout, bytearray()
        try:
            with request(url + path, headers, self._timeout, tls=self._tls) as response:
                while piece := response.read1(2**16):
                    body += piece
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise registry_error(url, f"sent an answer of more than {MAX_RESPONSE_BYTES:,} bytes.")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                if response.length_remaining:
                    raise ConnectionError
        except RequestFailed as failure:
            raise _Transient(self._explain(failure.cause)) from None
        return _parse(url, response.status, body)

    def _explain(self, cause: BaseException) -> str:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"has a certificate that is not trusted ({cause.verify_message}). Check schema_registry_ca."
        if isinstance(cause, ssl.SSLError):
            return f"broke off TLS ({cause.reason}). Check the URL's scheme and schema_registry_certificate."
        if isinstance(cause, TimeoutError):
            return f"did not answer within {self._timeout:g}s."
        return f"cannot be reached ({getattr(cause, 'strerror', None) or 'no complete HTTP answer'})."


def _parse(url: str, status: int, body: bytearray) -> Any:
    """Returns the JSON of a response. No error quotes the body, in which a proxy may repeat the credentials."""
    if is_transient(status):
        raise _Transient(f"answered HTTP {status}.")
    if status in _HINTS:
        refusal = registry_error(url, f"refused the request (HTTP {status}). {_HINTS[status]}")
        raise Forbidden(str(refusal)) if status == 403 else refusal
    if 300 <= status < 400:
        raise registry_error(url, "answered with a redirect, which is not followed. Give the final URL.")
    try:
        answer = msgspec.json.decode(body, type=dict[str, Any] | list[Any] | None)
        if status == 200:
            return answer
    except (msgspec.DecodeError, ValueError, RecursionError):
        answer = None
    error = registry_error(url, f"answered HTTP {status}, and not as a registry does. Check the URL and any proxy.")
    raise (
        NotFound(str(error), answer.get("error_code") if isinstance(answer, dict) else None) if status == 404 else error
    )


def _server(written: str, settings: SchemaRegistrySettings) -> tuple[str, dict[str, str]]:
    url, user, password = split_credentials(re.split("[?#]", written)[0])
    user, password = settings.schema_registry_user or user, settings.schema_registry_password or password
    headers = {"Accept": _ACCEPT}
    if settings.schema_registry_token and (user or password):
        raise UsageError(Problem(None, "the Schema Registry has both a token and a user", "Keep one of them."))
    if password and not user:
        raise UsageError(Problem(None, "the Schema Registry has a password and no user", "Set schema_registry_user."))
    if settings.schema_registry_token:
        headers["Authorization"] = f"Bearer {settings.schema_registry_token}"
    elif user:
        headers["Authorization"] = basic_auth(user, password)
    return url.rstrip("/"), headers


def _tls_context(settings: SchemaRegistrySettings) -> ssl.SSLContext:
    ca, certificate = settings.schema_registry_ca, settings.schema_registry_certificate
    key = settings.schema_registry_key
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
