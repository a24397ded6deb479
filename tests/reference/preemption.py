"""One job's try at preemption. It stops jobs of lower standing, if it then fits and would not fit without that."""

from math import inf

from tests.reference.ledger import nodes_of
from tests.reference.scopes import covers, least_of
from tests.reference.timeline import UnsettledError


class Preemption:
    def __init__(self, model, job, entitled, allowance):
        """`entitled` is the tier that the job's entitlement gives it, and `allowance` keeps it there."""
        self.model, self.job, self.teams, self.timeline = model, job, model.teams, model.timeline
        running = [
            each
            for each in model.having("placement")
            if each.preemptible and not (each.owes or model.is_young(each))
        ]
        running = [
            each for each in running if each not in model.touched
        ]  # A job gets one decision in a pass.
        self.shrinkable = [each for each in running if self.teams.may_shrink(job, each, entitled)]
        self.stoppable = [each for each in self.shrinkable if self.teams.may_stop(job, each, entitled)]
        guarantor = self.teams.above(job, (entitled + 1) // 2) if entitled else None
        self.within, self.guarantor = allowance or {}, guarantor
        # Victims free the limits above the guarantee, unless a job that has reserved one counts on their ends.
        self.freeable = self.teams.limited(job, beyond=guarantor)
        outlooks = [self.teams.outlook(scope) for scope in self.freeable]
        self.frees_after = max((each.limit_time for each in outlooks if each.spare is not None), default=-inf)
        self.gone = {}  # The victims so far, whom the ledger already shows leaving.
        self.allowance = self.allowance_without({})

    def allowance_without(self, leaving):
        """`leaving` has the members that each victim gives up."""
        shares = [each for each in leaving if not set(self.freeable).isdisjoint(self.teams.scopes(each))]
        freed = {each: leaving[each] for each in shares if each.ends > self.frees_after}
        soon = self.teams.allowance_soon(self.job, inf, beyond=self.guarantor, freed=freed, ignored=self.gone)
        return least_of(self.within, soon)

    def allows(self, charge, leaving):
        return covers(self.allowance_without(leaving), charge)

    def fits_without(self, victims, avoid=frozenset()):
        model, job = self.model, self.job
        within = self.allows(self.teams.minimum(job), {each: each.placement for each in victims})
        return within and model.fits(job, model.soon(victims), model.barred(job) | avoid)

    def is_helped(self, avoid=frozenset()):
        return bool(self.stoppable) and self.fits_without(self.stoppable, avoid) and not self.fits_without([])

    def spare(self, key):
        """From the highest tier and key down, each is spared if it can be. The rest are stopped from the lowest up."""
        victims = sorted(self.stoppable, key=lambda each: (-self.teams.tier(each), key(each), each.rank))
        for each in list(victims):
            if self.fits_without(rest := [other for other in victims if other is not each]):
                victims = rest
        return victims[::-1]

    def seconds_lost(self, job):
        return max(self.model.now - max(job.started, job.checkpointed), 0)

    def work_lost(self, job):
        return self.seconds_lost(job) * self.teams.charge(job, job.placement)["gpu"]

    def victims(self):
        if self.model.victims is None:
            return self.spare(lambda job: job.name)
        keys = [lambda job: 0]
        if self.model.victims == "least_lost":
            keys += [lambda job: -self.work_lost(job), lambda job: -self.seconds_lost(job)]
        return min(map(self.spare, keys), key=lambda victims: sum(map(self.work_lost, victims)))

    def run(self):
        """Returns whether the job gets a claim."""
        model, job, timeline = self.model, self.job, self.timeline
        if not self.shrinkable or self.teams.is_capped(job):
            return False
        ahead = [each for each in timeline.reservations if each.nodes & model.cluster.usable(job.gang)]
        if not ahead and all(list(map(len, each.placement)) == each.least for each in self.shrinkable):
            if not self.is_helped():
                return False
            stops = [("stop", "preemption", each.name, each.placement) for each in self.victims()]
            assert list(model.decisions)[: len(stops)] == stops
            model.seen["exact victims"] += 1
        # Otherwise a heuristic chooses which members go, or which nodes the reservations spare.
        elif job.name not in model.claims or not model.next_is_eviction():
            assert not self.is_helped(timeline.needed_for_good(ahead, self.stoppable)), f"{job} could preempt"
            return False
        elif timeline.guessed:
            raise UnsettledError
        claim = model.claims[job.name]
        leaving = self.evict_for(claim)
        if ahead:
            assert not nodes_of(claim) & timeline.unsettled
            assert timeline.spares_claim(ahead, job.holds(claim)), "its claim delays a reservation"
            model.seen["preempted from behind"] += 1
        elif not self.allowance:
            self.check_needed(leaving)
        job.claim = claim
        model.touched.add(job)
        self.teams.note_charge(job, claim, inf)
        timeline.note_claim(nodes_of(claim))
        return True

    def evict_for(self, claim):
        """Follows the core's decisions until they have made room for the claim."""
        model, job, leaving = self.model, self.job, self.gone
        while not (model.claim_stands(job, claim) and self.allows(self.teams.charge(job, claim), leaving)):
            assert model.next_is_eviction(), "a claim on room that is not being freed"
            victim = model.jobs[model.decisions[0][2]]
            assert victim in (self.stoppable if model.next_is("stop") else self.shrinkable), (
                "it stands too high"
            )
            model.follow()
            leaving[victim] = victim.surplus or victim.placement
        assert leaving, "a claim for which nobody leaves"
        return leaving

    def check_needed(self, leaving):
        """No victim could be spared, nor one member of a victim that shrinks."""
        model, job = self.model, self.job
        for victim, room in leaving.items():
            parts = [room]
            if not victim.stopping and not any(role.segment for role in victim.gang.roles):
                roles = range(len(room))
                parts = [[[node] * (i == role) for i in roles] for role in roles for node in set(room[role])]
            for part in parts:
                assert not model.fits(job, model.soon() + victim.holds(part), model.barred(job)), (
                    "it could be spared"
                )
