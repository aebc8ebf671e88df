"""The repair page in its three steps: write the repair, look at its preview, and replay or discard."""

from collections.abc import Sequence

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from validator.console.index import StreamRow
from validator.console.repairs import Task
from validator.console.web import contracts
from validator.console.web.forms import REVEALING_FILTERS, filters_of, replay_options_of
from validator.console.web.links import stream_path, with_query
from validator.console.web.rendering import page, problem_lines
from validator.console.web.sign_in import Form, View
from validator.errors import UsageError
from validator.quarantine import Filters, ReplayOptions

router = APIRouter(include_in_schema=False)

# A small task ends within this time, so that its page opens with the result.
_QUICK_SECONDS = 0.5


@router.api_route("/streams/{name}/repair", methods=["GET", "POST"])
def repair_page(request: Request, view: View, form: Form, name: str) -> Response:
    stream, filters = view.stream(name), filters_of(form)
    if request.method == "POST" and not REVEALING_FILTERS & filters.given.keys():
        return RedirectResponse(with_query(f"{stream_path(stream.name)}/repair", filters.given), 303)
    return _repair(request, view, stream, filters, replay_options_of(form))


@router.post("/streams/{name}/preview")
def preview(request: Request, view: View, form: Form, name: str) -> Response:
    stream, filters, options = view.stream(name), filters_of(form), replay_options_of(form)
    try:
        if form.get("action") == "discard":
            return _to(view.preview_discard(stream, filters))
        return _to(view.preview(stream, filters, options))
    except UsageError as error:
        return _repair(request, view, stream, filters, options, errors=problem_lines(error))


@router.get("/tasks/{task_id}")
def task_page(request: Request, view: View, task_id: str) -> Response:
    task, stream = view.task(task_id)
    return _repair(request, view, stream, task.filters, task.options or ReplayOptions(), task)


@router.post("/tasks/{task_id}/replay")
def replay(view: View, form: Form, task_id: str) -> Response:
    return _to(view.replay(task_id, form.get("reason", "")))


@router.post("/tasks/{task_id}/discard")
def discard(view: View, form: Form, task_id: str) -> Response:
    return _to(view.discard(task_id, form.get("reason", "")))


@router.post("/tasks/{task_id}/cancel")
def cancel(view: View, task_id: str) -> Response:
    task, _ = view.task(task_id)
    task.cancel()
    return _to(task)


def _to(task: Task) -> Response:
    task.wait(_QUICK_SECONDS)
    return RedirectResponse(f"/tasks/{task.id}", 303)


def _repair(
    request: Request,
    view: View,
    stream: StreamRow,
    filters: Filters,
    options: ReplayOptions,
    task: Task | None = None,
    errors: Sequence[str] = (),
) -> Response:
    causes = [view.cause(stream, cause_id) for cause_id in filters.given.get("cause", ())[:1]]
    # The state is read before the report, so that a task that ends in between is shown as still running.
    state = task and task.state
    report = task.report if task else None
    return page(
        request,
        "repair.html",
        400 if errors else 200,
        stream=stream,
        cause=causes[0] if causes else None,
        suggestion=contracts.expectation_of(view, stream, causes[0]).repair if causes else "",
        given=filters.given,
        options=options,
        task=task,
        state=state,
        report=report,
        data=report and view.report(report.data()),
        errors=errors,
    )
