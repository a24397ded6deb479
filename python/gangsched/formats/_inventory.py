"""What a cluster's files say, gathered in any order and then made into a Cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import CORDONED, FAILED
from gangsched._core import NODE_LIMIT
from gangsched._model.gang import Gang
from gangsched._model.node import Node
from gangsched._model.quantities import show_amounts

# The last parts of labels' keys, coarse to fine.
KNOWN_LEVELS = (
    *("region", "zone", "datacenter", "core", "superblock", "spine"),
    *("network-node-layer-1", "network-node-layer-2", "network-node-layer-3", "network-node-layer-4"),
    *("block", "gce-topology-block", "subblock", "gce-topology-subblock", "leaf", "switch", "rack"),
)


@contextmanager
def reading(where: str) -> Iterator[None]:
    """In a file, a value of the wrong type is bad input like any other."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{where}: {error}") from None


class Work(NamedTuple):
    """Something that runs on a node. Permanent work comes off its capacity."""

    name: str
    node: str
    units: Mapping[str, int]
    permanent: bool = False


class Inventory:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.work: list[Work] = []
        self.taken: list[str] = []  # The nodes that work holds whole.
        self.has_reservations = False
        self.pods: set[str] = set()
        self.levels: list[str] | None = None
        self.stated_levels: list[
            str
        ] = []  # Fine to coarse: those that the nodes name, if no file gives others.
        self.wiring: dict[str, dict[str, str]] = {}  # The labels that a topology file gives each node.
        self._unready: dict[int, list[str]] = {CORDONED: [], FAILED: []}
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)

    def note(self, what: str, *names: str) -> None:
        """Names under the same words are counted together, and the first few are shown."""
        self._notes[what].update(dict.fromkeys(names))

    def add(self, node: Node, *, cordoned: bool = False, failed: bool = False) -> None:
        if node.name in self.nodes:
            raise ValueError(f"two nodes are named {node.name!r}")
        if len(self.nodes) == NODE_LIMIT:
            raise ValueError(f"the nodes are over the limit of {NODE_LIMIT:,}")
        self.nodes[node.name] = node
        if cordoned:
            self._unready[CORDONED].append(node.name)
            self.note("nodes that are cordoned, drained or reserved, and take no new work", node.name)
        if failed:
            self._unready[FAILED].append(node.name)
            self.note("nodes that are down or not ready, and count as failed", node.name)

    def complete(self, node: Node) -> None:
        """Adds the node, or what it says that the one of its name does not."""
        known = self.nodes.setdefault(node.name, node)
        if known is not node:
            self._change(node.name, node._units | known._units, {**node.labels, **known.labels})

    def name_levels(self, levels: Iterable[str]) -> None:
        """Files that differ may each add finer levels."""
        self.levels = list(dict.fromkeys([*(self.levels or ()), *levels]))

    def _change(self, name: str, units: Mapping[str, int], labels: Mapping[str, str]) -> None:
        self.nodes[name] = Node(name, show_amounts(units), labels=labels, taints=self.nodes[name].taints)

    def relabel(self, name: str, labels: Mapping[str, str]) -> None:
        self.nodes[name] = self.nodes[name]._like(name, labels)

    def _wire(self) -> None:
        if not self.nodes:
            self.nodes = {name: Node(name, labels=labels) for name, labels in self.wiring.items()}
            self.note("a topology file gives no resources, so only gangs of whole nodes fit")
            return
        for name in self.nodes:
            if name in self.wiring:
                self.relabel(name, self.wiring[name])
            else:
                self.note("nodes that the topology file does not name", name)
        for name in self.wiring:
            if name not in self.nodes:
                self.note("nodes left out, as only the topology file names them", name)

    def _totals(self, permanent: bool) -> dict[str, dict[str, int]]:
        """By node, and never more than it has."""
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for work in self.work:
            if work.node not in self.nodes:
                self.note("pods left out, as their node is not listed", work.name)
            elif work.permanent == permanent:
                totals[work.node].update(work.units)
                if permanent:
                    self.note("DaemonSet and static pods, taken off their nodes' capacity", work.name)
        charges = {}
        for name, total in totals.items():
            capacity = self.nodes[name]._units
            if "pods" not in capacity:
                del total["pods"]
            for key, amount in total.items():
                if amount > capacity.get(key, 0):
                    self.note(f"nodes with more {key} in use than they have, charged to their capacity", name)
            charges[name] = {key: n for key in total if (n := min(total[key], capacity.get(key, 0)))}
        return charges

    def _guess_levels(self, keys: Iterable[str]) -> list[str]:
        # Of two keys for one level, Kubernetes' own comes first, and a deprecated one last.
        ranked = sorted(
            keys, key=lambda key: (not key.startswith("topology.kubernetes.io/"), "beta." in key, key)
        )
        key_of = {key.rpartition("/")[2].lower(): key for key in reversed(ranked)}
        levels = [key_of[level] for level in KNOWN_LEVELS if level in key_of]
        if levels:
            self.note(f"the topology is taken from well-known labels, as none was given: {', '.join(levels)}")
        for depth, level in enumerate(levels):
            paths = {tuple(map(node.labels.get, levels[: depth + 1])) for node in self.nodes.values()}
            for value, count in sorted(Counter(path[-1] or "" for path in paths).items()):
                if value and count > 1:
                    self.note(f"values of {level} that span coarser domains, and are a domain in each", value)
        return levels

    def _levels(self, given: Iterable[str] | None) -> list[str]:
        keys = {key for node in self.nodes.values() for key in node.labels}
        if given is None and self.levels is None:
            return self.stated_levels[::-1] or self._guess_levels(keys)
        if given is None and self.wiring:
            return [level for level in self.levels or () if level in keys]
        levels = [level for level in (self.levels or () if given is None else given) if level != "node"]
        for level in levels:
            if level not in keys:
                known = ", ".join(sorted(keys)[:20]) + ", ..." * (len(keys) > 20)
                raise ValueError(
                    f"no node has the topology's label {level!r}: they have {known or 'no labels'}"
                )
        return levels

    def _sentences(self) -> Iterator[str]:
        for what, names in self._notes.items():
            shown = ", ".join(list(names)[:3]) + ", ..." * (len(names) > 3)
            yield f"{what}: {len(names):,} ({shown})" if names else what

    def build(self, topology: Iterable[str] | None) -> Cluster:
        if self.wiring:
            self._wire()
        if not self.nodes:
            raise ValueError(
                "there are pods but no nodes: give their file too" if self.pods else "there are no nodes"
            )
        for name, taken in self._totals(permanent=True).items():
            node = self.nodes[name]
            self._change(name, {key: n - taken.get(key, 0) for key, n in node._units.items()}, node.labels)
        cluster = Cluster(self.nodes.values(), topology=self._levels(topology))
        for name, units in self._totals(permanent=False).items():
            if units:
                cluster.occupy(Gang(1, show_amounts(units)), [name])
        for name in self.taken:
            cluster.occupy(Gang(1), [name])
        with cluster._writing():
            for mark, names in self._unready.items():
                cluster._mark(mark, cluster._resolve(names), True)
        cluster.notes = tuple(self._sentences())
        return cluster
