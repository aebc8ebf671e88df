import gzip

import pytest

from validator.files.text import MAX_FILE_BYTES, DocumentError, decode_lines, decode_text

TEXT = "name: café\nnote: 😀\n"
OTHER_ENCODINGS = ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_every_supported_encoding_and_line_ending_gives_the_same_text(mark, encoding, newline):
    assert decode_text((mark + TEXT.replace("\n", newline)).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a: 1\r\nb: café\r\n".encode("cp1252"), "f:2: byte 0xE9 is not UTF-8: .*Windows-1252. Save it as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "f:2: the file begins as UTF-16-LE but is cut short"),
        (b"\xef\xbb\xbfa: 1\n\xe9 b", "f:2: byte 0xE9 is not UTF-8"),
        *((TEXT.encode(encoding), "in an encoding other than UTF-8") for encoding in OTHER_ENCODINGS),
        (gzip.compress(TEXT.encode(), mtime=0), "a gzip archive"),
        (b"Obj\x01\x04\x14avro", "an Avro container"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary, not text"),
    ],
)
def test_what_is_not_unicode_text_is_refused_with_its_cause(data, message):
    with pytest.raises(DocumentError, match=message):
        decode_text(data, "f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_lines_are_the_same_wherever_the_chunks_end(encoding, size):
    lines = ["café\r\n", "\r\n", "😀\u2028\x0c\r", "b\n", "last"]
    data = "".join(lines).encode(encoding)
    assert list(decode_lines(data[at : at + size] for at in range(0, len(data), size))) == lines


def test_the_size_limit_is_stated():
    assert len(decode_text(b" " * MAX_FILE_BYTES, "f")) == MAX_FILE_BYTES
    with pytest.raises(DocumentError, match="limit of 32 MiB"):
        decode_text(b" " * (MAX_FILE_BYTES + 1), "f")
