"""Decodes the keys of a stream that has a key contract, so that people can read them and search for them."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import msgspec

from validator.contract.history import History
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.json.values import spelt
from validator.gate.validators import has_text_keys, key_contract_at
from validator.quarantine.storage.records import Quarantined
from validator.transform.rewriting import Rewriter
from validator.validation.checker import NO_EVENT

_parse_json = msgspec.json.Decoder(float_hook=Decimal).decode


class KeyReader:
    def __init__(self, history: History, options: ReadOptions) -> None:
        self._history = history
        options = replace(options, is_key=True)
        self._readers = {it.number: Rewriter(it, options) for it in history.active if not has_text_keys(it)}

    def decode(self, record: Quarantined) -> Any:
        """The decoded key, or `NO_EVENT` if it is null, plain text or malformed."""
        first = self._readers.get(key_contract_at(self._history, record.time_ms).number)
        if record.key is None or first is None:
            return NO_EVENT
        # A record may be in the quarantine because its producer wrote the key in another version's layout.
        for reader in dict.fromkeys((first, *reversed(self._readers.values()))):
            with suppress(DecodeError):
                return reader.raw(record.key, record.headers)
        return NO_EVENT


class WantedKey:
    """What a user gave as `--key`, to be compared with decoded keys both as text and as JSON."""

    def __init__(self, given: bytes) -> None:
        self._forms: list[Any] = [given.decode(errors="surrogateescape"), given]
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            self._forms.append(_parse_json(given))

    def is_whole(self, key: Any) -> bool:
        """A key with a single field can also be given as that field's value."""
        return self._is(key) or (isinstance(key, dict) and len(key) == 1 and self.is_part(key))

    def is_part(self, key: Any) -> bool:
        """Whether it gives the value of one of the key's fields, or some of its fields as JSON."""
        if not isinstance(key, dict):
            return False
        named = self._forms[-1] if isinstance(self._forms[-1], dict) else {}
        return any(map(self._is, key.values())) or bool(named and self._is({it: key.get(it) for it in named}))

    def _is(self, value: Any) -> bool:
        # The second form is the one that `show` prints, in which a date is text and bytes are base64.
        return value in self._forms or spelt(value, None) in self._forms
