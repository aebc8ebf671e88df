"""The pages that show things: overview, stream, cause, contract and history."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from validator.console.index import CauseRow, StreamRow
from validator.console.web import contracts
from validator.console.web.forms import REVEALING_FILTERS, filters_of, page_number, states_of
from validator.console.web.links import cause_path, stream_path, with_query
from validator.console.web.rendering import page, problem_lines
from validator.console.web.sign_in import Form, View
from validator.errors import UsageError
from validator.quarantine import Criteria, Filters

router = APIRouter(include_in_schema=False)

_ROWS = 50
_RECORDS = 20


@router.get("/")
def overview(request: Request, view: View, form: Form) -> Response:
    if "token" in form:
        # The user is signed in already, and the token should not stay in the address bar.
        return RedirectResponse("/", 303)
    search, owner = form.get("q", ""), form.get("owner", "")
    found = matching_streams(view.streams, search, owner)
    number, pages = page_number(form, len(found), _ROWS)
    return page(
        request,
        "overview.html",
        found=found,
        rows=found[(number - 1) * _ROWS : number * _ROWS],
        owners=sorted({team for row in view.streams for team in row.owners}, key=str.casefold),
        query={"q": search, "owner": owner},
        number=number,
        pages=pages,
    )


def matching_streams(streams: list[StreamRow], search: str, owner: str) -> list[StreamRow]:
    """Keeps the streams of the owner that have each word of the search in a name, topic, contract or owner."""

    def text_of(row: StreamRow) -> str:
        topics = (row.settings.source, row.settings.valid or "")
        return " ".join((row.name, *topics, *row.owners, *(it.name for it in row.contracts))).casefold()

    words = set(search.casefold().split())
    return [row for row in streams if (not owner or owner in row.owners) and all(it in text_of(row) for it in words)]


@router.get("/streams/{name}")
def stream_page(request: Request, view: View, form: Form, name: str) -> Response:
    stream, filters, errors = view.stream(name), filters_of(form, "since", "until"), []
    try:
        criteria = view.criteria(stream, filters)
    except UsageError as error:
        criteria, errors = Criteria(), problem_lines(error)
    causes = view.causes(stream, criteria)
    failures = [row for row in causes if not row.is_held]
    number, pages = page_number(form, len(failures), _ROWS)
    return page(
        request,
        "stream.html",
        400 if errors else 200,
        stream=stream,
        query=filters.given,
        errors=errors,
        activity=view.activity(stream, criteria),
        causes=failures[(number - 1) * _ROWS : number * _ROWS],
        in_force=[(contract.name, str(contract.number)) for contract in stream.contracts],
        cause_count=len(failures),
        held=[row for row in causes if row.is_held],
        number=number,
        pages=pages,
    )


@router.api_route("/streams/{name}/causes/{cause_id}", methods=["GET", "POST"])
def cause_page(request: Request, view: View, form: Form, name: str, cause_id: str) -> Response:
    stream = view.stream(name)
    return _records(request, view, form, stream, view.cause(stream, cause_id))


@router.api_route("/streams/{name}/records", methods=["GET", "POST"])
def records_page(request: Request, view: View, form: Form, name: str) -> Response:
    return _records(request, view, form, view.stream(name), None)


def _records(request: Request, view: View, form: Form, stream: StreamRow, cause: CauseRow | None) -> Response:
    here = cause_path(stream.name, cause.id) if cause else f"{stream_path(stream.name)}/records"
    given, state, after = filters_of(form).given, form.get("state", ""), form.get("after") or None
    unmask = form.get("unmask") == "on"
    is_private = unmask or bool(REVEALING_FILTERS & given.keys())
    if request.method == "POST" and not is_private:
        return RedirectResponse(with_query(here, given, state=state != "open" and state, after=after) + "#records", 303)
    filters = Filters(given | {"cause": [cause.id]} if cause else given)
    records, activity, errors = None, None, []
    try:
        records = view.records(stream, filters, states_of(state), after, _RECORDS, unmask=unmask)
        activity = cause and view.activity(stream, view.criteria(stream, filters), cause.id)
    except UsageError as error:
        errors = problem_lines(error)
    return page(
        request,
        "records.html",
        400 if errors else 200,
        stream=stream,
        cause=cause,
        expected=cause and contracts.expectation_of(view, stream, cause),
        activity=activity,
        here=here,
        given=given,
        state=state or "open",
        after=after,
        unmask=unmask,
        is_private=is_private,
        records=records,
        errors=errors,
    )


@router.api_route("/streams/{name}/contract", methods=["GET", "POST"])
def contract_page(request: Request, view: View, form: Form, name: str) -> Response:
    stream = view.stream(name)
    history = contracts.history_of(view, stream, form.get("contract"))
    event = form.get("event", "") if request.method == "POST" else ""
    checked, verdict = contracts.verdict_for(history, form.get("version"), event) if event.strip() else (None, None)
    return page(
        request,
        "contract_page.html",
        stream=stream,
        names=list(view.contracts(stream)),
        entry=contracts.entry_of(view, history),
        versions=[contract.version for contract in reversed(history.active)],
        event=event,
        checked=checked,
        verdict=verdict,
    )


@router.get("/history")
def history_page(request: Request, view: View, form: Form) -> Response:
    return _history(request, view, form, None)


@router.get("/streams/{name}/history")
def stream_history_page(request: Request, view: View, form: Form, name: str) -> Response:
    return _history(request, view, form, view.stream(name))


def _history(request: Request, view: View, form: Form, stream: StreamRow | None) -> Response:
    action, search = form.get("action", ""), form.get("q", "")
    entries = [
        it
        for it in view.history(stream)
        if action in ("", it.action)
        and search.strip().casefold() in " ".join((it.stream, it.user, it.principal, it.by, it.reason)).casefold()
    ]
    number, pages = page_number(form, len(entries), _ROWS)
    return page(
        request,
        "audit_trail.html",
        stream=stream,
        entries=entries[(number - 1) * _ROWS : number * _ROWS],
        query={"q": search, "action": action},
        number=number,
        pages=pages,
    )
