"""Warnings of what could make a stream do other than its contracts and settings seem to say."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from validator.exporters.monitoring.quality_alerts import why_unwatched
from validator.gate.judges import Edition, Judges
from validator.gate.session import TopicDemands
from validator.kafka.clients import Clients
from validator.quality.uniqueness import GRACE
from validator.settings.model import StreamSettings


def with_doubts(editions: Callable[[], Edition], clients: Clients, demands: TopicDemands) -> Callable[[], Edition]:
    """Warns once for each set of contracts."""

    @lru_cache(maxsize=1)
    def warn(judges: Judges) -> None:
        for event, reason in doubts(clients.stream, judges, demands):
            clients.log.warning(event, reason=reason)

    def current() -> Edition:
        warn((edition := editions()).judges)
        return edition

    return current


def doubts(stream: StreamSettings, judges: Judges, demands: TopicDemands) -> list[tuple[str, str]]:
    """Each is a log event and its reason."""
    of_checks = (*_of_uniqueness(stream, judges, demands), *_of_references(stream, judges))
    in_doubt = (("quality check in doubt", reason) for reason in dict.fromkeys(of_checks))
    return [*_of_versions(stream, judges), *_not_enforced(judges), *_of_audit_only_checks(judges), *in_doubt]


def _of_audit_only_checks(judges: Judges) -> Iterator[tuple[str, str]]:
    names = {f"'{check.name}'" for contract in judges.contracts for check in contract.quality if why_unwatched(check)}
    if names:
        yield "checks left to audit", f"the gate does not run {', '.join(sorted(names))}. Only `validator audit` does."


def _not_enforced(judges: Judges) -> Iterator[tuple[str, str]]:
    """What the contracts state, but the gate does not check."""
    sentences = (sentence for it in (*judges.contracts, *judges.key_contracts) for sentence in it.unenforced)
    return (("not enforced", sentence) for sentence in dict.fromkeys(sentences))


def _of_versions(stream: StreamSettings, judges: Judges) -> Iterator[tuple[str, str]]:
    for name, versions in judges.versions.items():
        if stream.version in versions.history.withdrawn:
            reason = f"version {stream.version} of '{name}' is withdrawn, so the stream runs as if it had no --version."
            yield "pinned version withdrawn", reason
        if versions.needs_header:
            reason = (
                f"the versions of '{name}' differ in Avro layout, so a record without the header "
                f"'{stream.version_header}' fails as unknown_version. Send it, or pin a version with --version."
            )
            yield "version header needed", reason


def _of_uniqueness(stream: StreamSettings, judges: Judges, demands: TopicDemands) -> Iterator[str]:
    key_fields = {name for contract in judges.key_contracts for name in contract.shape.fields}
    for unique in (unique for checks in judges.checks for unique in checks.unique_keys):
        check, columns = f"check '{unique.id.check}'", unique.scope.columns
        if demands.source_partitions != 1 and not (key_fields and key_fields <= set(columns)):
            yield (
                f"{check} finds repeats only within a partition, and nothing guarantees that they share one. "
                f"Key the records by {' and '.join(columns)}; a key_contract of just those fields states that they are."
            )
        if not unique.scope.blocks:
            continue
        if demands.retention_ms < GRACE * unique.scope.window_ms:
            yield f"{check} will miss repeats after a restart. Raise the retention of '{stream.valid}'."
        if demands.needs_key:
            yield f"{check} can miss repeats after a restart, since compaction thins out '{stream.valid}'."


def _of_references(stream: StreamSettings, judges: Judges) -> Iterator[str]:
    foreign_keys = [foreign for checks in judges.checks for foreign in checks.foreign_keys]
    for table in sorted(stream.references.keys() - {foreign.target.table for foreign in foreign_keys}):
        yield f"no check refers to the table '{table}'."
