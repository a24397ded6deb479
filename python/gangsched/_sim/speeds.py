"""The speed of a job on the nodes that it gets, checked and put as the core takes it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._core import Placement
from gangsched._model.gang import Gang
from gangsched._sim.jobs import Jobs
from gangsched._sim.spanning import Domains, Topology

Speed: TypeAlias = Mapping[str, float] | Callable[[int, Placement], float]
SLOWEST, FASTEST = 1e-6, 1e6  # Any runtime stays finite.


class Speeds(NamedTuple):
    """As core/simulator/speeds.pxd has them."""

    largest: NDArray[np.int64]
    function: Callable[[int, Placement], float] | None = None
    levels: tuple[tuple[float, Domains], ...] = ()
    slowest: NDArray[np.float64] | None = None


def _could_span(catalog: Catalog, gang: Gang, level: str) -> bool:
    """Whether it might lie in more domains of the level than it needs."""
    confined = max(catalog.level(each.within) for each in (gang, *gang._parts()[: len(gang.roles) == 1]))
    alone = level == "node" and not any(part._needs for part in gang._parts())
    return gang.size > 1 and confined < catalog.level(level) and not alone


def _slowest(catalog: Catalog, jobs: Jobs, speeds: Mapping[str, float]) -> NDArray[np.float64]:
    def of(gang: Gang) -> float:
        return min((speed for level, speed in speeds.items() if _could_span(catalog, gang, level)), default=1)

    if jobs.gang is None:
        return np.where(jobs.size > 1, float(of(Gang(2))), 1.0)
    return np.array([of(gang) for gang in jobs.gangs], np.float64)[jobs.gang]


def speeds_for(speed: Speed | None, catalog: Catalog, topology: Topology, jobs: Jobs) -> Speeds:
    largest = catalog.capacity[:, : catalog.size].max(axis=1, initial=0, where=topology.present)
    if speed is None:
        return Speeds(largest)
    if callable(speed):

        def checked(job: int, placement: Placement) -> float:
            return _checks.number(
                f"the speed of the job in row {job}", speed(job, placement), SLOWEST, FASTEST
            )

        return Speeds(largest, checked)
    if not isinstance(speed, Mapping):
        raise TypeError(f"speed must map levels to shares of full speed, or be a function, not {speed!r}")
    given = {}
    for level, share in speed.items():
        catalog.level(_checks.text("a level in speed", level))
        given[level] = _checks.number(f"the speed across {level!r}", share, SLOWEST, 1)
    domains = {level: topology.domains(level) for level in sorted(given, key=given.__getitem__)}
    slowing = {level: given[level] for level in domains if given[level] < 1 < domains[level].needed[-1]}
    levels = tuple((share, domains[level]) for level, share in slowing.items())
    return Speeds(largest, None, levels, _slowest(catalog, jobs, slowing) if levels else None)
