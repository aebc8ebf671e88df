"""The JSON API. Where a command has a JSON report, the API gives the same one."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from validator.console.access import Right
from validator.console.index import CauseRow, StreamRow
from validator.console.repairs import Task
from validator.console.web import contracts
from validator.console.web.forms import states_of
from validator.console.web.pages import matching_streams
from validator.console.web.sign_in import View, view_of
from validator.contract.timestamps import time_text
from validator.export import catalogue_json
from validator.quarantine import Filters, ReplayOptions, json_text


class Errors(BaseModel):
    errors: list[str]


router = APIRouter(
    prefix="/api",
    # The first of these only puts the token into the description.
    dependencies=[Depends(HTTPBearer(auto_error=False, description="The console's token.")), Depends(view_of)],
    responses={"4XX": {"model": Errors}, 503: {"model": Errors}},
    generate_unique_id_function=lambda route: route.name,
)


class _Input(BaseModel):
    # A misspelled filter must not choose all records.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class TimeRange(_Input):
    since: str | None = None
    """From this time: 2026-03-01T09:00:00Z, or 2h for two hours ago."""
    until: str | None = None
    """Before this time."""

    def filters(self) -> Filters:
        names = RecordFilters.model_fields
        return Filters({name: value for name, value in self if name in names and value not in (None, [], False)})


class CauseFilters(TimeRange):
    cause: list[str] = []
    code: list[str] = []
    rule: list[str] = []
    producer: list[str] = []


class RecordFilters(CauseFilters):
    """The filters of `validator quarantine`. `field`, `key` and `where` need the right to unmask."""

    position: list[str] = []
    field: list[str] = []
    key: list[str] = []
    where: str | None = None
    superseded: bool = False


class RecordQuery(RecordFilters):
    state: Literal["open", "replayed", "discarded", "all"] = "open"
    after: str | None = None
    """The `next` of the page before."""
    limit: int = Field(20, ge=1, le=200)
    unmask: bool = False


class PreviewRequest(_Input):
    action: Literal["replay", "discard"] = "replay"
    filters: RecordFilters = RecordFilters()
    set: list[str] = []
    """Each is PATH=EXPRESSION."""
    drop: list[str] = []
    as_version: str | None = None
    allow_stale: bool = False
    allow_duplicates: bool = False
    merge: bool = False
    unmask: bool = False


class Reason(_Input):
    reason: str


class PastedEvent(_Input):
    event: str
    """The event as JSON text, so that its numbers keep every digit."""
    contract: str | None = None
    version: str | None = None


class Stream(BaseModel):
    name: str
    source: str
    valid: str | None
    quarantine: str | None
    owners: list[str]
    contracts: dict[str, str] = Field(description="The version in force of each contract.")
    open: int
    held: int = Field(description="Those of `open` that only wait behind another record.")
    replayed: int
    discarded: int
    expired: int | None
    oldest: str | None
    trend: list[int] = Field(description="The records that were quarantined in each of the last 24 hours.")
    lag: int | None
    indexing: bool
    problem: str | None
    rights: list[Right]


class Streams(BaseModel):
    streams: list[Stream]
    indexing: bool
    kafka_error: str | None = Field(description="If this is set, the numbers are those of `updated`.")
    updated: str | None


class Cause(BaseModel):
    id: str
    contract: str
    version: str
    code: str
    field: str
    rule: str | None
    message: str
    count: int
    first: str
    last: str
    producers: list[tuple[str | None, int]]
    consumers: list[str]


class Activity(BaseModel):
    start: str
    step_seconds: float
    quarantined: list[int]
    open: list[int]
    traffic: list[int | None]


class TaskStatus(BaseModel):
    id: str
    stream: str
    action: Literal["preview", "replay", "discard"]
    state: Literal["running", "done", "cancelled", "failed"]
    step: str
    done: int
    total: int
    error: str | None
    report: dict[str, Any] | None = Field(description="The JSON report of `validator quarantine replay` or `discard`.")


@router.get("/streams")
def list_streams(view: View, q: str = "", owner: str = "") -> Streams:
    """Lists the streams that the user may see, worst first."""
    status = view.status()
    return Streams(
        streams=[_stream(view, row) for row in matching_streams(view.streams, q, owner)],
        indexing=status.indexing,
        kafka_error=status.kafka_error or None,
        updated=_time(status.updated_ms),
    )


@router.get("/streams/{name}")
def get_stream(view: View, name: str) -> Stream:
    return _stream(view, view.stream(name))


@router.get("/streams/{name}/summary")
def get_summary(view: View, name: str, query: Annotated[CauseFilters, Query()]) -> Response:
    """Gives the JSON report of `validator quarantine summary`, masked."""
    return _exact(view.summary(view.stream(name), query.filters()))


@router.get("/streams/{name}/causes")
def list_causes(view: View, name: str, query: Annotated[CauseFilters, Query()]) -> list[Cause]:
    """Counts the open records by cause, largest first."""
    stream = view.stream(name)
    return list(map(_cause, view.causes(stream, view.criteria(stream, query.filters()))))


@router.get("/streams/{name}/activity")
def get_activity(view: View, name: str, query: Annotated[TimeRange, Query()]) -> Activity:
    """Counts the quarantined records and all traffic over time."""
    stream = view.stream(name)
    found = view.activity(stream, view.criteria(stream, query.filters()))
    counts = {"quarantined": found.quarantined, "open": found.open, "traffic": found.traffic}
    return Activity.model_validate({"start": time_text(found.start_ms), "step_seconds": found.step_ms / 1000, **counts})


@router.get("/streams/{name}/records")
def list_records(view: View, name: str, query: Annotated[RecordQuery, Query()]) -> Response:
    """Gives a page of `records`, newest first, each as `validator quarantine show --format json` prints it.

    Ask again with `after` for as long as `next` is set, even if a page is empty.
    """
    states = states_of(query.state)
    found = view.records(view.stream(name), query.filters(), states, query.after, query.limit, unmask=query.unmask)
    return _exact({"records": [record.data() for record in found.records], "total": found.total, "next": found.next})


@router.get("/streams/{name}/contract")
def get_contract(view: View, name: str, contract: str | None = None) -> Response:
    """Describes the stream's contract as the catalogue's index.json does."""
    entry = contracts.entry_of(view, contracts.history_of(view, view.stream(name), contract))
    return Response(catalogue_json(entry), media_type="application/json")


@router.post("/streams/{name}/verdict")
def check_event(view: View, name: str, pasted: PastedEvent) -> dict[str, Any]:
    """Checks one event against the stream's contract, and stores nothing."""
    history = contracts.history_of(view, view.stream(name), pasted.contract)
    contract, verdict = contracts.verdict_for(history, pasted.version, pasted.event)
    return {"contract": contract.name, "version": contract.version, "valid": verdict.valid, **asdict(verdict)}


