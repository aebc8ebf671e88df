"""The series and measures that both the alerts and the dashboard read."""

from dataclasses import dataclass
from datetime import timedelta

from validator.export.monitoring.promql import Series, bracketed, lines

FAILED = 'outcome=~"quarantined|observed"'


@dataclass(frozen=True)
class Scope:
    """Narrows each metric that has a `contract` label."""

    matchers: tuple[str, ...]

    def series(self, metric: str, by: str = "stream, contract") -> Series:
        return Series(metric, by, self.matchers)

    def quality(self, measure: str) -> Series:
        return self.series(f"validator_quality_{measure}", "stream, contract, check")

    @property
    def records(self) -> Series:
        return self.series("validator_records_total")

    @property
    def budget(self) -> str:
        return self.series("validator_quarantine_budget").across("min")

    def failure_rate(self, window: timedelta | str) -> str:
        """With no records it is NaN, which is above no limit."""
        return lines(self.records.matching(FAILED).increase(window), f"/ {self.records.increase(window)}")

    def failed_share(self, window: timedelta | str) -> str:
        return self.per_value(self.quality("failed_total").increase(window), window)

    def mean(self, window: timedelta | str, ago: timedelta | None = None) -> str:
        total = self.quality("sum_total")
        positive, negative = (total.having(sign=sign).increase(window, ago) for sign in ("positive", "negative"))
        return self.per_value(bracketed(lines(positive, f"- {negative}")), window, ago)

    def per_value(self, amount: str, window: timedelta | str, ago: timedelta | None = None) -> str:
        return lines(amount, f"/ {self.quality('checked_total').increase(window, ago)}")


def lag(*matchers: str) -> str:
    """In a rebalance, two replicas may report one partition for the length of a scrape."""
    return f"sum by (stream) ({Series('validator_consumer_lag', 'stream, partition', matchers).across('max')})"
