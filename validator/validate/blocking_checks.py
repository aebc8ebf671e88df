"""Applies a contract's blocking quality checks to a file, as the gate would if it got all the records at once."""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from typing import Any

from validator.files.events.model import EventFile
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.codec import DecodeError, ReadOptions, despite_mismatches
from validator.formats.json.codec import JsonCodec
from validator.quality.batch import with_violations
from validator.quality.checks import Checks
from validator.quality.claims import claims_in
from validator.quality.key_store import DEFAULT_KEYS_IN_MEMORY, KeyStore
from validator.quality.references import ForeignKey
from validator.quality.uniqueness import TooManyKeys
from validator.validation.checker import NO_EVENT
from validator.verdict import Verdict, Violation

_RECORDS_PER_COMMIT = 10_000
# A file has no Kafka timestamps, so all its records are within one window.
_TIMESTAMP = 1


class BlockingChecks:
    def __init__(self, checks: Checks, tables: Mapping[ForeignKey, Container[str]], file: EventFile) -> None:
        self._references = list(tables.items())
        self._unique_keys = checks.blocking_unique_keys
        self._store = KeyStore((unique.scope for unique in self._unique_keys), DEFAULT_KEYS_IN_MEMORY)
        self._is_debezium = not file.table and any(unique.scope.of_rows for unique in self._unique_keys)
        self._decode: Callable[[bytes], Any] = JsonCodec(ReadOptions(), exact_numbers=True).decode
        if self._is_debezium and file.container:
            self._decode = AvroDecoder(file.container.schema, ReadOptions()).decode
        self._records = 0

    def __bool__(self) -> bool:
        return bool(self._references or self._unique_keys)

    def check(self, value: bytes, event: Any, verdict: Verdict) -> Verdict:
        """Returns the verdict, with a violation added if a valid record is an orphan or a duplicate."""
        if not verdict.valid:
            return verdict
        violations = self._orphans(event) or self._repeats(value, event)
        return with_violations(violations, verdict) if violations else verdict

    def close(self) -> None:
        self._store.close()

    def _orphans(self, event: Any) -> list[Violation]:
        references = () if event is NO_EVENT else self._references
        return [it.violation for it, known in references if any(text not in known for text in it.texts(event))]

    def _repeats(self, value: bytes, event: Any) -> list[Violation]:
        try:
            claims = claims_in(event, self._unique_keys, _TIMESTAMP, self._change_in(value), None)
        except TooManyKeys as error:
            return list(error.args)
        if not (violations := [claim.check.violation for claim in claims if self._store.count_repeats(claim)]):
            self._store.take(claims)
            self._records += 1
            if self._records % _RECORDS_PER_COMMIT == 0:
                self._store.commit()
        return violations

    def _change_in(self, value: bytes) -> Mapping[str, Any] | None:
        """Returns the Debezium change in a record, which tells an update of a row from a duplicate."""
        if self._is_debezium:
            with suppress(DecodeError):
                envelope = despite_mismatches(self._decode, value)[0]
                change = envelope if "op" in envelope else envelope.get("payload")
                return change if isinstance(change, dict) else None
        return None
