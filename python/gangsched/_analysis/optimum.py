"""The best that any policy could do with one gang, from an integer program that shares no search with the core."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gangsched import _checks
from gangsched._analysis.integer_program import Integers, Program
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.compiler import suitability
from gangsched._cluster.marks import IDLE, READY, SHARED
from gangsched._model.gang import Gang

# The solver sees a node's resource in at most this many steps, each far larger than its tolerances.
_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best possible placement of one gang on a cluster as it stands. `optimum` returns one.

    Attributes:
        fits: Whether the gang fits now, or None if the solver stopped before it could tell.
        size: The most members that fit, over all roles. It is 0 if no placement was found.
        domains: The fewest domains of the level that hold `size` members. It is None without a level or a
            placement.
        proven: False if the solver stopped early, as at the time limit. The other fields are then only the
            best that it found.
        members: The node of each member in one such placement, role by role.
        roles: The part of `members` that belongs to each role.

    Examples:
        >>> best = gs.optimum(gs.Cluster.uniform(4), gs.Gang(6, min_size=2))
        >>> best.fits, best.size, best.proven, best.members.tolist()
        (True, 4, True, [0, 1, 2, 3])
    """

    fits: bool | None
    size: int
    domains: int | None
    proven: bool
    members: Integers = field(repr=False)
    roles: dict[str, Integers] = field(repr=False)


@dataclass
class _Role:
    gang: Gang
    nodes: Integers  # Those with room for a member, rising.
    each: Integers  # The members that each could hold.
    counts: Integers  # The variable for the members that each does hold.


