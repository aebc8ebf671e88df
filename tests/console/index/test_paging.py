from types import SimpleNamespace

from validator.console.index import paging
from validator.console.index.database import Row
from validator.console.index.quarantines import ALL_TIME


def test_a_costly_filter_ends_its_page_early_and_the_next_goes_on_from_there(monkeypatch):
    rows, tried = [Row(time_ms, 0, 0) for time_ms in range(500, 0, -1)], []
    db = SimpleNamespace(totals=lambda _: [], newest=lambda _, __, before, ___: [it for it in rows if it < before])
    matching = SimpleNamespace(kinds={}, period=ALL_TIME, is_exact=False)
    # Each record takes a second, and none matches.
    monkeypatch.setattr(paging, "time", SimpleNamespace(monotonic=lambda: len(tried)))

    def page(after):
        fetch = lambda wanted: {row: row.time_ms for row in wanted}  # noqa: E731
        return paging.find_page(db, matching, fetch, tried.append, states=(), after=after, limit=20)[1]

    page(page(None))

    assert tried == [500, 499, 498, 497, 496, 495]
