"""The report of `validator quarantine summary`, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from validator.commands.report import Block, Span, Styled
from validator.commands.terminal import console, printable
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.quarantine.reading.masking import MASK, Masked
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.report import (
    duration_text,
    labelled,
    optional_time,
    readable,
    resolution_data,
    time_in_seconds,
    time_range,
)
from validator.quarantine.storage.records import State
from validator.quarantine.summary import CauseReport, Summary, Timeline
from validator.transform.paths import ABSENT
from validator.verdict import Code, subject_of

TIMELINE_STEPS = 24
_BARS, _ASCII_BARS = "·▁▂▃▄▅▆▇█", "_.:-=+*%#"
_MAX_CAUSES = 20
_MAX_PRODUCERS = 10
_SAMPLE_LENGTH = 80
_SOON_MS = 24 * 3600 * 1000
_UNNAMED = "(unnamed)"
_EXPIRED = (
    "The expired records were deleted from the topic while open, and only the source may still hold them. "
    "To keep the others, set the topic's retention.ms and retention.bytes to -1."
)
_HELD = "valid, and released in order once the earlier records of their keys are replayed or discarded"
_SUPERSEDED = {
    Superseded.FULLY: "superseded by a later record of the same key",
    Superseded.PARTLY: "partly superseded: later updates lack a column, which replay --merge delivers",
    Superseded.POSSIBLY: "possibly superseded",
}


def summary_text(report: Summary) -> Iterator[Block]:
    yield from _counts_text(report)
    for explained in report.causes[:_MAX_CAUSES]:
        yield ""
        yield from cause_text(explained, report)
    if hidden := report.causes[_MAX_CAUSES:]:
        yield ""
        yield Styled(f"And {counted(len(hidden), 'rarer cause')}: filter, or use --format json.", "dim")
    if _has_masked_samples(report):
        yield ""
        yield Styled("*** hides what could be personal. --unmask shows it.", "dim")
    if _names_producers(report):
        yield ""
        yield Styled(f"By producer (header '{report.producer_header}')", "bold")
        producers = [(printable(name or _UNNAMED), timeline) for name, timeline in report.producers[:_MAX_PRODUCERS]]
        width = max(len(name) for name, _ in producers)
        for name, timeline in producers:
            yield [f"{timeline.count:>{_count_width(report)},}  {name:<{width}}  ", *_seen(timeline, report.timeline)]
    if report.runs:
        yield ""
        yield Styled("Latest in the ledger", "bold")
    for resolution, closed in report.runs:
        why = "".join(f"; {part}" for part in (resolution.reason, *resolution.repairs) if part)
        yield f"  {time_in_seconds(resolution.at)}  {resolution.by} {resolution.state} {closed.records:,}{why}"
        if resolution.state == "replayed" and closed.first_ms and closed.last_ms:
            yield Styled(f"    to backfill: {time_text(closed.first_ms)} to {time_text(closed.last_ms)}", "dim")
    yield from report.notes.text()


def cause_text(explained: CauseReport, report: Summary) -> Iterator[Block]:
    cause, group, owner, width = explained.cause, explained.group, explained.owner, _count_width(report)
    subject = subject_of(cause.code, cause.field, cause.rule)
    yield [
        Styled(f"{group.timeline.count:>{width},}  ", "bold"),
        Styled(cause.code, "bold" if cause.code is Code.HELD else "bold red"),
        Styled(f"  {subject}" if subject else "", "bold"),
        Styled(f"  ({cause.contract} {cause.version})", "dim"),
    ]
    indent = width + 2
    yield " " * indent + (_HELD if cause.code is Code.HELD else group.message)
    if group.waiting:
        yield labelled("holds", f"{counted(group.waiting, 'later record')} of the same keys", indent=indent)
    yield labelled("seen", *_seen(group.timeline, report.timeline), indent=indent)
    if _names_producers(report):
        producers = group.producers.most_common(_MAX_PRODUCERS)
        yield labelled("from", ", ".join(f"{name or _UNNAMED} ({count:,})" for name, count in producers), indent=indent)
    if owner is not None:
        yield labelled("owner", ", ".join(filter(None, (owner.team, owner.slack, owner.email))), indent=indent)
    if explained.consumers:
        yield labelled("read by", ", ".join(explained.consumers), indent=indent)
    for number, sample in enumerate(group.samples):
        values = ", ".join(f"{path} = {readable(value, _SAMPLE_LENGTH)}" for path, value in sample.values.items())
        yield labelled("" if number else "samples", f"{sample.position}  {values}".rstrip(), indent=indent)


def _counts_text(report: Summary) -> Iterator[Block]:
    counts = ", ".join(f"{report.states[state]:,} {state}" for state in State)
    yield Styled(f"{report.topic}: {counts}" + (f", {report.expired:,} expired" if report.expired else ""), "bold")
    if report.expired:
        yield Styled(_EXPIRED, "bold red")
    if report.held:
        yield f"Of the open records, {report.held:,} only wait behind an earlier record of the same key."
    if report.open_elsewhere:
        yield f"The filters leave out {counted(report.open_elsewhere, 'open record')}."
    yield from _retention_text(report)
    if report.superseded:
        yield "Of the open records, a replay holds back these (choose them with --superseded):"
    for kind, count in report.superseded.most_common():
        yield f"{count:>{_count_width(report)},}  {_SUPERSEDED[kind]}"


def _retention_text(report: Summary) -> Iterator[Block]:
    if report.oldest_ms is None:
        return
    age = f"The oldest open record came {duration_text(report.now_ms - report.oldest_ms)} ago"
    if (ends_ms := report.retention.ends_ms(report.oldest_ms)) is None:
        yield f"{age}."
    elif (left_ms := ends_ms - report.now_ms) > 0:
        style = "bold red" if left_ms < _SOON_MS else ""
        yield Styled(
            f"{age}. Retention can remove it in {duration_text(left_ms)}, at {time_in_seconds(ends_ms)}.", style
        )
    else:
        yield Styled(f"{age}. It is past the topic's retention, and can be removed at any moment.", "bold red")
    if report.retention.bytes is not None:
        yield Styled(f"A partition that outgrows {report.retention.bytes:,} bytes loses records sooner.", "yellow")


def _seen(timeline: Timeline, whole: Timeline) -> list[Span]:
    """Draws a sparkline with its first and last time. All sparklines span the same period, so they can be compared."""
    counts = timeline.over(whole.first_ms, whole.last_ms, TIMELINE_STEPS)
    bars = _BARS if console().encoding.startswith("utf") else _ASCII_BARS
    spark = "".join(bars[-(-count * (len(bars) - 1) // max(counts))] for count in counts)
    return [Styled(spark, "cyan"), f"  {time_in_seconds(timeline.first_ms)} to {time_in_seconds(timeline.last_ms)}"]


def _has_masked_samples(report: Summary) -> bool:
    samples = (sample for explained in report.causes[:_MAX_CAUSES] for sample in explained.group.samples)
    return any(MASK in path or isinstance(held, Masked) for it in samples for path, held in it.values.items())


def _names_producers(report: Summary) -> bool:
    return any(name is not None for name, _ in report.producers)


def _count_width(report: Summary) -> int:
    return len(f"{report.timeline.count:,}") + 2


def summary_data(report: Summary) -> dict[str, Any]:
    return {
        **{state: report.states[state] for state in State},
        "held": report.held,
        "expired": report.expired,
        **{kind: None if report.notes.order_unchecked else report.superseded[kind] for kind in Superseded},
        "topic": report.topic,
        "oldest_open": optional_time(report.oldest_ms),
        "oldest_open_expires": optional_time(report.retention.ends_ms(report.oldest_ms)),
        "causes": [_cause_data(each, report) for each in report.causes],
        "producers": [{"name": name, **_seen_data(timeline, report.timeline)} for name, timeline in report.producers],
        "runs": [
            {**resolution_data(resolution), "count": closed.records, **time_range(closed)}
            for resolution, closed in report.runs
        ],
        **report.notes.data(),
    }


def _cause_data(explained: CauseReport, report: Summary) -> dict[str, Any]:
    group = explained.group
    return {
        **explained.cause._asdict(),
        **_seen_data(group.timeline, report.timeline),
        "message": group.message,
        "waiting": group.waiting if report.has_waiting or not report.held else None,
        "owner": explained.owner and explained.owner.team,
        "consumers": explained.consumers,
        "producers": [{"name": name, "count": count} for name, count in group.producers.most_common()],
        "samples": [
            {"position": it.position, "values": {path: held for path, held in it.values.items() if held is not ABSENT}}
            for it in group.samples
        ],
    }


def _seen_data(timeline: Timeline, whole: Timeline) -> dict[str, Any]:
    return {
        "count": timeline.count,
        "first_seen": time_text(timeline.first_ms),
        "last_seen": time_text(timeline.last_ms),
        "timeline": timeline.over(whole.first_ms, whole.last_ms, TIMELINE_STEPS),
    }
