"""Writes a notice. It names causes, counts and producers, and holds no value of an event."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from validator.console.index import CauseRow
from validator.contract.timestamps import time_text
from validator.errors import counted
from validator.notify.message import Message, Url

# It gives the address of a stream's page, or of one of its causes.
Link = Callable[[str, str | None], str]

_MAX_CAUSES_IN_TEXT = 15
_MAX_CAUSES_IN_DATA = 500
_MAX_PRODUCERS = 3


class News(StrEnum):
    NEW = "new"
    RETURNED = "returned"
    STILL_OPEN = "still_open"


class Item(NamedTuple):
    stream: str
    row: CauseRow
    news: News


def message_of(items: Sequence[Item], link: Link) -> Message:
    items = sorted(items, key=lambda it: (it.news is News.STILL_OPEN, -it.row.count, it.stream, it.row.id))
    fresh = [item for item in items if item.news is not News.STILL_OPEN]
    streams = sorted({item.stream for item in fresh or items})
    where = streams[0] if len(streams) == 1 else counted(len(streams), "stream")
    if not fresh:
        title = f"Daily digest: {counted(len(items), 'cause')} still open in the quarantine of {where}"
    elif len(fresh) == 1:
        title = f"{'A new cause is' if fresh[0].news is News.NEW else 'A cause is back'} in the quarantine of {where}"
    else:
        title = f"{len(fresh):,} new causes in the quarantine of {where}"
    lines = [line for item in items[:_MAX_CAUSES_IN_TEXT] for line in _lines(item, link)]
    if rest := items[_MAX_CAUSES_IN_TEXT:]:
        lines += (f"And {counted(len(rest), 'smaller cause')}, starting at:", Url(link(rest[0].stream, None)))
    causes = [_data(item, link) for item in items[:_MAX_CAUSES_IN_DATA]]
    data = {"kind": "notice" if fresh else "digest", "title": title, "causes_total": len(items), "causes": causes}
    return Message(title, lines, data)


def _lines(item: Item, link: Link) -> Iterator[str]:
    row, cause = item.row, item.row.cause
    names = [name for name, _ in row.producers if name]
    more = f" and {len(names) - _MAX_PRODUCERS:,} more" if len(names) > _MAX_PRODUCERS else ""
    producers = f" from {', '.join(names[:_MAX_PRODUCERS])}{more}" if names else ""
    news = item.news.replace("_", " ").capitalize()
    yield (
        f"{news} in {item.stream}: {cause.label} ({cause.contract} {cause.version}). "
        f"{counted(row.count, 'open record')}{producers} since {time_text(row.first_ms - row.first_ms % 1000)}."
    )
    yield Url(link(item.stream, row.id))


def _data(item: Item, link: Link) -> dict[str, Any]:
    row = item.row
    return {
        "stream": item.stream,
        "news": item.news,
        "id": row.id,
        **row.cause._asdict(),
        "count": row.count,
        "first_seen": time_text(row.first_ms),
        "producers": [{"name": name, "count": count} for name, count in row.producers],
        "owner": row.owner and row.owner.team,
        "url": link(item.stream, row.id),
    }
