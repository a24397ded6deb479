"""Finds the fewest nodes on which a trace meets a target for its waits."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._core import NODE_LIMIT
from gangsched._model.trace import MAX_SECONDS, Trace
from gangsched._sim.options import lasting
from gangsched._sim.result import Result
from gangsched._sim.simulate import simulate

TARGETS = {"mean_wait": "mean wait", "p95_wait": "95th percentile wait", "p99_wait": "99th percentile wait"}
# Every size is tried from so far below the answer to so far above it, and so many more at even steps.
BELOW, ABOVE, SAMPLES = 64, 16, 24


@dataclass(frozen=True, eq=False)
class Sizing:
    """What `size` found.

    Attributes:
        nodes: The fewest nodes that met the target, of the sizes that were tried.
        steady: The size from which every size that was tried met the target. It is `nodes` if no larger one missed.
        statistic: What the target is for: `"mean_wait"`, `"p95_wait"` or `"p99_wait"`.
        target: The target, in seconds.
        sizes: Each size that was tried, in ascending order.
        waits: The statistic at each of `sizes`. It is infinite where a job never started.
        notes: Sentences that say where waits rose with the size, and which sizes were not tried.

    Examples:
        >>> sizing = gs.size(gs.Trace([0, 0], [60, 60], [1, 2]), mean_wait=10)
        >>> sizing.nodes, sizing.sizes[:3].tolist(), sizing.waits[:3].tolist()
        (3, [1, 2, 3], [inf, 30.0, 0.0])
    """

    nodes: int
    steady: int
    statistic: str
    target: float
    sizes: NDArray[np.int64] = field(repr=False)
    waits: NDArray[np.float64] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)


def checked_target(targets: Mapping[str, float | None]) -> tuple[str, float]:
    given = [name for name, seconds in targets.items() if seconds is not None]
    if len(given) != 1:
        raise ValueError(f"give exactly one of {', '.join(targets)} as the target")
    return given[0], _checks.number(given[0], targets[given[0]], 0, MAX_SECONDS)


def _ample(trace: Trace) -> int:
    """Several times what the jobs would hold at once if none waited. More nodes than that cannot help."""
    members = trace.size if trace.gpus is None else np.maximum(trace.size, trace.gpus)
    order = np.argsort(np.append(trace.submit, trace.submit + trace.runtime), kind="stable")
    return min(4 * int(np.cumsum(np.append(members, -members)[order]).max()) + 1024, NODE_LIMIT)


class _Search:
    def __init__(self, replay: Callable[[int], Result], statistic: str, target: float) -> None:
        self._replay, self.statistic, self.target = replay, statistic, target
        self.waits: dict[int, float] = {}
        self.notes: dict[int, tuple[str, ...]] = {}

    def wait(self, nodes: int) -> float:
        if nodes not in self.waits:
            result = self._replay(nodes)
            wait, percentile = result.wait, {"p95_wait": 95, "p99_wait": 99}.get(self.statistic)
            figure = wait.mean() if percentile is None else np.percentile(wait, percentile)
            self.waits[nodes], self.notes[nodes] = (
                math.inf if np.isnan(figure) else float(figure),
                result.notes,
            )
        return self.waits[nodes]

    def meets(self, nodes: int) -> bool:
        return self.wait(nodes) <= self.target

    @property
    def fewest(self) -> int:
        return min(nodes for nodes in self.waits if self.meets(nodes))

    def find_enough(self, nodes: int, most: int) -> int:
        while not self.meets(nodes):
            if nodes >= most:
                why = " ".join(self.notes[nodes][-1:]) if self.wait(nodes) == math.inf else ""
                raise ValueError(
                    f"no size meets the target: on {nodes:,} nodes the {TARGETS[self.statistic]} is still"
                    f" {self.wait(nodes):,.0f} s. {why}".strip()
                )
            nodes = min(2 * nodes, most)
        return nodes

    def look_around(self, least: int, most: int) -> None:
        """Waits need not fall evenly, so a bisection alone could miss a smaller size that will do."""
        for nodes in np.linspace(least, min(1.25 * self.fewest, most), SAMPLES).round().tolist():
            self.wait(int(nodes))
        tried_around = 0
        while (fewest := self.fewest) != tried_around:
            tried_around = fewest
            for nodes in range(max(fewest - BELOW, least), min(fewest + ABOVE, most) + 1):
                self.wait(nodes)

    def remarks(self, least: int, steady: int) -> Iterator[str]:
        sizes, fewest, what = sorted(self.waits), self.fewest, TARGETS[self.statistic]
        if missed := [nodes for nodes in sizes if nodes > fewest and not self.meets(nodes)]:
            yield (
                f"Waits do not fall evenly: {fewest:,} nodes meet the target, but {missed[-1]:,} miss it."
                + f" Every size that was tried from {steady:,} on meets it." * (steady in self.waits)
            )
        rises = [(self.waits[b] - self.waits[a], a, b) for a, b in pairwise(sizes)]
        if rises := [rise for rise in rises if rise[0] > 0]:
            _, before, after = max(rises)
            yield (
                f"Waits do not fall evenly: the {what} rises at {len(rises):,} of {len(sizes) - 1:,} steps."
                f" It rises most from {self.waits[before]:,.0f} s on {before:,} nodes"
                f" to {self.waits[after]:,.0f} s on {after:,}."
            )
        if untried := [nodes for nodes in range(least, fewest) if nodes not in self.waits]:
            yield f"Sizes up to {untried[-1]:,} were only sampled. Every size from there to {fewest:,} was tried."


def search(replay: Callable[[int], Result], trace: Trace, statistic: str, target: float) -> Sizing:
    if not len(trace):
        raise ValueError("the trace has no jobs, so there is nothing to size a cluster for")
    found, most = _Search(replay, statistic, target), _ample(trace)
    plain = trace.gang is None and trace.gpus is None
    enough = found.find_enough(min(int(trace.size.max()), most) if plain else 1, most)
    bisect_left(range(enough), True, enough // 2 + 1, key=found.meets)
    least = bisect_left(range(found.fewest), True, 1, key=lambda nodes: found.wait(nodes) < math.inf)
    found.look_around(least, most)
    sizes, fewest = sorted(found.waits), found.fewest
    missed = max((nodes for nodes in sizes if not found.meets(nodes)), default=0)
    steady = next((nodes for nodes in sizes if nodes > missed), missed + 1)
    notes = (*found.remarks(least, steady), *found.notes[fewest])
    waits = np.array([found.waits[nodes] for nodes in sizes])
    return Sizing(fewest, steady, statistic, target, np.array(sizes), waits, notes)


def size(
    trace: Trace,
    *,
    p95_wait: float | None = None,
    p99_wait: float | None = None,
    mean_wait: float | None = None,
    cluster: Callable[[int], Cluster] | None = None,
    **options: Any,
) -> Sizing:
    """Finds the fewest nodes on which every job of a trace starts, and the waits meet a target.

    Waits need not fall evenly as nodes are added. So after a bisection it tries every size from 64 below the answer
    to 16 above it, and samples the rest. `gangsched.plot.waits_by_nodes` draws the result.

    Args:
        trace: The jobs.
        p95_wait: A target for the 95th percentile of the waits, in seconds. Give exactly one target.
        p99_wait: A target for the 99th percentile.
        mean_wait: A target for the mean.
        cluster: A function that makes a cluster of so many nodes. By default each node has 8 GPUs.
        **options: Any options of `simulate`.

    Returns:
        A `Sizing`, with the answer in `nodes`.

    Raises:
        TypeError: An argument has the wrong type, or there is no such option.
        ValueError: There is not exactly one target, the trace is empty, or no size meets the target.

    Examples:
        >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[600, 600, 600], size=[4, 4, 2])
        >>> gs.size(trace, p95_wait=60).nodes, gs.size(trace, mean_wait=200).nodes
        (10, 6)
    """
    _checks.instance("trace", trace, Trace)
    statistic, target = checked_target({"p95_wait": p95_wait, "p99_wait": p99_wait, "mean_wait": mean_wait})
    if cluster is not None and not callable(cluster):
        raise TypeError(f"cluster must be a function from a number of nodes to a Cluster, not {cluster!r}")
    options = {name: lasting(name, value) for name, value in options.items()}
    rng = options.pop("rng", None)

    def replay(nodes: int) -> Result:
        made = Cluster.uniform(nodes, {"gpu": 8}) if cluster is None else cluster(nodes)
        return simulate(made, trace, rng=deepcopy(rng), **options)

    return search(replay, trace, statistic, target)
