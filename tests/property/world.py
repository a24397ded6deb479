"""A scheduler with every option drawn at random, its model, its twin, and all that a host can do to them."""

from dataclasses import replace
from itertools import count
from math import inf

import pytest

import gangsched as gs
from gangsched._core import fail_allocation
from tests.property import shapes
from tests.property.machine import (
    WAYS,
    adoptable,
    build,
    judge,
    members_of,
    refused_unless,
    some_seats,
    some_window,
    twin_of,
)
from tests.property.twins import Twins, claims_of, plain
from tests.reference.ledger import Job, nodes_in, nodes_of
from tests.reference.scheduler import ModelScheduler
from tests.reference.scopes import QuotaSpec, covers, minus
from tests.reference.specs import GangSpec, NodeSpec

MOST_JOBS = 13
ESTIMATES = [None, 0, 1, 2, 3, 5, 8, 30]
PRIORITIES = [0, 0, 1, 2, -1]
TEAMS = "abc"


class TroubleError(Exception):
    pass


def quota(rng):
    resource, amount = rng.choice(["gpu", "gpu", "cpu"]), rng.choice([4, 8, 12, 16])
    guaranteed = shapes.sometimes(rng, {}, 3, {resource: amount})
    if guaranteed and rng.randrange(5) == 0:
        guaranteed = {"gpu": amount, "cpu": amount}
    return guaranteed, shapes.sometimes(rng, {resource: amount + rng.choice([0, 4, 9])}, 3, {})


def quota_of(fields):
    spec = QuotaSpec(*fields)
    pools = {
        f"model={name[0]}": gs.Quota(limit={name[1]: n})
        for name, n in spec.limit.items()
        if isinstance(name, tuple)
    }
    limit = {name: n for name, n in spec.limit.items() if isinstance(name, str)}
    return gs.Quota(
        spec.guarantee,
        limit=limit,
        parent=spec.parent,
        weight=spec.weight,
        lend=spec.lend,
        pools=pools,
        max_jobs=spec.max_jobs,
    )


class Troubled:
    """A policy or an order that fails at the call for which `calls_left` is set."""

    def __init__(self, function):
        self.function, self.calls_left = function, 0

    def __call__(self, view):
        self.calls_left -= 1
        if self.calls_left == 0:
            raise TroubleError
        return self.function(view)


def newest_first(view):
    return view.job.astype(int)


