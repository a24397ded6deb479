"""A small world: its nodes, teams and rules, and every kind of job that may come."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import gangsched as gs

CPUS = 2  # Of each node.
GUARANTEES = {"a": 2, "b": 2}  # In GPUs, as are the limits.
LIMITS = {"b": 3, "c": 4}
DEPARTMENT, DEPARTMENT_GPUS = (
    "ab",
    4,
)  # In a world with a tree: its teams, and both its guarantee and its limit.


class Shape(NamedTuple):
    """A gang. Its members take whole nodes unless they ask for something."""

    size: int
    min_size: int
    gpus: int = 0
    cpus: int = 0

    @property
    def whole(self):
        return not (self.gpus or self.cpus)

    def gang(self):
        requests = {name: amount for name, amount in [("gpu", self.gpus), ("cpu", self.cpus)] if amount}
        return gs.Gang(self.size, requests or None, min_size=self.min_size)


SHAPES = {
    "node": Shape(1, 1),
    "pair": Shape(2, 2),
    "triple": Shape(3, 3),
    "elastic": Shape(2, 1),
    "gpu": Shape(1, 1, gpus=1, cpus=1),
    "gpus": Shape(2, 2, gpus=1, cpus=1),
    "elastic-gpus": Shape(3, 1, gpus=1, cpus=1),
    "cpu": Shape(1, 1, cpus=1),
}


class Kind(NamedTuple):
    shape: str
    team: str
    estimate: int | None
    preemptible: bool


@dataclass(frozen=True)
class World:
    """Up to `jobs` jobs come, with at most `priorities` different priorities.

    With `ends`, any job that runs may finish at any moment. With `batches`, several jobs may come between two passes.
    """

    gpus: tuple[int, ...]
    jobs: int
    shapes: str
    priorities: int
    teams: str = "abc"
    estimates: tuple[int | None, ...] = (None,)
    preemptible: tuple[bool, ...] = (True,)
    backfill: str | int = "easy"
    order: str = "fifo"
    ends: bool = False
    batches: bool = False
    tree: bool = False

    def __str__(self):
        return " ".join(f"{name}={value!r}" for name, value in vars(self).items())

    def kinds(self):
        choices = itertools.product(self.shapes.split(), self.teams, self.estimates, self.preemptible)
        return [Kind(*choice) for choice in choices]

    def scheduler(self):
        nodes = [gs.Node(f"n{i}", {"gpu": gpus, "cpu": CPUS}) for i, gpus in enumerate(self.gpus)]
        quotas = {
            team: gs.Quota(
                {"gpu": GUARANTEES[team]} if team in GUARANTEES else None,
                limit={"gpu": LIMITS[team]} if team in LIMITS else None,
                **{"parent": "department"} if self.tree and team in DEPARTMENT else {},
            )
            for team in self.teams
        }
        if self.tree:
            quotas["department"] = gs.Quota({"gpu": DEPARTMENT_GPUS}, limit={"gpu": DEPARTMENT_GPUS})
        return gs.Scheduler(gs.Cluster(nodes), backfill=self.backfill, order=self.order, quotas=quotas)
