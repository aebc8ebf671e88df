"""`validator quarantine replay`: checks the options, sets up the replay loop, and builds the report."""

import importlib
import math
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from validator.contract.version import Version
from validator.errors import Place, Problem, UsageError, suggest
from validator.formats.codec import ReadOptions
from validator.formats.writer_schemas import parse_schema_id
from validator.kafka.admin import Stopped, Topic
from validator.kafka.scan import Extent
from validator.kafka.stream_topics import require_operation
from validator.quarantine.context import Job, QuarantineContext, open_context
from validator.quarantine.redaction import RepairTexts
from validator.quarantine.replay.attempt import ReplayGuard
from validator.quarantine.replay.loop import Outcomes, Replay
from validator.quarantine.replay.missing_settings import MissingSettingsGuard
from validator.quarantine.replay.report import Release, ReplayReport, preview_of
from validator.quarantine.replay.revalidation import Revalidator
from validator.quarantine.replay.staleness import StalenessGuard
from validator.quarantine.storage.ledger import ClosedRecords
from validator.quarantine.storage.ledger_topic import LedgerWriter
from validator.quarantine.storage.state import REPLAY_SETTINGS, TYPE_SETTINGS, GateSettings, settings_from_gate
from validator.records import TopicConstraints
from validator.settings.model import Mode, StreamSettings
from validator.streams.assembly import router_for
from validator.streams.quality import require_usable_checks
from validator.transform.repairs import Function, Repair


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    sets: Sequence[str] = ()
    drops: Sequence[str] = ()
    function: str | None = None
    schema_id: str | None = None
    # The version to check every record against, whichever it names.
    as_version: str | None = None
    allow_stale: bool = False
    merge: bool = False
    allow_duplicates: bool = False
    rate: float | None = None
    dry_run: bool = False
    unmask: bool = False
    reason: str = ""
    by: str | None = None

    @property
    def reveals_values(self) -> bool:
        """Whether a preview can tell what masked values are. A repair can copy one into a field that is shown."""
        return bool(self.sets or self.drops or self.merge or self.unmask)

    def flags(self) -> list[tuple[str, str | None]]:
        """Returns the name and value of each flag that changes what is sent. A switch has no value."""
        switches = {"allow-stale": self.allow_stale, "merge": self.merge, "allow-duplicates": self.allow_duplicates}
        values = {"repair": self.function, "schema-id": self.schema_id, "as-version": self.as_version}
        return [
            *(("set", text) for text in self.sets),
            *(("drop", text) for text in self.drops),
            *((name, value) for name, value in values.items() if value is not None),
            *((name, None) for name, is_set in switches.items() if is_set),
        ]

    def texts(self) -> RepairTexts:
        others = [] if self.schema_id is None else [f"schema-id {self.schema_id}"]
        overrides = [name for name, value in self.flags() if value is None]
        if self.as_version is not None:
            overrides.append(f"as-version {self.as_version}")
        if self.dry_run and self.unmask:
            overrides.append("unmask")
        return RepairTexts(self.sets, self.drops, self.function, others, overrides)