class _Model:
    def __init__(self, cluster: Cluster, gang: Gang) -> None:
        with cluster._reading():
            self.catalog = catalog = cluster._catalog
            self.available = cluster._available.copy()
            ready = cluster._marks[READY]
            idle, shared = (catalog.unpack(ready & cluster._occupancy[kind]) for kind in (IDLE, SHARED))
        self.program = Program()
        self.roles = []
        for role in gang._parts():
            catalog.level(role.near)  # Only to refuse a name that is no level.
            room = (idle | shared) & catalog.holds(role._needs, self.available) if role._needs else idle
            nodes = np.flatnonzero(np.logical_and.reduce([room, *suitability(catalog, gang, role).values()]))
            each = np.full(len(nodes), role.size if role._needs and not role.spread else 1)
            for name, amount in role._needs if len(nodes) else ():
                each = np.minimum(each, self.available[catalog.column(name), nodes] // amount)
            self.roles.append(_Role(role, nodes, each, self.program.variables(each)))
        catalog.level(gang.near)
        self.counts = np.concatenate([role.counts for role in self.roles])
        self.sharers = [role for role in self.roles if role.gang._needs]

    def constrain(self, gang: Gang) -> None:
        for role in self.roles:
            self._shape(role)
        if gang.roles and gang.within:
            self.program.add(self.program.rows(1, high=1), self.domains_used(self.roles, gang.within))
        self._keep_whole_nodes_apart()
        for name, askers in self._contested():
            self._share(name, askers)

    def _domains(self, nodes: Integers, level: str) -> tuple[int, Integers]:
        names, of_node = np.unique(
            self.catalog.domains(self.catalog.level(level), nodes), return_inverse=True
        )
        return len(names), of_node

    def domains_used(self, roles: list[_Role], level: str) -> Integers:
        """A variable for each domain, which must be 1 if any of the roles has a member there."""
        program = self.program
        count, of_node = self._domains(np.concatenate([role.nodes for role in roles]), level)
        used = program.variables(np.ones(count))
        ends = np.cumsum([len(role.nodes) for role in roles])
        for role, domains in zip(roles, np.split(of_node, ends[:-1]), strict=True):
            rows = program.rows(count, high=0)
            program.add(rows[domains], role.counts)
            program.add(rows, used, -np.minimum(np.bincount(domains, role.each, count), role.gang.size))
        return used

    def _shape(self, role: _Role) -> None:
        program, gang = self.program, role.gang
        program.add(program.rows(1, gang.min_size, gang.size), role.counts)
        if gang.within:
            program.add(program.rows(1, high=1), self.domains_used([role], gang.within))
        if gang.spread:
            count, domains = self._domains(role.nodes, gang.spread)
            program.add(program.rows(count, high=1)[domains], role.counts)
        if gang.segment:
            level, members = gang.segment
            count, domains = self._domains(role.nodes, level)
            rows = program.rows(count, 0, 0)
            program.add(rows[domains], role.counts)
            program.add(rows, program.variables(np.bincount(domains, role.each, count) // members), -members)

    def _keep_whole_nodes_apart(self) -> None:
        program = self.program
        whole = [role for role in self.roles if not role.gang._needs]
        if not whole or len(self.roles) == 1:
            return
        nodes = np.unique(np.concatenate([role.nodes for role in whole]))
        held, rows = program.variables(np.ones(len(nodes))), program.rows(len(nodes), 0, 0)
        program.add(rows, held, -1)
        for role in whole:
            program.add(rows[np.searchsorted(nodes, role.nodes)], role.counts)
        for role in self.sharers:
            _, theirs, mine = np.intersect1d(nodes, role.nodes, return_indices=True)
            rows = program.rows(len(mine), high=role.each[mine])
            program.add(rows, role.counts[mine])
            program.add(rows, held[theirs], role.each[mine])

    def _contested(self) -> Iterator[tuple[str, list[tuple[_Role, int]]]]:
        for name in self.catalog.resources:
            askers = [(role, n) for role in self.sharers for asked, n in role.gang._needs if asked == name]
            if len(askers) > 1:
                yield name, askers

    def _share(self, name: str, askers: list[tuple[_Role, int]]) -> None:
        """Rounding both sides down loses no placement. `_cut_overfull` deals with those that it lets in."""
        nodes = np.unique(np.concatenate([role.nodes for role, _ in askers]))
        unit = math.gcd(*(amount for _, amount in askers))
        room = self.available[self.catalog.column(name), nodes] // unit
        step = room // _STEPS + 1
        rows = self.program.rows(len(nodes), high=room // step)
        for role, amount in askers:
            at = np.searchsorted(nodes, role.nodes)
            self.program.add(rows[at], role.counts, amount // unit // step[at])

    def _cut_overfull(self, values: Integers) -> bool:
        """Finds a node that holds too much, in exact arithmetic, and forbids that mix wherever it is too much."""
        for name, askers in self._contested():
            room = self.available[self.catalog.column(name)]
            mixes: dict[int, list[tuple[_Role, int, int]]] = {}
            for role, amount in askers:
                for at in np.flatnonzero(values[role.counts]):
                    mixes.setdefault(int(role.nodes[at]), []).append(
                        (role, int(values[role.counts[at]]), amount)
                    )
            for node, mix in mixes.items():
                total = sum(members * amount for _, members, amount in mix)
                if total > int(room[node]):
                    self._forbid(mix, np.flatnonzero(room <= min(total - 1, 2**63 - 1)))
                    return True
        return False

    def _forbid(self, mix: list[tuple[_Role, int, int]], nodes: Integers) -> None:
        program = self.program
        for role, _, _ in mix:
            nodes = np.intersect1d(nodes, role.nodes)
        some_role_has_fewer = program.rows(len(nodes), low=1)
        for role, members, _ in mix:
            at = np.searchsorted(role.nodes, nodes)
            fewer, rows = program.variables(np.ones(len(at))), program.rows(len(at), high=role.each[at])
            program.add(some_role_has_fewer, fewer)
            program.add(rows, role.counts[at])
            program.add(rows, fewer, role.each[at] - members + 1)

    def minimize(self, variables: Integers, sign: int, deadline: float) -> tuple[Integers | None, bool]:
        while True:
            values, proven = self.program.minimize(variables, sign, deadline - time.monotonic())
            if values is None or not self._cut_overfull(values):
                return values, proven

    def witness(self, values: Integers) -> list[Integers]:
        placed = [np.repeat(role.nodes, values[role.counts]) for role in self.roles]
        return [nodes[np.lexsort(self.catalog.path_keys(nodes))] for nodes in placed]


def optimum(cluster: Cluster, gang: Gang, *, level: str | None = None, time_limit: float = 60) -> Optimum:
    """Finds the best that any policy could do with one gang, as a yardstick. It changes nothing.

    It solves an integer program with `scipy.optimize.milp`, first for the most members and then for the
    fewest domains. Each answer is checked in exact arithmetic. On rare inputs, scipy's solver prints a line to
    standard output.

    `near` is only a preference, so it is ignored. `Cluster.place` grows elastic roles in the order given, so
    it may place fewer members than this finds.

    Args:
        cluster: The cluster, with whatever is placed on it.
        gang: A gang of any shape, but without a `Share`.
        level: The level at which to use the fewest domains. Without it, only the members are counted.
        time_limit: Roughly how many seconds the solver may take. Several roles on thousands of nodes can
            need more than the default, and `proven` is then False.

    Returns:
        An `Optimum`.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The cluster lacks `level` or a level that the gang names, or the time limit is negative.

    Examples:
        >>> cluster = gs.Cluster.uniform(12, topology={"rack": 4})
        >>> cluster.cordon([0, 4, 8])
        >>> gs.optimum(cluster, gs.Gang(4), level="rack").domains
        2
    """
    if not isinstance(cluster, Cluster):
        raise TypeError(f"cluster must be a Cluster, not {cluster!r}")
    if not isinstance(gang, Gang):
        raise TypeError(f"gang must be a Gang, not {gang!r}")
    if gang._has_share:
        raise ValueError(f"optimum does not count devices, so it takes no gang with a Share: {gang!r}")
    seconds = math.inf if time_limit == math.inf else _checks.number("time_limit", time_limit)
    model = _Model(cluster, gang)
    depth = model.catalog.level(None if level is None else _checks.text("level", level))
    values, proven = None, True
    if all(role.each.sum() >= role.gang.min_size for role in model.roles):
        import scipy.optimize  # noqa: F401  Loading it is no part of the solver's time.

        deadline = time.monotonic() + seconds
        model.constrain(gang)
        values, proven = model.minimize(model.counts, -1, deadline)
    if values is None:
        return Optimum(False if proven else None, 0, None, proven, np.zeros(0, np.int64), {})
    size = int(values[model.counts].sum())
    found = [model.witness(values)]
    if level is not None:
        model.program.add(model.program.rows(1, size, size), model.counts)
        closer, settled = model.minimize(model.domains_used(model.roles, level), 1, deadline)
        proven = proven and settled and closer is not None
        found += [] if closer is None else [model.witness(closer)]
    domains = [len(np.unique(model.catalog.domains(depth, np.concatenate(each)))) for each in found]
    best = found[int(np.argmin(domains))]
    roles = dict(zip(gang.roles, best, strict=False))
    return Optimum(True, size, min(domains) if depth else None, proven, np.concatenate(best), roles)
