"""An episode that checks all it can after each operation, and runs a twin without short cuts."""

from collections import Counter

from tests.property.machine import WAYS, twin_of
from tests.property.twins import Twins
from tests.soak.episode import Episode


class AuditedEpisode(Episode):
    def __init__(self, seed, log=None):
        super().__init__(seed, 1, log)
        self.twins = Twins(self.scheduler, **self.options)

    def perform(self, method, *arguments, **options):
        self.seen["audited"] += 1
        if method.__name__ == "step":
            return self.twins.step(*arguments)
        return self.twins.call(method, *arguments, **options)

    def obey(self, d):
        super().obey(d)
        job = self.scheduler.job(d.job)
        assert job.state == ("stopping" if d.kind == "stop" else "running")
        assert d.kind != "start" or job.started == self.now
        if d.kind == "stop" or (d.previous is not None and len(d.placement) < len(d.previous)):
            kept = Counter() if d.kind == "stop" else Counter(d.placement.members.tolist())
            leaving = Counter(self.scheduler.unconfirmed[d.job].members.tolist())
            assert leaving + kept == Counter(d.previous.members.tolist()), "what it must give up is listed"
            return
        new = d.placement.nodes if d.previous is None else d.placement.nodes - d.previous.nodes
        ends = float("inf") if job.estimate is None else job.started + job.estimate
        for window in self.scheduler.reservations.values():
            clear = self.now >= window.end or (self.now < window.start and ends <= window.start)
            assert clear or job.team in window.teams or new.isdisjoint(window.nodes), "it keeps off windows"

    def step(self, seconds=None):
        decisions = super().step(seconds)
        assert self.scheduler.unconfirmed.keys() == self.owed.keys()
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
        self.scheduler = self.twins.scheduler = twin_of(self.scheduler, way)
        self.cluster, self.running = self.scheduler.cluster, self.scheduler.running
        self.twins.check()
        self.seen["reload"] += 1

    def weights(self):
        return super().weights() | {self.sleep: 3, self.forecast: 1.5, self.reload: self.rng.choice((0, 0.7))}
