"""Turns a file, however it was saved, into lines of text. Every reader starts here."""

import io
import os
import re
import unicodedata
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from gangsched.formats.text import _encoding

MAX_LINES = 50_000_000
MAX_LINE_LENGTH = 2**20
MAX_CHARACTERS = 2**32  # after unpacking
BLOCK_LENGTH = 2**20
_MOST_BYTES_HELD = 2**26
_BYTES_PER_CHARACTER = 4  # At most.

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_UNDECODED = re.compile("[\ud800-\udfff]")
# Nothing composes with an ASCII character that follows it, so a piece ends before one where it can.
_PIECE = re.compile(r".{1,256}[^\x00-\x7f]{0,256}")


class Block(NamedTuple):
    """Whole lines, without the last one's end. `first` is the number of the first in the file, counted from 1."""

    first: int
    text: str

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")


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


def count_line_ends(data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _unpacked(name: str, stack: ExitStack) -> IO[bytes]:
    """xopen trusts a file's name before its content, so it gets a file that has no name."""
    from xopen import xopen

    file = stack.enter_context(open(name, "rb", buffering=0))  # noqa: SIM115
    nameless = stack.enter_context(open(file.fileno(), "rb", closefd=False))  # noqa: SIM115
    return stack.enter_context(xopen(nameless, "rb", threads=0))


def _composed(line: str) -> str:
    """In pieces, since the time grows with the square of a run of accents."""
    pieces = _PIECE.findall(line) if len(line) > 512 else [line]
    return "".join([unicodedata.normalize("NFC", piece) for piece in pieces])


def _check_size(name: str, lines: int, characters: int, limits: Limits) -> None:
    if lines > MAX_LINES:
        raise ValueError(f"{name}: the file is over the limit of {MAX_LINES:,} lines")
    if characters > limits.text:
        raise ValueError(f"{name}: the text is over the limit of {limits.text:,} characters")


def _read_bytes(name: str, row: int, stream: IO[bytes], size: int) -> bytes:
    try:
        return stream.read(size)
    except EOFError:
        raise ValueError(f"{name}, row {row} or later: the compressed data is cut off") from None
    except Exception as error:  # Each of the libraries behind xopen has an error class of its own.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"{name}, row {row} or later: the compressed data is damaged ({error})") from None


def _survey(name: str, limits: Limits, copy: IO[bytes] | None) -> bytes:
    """Refuses a file that is over a limit before any of it is parsed, and returns a sample that shows its encoding.

    Plain ASCII shows nothing, so the sample leaves it out, and reaches an accent in the last row of a long file.
    """
    sample, lines, characters = bytearray(), 0, 0
    with ExitStack() as stack:
        stream = _unpacked(name, stack)
        while data := _read_bytes(name, lines + 1, stream, _BYTES_PER_CHARACTER * (MAX_LINE_LENGTH + 2)):
            plain = data.isascii() and b"\0" not in data
            if not plain and len(sample) < _MOST_BYTES_HELD:
                sample += data
            if copy is not None:
                copy.write(data)
            fewest = len(data) // (1 if plain else _BYTES_PER_CHARACTER)
            if fewest > limits.line + 1 and b"\n" not in data and b"\r" not in data:
                break  # The next pass soon comes to this line, and names its row.
            lines, characters = lines + count_line_ends(data), characters + fewest
            _check_size(name, lines, characters, limits)
    return bytes(sample)


def _refuse_binary(name: str, first: int, text: str, encoding: str) -> None:
    if "\0" in text:
        place, cause = text.index("\0"), "this is binary data, not text; if it is text,"
    elif not text.isascii() and (stray := _UNDECODED.search(text)):
        place, cause = stray.start(), f"this is not {encoding} text:"
    else:
        return
    raise bad_row(name, first + text.count("\n", 0, place), f"{cause} {_encoding.ADVICE}")


def _split(name: str, file: io.TextIOWrapper, limits: Limits) -> Iterator[Block]:
    first, characters, rest, longest = 1, 0, "", limits.line
    while True:
        try:
            text = file.read(max(BLOCK_LENGTH, min(len(rest), longest - len(rest))))
        except UnicodeError as error:
            cause = f"the text is cut off or damaged, or is not {file.encoding} ({getattr(error, 'reason', error)})"
            raise ValueError(f"{name}, row {first} or later: {cause}: {_encoding.ADVICE}") from None
        if not text:
            break
        characters += len(text)
        _refuse_binary(name, first, text, file.encoding)
        ends = count_line_ends(text.encode())
        if text.isascii():
            text = rest + text
        else:
            # Files joined end to end keep their byte-order marks, and macOS may write an accent apart from its letter.
            text = "\n".join(map(_composed, (rest + text.replace("\ufeff", "")).split("\n")))
        # A block is no longer than the limit, so only a line carried over can pass it.
        if (text.index("\n") if ends else len(text)) > longest:
            raise bad_row(name, first, f"the line is over the limit of {longest:,} characters")
        text, _, rest = text.rpartition("\n")
        _check_size(name, first - 1 + ends + bool(rest), characters, limits)
        if ends:
            yield Block(first, text)
            first += ends
    if rest:
        yield Block(first, rest)


def first_text(name: str, size: int) -> str:
    """About so many bytes from the start, to tell a large file's kind by."""
    with ExitStack() as stack:
        data = _read_bytes(name, 1, _unpacked(name, stack), size)
    with _encoding.decoding(None):
        return data.decode(_encoding.choose(name, data), "replace")


def read_blocks(name: str, limits: Limits | None = None) -> Generator[Block, None, None]:
    """The file's lines, a block at a time, so that memory stays bounded.

    It takes a pipe, gzip, bzip2, xz and zstd, and any line end. `_encoding.decoding` sets the encoding.
    """
    limits = limits or Limits(MAX_LINE_LENGTH, MAX_CHARACTERS)
    with ExitStack() as stack:
        # A pipe can be read only once.
        copy = None if os.path.isfile(name) else stack.enter_context(SpooledTemporaryFile(_MOST_BYTES_HELD))
        encoding = _encoding.choose(name, _survey(name, limits, copy))
        if copy is not None:
            copy.seek(0)
        stream = _unpacked(name, stack) if copy is None else copy
        yield from _split(
            name, stack.enter_context(io.TextIOWrapper(stream, encoding, "surrogateescape")), limits
        )
