"""What a policy written in Python sees."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._cluster.queue_view import QueueView
from gangsched._model.gang import Gang
from gangsched._model.quantities import scale
from gangsched._model.share import is_gpu

if TYPE_CHECKING:
    from scipy import LowLevelCallable

    from gangsched._core import FragmentationBase, Occasion

Policy: TypeAlias = "str | Callable[[View], ArrayLike] | LowLevelCallable[Any, Any] | FragmentationBase"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


@dataclass
class _Kept:
    """Answers as an Occasion did."""

    _amounts: list[NDArray[Any]]
    _times: NDArray[Any]
    _terms: Any = (None, None, None)
    _queue: Any = None
    _devices: dict[int, NDArray[Any]] = field(default_factory=dict)

    def terms(self) -> Any:
        return self._terms

    def queue(self) -> Any:
        return self._queue

    def free_times(self) -> NDArray[Any]:
        return self._times

    def available(self, resource: int, nodes: object) -> NDArray[Any]:
        return self._amounts[resource]

    def devices(self, resource: int, nodes: object, width: int) -> NDArray[Any]:
        return self._devices[resource]


def _shown(resource: str, units: NDArray[np.int64]) -> NDArray[Any]:
    return _read_only(units / scale(resource) if scale(resource) > 1 else units)


class View:
    """What a placement policy sees: the nodes that have room for a member of the gang.

    A policy is a function that takes a view and returns a score for each of its nodes. gangsched makes the
    view, and calls the policy only for a gang that fits. A scheduler calls it once for a job that it starts, or stops
    other jobs for, and again to repair or grow the job. Every array is read-only and has an entry for each
    node. A view that the policy keeps goes on showing the cluster as it was.

    Scores are real numbers or booleans. The highest wins, and ties go to the lowest index. `-inf` ranks a
    node last but does not exclude it: use a selector for that. The scores are applied in three steps:

    1. Find the finest level, from `near` up to `within`, at which one domain holds the whole gang. Of those
       domains, take the one with the best node.
    2. Down to the `near` level, take whole domains in the order of their best nodes.
    3. Take nodes from the best down, and fill each as far as the gang's options allow.

    A gang of roles follows the scores if a greedy plan under them works, and otherwise gets any nodes that fit.

    The call that ran the policy raises ValueError for NaN, masked scores or the wrong shape, and TypeError
    for scores that are not numbers. An exception from the policy passes through. Either way, nothing changes.
    The policy may read the cluster, but changing it raises RuntimeError. The cluster is locked meanwhile, so
    the policy must not wait for another thread that uses it.

    Examples:
        >>> def fullest_rack(view):
        ...     rack = view.domain("rack")
        ...     return -np.bincount(rack, weights=view.available("gpu"))[rack]
        >>> cluster = gs.Cluster.uniform(8, {"gpu": 8}, topology={"rack": 4})
        >>> cluster.cordon("4-5")
        >>> print(cluster.place(gs.Gang(2), fullest_rack).nodes)
        6-7
    """

    __slots__ = ("_catalog", "_gang", "_nodes", "_occasion", "_width")

    def __init__(
        self, _catalog: Catalog, _nodes: NDArray[np.int64], _gang: Gang | int, _occasion: Any, _width: int
    ):
        self._catalog, self._nodes, self._gang, self._width = _catalog, _nodes, _gang, _width
        self._occasion: Occasion | _Kept = _occasion

    def _kept(self) -> _Kept:
        now, columns = self._occasion, self._catalog.resources
        return _Kept(
            [now.available(column, self._nodes) for column in columns.values()],
            now.free_times(),
            now.terms(),
            now.queue(),
            {i: now.devices(i, self._nodes, self._width) for name, i in columns.items() if is_gpu(name)},
        )

    def _detach(self) -> None:
        """The policy has kept the view, which from now on shows things as they were."""
        self._occasion = self._kept()

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self._catalog, self._nodes, self._gang, self._kept(), self._width)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """From the first release's pickles, which know only the amounts."""
        slots = state[1]
        self._catalog, self._nodes, self._gang = slots["_catalog"], slots["_nodes"], slots["_gang"]
        self._width, amounts = self._catalog.most_devices, slots["_available"][:, slots["_rows"]]
        devices = {i: (np.arange(self._width) < free[:, None]) * 1.0 for i, free in enumerate(amounts)}
        self._occasion = _Kept(list(amounts), np.full(self._catalog.size, np.nan), _devices=devices)

    def __copy__(self) -> "View":
        """A second object would not be detached with the first."""
        return self

    def __repr__(self) -> str:
        return f"<View of {len(self._nodes):,} nodes for {self.gang!r}>"

    @property
    def nodes(self) -> NDArray[np.int64]:
        """The indices of the nodes, in ascending order."""
        return self._nodes

    @property
    def gang(self) -> Gang:
        """The gang that is being placed."""
        return Gang(self._gang) if isinstance(self._gang, int) else self._gang

    @property
    def job(self) -> Hashable:
        """The name of the job that is being placed or, in a replay, its row. It is None outside a scheduler."""
        job: Hashable = self._occasion.terms()[0]
        return job

    @property
    def now(self) -> float | None:
        """The time of this step, or None outside a scheduler."""
        now: float | None = self._occasion.terms()[1]
        return now

    @property
    def estimate(self) -> float | None:
        """How long the job is expected to run, which is infinite if it has no estimate. None outside a scheduler."""
        estimate: float | None = self._occasion.terms()[2]
        return estimate

    @property
    def queue(self) -> QueueView | None:
        """The other jobs that wait, as a `QueueView`. It is None outside a scheduler."""
        queue: QueueView | None = self._occasion.queue()
        return queue

    @property
    def free_at(self) -> NDArray[np.float64]:
        """When all the work on each node is expected to have ended.

        That is `now` for an idle node, and infinite if some work has no estimate. Outside a scheduler, an idle node
        has 0.
        """
        return _read_only(self._occasion.free_times()[self._nodes])

    def available(self, resource: str) -> NDArray[Any]:
        """Returns how much of a resource each node has free.

        Args:
            resource: One of the cluster's resources.

        Returns:
            An amount for each of `nodes`: floats for `cpu`, and integers for other resources. GPUs count only if
            they are wholly free: `devices` has the rest.

        Raises:
            ValueError: The cluster has no such resource.

        Examples:
            >>> cluster = gs.Cluster([gs.Node("small", {"gpu": 4}), gs.Node("large", {"gpu": 8})])
            >>> cluster.names(cluster.place(gs.Gang(1), lambda view: view.available("gpu")).nodes)
            ['large']
        """
        return _shown(resource, self._occasion.available(self._catalog.column(resource), self._nodes))

    def capacity(self, resource: str) -> NDArray[Any]:
        """Returns how much of a resource each node has in all.

        Args:
            resource: One of the cluster's resources.

        Returns:
            An amount for each of `nodes`, as `available` gives them.

        Raises:
            ValueError: The cluster has no such resource.

        Examples:
            >>> cluster = gs.Cluster([gs.Node("large", {"gpu": 8}), gs.Node("small", {"gpu": 4})])
            >>> cluster.names(cluster.place(gs.Gang(1), lambda view: -view.capacity("gpu")).nodes)
            ['small']
        """
        return _shown(resource, self._catalog.capacity[self._catalog.column(resource)].take(self._nodes))

    def devices(self, resource: str) -> NDArray[np.float64]:
        """Returns how much of each GPU is free, from 0 to 1.

        For a gang that has a `Share`, a policy may return scores in this shape, and so choose the device too.

        Args:
            resource: The resource that counts the GPUs, such as `"gpu"`.

        Returns:
            A row for each of `nodes`, and a column for each device of the node that has most. A device that is taken
            whole, or that a node lacks, has 0.

        Raises:
            ValueError: The cluster has no such resource, or it does not count GPUs.

        Examples:
            >>> cluster, gang = gs.Cluster.uniform(1, {"gpu": 2}), gs.Gang(1, {"gpu": gs.Share(0.25)})
            >>> [int(cluster.place(gang, lambda view: view.devices("gpu")).devices[0]) for _ in range(3)]
            [0, 1, 0]
        """
        column = self._catalog.column(resource)
        if not is_gpu(resource):
            raise ValueError(f"only GPUs have devices, and {resource!r} does not count GPUs")
        return _read_only(self._occasion.devices(column, self._nodes, self._width))

    def label(self, key: str) -> NDArray[np.object_]:
        """Returns each node's value of a label.

        Args:
            key: The label's key.

        Returns:
            Text for each of `nodes`, which is empty for a node that lacks the label.

        Examples:
            >>> cluster = gs.Cluster([gs.Node(model, labels={"model": model}) for model in ("a100", "h100")])
            >>> cluster.names(cluster.place(gs.Gang(1), lambda view: view.label("model") == "h100").nodes)
            ['h100']
        """
        return _read_only(self._catalog.label_values(_checks.text("key", key), self._nodes))

    def domain_free_at(self, level: str) -> NDArray[np.float64]:
        """Returns when the whole of each node's domain is expected to come free.

        Args:
            level: One of the cluster's levels, or `"node"`.

        Returns:
            For each of `nodes`, the latest `free_at` in its domain. Nodes that are not in the view count too.

        Raises:
            ValueError: The cluster has no such level.

        Examples:
            The second job joins the first one's rack:

            >>> cluster = gs.Cluster.uniform(4, topology={"rack": 2})
            >>> scheduler = gs.Scheduler(cluster, policy=lambda view: view.domain_free_at("rack"))
            >>> placement = scheduler.adopt("long", gs.Gang(1), "n3", started=0, estimate=3600)
            >>> scheduler.submit("short", gs.Gang(1), estimate=60)
            >>> print(scheduler.step(0)[0].placement.nodes)
            2
        """
        catalog = self._catalog
        domains = catalog.domains(catalog.level(_checks.text("level", level)), np.arange(catalog.size))
        latest = np.full(catalog.size, -np.inf)
        np.maximum.at(latest, domains, self._occasion.free_times())
        return _read_only(latest[domains[self._nodes]])

    def domain(self, level: str) -> NDArray[np.int64]:
        """Returns the domain that each node is in at one level of the topology.

        Args:
            level: One of the cluster's levels, or `"node"`.

        Returns:
            A number for each of `nodes`. Domains are numbered from 0, in the order of their lowest nodes.

        Raises:
            ValueError: The cluster has no such level.

        Examples:
            >>> cluster = gs.Cluster.uniform(6, topology={"rack": 2})
            >>> print(cluster.place(gs.Gang(2), lambda view: view.domain("rack") == 1).nodes)
            2-3
        """
        return _read_only(
            self._catalog.domains(self._catalog.level(_checks.text("level", level)), self._nodes)
        )
