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

_RECORDS_A_COMMIT = 10_000
# A file has no Kafka timestamps, so all its records are within one window.
_TIME = 1


class BlockingChecks:
    def __init__(self, checks: Checks, tables: Mapping[ForeignKey, Container[str]], file: EventFile) -> None:
        self._references = list(tables.items())
        self._unique_keys = checks.blocking_unique_keys
        self._store = KeyStore((unique.scope for unique in self._unique_keys), DEFAULT_KEYS_IN_MEMORY)
        self._has_changes = any(unique.scope.of_rows for unique in self._unique_keys)
        self._decode: Callable[[bytes], Any] = JsonCodec(ReadOptions(), exact_numbers=True).decode
        if self._has_changes and file.container:
            self._decode = AvroDecoder(file.container.schema, ReadOptions()).decode
        self._records = 0

    def __bool__(self) -> bool:
        return bool(self._references or self._unique_keys)

    def examine(self, value: bytes, event: Any, verdict: Verdict) -> Verdict:
        if not verdict.valid:
            return verdict
        broken = self._orphans(event) or self._repeats(value, event)
        return with_violations(broken, verdict) if broken else verdict

    def close(self) -> None:
        self._store.close()

    def _orphans(self, event: Any) -> list[Violation]:
        references = () if event is NO_EVENT else self._references
        return [it.violation for it, known in references if any(text not in known for text in it.texts(event))]

    def _repeats(self, value: bytes, event: Any) -> list[Violation]:
        try:
            claims = claims_in(event, self._unique_keys, _TIME, self._change_in(value), None)
        except TooManyKeys as error:
            return list(error.args)
        if not (broken := [claim.check.violation for claim in claims if self._store.count_repeats(claim)]):
            self._store.take(claims)
            self._records += 1
            if self._records % _RECORDS_A_COMMIT == 0:
                self._store.commit()
        return broken

    def _change_in(self, value: bytes) -> Mapping[str, Any] | None:
        if self._has_changes:
            with suppress(DecodeError):
                outer = despite_mismatches(self._decode, value)[0]
                change = outer if "op" in outer else outer.get("payload")
                return change if isinstance(change, dict) else None
        return None
