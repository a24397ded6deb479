"""One seeded episode of the soak: a random cluster, and a host that confirms late and cancels midway.

The host knows only what the decisions told it, and holds each of them against that.
"""

import random
from collections import Counter

import gangsched as gs
from tests.soak.draws import (
    ESTIMATES,
    PRIORITIES,
    TEAMS,
    random_branch,
    random_cluster,
    random_gang,
    random_node,
    random_options,
    random_quota,
    random_reservation,
    random_site,
    random_terms,
)

SETTLING_STEPS = 100


class Episode:
    def __init__(self, seed, check_every=1, log=None, *, calm=False):
        self.rng = rng = random.Random(seed)
        self.check_every, self.log = check_every, log
        self.cluster = random_cluster(rng)
        self.nodes = list(self.cluster.nodes)
        self.options = random_options(rng, len(self.nodes))
        self.options |= {"default_estimate": rng.choice((None, None, 20)), "grow": rng.random() < 0.85}
        # These draws have a stream of their own, so that the others stay as they are.
        self.site = site if (site := random.Random(f"site {seed}")).random() < 0.3 else None
        self.options |= random_site(site, len(self.nodes)) if self.site else {}
        self.awaited, self.first_size = {}, len(self.nodes)
        self.scheduler = gs.Scheduler(self.cluster, **self.options)
        variety = rng.choice((0, 0.25, 0.5))
        self.gangs = [random_gang(rng, len(self.nodes), variety) for _ in range(12)]
        self.terms = [random_terms(rng) for _ in range(32)]
        # Most caches last only while jobs just come and go, and matter only in a long queue.
        self.calm = calm
        self.crowd = rng.choice((12, 40)) if self.calm else 12
        for terms in self.terms if self.calm else ():
            terms.update(estimate=terms["estimate"] or 20, priority=int(rng.random() < 0.03), held=False)
        self.jobs = {}  # Whether each is preemptible.
        self.running = {}
        self.held = set()
        self.unwell = False  # Whether any node may need healing.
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
        answer = self.perform(method, *arguments, **options)
        if self.operations % self.check_every == 0:
            self.scheduler.check()
            self.seen["check"] += 1
        return answer

    def perform(self, method, *arguments, **options):
        return method(*arguments, **options)

    def some_nodes(self):
        return self.rng.sample(self.nodes, min(self.rng.randint(1, 2), len(self.nodes)))

    def submit(self):
        rng, job = self.rng, self.operations
        if len(self.jobs) >= self.crowd:
            return self.finish()
        terms = rng.choice(self.terms)
        self.jobs[job] = terms["preemptible"]
        if terms["held"]:
            self.held.add(job)
        submitted = self.now - rng.choice((-3, 0, 3, 50)) if rng.random() < 0.15 else None
        if site := self.site:
            others = [each for each in self.jobs if each != job]
            after = site.sample(others, min(len(others), site.choice((0, 0, 0, 1, 2))))
            eligible = site.choice((None, None, None, self.now + site.choice((-1, 1, 9))))
            terms = terms | {
                "after": after,
                "eligible": eligible,
                "user": site.choice("uv"),
                "qos": site.choice(("high", "low")),
            }
            self.awaited[job] = after, eligible
        self.call(self.scheduler.submit, job, rng.choice(self.gangs), submitted=submitted, **terms)

    def update(self):
        if not self.jobs:
            return
        rng, job = self.rng, self.rng.choice(list(self.jobs))
        values = {
            "priority": PRIORITIES,
            "estimate": ESTIMATES,
            "team": (None, *TEAMS),
            "held": (False, True),
        }
        changes = {name: rng.choice(values[name]) for name in rng.sample(list(values), rng.randint(1, 2))}
        self.call(self.scheduler.update, job, **changes)
        if "held" in changes:
            (self.held.add if changes["held"] else self.held.discard)(job)

    def release(self):
        for job in sorted(self.held, key=str):
            self.call(self.scheduler.update, job, held=False)
        self.held.clear()

    def set_quota(self):
        team, quota = self.rng.choice(TEAMS), random_quota(self.rng, len(self.nodes))
        if self.site and self.options["quotas"]:
            quota = random_branch(self.site, self.first_size, self.site.choice(("dept", None)))
        self.call(self.scheduler.set_quota, team, quota)

    def reserve_or_unreserve(self):
        name = self.rng.choice(("upgrade", "course", "demo"))
        if name in self.scheduler.reservations:
            self.call(self.scheduler.unreserve, name)
        else:
            self.call(self.scheduler.reserve, name, random_reservation(self.rng, self.nodes, self.now))

    def finish(self, job=None):
        if job is None and not self.jobs:
            return
        job = self.rng.choice(list(self.jobs)) if job is None else job
        self.seen["cancelled midway"] += job in self.owed
        self.call(self.scheduler.finish, job)
        for known in (self.jobs, self.running, self.owed, self.lost, self.awaited):
            known.pop(job, None)
        self.held.discard(job)

    def finish_running(self):
        if self.running:
            self.finish(self.rng.choice(list(self.running)))

    def confirm(self):
        if self.owed:
            job = self.rng.choice(list(self.owed))
            self.call(self.scheduler.stopped, job)
            if self.owed.pop(job) == "stop":
                del self.running[job]
                self.lost.pop(job, None)

    def fail(self):
        nodes, self.unwell = self.some_nodes(), True
        if self.rng.random() < 0.5:
            self.call(self.scheduler.fail, nodes)
        else:
            self.call(self.scheduler.report, nodes, "failed")
        for job, placement in self.running.items():
            if hit := {node for node in nodes if node in placement.nodes}:
                self.lost.setdefault(job, set()).update(hit)

    def sicken(self):
        self.unwell = True
        if self.rng.random() < 0.5:
            self.call(self.scheduler.retest, self.some_nodes())
        else:
            self.call(self.scheduler.report, self.some_nodes(), "degraded")

    def heal(self):
        if not self.unwell:
            return
        health = self.cluster.health
        self.unwell = bool(health["failed"])  # Recovered nodes may go into preflight.
        if health["failed"]:
            self.call(self.scheduler.recover, health["failed"])
        if health["cordoned"]:
            self.call(self.cluster.uncordon, health["cordoned"])
        if health["preflight"]:
            self.call(self.scheduler.report, health["preflight"], "passed")

    def resize_cluster(self):
        self.unwell = True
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
        if self.operations % self.check_every == 0:
            assert self.scheduler.running == self.running, "the decisions tell the host all that runs"
        assert self.lost.keys() <= self.owed.keys(), "a step deals with every lost member"
        return decisions

    def obey(self, d):
        if self.log:
            self.log("   ", d.kind, d.job, d.reason, d.placement.members)
        self.seen[f"{d.kind} for {d.reason}"] += 1
        before, lost = self.running.get(d.job), self.lost.pop(d.job, set())
        assert (before is None) == (d.kind == "start"), "only a waiting job starts"
        assert d.kind != "start" or d.job not in self.held, "a held job does not start"
        after, eligible = self.awaited.get(d.job, ((), None))
        assert self.jobs.keys().isdisjoint(after), "a job starts after those that it waits for"
        assert eligible is None or eligible <= self.now, "a job starts once it is eligible"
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
        assert d.kind != "resize" or self.options["grow"], "a job grows only if jobs may"
        assert d.kind != "repair" or len(d.placement) == len(before), "a repair replaces every lost member"

    def settle(self):
        for _ in range(SETTLING_STEPS):
            while self.owed:
                self.confirm()
            if not self.step(0) and not self.step(0):
                return
        raise AssertionError("jobs stop each other for ever")

    def drain(self):
        """With no more arrivals, every job runs, but for those that never can."""
        self.release()
        for name in list(self.scheduler.reservations):
            self.call(self.scheduler.unreserve, name)
        self.now += 10 * bool(self.site)
        self.settle()
        while self.running:
            for job in list(self.running):
                self.finish(job)
            self.settle()
        quotas = self.scheduler.quotas or {}
        for job in self.scheduler.pending:
            why, team = self.scheduler.explain(job), self.scheduler.job(job).team
            limited = (team in quotas and quotas[team].limit) or (
                self.site and why.reason in ("quota", "dependency")
            )
            assert why.verdict in ("never", "unknown") or limited or self.options["spares"], f"starved: {why}"
        assert not self.cluster.placements, "nothing stays charged"
        for team in quotas:
            assert not any(self.scheduler.usage(team).values()), "usage returns to 0"

    def weights(self):
        if self.calm:
            usual = {
                self.submit: 25,
                self.step: 30,
                self.finish_running: 15,
                self.finish: 1,
                self.confirm: 10,
            }
            return usual | {self.update: 0.3, self.release: 0.3, self.fail: 0.1, self.heal: 1}
        return {
            self.submit: 25,
            self.step: 30,
            self.finish: 10,
            self.confirm: self.rng.choice((3, 10, 40)),
            self.fail: self.rng.choice((0, 2, 6)),
            self.update: self.rng.choice((0, 3, 8)),
            self.release: 0.5,
            self.set_quota: self.rng.choice((0, 0, 1)),
            self.reserve_or_unreserve: self.rng.choice((0, 2, 4)),
            self.sicken: 1,
            self.heal: 4,
            self.resize_cluster: self.rng.choice((0, 0.3)),
            self.settle: 0.3,
        }

    def run(self, length):
        weights = self.weights()
        while self.operations < length:
            for act in self.rng.choices(list(weights), list(weights.values()), k=50):
                act()
        self.heal()
        self.heal()
        self.drain()
        self.scheduler.check()
