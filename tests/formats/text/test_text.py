import codecs
import gzip
import lzma

import pytest

from gangsched.formats.text import _text

LINES = ["; Jürgen\u2019s log", "", "1 2 3", "last"]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def numbered_lines(data):
        path = tmp_path / "file"
        path.write_bytes(data)
        return [row for first, lines in _text.read_blocks(str(path)) for row in enumerate(lines, first)]

    return numbered_lines


@pytest.mark.parametrize("block_length", [3, 1000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    "data",
    [
        *(
            TEXT.encode(e)
            for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        ),
        codecs.BOM_UTF16_BE + TEXT.replace("\n", "\r\n").encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("last", "\ufefflast").encode(),
        TEXT.rstrip().encode(),
    ],
    ids=range(12),
)
def test_every_way_of_saving_gives_the_same_lines(read, monkeypatch, data, pack, block_length):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", block_length)
    assert read(pack(data)) == list(enumerate(LINES, 1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(TEXT.encode())[:-9], "gzip data is cut off"),
        (gzip.compress(TEXT.encode())[:4], "gzip data is cut off"),
        (gzip.compress(TEXT.encode())[:-8] + bytes(8), "gzip data is damaged"),
        (gzip.compress(b"")[:10] + b"\xff" * 20, "gzip data is damaged"),
        (TEXT.encode("utf-16")[:-1], "text is cut off or damaged"),
        (b"one\ntwo\0", "row 2: this is binary data"),
        (lzma.compress(TEXT.encode()), "xz file; unpack it"),
        (gzip.compress(b"short\n" + b"x" * 2**21), "row 2: the line is over the limit of 1,048,576"),
    ],
    ids=range(8),
)
def test_what_is_not_text_is_refused(read, data, message):
    with pytest.raises(ValueError, match=f"file[,:] .*{message}"):
        read(data)


@pytest.mark.parametrize(("limit", "value"), [("MAX_LINES", len(LINES)), ("MAX_CHARACTERS", len(TEXT))])
def test_limits_apply_after_unpacking(read, monkeypatch, limit, value):
    monkeypatch.setattr(_text, limit, value)
    assert len(read(gzip.compress(TEXT.encode()))) == len(LINES)
    with pytest.raises(ValueError, match=f"over the limit of {value}"):
        read(gzip.compress(TEXT.encode() + b"x"))
