"""Warnings that repeat while a stream is in trouble, so that the log alone is enough to notice it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from structlog.typing import FilteringBoundLogger

from validator.contract.model import Contract
from validator.contract.quality import quarantine_budget
from validator.gate.observer import BatchReport, Outcome, State

REPEAT_SECONDS = 30.0
# A share of fewer records says little, so a quiet stream is watched for longer.
_FEWEST_RECORDS = 20


class RepeatingWarnings:
    def __init__(self, log: FilteringBoundLogger, clock: Callable[[], float]) -> None:
        self._log = log
        self._clock = clock
        self._budgets: dict[str, float] = {}
        # By contract, since the rate was last looked at.
        self._records: Counter[str] = Counter()
        self._quarantined: Counter[str] = Counter()
        self._rate_due_at = -math.inf
        # What is wrong, by the log event that says so: the reason, and when to say it again.
        self._troubles: dict[str, tuple[str, float]] = {}

    def set_contracts(self, contracts: Sequence[Contract]) -> None:
        """Versions come oldest first, so the newest sets the budget."""
        self._budgets = {contract.name: quarantine_budget(contract.quality) for contract in contracts}

    def set_state(self, state: State, reason: str) -> None:
        for troubled in (State.PAUSED, State.RECOVERING, State.FAILED):
            self._set_trouble(f"stream still {troubled}", reason if state is troubled else "")

    def set_reload_failure(self, reason: str) -> None:
        self._set_trouble("reload still failing", reason)

    def count(self, report: BatchReport) -> None:
        for judged, count in report.records.items():
            self._records[judged.contract] += count
            self._quarantined[judged.contract] += count * (judged.outcome is Outcome.QUARANTINED)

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
