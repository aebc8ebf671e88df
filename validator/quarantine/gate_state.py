"""What a gate records for the quarantine commands, apart from the counts that its own transactions write."""

from collections import Counter
from contextlib import suppress
from itertools import chain

from validator.errors import InfrastructureError, UsageError
from validator.kafka.checkpoints import QuarantineCount, count_record
from validator.quarantine.storage import gate_settings
from validator.quarantine.storage.origins import OriginMap
from validator.quarantine.storage.state import state_record
from validator.quarantine.storage.store import Store
from validator.settings.model import StreamSettings


def record_at_start(store: Store, stream: StreamSettings) -> None:
    if (settings := gate_settings.recorded(stream)) != store.state.gate:
        store.save([state_record(stream, settings)])
    if store.state.mark is None and store.state_failure is None:
        # A gate need not be allowed to read the ledger. The next replay or discard then marks it.
        with suppress(InfrastructureError, UsageError):
            store.read_ledger()
            store.mark_unmarked_ledger()


def count_older_records(store: Store) -> None:
    """Counts, once, the records that were quarantined before the gate kept counts, so that their expiry shows too."""
    if any(not count.source_id for count in store.state.counts):
        return
    # The counts are read second, so that they cover every record of the extent that a counting gate wrote.
    extent = store.extent()
    store.read_state()
    store.read_ledger(must_verify=True)
    counted_from: dict[int, int] = {}
    for count in store.state.counts:
        counted_from[count.partition] = min(count.first_offset, counted_from.get(count.partition, count.first_offset))
    seen, records, ends = OriginMap(), Counter({0: 0}), Counter[int]()
    for origin in chain((record.evidence.origin for record in store.open_records(extent)), store.ledger.origins()):
        is_older = origin.topic == store.source and origin.offset < counted_from.get(origin.partition, 2**63)
        if is_older and seen.get(origin) is None:
            seen.put(origin, 0)
            records[origin.partition] += 1
            ends[origin.partition] = max(ends[origin.partition], origin.offset + 1)
    # Partition 0 gets a count even if it is zero, which shows that this has been done.
    counts = [
        QuarantineCount(
            quarantine=store.name,
            source=store.source,
            source_id="",
            partition=partition,
            first_offset=0,
            end_offset=ends[partition],
            records=number,
            since_ms=0,
        )
        for partition, number in records.items()
    ]
    store.save([count_record(store.clients.stream.valid or "", count) for count in counts])
    store.state.counts += counts
