"""The report of `validator quarantine summary` for several streams, as text and as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from validator.clock import SystemClock
from validator.commands.report import Block, Columns, Paragraph, Span, Styled
from validator.errors import counted
from validator.quarantine.overview import Overview, StreamCounts
from validator.quarantine.reading.causes import Cause
from validator.quarantine.report import duration_text, optional_time
from validator.quarantine.storage.records import State
from validator.quarantine.summary import Group
from validator.verdict import subject_of

_TOP_CAUSES = 3
_HEADINGS = ("Open", "Replayed", "Discarded", "Expired")


def overview_text(overview: Overview) -> Iterator[Block]:
    counted_streams = [it for it in overview.streams if it.error is None]
    shown = sorted((it for it in counted_streams if it.states.total() or it.expired), key=_most_open_first)
    totals = ", ".join(f"{sum(it.states[state] for it in counted_streams):,} {state}" for state in State)
    expired = sum(it.expired or 0 for it in counted_streams)
    title = f"{counted(len(counted_streams), 'stream')}: {totals}" + (f", {expired:,} expired" if expired else "")
    yield Styled(title, "bold")
    if shown:
        yield from ("", _table(shown, with_expired=expired > 0), "")
        if without := len(counted_streams) - len(shown):
            yield f"No records in {counted(without, 'other stream')}."
        yield Styled("--stream NAME shows one stream's producers, owners and samples.", "dim")
    by_error: dict[str, list[str]] = defaultdict(list)
    for counts in overview.streams:
        if counts.error:
            by_error[str(counts.error)].append(counts.stream.name)
    for error, names in by_error.items():
        yield from ("", Styled(f"Not counted: {', '.join(names)}", "bold red"))
        yield from (Paragraph(line, 2) for line in error.splitlines())
    yield from (Styled(note, "yellow") for note in _notes(overview))


def overview_data(overview: Overview) -> dict[str, Any]:
    streams = [_stream_data(it) for it in sorted(overview.streams, key=lambda it: it.stream.name)]
    causes = [{"stream": it["stream"], **cause} for it in streams for cause in it["causes"]]
    expired = [it["expired"] for it in streams]
    return {
        **{state: sum(it[state] or 0 for it in streams) for state in State},
        "expired": None if None in expired else sum(expired),
        "streams": streams,
        "causes": sorted(causes, key=lambda cause: -cause["count"]),
        "foreign": overview.foreign,
        "other_streams": overview.other_streams,
        "unevaluated": sum(it.unevaluated for it in overview.streams),
        "missing_topics": overview.missing,
        "unsettled_topics": overview.unsettled,
    }


def _stream_data(counts: StreamCounts) -> dict[str, Any]:
    stream, error = counts.stream, counts.error
    return {
        "stream": stream.name,
        "source": stream.source,
        "topic": stream.quarantine,
        **{state: None if error else counts.states[state] for state in State},
        "expired": counts.expired,
        "oldest_open": None if error else optional_time(counts.oldest_ms),
        "causes": [
            {**cause._asdict(), "count": group.timeline.count, "message": group.message}
            for cause, group in _causes(counts)
        ],
        "error": str(error) if error else None,
    }


def _most_open_first(counts: StreamCounts) -> tuple[int, str]:
    return -counts.states[State.OPEN], counts.stream.name


def _causes(counts: StreamCounts) -> list[tuple[Cause, Group]]:
    groups = counts.causes.groups if counts.states[State.OPEN] and not counts.error else {}
    return sorted(groups.items(), key=lambda item: (-item[1].timeline.count, str(item[0])))


def _table(streams: list[StreamCounts], *, with_expired: bool) -> Columns:
    headings, now_ms = _HEADINGS if with_expired else _HEADINGS[:-1], SystemClock().epoch_ms()
    numbers = [[f"{n:,}" for n in (*(it.states[state] for state in State), it.expired or 0)] for it in streams]
    widths = [max(len(heading), *(len(row[at]) for row in numbers)) for at, heading in enumerate(headings)]
    titles = ("Stream", *map(str.rjust, headings, widths), "Oldest open", "Top causes")
    rows: list[list[Span]] = [[Styled(title, "bold") for title in titles]]
    for counts, row in zip(streams, numbers, strict=True):
        causes = [
            " ".join(
                filter(
                    None,
                    (
                        f"{group.timeline.count:>{widths[0]},}",
                        cause.code,
                        subject_of(cause.code, cause.field, cause.rule),
                    ),
                )
            )
            for cause, group in _causes(counts)[:_TOP_CAUSES]
        ]
        first, *further = causes or [""]
        age = "" if counts.oldest_ms is None else f"{duration_text(now_ms - counts.oldest_ms)} ago"
        rows.append([counts.stream.name, *map(str.rjust, row, widths), age, first])
        rows += ([*[""] * (len(titles) - 1), cause] for cause in further)
    return Columns(rows)


def _notes(overview: Overview) -> Iterator[str]:
    if overview.foreign:
        yield f"Skipped {counted(overview.foreign, 'record')} that another tool wrote."
    if overview.other_streams:
        yield f"Skipped {counted(overview.other_streams, 'record')} from other source topics."
    if unevaluated := sum(it.unevaluated for it in overview.streams):
        yield f"--where could not evaluate {counted(unevaluated, 'record')} (left out)."
    if missing := overview.missing:
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        yield f"No gate has created the quarantine topic {missing[0]}{more} yet."
    if overview.unsettled:
        yield f"A transaction is still open in {', '.join(overview.unsettled)}; what lies behind it was not read."
