"""Warnings of what could make a stream do other than its contracts and settings seem to say."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from validator.contract.quality import why_unwatched
from validator.gate.validators import ContractSnapshot, StreamValidator
from validator.kafka.clients import Clients
from validator.settings.model import StreamSettings


def with_doubts(editions: Callable[[], ContractSnapshot], clients: Clients) -> Callable[[], ContractSnapshot]:
    """Warns once for each set of contracts."""

    @lru_cache(maxsize=1)
    def warn(judges: StreamValidator) -> None:
        for event, reason in doubts(clients.stream, judges):
            clients.log.warning(event, reason=reason)

    def current() -> ContractSnapshot:
        warn((edition := editions()).judges)
        return edition

    return current


def doubts(stream: StreamSettings, judges: StreamValidator) -> list[tuple[str, str]]:
    """Each is a log event and its reason."""
    in_doubt = (("quality check in doubt", reason) for reason in _of_references(stream, judges))
    return [*_of_versions(stream, judges), *_not_enforced(judges), *_of_audit_only_checks(judges), *in_doubt]


def _of_audit_only_checks(judges: StreamValidator) -> Iterator[tuple[str, str]]:
    names = {f"'{check.name}'" for contract in judges.contracts for check in contract.quality if why_unwatched(check)}
    if names:
        yield "checks left to audit", f"the gate does not run {', '.join(sorted(names))}. Only `validator audit` does."


def _not_enforced(judges: StreamValidator) -> Iterator[tuple[str, str]]:
    """What the contracts state, but the gate does not check."""
    sentences = (sentence for it in (*judges.contracts, *judges.key_contracts) for sentence in it.unenforced)
    return (("not enforced", sentence) for sentence in dict.fromkeys(sentences))


def _of_versions(stream: StreamSettings, judges: StreamValidator) -> Iterator[tuple[str, str]]:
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


def _of_references(stream: StreamSettings, judges: StreamValidator) -> Iterator[str]:
    foreign_keys = [foreign for checks in judges.checks for foreign in checks.foreign_keys]
    for table in sorted(stream.references.keys() - {foreign.target.table for foreign in foreign_keys}):
        yield f"no check refers to the table '{table}'."
