"""Writes and reads the block of headers (format 1) that says where a quarantined record came from, and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

import msgspec

from validator.gate.violation_paths import CutViolation
from validator.records import Headers
from validator.verdict import Severity, Violation

FORMAT = 1
MAX_REASONS_BYTES = 8 * 1024
# How much a record can grow in the quarantine: by the reasons, and the rest of the block at its longest.
HEADROOM_BYTES = 16 * 1024

# Texts are cut so short that one violation always fits the cap, even with every character escaped.
_MAX_TEXT = 400
_MAX_FIELD = 110
_FORMAT_HEADER = "validator.format"
CONTRACT_HEADER = "validator.contract"
VERSION_HEADER = "validator.version"
_POSITION_HEADERS = ("validator.source.partition", "validator.source.offset", "validator.source.timestamp")
_MAX_CACHED_BYTES = 2048
_MAX_CACHED_BLOCKS = 256
# The number of headers in a block that omits nothing.
_USUAL_LENGTH = 10

_encode = msgspec.json.Encoder().encode
_decode_int = msgspec.json.Decoder(int).decode
_T = TypeVar("_T")
# The records of one cause differ only in their position, so the rest of their block is read once and kept here.
_known_blocks: dict[tuple[Any, ...], tuple[Any, ...]] = {}


class Part(StrEnum):
    KEY = "key"
    VALUE = "value"
    HEADERS = "headers"


class ForeignRecord(Exception):
    """The record has no block that this release can read, so another tool or a later release wrote it."""


# An `Origin` and an `Evidence` are made for each record that is read, and a frozen dataclass is slow to make.
class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where a quarantined record was in the source topic."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int


@dataclass(slots=True)
class Evidence:
    """The content of the block."""

    origin: Origin
    contract: str
    version: str
    # Empty if the contract names none.
    owner: str
    violations: tuple[Violation, ...]
    # How many violations there were before the list was capped.
    total: int
    omitted: tuple[Part, ...] = ()


@dataclass(frozen=True, slots=True)
class _StoredViolation(Violation):
    # Only a violation whose path was cut has this key.
    field: str | None = None

    def loaded(self) -> Violation:
        parts = self.code, self.path, self.message, self.severity, self.rule
        return Violation(*parts) if self.field is None else CutViolation(*parts, self.field)


def position_of(origin: Origin) -> str:
    return f"{origin.topic}:{origin.partition}:{origin.offset}"


def write_evidence(original: Headers | None, evidence: Evidence) -> Headers:
    """Returns the record's own headers, unchanged, and then the block."""
    origin = evidence.origin
    headers = [
        *(original or ()),
        (_FORMAT_HEADER, b"%d" % FORMAT),
        ("validator.source.topic", origin.topic.encode()),
        *_position(origin.partition, origin.offset, origin.timestamp_ms),
        (CONTRACT_HEADER, _short(evidence.contract).encode()),
        (VERSION_HEADER, evidence.version.encode()),
        ("validator.owner", _short(evidence.owner).encode()),
        ("validator.violations", _capped_reasons(evidence.violations)),
        ("validator.violations.total", b"%d" % evidence.total),
    ]
    if evidence.omitted:
        headers.append(("validator.omitted", _encode(evidence.omitted)))
    return headers


def write_cached_evidence(
    original: Headers | None, block: Headers, partition: int, offset: int, timestamp_ms: int
) -> Headers:
    """Does what `write_evidence` does, but reuses the block of a record with the same topic and verdict."""
    return [*(original or ()), *block[:2], *_position(partition, offset, timestamp_ms), *block[5:]]


def read_evidence(headers: Headers | None) -> tuple[Headers, Evidence]:
    """Returns the record's own headers and the block. Any earlier block came from the producer, and is not read."""
    headers = headers or ()
    shared = None
    if len(headers) >= _USUAL_LENGTH:
        first, topic, partition, offset, timestamp, contract, version, owner, reasons, total = headers[-_USUAL_LENGTH:]
        shared = first, topic, partition[0], offset[0], timestamp[0], contract, version, owner, reasons, total
        if (known := _known_blocks.get(shared)) is not None:
            try:
                position = (
                    _decode_int(partition[1] or b""),
                    _decode_int(offset[1] or b""),
                    _decode_int(timestamp[1] or b""),
                )
            except (ValueError, RecursionError, msgspec.DecodeError):
                pass
            else:
                return headers[:-_USUAL_LENGTH], Evidence(Origin(known[0], *position), *known[1])
    own, evidence = _read_block(headers)
    if shared is not None and len(headers) - len(own) == _USUAL_LENGTH and shared[2:5] == _POSITION_HEADERS:
        _remember(shared, headers[-_USUAL_LENGTH:], evidence)
    return own, evidence


