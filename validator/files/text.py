"""Bytes to text, for files as editors on any system save them."""

import codecs

from validator.errors import Place, Problem, UsageError

MAX_FILE_BYTES = 32 * 2**20

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_BINARY_KINDS = {
    b"\x1f\x8b": "a gzip archive",
    b"PK\x03\x04": "a zip archive or an Office document",
    b"Obj\x01": "an Avro container",
    b"PAR1": "a Parquet file",
    b"%PDF-": "a PDF document",
}


class DocumentError(UsageError):
    """A file cannot be read as text, YAML or JSON."""


def document_error(place: Place, message: str, hint: str) -> DocumentError:
    return DocumentError(Problem(place, message, hint))


def detect_encoding(start: bytes) -> str:
    """The Unicode encoding of a file that begins with these bytes. Decoding with it keeps a byte order mark."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # YAML and JSON begin with an ASCII character, so the zero bytes around it tell its width and byte order.
    match [byte == 0 for byte in start[:4]]:
        case [True, True, True, False]:
            return "utf-32-be"
        case [False, True, True, True]:
            return "utf-32-le"
        case [True, False, *_]:
            return "utf-16-be"
        case [False, True, *_]:
            return "utf-16-le"
    return "utf-8"


def decode_text(data: bytes, file: str) -> str:
    """The text, with no byte order mark and with `\\n` for every line ending."""
    if len(data) > MAX_FILE_BYTES:
        message = f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise document_error(Place(file), message, "Check that this is the file you meant.")
    encoding = detect_encoding(data)
    kind = next((kind for magic, kind in _BINARY_KINDS.items() if data.startswith(magic)), None)
    if kind or "\0" in data[:4096].decode(encoding, "replace"):
        raise document_error(Place(file), f"the file is {kind or 'binary'}, not text", "Give a YAML or JSON file.")
    try:
        return _with_newlines(data.decode(encoding).lstrip("\ufeff"))
    except UnicodeDecodeError as error:
        line = _with_newlines(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        message = (
            f"byte 0x{data[error.start]:02X} is not UTF-8: the file seems to be in a legacy encoding "
            "such as Windows-1252"
            if encoding == "utf-8"
            else f"the file begins as {encoding.upper()} but is cut short or damaged"
        )
        raise document_error(Place(file, line), message, "Save it as UTF-8.") from None


def _with_newlines(text: str) -> str:
    # A doubled carriage return is what converting a file to CRLF twice leaves behind.
    return (
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if "\n" in text
        else text.replace("\r", "\n")
    )
