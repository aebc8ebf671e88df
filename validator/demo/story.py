"""The demo's steps: the gate validates orders, the summary finds a bad release, and a replay repairs its records."""

from dataclasses import dataclass, replace
from pathlib import Path

from validator.contract.model import Contract
from validator.demo.orders import orders, producer_of
from validator.errors import InfrastructureError
from validator.kafka.mock_broker import embedded_broker
from validator.loaders.contract_file import load_contract
from validator.quarantine import (
    Criteria,
    Job,
    ReplayOptions,
    ReplayReport,
    Summary,
    ledger_topic,
    replay_records,
    summarize,
)
from validator.run import run_gate
from validator.settings.model import Delivery, LogLevel, Semantics, Settings, StreamSettings

_SOURCE, _VALID, _QUARANTINE = "orders.raw", "orders", "orders.quarantine"
_ORDERS = 5000
REPAIR = "total=double(raw.total)"


@dataclass(frozen=True)
class DemoReport:
    """What happened in the demo. Every figure but `sent` is counted from the output topics."""

    contract: Contract
    stream: StreamSettings
    sent: int
    valid: int
    quarantined: int
    # How many of the records sent were found in an output topic with the same key and value.
    unchanged: int
    summary: Summary
    # The replay of the summary's largest cause, and the same replay run again.
    replays: tuple[ReplayReport, ReplayReport]
    valid_after_replay: int


def run_demo() -> DemoReport:
    contract = load_contract(str(example_contracts() / "orders" / "1.yaml"))
    stream = demo_stream("orders")
    sent = [(key, value, producer_of(value)) for key, value in orders(_ORDERS)]
    with embedded_broker() as broker:
        for topic in (_SOURCE, _VALID, _QUARANTINE, ledger_topic(_QUARANTINE)):
            broker.create(topic)
        broker.write(_SOURCE, sent)
        settings = demo_settings(broker.address, contract.place.file, (stream,), exit_at_end=True)
        run_gate(settings, check_cluster=False)
        valid, quarantined = broker.read(_VALID), broker.read(_QUARANTINE)
        found = {(record.key(), record.value()) for record in (*valid, *quarantined)}
        unchanged = sum((key, value) in found for key, value, _ in sent)
        if unchanged < len(sent):
            # Ctrl-C stops the gate cleanly, and a report on half of the orders would look as if records were lost.
            raise InfrastructureError(
                f"the demo was stopped with {unchanged:,} of {len(sent):,} records through the gate"
            )
        job = Job(settings, check_cluster=False)
        summary = summarize(job)
        cause = summary.causes[0].cause
        job = replace(job, criteria=Criteria(codes=frozenset({cause.code}), fields=(cause.field,)))
        replays = replay_records(job, ReplayOptions(sets=[REPAIR])), replay_records(job, ReplayOptions(sets=[REPAIR]))
        valid_after_replay = len(broker.read(_VALID))
    return DemoReport(
        contract, stream, len(sent), len(valid), len(quarantined), unchanged, summary, replays, valid_after_replay
    )


def example_contracts() -> Path:
    package = Path(__file__).parents[1]
    shipped = package / "example_contracts"
    return shipped if shipped.is_dir() else package.parent / "contracts"


def demo_stream(name: str) -> StreamSettings:
    return StreamSettings(
        source=f"{name}.raw",
        valid=name,
        quarantine=f"{name}.quarantine",
        delivery=Delivery.AT_LEAST_ONCE,
        semantics=Semantics.EVENTS,
    )


def demo_settings(address: str, contracts: str, streams: tuple[StreamSettings, ...], *, exit_at_end: bool) -> Settings:
    return Settings(
        bootstrap_servers=address,
        contracts=contracts,
        streams=streams,
        # With the classic protocol, the mock broker takes seconds to form a consumer group.
        consumer={"group.protocol": "consumer"},
        instance="demo",
        log_level=LogLevel.ERROR,
        exit_at_end=exit_at_end,
    )