class World:
    teams = tuple(TEAMS)
    orders = "fifo", "fifo", "shortest", "fair", None

    def __init__(self, rng):
        self.rng, self.now, self.names = rng, 0, count()
        self.uniform = rng.randrange(2) == 0
        self.favourite = rng.choice(
            [shapes.simple, shapes.whole, shapes.gang, shapes.gang, shapes.roles, shapes.loose_roles]
        )
        self.favourite = shapes.sometimes(rng, shapes.sharing, 4, self.favourite)
        self.order = rng.choice(self.orders)
        # The rules give no fair share to a request for a resource that the cluster has never had.
        first = NodeSpec({"gpu": 4, "cpu": 6} | ({"disk": 2} if self.order == "fair" else {}))
        nodes = [first, *(self.new_node() for _ in range(rng.randint(4, 9)))]
        # Removed nodes come first, so that the others lie across the edge of a word, or will once some are added.
        gone = range(rng.choice([0, 60, 64 - len(nodes)]))
        self.cluster, self.model = build(nodes[:1] * len(gone) + nodes, shapes.topology(rng))
        self.cluster.remove(gone)
        self.model.remove(gone)
        self.marks = {"failed": set(), "cordoned": set(), "preflight": set()}
        quotas = self.draw_quotas()
        self.preflight = rng.randrange(3) == 0
        policy = shapes.policy(rng)
        options = {
            "backfill": rng.choice(["easy", "easy", "none", "greedy", "conservative", 2, 3]),
            "preemption": rng.randrange(8) > 0,
            "default_estimate": rng.choice([None, None, 4]),
            "grow": rng.randrange(6) > 0,
            "victims": rng.choice(["lowest", "lowest", "least_lost", None]),
            "spares": rng.choice([0, 0, 0, 1, 2, [len(gone) + 1, len(gone) + 3]]),
        }
        order = self.order or (lambda job: -job.name)
        for_core, for_model = self.more_rules()
        self.rules = ModelScheduler(
            self.model, policy=policy, quotas=quotas, **options, **{"order": order} | for_model
        )
        options |= {
            "order": self.order or Troubled(newest_first),
            "victims": options["victims"] or Troubled(newest_first),
            "policy": Troubled(policy) if callable(policy) else policy,
            "quotas": {team: quota_of(fields) for team, fields in quotas.items()} or None,
            "preflight": self.preflight,
            "rng": 0,
            **for_core,
        }
        self.twins = Twins(gs.Scheduler(self.cluster, **options), **options)
        self.scheduler, self.cluster = self.twins.mirrored()

    def draw_quotas(self):
        return shapes.sometimes(self.rng, {team: quota(self.rng) for team in self.teams}, 2, {})

    def redrawn_quota(self, team):
        return quota(self.rng)

    def more_rules(self):
        """For the core, and for the model."""
        return {}, {}

    def waiting_terms(self):
        return {"held": self.rng.randrange(15) == 0}

    def new_node(self):
        node = shapes.node(self.rng)
        return NodeSpec({"gpu": 4, "cpu": 6}, node.labels) if self.uniform else node

    def some_nodes(self, among=None):
        among = sorted(among or self.model.nodes)
        return set(self.rng.sample(among, min(len(among), self.rng.choice([1, 1, 2, 3]))))

    def some_jobs(self, jobs):
        return self.rng.sample(jobs, min(len(jobs), self.rng.randint(1, 2)))

    def new_job(self):
        """With the options to submit it with."""
        rng = self.rng
        size = rng.randint(1, 5)
        whole = GangSpec(size, min_size=shapes.sometimes(rng, rng.randint(1, size), 3))
        simple = self.favourite in (shapes.simple, shapes.whole)
        usual = simple or rng.randrange(4) > self.uniform
        gang = self.favourite(rng, self.model.tree.keys) if usual else whole
        if not simple and isinstance(gang, GangSpec) and rng.randrange(3) == 0:
            gang = replace(gang, min_size=self.model.tree.segment(gang)[1])
        options = {
            "estimate": rng.choice(ESTIMATES),
            "priority": rng.choice(PRIORITIES),
            "team": rng.choice([*self.teams, None]),
            "preemptible": rng.randrange(6) > 0,
            "preempts": rng.randrange(8) > 0,
        }
        if rng.randrange(6) == 0:  # In a fair order, ties are read before the step that dates other jobs.
            options["submitted"] = self.now - rng.choice([1, 10] if self.order == "fair" else [-3, 0, 1, 10])
        return next(self.names), gang, options

    def submit(self):
        self.end(list(self.rules.jobs.values())[:-MOST_JOBS])
        for _ in range(self.rng.randint(1, 3)):
            (name, gang, options), terms = self.new_job(), self.waiting_terms()
            self.scheduler.submit(name, gang.build(), **terms, **options)
            self.rules.submit(name, gang, **terms, **options)

    def update_job(self):
        values = {
            "priority": PRIORITIES,
            "estimate": ESTIMATES,
            "team": [*self.teams, None],
            "held": [False, True],
            "checkpointed": [self.now - 1, self.now],
        }
        for job in self.some_jobs(list(self.rules.jobs.values())):
            changes = {name: self.rng.choice(values[name]) for name in self.rng.sample(list(values), 2)}
            self.scheduler.update(job.name, **changes)
            self.rules.update(job.name, **changes)

    def release(self):
        for job in self.rules.having("held"):
            self.scheduler.update(job.name, held=False)
            self.rules.update(job.name, held=False)

    def set_quota(self):
        fields = self.redrawn_quota(team := self.rng.choice(self.teams))
        self.scheduler.set_quota(team, quota_of(fields))
        self.rules.teams.quotas[team] = fields

    def reserve_or_unreserve(self):
        name = self.rng.choice(["upgrade", "course"])
        if self.rules.windows.pop(name, None):
            self.scheduler.unreserve(name)
        else:
            self.rules.windows[name], reservation = some_window(
                self.rng, self.model.nodes, self.now, self.teams
            )
            self.scheduler.reserve(name, reservation)

    def claimed(self):
        return nodes_in(hold for job in self.rules.having("claim") for hold in job.holds(job.claim))

    def adopt(self):
        (name, gang, options), teams = self.new_job(), self.rules.teams
        placement, members = some_seats(self.rng, self.model, gang)
        charge = teams.charge(Job(name, gang, 0, 0), placement)
        lefts = [minus(teams.limit(team), teams.usage(team) + charge) for team in teams.path(options["team"])]
        within = all(left >= 0 for each in lefts for left in each.values())
        with refused_unless(adoptable(self.model, gang, placement) and within):
            self.scheduler.adopt(name, gang.build(), members, started=self.now - 1, **options)
            self.rules.adopt(name, gang, placement, self.now - 1, **options)
            self.rules.jobs[name].lost = nodes_of(placement) & self.marks["failed"]

    def update_node(self):
        for index in self.some_nodes():
            node = replace(self.model.nodes[index], resources=self.new_node().resources)
            with refused_unless(self.model.update(index, node)):
                self.cluster.update(node.build(f"n{index}"))

    def go_on_with_a_copy(self):
        self.twins.scheduler = twin_of(self.twins.scheduler, self.rng.choice(WAYS))
        self.scheduler, self.cluster = self.twins.mirrored()

    def forecast(self):
        self.twins.forecast(both=self.rng.randrange(2))

    def end(self, jobs):
        for job in jobs:
            self.scheduler.finish(job.name)
            self.rules.finish(job.name)

    def finish(self):
        self.end(self.some_jobs(self.rules.having("placement")))

    def cancel(self):
        jobs = list(self.rules.jobs.values())
        midway = [job for job in jobs if job.owes or job.claim]
        self.end(self.some_jobs(midway if self.rng.randrange(3) == 0 else jobs))

    def start_afresh(self):
        """Many jobs meet in one pass, on a cluster that has little else."""
        self.end([job for job in self.rules.jobs.values() if not job.placement or self.rng.randrange(4)])
        for _ in range(4):
            self.submit()
        self.step_until_quiet()

    def confirm(self, jobs=None):
        for job in self.some_jobs(self.rules.having("owes")) if jobs is None else jobs:
            self.scheduler.stopped(job.name)
            self.rules.stopped(job.name)

    def confirm_unasked(self):
        for job in self.some_jobs([job for job in self.rules.jobs.values() if not job.owes]):
            with pytest.raises(ValueError, match="no stop or shrink"):
                self.scheduler.stopped(job.name)

    def fail(self):
        self.scheduler.fail(nodes := self.some_nodes())
        self.marks["failed"] |= nodes
        self.rules.fail(nodes)

    def recover(self):
        self.scheduler.recover(nodes := self.some_nodes() | self.some_nodes(self.marks["failed"]))
        back = nodes & self.marks["failed"]
        self.marks["failed"] -= back
        self.marks["preflight"] = (
            self.marks["preflight"] | back if self.preflight else self.marks["preflight"] - back
        )

    def retest(self):
        nodes = self.some_nodes()
        idle = nodes - self.model.busy() - self.marks["failed"]
        idle -= self.claimed()
        assert set(self.scheduler.retest(nodes)) == idle
        self.marks["preflight"] |= idle

    def report(self):
        nodes, result = (
            self.some_nodes(self.marks["preflight"]),
            self.rng.choice(["passed"] * 6 + ["degraded", "failed"]),
        )
        self.scheduler.report(nodes, result)
        self.marks["preflight"] -= nodes
        if result != "passed":
            self.marks["failed" if result == "failed" else "cordoned"] |= nodes
        if result == "failed":
            self.rules.fail(nodes)

    def cordon(self):
        self.cluster.cordon(nodes := self.some_nodes())
        self.marks["cordoned"] |= nodes

    def uncordon(self):
        self.cluster.uncordon(nodes := self.some_nodes(self.marks["cordoned"]))
        self.marks["cordoned"] -= nodes

    def add_node(self):
        if len(self.model.nodes) < 10:
            (index,) = self.model.add([self.new_node()])
            self.cluster.add(self.model.nodes[index].build(f"n{index}"))
            self.marks["preflight"] |= {index} if self.preflight else set()

    def remove_nodes(self):
        if len(self.model.nodes) > 6 and (nodes := self.some_nodes() - self.model.busy()):
            self.cluster.remove(nodes)
            self.model.remove(nodes)
            self.marks = {mark: marked - nodes for mark, marked in self.marks.items()}

    def state(self):
        """Without the order of the queue: a pass that is undone leaves its dates and scores until the next."""
        self.check_jobs_and_nodes()
        return claims_of(self.twins.scheduler), self.cluster.health

    def step(self, attempt=None, seconds=None):
        """Returns whether the pass decided anything. A fair order is revised only as time passes."""
        rules, seconds = self.rules, self.rng.choice([0, 0, 1, 2]) if seconds is None else seconds
        self.now += seconds or 0.125 * (self.order == "fair")
        self.model.cordoned = set().union(*self.marks.values())
        rules.fair_ties, rules.spare_nodes = self.scheduler.pending, set(self.cluster.health["spare"])
        decisions = self.twins.step(self.now, attempt)
        assert [members_of(each.previous) for each in decisions] == [
            rules.running.get(d.job) for d in decisions
        ]
        judge(rules, self.now, decisions, claims_of(self.twins.scheduler))
        assert set(self.cluster.health["spare"]) == rules.spare_nodes
        return bool(decisions)

    def start_as_repair(self):
        if self.rules.jobs:
            name, rules = self.rng.choice(list(self.rules.jobs)), self.rules
            self.model.cordoned = set().union(*self.marks.values())
            rules.fair_ties, rules.spare_nodes = self.scheduler.pending, set(self.cluster.health["spare"])
            decisions = self.scheduler._start_as_repair(name, self.now)
            judge(rules, self.now, decisions, claims_of(self.twins.scheduler), name)
            assert set(self.cluster.health["spare"]) == rules.spare_nodes

    def sleep(self):
        """Until just before `wake_at`."""
        self.step_until_quiet()
        if (time := self.twins.time_before_waking(self.rng)) is not None:
            assert not self.step(seconds=time - self.now)
            self.rules.seen["slept"] += 1

    def troubled_step(self):
        """The first call of Python or the first allocation fails, then the second and so on."""
        before, memory = self.state(), self.rng.randrange(2)

        functions = list(
            filter(callable, (self.scheduler.policy, self.scheduler.order, self.scheduler.victims))
        )
        troubled = self.rng.choice(functions or [Troubled(None)])

        def attempt(now):
            for nth in count(1):
                troubled.calls_left = 0 if memory else nth
                fail_allocation(nth if memory else 0)
                try:
                    return self.scheduler.step(now)
                except (MemoryError, TroubleError):
                    self.rules.seen["undone"] += 1
                finally:
                    troubled.calls_left = 0
                    fail_allocation(0)
                assert self.state() == before

        self.step(attempt)

    def step_until_quiet(self):
        while self.step():
            pass

    def settle(self):
        """Left alone, jobs stop stopping each other."""
        for _ in range(10 + 3 * len(self.rules.jobs)):
            self.confirm(self.rules.having("owes"))
            if not self.step():
                assert not self.rules.having("claim")
                return
        raise AssertionError("it never settles")

    def drain(self):
        """Every job that can fit starts in the end."""
        self.release()
        self.now += 20  # Past every window that ends.
        self.settle()
        while running := self.rules.having("placement"):
            self.end(running[: 1 + len(running) // 2])
            self.settle()
        self.check()
        assert not self.cluster.placements
        assert not any(map(self.could_start_alone, self.rules.jobs.values())), "a job never starts"

    def could_start_alone(self, job):
        """On mixed hardware, only a gang without constraints is sure to find nodes within its team's limit."""
        rules, teams = self.rules, self.rules.teams
        self.model.cordoned |= rules.spare_nodes
        if job.ineligible:
            return False
        if not (limit := teams.whole_limit(job)) or not rules.could_ever_start(job):
            return rules.could_ever_start(job)
        ways = rules.extensions(job, [[] for _ in job.least], job.least, rules.barred(job))
        answers = {covers(limit, teams.charge(job, way)) for way in ways}
        sure = (
            len(job.least) == 1
            and all(isinstance(name, str) for name in limit)
            and self.model.only_role(job.gang).anywhere
        )
        return True in answers and (sure or False not in answers)

    def check_job(self, job):
        status, scheduler = self.scheduler.job(job.name), self.scheduler
        state = (
            "stopping" if job.stopping else "running" if job.placement else "held" if job.held else "waiting"
        )
        assert (status.state, status.estimate) == (state, None if job.estimate == inf else job.estimate)
        assert status.submitted == (None if job.submitted == inf else job.submitted)
        for name in ("priority", "team", "started", "preemptible", "preempts", "held", "user", "qos"):
            assert getattr(status, name) == getattr(job, name)
        if job.team:
            usage = {name: used for name, used in scheduler.usage(job.team).items() if used}
            assert usage == {k: n for k, n in self.rules.teams.usage(job.team).items() if isinstance(k, str)}
        assert set(status.after) == job.awaited

    def check(self):
        self.check_jobs_and_nodes()
        if self.order:
            self.rules.fair_ties = pending = self.scheduler.pending
            aside = {job.name for job in self.rules.jobs.values() if job.held or job.ineligible}
            assert [name for name in pending if name not in aside] == self.rules.pending

    def check_jobs_and_nodes(self):
        scheduler, rules = self.scheduler, self.rules
        self.twins.check()
        assert plain(scheduler.running) == rules.running
        owed = {job.name: job.surplus or job.placement for job in rules.having("owes")}
        assert plain(scheduler.unconfirmed) == owed
        for job in rules.jobs.values():
            self.check_job(job)
        health, seen = self.cluster.health, set()
        for mark, nodes in self.marks.items():
            assert set(health[mark]) == nodes - seen
            seen |= nodes
        spares = set(health["spare"])
        assert not spares & self.model.busy()
        assert set(self.cluster.free) == self.model.nodes.keys() - seen - spares - self.model.busy()


# How often a host does each thing.
OPERATIONS = {
    World.step: 12,
    World.step_until_quiet: 4,
    World.troubled_step: 2,
    World.submit: 9,
    World.finish: 4,
    World.cancel: 3,
    World.start_afresh: 3,
    World.confirm: 6,
    World.confirm_unasked: 1,
    World.fail: 3,
    World.recover: 5,
    World.retest: 1,
    World.report: 3,
    World.cordon: 1,
    World.uncordon: 2,
    World.add_node: 1,
    World.remove_nodes: 1,
    World.update_node: 1,
    World.adopt: 3,
    World.update_job: 4,
    World.release: 1,
    World.set_quota: 1,
    World.reserve_or_unreserve: 3,
    World.forecast: 1,
    World.sleep: 2,
    World.start_as_repair: 2,
    World.go_on_with_a_copy: 2,
    World.settle: 1,
}
