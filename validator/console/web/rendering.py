"""Renders the pages. They build on the catalogue's styles and templates, and pass every value through its escaping."""

import hashlib
import time
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader

from validator.console.access import Right
from validator.console.web import charts, events, links
from validator.contract.timestamps import LAST_SECOND
from validator.errors import UsageError
from validator.export import CATALOGUE_PACKAGE, template_environment
from validator.quarantine import duration_text, readable

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Asset(NamedTuple):
    content: bytes
    media_type: str
    address: str


def _asset(package: str, folder: str, name: str) -> tuple[str, Asset]:
    content = files(package).joinpath(folder, name).read_bytes()
    address = f"/static/{name}?v={hashlib.sha256(content).hexdigest()[:8]}"
    return name, Asset(content, _MEDIA_TYPES[PurePath(name).suffix], address)


ASSETS = dict(
    [
        *(_asset(CATALOGUE_PACKAGE, "assets", name) for name in ("catalogue.css", "icon.svg")),
        *(_asset(__package__, "static", name) for name in ("console.css", "console.js")),
    ]
)


def page(request: Request, template: str, status: int = 200, /, **shown: object) -> Response:
    view, csrf = getattr(request.state, "view", None), getattr(request.state, "csrf", "")
    common = {"view": view, "status": view and view.status(), "csrf": csrf, "path": request.url.path}
    return HTMLResponse(_ENVIRONMENT.get_template(template).render(common | shown), status)


def problem_lines(error: UsageError) -> list[str]:
    """Words the problems for a form, whose fields have the flags' names without the dashes."""
    return [str(problem).removeprefix("--") for problem in error.problems]


def _moment(epoch_ms: int, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    """Formats a time in UTC. It is clamped, because a producer can send any number."""
    return datetime.fromtimestamp(min(max(epoch_ms // 1000, 0), LAST_SECOND), UTC).strftime(layout)


def _age(epoch_ms: int) -> str:
    text = duration_text(time.time_ns() // 10**6 - epoch_ms)
    return text.split()[0] if text.endswith(("s", " 0m", " 0h")) else text


_ENVIRONMENT = template_environment(ChoiceLoader([PackageLoader(__package__), PackageLoader(CATALOGUE_PACKAGE)]))
_ENVIRONMENT.filters.update(age=_age, moment=_moment, number="{:,}".format, readable=readable)
_ENVIRONMENT.globals.update(
    assets=ASSETS,
    Right=Right,
    charts=charts,
    events=events,
    stream_path=links.stream_path,
    cause_path=links.cause_path,
    with_query=links.with_query,
)
