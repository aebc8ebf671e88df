"""Finds out who sent a request, and signs users in and out: with the token, or through OpenID Connect."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

import httpx2
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from validator.console.access import TOKEN_USER, User, grants_of
from validator.console.settings import ConsoleSettings
from validator.console.web.guard import SAFE_METHODS
from validator.console.web.links import with_query
from validator.console.web.rendering import page
from validator.console.web.sessions import Session, Sessions
from validator.console.web.view import UserView

router = APIRouter(include_in_schema=False)

_PROVIDER_TIMEOUT_SECONDS = 15
# The last two are what Authlib raises if the provider's answer is not the document that it expects.
_PROVIDER_ERRORS = (AuthlibBaseError, httpx2.HTTPError, ValueError, RuntimeError)
_WRONG_TOKEN = "That is not this console's token. A random token changes with each start."


class NotSignedIn(Exception):
    pass


class SignIn:
    """The ways to sign in that the settings give, and the sessions that came of them."""

    def __init__(self, console: ConsoleSettings) -> None:
        self.console = console
        self.sessions = Sessions(console.session_lifetime)
        self.provider: Any = None
        if console.oidc_issuer:
            self.provider = OAuth().register(
                "provider",
                client_id=console.oidc_client_id,
                client_secret=console.oidc_client_secret or None,
                server_metadata_url=f"{console.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
                client_kwargs={
                    "scope": console.oidc_scopes,
                    "code_challenge_method": "S256",
                    "timeout": _PROVIDER_TIMEOUT_SECONDS,
                },
            )

    def is_token(self, text: str) -> bool:
        return _is_same(text, self.console.token)

    def has_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(token.strip())

    def session_of(self, request: Request) -> Session | None:
        return self.sessions.find(request.session.get("id", ""))

    def start(self, request: Request, user: User, target: str) -> Response:
        self.end(request)
        request.session["id"] = self.sessions.start(user).id
        structlog.get_logger().info("signed in", user=user.name, groups=[grant.group for grant in user.grants])
        return RedirectResponse(_own_page(target), 303)

    def end(self, request: Request) -> None:
        self.sessions.end(request.session.get("id", ""))
        request.session.clear()


async def form_of(request: Request) -> QueryParams:
    """Returns the fields of a page's form, which is sent in the address or in the body."""
    if request.method in SAFE_METHODS:
        return request.query_params
    is_form = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    return QueryParams(await request.body() if is_form else b"")


Form = Annotated[QueryParams, Depends(form_of)]


async def view_of(request: Request, form: Form) -> UserView:
    """Returns what the request's user may see and do. Every page and API route depends on this."""
    state = request.app.state
    sign_in: SignIn = state.sign_in
    if sign_in.has_token(request):
        user, is_deliberate = TOKEN_USER, True
    elif session := sign_in.session_of(request):
        changes = request.method not in SAFE_METHODS
        sent = request.headers.get("x-csrf-token") or (form.get("csrf", "") if changes else "")
        user, is_deliberate = session.user, _is_same(sent, session.csrf)
        request.state.csrf = session.csrf
        if changes and not is_deliberate:
            raise HTTPException(403, "This form belongs to an earlier session. Load its page again.")
    else:
        raise NotSignedIn
    view = request.state.view = UserView(user, state.index, state.repairs, is_deliberate=is_deliberate)
    return view


View = Annotated[UserView, Depends(view_of)]


def ask_to_sign_in(request: Request) -> Response:
    """Answers a request for a page that has no session. The link that the console prints starts one."""
    sign_in: SignIn = request.app.state.sign_in
    token, address = request.query_params.get("token"), request.url.remove_query_params("token")
    here = address.path + (address.query and f"?{address.query}")
    if token is not None and sign_in.is_token(token):
        return sign_in.start(request, TOKEN_USER, here)
    target = here if request.method in SAFE_METHODS else "/"
    return _sign_in_page(request, target, error=_WRONG_TOKEN if token else "")


