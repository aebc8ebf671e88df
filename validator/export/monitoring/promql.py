"""Builds the PromQL and Go templates for alerts and the dashboard. A contract's text is always quoted in them."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from textwrap import indent

from validator.contract.timestamps import format_duration

# `$` and `{` are escaped too, since Grafana fills in `$name` and a brace could start a template action.
_SPECIAL = '"\\${'
_LINE = 100


def quoted(text: str) -> str:
    """Returns a string literal that is valid in both PromQL and Go templates."""
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character.isprintable() and character not in _SPECIAL:
        return character
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="replace"))


def verbatim(text: str) -> str:
    """Returns a template that prints this text. Prometheus and Grafana expand every label and annotation."""
    return "{{ " + quoted(text) + " }}" if "{" in text or "$" in text else text


def number(value: float | Decimal) -> str:
    return f"{Decimal(str(value)).normalize():f}"


def percent(fraction: float | Decimal) -> str:
    return number(Decimal(str(fraction)) * 100) + "%"


@dataclass(frozen=True)
class Series:
    """Some series of one metric, and the labels that stay when replicas and versions are added up."""

    metric: str
    by: str = "stream"
    matchers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.metric + ("{" + ", ".join(self.matchers) + "}" if self.matchers else "")

    def having(self, **labels: str) -> "Series":
        return self.matching(*(f"{label}={quoted(value)}" for label, value in labels.items()))

    def matching(self, *matchers: str) -> "Series":
        return Series(self.metric, self.by, self.matchers + matchers)

    def across(self, aggregation: str, ago: timedelta | None = None) -> str:
        return f"{aggregation} by ({self.by}) ({self}{_offset(ago)})"

    def over(self, aggregation: str, function: str, window: timedelta | str, ago: timedelta | None = None) -> str:
        span = window if isinstance(window, str) else format_duration(window)
        return f"{aggregation} by ({self.by}) ({function}({self}[{span}]{_offset(ago)}))"

    def increase(self, window: timedelta | str, ago: timedelta | None = None) -> str:
        """Takes each replica's increase before the sum, or one restart would look like a reset of them all."""
        return self.over("sum", "increase", window, ago)

    def existed(self, ago: timedelta) -> str:
        """Matches series that existed that long ago, so that a new stream does not seem to have been empty."""
        return self.across("group", ago)


def _offset(ago: timedelta | None) -> str:
    return f" offset {format_duration(ago)}" if ago else ""


def bracketed(expression: str) -> str:
    if "\n" in expression or len(expression) > _LINE:
        return f"(\n{indent(expression, '  ')}\n)"
    return f"({expression})"


def lines(*parts: str) -> str:
    return "\n".join(parts)


FAILED = 'outcome=~"quarantined|observed"'


@dataclass(frozen=True)
class Scope:
    """Label matchers that narrow each metric with a `contract` label."""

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
        """Returns the share of failed records. With no records it is NaN, which exceeds no limit."""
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
    """Takes each partition once, since two replicas may both report it during a rebalance."""
    return f"sum by (stream) ({Series('validator_consumer_lag', 'stream, partition', matchers).across('max')})"
