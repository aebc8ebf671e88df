"""Finds where a stream will behave differently from what its contracts and settings suggest."""

from collections.abc import Iterator

from validator.contract.quality import why_unwatched
from validator.gate.validators import StreamValidator
from validator.settings.model import StreamSettings


def startup_warnings(stream: StreamSettings, validator: StreamValidator) -> Iterator[tuple[str, str]]:
    """Yields each warning as a log event and its reason."""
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

    contracts = (*validator.contracts, *validator.key_contracts)
    for sentence in dict.fromkeys(sentence for contract in contracts for sentence in contract.unenforced):
        yield "not enforced", sentence

    checks = [check for contract in validator.contracts for check in contract.quality]
    if names := sorted({f"'{check.name}'" for check in checks if why_unwatched(check)}):
        yield "checks left to audit", f"the gate does not run {', '.join(names)}. Only `validator audit` does."

    tables = {foreign_key.target.table for each in validator.checks for foreign_key in each.foreign_keys}
    for table in sorted(stream.references.keys() - tables):
        yield "quality check in doubt", f"no check refers to the table '{table}'."
