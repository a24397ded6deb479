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
    """Writes a replay or a comparison as one HTML page of tables and plots.

    The page needs no other file, no script and no network. It is written whole or not at all. For a comparison,
    the tables have every setting, and the plots have the first eight.

    Args:
        subject: What `simulate` or `compare` returns.
        path: The file to write or replace.
        title: The page's heading.
        price: The price of a GPU-hour, or of a node-hour on a cluster without GPUs. It adds costs to the page.
        traffic: What `fanout.replay` returns for the same result. It adds a section on watch traffic.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The path is empty, the price is negative or not finite, or a comparison is given `traffic`.
        OSError: The file cannot be written.
        ImportError: The `plot` extra is not installed.

    Examples:
        >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace(submit=[0, 0], runtime=[600, 60], size=[3, 2]))
        >>> gs.write_report(result, "report.html", title="Two jobs", price=2.5)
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
