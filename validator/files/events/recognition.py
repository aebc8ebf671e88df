"""Recognises a file's format from its first bytes. The name can only add to that, because standard input has none."""

import re
from contextlib import suppress

import msgspec

from validator.errors import Place, Problem, UsageError
from validator.files import csv_file
from validator.files.text import OTHER_ENCODING, preview

_GIVE = "Give JSON Lines, a JSON array or object, CSV, MessagePack, or an Avro container."
_UNPACK = "Unpack it first, or pipe it in; only gzip is read directly."
_MAGIC_BYTES = {
    b"PK\x03\x04": ("a zip archive or an Office document", _GIVE),
    b"\xd0\xcf\x11\xe0": ("an Office document", _GIVE),
    b"PAR1": ("a Parquet file", _GIVE),
    b"%PDF-": ("a PDF document", _GIVE),
    b"SQLite format": ("an SQLite database", _GIVE),
    b"{\\rtf": ("rich text (RTF)", "Save it as plain text."),
    b"Obj\x00": ("an Avro container from before Avro 1.3", "Write it again with a newer Avro."),
    b"\xc3\x01": ("one Avro record in single-object framing", _GIVE),
    b"BZh": ("compressed with bzip2", _UNPACK),
    b"\xfd7zXZ": ("compressed with xz", _UNPACK),
    b"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    b"version https://git-lfs": ("a Git LFS pointer", "Fetch its content with 'git lfs pull'."),
}
_FIRST_LINES = {
    re.compile(rb"\s*<"): ("XML or HTML", _GIVE),
    re.compile(rb'[^{"]+\{".*\}\s*$'): ("JSON with a key or a prefix before each event", "Write only the values."),
    re.compile(rb"---|(- )?[\w-]+:( |$)"): ("YAML", "Give the contract first and the events second."),
}
_TABLES = {b",": "CSV", b";": "CSV", b"\t": "tab-separated text", b"|": "a table of text"}
_SAMPLED_LINES = 200


def reject_other_formats(head: bytes, file: str) -> None:
    for start, (kind, hint) in _MAGIC_BYTES.items():
        if head.startswith(start):
            raise _wrong_format(file, f"is {kind}", hint)
    if head[257:262] == b"ustar" and b"\0" in head[:257]:
        raise _wrong_format(file, "is a tar archive", _UNPACK)


def holds_csv(head: bytes, file: str) -> bool:
    """Tells CSV from JSON and other text. A title may come first, so it goes by most lines and not by the first."""
    text = preview(head).lstrip("\ufeff").encode()
    lines = [line for line in text.splitlines()[:_SAMPLED_LINES] if line.strip()]
    if csv_file.SUFFIX.search(file):
        return not text.lstrip().startswith((b"{", b"["))
    if not lines or b"\0" in text or any(line.lstrip().startswith((b"{", b"[")) for line in lines):
        return False
    if all(map(_is_json, lines)) or any(pattern.match(lines[0]) for pattern in _FIRST_LINES):
        return False
    return _table_kind(lines) is not None


def _table_kind(lines: list[bytes]) -> str | None:
    return next((kind for mark, kind in _TABLES.items() if 2 * sum(mark in it for it in lines) > len(lines)), None)


def holds_json_lines(head: bytes, file: str, *, is_whole: bool) -> bool:
    """Tells JSON Lines from an array or multi-line objects. It samples many lines, because any one may be malformed."""
    lines = [line.rstrip() for line in head.lstrip().split(b"\n", _SAMPLED_LINES)[:_SAMPLED_LINES] if line.strip()]
    if not lines:
        return is_whole
    looks_binary = b"\0" in head and not any(line.startswith((b'{"', b'[{"')) for line in lines)
    if looks_binary or not any(line.lstrip().startswith((b"{", b"[")) for line in lines):
        if all(map(_is_json, lines)):
            return True
        raise _wrong_format(file, *_instead_of_json(lines))
    if lines[0] == b"[":
        return False
    if len(lines) == 1:
        return is_whole and not lines[0].startswith(b"[")
    if _is_json(lines[0]):
        return True
    if is_whole and _is_json(head):
        return False
    return 2 * sum(line.lstrip().startswith(b"{") and line.endswith(b"}") for line in lines) >= len(lines)


def _is_json(text: bytes) -> bool:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        msgspec.json.decode(text)
        return True
    return False


def _instead_of_json(lines: list[bytes]) -> tuple[str, str]:
    if re.search(rb"[\x00-\x08]", b"".join(lines)):
        hint = f"If it is text, save it as UTF-8. If it is one record's value, add --raw. {_GIVE}"
        return f"is binary, and not an Avro container, or is {OTHER_ENCODING}", hint
    for pattern, (kind, hint) in _FIRST_LINES.items():
        if pattern.match(lines[0]):
            return f"looks like {kind}", hint
    if table := _table_kind(lines):
        return f"looks like {table}, which cannot be used here", "Convert it to JSON Lines, one object a line."
    return "is text, but no line of it starts a JSON object or array", _GIVE


def _wrong_format(file: str, what: str, hint: str) -> UsageError:
    return UsageError(Problem(Place(file), f"the file {what}", hint))
