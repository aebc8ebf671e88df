"""Puts the web application together, and turns each error into a page or a JSON answer."""

import secrets
from importlib.metadata import version

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp

from validator.console.index import Index
from validator.console.repairs import Repairs
from validator.console.settings import ConsoleSettings
from validator.console.web import api, pages, repair_pages, sign_in
from validator.console.web.guard import Guard
from validator.console.web.limits import MAX_BODY_BYTES
from validator.console.web.rendering import ASSETS, page, problem_lines
from validator.errors import InfrastructureError, UsageError

_TITLES = {
    400: "That cannot be done",
    403: "You may not do this",
    404: "Not found",
    413: "That is too large",
    503: "Kafka or a registry is out of reach",
}


def create_app(console: ConsoleSettings, index: Index, repairs: Repairs) -> ASGIApp:
    app = FastAPI(
        title="Kafka Contract Validator",
        summary="The streams, their quarantined records, and what the console can do with them.",
        version=version("kafka-contract-validator"),
        # The description is served by a route that asks who is there.
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.index, app.state.repairs, app.state.sign_in = index, repairs, sign_in.SignIn(console)
    for module in (sign_in, pages, repair_pages, api):
        app.include_router(module.router)
    for probe in ("/healthz", "/readyz"):
        app.add_api_route(probe, _probe, include_in_schema=False)
    app.add_api_route("/static/{name}", _asset, include_in_schema=False)
    expected = (sign_in.NotSignedIn, HTTPException, RequestValidationError, UsageError, InfrastructureError)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _answer_error)

    is_https = console.url.startswith("https:")
    app.add_middleware(
        SessionMiddleware,
        secret_key=secrets.token_urlsafe(),
        # Browsers share a host's cookies among its ports, so two consoles on one machine need two names.
        session_cookie="__Host-validator" if is_https else f"validator-{console.port}",
        max_age=None,
        https_only=is_https,
    )
    return Guard(app, console)


async def _probe() -> Response:
    """The console is ready even while it indexes or Kafka is down, because its pages then say so."""
    return PlainTextResponse("ok\n")


async def _asset(name: str) -> Response:
    if (asset := ASSETS.get(name)) is None:
        raise HTTPException(404)
    # Pages link to an asset with the digest of its content, so that a browser can keep it.
    return Response(asset.content, media_type=asset.media_type, headers={"cache-control": "max-age=86400"})


def _answer_error(request: Request, error: Exception) -> Response:
    is_api, ways = request.url.path.startswith("/api/"), request.app.state.sign_in
    # FastAPI parses a JSON body before it asks who is there, so a stranger's request can fail with another error.
    if isinstance(error, sign_in.NotSignedIn) or (is_api and not (ways.has_token(request) or ways.session_of(request))):
        if not is_api:
            return sign_in.ask_to_sign_in(request)
        message = "Send the console's token in the header `Authorization: Bearer TOKEN`."
        return JSONResponse({"errors": [message]}, 401, {"www-authenticate": "Bearer"})
    status, lines = _explain(request, error)
    if is_api:
        return JSONResponse({"errors": lines}, status)
    return page(request, "error.html", status, title=_TITLES.get(status, "Something went wrong"), lines=lines)


def _explain(request: Request, error: Exception) -> tuple[int, list[str]]:
    match error:
        case HTTPException(status_code=413):
            return 413, [f"The console takes at most {MAX_BODY_BYTES // 2**20} MiB in a request."]
        case HTTPException():
            return error.status_code, [
                "There is no page at this address." if error.detail == "Not Found" else error.detail
            ]
        case RequestValidationError():
            return 400, [f"{'.'.join(map(str, it['loc']))}: {it['msg']}." for it in error.errors()]
        case UsageError():
            return 400, problem_lines(error)
        case InfrastructureError():
            structlog.get_logger().warning("request failed", reason=str(error))
            view = getattr(request.state, "view", None)
            reason = str(error) if view and view.user.sees_all_streams else "The console's log has the reason."
            return 503, [reason, "Nothing is lost. Try again in a moment."]
    # The text of an unexpected error is not shown, because it could quote a payload or a secret.
    return 500, [f"Unexpected {type(error).__name__}. With --log-level debug, the console's log shows where."]
