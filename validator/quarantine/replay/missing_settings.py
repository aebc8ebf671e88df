"""Keeps a replay that lacks one of the gate's settings from sending the records that this setting rejected."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from validator.contract.version import Version
from validator.formats.codec import ReadOptions
from validator.gate.validators import StreamValidator
from validator.gate.versions import name_at
from validator.quarantine.replay.attempt import Hold, ReplayAttempt
from validator.settings.model import StreamSettings
from validator.validation.checker import Checker
from validator.verdict import Code

_SIZE_LIMIT = re.compile(r"expected at most ([0-9][0-9,]{0,14}) bytes")
_IN_THE_KEY = "in the key"


class MissingSettingsGuard:
    """A `ReplayGuard`. A record's stored violations show which setting rejected it, and no default overrides that."""

    hold = Hold.FAILING

    def __init__(
        self,
        stream: StreamSettings,
        validator: StreamValidator,
        options: ReadOptions,
        *,
        as_version: bool,
        matches_gate: bool,
    ) -> None:
        """`stream` is what the command was given. `matches_gate` says that the gate's settings filled its gaps."""
        self._stream = stream
        self._validator = validator
        self._given = stream.model_fields_set
        self._histories = {name: versions.history for name, versions in validator.versions.items()}
        self._as_version = as_version
        self._matches_gate = matches_gate
        self._checker = cache(lambda name, number: Checker(self._histories[name].versions[number], options))

    def refresh(self, *, writing: bool) -> None:
        """Does nothing, since this guard depends on no other record."""

    def hold_reasons(self, attempts: Sequence[ReplayAttempt]) -> Iterator[str | None]:
        for attempt in attempts:
            is_forced = self._as_version and not attempt.is_release
            yield self._lacks_check(attempt) or (None if is_forced else self._lacks_contract(attempt))

    def _lacks_check(self, attempt: ReplayAttempt) -> str | None:
        for violation in attempt.record.errors:
            if violation.code is Code.TOMBSTONE and "tombstones" not in self._given:
                return "the gate quarantines tombstones; --tombstones pass sends it"
            limit = _SIZE_LIMIT.match(violation.message) if violation.code is Code.TOO_LARGE else None
            if limit and "max_record_bytes" not in self._given and len(attempt.value or b"") > _number(limit[1]):
                return f"the gate allows {limit[1]} bytes; a higher --max-record-bytes sends it"
            if violation.message.startswith(_IN_THE_KEY) and not (self._stream.key_contract or self._matches_gate):
                return "its key broke the gate's key contract; give --key-contract"
        return None

    def _lacks_contract(self, attempt: ReplayAttempt) -> str | None:
        """Holds a record that passes another contract or version than the gate used, unless the user chose that one."""
        evidence = attempt.record.evidence
        if attempt.value is None or (attempt.contract, attempt.version) == (evidence.contract, evidence.version):
            return None
        if attempt.contract != evidence.contract:
            if self._stream.types:
                return None
            return (
                f"the gate did not use contract '{attempt.contract}'; give its --types or --contract, or --as-version"
            )
        history = self._histories[attempt.contract]
        then, now = Version.parse(evidence.version), Version.parse(attempt.version)
        # A record of a subject names its version by its schema id, which a repair may have changed.
        if history.newest.is_subject and (then is None or attempt.value != attempt.record.value):
            return None
        if self._stream.version or then in history.withdrawn or self._names_version(attempt):
            return None
        # An older version means that these contracts lag behind the gate's.
        is_older = then is not None and now is not None and now < then
        if self._matches_gate and not is_older:
            return None
        if (
            then in history.versions
            and self._checker(history.name, then).check(attempt.value, attempt.headers, attempt.record.time_ms).valid
        ):
            return None
        lacking = "--contracts" if is_older else "--version, --version-header or --version-field"
        return (
            f"it passes version {attempt.version}, but the gate used version {evidence.version}; "
            f"give the gate's {lacking}, or --as-version {attempt.version}"
        )

    def _names_version(self, attempt: ReplayAttempt) -> bool:
        stream = self._stream
        if stream.version_field is None:
            return dict(attempt.headers).get(stream.version_header) is not None
        result = self._validator.validate_value(attempt.value, attempt.headers, attempt.record.time_ms)
        return name_at(result.event, result.version_validator.contract, stream.version_field) is not None


def _number(text: str) -> int:
    return int(text.replace(",", ""))
