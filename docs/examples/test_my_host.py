"""Property tests for a host and a policy of your own. Run it with pytest."""

import gangsched as gs
from gangsched import testing


class MyHost:
    """It keeps its own record of what runs, as a host that starts real processes does."""

    def __init__(self, cluster):
        self.scheduler, self.started = gs.Scheduler(cluster), {}
        self.fail, self.recover = self.scheduler.fail, self.scheduler.recover

    def submit(self, job, gang, priority):
        self.scheduler.submit(job, gang, priority=priority)

    def finish(self, job):
        self.scheduler.finish(job)
        self.started.pop(job, None)

    def step(self, now):
        for decision in self.scheduler.step(now):
            self.started[decision.job] = [] if decision.kind == "stop" else decision.placement.members
        for job in self.scheduler.unconfirmed:
            self.scheduler.stopped(job)

    def members(self):
        return self.started


def test_my_host():
    testing.check_host(MyHost)


def test_my_policy():
    testing.check_policy(lambda view: -view.available("gpu"))
