"""`--reserve`: from what was typed to a replay's reservations, and the table that shows them."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import gangsched as gs
from gangsched._compare.digest import Window
from gangsched._report.wording import WINDOWS_HEADER, window_rows
from gangsched.cli.output import print_table
from gangsched.cli.values import duration
from gangsched.formats._fault_logs import FIRST_DATE
from gangsched.formats.slurm._hostlist import expand

_KEYS = ("nodes", "start", "end", "duration", "teams", "name")
_EXAMPLE = "nodes=all,start=2d,duration=4h"

Time = float | datetime  # A number is of seconds from the first submit.


class Request(NamedTuple):
    """`end` is None if a `duration` was given in its place."""

    nodes: str
    start: Time
    end: Time | None
    duration: float
    teams: tuple[str, ...]
    name: str | None


def _time(key: str, text: str) -> Time:
    try:
        if not re.match(r"\d{4}-", text):
            return duration(text)
        date = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"{key}={text!r} is not a time from the first submit, such as 90, 5m, 1.5h or 2d,"
            " or a date such as 2024-01-31T08:00"
        ) from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _fields(text: str) -> dict[str, str]:
    """A value may have commas and spaces, so only those before another key end it."""
    fields: dict[str, str] = {}
    for part in re.split(r"[,\s](?=\w+=)", text.strip()):
        key, equals, value = part.partition("=")
        if not equals:
            raise ValueError(f"{part!r} is not KEY=VALUE, as in {_EXAMPLE}")
        if key not in _KEYS:
            raise ValueError(f"{key!r} is not one of {', '.join(_KEYS)}")
        if key in fields:
            raise ValueError(f"{text!r} has {key} twice")
        fields[key] = value.strip(", ")
        if not fields[key]:
            raise ValueError(f"{key} has no value in {text!r}")
    return fields


def request(text: str) -> Request:
    fields = _fields(text)
    for key in ("nodes", "start"):
        if key not in fields:
            raise ValueError(f"{text!r} needs {key}=, as in {_EXAMPLE}")
    if ("end" in fields) == ("duration" in fields):
        raise ValueError(f"{text!r} needs either end= or duration=, as in {_EXAMPLE}")
    end = fields.get("end")
    return Request(
        fields["nodes"],
        _time("start", fields["start"]),
        None if end is None else math.inf if end == "never" else _time("end", end),
        duration(fields.get("duration", "0")),
        tuple(team.strip() for team in fields["teams"].split(",")) if "teams" in fields else (),
        fields.get("name"),
    )


def _on_the_clock(time: Time, origin: float) -> float:
    if not isinstance(time, datetime):
        return origin + time
    if origin < FIRST_DATE:
        raise ValueError("the trace has no dates, so give times from its first submit, such as start=2d")
    return time.timestamp()


def _reservation(asked: Request, cluster: gs.Cluster, origin: float, zero: float) -> gs.Reservation:
    start = _on_the_clock(asked.start, origin)
    end = start + asked.duration if asked.end is None else _on_the_clock(asked.end, origin)
    if end <= start:
        raise ValueError(
            f"it must end after it starts, but it starts {start - origin:,.15g} s after the first submit"
            f" and ends {end - origin:,.15g} s after it"
        )
    nodes = cluster.nodes if asked.nodes == "all" else cluster._resolve(expand(asked.nodes))
    return gs.Reservation(nodes, start - zero, end - zero, asked.teams)


def reservations(given: Sequence[Request], cluster: gs.Cluster, trace: gs.Trace) -> dict[str, gs.Reservation]:
    return on_cluster(given, cluster, float(trace.submit.min()) if len(trace) else 0.0)


def on_cluster(
    given: Sequence[Request], cluster: gs.Cluster, origin: float, zero: float = 0
) -> dict[str, gs.Reservation]:
    """Times count from `origin`. The result's clock starts at `zero`."""
    named = {}
    for number, asked in enumerate(given, 1):
        name = asked.name or f"reservation {number}"
        if name in named:
            raise ValueError(f"--reserve has the name {name!r} twice")
        try:
            named[name] = _reservation(asked, cluster, origin, zero)
        except ValueError as error:
            raise ValueError(f"--reserve {name!r}: {error}") from None
    return named


def reservation_figures(named: Mapping[str, gs.Reservation]) -> dict[str, Any]:
    """For JSON, on the trace's clock."""
    return {
        name: {"nodes": str(each.nodes), "start": each.start, "end": each.end, "teams": each.teams}
        for name, each in named.items()
    }


def print_windows(windows: Sequence[Window]) -> None:
    print_table("Reservations, from the first submit", WINDOWS_HEADER, window_rows(windows), left=3)
