"""Keeps a reader's errors to one short line, whatever text of the file they quote."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")

_KEPT_AT_EACH_END = 700
# Python's own words when an integer is too long to parse or to show. Its advice is not for a file's author.
_DIGITS = re.compile(r"Exceeds the limit \((\d+) digits\) for integer string conversion.*")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _shortened(message: str) -> str:
    """The place is at its start, and the cause is often at its end."""
    if len(message) <= 2 * _KEPT_AT_EACH_END:
        return message
    return f"{message[:_KEPT_AT_EACH_END]} ... {message[-_KEPT_AT_EACH_END:]}"


def _one_line(message: str) -> str:
    message = _DIGITS.sub(r"a number is over the limit of \1 digits", _shortened(message))
    return _shortened(_UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], message))


def one_line_errors(reader: Callable[_P, _T]) -> Callable[_P, _T]:
    @wraps(reader)
    def read(*arguments: _P.args, **options: _P.kwargs) -> _T:
        try:
            return reader(*arguments, **options)
        except ValueError as error:
            if (line := _one_line(str(error))) == str(error):
                raise
            raise ValueError(line) from None

    return read
