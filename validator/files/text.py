"""Turns a file's bytes into text. A file is UTF-8, unless a byte order mark says that it is UTF-16."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import IO

import webencodings

from validator.errors import Place, Problem, UsageError

MAX_FILE_BYTES = 32 * 2**20
GZIP_MAGIC = b"\x1f\x8b"
# UTF-32, and UTF-16 without a byte order mark, decode to text that is full of NULs, as binary files do.
OTHER_ENCODING = "in an encoding other than UTF-8 or UTF-16 with a byte order mark"

_BINARY_FORMATS = {
    GZIP_MAGIC: "a gzip archive",
    b"PK\x03\x04": "a zip archive or an Office document",
    b"Obj\x01": "an Avro container",
    b"PAR1": "a Parquet file",
    b"%PDF-": "a PDF document",
}
_KEEP_INVALID = "validator.keep_invalid"


class DocumentError(UsageError):
    """A file cannot be read as text, YAML or JSON."""


def document_error(place: Place, message: str, hint: str) -> DocumentError:
    return DocumentError(Problem(place, message, hint))


def _decode(chunks: Iterable[bytes], errors: str) -> Iterator[str]:
    """Decodes a file piece by piece. Every text file that the package reads goes through this call."""
    pieces: Iterator[str] = webencodings.iter_decode(chunks, webencodings.UTF8, errors)[0]
    return pieces


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(2**16):
        yield chunk


def preview(start: bytes) -> str:
    """Returns a file's first bytes as text, to tell what kind of file it is. It accepts any bytes."""
    return "".join(_decode([start], "replace"))


def decode_text(data: bytes, file: str) -> str:
    """Returns a whole file as text, with no byte order mark and with `\\n` for every line ending."""
    if len(data) > MAX_FILE_BYTES:
        message = f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise document_error(Place(file), message, "Check that this is the file you meant.")
    for magic, kind in _BINARY_FORMATS.items():
        if data.startswith(magic):
            raise document_error(Place(file), f"the file is {kind}, not text", "Give a YAML or JSON file.")
    if "\0" in preview(data[:4096]):
        message = f"the file is binary, not text, or is {OTHER_ENCODING}"
        raise document_error(Place(file), message, "Give a YAML or JSON file in UTF-8.")
    try:
        # A tool that keeps the old mark and writes its own leaves two.
        return _normalize_newlines("".join(_decode([data], "strict")).lstrip("\ufeff"))
    except UnicodeDecodeError as error:
        raise _encoding_error(error, data, file) from None


def _encoding_error(error: UnicodeDecodeError, data: bytes, file: str) -> DocumentError:
    # The error's object is the part of the file that was still to be decoded.
    position = len(data) - len(error.object) + error.start
    line = _normalize_newlines(preview(data[:position])).count("\n") + 1
    if error.encoding == "utf-8":
        cause = "the file seems to be in a legacy encoding such as Windows-1252"
        message = f"byte 0x{data[position]:02X} is not UTF-8: {cause}"
    else:
        message = f"the file begins as {error.encoding.upper()} but is cut short or damaged"
    return document_error(Place(file, line), message, "Save it as UTF-8.")


def _normalize_newlines(text: str) -> str:
    if "\n" in text:
        # Converting a file to CRLF twice doubles each carriage return.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text.replace("\r", "\n")


def decode_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yields the lines of a file of any size, with their endings as written. Raises `UnicodeDecodeError`."""
    pending: list[str] = []
    for piece in _decode(chunks, "strict"):
        pending.append(piece)
        if "\n" in piece or "\r" in piece:
            # The last line may continue in the next piece, if only by the LF of a CRLF.
            *lines, last = io.StringIO("".join(pending), newline="")
            yield from lines
            pending = [last]
    yield from io.StringIO("".join(pending), newline="")


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields a file of any size as UTF-8, for a JSON parser. Raises `UnicodeDecodeError` if UTF-16 is truncated.

    An invalid character stays invalid, so that it fails only the record that holds it.
    """
    for piece in _decode(chunks, _KEEP_INVALID):
        yield piece.encode(errors="surrogateescape")


def _keep_invalid(error: UnicodeError) -> tuple[str | bytes, int]:
    """Keeps the bytes of invalid UTF-8 as they are, and replaces half a UTF-16 surrogate pair by the byte 0xFF."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding == "utf-8":
        return codecs.lookup_error("surrogateescape")(error)
    _, resume_at = codecs.lookup_error("surrogatepass")(error)
    return "\udcff", resume_at


codecs.register_error(_KEEP_INVALID, _keep_invalid)
