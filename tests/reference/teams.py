"""Guarantees, standing and the fair order, in trees of teams."""

from collections import Counter, defaultdict
from fractions import Fraction

from tests.reference.scopes import Scopes, covers, least_of, minus

BORROWING, PARTLY, GUARANTEED = range(3)  # At the top of a tree. Each level below adds 2 to the last two.


def beyond(tier, depth):
    """As the other jobs under a team of that depth see it."""
    return BORROWING if tier <= 2 * depth else GUARANTEED - tier % 2


class Teams(Scopes):
    def guarantee(self, team):
        return self.quota(team).guarantee

    def above(self, job, depth):
        path = self.path(job.team)
        return path[-depth] if depth <= len(path) else None

    def has_plain_charge(self, job):
        """Whether quotas leave its choice of nodes alone. If not, the search within them is a heuristic."""
        names = set().union(*map(self.guarantee, self.path(job.team)), *map(self.limit, self.scopes(job)))
        if not names or any(isinstance(name, tuple) for name in names):
            return not names
        least, most = self.minimum(job), self.minimum(job, max)
        return all(least[name] == most[name] for name in names) and not (job.elastic and job.gang.roles[1:])

    # The fair order.

    def share(self, charge, whole_nodes):
        """Whole nodes are a share of all that the cluster has ever had."""
        shares = (
            Fraction(charge[name], max(self.cluster.capacity(name), 1)) for name in self.cluster.resources
        )
        return max([Fraction(whole_nodes, self.cluster.next_index), *shares])

    def share_used(self, team):
        holds = [hold for each in self.jobs(team) for hold in each.holds(each.placement, each.surplus)]
        return self.share(self.usage(team), sum(len(hold.members) for hold in holds if not hold.requests))

    def footing(self, team, active):
        """Its part of its parent's weight, and its rank when it uses nothing."""
        quota = self.quota(team)
        if quota.parent is None:
            return quota.weight, 0
        weight, rank = self.footing(quota.parent, active)
        rivals = active.intersection(self.children(quota.parent))
        others = max(self.share_used(quota.parent) - sum(map(self.share_used, rivals)), 0)
        return weight * Fraction(
            quota.weight, sum(self.quota(each).weight for each in rivals)
        ), rank + others / weight

    def fair_shares(self, waiting):
        """For each job, its team's weighted dominant share if the team's earlier waiting jobs had started.

        Jobs that wait aside count too.
        """
        active, totals, shares = {team for job in waiting for team in self.path(job.team)}, {None: 0}, {}
        for job in waiting:
            if job.team not in totals:
                totals[job.team] = self.share_used(job.team)
            weight, rank = self.footing(job.team, active)
            shares[job] = rank + totals[job.team] / Fraction(weight)
            totals[job.team] += self.share(
                self.minimum(job), sum(r.least for r in job.gang.roles if not r.requests)
            )
        return shares

    # Standing.

    def dominant(self, job, team):
        """The guaranteed resource of which it takes the largest share of the cluster, or None."""
        charge = self.minimum(job, max)
        names = [name for name in self.cluster.resources if charge[name] and self.guarantee(team).get(name)]
        if "gpu" in names and not all(role.requests for role in job.gang.roles):
            return "gpu"
        return max(names, key=lambda name: charge[name] / max(self.cluster.capacity(name), 1), default=None)

    def tier(self, job):
        """For a job that neither runs nor has a claim, the tier that it would have."""
        if not any(map(self.guarantee, self.path(job.team))):
            return BORROWING
        tree, counted = self.jobs(self.above(job, 1)), defaultdict(Counter)
        holders = {job, *(each for each in tree if each.claim or (each.placement and not each.stopping))}
        for tier in range(2 * max(len(self.path(each.team)) for each in holders), BORROWING, -1):
            for each in sorted(holders, key=lambda each: each.rank):
                team, room = self.above(each, (tier + 1) // 2), each.placement or each.claim
                left = (
                    minus(self.guarantee(team), self.taken(team, each, counted.__getitem__)) if team else {}
                )
                charge = self.charge(each, room) if room and not each.elastic else self.minimum(each, max)
                names = {self.dominant(each, team)} - {None} if tier % 2 else left
                if any(charge[n] for n in names) and covers({n: left[n] for n in names}, charge):
                    if each is job:
                        return tier
                    for scope in self.path(each.team):
                        counted[scope] += charge
                    holders.remove(each)
        return BORROWING

    def may_stop(self, job, victim, entitled):
        """`entitled` is the tier that the job's entitlement gives it, or BORROWING."""
        tier, own = self.tier(victim), min(entitled or 99, self.tier(job))
        outranks = victim.priority < job.priority and tier <= own
        common = len(set(self.path(job.team)) & set(self.path(victim.team)))
        if victim.team == job.team or (outranks and beyond(tier, common) == BORROWING):
            return outranks
        return bool(entitled) and tier < own and beyond(tier, common) < beyond(own, common)

    def may_shrink(self, job, victim, entitled):
        return victim.priority < job.priority or (entitled and victim.team != job.team)

    # Guarantees.

    def fits_guarantee(self, job, team, used):
        name = self.dominant(job, team)
        return name is not None and used[name] + self.minimum(job)[name] <= self.guarantee(team)[name]

    def entitlement(self, job, team, allowance):
        """The tier that a team's guarantee would give a waiting job, and the allowance that keeps it there."""
        used, charge, partly = self.taken(team, job, self.committed), self.minimum(job), False
        if self.outlook(team).closed or not self.fits_guarantee(job, team, used):
            return BORROWING, allowance
        for name, left in minus(self.guarantee(team), used).items():
            free = self.cluster.available(name, self.cluster.holds())
            if charge[name] <= max(left, 0):
                allowance = least_of(allowance, {name: left})
            elif charge[name] <= sum(free[node] for node in self.cluster.usable(job.gang)):
                partly = True
            else:
                return BORROWING, allowance
        return 2 * len(self.path(team)) - partly, allowance
