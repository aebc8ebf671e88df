"""`validator quarantine`: see why records were quarantined, repair and replay them, or close them.

A quarantined record is open until the ledger says that it was replayed or discarded. Start at `command.py`. Each
subcommand has a module of its own name, with its steps and its report, and they all share `context.py` and
`report.py`. Below those, `storage/` reads and writes the topics, and `reading/` decodes, filters and masks records.
`overview.py` is the summary of several streams, and `sharing.py` finds those that share a quarantine topic.
`expiry.py` is the only part that runs inside the gate.
"""

from validator.quarantine.context import Job
from validator.quarantine.expiry import ExpiryWatch, Watched
from validator.quarantine.reading.filters import Criteria
from validator.quarantine.replay.attempt import ABORT_DELAY_SECONDS, replayed_origin
from validator.quarantine.replay.report import ReplayReport
from validator.quarantine.replay.run import ReplayOptions, replay_records
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.records import State
from validator.quarantine.storage.store import Progress, Store, open_store
from validator.quarantine.summary import Summary, summarize
from validator.quarantine.summary_report import cause_text

__all__ = [
    "ABORT_DELAY_SECONDS",
    "Criteria",
    "ExpiryWatch",
    "Job",
    "OriginMap",
    "Progress",
    "ReplayOptions",
    "ReplayReport",
    "State",
    "Store",
    "Summary",
    "Watched",
    "cause_text",
    "ledger_topic",
    "open_store",
    "replay_records",
    "replayed_origin",
    "summarize",
]
