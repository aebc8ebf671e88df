"""Warnings of what could make a stream do other than its contracts and settings seem to say."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from validator.contract.quality import why_unwatched
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.clients import Clients
from validator.settings.model import StreamSettings


def with_doubts(snapshots: Callable[[], ContractSnapshot], clients: Clients) -> Callable[[], ContractSnapshot]:
    """Warns once for each set of contracts."""

    @lru_cache(maxsize=1)
    def warn(validator: StreamValidator) -> None:
        for event, reason in doubts(clients.stream, validator):
            clients.log.warning(event, reason=reason)

    def current() -> ContractSnapshot:
        warn((snapshot := snapshots()).validator)
        return snapshot

    return current


def doubts(stream: StreamSettings, validator: StreamValidator) -> list[tuple[str, str]]:
    """Each is a log event and its reason."""
    in_doubt = (("quality check in doubt", reason) for reason in _of_references(stream, validator))
    return [*_of_versions(stream, validator), *_not_enforced(validator), *_of_audit_only_checks(validator), *in_doubt]


def _of_audit_only_checks(validator: StreamValidator) -> Iterator[tuple[str, str]]:
    names = {
        f"'{check.name}'" for contract in validator.contracts for check in contract.quality if why_unwatched(check)
    }
    if names:
        yield "checks left to audit", f"the gate does not run {', '.join(sorted(names))}. Only `validator audit` does."


def _not_enforced(validator: StreamValidator) -> Iterator[tuple[str, str]]:
    """What the contracts state, but the gate does not check."""
    sentences = (sentence for it in (*validator.contracts, *validator.key_contracts) for sentence in it.unenforced)
    return (("not enforced", sentence) for sentence in dict.fromkeys(sentences))


def _of_versions(stream: StreamSettings, validator: StreamValidator) -> Iterator[tuple[str, str]]:
    for name, versions in validator.versions.items():
        if stream.version in versions.history.withdrawn:
            reason = f"version {stream.version} of '{name}' is withdrawn, so the stream runs as if it had no --version."
            yield "pinned version withdrawn", reason
        if versions.needs_header:
            reason = (
                f"the versions of '{name}' differ in Avro layout, so a record without the header "
                f"'{stream.version_header}' fails as unknown_version. Send it, or pin a version with --version."
            )
            yield "version header needed", reason


def _of_references(stream: StreamSettings, validator: StreamValidator) -> Iterator[str]:
    foreign_keys = [foreign for checks in validator.checks for foreign in checks.foreign_keys]
    for table in sorted(stream.references.keys() - {foreign.target.table for foreign in foreign_keys}):
        yield f"no check refers to the table '{table}'."
