"""Judges a pass under contention, where no simple rule settles the nodes.

Each decision must be legal and needed, and a pass that decides nothing must have had nothing to do.
"""

from collections import Counter
from math import inf

from tests.reference.ledger import Ledger, less, nodes_of


class Referee(Ledger):
    def __init__(self, cluster, quotas, backfill, preemption):
        super().__init__(cluster, quotas)
        self.backfill, self.preemption = backfill, preemption
        self.seen = Counter()

    def judge(self, now, decisions, claims, queue, unready, spares):
        """`decisions` are (kind, reason, job, placement), and `claims` by job are those open afterwards.

        `queue` is in the order that the pass saw. `spares` are those from before it and those from after.
        """
        self.now, self.evicted, self.started = now, {}, []
        self.cluster.cordoned = unready | spares[0]
        old = {job: job.claim for job in self.having("claim")}
        self.drop_claims(decisions, claims)
        assert len({job for _, _, job, _ in decisions}) == len(decisions), "one decision for a job in a pass"
        for kind, reason, job, placement in decisions:
            self.seen[kind, reason] += 1
            self.cluster.cordoned = unready | (
                set() if reason == "failure" else spares[0] - self.cluster.busy()
            )
            getattr(self, f"{kind}_for_{reason}")(job, placement)
        self.cluster.cordoned = unready | spares[1]
        for job in self.jobs.values():
            job.claim = claims.get(job)
        self.check_claims(old)
        assert all(job.surplus for job in self.having("lost") if not job.stopping), "a failure was ignored"
        waiting = [job for job in queue if not job.placement]
        self.check_backfill(queue, waiting)
        if not decisions and old == claims:
            self.check_nothing_to_do(waiting)

    def drop_claims(self, decisions, claims):
        """A claim stands for as long as its nodes are ready, and is met as soon as its room is free."""
        started = {job for kind, _, job, _ in decisions if kind == "start"}
        for job in self.having("claim"):
            if not nodes_of(job.claim) <= self.cluster.usable(job.gang):
                assert claims.get(job) != job.claim
                job.claim = None
        for job in self.having("claim"):
            assert job in started or claims.get(job) == job.claim, "a claim was dropped"
            free = self.cluster.admits(self.cluster.holds() + self.claims(but=job), job.holds(job.claim))
            assert job in started or not free, "freed room was not taken up"

    def take(self, job, placement, kept=None):
        surplus = job.surplus
        self.cluster.held[job.name] = job.holds(surplus)
        assert self.cluster.allows(job.gang, placement, kept=kept)
        self.move(job, placement, surplus)
        assert self.stays_within(self.limit(job.team), job.team), "a team is over its limit"

    def start_for_room(self, job, placement):
        assert not job.placement
        self.take(job, placement)
        self.started += [] if job.claim or self.guarantee(job.team) else [job]
        job.ends, job.claim = self.now + job.estimate, None

    def start_for_preemption(self, job, placement):
        assert placement == job.claim
        self.start_for_room(job, placement)

    def resize_for_room(self, job, placement):
        assert not job.owes
        assert not job.lost
        assert placement != job.placement
        self.take(job, placement, kept=job.placement)

    def repair_for_failure(self, job, placement):
        assert job.lost
        assert not job.stopping
        assert list(map(len, placement)) == list(map(len, job.placement))
        self.take(job, placement, kept=job.survivors)
        job.lost = set()

    def can_repair(self, job):
        return self.surely_extends(job, job.survivors, map(len, less(job.placement, job.survivors)))

    def sizes_left(self, job):
        """By role, the survivors that make up whole segments."""
        tree = self.cluster.tree
        return [
            sum(len(domain) // size * size for domain in tree.split(members, level))
            for members, (level, size) in zip(job.survivors, map(tree.segment, job.gang.roles), strict=True)
        ]

    def stop_for_failure(self, job, placement):
        assert job.lost
        assert not job.owes
        assert placement == job.placement
        assert not self.can_repair(job), "it could have been repaired"
        assert any(left < role.least for left, role in zip(self.sizes_left(job), job.gang.roles, strict=True))
        job.stopping = True

    def resize_for_failure(self, job, placement):
        assert job.lost
        assert not self.can_repair(job), "it could have been repaired"
        assert list(map(len, placement)) == self.sizes_left(job)
        assert not nodes_of(placement) & job.lost
        self.shrink(job, placement)
        job.lost = set()

    def shrink(self, job, placement):
        assert not job.owes
        assert not any(less(placement, job.placement))
        assert placement != job.placement
        for role, members in zip(job.gang.roles, placement, strict=True):
            assert len(members) >= role.least
            assert self.cluster.tree.obeys(role, members)
        self.move(job, placement, less(job.placement, placement))

    def stop_for_preemption(self, job, placement):
        assert not job.owes
        assert placement == job.placement
        job.stopping, self.evicted[job] = True, placement

    def resize_for_preemption(self, job, placement):
        self.shrink(job, placement)
        self.evicted[job] = job.surplus

    def may_evict(self, job, victim):
        if job.team == victim.team:
            return job.priority > victim.priority
        guarantee = self.guarantee(victim.team)
        charge = self.charge(victim.holds(victim.placement))
        if any(charge[name] for name in guarantee) and self.stays_within(guarantee, victim.team):
            return False
        return job.priority > victim.priority or bool(self.guarantee(job.team))

    def check_claims(self, old):
        assert self.cluster.admits(self.staying(), self.claims()), "claimed room went to another job"
        new = [job for job in self.having("claim") if job.claim != old.get(job)]
        assert self.preemption or not new
        assert self.evicted or not new, "a claim for which nobody leaves"
        for victim, room in self.evicted.items():
            assert victim.preemptible
            takers = [job for job in new if nodes_of(job.claim) & nodes_of(room)]
            assert takers, "a stop without a plan"
            assert any(self.may_evict(job, victim) for job in new)
        if len(new) == 1 and all(job.claim == claim for job, claim in old.items()):
            self.check_trimmed(new[0])

    def check_trimmed(self, job):
        if any(self.quotas.get(job.team, ())):
            return  # Room that it fits may be more than its team can be charged.
        for victim, room in self.evicted.items():
            holds = self.staying() + self.claims(but=job)
            spared = [room]
            if not victim.stopping and not any(role.segment for role in victim.gang.roles):
                spared = [
                    [[node] * (i == role) for i in range(len(room))]
                    for role, members in enumerate(room)
                    for node in set(members)
                ]
            assert not any(self.fits(job, holds + victim.holds(part)) for part in spared), (
                "it could be spared"
            )
            self.seen["trimmed"] += 1

    def first_blocked(self, waiting):
        """None also if that depends on whether a job's limit makes it wait aside."""
        for job in waiting:
            if not job.claim and self.cluster.can_ever_fit(job.gang):
                return None if self.limit(job.team) else job
        return None

    def check_backfill(self, queue, waiting):
        head = self.first_blocked(waiting)
        if head is None or self.backfill == "greedy":
            return
        if later := [job for job in self.started if queue.index(job) > queue.index(head)]:
            assert self.backfill != "none"
            undisturbed = self.earliest_start(head, self.now, without=later)
            assert self.earliest_start(head, self.now) == undisturbed, "backfill delayed a reservation"
            self.seen["backfill"] += 1

    def check_nothing_to_do(self, waiting):
        taken, head = self.cluster.holds() + self.claims(), self.first_blocked(waiting)
        if self.backfill == "none" and self.having("claim"):
            return
        for job in waiting if self.backfill == "greedy" else filter(None, [head]):
            assert job.claim or self.limit(job.team) or not self.fits(job, taken), "a job could start"
        if self.having("claim") or self.having("owes"):
            return
        if head and self.preemption:
            victims = {
                job.name
                for job in self.having("preemptible")
                if job.priority < head.priority and not self.may_be_protected(job, head)
            }
            assert not self.fits(head, self.cluster.holds(victims)), "a job could preempt"
        if head and self.backfill not in ("none", "greedy"):
            later = [job for job in waiting[waiting.index(head) + 1 :] if self.cluster.can_ever_fit(job.gang)]
            self.check_nothing_to_backfill(head, later if self.backfill == "easy" else later[:1])
        for team in self.quotas:
            self.check_guarantee(next((job for job in waiting if job.team == team), None))
        if not any(self.cluster.can_ever_fit(job.gang) for job in waiting):
            for job in self.having("placement"):
                self.check_grown(job)

    def check_nothing_to_backfill(self, head, later):
        """None fits that would end in time. Under EASY, none fits that is harmless wherever it goes."""
        start = self.earliest_start(head, self.now)
        if start == inf or (start == self.now and self.backfill != "easy"):
            return  # In a timetable, even a job of no length needs its room at the instant when it starts.
        then = self.cluster.holds({job.name for job in self.having("placement") if job.ends <= start})
        for job in later:
            if not self.limit(job.team) and self.fits(job, self.cluster.holds()):
                assert self.now + job.estimate > start, "a short job was held back"
                roles = job.gang.roles
                ways = self.extensions(job, [[] for _ in roles], [role.least for role in roles])
                harmful = (way for way in ways if not self.fits(head, then + job.holds(way)))
                assert self.backfill != "easy" or any(harmful), "a harmless job was held back"
                self.seen["held back"] += 1

    def may_be_protected(self, victim, job):
        """Not from a job of its own team that competes with it for all that is guaranteed."""
        guarantee, charge = self.guarantee(victim.team), self.charge(victim.holds(victim.placement))
        whole = not any(role.requests for role in job.gang.roles)
        return guarantee and not (victim.team == job.team and whole and all(map(charge.get, guarantee)))

    def check_guarantee(self, job):
        """For a team's first job, where its charge does not depend on its nodes."""
        if job is None or not all(role.requests and role.least == role.size for role in job.gang.roles):
            return
        guarantee, charge = self.guarantee(job.team), job.holds([[0] * role.size for role in job.gang.roles])
        bounds = self.limit(job.team) | guarantee
        if any(self.charge(charge)[name] for name in guarantee) and self.stays_within(
            bounds, job.team, charge
        ):
            borrowers = {other.name for other in self.having("preemptible") if not self.guarantee(other.team)}
            gone = borrowers if self.preemption else ()
            assert not self.fits(job, self.cluster.holds(gone)), "a guarantee is not met"

    def check_grown(self, job):
        for index, (role, members) in enumerate(zip(job.gang.roles, job.placement, strict=True)):
            wanted = [self.cluster.tree.segment(role)[1] * (i == index) for i in range(len(job.placement))]
            assert len(members) == role.size or not self.surely_extends(job, job.placement, wanted), (
                "it could grow"
            )
