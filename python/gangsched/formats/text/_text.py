"""Turns a file, however it was saved, into lines of text. Every reader starts here."""

import codecs
import gzip
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

MAX_LINES = 50_000_000
MAX_LINE_LENGTH = 2**20
MAX_CHARACTERS = 2**32  # after unpacking
BLOCK_LENGTH = 2**18
_BEST_PACKING = 1032  # The most bytes that one byte of gzip data unpacks to.

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
# Nothing composes with an ASCII character that follows it, so a piece ends before one where it can.
_PIECE = re.compile(r".{1,256}[^\x00-\x7f]{0,256}")


class Block(NamedTuple):
    """Whole lines without their ends. `first` is the number of the first in the file, counted from 1."""

    first: int
    lines: list[str]


class Limits(NamedTuple):
    """The most characters in one line, and in the whole text."""

    line: int
    text: int


def name_of(path: AnyPath) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {path!r:.60}")
    return os.fsdecode(path)


def bad_row(name: str, row: int, cause: str) -> ValueError:
    """A row is a line of the file, as an editor numbers it."""
    return ValueError(f"{name}, row {row}: {cause}")


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as ASCII with a zero in every other byte.
    if re.match(rb"(?:[\t-~]\0){2}", head):
        return "utf-16-le"
    if re.match(rb"(?:\0[\t-~]){2}", head):
        return "utf-16-be"
    return "utf-8-sig"


def _open(name: str, stack: ExitStack) -> io.TextIOWrapper:
    stream: io.BufferedReader | gzip.GzipFile = stack.enter_context(open(name, "rb"))  # noqa: SIM115
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    head = stream.peek(8)
    for magic, kind in _ARCHIVES.items():
        if head.startswith(magic):
            raise ValueError(f"{name}: this is a {kind} file; unpack it first, as only gzip is read directly")
    encoding = _encoding(head)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
    return stack.enter_context(io.TextIOWrapper(stream, encoding, errors))


def _as_windows_text(stray: re.Match[str]) -> str:
    return stray[0].encode("ascii", "surrogateescape").decode("cp1252", "replace")


def _composed(line: str) -> str:
    """In pieces, since the time grows with the square of a run of accents."""
    pieces = _PIECE.findall(line) if len(line) > 512 else [line]
    return "".join([unicodedata.normalize("NFC", piece) for piece in pieces])


def _check_size(name: str, lines: int, characters: int, limits: Limits) -> None:
    if lines > MAX_LINES:
        raise ValueError(f"{name}: the file is over the limit of {MAX_LINES:,} lines")
    if characters > limits.text:
        raise ValueError(f"{name}: the text is over the limit of {limits.text:,} characters")


def _measure(name: str, limits: Limits) -> None:
    """Counting is far quicker than parsing, so a file that could be over a limit is counted before it is parsed."""
    if not os.path.isfile(name):
        return
    # Damage is left to the pass that can name its row.
    with ExitStack() as stack, suppress(EOFError, gzip.BadGzipFile, zlib.error, UnicodeError):
        file, lines, characters = _open(name, stack), 0, 0
        packed = isinstance(file.buffer, gzip.GzipFile)
        if os.path.getsize(name) * (_BEST_PACKING if packed else 1) > min(MAX_LINES, limits.text):
            while text := file.read(MAX_LINE_LENGTH + 1):
                if len(text) > limits.line and "\n" not in text:
                    return  # The next pass soon comes to this line, and names its row.
                lines, characters = lines + text.count("\n"), characters + len(text)
                _check_size(name, lines, characters, limits)


def _split(name: str, file: io.TextIOWrapper, limits: Limits) -> Iterator[Block]:
    first, characters, rest, longest = 1, 0, "", limits.line
    while text := file.read(max(BLOCK_LENGTH, min(len(rest), longest - len(rest)))):
        characters += len(text)
        if not text.isascii():
            # Files joined end to end keep their byte-order marks.
            text = _STRAY_BYTES.sub(_as_windows_text, text).replace("\ufeff", "")
        if "\0" in text:
            row = first + text.count("\n", 0, text.index("\0"))
            raise bad_row(name, row, "this is binary data, not text")
        lines = text.split("\n")
        lines[0] = rest + lines[0]
        if not text.isascii():  # macOS may write an accent apart from its letter.
            lines = [_composed(line) for line in lines]
        # A block is shorter than the limit, so only a line carried over can pass it.
        if len(lines[0]) > longest:
            raise bad_row(name, first, f"the line is over the limit of {longest:,} characters")
        rest = lines.pop()
        _check_size(name, first - 1 + len(lines) + bool(rest), characters, limits)
        if lines:
            yield Block(first, lines)
            first += len(lines)
    if rest:
        yield Block(first, [rest])


def read_blocks(name: str, limits: Limits | None = None) -> Generator[Block, None, None]:
    """The file's lines, a block at a time: a pipe will do, and memory stays bounded.

    It takes gzip, UTF-8, UTF-16 and UTF-32, and any line end. Bytes that are not UTF-8 are Windows-1252.
    """
    row, limits = 1, limits or Limits(MAX_LINE_LENGTH, MAX_CHARACTERS)
    _measure(name, limits)
    try:
        with ExitStack() as stack:
            for block in _split(name, _open(name, stack), limits):
                row = block.first + len(block.lines)
                yield block
    except EOFError:
        raise ValueError(f"{name}, row {row} or later: the gzip data is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name}, row {row} or later: the gzip data is damaged ({error})") from None
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise ValueError(f"{name}, row {row} or later: the text is cut off or damaged ({cause})") from None
