"""An index of every stream's quarantine in SQLite, so that a page need not read the topics.

It is a cache that holds no payload, and Kafka stays the only store. Start at `Index` in `queries.py`, which answers
with the types in `rows.py`. One thread, in `indexer.py`, follows the topics and fills the tables of `database.py`.
What a filter, a cause or a mask is, is decided in the `quarantine` package alone.
"""

from validator.console.index.queries import Index, UnknownStream, open_index
from validator.console.index.rows import Activity, CauseRow, IndexStatus, RecordPage, StreamRow

__all__ = ["Activity", "CauseRow", "Index", "IndexStatus", "RecordPage", "StreamRow", "UnknownStream", "open_index"]
