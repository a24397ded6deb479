"""Whom a job is charged to, and what their limits leave it. Amounts are dicts by resource, and an allowance names only
those that it bounds. The GPUs of the nodes whose model is `POOL` also count under `(POOL, "gpu")`.

A scope is a team's name, a pair of a `LimitSpec` and the names that its jobs share, or `WHOLE`.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

POOL = "a"
WHOLE = ("the whole cluster",)


def covers(allowance, charge):
    """A job may always take none of a resource."""
    return all(charge[name] <= max(left, 0) for name, left in allowance.items())


def minus(allowance, charge):
    return {name: left - charge[name] for name, left in allowance.items()}


def least_of(*allowances):
    return {name: min(each.get(name, inf) for each in allowances) for name in set().union(*allowances)}


class QuotaSpec(NamedTuple):
    guarantee: dict = {}  # noqa: RUF012
    limit: dict = {}  # noqa: RUF012
    parent: str | None = None
    weight: int = 1
    lend: dict = {}  # noqa: RUF012
    max_jobs: int | None = None


NO_QUOTA = QuotaSpec()


class LimitSpec(NamedTuple):
    """It is on each user, or on one QOS."""

    qos: str | None
    gpus: int | None = None
    max_jobs: int | None = None
    max_backfill: int | None = None


@dataclass
class Outlook:
    """What a pass has so far settled for one scope."""

    promised: Counter = field(default_factory=Counter)  # To its jobs that have a reservation of nodes.
    promised_jobs: int = 0
    reserved: bool = False  # Whether any of its jobs has a reservation, of nodes or of the limit.
    closed: bool = False  # Whether an overdue job has ended the entitlement of the later ones.
    limit_time: float = -inf  # When the job that has reserved the limit will fit it, if that can be told.
    spare: dict | None = None  # What that job leaves of the limit then.


class Scopes:
    def __init__(self, ledger, quotas, limits):
        """`quotas` has the fields of a `QuotaSpec` by team."""
        self.ledger, self.cluster, self.outlooks = ledger, ledger.cluster, {}
        self.quotas, self.limits = dict(quotas), list(limits)

    def quota(self, team):
        quota = self.quotas.get(team, NO_QUOTA)
        return quota if type(quota) is QuotaSpec else QuotaSpec(*quota)

    def path(self, team):
        """The team, and those above it."""
        return [] if team is None else [team, *self.path(self.quota(team).parent)]

    def children(self, scope):
        return [team for team in self.quotas if (self.quota(team).parent or WHOLE) == scope]

    def kept(self, team):
        quota = self.quota(team)
        return Counter({name: quota.guarantee[name] - lent for name, lent in quota.lend.items()})

    def groups(self, job):
        shared = ((limit, job.qos if limit.qos else job.user) for limit in self.limits)
        return [(limit, name) for limit, name in shared if name is not None and limit.qos in (None, name)]

    def scopes(self, job):
        """From the narrowest to the widest."""
        return [*self.groups(job), *self.path(job.team), WHOLE]

    def present(self, name):
        return sum(node.resources.get(name, 0) for node in self.cluster.nodes.values())

    def limit(self, scope):
        if scope == WHOLE:
            return {name: self.present(name) for team in self.quotas for name in +self.kept(team)}
        if isinstance(scope, tuple):
            return {} if scope[0].gpus is None else {"gpu": scope[0].gpus}
        return self.quota(scope).limit

    def max_jobs(self, scope):
        return (
            None if scope == WHOLE else (scope[0] if isinstance(scope, tuple) else self.quota(scope)).max_jobs
        )

    def limited(self, job, *, up_to=WHOLE, beyond=None):
        scopes = self.scopes(job)
        scopes = scopes[0 if beyond is None else scopes.index(beyond) + 1 : scopes.index(up_to) + 1]
        return [scope for scope in scopes if self.limit(scope) or self.max_jobs(scope) is not None]

    def outlook(self, scope):
        return self.outlooks.setdefault(scope, Outlook())

    def jobs(self, scope):
        if isinstance(scope, str):
            teams = {scope, *(team for team in self.quotas if scope in self.path(team))}
            return [job for job in self.ledger.jobs.values() if job.team in teams]
        return [job for job in self.ledger.jobs.values() if scope == WHOLE or scope in self.groups(job)]

    # Charges.

    def charge(self, job, *placements):
        """A whole node is charged for everything that it has."""
        total = Counter()
        for hold in job.holds(*placements):
            for node in map(self.cluster.nodes.get, hold.members):
                total.update(amounts := dict(hold.requests) or node.resources)
                if node.labels.get("model") == POOL:
                    total[POOL, "gpu"] += amounts.get("gpu", 0)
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

    def usage(self, scope):
        return sum((self.charge(job, job.placement, job.surplus) for job in self.jobs(scope)), Counter())

    def committed(self, scope):
        """What it uses, has claimed or is promised."""
        claimed = sum((self.charge(job, job.claim) for job in self.jobs(scope)), Counter())
        return self.usage(scope) + claimed + self.outlook(scope).promised

    def kept_below(self, scope, job, use):
        """What the teams below the scope keep idle from the job."""
        total = Counter()
        for child in self.children(scope):
            below = self.kept_below(child, job, use)
            total += below if child in self.path(job.team) else below | (self.kept(child) - use(child))
        return total

    def taken(self, scope, job, use):
        lends = any(self.quota(team).lend for team in self.quotas)
        return use(scope) + (self.kept_below(scope, job, use) if lends else Counter())

    # Limits.

    def is_capped(self, job):
        def count(scope):
            return (
                sum(bool(each.placement or each.claim) for each in self.jobs(scope))
                + self.outlook(scope).promised_jobs
            )

        return any(
            self.max_jobs(scope) is not None and count(scope) >= self.max_jobs(scope)
            for scope in self.scopes(job)
        )

    def left_in(self, scope, job, ends, use, credit=None):
        left, outlook = minus(self.limit(scope), self.taken(scope, job, use)), self.outlook(scope)
        if outlook.spare is not None and ends > outlook.limit_time:
            return {
                name: min(left[name], max(outlook.spare[name], 0) + (credit or {}).get(name, 0))
                for name in left
            }
        return left

    def allowance(self, job, ends, *, up_to=WHOLE):
        """What the limits leave for a job that would run until `ends`."""
        return least_of(
            *(self.left_in(each, job, ends, self.committed) for each in self.limited(job, up_to=up_to))
        )

    def allowance_soon(self, job, ends, *, beyond=None, freed=(), ignored=()):
        """Once all stops but the `ignored` are confirmed, and each job in `freed` has given up those members."""

        def credit(scope):
            return sum(
                (self.charge(each, freed[each]) for each in freed if scope in self.scopes(each)), Counter()
            )

        def use(scope):
            leaving = (
                self.charge(j, j.placement if j.stopping else j.surplus)
                for j in self.jobs(scope)
                if j not in ignored
            )
            return self.committed(scope) - sum(leaving, credit(scope))

        return least_of(
            *(self.left_in(each, job, ends, use, credit(each)) for each in self.limited(job, beyond=beyond))
        )

    def whole_limit(self, job):
        """If nothing ran."""
        return least_of(
            *(minus(self.limit(s), self.taken(s, job, lambda _: Counter())) for s in self.limited(job))
        )

    def reserve_limit(self, job, *, strict, up_to=WHOLE):
        """The first that it is over, and those before that; or all. Returns the scopes that it has reserved."""
        needed, scopes, ends = (
            self.minimum(job),
            self.limited(job, up_to=up_to),
            self.ledger.now + job.estimate,
        )
        over = [
            i
            for i, each in enumerate(scopes)
            if not covers(self.left_in(each, job, ends, self.committed), needed)
        ]
        scopes = scopes[: over[0] + 1] if over else scopes
        if not scopes or self.outlook(scopes[-1]).reserved or not covers(self.whole_limit(job), needed):
            return []
        scopes = [each for each in scopes if not self.outlook(each).reserved]
        for scope in scopes:
            self.reserve_in(scope, job, needed, strict)
        return scopes

    def reserve_in(self, scope, job, needed, strict):
        outlook = self.outlook(scope)
        spare = minus(self.limit(scope), self.taken(scope, job, self.committed) + needed)
        spare = {
            name: 0 if strict else left if needed[name] else max(left, 0) for name, left in spare.items()
        }
        outlook.reserved, outlook.spare, outlook.limit_time = True, spare, -inf
        now, running = self.ledger.now, [each for each in self.jobs(scope) if each.placement]
        for time in (
            ()
            if strict and spare
            else sorted({now, *(each.ends for each in running if now < each.ends < inf)})
        ):
            freed = sum(
                (self.charge(j, j.placement, j.surplus) for j in running if j.ends <= time), Counter()
            )
            then = {name: left + freed[name] for name, left in spare.items()}
            if min(then.values(), default=0) >= 0:
                outlook.spare, outlook.limit_time = then, time
                return

    def release_limits(self, scopes):
        for outlook in map(self.outlook, scopes):
            if outlook.spare is not None:
                outlook.reserved, outlook.spare = False, None

    def promise(self, job):
        for outlook in map(self.outlook, self.scopes(job)):
            outlook.reserved, outlook.promised_jobs = True, outlook.promised_jobs + 1
            outlook.promised += self.minimum(job)

    def note_charge(self, job, placement, ends):
        for outlook in map(self.outlook, self.scopes(job)):
            if outlook.spare is not None and ends > outlook.limit_time:
                outlook.spare = minus(outlook.spare, self.charge(job, placement))
