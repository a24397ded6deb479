"""The type of a comparison's summary."""

from typing import NotRequired, TypedDict


class Estimate(TypedDict):
    mean: float
    low: float
    high: float


class ComparisonRow(TypedDict):
    """The type of each row of `Comparison.summary()`, which says what each key means. It is a plain dict.

    It also has a key for each option in `vary`, which `get` reads.

    Examples:
        >>> row: gs.ComparisonRow = gs.compare(gs.Cluster.uniform(1), gs.Trace([0], [10], [1])).summary()[0]
        >>> row["makespan"]
        10.0
    """

    label: str
    backfill: str
    order: str
    policy: str
    load: float | None
    runs: int
    failed: int
    jobs: float
    started: float
    finished: float
    mean_wait: float
    median_wait: float
    p99_wait: float
    mean_bounded_slowdown: float
    utilization: float
    goodput: float
    fragmentation: float
    makespan: float
    faults: float
    repairs: float
    resizes: float
    preemptions: float
    failure_stops: float
    lost_to_draining: NotRequired[float]
    lost_to_spanning: NotRequired[float]
    intervals: dict[str, tuple[float, float]]
    baseline: str
    differences: dict[str, Estimate] | None
    waits_by_size: dict[str, dict[str, float]]
    waits_by_team: dict[str, dict[str, float]]
    gpu_hours: dict[str, float]
