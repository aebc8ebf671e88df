"""Checks each request's host and origin, and gives each response the headers that limit what a page can do."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from validator.console.settings import ConsoleSettings

SAFE_METHODS = ("GET", "HEAD")
_PROBES = ("/healthz", "/readyz")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_UNKNOWN_HOST = "The console does not answer to this host name. Add it to `url` or `hosts` under `console`.\n"


class Guard:
    def __init__(self, app: ASGIApp, console: ConsoleSettings) -> None:
        self._app = app
        self._url = console.url
        self._hosts = {"localhost", urlsplit(console.url).hostname, *console.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    own.setdefault(name, value)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        if scope["path"] not in _PROBES and not self._is_known(headers.get("host", "")):
            app = PlainTextResponse(_UNKNOWN_HOST, 400)
        elif scope["method"] not in SAFE_METHODS and not self._is_from_here(headers):
            app = PlainTextResponse("A page of another site sent this request.\n", 403)
        await app(scope, receive, send_with_headers)

    def _is_known(self, host: str) -> bool:
        """Guards against DNS rebinding. That needs a name, so any IP address is accepted."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ip_address(name))
        except ValueError:
            return False

    def _is_from_here(self, headers: Headers) -> bool:
        """Browsers name the page's origin with each POST. Other clients send none."""
        origin = headers.get("origin")
        return origin in (None, self._url) or origin in (f"{it}://{headers.get('host')}" for it in ("http", "https"))
