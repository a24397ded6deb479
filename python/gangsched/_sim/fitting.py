"""Gives the jobs that ask for GPUs, and not for nodes, members that suit a cluster."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from gangsched._cluster.catalog import Catalog
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import PRESENT
from gangsched._model.gang import Gang
from gangsched._model.quantities import show_amounts, show_requests
from gangsched._model.selectors import parse_selector
from gangsched._model.trace import Trace
from gangsched._sim.record import Times


def _has_gpu_taint(catalog: Catalog) -> bool:
    gpu = catalog.gpu
    return gpu is not None and any(taint.startswith(gpu) for taints in catalog.taints for taint in taints)


def _tolerate_gpus(catalog: Catalog, trace: Trace) -> Trace:
    """A job of whole nodes takes their GPUs, and so it tolerates the taint that is named after them."""
    if not _has_gpu_taint(catalog):
        return trace

    @cache
    def tolerant(shape: Gang | int) -> Gang:
        gang = shape if isinstance(shape, Gang) else Gang(shape)
        if gang.roles or gang._needs or catalog.gpu in gang.tolerations:
            return gang
        return gang._replace(tolerations=(*gang.tolerations, catalog.gpu))

    return trace.replace(
        gang=list(map(tolerant, (trace.size if trace.gang is None else trace.gang).tolist()))
    )


class _Fitter:
    def __init__(self, cluster: Cluster, *, only_gpus: bool) -> None:
        self.cluster, self.catalog = cluster, cluster._catalog
        self.gpu = self.catalog.gpu
        self.present = self.catalog.unpack(cluster._marks[PRESENT])
        self.offered = [name for name, i in self.catalog.resources.items() if self.catalog.capacity[i].any()]
        self.widths: dict[tuple[str, tuple[str, ...]], list[int]] = {}
        # If nothing else is asked for or held, all of a node's GPUs are the whole node, which is quicker to place.
        alike = only_gpus and self.gpu is not None and not cluster.placements
        self.whole = int(self.catalog.same_capacity[self.catalog.column(str(self.gpu))]) if alike else -1

    def _widths(self, selector: str, tolerations: tuple[str, ...]) -> list[int]:
        """How many GPUs a member may take, best first.

        The best is the most that nodes with a quarter of the GPUs can give, so that a few large nodes do not
        become the only home of every large job.
        """
        if (selector, tolerations) not in self.widths:
            counts = self.catalog.capacity[self.catalog.column(str(self.gpu)), : self.catalog.size]
            suits = self.present & self.catalog.selected(selector) & self.catalog.tolerated(tolerations)
            usable = counts[suits & (counts > 0)]
            sizes, nodes = np.unique(usable if len(usable) else counts[counts > 0], return_counts=True)
            held = np.cumsum((sizes * nodes.astype(float))[::-1])
            best = sizes[::-1][np.argmax(held >= held[-1] / 4)]
            order = [best, *sizes[::-1], np.gcd.reduce(sizes)]
            self.widths[selector, tolerations] = list(dict.fromkeys(map(int, order)))
        return self.widths[selector, tolerations]

    def _splits(self, gpus: int, needs: dict[str, int], options: dict[str, Any]) -> Iterator[Gang]:
        """Exactly that many GPUs, on the fewest members of each width. Other needs go with the GPUs."""

        def part(size: int, each: int, **changes: Any) -> Gang:
            if each == self.whole:
                return Gang(size, **(options | changes))
            shares = {name: -(-amount * each // gpus) for name, amount in needs.items()}
            return Gang(size, show_amounts(shares | {str(self.gpu): each}), **(options | changes))

        for width in self._widths(options["selector"] or "", options["tolerations"]):
            members = -(-gpus // width)
            if gpus % members == 0:
                yield part(members, gpus // members)
            if gpus > width and gpus % width:
                roles = {"full": (members - 1, width), "rest": (1, gpus % width)}
                yield Gang.of(
                    {name: part(*shape, within=None, near=None) for name, shape in roles.items()},
                    within=options["within"],
                    near=options["near"],
                )

    def fit(self, gang: Gang, gpus: int) -> tuple[Gang, list[str]]:
        """And what had to give, as the ends of sentences about such jobs."""
        if gang._has_share and gpus:
            raise ValueError(f"a job with gpus cannot also have a Share: {gang!r}")
        if gang.roles or gang.segment or gang.min_size < gang.size:
            if gpus:
                raise ValueError(f"a job with gpus cannot also have roles, segments or a min_size: {gang!r}")
            return gang, []
        asked = {self.gpu if amount < 0 and self.gpu else name: amount for name, amount in gang._needs}
        needs = {name: amount for name, amount in asked.items() if name in self.offered}
        lacking = [f"resource {name!r}" for name in asked if name not in needs]
        keys = {each.key for term in parse_selector(gang.selector) for each in term if each.operator == "in"}
        labels = [f"label {name!r}" for name in sorted(keys - self.catalog.labels.keys())]
        remarks = [
            f"ask for the {what}, which no node has, so that was left out" for what in lacking + labels
        ]
        options = {name: getattr(gang, name) for name in ("tolerations", "within", "near", "spread")}
        options["selector"] = None if labels else gang.selector or None
        if _has_gpu_taint(self.catalog) and (gpus or gang._has_share):
            options["tolerations"] += (self.gpu,)  # As Kubernetes' ExtendedResourceToleration does.
        if not gpus:
            if gang._needs and not needs:
                needs = dict.fromkeys([name for name in self.offered if name != self.gpu][:1], 1)
                remarks.append(
                    f"ask for nothing that the nodes have, and took {'next to nothing' if needs else 'whole nodes'}"
                )
            return Gang(gang.size, show_requests(needs) or None, **options), remarks
        if self.gpu is None:
            return Gang(gpus, **options), ["ask for GPUs, which no node has, so each GPU became a whole node"]
        splits = list(
            self._splits(gpus, {name: amount * gang.size for name, amount in needs.items()}, options)
        )
        if len(set(splits)) == 1:
            return splits[0], remarks
        return next(
            (each for each in splits if self.cluster.explain(each).verdict != "never"), splits[0]
        ), remarks


def fit(cluster: Cluster, trace: Trace) -> tuple[Trace, list[str]]:
    """The trace with a gang for each job and no `gpus`, and notes on what was left out."""
    if trace.gpus is None:
        return _tolerate_gpus(cluster._catalog, trace), []
    shapes = trace.size if trace.gang is None else np.fromiter(map(id, trace.gang), np.uintp, len(trace))
    pairs = np.unique(shapes, return_inverse=True)[1] << 31 | trace.gpus
    _, rows, which, counts = np.unique(pairs, return_index=True, return_inverse=True, return_counts=True)
    only_gpus = trace.gang is None or not any(part._needs for g in trace.gang[rows] for part in g._parts())
    fitter, gangs = _Fitter(cluster, only_gpus=only_gpus), []
    tally: Counter[str] = Counter()
    for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
        gang, remarks = fitter.fit(
            Gang(trace.size[row]) if trace.gang is None else trace.gang[row], int(trace.gpus[row])
        )
        gangs.append(gang)
        tally.update(dict.fromkeys(remarks, count))
    notes = [f"{count:,} of {len(trace):,} jobs {remark}." for remark, count in sorted(tally.items())]
    return _tolerate_gpus(cluster._catalog, trace._with_gangs(np.fromiter(gangs, object), which)), notes


def settle_overruns(trace: Trace, overrun: str, default: float | None) -> tuple[Times, Times, list[str]]:
    """The runtimes and estimates to use, with no estimate below its runtime."""
    notes, estimate = [], trace.estimate
    if missing := np.count_nonzero(np.isnan(estimate)):
        remedy = (
            "their runtimes stand in" if default is None else f"they have the default of {default:,.15g} s"
        )
        notes.append(f"{missing:,} of {len(trace):,} jobs have no estimate, so {remedy}.")
        estimate = estimate if default is None else np.nan_to_num(estimate, nan=default)
    if late := np.count_nonzero(trace.runtime > estimate):
        remedy = "were cut short" if overrun == "cut" else "had them raised"
        notes.append(f"{late:,} of {len(trace):,} jobs outran their estimates and {remedy}.")
    runtime = np.fmin(trace.runtime, estimate) if overrun == "cut" else trace.runtime
    return runtime, np.fmax(runtime, estimate), notes
