"""A cluster's named services and watchers, as a file or a dump gives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._core import NODE_LIMIT, NodeSet
from gangsched.fanout._sizes import ENCODINGS, Sizes

Integers = NDArray[np.int64]

SLICE_SIZE, RELAYS, NAME_BYTES = 100, 5, 57
GANGS = ("service", "headless", "none")


@dataclass(frozen=True)
class Pods:
    """`per_node` on each of `nodes`, or `count` spread over them. They are a set, the lowest so many, or all."""

    nodes: NodeSet | int | None = None
    per_node: int = 1
    count: int | None = None

    def count_in(self, size: int) -> int:
        """How many there are in a cluster of that size. It raises if they cannot be in one."""
        if isinstance(self.nodes, NodeSet):
            hosts, highest = len(self.nodes), int(self.nodes.to_array().max(initial=-1))
        else:
            hosts = size if self.nodes is None else self.nodes
            highest = hosts - 1
        if highest >= size:
            raise ValueError(f"it is on node {highest:,}, but the nodes are those below {size:,}")
        count = hosts * self.per_node if self.count is None else self.count
        if count >= NODE_LIMIT:
            raise ValueError(f"its {count:,} pods are over the limit of {NODE_LIMIT - 1:,}")
        if count and not hosts:
            raise ValueError(f"it has {count:,} pods, but no node")
        return count

    def among(self, size: int) -> Integers:
        """The node of each pod, in a cluster of that size."""
        count = self.count_in(size)
        if isinstance(self.nodes, NodeSet):
            hosts = self.nodes.to_array()
        else:
            hosts = np.arange(size if self.nodes is None else self.nodes)
        return hosts[np.arange(count) * len(hosts) // max(count, 1)]


class Family(NamedTuple):
    """A service's endpoints of one address type, slice after slice: the node of each or -1, and the slices' fills."""

    node: Integers
    fills: Integers
    name_bytes: int = NAME_BYTES

    @classmethod
    def packed(cls, node: Integers, name_bytes: int = NAME_BYTES) -> "Family":
        return cls(node, np.bincount(np.arange(len(node)) // SLICE_SIZE), name_bytes)

    def sizes(self, given: Sizes | str) -> Sizes:
        return given if isinstance(given, Sizes) else Sizes.measured(given, name_bytes=self.name_bytes)


@dataclass(frozen=True, eq=False)
class Listed:
    """A service: as `dumped`, with its first family first, or else as `pods` in so many `families`.

    A dumped one has `pods` too if it grows with the cluster.
    """

    name: str
    pods: Pods | None = None
    families: int = 1
    dumped: tuple[Family, ...] = ()
    headless: bool = False
    other_proxy: bool = False


@dataclass(frozen=True)
class Watcher:
    """Each pod watches the services whose names match a pattern. One that `grows` is on every node at another size."""

    name: str
    pods: Pods = Pods()
    patterns: tuple[str, ...] = ("*",)
    headless: bool | None = None
    grows: bool = False

    def sees(self, service: Listed) -> bool:
        """kube-proxy asks for neither headless services nor those of another proxy."""
        proxy = self.name.rpartition("/")[2].startswith("kube-proxy")
        headless = not proxy if self.headless is None else self.headless
        if (service.headless and not headless) or (service.other_proxy and proxy):
            return False
        names = (service.name, service.name.rpartition("/")[2])
        return any(fnmatchcase(name, pattern) for pattern in self.patterns for name in names)


@dataclass(frozen=True, eq=False, repr=False)
class Services:
    """A cluster's named services and watchers, for `rank` and `replay`. `read_services` returns one.

    Made directly, it has one service with a pod on every node, which kube-proxy watches from every node.

    Attributes:
        nodes: The size of the cluster, or None if the files do not give it.
        notes: Sentences that say what was left out or assumed.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("services.yaml").write_text("{nodes: 500, services: [{name: dns, pods: 10}]}")
        >>> gs.read_services("services.yaml").nodes
        500
    """

    _listed: tuple[Listed, ...] = (Listed("every-node", Pods()),)
    _watchers: tuple[Watcher, ...] = (Watcher("kube-proxy"),)
    _gangs: str = "service"
    nodes: int | None = None
    notes: tuple[str, ...] = ()
    _files: tuple[str, ...] = ()

    def _fewest_nodes(self) -> int:
        """The smallest cluster that has every node that they name."""
        named = [each.pods.nodes for each in self._listed if each.pods] + [
            each.pods.nodes for each in self._watchers
        ]
        return max(
            [1, *(max(each, default=0) + 1 if isinstance(each, NodeSet) else each or 0 for each in named)]
        )

    def __repr__(self) -> str:
        return f"<Services: {len(self._listed):,}, with {len(self._watchers):,} watchers>"


class Layout:
    """The services and watchers on a cluster of one size. It refuses pods that the cluster has no node for."""

    def __init__(self, services: Services, nodes: int | None, sizes: Sizes | str) -> None:
        _checks.instance("services", services, Services)
        if not isinstance(sizes, Sizes):
            _checks.choice("sizes, unless it is a Sizes,", sizes, ENCODINGS)
        if nodes is None and services.nodes is None:
            raise ValueError("the files do not say how many nodes there are: give nodes (--nodes)")
        self.nodes = _checks.integer("nodes", services.nodes if nodes is None else nodes, 1, NODE_LIMIT)
        self.services, self.notes = services, list(services.notes)
        self.resized = services.nodes not in (None, self.nodes)
        watchers = [Pods() if each.grows and self.resized else each.pods for each in services._watchers]
        for watcher, pods in zip(services._watchers, watchers, strict=True):
            self._check(f"watcher {watcher.name!r}", pods)
        for service in services._listed:
            if (placed := self._placed(service)) is not None:
                self._check(f"service {service.name!r}", placed)
        # By node, with a last entry of 0 for the pods that have no node.
        self.watches = [np.bincount(pods.among(self.nodes), minlength=self.nodes + 1) for pods in watchers]
        if self.resized and any(each.dumped for each in services._listed):
            grown = [each.name for each in services._listed if each.dumped and each.pods]
            self.notes.append(
                f"The dump has {services.nodes:,} nodes, not {self.nodes:,}. What is on nine in ten of them is put "
                f"on all ({', '.join(grown[:3]) or 'no service'}{', ...' * (len(grown) > 3)}), "
                "and the rest keep their pods."
            )

    def _check(self, what: str, pods: Pods) -> None:
        try:
            pods.count_in(self.nodes)
        except ValueError as error:
            files = ", ".join(self.services._files)
            raise ValueError(f"{files}{': ' * bool(files)}{what}: {error}") from None

    def _placed(self, service: Listed) -> Pods | None:
        """None if its endpoints stay as they were dumped."""
        return None if service.dumped and not self.resized else service.pods

    def audience(self, service: Listed) -> tuple[int, ...]:
        """The indices of its watchers."""
        return tuple(i for i, each in enumerate(self.services._watchers) if each.sees(service))

    def by_node(self, audience: tuple[int, ...]) -> Integers:
        return sum((self.watches[i] for i in audience), np.zeros(self.nodes + 1, np.int64))

    def families(self) -> Iterator[tuple[Listed, list[Family]]]:
        for each in self.services._listed:
            if (pods := self._placed(each)) is None:
                yield (
                    each,
                    [f._replace(node=np.where(f.node < 0, -1, f.node % self.nodes)) for f in each.dumped],
                )
            else:
                node = pods.among(self.nodes)
                lengths = [family.name_bytes for family in each.dumped] or [NAME_BYTES] * each.families
                yield each, [Family.packed(node, length) for length in lengths]


def is_sliced(mode: str) -> bool:
    return mode in ("slices", "relay")


def written(families: list[Family], mode: str) -> list[Family]:
    """An Endpoints object has only the first address family."""
    return families if is_sliced(mode) else families[:1]
