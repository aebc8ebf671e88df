"""What the index keeps in memory for one stream: its settings, its contracts and the gate's stored state."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from validator.contract.history import ContractSet, History
from validator.contract.model import Contract
from validator.errors import InfrastructureError, UsageError
from validator.formats.writer_schemas import WriterSchemas
from validator.gate.validators import StreamValidator
from validator.kafka.checkpoints import checkpoints_in
from validator.quarantine import (
    NOTICES_PREFIX,
    REPORT_SETTINGS,
    EventReader,
    Explainer,
    QuarantineState,
    as_flags,
    readable_events,
    settings_from_gate,
    state_in,
)
from validator.records import Record
from validator.settings.model import StreamSettings
from validator.streams.validators import default_contract, needed_contracts, read_options

Failure = UsageError | InfrastructureError


@dataclass
class CheckpointTopic:
    """What has been read of one checkpoint topic."""

    id: str = ""
    next: int = 0
    # Whether it has been read to its end once, and whether the brokers have it.
    is_read: bool = False
    exists: bool = False
    latest: dict[bytes, bytes | None] = field(default_factory=dict)
    # Every value of the keys that notices use, in order, since the first of two competing writes wins.
    notices: defaultdict[bytes, list[bytes]] = field(default_factory=lambda: defaultdict(list))

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if (key := record.key() or b"").startswith(NOTICES_PREFIX):
                self.notices[key].append(record.value() or b"")
            else:
                self.latest[key] = record.value()


class StreamContracts:
    """A stream's contracts at one moment. They are compiled only when a record or a page needs them."""

    def __init__(self, stream: StreamSettings, contracts: ContractSet, schemas: WriterSchemas | None) -> None:
        self._stream, self._contracts, self._schemas = stream, contracts, schemas
        # Decoders and validators have caches, so only the thread that holds this may use them.
        self.lock = threading.RLock()
        self.error: Failure | None = None
        self.histories: dict[str, History] = {}
        self._digests: dict[tuple[str, str], str] = {}
        try:
            contracts.require_unbroken(needed_contracts([stream]))
            names = filter(None, (default_contract(stream, contracts), *stream.types.values()))
            self.histories = {name: contracts[name] for name in names}
        except (UsageError, InfrastructureError) as error:
            self.error = error
        except KeyError:
            # Compiling gives the gate's own message for a contract that does not exist.
            _ = self.events

    @property
    def events(self) -> EventReader:
        return self._compiled[1]

    @property
    def validator(self) -> StreamValidator:
        if (validator := self._compiled[0]) is None:
            assert self.error is not None
            raise self.error
        return validator

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.events, unmask=False)

    def in_force(self, now_ms: int) -> tuple[Contract, ...]:
        chosen = ((history, history.choose(None, self._stream.version, now_ms)) for history in self.histories.values())
        return tuple(it if isinstance(it, Contract) else history.newest for history, it in chosen)

    def digest(self, contract: str, version: str) -> str:
        """Identifies the fields that a version declares, which decide the field of a cause."""
        if (contract, version) not in self._digests:
            paths = sorted(self.events.shape(contract, version).paths)
            self._digests[contract, version] = hashlib.sha256(ascii(paths).encode()).hexdigest()[:16]
        return self._digests[contract, version]

    @cached_property
    def _compiled(self) -> tuple[StreamValidator | None, EventReader]:
        try:
            return readable_events(self._stream, self._contracts, self._schemas)
        except (UsageError, InfrastructureError) as error:
            self.error = error
            return None, EventReader({}, read_options(self._stream, self._schemas))


class IndexedStream:
    def __init__(self, given: StreamSettings, contracts: StreamContracts) -> None:
        self.given = given
        # These have the gate's values for what the console was not given.
        self.settings = given
        self.from_gate: tuple[str, ...] = ()
        self.contracts = contracts
        # Why the contracts could not be loaded again. Those from before stay in use, as in the gate.
        self.reload_error: Failure | None = None
        self.checkpoints = CheckpointTopic()
        self.state = QuarantineState()
        self.state_error: Failure | None = None
        self.ledger_error: Failure | None = None
        # The gate's next offset in each partition of the source.
        self.positions: dict[int, int] = {}
        self.lag: int | None = None
        self.expired: int | None = None

    def take_contracts(self, contracts: StreamContracts) -> None:
        if contracts.error is None or self.contracts.error is not None:
            self.contracts, self.reload_error = contracts, None
        else:
            self.reload_error = contracts.error

    def take_state(self, checkpoints: CheckpointTopic) -> None:
        self.checkpoints, self.state_error, given = checkpoints, None, self.given
        try:
            self.state = state_in(checkpoints.latest, given)
            values = settings_from_gate(given, self.state.gate, REPORT_SETTINGS) if self.state.gate else {}
        except UsageError as error:
            self.state_error = error
            return
        self.settings, self.from_gate = given.model_copy(update=values) if values else given, as_flags(values)
        with suppress(UsageError):
            self.positions = {it.partition: it.offset for it in checkpoints_in(checkpoints.latest, given.source)}

    def basis(self, contract: str, version: str) -> str:
        return f"{self.contracts.digest(contract, version)} {self.settings.producer_header}"