@router.post("/login")
async def with_token(request: Request, form: Form) -> Response:
    sign_in: SignIn = request.app.state.sign_in
    if sign_in.is_token(form.get("token", "").strip()):
        return sign_in.start(request, TOKEN_USER, form.get("next", "/"))
    return _sign_in_page(request, form.get("next", "/"), error=_WRONG_TOKEN)


@router.get("/login")
async def to_provider(request: Request, form: Form) -> Response:
    sign_in: SignIn = request.app.state.sign_in
    target = _own_page(form.get("next", "/"))
    if sign_in.provider is None:
        return _sign_in_page(request, target)
    request.session["next"] = target
    try:
        redirect: Response = await sign_in.provider.authorize_redirect(request, f"{sign_in.console.url}/login/callback")
    except _PROVIDER_ERRORS as error:
        return _provider_failed(request, error)
    return redirect


@router.get("/login/callback")
async def from_provider(request: Request) -> Response:
    sign_in: SignIn = request.app.state.sign_in
    provider, claim = sign_in.provider, sign_in.console.oidc_groups_claim
    if provider is None:
        raise HTTPException(404)
    try:
        token = await provider.authorize_access_token(request)
        if not (claims := token.get("userinfo")) or "id_token" not in token:
            raise ValueError("no ID token")
        # Some providers name the groups only at their UserInfo endpoint.
        if _claim(claims, claim) is None and "userinfo_endpoint" in provider.server_metadata:
            with suppress(*_PROVIDER_ERRORS):
                more = await provider.userinfo(token=token)
                # OpenID Connect forbids using an answer that is about another user than the ID token.
                if more.get("sub") == claims["sub"]:
                    claims = {**more, **claims}
    except _PROVIDER_ERRORS as error:
        return _provider_failed(request, error)
    return sign_in.start(request, user_from(claims, sign_in.console), request.session.get("next", "/"))


@router.post("/logout")
async def sign_out(request: Request, _: View) -> Response:
    sign_in: SignIn = request.app.state.sign_in
    sign_in.end(request)
    endpoint = sign_in.provider and sign_in.provider.server_metadata.get("end_session_endpoint")
    client = f"{'&' if '?' in (endpoint or '') else '?'}{QueryParams(client_id=sign_in.console.oidc_client_id)}"
    return _sign_in_page(request, "/", status=200, signed_out=True, provider_logout=endpoint and endpoint + client)


def user_from(claims: Mapping[str, Any], console: ConsoleSettings) -> User:
    """Builds the user of an ID token. Users can often choose their own name, so the trail also gets the subject."""
    subject, groups = str(claims["sub"]), _claim(claims, console.oidc_groups_claim)
    label = str(claims.get("email") or claims.get("preferred_username") or subject)
    groups = [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]
    return User(f"{label} ({subject})", label, grants_of(groups, console.grants))


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """Finds a claim by its name, or by a dotted path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    first, _, rest = name.partition(".")
    return _claim(claims[first], rest) if isinstance(claims.get(first), Mapping) else None


def _provider_failed(request: Request, error: Exception) -> Response:
    code = getattr(error, "error", None) or type(error).__name__
    structlog.get_logger().warning("sign-in failed", reason=str(code)[:100])
    if isinstance(error, AuthlibBaseError):
        text, status = "The sign-in was refused, or took too long. Try again; the console's log has the reason.", 401
    else:
        text, status = "The login provider did not answer as expected. Try again, or check `oidc_issuer`.", 502
    return _sign_in_page(request, request.session.get("next", "/"), status=status, error=text)


def _sign_in_page(request: Request, target: str, status: int = 401, **shown: object) -> Response:
    request.state.view = None
    provider = with_query("/login", next=target) if request.app.state.sign_in.provider else None
    defaults = {"error": "", "signed_out": False, "provider_logout": None}
    return page(request, "sign_in.html", status, target=target, provider=provider, **(defaults | shown))


def _own_page(target: str) -> str:
    """Keeps a redirect on this site. Browsers read `//host` and `/\\host` as another one."""
    return target if re.fullmatch(r"/(?![/\\])[ -~]{0,1500}", target) else "/"


def _is_same(given: str, secret: str) -> bool:
    return bool(secret) and secrets.compare_digest(given.encode(errors="replace"), secret.encode())
