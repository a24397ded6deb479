"""Writes reports. Matplotlib is loaded only when one is asked for."""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from gangsched import _checks
from gangsched._compare.comparison import Comparison
from gangsched._export import replacing
from gangsched._sim.result import Result
from gangsched.fanout import Timeline

Write = Callable[..., object]  # It takes the arguments of `render`.


@contextmanager
def reporting(path: str) -> Iterator[Write]:
    """Fails at once if there can be no report. The file appears only if the block ends without an error."""
    if not path:
        raise ValueError("the report's path must name a file, not ''")
    importlib.import_module("gangsched._report.draw")  # Which names the extra, if it is missing.
    from gangsched._report.page import render

    with replacing(path) as file:
        yield lambda *arguments: file.write(render(*arguments))


def write_report(
    subject: Result | Comparison,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    price: float | None = None,
    traffic: Mapping[str, Timeline] | None = None,
) -> None:
    """Writes one self-contained HTML page, whole or not at all. `price` is that of a GPU-hour.

    `traffic`, from `fanout.replay` of the same result, adds a section.
    """
    if not isinstance(subject, Result | Comparison):
        raise TypeError(f"a report is of a Result or a Comparison, not {type(subject).__name__}")
    _checks.instance("title", title, str, optional=True)
    price = None if price is None else _checks.number("price", price)
    _checks.instance("traffic", traffic, Mapping, optional=True)
    for timeline in (traffic or {}).values():
        _checks.instance("each value of traffic", timeline, Timeline)
    if traffic and isinstance(subject, Comparison):
        raise ValueError("traffic belongs to one Result, not to a Comparison")
    with reporting(os.fsdecode(path)) as write:
        write(subject, title, price, traffic)
