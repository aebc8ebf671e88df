"""Makes sure that the valid topic's subjects have a record's schemas before the record goes there."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from validator.clock import Clock
from validator.contract.model import Framing
from validator.errors import InfrastructureError
from validator.formats.codec import ReadOptions
from validator.formats.framing import ID_ENDS, SchemaRef, id_header, last_header
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.partition_router import RoutePolicy, Routing
from validator.gate.router import Router
from validator.gate.session import Batch
from validator.gate.validators import StreamValidator
from validator.quality.batch import StreamQuality
from validator.registry.schema_registry.client import context_of
from validator.registry.schema_registry.lookups import RegistrySchemas
from validator.registry.schema_registry.sources import BUDGET_SECONDS, RESTING, registry_of
from validator.registry.schema_registry.valid_subjects import ValidSubject
from validator.registry.schema_registry.waits import NotFoundYet

# An id that the registry lacked may be registered later, so a stream forgets after this long which ids it has seen.
_SEEN_SECONDS = 60.0
# A check that only reports must not slow the stream, so after a failure it rests for this long.
_REPORT_RETRY_SECONDS = 30.0
# Where the key and the value are in an `Outgoing`.
_KEY, _VALUE = 2, 3


@dataclass(frozen=True)
class SchemaRegistrar:
    """What a router does about a schema that the valid topic's subject lacks."""

    schemas: RegistrySchemas
    # With this the schema is only reported, and no record waits. Without it the schema is registered.
    report_missing: Callable[[str], None] | None

    @classmethod
    def of(
        cls, schemas: WriterSchemas | None, report_missing: Callable[[str], None], *, registers: bool
    ) -> "SchemaRegistrar | None":
        registry = registry_of(schemas)
        return None if registry is None else cls(registry, None if registers else report_missing)


class RegisteringRouter(Router):
    """Looks at the schema ids of a batch's valid records after routing, so that quarantined ones register nothing."""

    def __init__(
        self,
        policy: RoutePolicy,
        validator: StreamValidator,
        clock: Clock,
        quality: StreamQuality | None,
        registrar: SchemaRegistrar,
    ) -> None:
        super().__init__(policy, validator, clock, quality)
        self._transport = registrar.schemas.registry.transport
        self._only_reports = registrar.report_missing is not None
        # A subject that serves as the contract may name its context. Otherwise the registry is searched for it.
        context = next((context_of(it.subject.name.subject) for it in validator.contracts if it.subject), "")
        self._subjects = {
            part: ValidSubject(
                registrar.schemas,
                context + policy.source,
                policy.valid or "",
                is_key=part == _KEY,
                report_missing=registrar.report_missing,
            )
            for part in (_VALUE, _KEY)
        }
        self._seen: dict[int, set[bytes]] = {}
        self._forget_at = self._report_after = -math.inf
        for part in self._framed_parts() if self._only_reports and not self._transport.failed_recently else ():
            with suppress(InfrastructureError):
                self._subjects[part].check_latest()

    def route(self, batch: Batch, *arguments: Any, **options: Any) -> Routing:
        """Routes a batch. A partition waits at its first valid record whose schema could not be registered."""
        if time.monotonic() >= self._forget_at:
            self._seen, self._forget_at = {_VALUE: set(), _KEY: set()}, time.monotonic() + _SEEN_SECONDS
        held: dict[int, str] = {}
        reasons: dict[tuple[int, bytes], str] = {}
        while True:
            routing = super().route(batch, *arguments, **options)
            if not (waiting := self._register(routing, reasons)):
                routing.held |= {it: why for it, why in held.items() if it not in routing.unrouted}
                return routing
            # Routing writes nothing, so the records before those that wait can simply be routed again.
            for partition, count, reason in _first_to_wait(batch, routing, waiting):
                records, held[partition] = batch.records[partition], reason
                next_offsets = {**batch.next_offsets, partition: records[count].offset()}
                batch = replace(batch, records={**batch.records, partition: records[:count]}, next_offsets=next_offsets)

    def _framed_parts(self) -> list[int]:
        """Keys that have no contract may be framed too, if the values are."""
        values, keys = self.validator.contracts, self.validator.key_contracts
        parts = {_VALUE: values, _KEY: keys or values}
        return [part for part, contracts in parts.items() if any(it.framing is Framing.CONFLUENT for it in contracts)]

    def _register(self, routing: Routing, reasons: dict[tuple[int, bytes], str]) -> dict[int, str]:
        """Returns the index of each output that has to wait, with the reason. Each id is tried once for a batch."""
        waiting: dict[int, str] = {}
        deadline = time.monotonic() + BUDGET_SECONDS
        for part in self._framed_parts():
            for index, ref in self._new_ids(routing, part):
                if (reason := reasons.get((part, ref))) is None:
                    reason = reasons[part, ref] = self._ensure(part, ref) if time.monotonic() < deadline else RESTING
                if reason and not self._only_reports:
                    waiting.setdefault(index, reason)
        return waiting

    def _new_ids(self, routing: Routing, part: int) -> Iterator[tuple[int, bytes]]:
        """Yields the bytes of each schema id that has not been dealt with, and the index of its output."""
        valid, seen, header = self.policy.valid, self._seen[part], id_header(ReadOptions(is_key=part == _KEY))
        output: Any
        for index, output in enumerate(routing.outputs):
            data = (output[5] and last_header(output[5], header)) or output[part]
            if (
                data
                and (end := ID_ENDS.get(data[0]))
                and data[:end] not in seen
                and output[0] == valid
                and len(data) >= end
            ):
                yield index, data[:end]

    def _ensure(self, part: int, ref: bytes) -> str:
        """Returns why records with this schema id cannot go out yet, or "" if they can."""
        subject = self._subjects[part]
        if self._only_reports and (self._transport.failed_recently or time.monotonic() < self._report_after):
            return ""
        try:
            if part == _KEY and not self.validator.key_contracts and not subject.source_has_subject():
                return ""
            if subject.ensure(SchemaRef.parse(ref).schema_id) and part == _VALUE:
                # A producer with a new schema for values may have begun to frame its keys as well.
                self._subjects[_KEY].look_again()
        except InfrastructureError as error:
            if not isinstance(error, NotFoundYet):
                self._report_after = time.monotonic() + _REPORT_RETRY_SECONDS
            return str(error)
        self._seen[part].add(ref)
        return ""


def _first_to_wait(batch: Batch, routing: Routing, waiting: Mapping[int, str]) -> Iterator[tuple[int, int, str]]:
    """Yields each partition with a record that waits, how many records come before that one, and the reason."""
    start = 0
    for partition, records in batch.records.items():
        # There is one output for each routed record, in the order of the batch.
        end = routing.next_offsets.get(partition, math.inf)
        count = sum(record.offset() < end for record in records)
        if (first := next((it for it in range(start, start + count) if it in waiting), None)) is not None:
            yield partition, first - start, waiting[first]
        start += count
