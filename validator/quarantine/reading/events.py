"""Decodes quarantined records with the contracts that they were validated against."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import is_
from typing import Any

from validator.contract.history import History
from validator.contract.model import Contract, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldType, Shape
from validator.contract.version import Version
from validator.formats.avro.resolution import layout
from validator.formats.codec import DecodeError, ReadOptions
from validator.gate.validators import has_text_keys, key_contract_at
from validator.gate.violation_paths import CutViolation, field_of, with_cut_path
from validator.quarantine.reading.masking import Masker, masked_at
from validator.quarantine.storage.records import QuarantinedRecord
from validator.records import Headers
from validator.transform.rewriting import Rewriter
from validator.validation.checker import NO_EVENT, Checker
from validator.verdict import Violation

# Contract names and paths come from headers, which can hold anything, so the caches are bounded.
_CACHE_SIZE = 4096
_NOTHING_DECLARED = Shape(FieldType.ANY)


class EventReader:
    def __init__(self, histories: Mapping[str, History], options: ReadOptions, keys: History | None = None) -> None:
        """`histories` holds every version of each value contract. `keys` is the key contract, if there is one."""
        self._keys = None if keys is None else KeyReader(keys, options)
        self._histories = histories
        self._options = options
        self._masker = Masker(())
        # These are asked for every record and have few distinct answers, so each reader caches them.
        self.contract = lru_cache(_CACHE_SIZE)(self._contract)
        self._reader = lru_cache(_CACHE_SIZE)(self._new_reader)
        self._checker = lru_cache(_CACHE_SIZE)(self._new_checker)
        self.field = lru_cache(_CACHE_SIZE)(self._nearest_field)
        # The Avro layouts by contract and version. In any layout but its own, unframed Avro is silently misread.
        self._layouts = {name: layouts for name, it in histories.items() if (layouts := _differing_layouts(it))}

    @property
    def layouts_differ(self) -> bool:
        return bool(self._layouts)

    def other_writer(self, record: QuarantinedRecord, named: bytes | None, reader: Contract) -> Version | None:
        """Returns the version that wrote this unframed Avro record, if `reader` has another layout, or else None.

        The writer is taken to be the version in the header `named`, or else the one that the gate used. It counts only
        if it can decode the record.
        """
        layouts = self._layouts.get(reader.name, {})
        candidates = (
            Version.parse(text.strip()) for text in ((named or b"").decode("latin-1"), record.evidence.version)
        )
        writer = next((number for number in candidates if number in layouts), None)
        if writer is None or layouts[writer] == layouts.get(reader.number):
            return None
        return None if self.decode(reader.name, str(writer), record.value, record.headers) is NO_EVENT else writer

    def raw(self, record: QuarantinedRecord) -> Any:
        """Returns the event as the producer sent it, or `NO_EVENT` if it cannot be decoded."""
        return self.decode(record.evidence.contract, record.evidence.version, record.value, record.headers)

    def decode(self, contract: str, version: str, value: bytes | None, headers: Headers | None) -> Any:
        if not self._histories or (contract in self._layouts and Version.parse(version) not in self._layouts[contract]):
            return NO_EVENT
        try:
            return NO_EVENT if value is None else self._reader(contract, version).raw(value, headers)
        except DecodeError:
            return NO_EVENT

    def key(self, record: QuarantinedRecord) -> Any:
        """Returns the decoded key, or `NO_EVENT` if there is no key contract or nothing to decode."""
        return NO_EVENT if self._keys is None else self._keys.decode(record)

    def masked(self, contract: str, event: Any) -> Any:
        shapes, masker = self._shapes(contract), self._masker
        # The last masker serves again only for the very same shapes, since a subject can gain a version at any time.
        if len(shapes) != len(masker.shapes) or not all(map(is_, shapes, masker.shapes)):
            masker = self._masker = Masker(shapes)
        return masker.masked(event)

    def masked_at(self, contract: str, event: Any, steps: Sequence[str | int]) -> tuple[str, Any]:
        return masked_at(event, steps, self._shapes(contract))

    def violations(self, record: QuarantinedRecord, *, unmask: bool) -> tuple[Violation, ...]:
        """Returns the record's violations, with full paths only if `unmask`. An older gate stored its paths uncut."""
        contract, version, stored = record.evidence.contract, record.evidence.version, record.evidence.violations
        if unmask:
            return self.with_full_paths(contract, version, stored, record.value, record.headers, record.time_ms)
        return tuple(with_cut_path(violation, self.shape(contract, version)) for violation in stored)

    def with_full_paths(
        self,
        contract: str,
        version: str,
        violations: Sequence[Violation],
        value: bytes | None,
        headers: Headers,
        time_ms: int,
    ) -> tuple[Violation, ...]:
        """Restores the cut paths by validating the value again. A violation that does not recur stays cut."""
        was_cut = any(isinstance(violation, CutViolation) for violation in violations)
        if not was_cut or value is None or (checker := self._checker(contract, version)) is None:
            return tuple(violations)
        found: dict[tuple[str, ...], list[Violation]] = {}
        for full in reversed(checker.check(value, headers, time_ms).violations):
            if isinstance(cut := with_cut_path(full, checker.contract.shape), CutViolation):
                found.setdefault(_identity(cut), []).append(full)
        return tuple(
            same.pop() if isinstance(it, CutViolation) and (same := found.get(_identity(it))) else it
            for it in violations
        )

    def shape(self, contract: str, version: str) -> Shape:
        known = self.contract(contract, version)
        return _NOTHING_DECLARED if known is None else known.shape

    def _shapes(self, contract: str) -> list[Shape]:
        """Returns the shapes of all versions, since a field that is `pii` in any of them is masked in every record."""
        history = self._histories.get(contract)
        contracts = history.versions.values() if history else ()
        subjects = {each.subject.name.subject: each.subject for each in contracts if each.subject}
        return [
            *(shape for subject in subjects.values() for shape in subject.shapes()),
            *(it.shape for it in contracts),
        ]

    def _contract(self, name: str, version: str) -> Contract | None:
        """Returns the named contract version, or the newest if that version is unknown or withdrawn."""
        if (history := self._histories.get(name)) is None:
            return None
        number = Version.parse(version)
        return history.versions.get(number, history.newest) if number else history.newest

    def _new_reader(self, name: str, version: str) -> Rewriter:
        """Builds a decoder. A record of an unknown contract most likely has the format of the stream's others."""
        return Rewriter(self.contract(name, version) or next(iter(self._histories.values())).newest, self._options)

    def _new_checker(self, name: str, version: str) -> Checker | None:
        contract = self.contract(name, version)
        return None if contract is None else Checker(contract, self._options)

    def _nearest_field(self, name: str, version: str, violation: Violation) -> str:
        """Returns the dotted path of the nearest declared field, as in the metrics."""
        return field_of(violation, self.shape(name, version))


