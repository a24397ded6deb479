"""The scheduler's rules, written for reading."""

from dataclasses import dataclass
from math import inf

from tests.reference import policies
from tests.reference.cluster import holds_of
from tests.reference.specs import GangSpec, RolesSpec


@dataclass
class Job:
    gang: GangSpec | RolesSpec
    estimate: float
    start: float | None = None


class ModelScheduler:
    def __init__(self, cluster, backfill, policy="best_fit"):
        self.cluster = cluster
        self.backfill = backfill
        self.policy = policy
        self.jobs = {}  # in order of submission

    @property
    def pending(self):
        return [name for name, job in self.jobs.items() if job.start is None]

    @property
    def running(self):
        return {
            name: self.cluster.placement(name) for name, job in self.jobs.items() if job.start is not None
        }

    def submit(self, name, gang, estimate=None):
        self.jobs[name] = Job(gang, inf if estimate is None else estimate)

    def adopt(self, name, gang, placement, started, estimate=None):
        """Returns whether it could."""
        if not (self.cluster.has_topology(gang, placement) and self.cluster.occupy(name, gang, placement)):
            return False
        self.submit(name, gang, estimate)
        self.jobs[name].start = started
        return True

    def finish(self, name):
        if self.jobs.pop(name).start is not None:
            self.cluster.release(name)

    def step(self, now, proposals=None):
        """The (job, placement) that start now, in order.

        The rules say whether a job must start, but not always where. There the model takes the placement from
        `proposals`, a dict by job, once it has checked that they break no rule.
        """
        started, head, reserved = [], None, None
        for name in self.pending:
            job, proposal = self.jobs[name], (proposals or {}).get(name)
            if not self.cluster.grants(job.gang, self.cluster.holds()):
                if head is None and self.backfill != "greedy" and self.cluster.can_ever_fit(job.gang):
                    if self.backfill == "none":
                        break
                    head, reserved = job.gang, self.reservation(job.gang, now)
                continue
            if reserved == inf:
                placement = self.cluster.plan(job.gang, self.policy, proposal, self.fenced(head, job.gang))
            elif head is not None and now + job.estimate > reserved:
                placement = self.beside(head, reserved, job.gang, proposal)
            else:
                placement = self.cluster.plan(job.gang, self.policy, proposal)
            if placement is not None:
                job.start = now
                self.cluster.hold(name, job.gang, placement)
                started.append((name, placement))
        return started

    def grow(self, name, placement):
        gang, before = self.jobs[name].gang, self.cluster.placement(name)
        assert placement != before
        self.cluster.release(name)
        assert self.cluster.allows(gang, placement, kept=before)
        self.cluster.hold(name, gang, placement)

    def ends(self):
        return {name: self.jobs[name].start + self.jobs[name].estimate for name in self.running}

    def held_at(self, time):
        return self.cluster.holds(gone={name for name, end in self.ends().items() if end <= time})

    def reservation(self, gang, now):
        """The earliest start that the estimates allow. A job that has outrun its own is taken to end now."""
        times = sorted({max(now, end) for end in self.ends().values()} - {inf})
        return next((time for time in times if self.cluster.grants(gang, self.held_at(time))), inf)

    def fenced(self, head, gang):
        """The nodes that a gang must leave to a head whose start cannot be timed."""
        mine, theirs = ({name for role in each.roles for name, _ in role.requests} for each in (gang, head))
        apart = all(role.requests for role in head.roles + gang.roles) and mine.isdisjoint(theirs)
        return set() if apart else self.cluster.usable(head)

    def beside(self, head, reserved, gang, proposal):
        """A placement for a gang that outlasts the head's reservation, or None."""
        cluster, wanted, future = self.cluster, self.cluster.usable(head), self.held_at(reserved)

        def harmless(placement):
            return bool(cluster.grants(head, future + holds_of(gang, placement)))

        if policies.is_exact(gang, self.policy) and harmless(usual := cluster.plan(gang, self.policy)):
            return usual
        if proposal is not None:
            assert cluster.allows(gang, proposal)
            assert harmless(proposal), "it delays the head"
            return proposal
        assert not cluster.grants(gang, cluster.holds(), avoid=wanted), "it fits where the head cannot go"
        if head.plain and gang.plain:
            # All the nodes that the head could use are alike to it, so the fewest of them do least harm.
            room = sorted(cluster.usable(gang) - cluster.busy(), key=lambda index: index in wanted)
            assert not harmless([room[: gang.least]]), "it fits beside the head"
        return None
