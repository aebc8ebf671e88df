"""Runs previews, replays and discards in the background, through the code of the commands.

A preview is a dry run that notes which records it chose. A replay or discard then acts on those records alone, so a
record that arrives in between is not touched.
"""

import secrets
import shlex
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Literal, Self

import structlog

from validator.console.index import Index
from validator.errors import InfrastructureError, Place, Problem, UsageError
from validator.kafka.admin import Stopped
from validator.quarantine import (
    DiscardReport,
    Filters,
    Job,
    OriginMap,
    ReplayOptions,
    ReplayReport,
    check_replay,
    discard_records,
    replay_records,
)

Report = ReplayReport | DiscardReport

# Further tasks wait for their turn, since each reads a whole quarantine and holds a copy of its ledger.
_THREADS = 4
_MAX_UNFINISHED = 20
# One user's slow previews must leave a thread for everyone else.
_MAX_UNFINISHED_OF_USER = _THREADS - 1
# The oldest finished tasks are forgotten beyond these limits. A previewed record takes about 30 bytes.
_MAX_TASKS = 200
_MAX_PREVIEWED = 2_000_000


class TaskState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"


@dataclass(kw_only=True, repr=False)
class Task:
    stream: str
    user: str
    action: Literal["preview", "replay", "discard"]
    filters: Filters
    # They are None if the records were previewed only to be discarded.
    options: ReplayOptions | None
    job: Job
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    state: TaskState = TaskState.RUNNING
    # The step that is under way, with the offsets that it has read and will read.
    step: str = "Waiting for its turn"
    done: int = 0
    total: int = 0
    error: str = ""
    report: Report | None = None
    # The replay or discard that followed this preview.
    outcome: "Task | None" = None
    _ended: threading.Event = field(default_factory=threading.Event)

    def cancel(self) -> None:
        """Stops after the current batch. What has been committed stays, and the report counts it."""
        if self.job.stop is not None:
            self.job.stop.set()

    def wait(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    def command(self, action: Literal["replay", "discard"], reason: str = "") -> str:
        """Returns the command that does the same, but for all records that match when it is run."""
        flags = [("stream", self.stream), *self.job.criteria.flags()]
        if path := self.job.settings.origin.path:
            flags.insert(0, ("config", path))
        if action == "replay" and self.options is not None:
            flags += self.options.flags()
        elif action == "discard" and not any(self.job.criteria.flags()):
            flags.append(("all", None))
        if reason or action == "discard":
            flags.append(("reason", reason or "WHY"))
        words = (word for name, value in flags for word in (f"--{name}", value) if word is not None)
        return shlex.join(["validator", "quarantine", action, *words])

    def run(self, work: Callable[[Job], Report], index: Index) -> None:
        state = TaskState.FAILED
        try:
            self.report = work(replace(self.job, progress=self._note_progress))
            state = TaskState.CANCELLED if self.report.stopped else TaskState.DONE
        except Stopped:
            state = TaskState.CANCELLED
        except (UsageError, InfrastructureError) as error:
            self.error = str(error)
        except Exception as error:
            # The exception's text could quote a payload.
            self.error = f"it failed with an unexpected {type(error).__name__}. The console's log has the event."
            structlog.get_logger().error("task failed", stream=self.stream, action=self.action, exc_info=error)
        if self.action != "preview":
            # The page that follows must show the records as closed.
            self._note_progress("Updating the index", 0, 0)
            index.refresh()
        self.state = state
        self._ended.set()

    def _note_progress(self, step: str, done: int, total: int) -> None:
        self.step, self.done, self.total = step, done, total


class Repairs:
    """The tasks of one console. Leaving it as a context manager cancels those that run, and waits for them."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._tasks: dict[str, Task] = {}
        self._lock = threading.RLock()
        self._pool = ThreadPoolExecutor(_THREADS, "repair")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for task in self._tasks.values():
                task.cancel()
        self._pool.shutdown(cancel_futures=True)

    def task(self, task_id: str) -> Task | None:
        return self._tasks.get(task_id)

    def preview(self, name: str, filters: Filters, options: ReplayOptions, *, user: str) -> Task:
        """Starts a dry run of a replay. A mistake in a filter or an expression raises `UsageError` at once."""
        if options.function is not None:
            raise UsageError(Problem(Place("--repair"), "the console runs no Python function", "Use the command line."))
        task = self._new_preview(name, filters, options, user)
        check_replay(task.job, options)
        return self._start(task, partial(replay_records, options=replace(options, dry_run=True)))

    def preview_discard(self, name: str, filters: Filters, *, user: str) -> Task:
        task = self._new_preview(name, filters, None, user)
        return self._start(task, partial(discard_records, reason="preview", dry_run=True))

    def replay(self, preview_id: str, *, reason: str, user: str) -> Task:
        if (options := self._finished_preview(preview_id, user).options) is None:
            raise UsageError(Problem(None, "only a discard was previewed", "Preview the replay first."))
        options = replace(options, dry_run=False, unmask=False, reason=reason, by=None)
        return self._act(preview_id, "replay", user, partial(replay_records, options=options))

    def discard(self, preview_id: str, *, reason: str, user: str) -> Task:
        if not reason.strip():
            raise UsageError(Problem(None, "the reason is empty", "Say why these records will never be delivered."))
        return self._act(preview_id, "discard", user, partial(discard_records, reason=reason))

    def _new_preview(self, name: str, filters: Filters, options: ReplayOptions | None, user: str) -> Task:
        # The filters are loaded once, so that `2h` means the same time in the preview and in what follows it.
        job = replace(self._index.job(name, filters.load(), user), chosen=OriginMap())
        return Task(stream=name, user=user, action="preview", filters=filters, options=options, job=job)

    def _finished_preview(self, preview_id: str, user: str) -> Task:
        preview = self._tasks.get(preview_id)
        if preview is None or preview.action != "preview" or preview.user != user:
            raise UsageError(Problem(None, "you have no such preview; it may have expired", "Preview again."))
        if preview.state is not TaskState.DONE:
            raise UsageError(Problem(None, "the preview has not run to its end", "Wait for it, or preview again."))
        return preview

    def _act(
        self, preview_id: str, action: Literal["replay", "discard"], user: str, work: Callable[[Job], Report]
    ) -> Task:
        with self._lock:
            preview = self._finished_preview(preview_id, user)
            before = preview.outcome
            # A form that is sent twice starts one task. After a cancel or a failure the same preview can go on.
            if before and before.action == action and before.state in (TaskState.RUNNING, TaskState.DONE):
                return before
            job = replace(preview.job, stop=threading.Event(), only=preview.job.chosen, chosen=None)
            task = Task(
                stream=preview.stream,
                user=user,
                action=action,
                filters=preview.filters,
                options=preview.options,
                job=job,
            )
            preview.outcome = self._start(task, work)
            return task

    def _start(self, task: Task, work: Callable[[Job], Report]) -> Task:
        with self._lock:
            finished = [it for it in self._tasks.values() if it.state is not TaskState.RUNNING]
            if len(self._tasks) - len(finished) >= _MAX_UNFINISHED:
                raise InfrastructureError("the console has too many previews and replays under way. Try again soon.")
            own = sum(it.user == task.user and it.state is TaskState.RUNNING for it in self._tasks.values())
            if own >= _MAX_UNFINISHED_OF_USER:
                raise UsageError(Problem(None, f"you have {own} tasks under way", "Wait for one, or cancel it."))
            previewed = 0
            for age, old in enumerate(reversed(finished)):
                previewed += _record_count(old.report)
                if age >= _MAX_TASKS or (age and previewed > _MAX_PREVIEWED):
                    del self._tasks[old.id]
            self._tasks[task.id] = task
            self._pool.submit(task.run, work, self._index)
        return task


def _record_count(report: Report | None) -> int:
    return report.chosen if isinstance(report, ReplayReport) else report.discarded if report else 0
