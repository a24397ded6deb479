"""Keeps a Cluster and a Scheduler's running jobs equal to what the Store says is there.

The API server lets a node be overcommitted, and a Cluster does not. A node with a pod that cannot be charged is
cordoned until it can.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched._core import RESOURCE_LIMIT, Placement
from gangsched._model.gang import ROLE_LIMIT, Gang
from gangsched._model.node import Node
from gangsched._model.quantities import show_amounts
from gangsched._scheduler.scheduler import Scheduler
from gangsched.kube._api import log
from gangsched.kube._levels import Levels
from gangsched.kube._pods import Pod, Requests
from gangsched.kube._store import Owner, Store

RUNNING = "running"  # A gang's bound pods are the scheduler's job (key, RUNNING).
_SPARE_INDICES = 1024
Seats = dict[str, tuple[str, Requests]]  # Each pod's node and requests, by uid.


@dataclass
class _Charge:
    seats: Seats
    terms: dict[str, Any] | None
    adopted: bool = False
    placements: list[Placement] = field(default_factory=list)
    unpaid: set[str] = field(default_factory=set)  # The nodes that had no room for a pod.


class Mirror:
    def __init__(self, store: Store, scheduler: Scheduler, levels: Levels) -> None:
        self._store, self._scheduler, self._levels = store, scheduler, levels
        self.cluster: Cluster = scheduler.cluster
        self._nodes: dict[str, Node] = {}
        self._charges: dict[Owner, _Charge] = {}
        self._owners_on: dict[str, set[Owner]] = defaultdict(set)
        self._debtors: set[Owner] = set()
        self._overdrawn: set[str] = set()

    def is_sound(self, node: str) -> bool:
        """Whether a pod that was placed on the node may still be bound to it."""
        return node in self._nodes and node not in self._overdrawn and node not in self._store.stale_nodes

    def is_stopping(self, owner: Owner) -> bool:
        slot = self._scheduler._slots.get((owner, RUNNING))
        return slot is not None and self._scheduler._status(slot) == "stopping"

    def is_worn(self) -> bool:
        """A cluster never reuses a node's index, so after much autoscaling a new one is smaller."""
        return self.cluster._catalog.size > 2 * len(self._nodes) + _SPARE_INDICES

    def _counted(self, nodes: Iterable[Node]) -> set[str]:
        """As many resources as a cluster can count, the commonest first."""
        known = self.cluster.resources
        new = Counter(name for node in nodes for name, amount in node._units.items() if amount)
        names = [*known, *(name for name, _ in new.most_common() if name not in known)]
        if left_out := names[RESOURCE_LIMIT:]:
            log.warning("there are too many kinds of resource, so no pod gets %s", ", ".join(left_out))
        return set(names[:RESOURCE_LIMIT])

    def _modelled(self, node: Node, counted: set[str]) -> Node:
        """Permanent pods never end, so their room is left out, and the scheduler does not wait for it."""
        units = Counter({name: amount for name, amount in node._units.items() if name in counted})
        for pod in map(self._store.pods.__getitem__, self._store.on_node.get(node.name, ())):
            if pod.permanent:
                units.subtract(dict(pod.requests))
        return Node(node.name, show_amounts(+units), labels=self._levels.labels(node), taints=node.taints)

    def update_nodes(self, names: Iterable[str]) -> None:
        """All that is on a changed node is taken off first, and charged again afterwards."""
        given = {name: self._store.nodes.get(name) for name in sorted(names)}
        counted = self._counted(filter(None, given.values()))
        wanted = {name: node and self._modelled(node, counted) for name, node in given.items()}
        changed = {name: node for name, node in wanted.items() if node != self._nodes.get(name)}
        if not changed:
            return
        owners = {owner: self._charges[owner] for name in changed for owner in self._owners_on.get(name, ())}
        for owner in owners:
            self._release(owner)
        self.cluster.remove([name for name, node in changed.items() if node is None])
        if updated := [node for name, node in changed.items() if node and name in self._nodes]:
            self.cluster.update(updated)
        if added := [node for name, node in changed.items() if node and name not in self._nodes]:
            self.cluster.add(added)
        self._nodes = {name: node for name, node in (self._nodes | changed).items() if node}
        self._overdrawn &= self._nodes.keys()
        for owner, charge in owners.items():
            self._pay(owner, charge.seats, charge.terms)

    def charge(self, owner: Owner, pods: Iterable[Pod], terms: dict[str, Any] | None = None) -> None:
        """Makes these the owner's charged pods. With the terms of `Scheduler.adopt`, they are a running job."""
        seats = {
            pod.uid: (node, pod.requests)
            for pod in pods
            if (node := self._store.node_of(pod)) and not (pod.ended or pod.permanent)
        }
        old = self._charges.get(owner)
        if old is not None and (old.seats, old.terms) == (seats, terms) and not self.is_stopping(owner):
            return
        if old is not None:
            self._release(owner)
        if seats:
            self._pay(owner, seats, terms)

    def _release(self, owner: Owner) -> None:
        charge = self._charges.pop(owner)
        if charge.adopted:
            self._scheduler.finish((owner, RUNNING))
        for placement in charge.placements:
            self.cluster.release(placement)
        for node, _ in charge.seats.values():
            self._owners_on[node].discard(owner)
            if not self._owners_on[node]:
                del self._owners_on[node]
        self._debtors.discard(owner)

    def _member(self, requests: Requests, count: int) -> Gang | None:
        """What no node has cannot run out."""
        counted = {name: amount for name, amount in requests if name in self.cluster._catalog.resources}
        return Gang(count, show_amounts(counted)) if counted else None

    def _pay(self, owner: Owner, seats: Seats, terms: dict[str, Any] | None) -> None:
        charge = self._charges[owner] = _Charge(seats, terms)
        members: dict[Requests, list[str]] = defaultdict(list)
        for node, requests in seats.values():
            self._owners_on[node].add(owner)
            if node in self._nodes:
                members[requests].append(node)
        if terms is not None and 0 < len(members) <= ROLE_LIMIT:
            charge.adopted = self._adopt(owner, members, terms)
        for requests, nodes in () if charge.adopted else members.items():
            for node in nodes:
                try:
                    if member := self._member(requests, 1):
                        charge.placements.append(self.cluster.occupy(member, node))
                except ValueError:
                    charge.unpaid.add(node)
                    self._debtors.add(owner)

    def _adopt(self, owner: Owner, members: dict[Requests, list[str]], terms: dict[str, Any]) -> bool:
        roles, seats = {}, {}
        try:
            for index, (requests, nodes) in enumerate(members.items()):
                if role := self._member(requests, len(nodes)):
                    roles[str(index)], seats[str(index)] = role, nodes
            self._scheduler.adopt((owner, RUNNING), Gang.of(roles), seats, **terms)
        except ValueError:
            return False
        return True

    def settle(self) -> None:
        """Tries again what could not be charged, and cordons the nodes of what still cannot."""
        for owner in list(self._debtors):
            charge = self._charges[owner]
            self._release(owner)
            self._pay(owner, charge.seats, charge.terms)
        overdrawn = {node for owner in self._debtors for node in self._charges[owner].unpaid}
        if overdrawn != self._overdrawn:
            for node in overdrawn - self._overdrawn:
                log.warning("node %s has more pods than it has room for, and gets no more", node)
            self.cluster.uncordon(self._overdrawn - overdrawn)
            self.cluster.cordon(overdrawn)
            self._overdrawn = overdrawn
