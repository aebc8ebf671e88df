"""`validator quarantine`: see why records were quarantined, repair and replay them, or close them.

A quarantined record is open until the ledger says that it was replayed or discarded. Start at `command.py`. Each
subcommand has a module of its own name, with its steps and its report, and they all share `context.py` and
`report.py`. Below those, `storage/` reads and writes the topics, and `reading/` decodes, filters and masks records.
`overview.py` is the summary of several streams, and `sharing.py` finds those that share a quarantine topic.
`redaction.py` keeps values out of the ledger. `expiry.py` runs inside the gate, and under `ordering: key` so does
`replay/release.py`.
"""

from validator.quarantine.context import Job, open_context, readable_events
from validator.quarantine.discard import DiscardReport, discard_records
from validator.quarantine.expiry import ExpiryWatch, Watched
from validator.quarantine.filter_options import Filters
from validator.quarantine.history import HistoryEntry, history_of, newest_first
from validator.quarantine.reading.causes import MAX_PRODUCER_NAME, OTHER_PRODUCERS, Cause, causes_of, counted_producer
from validator.quarantine.reading.events import EventReader
from validator.quarantine.reading.filters import Criteria, Selection
from validator.quarantine.reading.masking import Masked, masked
from validator.quarantine.replay.attempt import ABORT_DELAY_SECONDS, replayed_origin
from validator.quarantine.replay.changes import ChangeReader, Message
from validator.quarantine.replay.queues import KeyQueues, PartitionQueues
from validator.quarantine.replay.release import release_held
from validator.quarantine.replay.report import ReplayReport
from validator.quarantine.replay.run import ReplayOptions, check_replay, replay_records
from validator.quarantine.report import Notes, duration_text, json_text, readable
from validator.quarantine.sharing import SharedQuarantine
from validator.quarantine.show import ShownRecord, shown_record
from validator.quarantine.storage.admin import QuarantineAdmin
from validator.quarantine.storage.ledger import ledger_topic
from validator.quarantine.storage.ledger_topic import LedgerLost, LedgerReader, ledger_clients
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.records import QuarantinedRecord, State
from validator.quarantine.storage.state import (
    NOTICES_PREFIX,
    REPORT_SETTINGS,
    ExpiredRecords,
    QuarantineState,
    as_flags,
    settings_from_gate,
    state_in,
)
from validator.quarantine.storage.store import Progress, Retention, Skipped, Store, no_progress, open_store, save_state
from validator.quarantine.summary import (
    SAMPLES,
    CauseReport,
    Explainer,
    Group,
    Summary,
    Timeline,
    largest_first,
    latest_runs,
    summarize,
)
from validator.quarantine.summary_report import TIMELINE_STEPS, cause_text, summary_data

__all__ = [
    "ABORT_DELAY_SECONDS",
    "MAX_PRODUCER_NAME",
    "NOTICES_PREFIX",
    "OTHER_PRODUCERS",
    "REPORT_SETTINGS",
    "SAMPLES",
    "TIMELINE_STEPS",
    "Cause",
    "CauseReport",
    "ChangeReader",
    "Criteria",
    "DiscardReport",
    "EventReader",
    "ExpiredRecords",
    "ExpiryWatch",
    "Explainer",
    "Filters",
    "Group",
    "HistoryEntry",
    "Job",
    "KeyQueues",
    "LedgerLost",
    "LedgerReader",
    "Masked",
    "Message",
    "Notes",
    "OriginMap",
    "PartitionQueues",
    "Progress",
    "QuarantineAdmin",
    "QuarantineState",
    "QuarantinedRecord",
    "ReplayOptions",
    "ReplayReport",
    "Retention",
    "Selection",
    "SharedQuarantine",
    "ShownRecord",
    "Skipped",
    "State",
    "Store",
    "Summary",
    "Timeline",
    "Watched",
    "as_flags",
    "cause_text",
    "causes_of",
    "check_replay",
    "counted_producer",
    "discard_records",
    "duration_text",
    "history_of",
    "json_text",
    "largest_first",
    "latest_runs",
    "ledger_clients",
    "ledger_topic",
    "masked",
    "newest_first",
    "no_progress",
    "open_context",
    "open_store",
    "readable",
    "readable_events",
    "release_held",
    "replay_records",
    "replayed_origin",
    "save_state",
    "settings_from_gate",
    "shown_record",
    "state_in",
    "summarize",
    "summary_data",
]
