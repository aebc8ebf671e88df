# cython: language_level=3
# distutils: extra_compile_args = -g0
"""The loop that nearly every record passes through. It is plain Python, which Cython also compiles where it can."""

from collections.abc import Callable
from functools import partial
from typing import Any

from validator.gate.partition_router import MAX_HEADERS, PartitionRouter
from validator.gate.versions import VersionSelector
from validator.records import HEADER_FAULTS, Record, WithoutHeaders
from validator.verdict import CLEAN

_NOT_MET = (None, 0, 0)
_UNREAD: Any = object()


def route_quickly(
    records: list[Record], lane: PartitionRouter, versions: VersionSelector, route_slowly: Callable[[int], int]
) -> None:
    """Adds exactly one output for each record, until the lane is full.

    `route_slowly` gets the index of any but a record with a value, of a version that was met before.
    """
    policy, routing, target, version_header = lane.policy, lane.routing, lane.target, versions.policy.header
    valid, stamp, key_is_optional = policy.valid or "", policy.stamp, not policy.constraints.needs_key
    examine = routing.inspection.examine if routing.inspection else None
    recent: dict[Any, Any] = versions.recent
    outputs: list[Any] = routing.outputs
    kind: Any = type(records[0])
    # The partial does what `read_headers` does: without it, a header name that is not UTF-8 crashes the process.
    headers_of, key_of, value_of, time_of = partial(kind.headers), kind.key, kind.value, kind.timestamp
    # Clean records are counted a run at a time, since neighbours mostly share a judge.
    last_judge, clean, size, index = None, 0, 0, -1
    oldest_ms, seconds, deadline = lane.oldest_ms, lane.seconds, lane.deadline
    header_count, header_room = 0, MAX_HEADERS - routing.header_count
    try:
        for record in records:
            index += 1
            # This is `lane.is_full`, without the cost of a call.
            if index and deadline is not None and (seconds() > deadline or header_count > header_room):
                return
            try:
                headers = headers_of(record) if type(record) is kind else _UNREAD
            except HEADER_FAULTS:
                records[index], headers = WithoutHeaders(record), _UNREAD
            if headers is _UNREAD:
                route_slowly(index)
                continue
            named = None
            header_count += len(headers or ())
            for name, content in headers or ():
                if name == version_header:
                    named = content
            key, value, timestamp = key_of(record), value_of(record), time_of(record)[1]
            judge, since, until = recent.get(named, _NOT_MET)
            if not (oldest_ms <= timestamp and since <= timestamp < until and value and (key_is_optional or key)):
                route_slowly(index)
                continue
            event, verdict = judge.skim(value, headers)
            if examine is not None:
                verdict = examine(judge.checks, event, verdict, timestamp, record)
            # A decoded event can be large, so it is dropped before the next is decoded.
            del event
            if verdict is not CLEAN:
                lane.place(record, headers, judge, verdict, headers_lost=False)
                continue
            if judge is not last_judge:
                lane.count_clean(last_judge, clean, size)
                last_judge, clean, size = judge, 0, 0
            headers = [*(headers or ()), *judge.stamp] if stamp else headers
            outputs.append((valid, target, key, value, timestamp, headers))
            clean, size = clean + 1, size + len(value)
    finally:
        routing.header_count += header_count
        lane.count_clean(last_judge, clean, size)
