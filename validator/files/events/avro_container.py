"""Reads and writes Avro object container files. Each record keeps its own bytes, and damage costs one block.

fastavro's reader is not used: it decompresses without a limit, stops at the first damaged block, and ignores the
checksums of snappy blocks.
"""

import bz2
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

import cramjam

from validator.contract.schemas import AvroSchema
from validator.errors import Place, Problem, UsageError
from validator.files.events.model import ContainerHeader, EventFile, FileRecord, malformed
from validator.files.events.window import Window
from validator.formats.avro.decoder import AvroDecoder
from validator.formats.avro.parsing import InvalidSchema
from validator.formats.avro.wire import Malformed, read_long, write_long
from validator.formats.codec import MAX_RECORD_BYTES, DecodeError, ReadOptions
from validator.formats.faults import FREE_VALUES
from validator.verdict import Violation

MAX_BLOCK_BYTES = 128 * 2**20

# A decompressor returns None for a block that is damaged or larger than the limit.
_Decompressor = Callable[[bytes], bytes | None]


MAGIC = b"Obj\x01"

_SYNC_BYTES = 16
_LONGEST_BLOCK_HEAD = 20
_WRITTEN_BLOCK_BYTES = 2**16
_METADATA = AvroSchema({"type": "map", "values": "bytes"})
_LIMIT = f"{MAX_BLOCK_BYTES >> 20} MiB"
_BAD_BLOCK = malformed(f"expected a block of Avro records, found one that is cut short, damaged or over {_LIMIT}")
_LEFT_OVER = malformed("expected the block to end after its last record, found more bytes")


def read_container(window: Window, name: str) -> EventFile:
    try:
        header = _read_header(window)
        decoder = AvroDecoder(header.schema, ReadOptions())
    except (DecodeError, InvalidSchema, KeyError, ValueError, RecursionError) as error:
        cause = "its header is cut short or damaged" if isinstance(error, DecodeError) else "it has no usable schema"
        detail = f" ({error})" if isinstance(error, InvalidSchema) else ""
        message = f"the file starts as an Avro container, but {cause}{detail}"
        raise UsageError(Problem(Place(name), message, "Write or copy the file again.")) from None
    decompress = _decompressor(header.metadata.get("avro.codec", b"null").decode(errors="replace"), name)
    return EventFile(name, _records(window, header.sync_marker, decompress, decoder), header)


def _read_header(window: Window) -> ContainerHeader:
    window.take(len(MAGIC))
    decoder = AvroDecoder(_METADATA, ReadOptions())
    while True:
        try:
            metadata = decoder.decode(window.take(decoder.end_of(bytes(window.data), 0)))
            break
        except DecodeError:
            size = len(window.data)
            window.fill(2 * size)
            if size > MAX_RECORD_BYTES or size == len(window.data):
                raise
    if not window.fill(_SYNC_BYTES):
        raise DecodeError(_BAD_BLOCK.code, "no sync marker")
    return ContainerHeader(AvroSchema(json.loads(metadata["avro.schema"])), metadata, window.take(_SYNC_BYTES))


def _records(
    window: Window, sync_marker: bytes, decompress: _Decompressor, decoder: AvroDecoder
) -> Iterator[FileRecord]:
    number = 1
    while window.fill(1):
        count, start, end = _block_bounds(window, sync_marker) or (1, 0, 0)
        data = decompress(bytes(window.data[start:end])) if end else None
        if data is None or count > len(data) + FREE_VALUES:
            yield from window.record(end or window.find(sync_marker), number, _BAD_BLOCK)
        else:
            window.take(end)
            yield from _split(data, range(number, number + count), decoder)
        window.take(_SYNC_BYTES)
        number += count


