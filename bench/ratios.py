"""The table of ratios, and a saved run to set beside it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

Row = tuple[str, ...]


@dataclass(frozen=True)
class Timing:
    work: str
    peer: str | None
    seconds: float
    unit: str
    target: float | None = None  # How many times as fast as this peer gangsched aims to be,
    limit: float | None = None  # or how many times as long it may take.


@dataclass(frozen=True)
class Saved:
    kernel: str
    seconds: dict[tuple[str, str | None], float]  # By work and peer.


def read_saved(path: Path) -> Saved:
    try:
        run = json.loads(path.read_bytes())
        extras = [each["extra_info"] for each in run["benchmarks"]]
        timings = [Timing(**extra["timing"]) for extra in extras if "timing" in extra]
        timings += [Timing(**timing) for extra in extras for timing in extra.get("timings", [])]
        return Saved(
            run["machine_info"]["gangsched"]["kernel"], {(t.work, t.peer): t.seconds for t in timings}
        )
    except OSError as error:
        raise ValueError(f"cannot read the saved run {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is not a run that `make bench` saved") from None


def duration(timing: Timing | None) -> str:
    if timing is None:
        return ""
    scales = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, name = next((pair for pair in scales if timing.seconds >= 0.9995 * pair[0]), (1e-9, "ns"))
    return f"{timing.seconds / scale:.3g} {name}"


def times(ratio: float) -> str:
    return f"{ratio:,.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def ratio_cell(ours: float, theirs: float, peer: Timing) -> str:
    return times(theirs / ours) if peer.limit is None else f"{times(ours / theirs)} as long"


def comparison(ours: Timing | None, theirs: Timing | None) -> Row:
    """The peer, its time, the ratio and the target."""
    if theirs is None:
        return "", "", "", ""
    if ours is None:
        return str(theirs.peer), duration(theirs), "", ""
    ratio, target = theirs.seconds / ours.seconds, ""
    if theirs.target is not None:
        target = f"{theirs.target:.3g}x" if theirs.target < 100 else f"{theirs.target:,.0f}x"
        target += " met" if ratio >= theirs.target else " MISSED"
    if theirs.limit is not None:
        target = f"at most {theirs.limit:g}x {'met' if 1 / ratio <= theirs.limit else 'MISSED'}"
    return str(theirs.peer), duration(theirs), ratio_cell(ours.seconds, theirs.seconds, theirs), target


def since(saved: Saved, ours: Timing | None, theirs: Timing | None) -> Row:
    """The saved ratio, and the change in gangsched's own time."""
    if ours is None or not (before := saved.seconds.get((ours.work, None))):
        return "", ""
    peer = saved.seconds.get((ours.work, theirs.peer)) if theirs else None
    return ratio_cell(before, peer, theirs) if theirs and peer else "", f"{ours.seconds / before - 1:+.0%}"


def ratios(timings: Sequence[Timing], saved: Saved | None = None) -> tuple[Row, list[Row]]:
    """The headings and the rows. Work that has no peer comes last."""
    headings: Row = "work", "per", "gangsched", "peer", "peer's time", "ratio", "target"
    paired: list[Row] = []
    alone: list[Row] = []
    for work in dict.fromkeys(timing.work for timing in timings):
        group = [timing for timing in timings if timing.work == work]
        ours = next((timing for timing in group if timing.peer is None), None)
        for theirs in [timing for timing in group if timing.peer is not None] or [None]:
            row = work, group[0].unit, duration(ours), *comparison(ours, theirs)
            (paired if theirs else alone).append(row + since(saved, ours, theirs) if saved else row)
    return (*headings, "saved ratio", "time since") if saved else headings, paired + alone


def table(headings: Row, rows: Iterable[Row]) -> str:
    made = Table(*headings, box=box.SIMPLE)
    for row in rows:
        made.add_row(*row)
    console = Console(width=240, markup=False, emoji=False, color_system=None)
    with console.capture() as capture:
        console.print(made)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
