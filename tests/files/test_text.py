import gzip

import pytest

from validator.files.text import MAX_FILE_BYTES, DocumentError, decode_text

TEXT = "name: café\nnote: 😀\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_every_way_to_save_unicode_gives_the_same_text(mark, encoding, newline):
    assert decode_text((mark + TEXT.replace("\n", newline)).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a: 1\r\nb: café\r\n".encode("cp1252"), "f:2: byte 0xE9 is not UTF-8: .*Windows-1252. Save it as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "begins as UTF-16-LE but is cut short"),
        (gzip.compress(TEXT.encode(), mtime=0), "a gzip archive"),
        (b"Obj\x01\x04\x14avro", "an Avro container"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary, not text"),
    ],
)
def test_what_is_not_unicode_text_is_refused_with_its_cause(data, message):
    with pytest.raises(DocumentError, match=message):
        decode_text(data, "f")


def test_the_size_limit_is_stated():
    assert len(decode_text(b" " * MAX_FILE_BYTES, "f")) == MAX_FILE_BYTES
    with pytest.raises(DocumentError, match="limit of 32 MiB"):
        decode_text(b" " * (MAX_FILE_BYTES + 1), "f")
