"""`validator quarantine history`: who replayed, discarded or unmasked what, when and why."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from validator.commands.report import Block, Styled
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.kafka.scan import MissingTopic, Scanner
from validator.quarantine.context import Job, quiet_logs
from validator.quarantine.reading.masking import MASK
from validator.quarantine.report import labelled, time_in_seconds, time_range
from validator.quarantine.sharing import quarantines_of
from validator.quarantine.storage.ledger import Audit, ClosedRecords, Ledger, Outcome, ledger_topic
from validator.quarantine.storage.ledger_topic import LedgerLost, LedgerReader
from validator.quarantine.storage.state import read_state
from validator.settings.model import StreamSettings


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """One replay, discard or unmasking."""

    stream: str
    action: str
    run: str
    at: int
    # Who signed in to the console. It is empty for the command line.
    user: str
    # Whom Kafka authenticated. It is empty for an entry of a release that did not record it.
    principal: str
    # The name that was given with `--by`, or else `user@host`. Nobody has checked it.
    by: str
    reason: str
    filters: tuple[str, ...]
    repairs: tuple[str, ...]
    # How many records were closed or shown. It is None for a command that recorded its unmasking before it read any.
    records: int | None
    # How many of the chosen records stayed open, by reason. An older release did not record it, so `chosen` is None.
    chosen: int | None
    left_open: Mapping[str, int]
    stopped: bool
    # The source positions of the records that the console showed unmasked.
    positions: tuple[str, ...]
    closed: ClosedRecords

    def without_where(self) -> "HistoryEntry":
        """Hides the expression of `--where`. One such as `raw.is_minor` tells a masked value of each chosen record."""
        return replace(self, filters=tuple(f"where {MASK}" if it.startswith("where ") else it for it in self.filters))

    def data(self) -> dict[str, Any]:
        unknown = {"user": self.user or None, "principal": self.principal or None}
        members = {name: value for name, value in vars(self).items() if name != "closed"}
        return members | unknown | {"at": time_text(self.at)} | time_range(self.closed)

    def text(self) -> Iterator[Block]:
        count = "records" if self.records is None else counted(self.records, "record")
        yield Styled(f"{time_in_seconds(self.at)}  {self.action} {count} of {self.stream}", "bold")
        left_open = ", ".join(f"{count:,} {why}" for why, count in self.left_open.items())
        for label, lines in (
            ("user", [self.user]),
            ("kafka", [self.principal or "(not recorded)"]),
            ("claimed", [self.by if self.by != self.user else ""]),
            ("reason", [self.reason]),
            ("filter", self.filters),
            ("repair", self.repairs),
            ("shown", [", ".join(self.positions)]),
            ("left", [left_open and f"open: {left_open}", "stopped before the end" if self.stopped else ""]),
        ):
            for number, line in enumerate(filter(None, lines)):
                yield labelled("" if number else label, line)
        yield ""


@dataclass(frozen=True)
class HistoryReport:
    entries: list[HistoryEntry]
    # What each ledger that is not whole has lost.
    losses: list[str]

    def data(self) -> dict[str, Any]:
        return {"entries": [entry.data() for entry in self.entries], "losses": self.losses}

    def text(self) -> Iterator[Block]:
        for entry in self.entries:
            yield from entry.text()
        yield Styled(f"{len(self.entries):,} in the history.", "dim")
        yield from (Styled(f"The history is not whole: {loss}.", "bold red") for loss in self.losses)


def history_of(ledger: Ledger, name_of: Callable[[str], str | None]) -> Iterator[HistoryEntry]:
    """Yields a ledger's history. `name_of` names the stream of a source topic, or gives None to leave it out."""
    for resolution in {**ledger.runs, **ledger.notes}:
        closed, note = ledger.runs.get(resolution, ClosedRecords()), ledger.notes.get(resolution)
        sources = closed.sources | ({note.topic} if note else set())
        if not (names := sorted(filter(None, map(name_of, sources)))):
            continue
        audit, outcome = resolution.audit or Audit(), note.outcome if note else Outcome()
        is_unmasking = resolution.state == "unmasked"
        yield HistoryEntry(
            stream=names[0],
            action=resolution.state,
            run=resolution.run,
            at=resolution.at,
            user=audit.user,
            principal=audit.principal,
            by=resolution.by,
            reason=resolution.reason,
            filters=audit.filters,
            repairs=audit.repairs or resolution.repairs,
            records=outcome.shown if is_unmasking else closed.records,
            chosen=None if is_unmasking or not resolution.audit else closed.records + sum(outcome.left_open.values()),
            left_open=outcome.left_open,
            stopped=outcome.stopped,
            positions=outcome.positions,
            closed=closed,
        )


def newest_first(entries: Iterable[HistoryEntry]) -> list[HistoryEntry]:
    return sorted(entries, key=lambda entry: entry.at, reverse=True)


def read_history(job: Job) -> HistoryReport:
    """Reads the history of every stream. It shows what is left of a damaged ledger, and says that it is damaged."""
    entries: list[HistoryEntry] = []
    losses: dict[str, None] = {}
    with quiet_logs(job.settings), closing(Scanner.of(job.settings)) as scanner:
        quarantines = quarantines_of(job.settings)
        for done, quarantine in enumerate(quarantines):
            job.progress("Reading the ledger", done, len(quarantines))
            reader = LedgerReader(scanner, ledger_topic(quarantine.topic))
            losses |= dict.fromkeys(_read_ledger(scanner, reader, quarantine.streams))
            entries += history_of(reader.ledger, quarantine.name_of)
    since_ms, until_ms = job.criteria.since_ms, job.criteria.until_ms
    wanted = (
        it for it in entries if (since_ms is None or it.at >= since_ms) and (until_ms is None or it.at < until_ms)
    )
    return HistoryReport(newest_first(wanted), list(losses))


def _read_ledger(scanner: Scanner, reader: LedgerReader, streams: list[StreamSettings]) -> Iterator[str]:
    """Reads a ledger, and yields what the streams' checkpoints show that it has lost."""
    checkpoints = []
    for stream in streams:
        with suppress(MissingTopic):
            checkpoints.append(read_state(scanner, stream).checkpoint)
    reader.accept_losses()
    try:
        reader.catch_up()
    except MissingTopic:
        # A mistyped name must not look like an empty history. A pattern's topics may just not have been made yet.
        if not streams[0].pattern:
            scanner.extent(streams[0].quarantine or "")
    for checkpoint in checkpoints or [None]:
        try:
            reader.verify(checkpoint)
        except LedgerLost as lost:
            yield lost.problems[0].message
