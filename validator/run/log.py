"""Writes a stream's log: its changes of state, its progress, and warnings that repeat while it is in trouble."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from structlog.typing import FilteringBoundLogger

from validator.contract.model import Contract
from validator.contract.quality import quarantine_budget, why_unwatched
from validator.errors import InfrastructureError, UsageError
from validator.gate.observer import BatchReport, Condition, Observer, Outcome, State
from validator.gate.validators import StreamValidator
from validator.settings.model import StreamSettings

_PROGRESS_SECONDS = 60
_CAUSES_SHOWN = 5
REPEAT_SECONDS = 30.0
# A quarantine rate over fewer records than this says little, so a quiet stream is counted for longer.
_FEWEST_RECORDS = 20


def safe_message(error: Exception) -> str:
    """Describes an error for the log. An unexpected one is only named, because its text could quote a payload."""
    return str(error) if isinstance(error, UsageError | InfrastructureError) else f"unexpected {type(error).__name__}"


class LoggingObserver:
    """Logs what the gate reports, and passes it on to another observer.

    Records are summed up once a minute, so that a flood of invalid ones does not flood the log.
    """

    def __init__(self, observer: Observer, log: FilteringBoundLogger) -> None:
        self._observer = observer
        self._log = log
        self.warnings = RepeatingWarnings(log, time.monotonic)
        self._totals: Counter[Outcome] = Counter()
        self._causes: Counter[tuple[str, str, str]] = Counter()
        self._condition = Condition()
        self._logged_total = 0
        self._progress_at = time.monotonic() + _PROGRESS_SECONDS

    def contracts_in_force(self, contracts: Sequence[Contract], shadow: Contract | None = None) -> None:
        self._observer.contracts_in_force(contracts, shadow)
        self.warnings.set_contracts(contracts)
        for name, versions in groupby(contracts, lambda contract: contract.name):
            self._log.info("contract in force", contract=name, versions=[contract.version for contract in versions])
        if shadow is not None:
            self._log.info("shadow in force", contract=shadow.name, version=shadow.version)

    def condition_changed(self, condition: Condition) -> None:
        self._observer.condition_changed(condition)
        self.warnings.set_reload_failure(condition.reload_failure)
        before, self._condition = self._condition, condition
        if condition.reload_failure and condition.reload_failure != before.reload_failure:
            self._log.error("reload failed", reason=condition.reload_failure, effect="the last good contracts stay")
        elif before.reload_failure and not condition.reload_failure:
            self._log.info("reload succeeded")
        for check, reason in condition.not_run.items():
            if reason and reason != before.not_run.get(check):
                self._log.warning("quality check not run", contract=check.contract, check=check.check, reason=reason)

    def state_changed(self, state: State, reason: str) -> None:
        self._observer.state_changed(state, reason)
        self.warnings.set_state(state, reason)
        details = {"reason": reason} if reason else {}
        if state is State.FAILED:
            self._log.error(f"stream {state}", **details, **self._summary())
        elif state is State.STOPPED:
            self._log.info(f"stream {state}", **self._summary())
        else:
            (self._log.warning if reason else self._log.info)(f"stream {state}", **details)

    def heartbeat(self) -> None:
        self._observer.heartbeat()
        self.warnings.log_what_is_due()
        if (now := time.monotonic()) >= self._progress_at and self._totals.total() > self._logged_total:
            self._progress_at, self._logged_total = now + _PROGRESS_SECONDS, self._totals.total()
            self._log.info("progress", **self._summary())

    def committed(self, report: BatchReport) -> None:
        self._observer.committed(report)
        self.warnings.count(report)
        for labels, count in report.records.items():
            self._totals[labels.outcome] += count
        for cause, count in report.violations.items():
            self._causes[cause.code, cause.field, cause.rule] += count
        if report.omitted:
            self._log.error("parts of records omitted", records=report.omitted)

    def aborted(self) -> None:
        self._observer.aborted()

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        self._observer.lag_measured(lag)

    def _summary(self) -> dict[str, object]:
        """Returns the totals since the process started."""
        summary: dict[str, object] = {outcome.value: self._totals[outcome] for outcome in Outcome}
        if self._causes:
            commonest = self._causes.most_common(_CAUSES_SHOWN)
            summary["top_causes"] = {" ".join(filter(None, cause)): count for cause, count in commonest}
        return summary


class RepeatingWarnings:
    """Repeats warnings while a stream is in trouble, so that the log alone is enough to notice it."""

    def __init__(self, log: FilteringBoundLogger, clock: Callable[[], float]) -> None:
        self._log = log
        self._clock = clock
        self._budgets: dict[str, float] = {}
        # These count each contract's records since its rate was last checked.
        self._records: Counter[str] = Counter()
        self._quarantined: Counter[str] = Counter()
        self._rate_due_at = -math.inf
        # For each log event that is being repeated, this holds the reason and when to log it next.
        self._troubles: dict[str, tuple[str, float]] = {}

    def set_contracts(self, contracts: Sequence[Contract]) -> None:
        # Versions come oldest first, so the newest sets the budget.
        self._budgets = {contract.name: quarantine_budget(contract.quality) for contract in contracts}

    def set_state(self, state: State, reason: str) -> None:
        for troubled in (State.PAUSED, State.RECOVERING, State.FAILED):
            self._set_trouble(f"stream still {troubled}", reason if state is troubled else "")

    def set_reload_failure(self, reason: str) -> None:
        self._set_trouble("reload still failing", reason)

    def count(self, report: BatchReport) -> None:
        for labels, count in report.records.items():
            self._records[labels.contract] += count
            self._quarantined[labels.contract] += count * (labels.outcome is Outcome.QUARANTINED)

    def log_what_is_due(self) -> None:
        now = self._clock()
        for event, (reason, due_at) in list(self._troubles.items()):
            if now >= due_at:
                self._troubles[event] = reason, now + REPEAT_SECONDS
                self._log.warning(event, reason=reason)
        if now >= self._rate_due_at:
            for contract in [name for name, count in self._records.items() if count >= _FEWEST_RECORDS]:
                self._rate_due_at = now + REPEAT_SECONDS
                self._warn_of_rate(contract, self._quarantined.pop(contract), self._records.pop(contract))

    def _set_trouble(self, event: str, reason: str) -> None:
        if reason:
            self._troubles[event] = reason, self._troubles.get(event, ("", self._clock() + REPEAT_SECONDS))[1]
        else:
            self._troubles.pop(event, None)

    def _warn_of_rate(self, contract: str, quarantined: int, records: int) -> None:
        if quarantined / records > (budget := self._budgets.get(contract, quarantine_budget(()))):
            reason = (
                f"{quarantined:,} of the last {records:,} records ({quarantined / records:.1%}) were quarantined, "
                f"which is above the budget of {100 * budget:g}%. `validator quarantine summary` shows why."
            )
            self._log.warning("quarantine rate high", contract=contract, reason=reason)


def startup_warnings(stream: StreamSettings, validator: StreamValidator) -> Iterator[tuple[str, str]]:
    """Yields a log event and a reason for each way in which a stream will not do what its user may expect."""
    for name, versions in validator.versions.items():
        if stream.version in versions.history.withdrawn:
            reason = f"version {stream.version} of '{name}' is withdrawn, so the stream runs as if it had no --version."
            yield "pinned version withdrawn", reason
        if versions.needs_header:
            reason = (
                f"the versions of '{name}' differ in Avro layout, so a record without the header "
                f"'{stream.version_header}' fails as unknown_version. Send it, or pin a version with --version."
            )
            yield "version header needed", reason
        if versions.would_guess:
            where = f"field '{stream.version_field}'" if stream.version_field else f"header '{stream.version_header}'"
            reason = (
                f"the stream upgrades '{name}', so a record without the {where} fails as unknown_version. "
                "Send it, give --version for the records that lack it, or give each version an 'effective_from'."
            )
            yield "version needed to upgrade", reason
        for obstacle in versions.upgrade_obstacles:
            yield "no upgrade", f"'{name}': {obstacle}. Such records fail as upgrade_failed."

    contracts = (*validator.contracts, *validator.key_contracts)
    for sentence in dict.fromkeys(sentence for contract in contracts for sentence in contract.unenforced):
        yield "not enforced", sentence

    checks = [check for contract in validator.contracts for check in contract.quality]
    if names := sorted({f"'{check.name}'" for check in checks if why_unwatched(check)}):
        yield "checks left to audit", f"the gate does not run {', '.join(names)}. Only `validator audit` does."

    tables = {foreign_key.target.table for each in validator.checks for foreign_key in each.foreign_keys}
    for table in sorted(stream.references.keys() - tables):
        yield "quality check in doubt", f"no check refers to the table '{table}'."
