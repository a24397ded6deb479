"""A policy that keeps GPUs usable for the workload to come. core/placement/fragmenting.pyx has its measure."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._core import DEVICE_PARTS, BoundWorkload, FragmentationBase, StateOwner
from gangsched._model.gang import Gang
from gangsched._model.trace import Trace

# It weighs the commonest kinds of member that want GPUs, up to this share of them and this many.
COVERED, MOST_KINDS = 0.99, 128


class Kind(NamedTuple):
    """A member. With `gpus`, it is a job that asks for so many in all, and `needs` go with them."""

    needs: tuple[tuple[str, int], ...]
    selector: str
    tolerations: tuple[str, ...]
    gpus: int = 0


def _kinds_of(workload: Trace | Iterable[Gang]) -> Counter[Kind]:
    jobs: Counter[tuple[Gang, int]]
    if isinstance(workload, Trace):
        shapes = (workload.size if workload.gang is None else workload.gang).tolist()
        asked = [0] * len(workload) if workload.gpus is None else workload.gpus.tolist()
        found = Counter(zip(shapes, asked, strict=True)).items()
        jobs = Counter(
            {(shape if isinstance(shape, Gang) else Gang(shape), n): count for (shape, n), count in found}
        )
    elif isinstance(workload, Iterable) and not isinstance(workload, str):
        jobs = Counter()
        for gang in workload:
            _checks.instance("each of a workload's gangs", gang, Gang)
            jobs[gang, 0] += 1
    else:
        raise TypeError(f"workload must be a Trace or gangs, not {workload!r}")
    kinds: Counter[Kind] = Counter()
    for (gang, gpus), count in jobs.items():
        for role in gang._parts():
            needs = tuple((name, amount * (role.size if gpus else 1)) for name, amount in role._needs)
            kinds[Kind(needs, role.selector, role.tolerations, gpus)] += count * (1 if gpus else role.size)
    return kinds


def _amounts(catalog: Catalog, gpu: str, kind: Kind) -> list[int] | None:
    """By resource, for one member; or None if it wants no GPU."""
    needs = dict(kind.needs)
    if kind.gpus:
        each = min(kind.gpus, int(catalog.capacity[catalog.column(gpu)].max()))
        needs = {name: amount * each // kind.gpus for name, amount in needs.items()} | {gpu: each}
    return [needs.get(name, 0) for name in catalog.resources] if gpu in needs or not needs else None


def _tables(catalog: Catalog, kinds: Counter[Kind]) -> tuple[Any, ...]:
    """The arguments of BoundWorkload."""
    gpu = catalog.gpu
    wanted = [(kind, count, gpu and _amounts(catalog, gpu, kind)) for kind, count in kinds.most_common()]
    wanted = [each for each in wanted if each[2]]
    counts = np.array([count for _, count, _ in wanted], np.float64)
    amounts = np.array([each for *_, each in wanted], np.int64).reshape(len(wanted), len(catalog.resources))
    column, per_gpu = -1 if gpu is None else catalog.column(gpu), np.zeros(len(catalog.resources))
    if gpu is not None and amounts.any():
        totals = counts @ np.where(amounts < 0, -amounts / DEVICE_PARTS, amounts)
        per_gpu = totals / totals[column] * (np.arange(len(totals)) != column)
    kept = min(int(np.searchsorted(np.cumsum(counts), COVERED * counts.sum())) + 1, MOST_KINDS, len(wanted))
    tests = [(kind.selector, kind.tolerations) for kind, _, _ in wanted[:kept]]
    # As in a replay, a selector counts for nothing if no node has what it asks for.
    masks = {test: catalog.selected(test[0]) & catalog.tolerated(test[1]) for test in set(tests)}
    suits = np.array([masks[test] | ~masks[test].any() for test in tests] + [np.ones(catalog.size, bool)]).T
    _, firsts, group = np.unique(
        np.ascontiguousarray(np.packbits(suits, axis=1)).view(f"V{kept // 8 + 1}"),
        return_index=True,
        return_inverse=True,
    )
    weights = counts[:kept] / max(counts[:kept].sum(), 1)
    return (
        column,
        weights,
        amounts[:kept],
        per_gpu,
        group.ravel().astype(np.int32),
        suits[firsts, :kept].copy(),
    )


class LeastFragmentation(FragmentationBase):
    """A placement policy that keeps GPUs usable for the jobs that are likely to come.

    A node's free GPU capacity is *fragmented* if the workload could not use it: what is left of a device is too
    small, the node has too few processors or too little memory to go with it, or it is of the wrong model. Each
    member goes to the node and the device where it adds least to that. The policy is compiled, and takes no GIL.

    Args:
        workload: A `Trace`, or gangs, like those that will come. Only the mix counts, and not the times or the order.

    Raises:
        TypeError: `workload` is neither.
        ValueError: It is empty.

    Examples:
        The share goes where it leaves room for the large jobs that are to come:

        >>> large, small = gs.Gang(1, {"gpu": 4}), gs.Gang(1, {"gpu": gs.Share(0.25)})
        >>> cluster = gs.Cluster([gs.Node("four", {"gpu": 4}), gs.Node("five", {"gpu": 5})])
        >>> cluster.names(cluster.place(small, gs.LeastFragmentation([large, large, small])).nodes)
        ['five']
    """

    def __init__(self, workload: Trace | Iterable[Gang]) -> None:
        self.__setstate__(_kinds_of(workload))
        if not self._kinds:
            raise ValueError("workload must have at least one gang")

    def __repr__(self) -> str:
        return f"<LeastFragmentation for {len(self._kinds):,} kinds of member>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (), self._kinds

    def __setstate__(self, kinds: Counter[Kind]) -> None:
        self._kinds = kinds
        self._tables: WeakKeyDictionary[Catalog, tuple[Any, ...]] = WeakKeyDictionary()
        self._bound: WeakKeyDictionary[StateOwner, BoundWorkload] = WeakKeyDictionary()

    def _bound_to(self, cluster: StateOwner) -> BoundWorkload:
        bound = self._bound.get(cluster)
        if bound is None or bound.layout is not cluster._layout:
            if cluster._catalog not in self._tables:
                self._tables[cluster._catalog] = _tables(cluster._catalog, self._kinds)
            bound = self._bound[cluster] = BoundWorkload(cluster, *self._tables[cluster._catalog])
        return bound


def _blank() -> LeastFragmentation:
    return LeastFragmentation.__new__(LeastFragmentation)
