"""Sends HTTP requests with urllib3, for the Schema Registry client, Slack and webhooks."""

import math
import ssl
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from urllib3 import BaseHTTPResponse, PoolManager, ProxyManager
from urllib3.exceptions import HTTPError

_IDLE_SECONDS = 2.0
_KEPT_CONNECTIONS = 16


class RequestFailed(Exception):
    """No complete response arrived. `cause` is for choosing a message: its own text may quote a secret URL."""

    def __init__(self, cause: BaseException) -> None:
        # urllib3 wraps the error of the socket or of TLS, which is the one that says what happened.
        while isinstance(cause, HTTPError) and (inner := cause.__cause__ or cause.__context__):
            cause = inner
        self.cause = cause

    @property
    def explanation(self) -> str:
        """What the server did, as the rest of a sentence that starts with its name."""
        cause = self.cause
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"has a certificate that is not trusted ({cause.verify_message})"
        if isinstance(cause, ssl.SSLError):
            return f"broke off TLS ({cause.reason})"
        if isinstance(cause, _PastLimit):
            return str(cause)
        return f"cannot be reached ({getattr(cause, 'strerror', None) or 'no complete HTTP answer'})"


class _PastLimit(Exception):
    """The response took too long or was too large."""


class Connections:
    """Keeps the connections to one server open between requests that follow each other. Threads may share it."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        self._url, self._tls = url, tls
        self._pool: PoolManager | None = None
        self._used_at = -math.inf

    def pool(self) -> PoolManager:
        # A firewall can drop an idle connection without a word, and a request on it would then wait for its timeout.
        if self._pool is None or time.monotonic() > self._used_at + _IDLE_SECONDS:
            self._pool = _connections(self._url, self._tls)
        self._used_at = time.monotonic()
        return self._pool


def tls_context(ca_file: str | None = None) -> ssl.SSLContext:
    """Trusts the authorities in `ca_file`, or else the system's, in the same way on every version of Python."""
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 began to demand extensions that `openssl req -new -x509` leaves out, and that Java and librdkafka do
    # without. The chain, the dates and the host name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # It also began to accept an intermediate authority as the one to trust.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def fetch(
    method: str,
    url: str,
    headers: dict[str, str],
    body: bytes | None,
    timeout: float,
    connections: Connections,
    max_bytes: int,
) -> tuple[int, bytes]:
    """Sends one request, and returns the status and the whole body of the response."""
    deadline, content = time.monotonic() + timeout, bytearray()
    try:
        with request(url, headers, timeout, method=method, body=body, connections=connections) as response:
            while piece := response.read1(2**16):
                content += piece
                if len(content) > max_bytes:
                    raise RequestFailed(_PastLimit(f"sent an answer of more than {max_bytes:,} bytes"))
                if time.monotonic() > deadline:
                    raise TimeoutError
            if response.length_remaining:
                raise ConnectionError
    except RequestFailed as failure:
        if isinstance(failure.cause, TimeoutError):
            raise RequestFailed(_PastLimit(f"did not answer within {timeout:g}s")) from None
        raise
    return response.status, bytes(content)


@contextmanager
def request(
    url: str,
    headers: dict[str, str],
    timeout: float,
    *,
    method: str | None = None,
    body: bytes | None = None,
    connections: Connections | None = None,
) -> Iterator[BaseHTTPResponse]:
    """Sends one request, by default a GET, or a POST if there is a body. The caller reads the response.

    Redirects are not followed, because that would take the credentials or the client certificate elsewhere.
    """
    try:
        tls = tls_context() if connections is None and url.lower().startswith("https") else None
        with nullcontext(connections.pool()) if connections else _connections(url, tls) as pool:
            response = pool.request(
                method or ("GET" if body is None else "POST"),
                url,
                headers=headers,
                body=body,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
                decode_content=False,
                enforce_content_length=False,
            )
            with closing(response):
                yield response
    except (HTTPError, OSError, UnicodeError) as error:
        raise RequestFailed(error) from None


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def split_credentials(url: str) -> tuple[str, str, str]:
    """Returns the URL without its user and password, the user, and the password."""
    parts = urlsplit(url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return address, unquote(parts.username or ""), unquote(parts.password or "")


def basic_auth(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def _connections(url: str, tls: ssl.SSLContext | None) -> PoolManager:
    """Applies HTTP_PROXY, HTTPS_PROXY and NO_PROXY, which urllib3 does not read."""
    target = urlsplit(url)
    proxy = getproxies().get(target.scheme)
    if not proxy or proxy_bypass(target.netloc):
        return PoolManager(ssl_context=tls, maxsize=_KEPT_CONNECTIONS)
    scheme, _, rest = proxy.rpartition("://")
    credentials, _, host = rest.rpartition("@")
    user, _, password = map(unquote, credentials.partition(":"))
    headers = {"Proxy-Authorization": basic_auth(user, password)} if user else {}
    # As in Python's own urllib, a tunnel is requested in plain HTTP, whatever scheme HTTPS_PROXY is written with.
    scheme = "http" if target.scheme == "https" or not scheme else scheme
    return ProxyManager(f"{scheme}://{host}", proxy_headers=headers, ssl_context=tls, maxsize=_KEPT_CONNECTIONS)
