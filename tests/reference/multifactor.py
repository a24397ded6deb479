"""Slurm's Fair Tree and the multifactor score. An account is named by its path."""

from fractions import Fraction
from math import inf, log


def fair_tree(shares, usage):
    """`shares` has every account, and `usage` the leaves'. Returns each leaf's factor."""

    def children(account):
        return [each for each in shares if each.rpartition("/")[0] == account]

    def used(account):
        return sum(map(used, children(account)), Fraction(usage.get(account, 0)))

    def level(account):
        parent = account.rpartition("/")[0]
        if not (shares[account] and used(account)):
            return inf if shares[account] else 0
        return (
            Fraction(shares[account], sum(shares[each] for each in children(parent)))
            * used(parent)
            / used(account)
        )

    leaves, ranks = [each for each in shares if not children(each)], {}

    def visit(account, tied):
        """Whatever ties with the sibling before it gives its first leaf the rank of the last leaf so far."""
        siblings = sorted(children(account), key=lambda each: (-level(each), each not in leaves, each))
        for place, each in enumerate(siblings):
            tied = level(each) == level(siblings[place - 1]) if place else tied
            if each in leaves:
                ranks[each] = min(ranks.values()) if tied else len(leaves) - len(ranks)
            else:
                visit(each, tied)

    visit("", False)
    return {leaf: ranks[leaf] / len(leaves) for leaf in leaves}


class ModelMultifactor:
    """Usage is in CPU-seconds. What is held after one pass is charged until the next."""

    def __init__(self, order, shares):
        self.order, self.shares, self.usage, self.rates, self.since = (
            order,
            shares,
            dict(order.usage),
            {},
            None,
        )

    def advance(self, now):
        seconds, self.since = 0 if self.since is None else now - self.since, now
        kept = 2 ** (-seconds / self.order.half_life)
        charged = seconds if kept == 1 else (1 - kept) * self.order.half_life / log(2)
        for team in {*self.usage, *self.rates}:
            self.usage[team] = self.usage.get(team, 0) * kept + self.rates.get(team, 0) * charged

    def note_holdings(self, ledger):
        self.rates = {}
        for job in ledger.having("placement"):
            self.rates[job.team] = (
                self.rates.get(job.team, 0) + ledger.teams.charge(job, job.placement, job.surplus)["cpu"]
            )

    def scores(self, ledger, jobs):
        order, cluster, factors = self.order, ledger.cluster, fair_tree(self.shares, self.usage)

        def score(job):
            nodes = sum(role.least if role.spread or not role.requests else 1 for role in job.gang.roles)
            cpus = ledger.teams.minimum(job)["cpu"]
            size = (nodes / len(cluster.nodes) + cpus / ledger.teams.present("cpu")) / 2
            qos = order.qos_priorities.get(job.qos, 0) / max(order.qos_priorities.values(), default=1)
            age = (
                min(max(ledger.now - max(job.submitted, job.eligible), 0) / order.max_age, 1)
                if job.submitted < inf
                else 0
            )
            return (
                order.size * min(size, 1)
                + order.qos * qos
                + order.fair_share * factors.get(job.team, 0)
                + order.age * age
            )

        return {job: round(score(job), 6) for job in jobs}
