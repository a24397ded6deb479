"""The rarer changes, which a journal records as JSON. Each is described from its arguments, and can be made again.

What a release has written must open in every later one, so only add to these.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, Self

from gangsched._cluster.marks import CORDONED, PREFLIGHT
from gangsched._core import NodeSet, Placement
from gangsched._model import node, quantities
from gangsched._model import quota as quotas
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._model.reservation import Reservation
from gangsched._persist import rules, schema
from gangsched._persist.clusters import describe_placement, nodes_among, restore_placement
from gangsched._persist.names import hashable_name, plain_name
from gangsched._persist.schedulers import check_suits, describe_gang, restore_gang
from gangsched._scheduler.rules import checked_terms
from gangsched._scheduler.scheduler import Scheduler

_MARKS = {"cordoned": CORDONED, "preflight": PREFLIGHT}


class Call(schema.Part, tag=str.lower):
    pass


class Team(Call):
    name: schema.Name

    @classmethod
    def of(cls, scheduler: Scheduler, name: str) -> Self:
        return cls(name)

    def make(self, scheduler: Scheduler) -> None:
        scheduler._team(self.name)


class Quota(Call):
    team: schema.Name
    quota: schema.Quota

    @classmethod
    def of(cls, scheduler: Scheduler, team: str, given: quotas.Quota) -> Self:
        return cls(team, rules.describe_quota(given))

    def make(self, scheduler: Scheduler) -> None:
        scheduler.set_quota(self.team, rules.restore_quota(self.quota))


class Reserve(Call):
    name: schema.Name
    reservation: schema.Reservation | None  # None ends it.

    @classmethod
    def of(cls, scheduler: Scheduler, name: str, given: Reservation | None) -> Self:
        return cls(name, None if given is None else rules.describe_reservation(given))

    def make(self, scheduler: Scheduler) -> None:
        if self.reservation is None:
            scheduler.unreserve(self.name)
        else:
            scheduler.reserve(self.name, rules.restore_reservation(self.reservation, scheduler.cluster.nodes))


class Mark(Call):
    mark: Literal["cordoned", "preflight"]
    nodes: str
    on: bool

    @classmethod
    def of(cls, scheduler: Scheduler, mark: int, nodes: NodeSet, on: bool) -> Self:
        return cls("cordoned" if mark == CORDONED else "preflight", str(nodes), on)

    def make(self, scheduler: Scheduler) -> None:
        cluster = scheduler.cluster
        with cluster._writing():
            cluster._mark(_MARKS[self.mark], nodes_among(self.nodes, cluster.nodes), self.on)


class Report(Call):
    nodes: str
    result: str

    @classmethod
    def of(cls, scheduler: Scheduler, nodes: NodeSet, result: str) -> Self:
        return cls(str(nodes), result)

    def make(self, scheduler: Scheduler) -> None:
        scheduler.report(NodeSet(self.nodes), self.result)


class Node(schema.Part):
    name: schema.Name
    resources: dict[schema.Name, schema.Count]
    labels: dict[schema.Name, str]
    taints: tuple[str, ...] = ()


class Nodes(Call):
    nodes: list[Node]
    new: bool
    preflight: bool = False  # Another scheduler may have asked for it.

    @classmethod
    def of(cls, scheduler: Scheduler, nodes: Sequence[node.Node], new: bool) -> Self:
        """It refuses nodes that would leave the scheduler unable to go on."""
        resources = {*scheduler.cluster.resources, *(name for each in nodes for name in each._units)}
        scheduler._meters_for(scheduler._quotas or {}, resources)
        described = [Node(each.name, each._units, dict(each.labels), each.taints) for each in nodes]
        return cls(described, new, scheduler.cluster._preflight)

    def make(self, scheduler: Scheduler) -> None:
        nodes = [
            node.Node(
                each.name, quantities.show_amounts(each.resources), labels=each.labels, taints=each.taints
            )
            for each in self.nodes
        ]
        scheduler.cluster._preflight |= self.preflight
        (scheduler.cluster.add if self.new else scheduler.cluster.update)(nodes)


class Remove(Call):
    nodes: str

    @classmethod
    def of(cls, scheduler: Scheduler, nodes: NodeSet) -> Self:
        return cls(str(nodes))

    def make(self, scheduler: Scheduler) -> None:
        scheduler.cluster.remove(NodeSet(self.nodes))


def _seated(scheduler: Scheduler, saved: schema.Placement) -> Placement:
    return restore_placement(scheduler.cluster, saved, scheduler.cluster.nodes, charged=False)


class Occupy(Call):
    placement: schema.Placement

    @classmethod
    def of(cls, scheduler: Scheduler, seated: Placement) -> Self:
        return cls(describe_placement(scheduler.cluster, seated))

    def make(self, scheduler: Scheduler) -> None:
        with scheduler.cluster._writing():
            scheduler.cluster._occupy(_seated(scheduler, self.placement))


class Adopt(Call):
    serial: schema.Serial
    name: Any
    gang: schema.Gang | schema.Roles
    placement: schema.Placement
    team: schema.Name | None
    category: tuple[schema.Name | None, schema.Name | None, schema.Name | None]
    started: schema.Time
    estimate: schema.Real
    priority: int
    preemptible: bool
    preempts: bool
    submitted: schema.Time

    @classmethod
    def of(
        cls,
        scheduler: Scheduler,
        name: Hashable,
        given: Gang,
        seated: Placement,
        team: str | None,
        category: Category,
        started: float,
        terms: dict[str, Any],
    ) -> Self:
        where = describe_gang(given), describe_placement(scheduler.cluster, seated)
        rest = (terms[key] for key in ("priority", "preemptible", "preempts", "submitted"))
        estimate = schema.real(terms["estimate"])
        return cls(scheduler._next_serial, plain_name(name), *where, team, category, started, estimate, *rest)

    def make(self, scheduler: Scheduler) -> None:
        name, given = hashable_name(self.name), restore_gang(self.gang)
        rest = self.priority, self.preemptible, self.preempts, self.submitted
        terms = checked_terms(float(self.estimate), *rest, held=False)
        with scheduler.cluster._writing():
            scheduler._check_new(name)
            check_suits(scheduler.cluster, given, seated := _seated(scheduler, self.placement), whole=True)
            scheduler._take_on(name, given, seated, self.team, Category(*self.category), self.started, terms)


AnyCall = Team | Quota | Reserve | Mark | Report | Nodes | Remove | Occupy | Adopt
CALLS: dict[str, Any] = {kind.__name__.lower(): kind for kind in Call.__subclasses__()}