def replay_records(job: Job, options: ReplayOptions) -> ReplayReport:
    """Replays the open records that match the job's filters. If it is stopped, it reports what it had committed."""
    if options.rate is not None and not 0.001 <= options.rate < math.inf:
        raise UsageError(Problem(Place("--rate"), "it must be at least 0.001", "Give a number of records a second."))
    if options.merge and options.allow_stale:
        message = "it keeps the later updates of a row, but --allow-stale overwrites them"
        raise UsageError(Problem(Place("--merge"), message, "Give only one of the two."))
    pinned = job if options.as_version is None else _with_version(job, options.as_version)
    with open_context(pinned, needs_contracts=True) as context:
        require_usable_checks(context.stream, context.validator)
        new_repair = _repair(options)
        # The repair is compiled now to report mistakes early, and again below with the gate's read options.
        new_repair(context.options)
        resolution = context.resolution("replayed", options.reason, options.by, options.texts())
        # With --as-version one contract checks every record, so the gate's choice by type does not apply.
        ignored = () if options.as_version is None else TYPE_SETTINGS
        store = context.connect([name for name in REPLAY_SETTINGS if name not in ignored])
        if context.stream is not context.given:
            require_usable_checks(context.stream, context.validator)
        if options.as_version is not None and context.stream.upgrade_to is not None:
            _require_no_version_field(job, store.state.gate)
        repair = new_repair(context.options)
        valid = valid_topic(context, options)
        if options.dry_run and _reveals_values(job, options):
            context.record_unmasking(options.texts())
        outcomes = Outcomes()
        with suppress(Stopped):
            writer = context.ledger_writer(resolution, dry_run=options.dry_run)
            # The end offsets are fixed here, so that a replay ends however fast the gate adds to the quarantine.
            is_ordered = bool(store.state.ordered) or context.stream.keeps_key_order
            extent = store.settled_extent(store.name) if is_ordered else store.extent()
            replay = new_replay(context, options, repair, writer, valid, extent)
            outcomes = replay.outcomes
            if not is_ordered:
                replay.run(context.chosen(store.open_records(extent, "Replaying")))
            # A stream that no longer keeps its keys in order can still have held records from when it did.
            if is_ordered or context.has_held_records:
                order = context.key_order(extent)
                order.read(context.chosen if is_ordered else None)
                if options.allow_stale or options.allow_duplicates:
                    order.keep_to_chosen_keys()
                replay.run_in_order(order)
        if not options.dry_run:
            context.record_outcome(resolution, {str(hold): count for hold, count in outcomes.held.items()})
        previews = outcomes.previews if options.dry_run else []
        return ReplayReport(
            valid.name,
            outcomes.chosen,
            store.ledger.runs.get(resolution, ClosedRecords()),
            outcomes.held,
            outcomes.reasons,
            [preview_of(attempt, hold, context.events, unmask=options.unmask) for attempt, hold in previews],
            context.stream.semantics is not None,
            options.dry_run,
            context.stop.is_set(),
            context.notes(),
            Release.of(store.ledger, resolution, outcomes.not_released),
        )


def check_replay(job: Job, options: ReplayOptions) -> None:
    """Raises `UsageError` for a mistake in the filters or the repair. It contacts no broker."""
    with open_context(job, needs_contracts=True) as context:
        _repair(options)(context.options)


def valid_topic(context: QuarantineContext, options: ReplayOptions) -> Topic:
    """Describes the valid topic, checks that it may be written to, and tells the producer its size limit."""
    valid = context.store.topic(context.stream.valid or "")
    if not options.dry_run:
        require_operation(valid, "WRITE")
    if valid.max_bytes:
        context.store.clients.compression.limits = {valid.name: valid.max_bytes}
    return valid


def new_replay(
    context: QuarantineContext,
    options: ReplayOptions,
    repair: Repair,
    writer: LedgerWriter,
    valid: Topic,
    extent: Extent,
) -> Replay:
    limit = context.rate_limit(None if options.dry_run else options.rate)
    staleness = context.staleness(extent, merges=options.merge)
    revalidator = _revalidator(context, options, repair, valid, extent, staleness)
    return Replay(revalidator, writer, _guards(context, options, context.given, staleness), limit, context.stop)


def _reveals_values(job: Job, options: ReplayOptions) -> bool:
    """Whether a dry run counts as an unmasking. On the command line only `--unmask` does."""
    return options.unmask if job.user is None else options.reveals_values or job.criteria.reveals_values


