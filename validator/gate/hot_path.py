# cython: language_level=3, infer_types=True
# distutils: extra_compile_args = -g0
"""The loop that nearly every record passes through. It is plain Python, which Cython also compiles where it can.

It must give the same results as `Router._route_record`, which is the one to read first. This loop is only faster: it
keeps methods in local variables, and counts records without violations in bulk. With `infer_types`, Cython makes the
counters C integers.
"""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from validator.gate.choices import NO_CHOICE, UNREADABLE, Choices
from validator.gate.partition_router import MAX_HEADERS, PartitionRouter
from validator.gate.upgrades import Upgraded
from validator.gate.versions import VersionValidator
from validator.records import HEADER_FAULTS, Record, WithoutHeaders
from validator.validation.checker import NO_EVENT
from validator.verdict import CLEAN

# The timestamps for which a subject's version holds. A record without one has a timestamp below 1.
_ALWAYS, _NEVER = (1, 2**63), (0, 0)
_UNREAD: Any = object()


def route_usual_records(  # noqa: C901
    records: list[Record], partition: PartitionRouter, choices: Choices, check_key: Callable[..., Any] | None
) -> Generator[int, None, None]:
    """Routes the usual records of one partition until the batch is full, and yields the index of each other record.

    A usual record has a value, a timestamp, readable headers and a known type and version. Its key has no violation
    and is not held. The caller routes a yielded record before it goes on. It must close the generator, which then adds
    the last counts.
    """
    policy, routing, target = partition.policy, partition.routing, partition.target
    valid, stamp, key_is_optional = policy.valid or "", policy.stamp, not policy.constraints.needs_key
    check_quality = routing.quality.check if routing.quality else None
    type_header, version_header, read_fields = choices.type_header, choices.version_header, choices.read_fields
    upgrades = choices.policy.upgrade_to is not None
    cache: dict[Any, Any] = choices.cache
    by_schema_id: Any = choices.by_schema_id
    outputs: list[Any] = routing.outputs
    order = partition.order
    open_keys, new_keys = ((), ()) if order is None else (order.open_keys, order.new_keys)
    kind: Any = type(records[0])
    # The partial does what `read_headers` does: without it, a header name that is not UTF-8 crashes the process.
    headers_of, key_of, value_of, time_of = partial(kind.headers), kind.key, kind.value, kind.timestamp
    # Consecutive records mostly have the same version, so they are counted only when the version changes.
    last_validator, clean, size, index = None, 0, 0, -1
    oldest_ms, seconds, deadline = partition.oldest_ms, partition.clock.seconds, partition.deadline
    header_count, header_room = 0, MAX_HEADERS - routing.header_count
    try:
        for record in records:
            index += 1
            # This is `partition.is_full`, without the cost of a call.
            if index and deadline is not None and (seconds() > deadline or header_count > header_room):
                return
            try:
                headers = headers_of(record) if type(record) is kind else _UNREAD
            except HEADER_FAULTS:
                records[index], headers = WithoutHeaders(record), _UNREAD
            if headers is _UNREAD:
                yield index
                continue
            type_name = version_name = fields = None
            header_count += len(headers or ())
            for name, content in headers or ():
                if name == version_header:
                    version_name = content
                if type_header is not None and name == type_header:
                    type_name = content
            key, value, timestamp = key_of(record), value_of(record), time_of(record)[1]
            if read_fields is not None:
                try:
                    fields = read_fields(value or b"")
                except UNREADABLE:
                    # This leaves the record to the caller, since one without a value is never usual.
                    value = None
            if by_schema_id is None:
                names = type_name, version_name, fields
                validator, since, until = cache.get(names, NO_CHOICE)
                if value and timestamp > 0 and not since <= timestamp < until:
                    validator, since, until = choices.choose(names, timestamp)
            else:
                validator = by_schema_id(value, headers) if value else None
                since, until = _ALWAYS if type(validator) is VersionValidator else _NEVER
            is_usual = oldest_ms <= timestamp and since <= timestamp < until and value and (key_is_optional or key)
            may_be_held = (open_keys or new_keys) and (key is None or hash(key) in open_keys or hash(key) in new_keys)
            if (
                may_be_held
                or not is_usual
                or (check_key is not None and check_key(key, headers, timestamp) is not CLEAN)
            ):
                yield index
                continue
            event, verdict = (
                validator.decode_and_check(value, headers, timestamp)
                if validator.reads_now
                else validator.check_streaming(value, headers)
            )
            if read_fields is not None and event is NO_EVENT:
                # The fields of a record that cannot be decoded do not count, even if they could be read.
                yield index
                continue
            upgraded = None
            if upgrades and validator.upgrader is not None and (verdict is CLEAN or verdict.valid):
                upgraded = validator.upgrader.apply(value, headers, timestamp, verdict, streaming=True)
                if type(upgraded) is not Upgraded:
                    yield index
                    continue
                if routing.quality is not None:
                    verdict = upgraded.check_quality(routing.quality, verdict, timestamp, record)
            elif check_quality is not None:
                verdict = check_quality(validator.checks, event, verdict, timestamp, record)
            # A decoded event can be large, so it is dropped before the next is decoded.
            del event
            if verdict is not CLEAN:
                partition.place(record, headers, validator, verdict, headers_lost=False, upgraded=upgraded)
                continue
            if validator is not last_validator:
                partition.count_clean(last_validator, clean, size)
                last_validator, clean, size = validator, 0, 0
            clean, size = clean + 1, size + len(value)
            if upgraded is not None:
                validator, value, headers = upgraded.validator, upgraded.value, upgraded.headers
            headers = [*(headers or ()), *validator.stamp] if stamp else headers
            outputs.append((valid, target, key, value, timestamp, headers))
    finally:
        routing.header_count += header_count
        partition.count_clean(last_validator, clean, size)
