"""An episode that checks every decision in full, and runs a twin without short cuts."""

from collections import Counter

import gangsched as gs
from tests.property.machine import WAYS, twin_of
from tests.property.twins import Twins
from tests.soak.episode import Episode


class AuditedEpisode(Episode):
    def __init__(self, seed, check_every, log=None, *, calm=False):
        super().__init__(seed, min(check_every, 5), log, calm=calm)
        self.twins = Twins(self.scheduler, **self.options)

    def perform(self, method, *arguments, **options):
        self.seen["audited"] += 1
        if method.__name__ == "step":
            return self.twins.step(*arguments)
        return self.twins.call(method, *arguments, **options)

    def obey(self, d):
        before = Counter(d.previous.members.tolist() if d.previous else ())
        after, lost = Counter(d.placement.members.tolist()), self.lost.get(d.job, ())
        super().obey(d)
        job = self.scheduler.job(d.job)
        assert job.state == ("stopping" if d.kind == "stop" else "running")
        assert d.kind != "start" or job.started == self.now
        if d.kind == "stop" or after.total() < before.total():
            assert d.reason == "failure" or self.now >= job.started + self.scheduler.min_runtime
            leaving = Counter(self.scheduler.unconfirmed[d.job].members.tolist())
            assert leaving == (before if d.kind == "stop" else before - after), (
                "what it must give up is listed"
            )
            return
        kept = Counter({node: members for node, members in before.items() if node not in lost})
        new = gs.NodeSet(list(after - kept))
        assert kept <= after, "survivors stay"
        assert new <= self.cluster.health["ready"], "new members are on ready nodes"
        ends = float("inf") if job.estimate is None else job.started + job.estimate
        for window in self.scheduler.reservations.values():
            clear = self.now >= window.end or (self.now < window.start and ends <= window.start)
            assert clear or job.team in window.teams or new.isdisjoint(window.nodes), "it keeps off windows"

    def step(self, seconds=None):
        decisions = super().step(seconds)
        assert self.scheduler.unconfirmed.keys() == self.owed.keys()
        if any(d.reason == "preemption" and d.kind != "start" for d in decisions):
            reasons = (self.scheduler.explain(job).reason for job in self.scheduler.pending)
            assert "preempting" in reasons, "no stop without a plan"
        return decisions

    def sleep(self):
        """Until just before `wake_at`."""
        self.step()
        self.step(0)
        if (time := self.twins.time_before_waking(self.rng)) is not None:
            assert not self.step(time - self.now)
            self.seen["sleep"] += 1

    def forecast(self):
        self.twins.forecast(both=self.rng.random() < 0.5)
        self.seen["forecast"] += 1

    def reload(self):
        """The twin goes on as it is, so that it shows what a copy or a file has lost."""
        way = self.rng.choice(WAYS)
        if self.log:
            self.log(way.__name__)
        assert self.scheduler.running == self.running, "the decisions tell the host all that runs"
        self.scheduler = self.twins.scheduler = twin_of(self.scheduler, way)
        self.cluster, self.running = self.scheduler.cluster, self.scheduler.running
        self.twins.check()
        self.seen["reload"] += 1

    def weights(self):
        return super().weights() | {self.sleep: 3, self.forecast: 1.5, self.reload: 0.1 if self.calm else 0.5}
