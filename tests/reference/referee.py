"""Whether one decision is legal, whichever nodes a heuristic chose for it. A legal one is entered in the ledger."""

from collections import Counter
from math import inf

from tests.reference.ledger import Ledger, less, nodes_of
from tests.reference.scopes import covers
from tests.reference.teams import Teams


class Referee(Ledger):
    def __init__(self, cluster, quotas, limits, default_estimate, min_runtime):
        super().__init__(cluster, default_estimate)
        self.teams, self.seen, self.touched = Teams(self, quotas, limits), Counter(), set()
        self.min_runtime = min_runtime

    def apply(self, kind, reason, name, placement):
        job = self.jobs[name]
        assert job not in self.touched, "a job gets one decision in a pass"
        getattr(self, f"{kind}_for_{reason}")(job, placement)
        assert self.cluster.admits([], self.soon()), "claimed room went to another job"
        self.touched.add(job)
        self.seen[kind, reason] += 1

    def take(self, job, placement, kept=None):
        teams, surplus = self.teams, job.surplus
        before = {scope: teams.taken(scope, job, teams.usage) for scope in teams.limited(job)}
        self.cluster.held[job.name] = job.holds(surplus)
        assert self.cluster.allows(job.gang, placement, self.barred(job, end=job.ends), kept)
        self.move(job, placement, surplus)
        for scope, used in before.items():
            for name, most in teams.limit(scope).items():
                assert teams.taken(scope, job, teams.usage)[name] <= max(most, used[name]), (
                    "it passes a limit"
                )

    def is_young(self, job):
        return self.min_runtime and self.now < job.started + self.min_runtime

    def start_for_room(self, job, placement):
        assert not job.placement
        assert not job.held
        assert not job.ineligible
        assert job.claim or not self.teams.is_capped(job)
        job.started, job.claim = self.now, None
        self.take(job, placement)

    def start_for_preemption(self, job, placement):
        assert placement == job.claim
        self.start_for_room(job, placement)

    def resize_for_room(self, job, placement):
        assert not job.owes
        assert not job.lost
        assert placement != job.placement
        self.take(job, placement, kept=job.placement)

    def surely_extends(self, job, kept, wanted):
        """Whether there is a way to add so many members, and the team's limit has no say in which."""
        ways = self.extensions(job, kept, wanted, self.barred(job, end=job.ends))
        if not (allowance := self.teams.allowance(job, job.ends)):
            return any(ways)
        held = self.teams.charge(job, job.placement)
        allowance = {name: max(left, 0) + held[name] for name, left in allowance.items()}
        answers = {covers(allowance, self.teams.charge(job, way)) for way in ways}
        return answers == {True}

    def could_grow(self, job):
        for index, (role, members) in enumerate(zip(job.gang.roles, job.placement, strict=True)):
            wanted = [self.cluster.tree.segment(role)[1] * (i == index) for i in range(len(job.placement))]
            if len(members) < role.size and self.surely_extends(job, job.placement, wanted):
                return True
        return False

    # A job that has lost members is repaired if it can be, or else shrunk if it can be, or else stopped.

    def can_repair(self, job):
        return self.surely_extends(job, job.survivors, map(len, less(job.placement, job.survivors)))

    def sizes_left(self, job):
        """By role, the survivors that make up whole segments."""
        tree = self.cluster.tree
        return [
            sum(len(domain) // size * size for domain in tree.split(members, level))
            for members, (level, size) in zip(job.survivors, map(tree.segment, job.gang.roles), strict=True)
        ]

    def repair_for_failure(self, job, placement):
        assert job.lost
        assert not job.stopping
        assert list(map(len, placement)) == list(map(len, job.placement))
        self.take(job, placement, kept=job.survivors)
        job.lost = set()

    def resize_for_failure(self, job, placement):
        assert job.lost
        assert not self.can_repair(job), "it could have been repaired"
        assert list(map(len, placement)) == self.sizes_left(job)
        assert not nodes_of(placement) & job.lost
        self.shrink(job, placement)
        job.lost = set()

    def stop_for_failure(self, job, placement):
        assert job.lost
        assert not self.can_repair(job), "it could have been repaired"
        assert any(left < least for left, least in zip(self.sizes_left(job), job.least, strict=True))
        self.stop(job, placement)

    def stop_for_preemption(self, job, placement):
        assert job.preemptible
        assert not self.is_young(job)
        self.stop(job, placement)

    def resize_for_preemption(self, job, placement):
        assert job.preemptible
        assert not self.is_young(job)
        self.shrink(job, placement)

    def stop(self, job, placement):
        assert not job.owes
        assert placement == job.placement
        job.stopping = True

    def shrink(self, job, placement):
        assert not job.owes
        assert not any(less(placement, job.placement))
        assert placement != job.placement
        for role, members in zip(job.gang.roles, placement, strict=True):
            assert len(members) >= role.least
            assert self.cluster.tree.obeys(role, members)
        self.move(job, placement, less(job.placement, placement))

    def claim_stands(self, job, claim):
        """Beside the claims that the ledger has."""
        barred, roles = self.barred(job), job.gang.roles
        return (
            all(
                set(m) <= self.cluster.usable(job.gang, [r]) - barred
                for r, m in zip(roles, claim, strict=True)
            )
            and self.cluster.admits(self.soon(), job.holds(claim))
            and covers(self.teams.allowance_soon(job, -inf), self.teams.charge(job, claim))
        )
