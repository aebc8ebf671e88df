"""`validator quarantine`: see why records were quarantined, repair and replay them, or close them.

A quarantined record is open until the ledger says that it was replayed or discarded. Start at `command.py`. Each
subcommand begins with `context.py` and has a module of its own name, and `report/` prints its result. Below those,
`storage/` reads and writes the topics, and `reading/` decodes, filters and masks records. `expiry.py` is the only part
that runs inside the gate.
"""

from validator.quarantine.context import Job
from validator.quarantine.expiry import watching_expiry
from validator.quarantine.reading.filters import Criteria
from validator.quarantine.replay.run import ReplayOptions, ReplayReport, replay_records
from validator.quarantine.report.as_text import print_line, print_replay
from validator.quarantine.report.summary import print_cause
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.summary import Summary, summarize

__all__ = [
    "Criteria",
    "Job",
    "ReplayOptions",
    "ReplayReport",
    "Summary",
    "ledger_topic",
    "print_cause",
    "print_line",
    "print_replay",
    "replay_records",
    "summarize",
    "watching_expiry",
]