def _remember(shared: tuple[Any, ...], block: Headers, evidence: Evidence) -> None:
    """Keeps what a block says besides its position. Headers can hold anything, so the memory for that is bounded."""
    names = [name for name, _ in block]
    if (
        len(set(names)) == len(names)
        and sum(len(name) + len(value or b"") for name, value in block) <= _MAX_CACHED_BYTES
    ):
        if len(_known_blocks) >= _MAX_CACHED_BLOCKS:
            _known_blocks.clear()
        rest = evidence.contract, evidence.version, evidence.owner, evidence.violations, evidence.total
        _known_blocks[shared] = evidence.origin.topic, (*rest, evidence.omitted)


def _read_block(headers: Headers) -> tuple[Headers, Evidence]:
    start = len(headers) - 1
    while start >= 0 and headers[start][0] != _FORMAT_HEADER:
        start -= 1
    if start < 0:
        raise ForeignRecord(f"it has no {_FORMAT_HEADER} header")
    block = {name: value for name, value in headers[start:] if value is not None}
    if block.get(_FORMAT_HEADER) != b"%d" % FORMAT:
        raise ForeignRecord(f"its {_FORMAT_HEADER} is not {FORMAT}")
    block.setdefault("validator.omitted", b"[]")
    topic = _read(block, "validator.source.topic", str)
    reasons = (
        _read(block, CONTRACT_HEADER, str),
        _read(block, VERSION_HEADER, str),
        _read(block, "validator.owner", str),
        tuple(each.loaded() for each in _read(block, "validator.violations", tuple[_StoredViolation, ...])),
        _read(block, "validator.violations.total", int),
        _read(block, "validator.omitted", tuple[Part, ...]),
    )
    partition, offset, timestamp_ms = (_read(block, name, int) for name in _POSITION_HEADERS)
    return headers[:start], Evidence(Origin(topic, partition, offset, timestamp_ms), *reasons)


def _read(block: Mapping[str, bytes], name: str, kind: type[_T]) -> _T:
    try:
        content = block[name] if kind is not str else _encode(block[name].decode())
        return msgspec.json.decode(content, type=kind)
    except (KeyError, ValueError, RecursionError, msgspec.DecodeError):
        raise ForeignRecord(f"its {name} header is missing or damaged") from None


def _position(partition: int, offset: int, timestamp_ms: int) -> Headers:
    return (
        ("validator.source.partition", b"%d" % partition),
        ("validator.source.offset", b"%d" % offset),
        ("validator.source.timestamp", b"%d" % timestamp_ms),
    )


def _capped_reasons(violations: tuple[Violation, ...]) -> bytes:
    """Encodes as many violations as fit. Errors come first, so the cap never hides why the record is quarantined."""
    kept = []
    room = MAX_REASONS_BYTES - len(b"[")
    for violation in sorted(violations, key=lambda violation: violation.severity is not Severity.ERROR):
        members = {
            "code": violation.code,
            "path": _short(violation.path),
            "severity": violation.severity,
            "message": _short(violation.message),
            "rule": violation.rule and _short(violation.rule),
        }
        if isinstance(violation, CutViolation):
            members["field"] = _short(violation.field, _MAX_FIELD)
        reason = _encode(members)
        room -= len(reason) + len(b",")
        if room < 0:
            break
        kept.append(reason)
    return b"[%b]" % b",".join(kept)


def _short(text: str, most: int = _MAX_TEXT) -> str:
    """Cuts a text and makes it encodable. A contract's names and messages can be long, or invalid Unicode."""
    if len(text) > most:
        text = text[:most] + "..."
    return text if text.isascii() else text.encode(errors="replace").decode()
