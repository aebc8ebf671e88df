"""CloudEvents in Kafka: attributes in headers (binary mode), or one JSON object with the data in it (structured)."""

import binascii
from collections.abc import Mapping
from typing import Any, NamedTuple

from validator.contract.model import Contract, Format
from validator.formats.codec import Codec, DecodeError, ReadOptions
from validator.formats.json.codec import json_codec_for
from validator.records import Headers
from validator.verdict import Code

_ATTRIBUTES = ("specversion", "id", "source", "type")
_SPEC_VERSIONS = ("1.0", "0.3")
_STRUCTURED = b"application/cloudevents"
_EXPECTED = "expected a CloudEvent"


class Structured(NamedTuple):
    """The data of a structured CloudEvent. Either `data` or `encoded` holds the event."""

    data: Any
    # What was under `data_base64`, in the contract's format and framing.
    encoded: bytes | None


def is_binary_mode(headers: Headers | None) -> bool:
    """Whether the attributes are in headers. Raises `DecodeError` for headers that are invalid or unsupported."""
    named = {name.lower(): content for name, content in headers or ()}
    media_type = (named.get("content-type") or b"").partition(b";")[0].strip().lower()
    if media_type.startswith(_STRUCTURED):
        if media_type.removeprefix(_STRUCTURED) not in (b"", b"+json"):
            raise DecodeError(
                Code.MALFORMED, f"{_EXPECTED} in JSON, found the content type of a batch or another format"
            )
        return False
    if not any(f"ce_{attribute}" in named for attribute in _ATTRIBUTES):
        return False
    _require_attributes(
        {it: (named.get(f"ce_{it}") or b"").decode(errors="replace") for it in _ATTRIBUTES}, "header 'ce_"
    )
    return True


def open_structured(envelope: object) -> Structured:
    if not isinstance(envelope, Mapping) or "specversion" not in envelope:
        raise DecodeError(Code.MALFORMED, f"{_EXPECTED}, found neither 'ce_' headers nor an object with 'specversion'")
    _require_attributes(envelope, "attribute '")
    encoded = envelope.get("data_base64")
    if encoded is None:
        return Structured(envelope.get("data"), None)
    if envelope.get("data") is not None:
        raise DecodeError(Code.MALFORMED, f"{_EXPECTED} with one of 'data' and 'data_base64', found both")
    try:
        return Structured(None, binascii.a2b_base64(encoded, strict_mode=True))
    except (ValueError, TypeError):
        raise DecodeError(Code.MALFORMED, "expected base64 in 'data_base64', found something else") from None


def _require_attributes(attributes: Mapping[str, object], label: str) -> None:
    for name in _ATTRIBUTES:
        if not (isinstance(attributes.get(name), str) and attributes[name]):
            raise DecodeError(Code.MALFORMED, f"{_EXPECTED} with text in its {label}{name}', found none")
    if attributes["specversion"] not in _SPEC_VERSIONS:
        raise DecodeError(Code.MALFORMED, f"{_EXPECTED} of version {' or '.join(_SPEC_VERSIONS)}, found another")


class CloudEventsCodec:
    def __init__(self, contract: Contract, options: ReadOptions, inner: Codec) -> None:
        self._inner = inner
        self._format = contract.format
        self._json = json_codec_for(contract, options)
        # In structured mode a JSON serialiser frames the whole CloudEvent; the others write only its data.
        self._envelope = inner if contract.format is Format.JSON else self._json

    def decode(self, value: bytes, headers: Headers | None) -> Any:
        if is_binary_mode(headers):
            return self._inner.decode(value, headers)
        try:
            envelope = self._envelope.decode(value, headers)
        except DecodeError as error:
            if error.violation.code is not Code.MALFORMED:
                raise
            message = f"no 'ce_' headers, so this must be a structured CloudEvent: {error}"
            raise DecodeError(Code.MALFORMED, message) from None
        return self._data(envelope, headers)

    def from_python(self, mapping: Mapping[str, object]) -> Any:
        """Reads a structured CloudEvent. Any other mapping is taken as the data of one in binary mode."""
        if isinstance(mapping, Mapping) and "specversion" in mapping:
            return self._data(self._json.from_python(mapping), None)
        return self._inner.from_python(mapping)

    def _data(self, envelope: Any, headers: Headers | None) -> Any:
        data, encoded = open_structured(envelope)
        if encoded is not None:
            # The envelope and the data may each take all the memory that one record is allowed.
            envelope.clear()
            return (self._json if self._format is Format.JSON else self._inner).decode(encoded, headers)
        if self._format is not Format.JSON:
            raise DecodeError(Code.MALFORMED, f"expected {self._format.title()} in 'data_base64', found no such member")
        return data
