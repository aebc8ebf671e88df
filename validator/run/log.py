"""What a stream says in the log."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from structlog.typing import FilteringBoundLogger

from validator.contract.model import Contract
from validator.gate.observer import BatchReport, Condition, Observer, Outcome, State
from validator.run.repeating_warnings import RepeatingWarnings

_PROGRESS_SECONDS = 60
_CAUSES_SHOWN = 5


class LoggingObserver:
    """Passes everything on. Records are summed up once a minute, so a flood of bad ones is no flood of lines."""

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
        for judged, count in report.records.items():
            self._totals[judged.outcome] += count
        for cause, count in report.violations.items():
            self._causes[cause.code, cause.field, cause.rule] += count
        if report.omitted:
            self._log.error("parts of records omitted", records=report.omitted)

    def aborted(self) -> None:
        self._observer.aborted()

    def lag_measured(self, lag: Mapping[int, int]) -> None:
        self._observer.lag_measured(lag)

    def _summary(self) -> dict[str, object]:
        """Since the process started."""
        summary: dict[str, object] = {outcome.value: self._totals[outcome] for outcome in Outcome}
        if self._causes:
            commonest = self._causes.most_common(_CAUSES_SHOWN)
            summary["top_causes"] = {" ".join(filter(None, cause)): count for cause, count in commonest}
        return summary
