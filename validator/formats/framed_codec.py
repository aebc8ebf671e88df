"""Records in Confluent framing, each read with the schema that wrote it."""

from collections.abc import Mapping
from typing import Any

from validator.contract.model import Contract
from validator.formats.codec import Codec, DecodeError, ReadOptions, SchemaMismatch
from validator.formats.framing import UNFRAMED_HINT, Framer
from validator.formats.python_values import event_of
from validator.formats.writers import Writers
from validator.records import Headers
from validator.verdict import Code


class FramedCodec:
    def __init__(self, contract: Contract, options: ReadOptions, unframed: Codec | None) -> None:
        """`unframed` reads what the contract's own schema wrote, if it has one or needs none."""
        self._split = Framer(contract.format, options).split
        self._writer = Writers(contract, options).get
        self._unframed = unframed

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        tag, start = self._split(value, headers)
        try:
            return self._writer(tag).decode(value, start)
        except DecodeError as error:
            # The error's traceback holds all that was decoded so far, so it is dropped before the next try.
            violation = error.violation
        # Unframed Avro starts like a prefix whenever its first field is null or zero.
        if start and self._reads_unframed(value):
            raise DecodeError(Code.MALFORMED, f"expected Confluent framing, found an event with none. {UNFRAMED_HINT}")
        raise DecodeError(violation.code, violation.message, violation.path)

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        return self._unframed.from_python(mapping) if self._unframed else event_of(mapping)

    def connect_schema(self, value: bytes, headers: Headers | None) -> dict[str, Any] | None:
        """For a record that could be decoded."""
        return self._writer(self._split(value, headers)[0]).connect_schema

    def _reads_unframed(self, value: bytes) -> bool:
        if self._unframed is None:
            return False
        try:
            self._unframed.decode(value, None)
        except (DecodeError, SchemaMismatch):
            return False
        return True
