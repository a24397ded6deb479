"""Generated replays with features switched on. The release runs this file too, so it uses only released names."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gangsched as gs

GPUS, SITE, LOAD = 8, 7500, 0.9
MIX = "near+shared+teams50+priorities+faults"
RESTARTS = {"checkpoints": gs.Checkpoints(1800, 30), "restart_time": 300}
# What each feature gives `simulate`. The others show in the trace or the quotas alone.
OPTIONS: dict[str, dict[str, Any]] = {
    "near": {},
    "within": {},
    "shared": {},
    "tight": {"policy": "tight"},
    "teams50": {},
    "teams1000": {},
    "priorities": RESTARTS,
    "fair50": {"order": "fair"},
    "faults": {"faults": gs.Faults(rate=0.005), "spares": 8, **RESTARTS},
    "depth8": {"backfill": 8},
    "conservative": {"backfill": "conservative"},
}
QUOTAS = {"teams50": 50, "teams1000": 1000}
TEAMS = QUOTAS | {"fair50": 50}


def gang_of(features: list[str], size: int) -> gs.Gang:
    near = "rack" if "near" in features else None
    levels = [level for level, most in (("rack", 16), ("block", 256)) if size <= most]
    within = levels[0] if levels and "within" in features else None
    members, requests = (size * 4, {"gpu": GPUS // 4}) if "shared" in features and size <= 8 else (size, None)
    return gs.Gang(members, requests, near=near, within=within)


@dataclass(frozen=True)
class Workload:
    """`case` is "plain", or features joined by "+". Each 7,500 nodes bring a stream of jobs of their own."""

    case: str = "plain"
    nodes: int = SITE
    days: float = 3
    seed: int = 0
    block: int = 500
    rack: int = 20

    @property
    def features(self) -> list[str]:
        return [] if self.case == "plain" else self.case.split("+")

    @property
    def teams(self) -> list[str]:
        count = max((TEAMS.get(feature, 0) for feature in self.features), default=0)
        if self.case == "multifactor":  # A thousand users, in a tree four deep.
            return [f"a{user % 5}/b{user // 5 % 5}/c{user // 25 % 5}/u{user}" for user in range(1000)]
        return [f"t{team}" for team in range(count)]

    def cluster(self) -> gs.Cluster:
        return gs.Cluster.uniform(
            self.nodes, {"gpu": GPUS}, topology={"block": self.block, "rack": self.rack}
        )

    def trace(self) -> gs.Trace:
        count, levels = max(self.nodes // SITE, 1), 3 if "priorities" in self.features else 1
        draw = partial(gs.generate_trace, load=LOAD, teams=self.teams, priorities=levels)
        streams = [draw(self.nodes // count, self.days, rng=self.seed + each) for each in range(count)]
        names = (
            ["submit", "runtime", "size", "estimate"]
            + ["priority"] * (levels > 1)
            + ["team"] * bool(self.teams)
        )
        trace = gs.Trace(**{name: np.hstack([getattr(each, name) for each in streams]) for name in names})
        if {"near", "within", "shared"}.isdisjoint(self.features):
            return trace
        return trace.replace(gang=partial(gang_of, self.features))

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"rng": self.seed}
        if self.case == "multifactor":
            shares = dict.fromkeys(self.teams, 1)
            return options | {"order": gs.Multifactor(age=1000, fair_share=100_000, size=1000, shares=shares)}
        for feature in self.features:
            options |= OPTIONS[feature]
        if QUOTAS.keys() & self.features:
            equal_share = gs.Quota({"gpu": GPUS * self.nodes // len(self.teams)})
            options["quotas"] = dict.fromkeys(self.teams, equal_share)
        return options


@lru_cache(maxsize=2)
def prepared(workload: Workload) -> Callable[[], Any]:
    return partial(gs.simulate, workload.cluster(), workload.trace(), **workload.options())


def seconds_per_job(workload: Workload) -> float:
    """The processor time of one replay, in which every job must end."""
    replay = prepared(workload)
    began = time.process_time()
    result = replay()
    seconds = time.process_time() - began
    assert np.isfinite(result.end).all(), workload
    return seconds / len(result.end)


def starts(workload: Workload) -> NDArray[np.float64]:
    return prepared(workload)().start


def with_peak_bytes(workload: Workload) -> tuple[float, int, int]:
    """The seconds for each job, the number of jobs, and the peak resident size of this process."""
    seconds = seconds_per_job(workload)
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, len(workload.trace()), int(kilobytes) * 1024
