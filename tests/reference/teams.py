"""Guarantees, standing and limits. Amounts are dicts by resource, and an allowance names only those that it bounds."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from math import inf

BORROWING, PARTLY, GUARANTEED = range(3)


def covers(allowance, charge):
    """A job may always take none of a resource."""
    return all(charge[name] <= max(left, 0) for name, left in allowance.items())


def minus(allowance, charge):
    return {name: left - charge[name] for name, left in allowance.items()}


@dataclass
class Outlook:
    """What a pass has so far settled for one team."""

    promised: Counter = field(default_factory=Counter)  # To its jobs that have a reservation of nodes.
    reserved: bool = False  # Whether any of its jobs has a reservation, of nodes or of the limit.
    closed: bool = False  # Whether an overdue job has ended the entitlement of the later ones.
    limit_time: float = -inf  # When the job that has reserved the limit will fit it, if that can be told.
    spare: dict | None = None  # What that job leaves of the limit then.


class Teams:
    def __init__(self, ledger, quotas):
        """`quotas` has (guarantee, limit) by team."""
        self.ledger, self.cluster, self.quotas, self.outlooks = ledger, ledger.cluster, dict(quotas), {}

    def guarantee(self, team):
        return self.quotas.get(team, ({}, {}))[0]

    def limit(self, team):
        return self.quotas.get(team, ({}, {}))[1]

    def outlook(self, team):
        return self.outlooks.setdefault(team, Outlook())

    def jobs(self, team):
        return [job for job in self.ledger.jobs.values() if job.team == team]

    # Charges.

    def charge(self, job, *placements):
        """A whole node is charged for everything that it has."""
        total = Counter()
        for hold in job.holds(*placements):
            for node in hold.members:
                total.update(dict(hold.requests) or self.cluster.nodes[node].resources)
        return total

    def minimum(self, job, pick=min):
        """The charge for its fewest members, on the smallest nodes that suit it or on the largest."""
        total, cluster = Counter(), self.cluster
        for role in job.gang.roles:
            suit = (n for n in cluster.nodes if cluster.obstacle(job.gang, role, n) in (None, "cordoned"))
            each = [dict(role.requests)] if role.requests else [cluster.nodes[n].resources for n in suit]
            for name in set().union(*each):
                total[name] += role.least * pick(amounts.get(name, 0) for amounts in each)
        return total

    def has_plain_charge(self, job):
        """Whether quotas leave its choice of nodes alone. If not, the search within them is a heuristic."""
        if not (names := self.guarantee(job.team) | self.limit(job.team)):
            return True
        least, most = self.minimum(job), self.minimum(job, max)
        return all(least[name] == most[name] for name in names) and not (job.elastic and job.gang.roles[1:])

    def usage(self, team):
        return sum((self.charge(job, job.placement, job.surplus) for job in self.jobs(team)), Counter())

    def committed(self, team):
        """What it uses, has claimed or is promised."""
        claimed = sum((self.charge(job, job.claim) for job in self.jobs(team)), Counter())
        return self.usage(team) + claimed + self.outlook(team).promised

    def fair_shares(self, waiting):
        """For each job, its team's dominant share if the team's earlier waiting jobs had started.

        Jobs that wait aside count too. Whole nodes are a share of all that the cluster has ever had.
        """

        def share(charge, whole_nodes):
            shares = (
                Fraction(charge[name], max(self.cluster.capacity(name), 1)) for name in self.cluster.resources
            )
            return max([Fraction(whole_nodes, self.cluster.next_index), *shares])

        totals, shares = {None: 0}, {}
        for job in waiting:
            if job.team not in totals:
                holds = [
                    hold for each in self.jobs(job.team) for hold in each.holds(each.placement, each.surplus)
                ]
                totals[job.team] = share(
                    self.usage(job.team), sum(len(h.members) for h in holds if not h.requests)
                )
            shares[job] = totals[job.team]
            totals[job.team] += share(
                self.minimum(job), sum(r.least for r in job.gang.roles if not r.requests)
            )
        return shares

    # Standing.

    def dominant(self, job):
        """The guaranteed resource of which it takes the largest share of the cluster, or None."""
        charge = self.minimum(job, max)
        names = [
            name for name in self.cluster.resources if charge[name] and self.guarantee(job.team).get(name)
        ]
        if "gpu" in names and not all(role.requests for role in job.gang.roles):
            return "gpu"
        return max(names, key=lambda name: charge[name] / max(self.cluster.capacity(name), 1), default=None)

    def tier(self, job):
        """For a job that neither runs nor has a claim, the tier that it would have."""
        left = self.guarantee(job.team)
        holders = [
            each for each in self.jobs(job.team) if each.claim or (each.placement and not each.stopping)
        ]
        for tier in (GUARANTEED, PARTLY) if left else ():
            for each in sorted({*holders, job}, key=lambda each: each.rank):
                room = each.placement or each.claim
                charge = self.charge(each, room) if room and not each.elastic else self.minimum(each, max)
                names = left if tier == GUARANTEED else {self.dominant(each)} - {None}
                if any(charge[n] for n in names) and covers({n: left[n] for n in names}, charge):
                    if each is job:
                        return tier
                    left = minus(left, charge)
                    holders.remove(each)
        return BORROWING

    def may_stop(self, job, victim, entitled):
        """`entitled` is the tier that the job's entitlement gives it, or BORROWING."""
        tier, lower = self.tier(victim), victim.priority < job.priority
        if victim.team == job.team:
            return lower and tier <= min(entitled or GUARANTEED, self.tier(job))
        return (lower and tier == BORROWING) or (tier < entitled and tier < self.tier(job))

    def may_shrink(self, job, victim, entitled):
        return victim.priority < job.priority or (entitled and victim.team != job.team)

    # Guarantees.

    def fits_guarantee(self, job, used):
        name = self.dominant(job)
        return name is not None and used[name] + self.minimum(job)[name] <= self.guarantee(job.team)[name]

    def entitlement(self, job, allowance):
        """The tier that a waiting job would have, and the allowance that keeps it there."""
        used, charge, tier = self.committed(job.team), self.minimum(job), GUARANTEED
        if self.outlook(job.team).closed or not self.fits_guarantee(job, used):
            return BORROWING, allowance
        for name, left in minus(self.guarantee(job.team), used).items():
            free = self.cluster.available(name, self.cluster.holds())
            if charge[name] <= max(left, 0):
                allowance = allowance | {name: min(left, allowance.get(name, inf))}
            elif charge[name] <= sum(free[node] for node in self.cluster.usable(job.gang)):
                tier = PARTLY
            else:
                return BORROWING, allowance
        return tier, allowance

    # Limits.

    def allowance(self, team, ends, *, soon=False):
        """What the limit leaves for a job that would run until `ends`: now, or once all stops are confirmed."""
        if not self.limit(team):
            return {}
        used, outlook = self.committed(team), self.outlook(team)
        for job in self.jobs(team) if soon else ():
            used -= self.charge(job, job.placement if job.stopping else job.surplus)
        left = minus(self.limit(team), used)
        if outlook.spare is not None and ends > outlook.limit_time:
            return {name: min(left[name], max(outlook.spare[name], 0)) for name in left}
        return left

    def reserve_limit(self, job, *, strict):
        """For a job that is over the limit. Only a team's first does so, if it would fit the limit alone."""
        outlook, limit, needed = self.outlook(job.team), self.limit(job.team), self.minimum(job)
        if outlook.reserved or not covers(limit, needed):
            return
        spare = minus(limit, self.committed(job.team) + needed)
        spare = {
            name: 0 if strict else left if needed[name] else max(left, 0) for name, left in spare.items()
        }
        outlook.reserved, outlook.spare, outlook.limit_time = True, spare, -inf
        now, running = self.ledger.now, [each for each in self.jobs(job.team) if each.placement]
        for time in (
            () if strict else sorted({now, *(each.ends for each in running if now < each.ends < inf)})
        ):
            freed = sum(
                (self.charge(j, j.placement, j.surplus) for j in running if j.ends <= time), Counter()
            )
            then = {name: left + freed[name] for name, left in spare.items()}
            if min(then.values()) >= 0:
                outlook.spare, outlook.limit_time = then, time
                return

    def note_charge(self, job, placement, ends):
        outlook = self.outlook(job.team)
        if outlook.spare is not None and ends > outlook.limit_time:
            outlook.spare = minus(outlook.spare, self.charge(job, placement))