def _with_version(job: Job, text: str) -> Job:
    place = Place("--as-version")
    if (version := Version.parse(text)) is None:
        raise UsageError(Problem(place, f"'{text}' is not a version", "Write a version as 1, 1.2 or 1.2.0."))
    if any(stream.types for stream in job.settings.streams):
        message = "it names a version of one contract, but `types` gives the stream several"
        raise UsageError(Problem(place, message, "Use settings with one `contract`, and filter for its records."))
    pinned = {"version": version, "version_field": None}
    streams = tuple(stream.model_copy(update=pinned) for stream in job.settings.streams)
    return replace(job, settings=job.settings.model_copy(update={"streams": streams}))


def _require_no_version_field(job: Job, gate: GateSettings | None) -> None:
    """Refuses `--as-version` where it would leave an upgraded event naming its old version."""
    given = job.settings.only_stream()
    from_gate = {} if gate is None else settings_from_gate(given, gate, ["version_field"])
    if (field := from_gate.get("version_field", given.version_field)) is not None:
        message = f"the stream upgrades records, and they name their version in the field '{field}'"
        raise UsageError(Problem(Place("--as-version"), message, f"Give --set {field}=VERSION in its place."))


def _repair(options: ReplayOptions) -> Callable[[ReadOptions], Repair]:
    schema_id = None if options.schema_id is None else parse_schema_id(options.schema_id)
    if options.schema_id is not None and schema_id is None:
        raise UsageError(Problem(Place("--schema-id"), f"'{options.schema_id}' is no id", "Give a number or a GUID."))
    function = None if options.function is None else _load_function(options.function)
    return partial(Repair, options.sets, options.drops, function, schema_id)


def _revalidator(
    context: QuarantineContext,
    options: ReplayOptions,
    repair: Repair,
    valid: Topic,
    extent: Extent,
    staleness: StalenessGuard | None,
) -> Revalidator:
    stream = context.stream
    # Nothing that fails may be sent, and no version is waited for, whatever the gate is set to do.
    strict = stream.model_copy(update={"mode": Mode.ENFORCE, "stamp": True, "version_wait": timedelta()})
    constraints, registration = (
        TopicConstraints(needs_key=valid.compacted),
        context.registration(dry_run=options.dry_run),
    )
    return Revalidator(
        stream=stream,
        router=router_for(strict, context.validator, constraints, context.quality(), registration),
        partition_counts={valid.name: valid.partitions, extent.topic: len(extent.offsets)},
        repair=repair,
        events=context.events,
        force_version=options.as_version is not None,
        merger=staleness if options.merge else None,
    )


def _guards(
    context: QuarantineContext, options: ReplayOptions, given: StreamSettings, staleness: StalenessGuard | None
) -> list[ReplayGuard]:
    as_version, matches_gate = options.as_version is not None, context.store.state.gate is not None
    guards: list[ReplayGuard] = [
        MissingSettingsGuard(
            given, context.validator, context.options, as_version=as_version, matches_gate=matches_gate
        )
    ]
    if staleness and not options.allow_stale:
        guards.append(staleness)
    if not options.allow_duplicates and any(checks.blocking_unique_keys for checks in context.validator.checks):
        guards.append(context.uniqueness_guard(dry_run=options.dry_run))
    return guards


def _load_function(name: str) -> Function:
    """Finds the function that `--repair` names, in a Python file, the current folder or an installed module."""
    flag = Place("--repair")
    module, _, attribute = name.rpartition(":")
    if not module or not attribute:
        raise UsageError(Problem(flag, f"'{name}' names no function", "Write module:function or file.py:function."))
    is_file = module.lower().endswith(".py")
    folder = str(Path(module).parent.absolute() if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        members = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    except Exception as error:
        message = f"'{module}' cannot be loaded: {type(error).__name__}: {error}"
        raise UsageError(Problem(flag, message, "Name a Python file in UTF-8, or a module in this folder.")) from None
    if not callable(members.get(attribute)):
        known = [key for key, member in members.items() if callable(member) and not key.startswith("_")]
        hint = suggest(attribute, known) if known else "Define it there."
        raise UsageError(Problem(flag, f"'{module}' has no function '{attribute}'", hint))
    return Function(name, members[attribute])
