"""The rules of docs/concepts/scheduling.md, with no cache and no short cut. Begin at `step`.

The rules say who starts and who is stopped, but often leave the nodes to a heuristic. So the model reads the core's
decisions as it goes. Where the rules settle a decision, the core's next one must be that. Where they do not, it must
be legal, and the model carries on from it.

teams.py has standing and guarantees, scopes.py the limits, timeline.py the reservations, preemption.py the victims, and
referee.py what is legal.
"""

from collections import Counter, deque
from dataclasses import replace
from itertools import product
from math import inf

from tests.reference import policies
from tests.reference.ledger import nodes_in, nodes_of
from tests.reference.multifactor import ModelMultifactor
from tests.reference.preemption import Preemption
from tests.reference.referee import Referee
from tests.reference.scopes import WHOLE, covers, least_of
from tests.reference.teams import BORROWING
from tests.reference.timeline import Timeline, UnsettledError, is_plain

DEPTHS = {"greedy": 0, "none": 0, "easy": 1, "conservative": inf}


class ModelScheduler(Referee):
    def __init__(
        self,
        cluster,
        backfill="easy",
        policy="best_fit",
        *,
        order="fifo",
        quotas=(),
        limits=(),
        min_runtime=0,
        preemption=True,
        default_estimate=None,
        grow=True,
        spares=0,
        victims="lowest",
    ):
        """With `victims` None, the newest names go first."""
        super().__init__(cluster, quotas, limits, default_estimate, min_runtime)
        self.depth, self.strict, self.greedy = (
            DEPTHS.get(backfill, backfill),
            backfill == "none",
            backfill == "greedy",
        )
        self.policy, self.order, self.preemption, self.grow = policy, order, preemption, grow
        self.spares, self.spare_nodes, self.victims = spares, set(), victims
        self.fair_ties = []  # The rules do not order teams of equal share, so the host passes the core's queue.

    def step(self, now, decisions=None, claims=(), repaired=None):
        """Judges a pass of the core: its (kind, reason, job, placement) in order, and its claims afterwards.

        Without `decisions` the model decides alone, which it can for whole nodes that are alike and no priorities.
        With the name of a job in `repaired`, the pass serves only the claims and that job.
        """
        self.now, self.alone, self.decisions, self.claims = (
            now,
            decisions is None,
            deque(decisions or ()),
            dict(claims),
        )
        self.timeline, self.teams.outlooks, self.touched, self.blocked = (
            Timeline(self, self.depth),
            {},
            set(),
            [],
        )
        self.left = set()  # The jobs that this pass has left waiting.
        for job in self.jobs.values():
            job.submitted = now if job.submitted == inf else job.submitted
        self.admit_eligible()
        if scored := isinstance(self.order, ModelMultifactor):
            self.order.advance(now)
        queue, unready = self.queue(), self.cluster.cordoned

        self.cluster.cordoned = unready | self.spare_nodes
        self.meet_claims()
        self.cluster.cordoned = unready
        if repaired is None:
            self.serve_all(queue, unready)
        else:
            self.start_as_repair(self.jobs[repaired])
        assert not self.decisions, "the rules call for no more decisions"
        assert self.claims == {job.name: job.claim for job in self.having("claim")}
        self.cluster.cordoned, self.teams.outlooks = unready, {}
        if scored:
            self.order.note_holdings(self)

    def serve_all(self, queue, unready):
        self.repair()
        self.refill_spares()
        self.cluster.cordoned = unready | self.spare_nodes
        try:
            self.serve_guarantees(queue)
            self.serve_queue(queue)
            self.let_grow()
            self.seen["settled"] += 1
        except UnsettledError:
            self.judge_the_rest()
            self.seen["unsettled"] += 1

    def start_as_repair(self, job):
        """On any room that no claim and no window needs, spares too, and whatever its limits."""
        if job.placement or job.claim or job.held or job.ineligible:
            return
        if not self.next_is("start", "room", job.name):
            assert not self.fits(job, self.taken(), self.barred(job)), f"{job} could start as a repair"
            return
        job.started, placement = self.now, self.decisions.popleft()[3]
        assert self.cluster.allows(job.gang, placement, self.barred(job), None)
        self.move(job, placement, None)
        assert self.cluster.admits([], self.soon()), "claimed room went to a repair"
        self.seen[
            "repair on a spare" if self.spare_nodes & nodes_of(placement) else "started as a repair"
        ] += 1
        self.spare_nodes -= nodes_of(placement)

    def next_is(self, kind=None, reason=None, name=None):
        wanted = kind, reason, name
        return bool(self.decisions) and all(
            a in (None, b) for a, b in zip(wanted, self.decisions[0], strict=False)
        )

    def next_is_eviction(self):
        return self.next_is(reason="preemption") and not self.next_is("start")

    def follow(self):
        self.apply(*self.decisions.popleft())

    # The order.

    def queue(self):
        waiting = sorted(
            (j for j in self.jobs.values() if not (j.placement or j.held or j.ineligible)),
            key=lambda j: j.rank,
        )
        if isinstance(self.order, ModelMultifactor):
            scores = self.order.scores(self, waiting)
            return sorted(waiting, key=lambda job: (-job.priority, -scores[job]))
        if self.order == "fair":
            share, ties = self.teams.fair_shares(waiting), self.fair_ties
            return sorted(waiting, key=lambda job: (-job.priority, share[job], ties.index(job.name)))
        key = {"fifo": lambda job: 0, "shortest": lambda job: job.estimate}.get(self.order, self.order)
        return sorted(waiting, key=lambda job: (-job.priority, key(job)))

    @property
    def pending(self):
        return [job.name for job in self.queue()]

    # The parts of a pass, in turn.

    def meet_claims(self):
        """A claim lapses if its room is no longer to be had, and is met as soon as that is free."""
        claims = {job: job.claim for job in sorted(self.having("claim"), key=lambda job: job.rank)}
        for job in claims:
            job.claim = None
        for job, claim in claims.items():
            if not self.claim_stands(job, claim):
                self.seen["lapsed"] += 1
                continue
            affordable = covers(self.teams.allowance(job, inf), self.teams.charge(job, claim))
            job.claim = claim
            if affordable and self.cluster.admits(self.cluster.holds(), job.holds(claim)):
                assert self.next_is("start", "preemption", job.name), "freed room was not taken up"
                self.follow()
            else:
                self.timeline.note_claim(nodes_of(claim))

    def repair(self):
        while self.next_is(reason="failure"):
            self.follow()
        assert all(job.owes for job in self.having("lost")), "a failure was ignored"

    def refill_spares(self):
        idle = self.cluster.free() - nodes_in(self.taken())
        self.spare_nodes &= self.cluster.free()
        wanted = self.spares if isinstance(self.spares, int) else len(self.spares)
        idle = idle if isinstance(self.spares, int) else idle & set(self.spares)
        self.spare_nodes.update(
            sorted(idle - self.spare_nodes, reverse=True)[: wanted - len(self.spare_nodes)]
        )

    def serve_guarantees(self, queue):
        """Entitled jobs go first, from the deepest guarantees up."""
        teams = self.teams
        for depth, job in product(
            range(max((len(teams.path(j.team)) for j in queue), default=0), 0, -1), queue
        ):
            team = teams.above(job, depth)
            if (
                job.placement
                or job.claim
                or job in self.left
                or not (teams.guarantee(team) and self.could_ever_start(job))
            ):
                continue
            if not teams.is_capped(job):
                self.serve_from(team, job, queue)
            if self.strict and self.blocked:
                break
        teams.release_limits(
            list(teams.outlooks)
        )  # In the queue, a reserved limit binds only the jobs behind.

    def serve_from(self, team, job, queue):
        """An entitled job passes its team's earlier jobs, but not one that is overdue."""
        self.require_plain_charge(job)
        teams, limit = self.teams, self.allowance(job)
        inner = teams.allowance(job, self.now + job.estimate, up_to=team)
        insists = self.is_overdue(job) and not self.greedy and teams.fits_guarantee(job, team, Counter())
        tier, allowance = teams.entitlement(job, team, inner)
        if not covers(inner, teams.minimum(job)):
            tier = BORROWING
            self.wait_for_limit(job, team)
        elif tier == BORROWING and self.keeps_its_part(job, queue):
            teams.reserve_limit(job, strict=self.strict, up_to=team)
        if tier == BORROWING:
            teams.outlook(team).closed |= insists
        elif self.start(job, least_of(allowance, limit) if queue[1:] else limit) or self.preempt(
            job, tier, allowance
        ):
            self.seen["entitled"] += 1
            self.seen["entitled from above"] += team != job.team
        elif not covers(limit, teams.minimum(job)):
            self.wait_for_limit(job, WHOLE)
        elif insists and not self.fits(job, self.taken()):
            self.leave_waiting(job)
            self.seen["overdue"] += 1

    def wait_for_limit(self, job, up_to):
        reserved = [] if self.greedy else self.teams.reserve_limit(job, strict=self.strict, up_to=up_to)
        if reserved and self.teams.outlook(reserved[-1]).limit_time == -inf and not self.is_overdue(job):
            self.teams.release_limits(reserved)

    def rationed_out(self, queue):
        """The jobs that backfill does not look at."""
        met, out = Counter(), set()
        for job in queue:
            if not (job.placement or job.claim) and self.could_ever_start(job):
                met.update(groups := [group for group in self.teams.groups(job) if group[0].max_backfill])
                out.update(job for group in groups if met[group] > group[0].max_backfill)
        self.seen["rationed"] += bool(out)
        return out

    def keeps_its_part(self, job, queue):
        """Whether a job that is within its limit, but not entitled, keeps that from later entitled jobs."""
        may_start = job is queue[0] or (self.is_overdue(job) and not self.strict)
        return may_start and not self.greedy and self.fits(job, self.taken())

    def serve_queue(self, queue):
        """Each job starts if it can, or else preempts if it can, or else waits."""
        unseen = None
        for job in queue:
            if self.strict and self.blocked:
                return
            if self.blocked and unseen is None:
                unseen = self.rationed_out(queue)
            if job.placement or job in self.left or job in (unseen or ()) or not self.could_ever_start(job):
                continue
            if not job.claim and self.teams.is_capped(job):
                self.seen["capped"] += 1
                continue
            self.require_plain_charge(job)
            if job.claim:
                if not (self.blocked or job in self.touched):
                    self.start_elsewhere(job)
            elif not (self.start(job, self.allowance(job)) or self.preempt(job)):
                self.leave_waiting(job)
            if self.strict and job.claim:
                return

    def let_grow(self):
        if self.grow and not (self.blocked or self.having("claim") or self.having("stopping")):
            while self.next_is("resize", "room"):
                self.follow()
            for job in self.having("placement"):
                idle = job not in self.touched and not (
                    job.owes
                    or job.lost
                    or any(self.teams.outlook(scope).reserved for scope in self.teams.scopes(job))
                )
                assert not (idle and self.could_grow(job)), "it could grow"

    # One job's turn.

    def allowance(self, job):
        return self.teams.allowance(job, self.now + job.estimate)

    def require_plain_charge(self, job):
        if not self.teams.has_plain_charge(job):
            raise UnsettledError

    def leave_waiting(self, job):
        """Over its limit it waits aside. Otherwise it is blocked."""
        teams = self.teams
        self.left.add(job)
        if teams.limited(job) and not covers(self.allowance(job), teams.minimum(job)):
            if not self.greedy:
                teams.reserve_limit(job, strict=self.strict)
                self.seen["limit reserved"] += 1
            return

        def awaits_a_stop():
            return self.preemption and self.having("owes") and self.fits(job, self.soon(), self.barred(job))

        self.blocked.append(job)
        if self.depth and self.timeline.reserve(job, awaits_a_stop=awaits_a_stop) and teams.limited(job):
            teams.promise(job)

    def start(self, job, allowance):
        """It starts if it has room within the allowance that no window and no reservation needs."""
        taken, timeline, ends = self.taken(), self.timeline, self.now + job.estimate
        avoid = self.barred(job) | timeline.fenced(job)
        if not self.fits(job, taken, avoid) or (allowance and not covers(allowance, self.teams.minimum(job))):
            return False
        if timeline.guessed:
            raise UnsettledError
        at_stake = timeline.at_stake(job, ends)
        if self.alone and self.surely_spared(job, taken, avoid, at_stake):
            self.decisions.append(("start", "room", job.name, self.cluster.plan(job.gang, avoid=avoid)))
        if not self.next_is("start", "room", job.name):
            assert not self.surely_spared(job, taken, avoid, at_stake), f"{job} could start"
            self.seen["held back"] += 1
            return False
        placement = self.decisions[0][3]
        assert not nodes_of(placement) & avoid
        assert covers(allowance, self.teams.charge(job, placement))
        assert timeline.spares(at_stake, job.holds(placement)), "it delays a reservation"
        if self.policy and not (self.having("claim") or (allowance and job.elastic)):
            self.check_policy(job, placement, avoid, at_stake)
        self.follow()
        self.teams.note_charge(job, placement, ends)
        if timeline.reservations:
            timeline.backfilled.add(job)
            self.seen["backfill"] += 1
        return True

    def surely_spared(self, job, taken, avoid, at_stake):
        """Whether the reservations leave it room that the core is bound to find."""
        cluster, timeline = self.cluster, self.timeline
        if self.fits(job, taken, avoid.union(*(each.nodes for each in at_stake))):
            return True
        if len(job.gang.roles) > 1 or (self.depth > 1 and not all(each.counted for each in at_stake)):
            return False
        role = replace(cluster.only_role(job.gang), near=None)
        room = cluster.room(role, cluster.usable(job.gang) - avoid, taken)
        if is_plain(job.gang) and all(each.counted for each in at_stake):
            nodes = []
            for node in room:
                if timeline.spares(at_stake, job.holds([[*nodes, node]])):
                    nodes.append(node)
            return len(nodes) >= role.least
        usual = cluster.tree.in_order(policies.choose(cluster.tree, role, room, role.least, "best_fit"))
        return (self.depth == 1 or not role.requests) and timeline.spares(at_stake, job.holds([usual]))

    def check_policy(self, job, placement, avoid, at_stake):
        """The policy has its way, unless its nodes would delay a reservation."""
        if not at_stake:
            assert placement == self.cluster.plan(job.gang, self.policy, placement, avoid)
        elif self.depth == 1 and policies.is_exact(job.gang, self.policy):
            usual = self.cluster.plan(job.gang, self.policy, avoid=avoid)
            assert placement == usual or not self.timeline.spares(at_stake, job.holds(usual))

    def start_elsewhere(self, job):
        claim, job.claim = job.claim, None
        if not self.start(job, self.allowance(job)):
            job.claim = claim

    def preempt(self, job, entitled=BORROWING, allowance=None):
        return self.preemption and job.preempts and Preemption(self, job, entitled, allowance).run()

    def judge_the_rest(self):
        """Each decision must be legal, delay no reservation so far, and stop a job only for another's claim."""
        claimants = [self.jobs[name] for name in self.claims if not self.jobs[name].claim]
        evicted = False
        while self.decisions:
            _, _, name, placement = self.decisions[0]
            job = self.jobs[name]
            if self.next_is_eviction():
                entitled = [
                    (each, any(map(self.teams.guarantee, self.teams.path(each.team)))) for each in claimants
                ]
                assert any(self.teams.may_shrink(each, job, yes) for each, yes in entitled), (
                    "a stop without a plan"
                )
                evicted = True
            elif self.next_is("start", "room"):
                at_stake = self.timeline.at_stake(job, self.now + job.estimate)
                assert self.timeline.spares(at_stake, job.holds(placement)), "it delays a reservation"
                assert not nodes_of(placement) & self.timeline.fenced(job)
            else:
                assert self.next_is("resize", "room")
                assert self.grow
                assert not self.blocked
            self.follow()
        for job in claimants:
            assert evicted, "a claim for which nobody leaves"
            assert self.preemption
            assert job.preempts
            assert self.claim_stands(job, self.claims[job.name])
            job.claim = self.claims[job.name]