def _block_bounds(window: Window, sync_marker: bytes) -> tuple[int, int, int] | None:
    """Returns the next block's record count and the bounds of its data, or None if the block is damaged."""
    window.fill(_LONGEST_BLOCK_HEAD)
    head = bytes(window.data[:_LONGEST_BLOCK_HEAD])
    with suppress(Malformed, IndexError):
        count, at = read_long(head, 0)
        size, start = read_long(head, at)
        if count >= 0 and 0 <= size <= MAX_BLOCK_BYTES and window.fill(start + size + _SYNC_BYTES):
            return (count, start, start + size) if window.data.startswith(sync_marker, start + size) else None
    return None


def _split(data: bytes, numbers: range, decoder: AvroDecoder) -> Iterator[FileRecord]:
    at = 0
    for number in numbers:
        try:
            end = decoder.end_of(data, at)
        except DecodeError as error:
            # Avro does not delimit records, so the rest of the block cannot be split.
            others = numbers.stop - number - 1
            rest = f"; the {others:,} after it in its block cannot be told apart, and are kept with it"
            yield FileRecord(data[at:], number, Violation(error.violation.code, "", f"{error}{rest if others else ''}"))
            return
        yield FileRecord(data[at:end], number)
        at = end
    if at < len(data):
        yield FileRecord(data[at:], numbers.stop, _LEFT_OVER)


class ContainerWriter:
    """Writes records as they are, uncompressed, under the header of the file that they came from."""

    def __init__(self, output: IO[bytes], header: ContainerHeader) -> None:
        self._output = output
        self._sync_marker = header.sync_marker
        self._block = bytearray()
        self._count = 0
        metadata = header.metadata | {"avro.codec": b"null"}
        entries = b"".join(_sized(key.encode()) + _sized(value) for key, value in metadata.items())
        output.write(MAGIC + write_long(len(metadata)) + entries + write_long(0) + header.sync_marker)

    def write(self, value: bytes) -> None:
        self._block += value
        self._count += 1
        if len(self._block) + self._count >= _WRITTEN_BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._count:
            self._output.write(write_long(self._count) + _sized(bytes(self._block)) + self._sync_marker)
            self._block, self._count = bytearray(), 0


def _sized(data: bytes) -> bytes:
    return write_long(len(data)) + data


def _decompressor(codec: str, file: str) -> _Decompressor:
    if codec not in _DECOMPRESSORS:
        message = f"the Avro container is compressed with '{codec[:40]}', which is not one of Avro's codecs"
        raise UsageError(Problem(Place(file), message, f"Write it with one of: {', '.join(_DECOMPRESSORS)}."))
    return _DECOMPRESSORS[codec]


def _streamed(start: Callable[[], Any], block: bytes) -> bytes | None:
    decompressor = start()
    with suppress(zlib.error, lzma.LZMAError, OSError):
        data: bytes = decompressor.decompress(block, MAX_BLOCK_BYTES)
        return data if decompressor.eof else None
    return None


def _snappy(block: bytes) -> bytes | None:
    body, checksum = block[:-4], int.from_bytes(block[-4:])
    with suppress(cramjam.DecompressionError):
        if cramjam.snappy.decompress_raw_len(body) <= MAX_BLOCK_BYTES:
            data = bytes(cramjam.snappy.decompress_raw(body))
            return data if zlib.crc32(data) == checksum else None
    return None


def _zstandard(block: bytes) -> bytes | None:
    # A frame need not state its size, and a buffer of fixed size is the only limit that the library offers.
    for size in (MAX_BLOCK_BYTES >> 9, MAX_BLOCK_BYTES >> 4, MAX_BLOCK_BYTES):
        with suppress(cramjam.DecompressionError):
            buffer = bytearray(size)
            return bytes(buffer[: cramjam.zstd.decompress_into(block, buffer)])
    return None


_DECOMPRESSORS: dict[str, _Decompressor] = {
    "null": bytes,
    "deflate": partial(_streamed, partial(zlib.decompressobj, -zlib.MAX_WBITS)),
    "snappy": _snappy,
    "zstandard": _zstandard,
    "bzip2": partial(_streamed, bz2.BZ2Decompressor),
    "xz": partial(_streamed, partial(lzma.LZMADecompressor, memlimit=MAX_BLOCK_BYTES)),
}
