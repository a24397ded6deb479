"""What a host knows of its jobs under contention, and what follows from that."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, product
from math import inf

from tests.reference.cluster import holds_of
from tests.reference.specs import GangSpec, RolesSpec


@dataclass(eq=False)
class Job:
    name: int
    gang: GangSpec | RolesSpec
    estimate: float
    priority: int
    team: str | None
    preemptible: bool
    placement: list | None = None
    surplus: list | None = None
    claim: list | None = None
    stopping: bool = False
    ends: float = inf
    lost: set = field(default_factory=set)

    @property
    def owes(self):
        """Whether the host has yet to confirm something."""
        return self.stopping or self.surplus is not None

    @property
    def survivors(self):
        return [[node for node in members if node not in self.lost] for members in self.placement]

    def holds(self, *placements):
        return [hold for placement in placements if placement for hold in holds_of(self.gang, placement)]


def less(placement, other):
    return [list((Counter(a) - Counter(b)).elements()) for a, b in zip(placement, other, strict=True)]


def nodes_of(placement):
    return set().union(*placement)


class Ledger:
    """Quotas are (guaranteed, limit) by team, each a dict by resource."""

    def __init__(self, cluster, quotas):
        self.cluster, self.quotas = cluster, quotas
        self.jobs = {}  # in order of submission

    def having(self, attribute):
        return [job for job in self.jobs.values() if getattr(job, attribute)]

    def move(self, job, placement, surplus):
        job.placement, job.surplus = placement, surplus
        self.cluster.held.pop(job.name, None)
        if placement:
            self.cluster.held[job.name] = job.holds(placement, surplus)

    def confirm(self, job):
        if job.stopping:
            job.lost = set()
        self.move(job, None if job.stopping else job.placement, None)
        job.stopping = False

    def finish(self, job):
        self.move(self.jobs.pop(job.name), None, None)

    def fail(self, nodes):
        for job in self.having("placement"):
            if not job.stopping:
                job.lost |= nodes & nodes_of(job.placement)

    def guarantee(self, team):
        return self.quotas.get(team, ({}, {}))[0]

    def limit(self, team):
        return self.quotas.get(team, ({}, {}))[1]

    def charge(self, holds):
        total = Counter()
        for hold in holds:
            for node in hold.members:
                total.update(dict(hold.requests) or self.cluster.nodes[node].resources)
        return total

    def usage(self, team):
        jobs = (job for job in self.jobs.values() if job.team == team)
        return self.charge(hold for job in jobs for hold in job.holds(job.placement, job.surplus))

    def stays_within(self, bounds, team, more=()):
        total = self.usage(team) + self.charge(more)
        return all(total[resource] <= bound for resource, bound in bounds.items())

    def claims(self, but=None):
        return [hold for job in self.having("claim") if job is not but for hold in job.holds(job.claim)]

    def staying(self):
        """What is held once the host has confirmed everything."""
        return [hold for job in self.jobs.values() if not job.stopping for hold in job.holds(job.placement)]

    def fits(self, job, holds):
        return bool(self.cluster.grants(job.gang, holds))

    def earliest_start(self, job, now, without=()):
        running = [other for other in self.having("placement") if other not in without]
        for time in sorted({now, *(max(now, other.ends) for other in running)} - {inf}):
            gone = {other.name for other in self.jobs.values() if other in without or other.ends <= time}
            if self.fits(job, self.cluster.holds(gone)):
                return time
        return inf

    def extensions(self, job, kept, wanted):
        """Every placement with the kept members and so many more of each role, in room that nobody has or claims."""
        cluster, gang = self.cluster, job.gang
        taken = cluster.holds() + self.claims()
        rooms = [cluster.room(role, cluster.usable(gang, [role]), taken) for role in gang.roles]
        ways = [
            [
                more
                for more in combinations_with_replacement(room, count)
                if all(more.count(node) <= room[node] for node in more)
                and cluster.tree.obeys(role, [*old, *more])
            ]
            for role, room, old, count in zip(gang.roles, rooms, kept, wanted, strict=True)
        ]
        for added in product(*ways):
            placement = [[*old, *more] for old, more in zip(kept, added, strict=True)]
            together = len(cluster.tree.split(nodes_of(placement), cluster.tree.level(gang.within))) == 1
            if together and self.cluster.admits(taken, job.holds(added)):
                yield placement

    def could_start_alone(self, job):
        """On an empty cluster. Under a limit on mixed hardware, only a gang without constraints is sure to."""
        limit, roles = self.limit(job.team), job.gang.roles
        if not limit:
            return self.cluster.can_ever_fit(job.gang)
        nothing, least = [[] for _ in roles], [role.least for role in roles]
        if len(roles) > 1 or not self.cluster.only_role(job.gang).anywhere:
            return self.surely_extends(job, nothing, least)
        return any(
            self.stays_within(limit, job.team, job.holds(way)) for way in self.extensions(job, nothing, least)
        )

    def surely_extends(self, job, kept, wanted):
        """Whether there is a way, and the team's limit has no say in which."""
        limit, ways = self.limit(job.team), self.extensions(job, kept, wanted)
        if not limit:
            return any(ways)
        if any(other.team == job.team for other in self.having("claim")):
            return False
        others = self.usage(job.team) - self.charge(job.holds(job.placement))
        totals = [others + self.charge(job.holds(way)) for way in ways]
        return bool(totals) and all(total[name] <= bound for total in totals for name, bound in limit.items())
