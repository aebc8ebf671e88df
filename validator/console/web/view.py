"""What one user may see of the index, and do with it. Pages and API reach streams only through this."""

from collections.abc import Set
from dataclasses import replace
from functools import cached_property
from typing import Any

from fastapi import HTTPException

from validator.console.access import Right, User
from validator.console.index import Activity, CauseRow, Index, IndexStatus, RecordPage, StreamRow, UnknownStream
from validator.console.repairs import Repairs, Task
from validator.console.web.limits import require_cheap, require_short
from validator.console.web.links import stream_name
from validator.contract.history import History
from validator.quarantine import Criteria, Filters, HistoryEntry, ReplayOptions, State

# A stream that is hidden from the user gets the same answer as one that does not exist.
_NO_STREAM = "There is no such stream, or none of your groups may see it."
_NO_TASK = "There is no such preview. Previews are kept for a while, by the console that made them, for their user."


class UserView:
    def __init__(self, user: User, index: Index, repairs: Repairs, *, is_deliberate: bool) -> None:
        """`is_deliberate` says that the request has the token or the CSRF token, so no other site's link made it."""
        self.user = user
        self._index = index
        self._repairs = repairs
        self._is_deliberate = is_deliberate

    def status(self) -> IndexStatus:
        """Kafka's errors can name any topic, so only those who see all streams get their text."""
        status = self._index.status()
        if status.kafka_error and not self.user.sees_all_streams:
            return replace(status, kafka_error="The console's log has the reason.")
        return status

    @cached_property
    def streams(self) -> list[StreamRow]:
        return [row for row in self._index.streams() if self.may(Right.VIEW, row)]

    def stream(self, segment: str) -> StreamRow:
        """Finds a stream by its name as it stands in an address."""
        return self._stream(stream_name(segment))

    def may(self, right: Right, stream: StreamRow) -> bool:
        """A stream that is partly or wholly without an owner needs a grant for all streams."""
        return self.user.may(right, stream.owners if stream.is_owned else ())

    def activity(self, stream: StreamRow, criteria: Criteria, cause: str | None = None) -> Activity:
        return self._index.activity(stream.name, criteria.since_ms, criteria.until_ms, cause)

    def causes(self, stream: StreamRow, criteria: Criteria) -> list[CauseRow]:
        return self._index.causes(stream.name, criteria)

    def cause(self, stream: StreamRow, cause_id: str) -> CauseRow:
        if (cause := self._index.cause(stream.name, cause_id)) is None:
            raise HTTPException(404, "This stream has no such cause. Its records may have expired.")
        return cause

    def summary(self, stream: StreamRow, filters: Filters) -> dict[str, Any]:
        return self.report(self._index.summary(stream.name, self.criteria(stream, filters)))

    def report(self, data: dict[str, Any]) -> dict[str, Any]:
        """Takes out of a command's report the count of other streams' records in a shared quarantine topic."""
        return data if self.user.sees_all_streams else data | {"other_streams": None}

    def criteria(self, stream: StreamRow, filters: Filters) -> Criteria:
        for name, given in filters.given.items():
            require_short(f"--{name}", given if isinstance(given, list) else [str(given)])
        criteria = filters.load()
        if criteria.reveals_values:
            self._require_unmask(stream, "A filter by key, field or expression tells what masked values are")
        require_cheap("--where", filter(None, [criteria.where]))
        return criteria

    def records(
        self, stream: StreamRow, filters: Filters, states: Set[State], after: str | None, limit: int, *, unmask: bool
    ) -> RecordPage:
        criteria = self.criteria(stream, filters)
        if unmask:
            self._require_unmask(stream, "This shows masked values")
        return self._index.records(stream.name, criteria, states, after, limit, unmask=unmask, user=self.user.name)

    def contracts(self, stream: StreamRow) -> dict[str, History]:
        return self._index.histories(stream.name)

    def derived_contracts(self, name: str) -> tuple[History, ...]:
        """Returns the contracts that name this one as their upstream, and whose owner the user may see."""
        return tuple(
            history
            for history in self._index.contracts().values()
            if any(upstream.contract == name for upstream in history.newest.upstream)
            and self.user.may(Right.VIEW, [history.newest.owner.team] if history.newest.owner else [])
        )

    def history(self, stream: StreamRow | None = None) -> list[HistoryEntry]:
        may_unmask = {row.name: self.may(Right.UNMASK, row) for row in ([stream] if stream else self.streams)}
        entries = (it for it in self._index.history(stream.name if stream else None) if it.stream in may_unmask)
        return [it if may_unmask[it.stream] else it.without_where() for it in entries]

    def preview(self, stream: StreamRow, filters: Filters, options: ReplayOptions) -> Task:
        if options.reveals_values:
            self._require_unmask(stream, "The preview of a repair tells what masked values are")
        elif not self.may(Right.UNMASK, stream):
            self._require(Right.REPLAY, stream, "This previews a replay")
        self.criteria(stream, filters)
        require_short("--set", options.sets)
        require_short("--drop", options.drops)
        require_cheap("--set", filter(str.strip, (text.partition("=")[2] for text in options.sets)))
        return self._repairs.preview(stream.name, filters, options, user=self.user.name)

    def preview_discard(self, stream: StreamRow, filters: Filters) -> Task:
        self._require(Right.DISCARD, stream, "This previews a discard")
        self.criteria(stream, filters)
        return self._repairs.preview_discard(stream.name, filters, user=self.user.name)

    def task(self, task_id: str) -> tuple[Task, StreamRow]:
        task = self._repairs.task(task_id)
        if task is None or task.user != self.user.name:
            raise HTTPException(404, _NO_TASK)
        stream = self._stream(task.stream)
        # The user may have lost the right since, or the stream may have a new owner.
        if task.job.criteria.reveals_values or (task.options and task.options.reveals_values):
            self._require(Right.UNMASK, stream, "This preview tells what masked values are")
        return task, stream

    def replay(self, preview_id: str, reason: str) -> Task:
        self._require(Right.REPLAY, self.task(preview_id)[1], "This replays records")
        return self._repairs.replay(preview_id, reason=_reason(reason), user=self.user.name)

    def discard(self, preview_id: str, reason: str) -> Task:
        self._require(Right.DISCARD, self.task(preview_id)[1], "This discards records")
        return self._repairs.discard(preview_id, reason=_reason(reason), user=self.user.name)

    def _stream(self, name: str) -> StreamRow:
        try:
            row = self._index.stream(name)
        except UnknownStream:
            raise HTTPException(404, _NO_STREAM) from None
        if not self.may(Right.VIEW, row):
            raise HTTPException(404, _NO_STREAM)
        return row

    def _require(self, right: Right, stream: StreamRow, why: str) -> None:
        if not self.may(right, stream):
            raise HTTPException(403, f"{why}, so it needs the right '{right}' on this stream. You do not have it.")

    def _require_unmask(self, stream: StreamRow, why: str) -> None:
        """An unmasking enters the history under the user's name, so a mere link must not cause one."""
        self._require(Right.UNMASK, stream, why)
        if not self._is_deliberate:
            raise HTTPException(403, f"{why}, so a link cannot ask for it. Use the form on the page, or the token.")


def _reason(text: str) -> str:
    require_short("--reason", [text])
    if not text.strip():
        raise HTTPException(400, "Give a reason. It goes into the history.")
    return text.strip()
