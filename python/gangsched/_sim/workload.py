"""A seeded workload for a cluster that trains large models.

The shape is the one that studies of such clusters report: most jobs are small and short, and the few
large ones use most of the machine. The numbers are round choices, fitted to no trace.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._model.trace import MAX_SIZE, Trace

MINUTE, HOUR, DAY = 60, 3600, 86400
MAX_JOBS = 20_000_000
# The time limits that people type.
LIMITS = np.array([0.25, 0.5, 1, 2, 4, 8, 12, 24, 48, 72, 96, 168]) * HOUR

Seed = int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None
Floats = NDArray[np.float64]


class Kind(NamedTuple):
    share: float  # of the node-seconds
    smallest: float  # size, as a share of the cluster
    largest: float
    median_runtime: float
    spread: float  # the standard deviation of the runtime's logarithm
    mean_burst: float  # jobs of one size that are submitted together, as a sweep is


KINDS = (
    Kind(0.15, 1 / 8192, 1 / 512, 30 * MINUTE, 1.4, 12),  # experiments
    Kind(0.45, 1 / 512, 1 / 16, 3 * HOUR, 1.0, 3),  # ablations and fine-tuning
    Kind(0.40, 1 / 8, 3 / 4, 12 * HOUR, 0.6, 1),  # pretraining
)


def _generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed of 0 or more, a Generator or None, not {rng!r}") from None


def _sizes(kind: Kind, nodes: int) -> NDArray[np.int64]:
    """The powers of two in the kind's range."""
    low, high = (int(np.log2(max(1, share * nodes))) for share in (2 * kind.smallest, kind.largest))
    return 2 ** np.arange(min(low, high), high + 1, dtype=np.int64)


def _arrivals(count: int, seconds: float, rng: np.random.Generator) -> Floats:
    """Three times as likely in the afternoon as at night, and half as likely at the weekend."""
    edges = np.linspace(0, seconds, int(seconds // HOUR) + 2)
    day = edges[:-1] / DAY
    rate = (2 + np.cos(2 * np.pi * (day - 15 / 24))) * np.where(day % 7 < 5, 1, 0.5)
    passed = np.concatenate([[0], np.cumsum(rate)])
    return np.interp(rng.uniform(0, passed[-1], count), passed, edges)


def _expected_jobs(kind: Kind, nodes: int, work: float) -> float:
    return work / float(_sizes(kind, nodes).mean() * kind.median_runtime * np.exp(kind.spread**2 / 2))


def _jobs(kind: Kind, nodes: int, seconds: float, work: float, rng: np.random.Generator) -> Floats:
    """Rows of submit, runtime and size, for jobs that come to `work` node-seconds."""
    bursts = int(_expected_jobs(kind, nodes, work) / kind.mean_burst * 1.2) + 16
    drawn = np.empty((3, 0))
    while (total := np.cumsum(drawn[1] * drawn[2]))[-1:].sum() < work:
        burst = np.repeat(np.arange(bursts), rng.geometric(1 / kind.mean_burst, bursts))
        # The jobs of a burst are alike, so most of the spread lies between bursts.
        deviation = 0.96 * rng.standard_normal(bursts)[burst] + 0.28 * rng.standard_normal(len(burst))
        runtime = np.clip(kind.median_runtime * np.exp(kind.spread * deviation), 10, LIMITS[-1]).round()
        submit = _arrivals(bursts, seconds, rng)[burst] + rng.uniform(0, MINUTE, len(burst))
        size = rng.choice(_sizes(kind, nodes), bursts)[burst]
        drawn = np.hstack([drawn, [np.floor(submit % seconds), runtime, size]])
    # The last job is shortened to make the sum right: one huge job more or less would swing the load.
    last = int(np.searchsorted(total, work))
    drawn[1, last] = np.ceil(drawn[1, last] - (total[last] - work) / drawn[2, last]).clip(1)
    return drawn[:, : last + 1]


def generate_trace(
    nodes: int = 7500,
    days: float = 30,
    *,
    load: float = 0.8,
    teams: Iterable[str] = (),
    priorities: int = 1,
    rng: Seed = None,
) -> Trace:
    """Makes up a workload for a training cluster: many small experiments and a few huge jobs.

    | Kind | Share of the work | Sizes on 7,500 nodes | Median runtime | Mean jobs in a burst |
    | --- | --- | --- | --- | --- |
    | Experiments | 15% | 1 to 8 | 30 minutes | 12 |
    | Ablations and fine-tuning | 45% | 16 to 256 | 3 hours | 3 |
    | Pretraining | 40% | 1,024 to 4,096 | 12 hours | 1 |

    Sizes are powers of two that scale with the cluster. Runtimes are log-normal, up to a week. A burst is a
    group of similar jobs submitted within a minute. Bursts are three times as likely in the afternoon as at
    night, and half as likely at the weekend. An estimate is one to three times the runtime, rounded up to a
    common time limit of at most a week.

    These numbers are round choices, fitted to no trace. Replay your own log before you draw conclusions.

    Args:
        nodes: The size of the cluster.
        days: The period over which jobs arrive.
        load: The node-seconds that the jobs ask for, as a share of what the cluster has in that period.
        teams: Names, of which each job gets one at random.
        priorities: Each job gets a random priority from 0 to `priorities - 1`. For a given seed, this and
            `teams` change no other column.
        rng: A seed or a numpy `Generator`. The same seed gives the same trace. Without one, each call differs.

    Returns:
        A trace of whole-node jobs, in order of submission.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A number is out of range, or the trace would have more than about 20 million jobs.

    Examples:
        >>> week = gs.generate_trace(nodes=256, days=7, load=0.8, rng=0)
        >>> round(float(week.runtime @ week.size) / (256 * 7 * 86400), 2)
        0.8
    """
    nodes = _checks.integer("nodes", nodes, 1, MAX_SIZE)
    for name, value in (("days", days), ("load", load)):
        if _checks.number(name, value, 0, 10_000) < 1e-6:
            raise ValueError(f"{name} must be at least 1e-06, not {value!r}")
    if isinstance(teams, str) or not isinstance(teams, Iterable):
        raise TypeError(f"teams must be a sequence of names, not {teams!r}")
    names = np.array([_checks.text("a team", team) for team in teams], np.dtypes.StringDType())
    priorities = _checks.integer("priorities", priorities, 1, MAX_SIZE)
    generator = _generator(rng)
    seconds = float(days) * DAY
    work = float(load) * nodes * seconds
    expected = sum(_expected_jobs(kind, nodes, kind.share * work) for kind in KINDS)
    if expected > MAX_JOBS:
        raise ValueError(
            f"days={days} at load={load} is about {expected:,.0f} jobs; the limit is {MAX_JOBS:,}"
        )
    jobs = np.hstack([_jobs(kind, nodes, seconds, kind.share * work, generator) for kind in KINDS])
    submit, runtime, size = jobs[:, np.argsort(jobs[0], kind="stable")]
    padded = runtime * generator.uniform(1, 3, len(runtime))
    estimate = LIMITS[np.searchsorted(LIMITS, padded).clip(max=len(LIMITS) - 1)]
    team = priority = None
    if len(names) or priorities > 1:
        draws = generator.random((2, len(runtime)))
        team = names[(draws[0] * len(names)).astype(np.intp)] if len(names) else None
        priority = np.floor(draws[1] * priorities) if priorities > 1 else None
    return Trace(submit, runtime, size, estimate, team=team, priority=priority, nodes=nodes)