@router.get("/history")
def get_history(
    view: View,
    stream: str | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """Gives `entries`, newest first, each as `validator quarantine history --format json` prints it."""
    entries = view.history(view.stream(stream) if stream else None)
    return _exact({"entries": [entry.data() for entry in entries[offset : offset + limit]], "total": len(entries)})


@router.post("/streams/{name}/previews", status_code=202, response_model=TaskStatus)
def start_preview(view: View, name: str, asked: PreviewRequest) -> Response:
    """Starts a dry run, which also fixes the records that a replay or discard of it will act on."""
    stream, filters = view.stream(name), asked.filters.filters()
    if asked.action == "discard":
        return _task(view, view.preview_discard(stream, filters), 202)
    switches = asked.model_dump(exclude={"action", "filters", "set", "drop"})
    return _task(view, view.preview(stream, filters, ReplayOptions(sets=asked.set, drops=asked.drop, **switches)), 202)


@router.get("/tasks/{task_id}", response_model=TaskStatus)
def get_task(view: View, task_id: str) -> Response:
    return _task(view, view.task(task_id)[0])


@router.post("/tasks/{task_id}/replay", status_code=202, response_model=TaskStatus)
def replay_preview(view: View, task_id: str, why: Reason) -> Response:
    """Replays exactly the records of a finished preview. A second call gives the same task."""
    return _task(view, view.replay(task_id, why.reason), 202)


@router.post("/tasks/{task_id}/discard", status_code=202, response_model=TaskStatus)
def discard_preview(view: View, task_id: str, why: Reason) -> Response:
    """Discards exactly the records of a finished preview. This cannot be undone."""
    return _task(view, view.discard(task_id, why.reason), 202)


@router.post("/tasks/{task_id}/cancel", status_code=202, response_model=TaskStatus)
def cancel_task(view: View, task_id: str) -> Response:
    """Stops a task after its current batch. What it has committed stays done."""
    task, _ = view.task(task_id)
    task.cancel()
    return _task(view, task, 202)


@router.get("/openapi.json", include_in_schema=False)
def description(request: Request) -> Response:
    return _exact(request.app.openapi())


def _stream(view: View, row: StreamRow) -> Stream:
    same = ("name", "owners", "open", "held", "replayed", "discarded", "expired", "trend", "lag", "indexing")
    return Stream(
        **{name: getattr(row, name) for name in same},
        **row.settings.model_dump(include={"source", "valid", "quarantine"}),
        contracts={contract.name: contract.version for contract in row.contracts},
        oldest=_time(row.oldest_ms),
        problem=row.problem or None,
        rights=[right for right in Right if view.may(right, row)],
    )


def _cause(row: CauseRow) -> Cause:
    same = {name: getattr(row, name) for name in ("id", "message", "count", "producers", "consumers")}
    return Cause(**same, **row.cause._asdict(), first=time_text(row.first_ms), last=time_text(row.last_ms))


def _task(view: View, task: Task, status: int = 200) -> Response:
    same = {name: getattr(task, name) for name in ("id", "stream", "action", "state", "step", "done", "total")}
    return _exact(
        same | {"error": task.error or None, "report": task.report and view.report(task.report.data())}, status
    )


def _time(epoch_ms: int | None) -> str | None:
    return None if epoch_ms is None else time_text(epoch_ms)


def _exact(data: object, status: int = 200) -> Response:
    """Answers with JSON in which decimals keep every digit."""
    return Response(json_text(data), status, media_type="application/json")
