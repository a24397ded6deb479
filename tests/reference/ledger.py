"""What a host has told its scheduler, and what follows from that. The rules begin in scheduler.py."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations_with_replacement, count, product
from math import inf, nextafter

from tests.reference.cluster import holds_of
from tests.reference.devices import Seat, seated, share_of, unseated
from tests.reference.roles import Hold
from tests.reference.specs import GangSpec, RolesSpec


@dataclass(eq=False)
class Job:
    name: object
    gang: GangSpec | RolesSpec = field(repr=False)
    serial: int
    estimate: float
    priority: int = 0
    team: str | None = None
    preemptible: bool = True
    preempts: bool = True
    held: bool = False
    submitted: float = inf  # Until the next pass, unless the host gave a time.
    user: str | None = None
    qos: str | None = None
    awaited: set = field(default_factory=set)
    dependent: bool = False  # From its submit until the pass that makes it eligible.
    eligible: float = -inf
    ineligible: bool = False
    started: float | None = None
    checkpointed: float = -inf
    placement: list | None = None
    surplus: list | None = None  # The members that it has been told to give up.
    claim: list | None = None
    stopping: bool = False
    lost: set = field(default_factory=set)

    @property
    def age(self):
        return self.submitted, self.serial

    @property
    def rank(self):
        """By priority and then by age, with the first job lowest."""
        return -self.priority, self.age

    @property
    def ends(self):
        return self.started + self.estimate

    @property
    def owes(self):
        """Whether the host has yet to confirm something."""
        return self.stopping or self.surplus is not None

    @property
    def least(self):
        return [role.least for role in self.gang.roles]

    @property
    def elastic(self):
        return sum(self.least) < self.gang.size

    @property
    def survivors(self):
        return [[node for node in members if node not in self.lost] for members in self.placement]

    def holds(self, *placements):
        return [hold for placement in placements if placement for hold in holds_of(self.gang, placement)]


@dataclass(frozen=True)
class Window:
    """An advance reservation."""

    nodes: set
    start: float
    end: float
    teams: tuple = ()

    def bars(self, job, start, end):
        return job.team not in self.teams and start < self.end and after(start, end) > self.start


def after(start, end):
    """Even a job that takes no time needs its room at the instant when it starts."""
    return max(end, nextafter(start, inf))


def less(placement, other):
    pairs = zip(placement, other, strict=True)
    return [unseated((Counter(seated(a)) - Counter(seated(b))).elements()) for a, b in pairs]


def nodes_of(placement):
    return set().union(*placement)


def nodes_in(holds):
    return {node for hold in holds for node in hold.members}


def taken_on(node, holds):
    """The amounts, in which a device that has shares counts as one GPU; and the shares by device."""
    taken, used = Counter(), Counter()
    for hold in holds:
        share, devices = share_of(hold.requests), [d for at, d in seated(hold.members) if at == node]
        taken.update({name: n * len(devices) for name, n in hold.requests if n is not share})
        for device in devices if share else ():
            used[device] += share
    return taken + Counter(gpu=len(used)), used


def greater_of(*sides):
    """Holds that take, on each node, as much as the one of two sides that takes more.

    A device that has shares on only one side counts as full, unless the other side has a GPU to spare for it.
    """
    holds = [Hold((), sorted(nodes_in(hold for side in sides for hold in side if not hold.requests)))]
    for node in nodes_in(hold for side in sides for hold in side) - nodes_in(holds):
        (taken, used), (other, theirs) = (taken_on(node, side) for side in sides)
        most, spare = taken | other, other["gpu"] - taken["gpu"]
        for device, share in sorted((used | theirs).items()):
            lacks = (device in theirs) - (device in used)
            full = lacks and spare * lacks <= 0
            holds.append(Hold((("gpu", Fraction(1) if full else share),), [Seat(node, device)]))
            spare, most["gpu"] = spare - lacks * (not full), most["gpu"] - 1
        holds.append(Hold(tuple(most.items()), [node]))
    return holds


class Ledger:
    def __init__(self, cluster, default_estimate):
        self.cluster, self.default_estimate = cluster, inf if default_estimate is None else default_estimate
        self.jobs = {}  # In order of submission.
        self.windows = {}
        self.now, self.serials, self.newest_finished = -inf, count(), -1

    # The host's calls.

    def submit(self, name, gang, estimate=None, after=(), eligible=None, **terms):
        job = self.jobs[name] = Job(
            name, gang, next(self.serials), inf, awaited=set(after), dependent=bool(after)
        )
        job.eligible = -inf if eligible is None else eligible
        job.ineligible = job.dependent or job.eligible > self.now
        self.update(name, estimate=estimate, **terms)

    def update(self, name, **changes):
        job = self.jobs[name]
        vars(job).update(changes)
        if job.estimate in (None, inf):
            job.estimate = self.default_estimate
        if job.held:
            job.claim = None

    def adopt(self, name, gang, placement, started, **terms):
        self.submit(name, gang, started=started, **{"submitted": started} | terms)
        self.move(self.jobs[name], self.cluster.with_devices(gang, placement), None)

    def stopped(self, name):
        job = self.jobs[name]
        if job.stopping:
            job.placement, job.started, job.stopping, job.lost = None, None, False, set()
        self.move(job, job.placement, None)

    def finish(self, name):
        job = self.jobs.pop(name)
        for other in self.jobs.values():
            other.awaited.discard(name)
        if job.placement:
            self.newest_finished = max(self.newest_finished, job.serial)
        self.move(job, None, None)

    def fail(self, nodes):
        for job in self.having("placement"):
            if not job.stopping:
                job.lost |= nodes & nodes_of(job.placement)

    def move(self, job, placement, surplus):
        job.placement, job.surplus = placement, surplus
        self.cluster.held.pop(job.name, None)
        if placement:
            self.cluster.held[job.name] = job.holds(placement, surplus)

    # What follows.

    def having(self, attribute):
        return [job for job in self.jobs.values() if getattr(job, attribute)]

    @property
    def running(self):
        return {job.name: job.placement for job in self.having("placement")}

    def admit_eligible(self):
        for job in self.having("ineligible"):
            if not job.awaited and job.eligible <= self.now:
                job.eligible = self.now if job.dependent else job.eligible
                job.ineligible = job.dependent = False

    def is_overdue(self, job):
        """Whether a job that was submitted after it has run and finished."""
        return job.serial < self.newest_finished

    def soon(self, without=()):
        """What is held or claimed once the host has confirmed everything, and these jobs have gone too."""
        staying = [job for job in self.jobs.values() if not job.stopping and job not in without]
        return self.cluster.holds(self.jobs) + [
            h for job in staying for h in job.holds(job.placement, job.claim)
        ]

    def taken(self):
        """What a job cannot have now."""
        return greater_of(self.cluster.holds(), self.soon()) if self.having("claim") else self.cluster.holds()

    def barred(self, job, start=None, end=None, *, for_good=False):
        """The nodes that advance reservations keep it from. By default it would start now."""
        start = self.now if start is None else start
        end = start + job.estimate if end is None else end
        windows = [each for each in self.windows.values() if each.end == inf or not for_good]
        return {node for each in windows if each.bars(job, start, end) for node in each.nodes}

    def fits(self, job, holds, avoid=frozenset()):
        return bool(self.cluster.grants(job.gang, holds, avoid))

    def could_ever_start(self, job):
        return self.fits(job, [], self.barred(job, for_good=True))

    def extensions(self, job, kept, wanted, avoid):
        """Every placement with the kept members and so many more of each role, in room that nobody has or claims."""
        cluster, gang, taken = self.cluster, job.gang, self.taken()
        rooms = [cluster.room(role, cluster.usable(gang, [role]) - avoid, taken) for role in gang.roles]
        ways = [
            [
                more
                for more in combinations_with_replacement(room, members)
                if all(more.count(node) <= room[node] for node in more)
                and cluster.tree.obeys(role, [*old, *more])
            ]
            for role, room, old, members in zip(gang.roles, rooms, kept, wanted, strict=True)
        ]
        for added in product(*ways):
            placement = [[*old, *more] for old, more in zip(kept, added, strict=True)]
            together = len(cluster.tree.split(nodes_of(placement), cluster.tree.level(gang.within))) == 1
            if together and cluster.admits(taken, job.holds(added)):
                yield placement
