"""Starts and stops the console: its port, its index, its notices and its web server."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from validator.commands.terminal import require_extra
from validator.console.index import open_index
from validator.console.notices import sending_notices
from validator.console.repairs import Repairs
from validator.console.settings import ConsoleSettings
from validator.errors import Place, Problem, UsageError
from validator.settings.model import Settings
from validator.telemetry.logs import json_logs

_STOP_SECONDS = 5


def require_console() -> None:
    for module in ("fastapi", "uvicorn", "authlib", "httpx2", "itsdangerous"):
        require_extra("console", module, "the console")


@contextmanager
def serving_console(
    settings: Settings, console: ConsoleSettings, *, index_path: Path | None = None, check_cluster: bool = True
) -> Iterator[str]:
    """Serves the console from another thread, and gives the link to open. Only a random token is put in the link."""
    require_console()
    import uvicorn

    from validator.console.web.app import create_app
    from validator.console.web.links import notice_link

    with ExitStack() as stack:
        listener = stack.enter_context(_listen(console.host, console.port))
        port = listener.getsockname()[1]
        random_token = "" if console.token or console.oidc_issuer else secrets.token_urlsafe(24)
        url, is_local = console.url or _local_url(console.host, port), not console.url
        console = replace(console, port=port, url=url, token=console.token or random_token)

        stack.enter_context(json_logs(settings.log_level, settings.secrets() | console.secrets()))
        index = stack.enter_context(open_index(settings, path=index_path, check_cluster=check_cluster))
        stack.enter_context(sending_notices(index, console.notify, partial(notice_link, url), is_local=is_local))
        config = uvicorn.Config(
            create_app(console, index, stack.enter_context(Repairs(index))),
            log_config=None,
            log_level="warning",
            # A request's address can hold the token, or a filter with a record's key.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        config.load()
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        try:
            yield f"{url}/?token={random_token}" if random_token else f"{url}/"
        finally:
            server.should_exit = True
            thread.join(2 * _STOP_SECONDS)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        message = f"cannot listen on port {port} of {host} ({(error.strerror or '').partition(' (')[0]})"
        raise UsageError(Problem(Place("--port"), message, "Give another port, or 0 for a free one.")) from None
    # Connections inherit this. Without it, each page's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
