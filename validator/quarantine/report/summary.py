"""The text report of `validator quarantine summary`."""

from rich.console import Console
from rich.text import Text

from validator.commands.terminal import printable
from validator.errors import counted
from validator.quarantine.reading.masking import MASK, Masked
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.report.as_text import labelled, print_line, print_notes
from validator.quarantine.report.values import duration_text, readable, time_in_seconds, time_text
from validator.quarantine.storage.records import State
from validator.quarantine.summary import CauseReport, Summary, Timeline

_STEPS = 24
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
_SUPERSEDED = {
    Superseded.FULLY: "superseded by a later record of the same key",
    Superseded.PARTLY: "partly superseded: later updates lack a column, which replay --merge delivers",
    Superseded.POSSIBLY: "possibly superseded",
}


def print_summary(report: Summary, out: Console) -> None:
    _print_counts(report, out)
    for explained in report.causes[:_MAX_CAUSES]:
        out.print()
        print_cause(explained, report, out)
    if hidden := report.causes[_MAX_CAUSES:]:
        out.print()
        print_line(out, f"And {counted(len(hidden), 'rarer cause')}: filter, or use --format json.", "dim")
    if _has_masked_samples(report):
        out.print()
        print_line(out, "*** hides what could be personal. --unmask shows it.", "dim")
    if _names_producers(report):
        out.print()
        print_line(out, f"By producer (header '{report.producer_header}')", "bold")
        producers = [(printable(name or _UNNAMED), timeline) for name, timeline in report.producers[:_MAX_PRODUCERS]]
        width = max(len(name) for name, _ in producers)
        for name, timeline in producers:
            line = Text(f"{timeline.count:>{_count_width(report)},}  {name:<{width}}  ")
            out.print(line.append(_seen(timeline, report.timeline, out)), soft_wrap=True)
    if report.runs:
        out.print()
        print_line(out, "Latest in the ledger", "bold")
    for resolution, closed in report.runs:
        why = "".join(f"; {part}" for part in (resolution.reason, *resolution.repairs) if part)
        print_line(
            out, f"  {time_in_seconds(resolution.at)}  {resolution.by} {resolution.state} {closed.records:,}{why}"
        )
        if resolution.state == "replayed" and closed.first_ms and closed.last_ms:
            print_line(out, f"    to backfill: {time_text(closed.first_ms)} to {time_text(closed.last_ms)}", "dim")
    print_notes(report.notes, out)


def print_cause(explained: CauseReport, report: Summary, out: Console) -> None:
    cause, group, owner, width = explained.cause, explained.group, explained.owner, _count_width(report)
    heading = Text(f"{group.timeline.count:>{width},}  ", "bold").append(cause.code, "red")
    if subject := cause.rule or cause.field:
        heading.append(f"  {printable(subject)}")
    out.print(heading.append(printable(f"  ({cause.contract} {cause.version})"), "not bold dim"), soft_wrap=True)
    indent = width + 2
    print_line(out, " " * indent + group.message)
    labelled(out, indent, "seen", _seen(group.timeline, report.timeline, out))
    if _names_producers(report):
        producers = group.producers.most_common(_MAX_PRODUCERS)
        labelled(out, indent, "from", ", ".join(f"{name or _UNNAMED} ({count:,})" for name, count in producers))
    if owner is not None:
        labelled(out, indent, "owner", ", ".join(filter(None, (owner.team, owner.slack, owner.email))))
    if explained.consumers:
        labelled(out, indent, "read by", ", ".join(explained.consumers))
    for number, sample in enumerate(group.samples):
        values = ", ".join(f"{path} = {readable(value, _SAMPLE_LENGTH)}" for path, value in sample.values.items())
        labelled(out, indent, "" if number else "samples", f"{sample.position}  {values}".rstrip())


def _print_counts(report: Summary, out: Console) -> None:
    counts = ", ".join(f"{report.states[state]:,} {state}" for state in State)
    print_line(out, f"{report.topic}: {counts}" + (f", {report.expired:,} expired" if report.expired else ""), "bold")
    if report.expired:
        print_line(out, _EXPIRED, "bold red")
    if report.open_elsewhere:
        print_line(out, f"The filters leave out {counted(report.open_elsewhere, 'open record')}.")
    _print_retention(report, out)
    if report.superseded:
        print_line(out, "Of the open records, a replay holds back these (choose them with --superseded):")
    for kind, count in report.superseded.most_common():
        print_line(out, f"{count:>{_count_width(report)},}  {_SUPERSEDED[kind]}")


def _print_retention(report: Summary, out: Console) -> None:
    if report.oldest_ms is None:
        return
    age = f"The oldest open record came {duration_text(report.now_ms - report.oldest_ms)} ago"
    if (ends_ms := report.retention.ends_ms(report.oldest_ms)) is None:
        print_line(out, f"{age}.")
    elif (left_ms := ends_ms - report.now_ms) > 0:
        style = "bold red" if left_ms < _SOON_MS else ""
        print_line(
            out, f"{age}. Retention can remove it in {duration_text(left_ms)}, at {time_in_seconds(ends_ms)}.", style
        )
    else:
        print_line(out, f"{age}. It is past the topic's retention, and can be removed at any moment.", "bold red")
    if report.retention.bytes is not None:
        print_line(out, f"A partition that outgrows {report.retention.bytes:,} bytes loses records sooner.", "yellow")


def _seen(timeline: Timeline, whole: Timeline, out: Console) -> Text:
    """Draws a sparkline with its first and last time. All sparklines span the same period, so they can be compared."""
    counts = timeline.over(whole.first_ms, whole.last_ms, _STEPS)
    bars = _BARS if out.encoding.startswith("utf") else _ASCII_BARS
    spark = "".join(bars[-(-count * (len(bars) - 1) // max(counts))] for count in counts)
    return (
        Text()
        .append(spark, "cyan")
        .append(f"  {time_in_seconds(timeline.first_ms)} to {time_in_seconds(timeline.last_ms)}")
    )


def _has_masked_samples(report: Summary) -> bool:
    samples = (sample for explained in report.causes[:_MAX_CAUSES] for sample in explained.group.samples)
    return any(MASK in path or isinstance(held, Masked) for it in samples for path, held in it.values.items())


def _names_producers(report: Summary) -> bool:
    return any(name is not None for name, _ in report.producers)


def _count_width(report: Summary) -> int:
    return len(f"{report.timeline.count:,}") + 2
