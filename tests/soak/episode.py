"""One seeded episode of the soak: a random cluster, and a host that confirms late and cancels midway.

The host knows only what the decisions told it, and holds each of them against that.
"""

import random
from collections import Counter

import gangsched as gs

LEVELS = ("block", "rack", "node")
TEAMS = ("a", "b", "c")
SETTLING_STEPS = 100


def random_node(rng, index):
    labels = {"block": f"b{rng.randrange(2)}", "rack": f"r{rng.randrange(3)}", "model": rng.choice("xxy")}
    if rng.random() < 0.05:
        del labels["rack"]
    resources = {"gpu": rng.choice((2, 4, 4)), "cpu": rng.choice((4, 8))}
    return gs.Node(f"m{index}", resources, labels=labels, taints=["t:NoSchedule"] * (rng.random() < 0.1))


def random_cluster(rng):
    size = rng.randint(60, 140) if rng.random() < 0.05 else rng.randint(2, 16)
    if rng.random() < 0.5:
        return gs.Cluster.uniform(size, {"gpu": 4, "cpu": 8}, topology={"block": 8, "rack": 4})
    return gs.Cluster([random_node(rng, index) for index in range(size)], topology=LEVELS[:2])


def random_role(rng, largest, variety):
    def sometimes(*values):
        return rng.choice(values) if rng.random() < variety else None

    segment = sometimes(None, ("rack", 2), ("node", 2), ("block", 2))
    unit = 2 if segment else 1
    units = rng.randint(1, max(largest // unit, 1))
    return gs.Gang(
        units * unit,
        sometimes({"gpu": 1}, {"gpu": 2, "cpu": "1500m"}, {"cpu": 3}, {"gpu": 4}),
        min_size=rng.randint(1, units) * unit if rng.random() < 0.3 else None,
        selector=sometimes(None, "model!=y", "model!=x"),
        tolerations=sometimes(["t"]) or (),
        within=sometimes(None, "block", "rack"),
        near=sometimes(None, "block", "rack"),
        spread=None if segment else sometimes(None, "rack", "node"),
        segment=segment,
    )


def random_gang(rng, nodes, variety):
    if rng.random() < variety / 2:
        roles = {name: random_role(rng, 3, variety) for name in "pqr"[: rng.randint(1, 3)]}
        return gs.Gang.of(roles, within=rng.choice((None, None, "block")), near=rng.choice((None, "rack")))
    return random_role(rng, rng.choice((2, nodes // 2, nodes)), variety)


def random_quota(rng, nodes):
    resource, guaranteed = rng.choice(("gpu", "gpu", "cpu")), rng.randint(0, 2 * nodes)
    limit = rng.choice((None, {resource: guaranteed + rng.randint(0, 2 * nodes)}, {"gpu": 3 * nodes}))
    return gs.Quota(rng.choice((None, {resource: guaranteed}, {resource: guaranteed})), limit=limit)


def largest_first(view):
    return view.size


def highest_first(view):
    return view.nodes


def random_options(rng, nodes):
    return {
        "backfill": rng.choice(("none", "easy", "easy", "conservative", 2, "greedy")),
        "order": rng.choice(("fifo", "fifo", "shortest", "fair", largest_first)),
        "policy": rng.choice(("best_fit", "first_fit", "spread", "tight", "random", highest_first)),
        "quotas": rng.choice((None, {team: random_quota(rng, nodes) for team in TEAMS})),
        "preemption": rng.random() < 0.9,
        "spares": rng.choice((0, 0, 0, 1, 2, [0])),
        "preflight": rng.random() < 0.3,
        "rng": rng.getrandbits(32),
    }


class Episode:
    def __init__(self, seed, check_every=1, log=None):
        self.rng = rng = random.Random(seed)
        self.check_every, self.log = check_every, log
        self.cluster = random_cluster(rng)
        self.nodes = list(self.cluster.nodes)
        self.options = random_options(rng, len(self.nodes))
        self.scheduler = gs.Scheduler(self.cluster, **self.options)
        variety = rng.choice((0, 0.25, 0.5))
        self.gangs = [random_gang(rng, len(self.nodes), variety) for _ in range(12)]
        self.jobs = {}  # Whether each is preemptible.
        self.running = {}
        self.owed = {}  # The kind of decision that each has yet to confirm.
        self.lost = {}  # The nodes that failed under each.
        self.now = self.operations = 0
        self.seen = Counter()
        if log:
            log(self.options, *((index, self.cluster.node(index)) for index in self.nodes), sep="\n")

    def call(self, method, *arguments, **options):
        """One operation."""
        if self.log:
            self.log(method.__name__, *arguments, options or "")
        self.operations += 1
        answer = method(*arguments, **options)
        if self.operations % self.check_every == 0:
            self.scheduler.check()
            self.seen["check"] += 1
        return answer

    def some_nodes(self):
        return self.rng.sample(self.nodes, min(self.rng.randint(1, 2), len(self.nodes)))

    def submit(self):
        rng, job = self.rng, self.operations
        if len(self.jobs) >= 12:
            return self.finish()
        self.jobs[job] = rng.random() < 0.85
        self.call(
            self.scheduler.submit,
            job,
            rng.choice(self.gangs),
            estimate=rng.choice((None, 0, 1, 5, 10, 10, 40, 100)),
            priority=rng.choice((-1, 0, 0, 0, 1, 2)),
            team=rng.choice((None, *TEAMS)),
            preemptible=self.jobs[job],
        )

    def finish(self, job=None):
        if job is None and not self.jobs:
            return
        job = self.rng.choice(list(self.jobs)) if job is None else job
        self.seen["cancelled midway"] += job in self.owed
        self.call(self.scheduler.finish, job)
        for known in (self.jobs, self.running, self.owed, self.lost):
            known.pop(job, None)

    def confirm(self):
        if self.owed:
            job = self.rng.choice(list(self.owed))
            self.call(self.scheduler.stopped, job)
            if self.owed.pop(job) == "stop":
                del self.running[job]
                self.lost.pop(job, None)

    def fail(self):
        nodes = self.some_nodes()
        if self.rng.random() < 0.5:
            self.call(self.scheduler.fail, nodes)
        else:
            self.call(self.scheduler.report, nodes, "failed")
        for job, placement in self.running.items():
            if hit := {node for node in nodes if node in placement.nodes}:
                self.lost.setdefault(job, set()).update(hit)

    def sicken(self):
        if self.rng.random() < 0.5:
            self.call(self.scheduler.retest, self.some_nodes())
        else:
            self.call(self.scheduler.report, self.some_nodes(), "degraded")

    def heal(self):
        health = self.cluster.health
        if health["failed"]:
            self.call(self.scheduler.recover, health["failed"])
        if health["cordoned"]:
            self.call(self.cluster.uncordon, health["cordoned"])
        if health["preflight"]:
            self.call(self.scheduler.report, health["preflight"], "passed")

    def resize_cluster(self):
        if self.rng.random() < 0.5:
            self.call(self.cluster.add, random_node(self.rng, 1000 + self.operations))
        elif len(self.nodes) > 2 and (idle := list(self.cluster.free | self.cluster.health["spare"])):
            self.call(self.cluster.remove, self.rng.choice(idle))
        self.nodes = list(self.cluster.nodes)

    def step(self, seconds=None):
        self.now += self.rng.choice((0, 1, 1, 5, 20)) if seconds is None else seconds
        decisions = self.call(self.scheduler.step, self.now)
        assert len({d.job for d in decisions}) == len(decisions), "a job gets one decision a step"
        for decision in decisions:
            self.obey(decision)
        assert self.scheduler.running == self.running, "the decisions tell the host all that runs"
        assert self.lost.keys() <= self.owed.keys(), "a step deals with every lost member"
        if any(d.reason == "preemption" and d.kind != "start" for d in decisions):
            reasons = (self.scheduler.explain(job).reason for job in self.scheduler.pending)
            assert "preempting" in reasons, "no stop without a plan"
        return decisions

    def obey(self, d):
        if self.log:
            self.log("   ", d.kind, d.job, d.reason, d.placement.members)
        self.seen[f"{d.kind} for {d.reason}"] += 1
        before, lost = self.running.get(d.job), self.lost.pop(d.job, set())
        assert (before is None) == (d.kind == "start"), "only a waiting job starts"
        assert self.owed.get(d.job) != "stop", "a stopping job gets no other decision"
        assert d.kind == "start" or (d.reason == "failure") == bool(lost), "a failure is given as the reason"
        self.running[d.job] = d.placement
        if d.kind == "stop" or (d.kind == "resize" and len(d.placement) < len(before)):
            assert d.job not in self.owed, "one confirmation answers one decision"
            assert d.placement.nodes <= before.nodes, "a shrink moves nobody"
            assert d.kind == "stop" or d.placement.nodes.isdisjoint(lost), "a shrink drops the lost members"
            assert lost or (self.jobs[d.job] and self.options["preemption"]), "it may be preempted"
            self.owed[d.job] = d.kind
            return
        new = Counter(d.placement.members.tolist())
        kept = Counter(node for node in (before.members.tolist() if before else ()) if node not in lost)
        assert kept <= new, "survivors stay"
        assert d.kind != "repair" or len(d.placement) == len(before), "a repair replaces every lost member"
        assert gs.NodeSet(list(new - kept)) <= self.cluster.health["ready"], "new members are on ready nodes"

    def settle(self):
        for _ in range(SETTLING_STEPS):
            while self.owed:
                self.confirm()
            if not self.step(0) and not self.step(0):
                return
        raise AssertionError("jobs stop each other for ever")

    def drain(self):
        """With no more arrivals, every job runs, but for those that never can."""
        self.settle()
        while self.running:
            for job in list(self.running):
                self.finish(job)
            self.settle()
        for job in self.scheduler.pending:
            why = self.scheduler.explain(job)
            limited = self.options["quotas"] and any(quota.limit for quota in self.options["quotas"].values())
            assert why.verdict in ("never", "unknown") or limited or self.options["spares"], f"starved: {why}"
        assert not self.cluster.placements, "nothing stays charged"
        for team in self.options["quotas"] or ():
            assert not any(self.scheduler.usage(team).values()), "usage returns to 0"

    def run(self, length):
        weights = {
            self.submit: 25,
            self.step: 30,
            self.finish: 10,
            self.confirm: self.rng.choice((3, 10, 40)),
            self.fail: self.rng.choice((0, 2, 6)),
            self.sicken: 1,
            self.heal: 4,
            self.resize_cluster: 0.3,
            self.settle: 0.3,
        }
        while self.operations < length:
            for act in self.rng.choices(list(weights), list(weights.values()), k=20):
                act()
        self.heal()
        self.heal()  # Recovered nodes may have gone into preflight.
        self.drain()
        self.scheduler.check()
