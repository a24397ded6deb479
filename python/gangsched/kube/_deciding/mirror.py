"""Keeps a Cluster and a Scheduler's running jobs equal to what the Store says is there.

The API server lets a node be overcommitted, and a Cluster does not. A node with a pod that cannot be charged is
cordoned until it can.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched._core import RESOURCE_LIMIT, Placement
from gangsched._model.gang import ROLE_LIMIT, Gang
from gangsched._model.node import Node
from gangsched._model.quantities import LARGEST, show_amounts
from gangsched._scheduler.scheduler import Scheduler
from gangsched.kube._api import log
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.pods import Pod, Requests
from gangsched.kube._objects.store import Store

# A gang is up to five of the scheduler's jobs, each named (key, part).
RUNNING = "running"  # Its bound pods.
LEAVING = "leaving"  # Those of them that are terminating, and whose room it does not need again.
VACANT = "vacant"  # The room that is kept for the replacements of lost members. It gives way to real pods.
WAITING = "waiting"  # Its unbound pods.
REPAIR = "repair"  # Those of them that replace lost members, for the length of one pass.
Job = tuple[GangKey, str]
Payer = Job | str  # Other schedulers' pods are charged together, by the name of their node.
Seats = dict[str, tuple[str, Requests]]  # Each pod's node and requests, by uid.
_SPARE_INDICES = 1024


@dataclass
class _Charge:
    seats: Seats
    terms: dict[str, Any] | None
    adopted: bool = False
    placements: list[Placement] = field(default_factory=list)
    unpaid: set[str] = field(default_factory=set)  # The nodes that had no room for a pod.


def _total(pods: Iterable[Pod]) -> Counter[str]:
    total: Counter[str] = Counter()
    for requests, count in Counter(pod.requests for pod in pods).items():
        for name, amount in requests:
            total[name] = min(total[name] + amount * count, LARGEST)
    return total


def _gives_way(payer: Payer) -> bool:
    return not isinstance(payer, str) and payer[1] == VACANT


class Mirror:
    def __init__(self, store: Store, scheduler: Scheduler, levels: Levels) -> None:
        self._store, self._scheduler, self._levels = store, scheduler, levels
        self.cluster: Cluster = scheduler.cluster
        self._nodes: dict[str, Node] = {}
        self._charges: dict[Payer, _Charge] = {}
        self._payers_on: dict[str, set[Payer]] = defaultdict(set)
        self._debtors: set[Payer] = set()
        self._overdrawn: set[str] = set()

    def is_sound(self, node: str) -> bool:
        """Whether a pod that was placed on the node may still be bound to it."""
        return node in self._nodes and node not in self._overdrawn and node not in self._store.stale_nodes

    def is_stopping(self, job: Payer) -> bool:
        slot = self._scheduler._slots.get(job)
        return slot is not None and self._scheduler._status(slot) == "stopping"

    def is_worn(self) -> bool:
        """A cluster never reuses a node's index, so after much autoscaling a new one is smaller."""
        return self.cluster._catalog.size > 2 * len(self._nodes) + _SPARE_INDICES

    def unpaid(self, payer: Payer) -> set[str]:
        return self._charges[payer].unpaid if payer in self._charges else set()

    def selected(self, selector: str, *, ready: bool = False) -> list[str]:
        """The names of the nodes that it matches."""
        cluster, catalog = self.cluster, self.cluster._catalog
        among = cluster.health["ready"] if ready else cluster.nodes
        return cluster.names(cluster._set_of(catalog.pack(catalog.selected(selector))) & among)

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
        units -= _total(pod for pod in self._store.on_node(node.name).values() if pod.permanent)
        return Node(node.name, show_amounts(units), labels=self._levels.labels(node), taints=node.taints)

    def update_nodes(self, names: Iterable[str]) -> bool:
        """All that is on a changed node is taken off first, and charged again afterwards. Returns whether any was."""
        given = {name: self._store.nodes.get(name) for name in sorted(names)}
        counted = self._counted(filter(None, given.values()))
        wanted = {name: node and self._modelled(node, counted) for name, node in given.items()}
        changed = {name: node for name, node in wanted.items() if node != self._nodes.get(name)}
        if not changed:
            return False
        payers = {payer: self._charges[payer] for name in changed for payer in self._payers_on.get(name, ())}
        for payer in payers:
            self._release(payer)
        if removed := [name for name, node in changed.items() if node is None]:
            self.cluster.remove(removed)
        if updated := [node for name, node in changed.items() if node and name in self._nodes]:
            self.cluster.update(updated)
        if added := [node for name, node in changed.items() if node and name not in self._nodes]:
            self.cluster.add(added)
        self._nodes |= {node.name: node for node in (*updated, *added)}
        for name in removed:
            del self._nodes[name]
        self._overdrawn.difference_update(removed)
        self._pay_again(payers)
        return True

    def charge_node(self, name: str) -> None:
        """For other schedulers' pods on it."""
        total = _total(p for p in self._store.on_node(name).values() if p.gang is None and not p.permanent)
        self.charge(name, {name: (name, tuple(sorted(total.items())))} if total else {})

    def charge(self, payer: Payer, seats: Seats, terms: dict[str, Any] | None = None) -> None:
        """Makes these the payer's seats. With the terms of `Scheduler.adopt`, they are a running job."""
        self.charge_together({payer: (seats, terms)})

    def charge_together(self, charges: Mapping[Payer, tuple[Seats, dict[str, Any] | None]]) -> None:
        """For payers that pass seats between them."""
        for payer, charge in charges.items():
            if (old := self._charges.get(payer)) and (old.seats, old.terms) != charge:
                self._release(payer)
        for payer, (seats, terms) in charges.items():
            if seats and payer not in self._charges:
                self._pay(payer, seats, terms)

    def resume(self, job: Job) -> None:
        """Takes back the scheduler's decision to stop it. Any claim on its room lapses."""
        if self.is_stopping(job):
            charge = self._charges[job]
            self._release(job)
            self._pay(job, charge.seats, charge.terms)

    def _release(self, payer: Payer) -> None:
        charge = self._charges.pop(payer)
        if charge.adopted:
            self._scheduler.finish(payer)
        for placement in charge.placements:
            self.cluster.release(placement)
        for node, _ in charge.seats.values():
            self._payers_on[node].discard(payer)
            if not self._payers_on[node]:
                del self._payers_on[node]
        self._debtors.discard(payer)

    def _member(self, requests: Requests, count: int) -> Gang | None:
        """What no node has cannot run out."""
        counted = {name: amount for name, amount in requests if name in self.cluster._catalog.resources}
        return Gang(count, show_amounts(counted)) if counted else None

    def _pay(self, payer: Payer, seats: Seats, terms: dict[str, Any] | None) -> None:
        charge = self._charges[payer] = _Charge(seats, terms)
        members: dict[Requests, list[str]] = defaultdict(list)
        for node, requests in seats.values():
            self._payers_on[node].add(payer)
            if node in self._nodes:
                members[requests].append(node)
        if terms is not None and 0 < len(members) <= ROLE_LIMIT:
            charge.adopted = self._adopt(payer, members, terms)
        for requests, nodes in () if charge.adopted else members.items():
            for node in nodes:
                try:
                    if member := self._member(requests, 1):
                        charge.placements.append(self.cluster.occupy(member, node))
                except ValueError:
                    charge.unpaid.add(node)
        if charge.unpaid and not _gives_way(payer):
            self._debtors.add(payer)

    def _adopt(self, payer: Payer, members: dict[Requests, list[str]], terms: dict[str, Any]) -> bool:
        """It joins its team afterwards, since what runs may be over the team's limit."""
        roles, seats = {}, {}
        try:
            for index, (requests, nodes) in enumerate(members.items()):
                if role := self._member(requests, len(nodes)):
                    roles[str(index)], seats[str(index)] = role, nodes
            self._scheduler.adopt(
                payer, Gang.of(roles), seats, **{k: v for k, v in terms.items() if k != "team"}
            )
        except ValueError:
            return False
        if terms["team"] is not None:
            self._scheduler.update(payer, team=terms["team"])
        return True

    def _pay_again(self, released: dict[Payer, _Charge]) -> None:
        for payer in sorted(released, key=_gives_way):
            self._pay(payer, released[payer].seats, released[payer].terms)
            if not isinstance(payer, str) and self.unpaid(payer) != released[payer].unpaid:
                self._store.touch(payer[0])

    def settle(self) -> None:
        """Tries again what could not be charged, and cordons the nodes of what still cannot."""
        owed = {node for payer in self._debtors for node in self._charges[payer].unpaid}
        payers = [
            *self._debtors,
            *(payer for node in owed for payer in self._payers_on[node] if _gives_way(payer)),
        ]
        released = {payer: self._charges[payer] for payer in payers}
        for payer in released:
            self._release(payer)
        self._pay_again(released)
        overdrawn = {node for payer in self._debtors for node in self._charges[payer].unpaid}
        if overdrawn != self._overdrawn:
            for node in overdrawn - self._overdrawn:
                log.warning("node %s has more pods than it has room for, and gets no more", node)
            self.cluster.uncordon(self._overdrawn - overdrawn)
            self.cluster.cordon(overdrawn)
            self._overdrawn = overdrawn
