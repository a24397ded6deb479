"""The cluster, in sets and dicts. Nothing is cached: each answer is worked out from the nodes.

A placement is a list of members for each role, and a member is its node.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from tests.reference import policies
from tests.reference.devices import Gpus, Seat, seated, share_of
from tests.reference.roles import Hold, largest_matching, sizes_granted
from tests.reference.tree import Tree

CAUSES = ["selector", "taint", "capacity", "topology", "cordoned", "busy", "fits"]


@dataclass(frozen=True)
class Why:
    verdict: str
    fits: range  # What `fit` may be.
    causes: dict[str, int]


def holds_of(gang, placement):
    return [Hold(role.requests, members) for role, members in zip(gang.roles, placement, strict=True)]


class ModelCluster:
    def __init__(self, nodes=(), topology=()):
        self.nodes = {}
        self.tree = Tree(topology)
        self.next_index = 0
        self.resources = {}  # All that any node has ever had, in the order in which they came.
        self.cordoned, self.removed = set(), []
        self.held = {}  # any key -> the holds of one placement
        self.add(nodes)

    def add(self, nodes):
        indices = range(self.next_index, self.next_index + len(nodes))
        for index, node in zip(indices, nodes, strict=True):
            self.nodes[index] = node
            self.resources |= dict.fromkeys(node.resources)
            self.tree.add(index, node.labels)
        self.next_index = indices.stop
        return list(indices)

    def remove(self, indices):
        self.removed += [self.nodes[index] for index in indices]
        self.nodes = {index: node for index, node in self.nodes.items() if index not in indices}
        self.cordoned -= set(indices)

    def update(self, index, node):
        """Returns whether what runs there allows it."""
        old, holds = self.nodes[index], [hold for hold in self.holds() if index in hold.members]
        if holds and any(old.labels.get(key) != node.labels.get(key) for key in self.tree.keys):
            return False
        for resource in {*old.resources, *node.resources}:
            more = node.resources.get(resource, 0) - old.resources.get(resource, 0)
            if more and not all(hold.requests for hold in holds):
                return False
            if self.available(resource, holds)[index] + more < 0:
                return False
        if any(device >= node.resources.get("gpu", 0) for device in self.gpus(holds)[index].used):
            return False
        self.nodes[index] = node
        self.resources |= dict.fromkeys(node.resources)
        self.tree.relabel(index, node.labels)
        for hold in self.holds():
            hold.members[:] = self.tree.in_order(hold.members)
        return True

    def admits(self, taken, holds):
        """Whether the holds find room, one after another."""
        taken = list(taken)
        for hold in holds:
            room = self.room(hold, hold.members, taken)
            if any(count > room.get(node, 0) for node, count in Counter(hold.members).items()):
                return False
            taken.append(hold)
            if share_of(hold.requests) and not all(self.gpus(taken)[node].sound for node in hold.members):
                return False
        return True

    def has_topology(self, gang, placement):
        together = len(self.tree.split(set().union(*placement), self.tree.level(gang.within))) == 1
        return together and all(map(self.tree.obeys, gang.roles, placement))

    def occupy(self, key, gang, placement):
        """Returns whether there was room, which is all that counts."""
        if fits := self.admits(self.holds(), holds_of(gang, placement)):
            self.hold(key, gang, placement)
        return fits

    def hold(self, key, gang, placement):
        self.held[key] = holds_of(gang, self.with_devices(gang, placement))

    def with_devices(self, gang, placement):
        """Members that have a share but no device yet are given the usual one."""
        gpus, roles = self.gpus(self.holds()), []
        for role, members in zip(gang.roles, placement, strict=True):
            if share := share_of(role.requests):
                seats = [(node, gpus[node].seat(share, device)) for node, device in seated(members)]
                members = self.tree.in_order(Seat(*seat) for seat in sorted(seats))
            roles.append(members)
        return roles

    def release(self, key):
        del self.held[key]

    def placement(self, key):
        return [hold.members for hold in self.held[key]]

    def holds(self, gone=()):
        """What is held once the placements with the keys in `gone` have ended."""
        return [hold for key, holds in self.held.items() if key not in gone for hold in holds]

    def capacity(self, resource):
        """What shares are taken of. Nodes that have been removed still count."""
        return sum(node.resources.get(resource, 0) for node in [*self.nodes.values(), *self.removed])

    def busy(self):
        return {node for hold in self.holds() for node in hold.members}

    def free(self):
        return self.nodes.keys() - self.cordoned - self.busy()

    def gpus(self, holds):
        gpus = {index: Gpus(node.resources.get("gpu", 0)) for index, node in self.nodes.items()}
        for hold in holds:
            share, amount = share_of(hold.requests), dict(hold.requests).get("gpu", 0)
            for node, device in seated(hold.members):
                if share:
                    gpus[node].seat(share, device)
                else:
                    gpus[node].whole += amount if hold.requests else gpus[node].wholly_free
        return gpus

    def available(self, resource, holds):
        """Of GPUs, those that are wholly free."""
        if resource == "gpu" and any(share_of(hold.requests) for hold in holds):
            return {index: gpus.wholly_free for index, gpus in self.gpus(holds).items()}
        left = {index: node.resources.get(resource, 0) for index, node in self.nodes.items()}
        for hold in holds:
            for node in hold.members:
                left[node] -= dict(hold.requests).get(resource, 0) if hold.requests else left[node]
        return left

    def obstacle(self, gang, role, index):
        """What keeps a role off this node even when it is empty."""
        node = self.nodes[index]
        if not role.selects(node):
            return "selector"
        if not role.tolerates(node):
            return "taint"
        if role.requests and any(
            node.resources.get(resource, 0) < amount for resource, amount in role.requests
        ):
            return "capacity"
        levels = gang.within, role.within, role.spread, role.segment and role.segment[0]
        if any(levels) and not all(self.tree.has(index, level) for level in levels if level):
            return "topology"
        return "cordoned" if index in self.cordoned else None

    def usable(self, gang, roles=None):
        roles = roles or gang.roles
        return {index for role in roles for index in self.nodes if not self.obstacle(gang, role, index)}

    def room(self, role, nodes, holds):
        """The members that each of the nodes has room for, if any."""
        if not role.requests:
            return dict.fromkeys(sorted(set(nodes).difference(*(hold.members for hold in holds))), 1)
        share = share_of(role.requests)
        columns = [(self.available(name, holds), n) for name, n in role.requests if n is not share]
        if share:
            columns.append(({node: gpus.room(share) for node, gpus in self.gpus(holds).items()}, 1))
        room = {node: min(left[node] // amount for left, amount in columns) for node in sorted(nodes)}
        return {node: members for node, members in room.items() if members > 0}

    def in_each_domain(self, gang, holds, avoid=frozenset()):
        """For each domain that the gang might lie within, a function from a role and more holds to its room."""
        usable = [self.usable(gang, [role]) for role in gang.roles]
        nodes_of = {replace(role, size=0): nodes for role, nodes in zip(gang.roles, usable, strict=True)}

        def room_of(domain, role, more):
            return self.room(role, nodes_of[replace(role, size=0)].intersection(domain), [*holds, *more])

        domains = self.tree.split(set().union(*usable) - avoid, self.tree.level(gang.within))
        return [partial(room_of, domain) for domain in domains]

    def only_role(self, gang):
        role, finer = gang.roles[0], partial(max, key=self.tree.level)
        return replace(role, within=finer(gang.within, role.within), near=finer(gang.near, role.near))

    def grants(self, gang, holds, avoid=frozenset()):
        """The sizes that its roles may get: those of the domains that hold the most. Empty if it does not fit."""
        if len(gang.roles) == 1:
            role = self.only_role(gang)
            most = self.tree.most(role, self.room(role, self.usable(gang) - avoid, holds))
            return [[most]] if most >= role.least else []
        each = [
            sizes_granted(self.tree, gang.roles, room) for room in self.in_each_domain(gang, holds, avoid)
        ]
        each = list(filter(None, each))
        return [sizes for sizes in each if sum(sizes) == max(map(sum, each))]

    def can_ever_fit(self, gang):
        return bool(self.grants(gang, []))

    def allows(self, gang, placement, avoid=frozenset(), kept=None):
        """Whether the placement breaks no rule now. It must include the `kept` members, even on unready nodes."""
        holds = self.holds()
        for role, members, old in zip(gang.roles, placement, kept or [[]] * len(placement), strict=True):
            usable = self.usable(gang, [role]) - avoid
            gone = Counter(seated(old)) - Counter(seated(members))
            if gone or not usable >= set(Counter(members) - Counter(old)):
                return False
            if not (
                role.least <= len(members) <= role.size
                and self.admits(holds, [Hold(role.requests, members)])
                and self.tree.obeys(role, members)
                and members == self.tree.in_order(members)
            ):
                return False
            holds.append(Hold(role.requests, members))
        return len(self.tree.split(set().union(*placement), self.tree.level(gang.within))) == 1

    def plan(self, gang, policy="best_fit", proposal=None, avoid=frozenset()):
        """The placement that the gang gets, or None. Where the rules leave a choice, it is the checked proposal."""
        grants = self.grants(gang, self.holds(), avoid)
        if not grants:
            return None
        role = self.only_role(gang)
        room = self.room(role, self.usable(gang) - avoid, self.holds())
        if policies.is_exact(gang, policy):
            members = self.tree.in_order(policies.choose(self.tree, role, room, grants[0][0], policy))
            placement = self.with_devices(gang, [members])
            assert proposal != placement or seated(proposal[0]) == seated(placement[0]), "another device"
            return placement
        assert proposal is not None, f"refused, though there is room for {grants}"
        assert self.allows(gang, proposal, avoid)
        assert list(map(len, proposal)) in grants
        if len(gang.roles) == 1:
            policies.check(self.tree, role, room, proposal[0], policy)
        return proposal

    def place(self, key, gang, policy="best_fit", proposal=None):
        placement = self.plan(gang, policy, proposal)
        if placement is not None:
            self.hold(key, gang, placement)
        return placement

    def members_that_fit(self, gang, grants):
        """The least and the most that `fit` may be, which is inexact for some roles that do not fit."""
        if grants:
            return sum(grants[0]), sum(grants[0])
        if len(gang.roles) == 1:
            role = self.only_role(gang)
            most = self.tree.most(role, self.room(role, self.usable(gang), self.holds()))
            return most, most
        if not all(replace(role, near=None).plain for role in gang.roles):
            return 0, gang.size - 1
        most = max(
            (largest_matching(gang.roles, room) for room in self.in_each_domain(gang, self.holds())),
            default=0,
        )
        return most, most

    def explain(self, gang):
        rooms = [(role, self.room(role, self.nodes, self.holds())) for role in gang.roles]

        def cause(index):
            each = (
                self.obstacle(gang, role, index) or ("fits" if index in room else "busy")
                for role, room in rooms
            )
            return max(each, key=CAUSES.index)

        grants = self.grants(gang, self.holds())
        least, most = self.members_that_fit(gang, grants)
        verdict = "now" if grants else "later" if self.can_ever_fit(gang) else "never"
        return Why(verdict, range(least, most + 1), dict(Counter(map(cause, self.nodes))))