def _identity(violation: CutViolation) -> tuple[str, ...]:
    """Identifies a violation without its message, which a header may have shortened or an older release reworded."""
    return violation.code, violation.severity, violation.path, violation.field


def _differing_layouts(history: History) -> dict[Version, str]:
    """Returns each version's Avro layout, or nothing if all versions read bytes alike."""
    schemas = {
        number: contract.schema
        for number, contract in history.versions.items()
        if isinstance(contract.schema, AvroSchema) and contract.framing is Framing.NONE
    }
    if len(schemas) < 2:
        return {}
    layouts = dict.fromkeys(history.versions, "") | {number: layout(schema) for number, schema in schemas.items()}
    return layouts if len(set(layouts.values())) > 1 else {}


class KeyReader:
    """Decodes the keys of a stream that has a key contract, so that people can read them and search for them."""

    def __init__(self, history: History, options: ReadOptions) -> None:
        self._history = history
        options = replace(options, is_key=True)
        self._readers = {it.number: Rewriter(it, options) for it in history.active if not has_text_keys(it)}

    def decode(self, record: QuarantinedRecord) -> Any:
        """Returns the decoded key, or `NO_EVENT` if it is null, plain text or malformed."""
        first = self._readers.get(key_contract_at(self._history, record.time_ms).number)
        if record.key is None or first is None:
            return NO_EVENT
        # A record may be in the quarantine because its producer wrote the key in another version's layout.
        for reader in dict.fromkeys((first, *reversed(self._readers.values()))):
            with suppress(DecodeError):
                return reader.raw(record.key, record.headers)
        return NO_EVENT
