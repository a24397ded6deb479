"""Chooses the encoding of each file that a reader opens: the one that the caller named, or chardet's guess."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

ADVICE = "pass --encoding (in Python, encoding=), such as cp1251 or utf-16-le"
# A short table has too few words to tell one code page from another, so only one is ever guessed.
_GUESSED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class _Call(NamedTuple):
    encoding: str | None
    notes: list[str]
    doubts: list[str]  # Guesses that are worth a word only if the reading fails.


_call: ContextVar[_Call] = ContextVar("call")


def _checked(encoding: object) -> str:
    """Python's own name for a text encoding."""
    if not isinstance(encoding, str):
        raise TypeError(f"encoding must be a name such as 'cp1251', not {encoding!r:.60}")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()  # It refuses codecs such as hex.
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise ValueError(
            f"encoding must name a text encoding, such as cp1251, not {encoding!r:.60}"
        ) from None


@contextmanager
def decoding(encoding: str | None) -> Iterator[list[str]]:
    """Applies `encoding` to every file that is read in the block, and gives the list of notes about them.

    A wrong encoding can be why a file makes no sense, so an error repeats those notes.
    """
    call = _Call(None if encoding is None else _checked(encoding), [], [])
    token = _call.set(call)
    try:
        yield call.notes
    except ValueError as error:
        if not (hints := call.notes + call.doubts) or ADVICE in str(error):
            raise
        raise ValueError(f"{str(error).rstrip('.')}. {' '.join(hints)}") from None
    finally:
        _call.reset(token)


def choose(name: str, sample: bytes) -> str:
    """The encoding of a file. `sample` has the parts of it that are not plain ASCII."""
    import chardet

    given, notes, doubts = _call.get(_Call(None, [], []))
    found = chardet.detect(sample, include_encodings=_GUESSED, max_bytes=len(sample) or 1, compat_names=False)
    guess, kind = found["encoding"], found["mime_type"]
    if given is not None:
        if sample and guess and guess.startswith("utf") and not given.startswith("utf"):
            notes.append(f"{name} looks like {guess}, but --encoding (in Python, encoding=) says {given}.")
        return given
    if guess is None and kind != "application/octet-stream" and b"\0" in sample:
        raise ValueError(f"{name}: this is {kind}, not text: unpack it, or export it as text")
    if guess == "cp1252":
        notes.append(f"{name} is not Unicode, so it was read as Windows-1252. If that is wrong, {ADVICE}.")
    elif guess in ("utf-16-le", "utf-16-be"):
        doubts.append(f"{name} has no byte-order mark, and was read as {guess}. If that is wrong, {ADVICE}.")
    return guess or "utf-8"  # Decoding then finds the row that is not text.
