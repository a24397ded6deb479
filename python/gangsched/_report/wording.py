"""Times, sizes and names as pages and plots show them."""

import math
from collections.abc import Iterable, Mapping

from gangsched._compare.digest import Window
from gangsched.fanout import Timeline
from gangsched.fanout._replay_watches import CAUSES as WATCH_CAUSES

TRAFFIC_HEADER = ("mode", "events", "bytes", "node failures", "pod bursts", "peak", "first lists")
WATCHES_HEADER = ("watcher", "bytes", *WATCH_CAUSES)
WINDOWS_HEADER = ("name", "for", "nodes", "count", "opens", "closes", "lasts")
_UNITS = ((86400, "days", "d"), (3600, "hours", "h"), (60, "minutes", "min"), (1, "seconds", "s"))


def time_unit(span: float) -> tuple[int, str]:
    """The seconds in the unit that suits an axis of this length, and its name."""
    return next((unit for unit in _UNITS if span >= 3 * unit[0]), _UNITS[-1])[:2]


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "-"
    size, _, symbol = next((unit for unit in _UNITS if abs(seconds) >= unit[0]), _UNITS[-1])
    return f"{seconds / size:,.1f} {symbol}" if seconds else "0 s"


def printable(value: object) -> str:
    """Control characters, and the surrogates that stand for a file name's stray bytes, are spelt out."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def format_bytes(count: float) -> str:
    """In powers of 1,000."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.95:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} PB"


def window_rows(windows: Iterable[Window]) -> list[list[str]]:
    """Under WINDOWS_HEADER."""
    return [
        [
            each.name,
            ", ".join(each.teams) or "maintenance",
            nodes if len(nodes := str(each.nodes)) <= 40 else f"{nodes[:36].rpartition(',')[0]},...",
            f"{len(each.nodes):,}",
            duration(each.start),
            "never" if each.end == math.inf else duration(each.end),
            duration(each.end - each.start),
        ]
        for each in windows
    ]


def traffic_rows(traffic: Mapping[str, Timeline]) -> list[list[str]]:
    """Under TRAFFIC_HEADER."""
    return [
        [
            mode,
            f"{each.events:,}",
            format_bytes(each.bytes),
            *(format_bytes(int(part.bytes.sum())) for part in each.by_cause.values()),
            f"{format_bytes(each.peak_bytes_per_second)}/s",
            format_bytes(each.first_list_bytes),
        ]
        for mode, each in traffic.items()
    ]


def watch_rows(traffic: Mapping[str, Timeline], most: int = 20) -> list[list[str]]:
    """The costliest watchers, which are the same in every mode."""
    costs = list((next(iter(traffic.values())).by_watch or {}).items())
    return [[name, *map(format_bytes, (sum(own.values()), *own.values()))] for name, own in costs[:most]]
