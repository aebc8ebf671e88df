"""The compression of an Avro container's blocks, undone within a limit."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from validator.errors import Place, Problem, UsageError

MAX_BLOCK_BYTES = 128 * 2**20

# Gives None for a block that is damaged or past the limit.
Expander = Callable[[bytes], bytes | None]


def expander(codec: str, file: str) -> Expander:
    if codec not in _EXPANDERS:
        message = f"the Avro container is compressed with '{codec[:40]}', which is not one of Avro's codecs"
        raise UsageError(Problem(Place(file), message, f"Write it with one of: {', '.join(_EXPANDERS)}."))
    if codec in ("snappy", "zstandard") and find_spec("cramjam") is None:
        message = f"the Avro container is compressed with {codec}, which needs a package that is not installed"
        raise UsageError(Problem(Place(file), message, "Run: pip install cramjam"))
    return _EXPANDERS[codec]


def _streamed(start: Callable[[], Any], block: bytes) -> bytes | None:
    decompressor = start()
    with suppress(zlib.error, lzma.LZMAError, OSError):
        data: bytes = decompressor.decompress(block, MAX_BLOCK_BYTES)
        return data if decompressor.eof else None
    return None


def _snappy(block: bytes) -> bytes | None:
    import cramjam

    body, checksum = block[:-4], int.from_bytes(block[-4:])
    with suppress(cramjam.DecompressionError):
        if cramjam.snappy.decompress_raw_len(body) <= MAX_BLOCK_BYTES:
            data = bytes(cramjam.snappy.decompress_raw(body))
            return data if zlib.crc32(data) == checksum else None
    return None


def _zstandard(block: bytes) -> bytes | None:
    import cramjam

    # A frame need not state its size, and a buffer of fixed size is the only limit that the library offers.
    for size in (MAX_BLOCK_BYTES >> 9, MAX_BLOCK_BYTES >> 4, MAX_BLOCK_BYTES):
        with suppress(cramjam.DecompressionError):
            buffer = bytearray(size)
            return bytes(buffer[: cramjam.zstd.decompress_into(block, buffer)])
    return None


_EXPANDERS: dict[str, Expander] = {
    "null": bytes,
    "deflate": partial(_streamed, partial(zlib.decompressobj, -zlib.MAX_WBITS)),
    "snappy": _snappy,
    "zstandard": _zstandard,
    "bzip2": partial(_streamed, bz2.BZ2Decompressor),
    "xz": partial(_streamed, partial(lzma.LZMADecompressor, memlimit=MAX_BLOCK_BYTES)),
}
