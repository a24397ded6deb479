"""A scheduler beside a twin that has no cache or short cut, and the promises that hold for any step."""

import math
import os
import tempfile
import weakref
from functools import partial

import gangsched as gs
from gangsched._scheduler.audit import progress_of
from tests.property.machine import members_of
from tests.support.journals import recovered, state_of

CHANGES = {
    *("submit", "update", "adopt", "stopped", "finish", "set_quota", "reserve", "unreserve"),
    "_start_as_repair",
    *("fail", "recover", "retest", "report"),
    *("add", "remove", "cordon", "uncordon", "place", "occupy", "release"),
}


class Uncached(gs.Scheduler):
    _shortcuts = False


def plain(answer):
    """In a form that compares equal between two clusters."""
    if isinstance(answer, gs.Decision):
        return answer.kind, answer.job, answer.reason, plain(answer.placement), plain(answer.previous)
    if isinstance(answer, list):
        return [plain(each) for each in answer]
    if isinstance(answer, dict):
        return {key: plain(each) for key, each in answer.items()}
    if isinstance(answer, gs.Placement):
        return members_of(answer)
    return answer


def claims_of(scheduler):
    scheduler._catch_up()
    claims = {job: scheduler._allocations(slot)[2] for job, slot in scheduler._slots.items()}
    return {job: plain(claim) for job, claim in claims.items() if claim is not None}


def limited_usage(scheduler):
    """(used, limit) by team and resource."""
    return {
        (team, resource): (float(scheduler.usage(team).get(resource, 0)), float(limit))
        for team, quota in (scheduler.quotas or {}).items()
        for resource, limit in quota.limit.items()
    }


class Mirrored:
    """Stands for a scheduler or a cluster, and repeats on the twin each call that changes it."""

    def __init__(self, twins, subject):
        self.twins, self.subject = twins, subject

    def __len__(self):
        return len(self.subject)

    def __getattr__(self, name):
        found = getattr(self.subject, name)
        return partial(self.twins.call, found) if name in CHANGES else found


class Twins:
    """Each change must come through `call` or `step`, so that `uncached` gets it too. That one keeps a journal."""

    def __init__(self, scheduler, **options):
        (file, self.journal), self.checks = tempfile.mkstemp(), 0
        os.close(file)
        weakref.finalize(self, os.unlink, self.journal)
        self.scheduler, self.uncached = (
            scheduler,
            Uncached(scheduler.cluster.copy(), journal=self.journal, **options),
        )
        self.news = True  # Since the last step.

    def mirrored(self):
        return Mirrored(self, self.scheduler), Mirrored(self, self.scheduler.cluster)

    def counterpart(self, argument):
        if isinstance(argument, gs.Placement):
            return self.uncached.cluster.placements[self.scheduler.cluster.placements.index(argument)]
        return argument

    def call(self, method, *arguments, **options):
        twin = self.uncached if isinstance(method.__self__, gs.Scheduler) else self.uncached.cluster
        repeat = partial(getattr(twin, method.__name__), *map(self.counterpart, arguments), **options)
        answer = method(*arguments, **options)
        assert plain(repeat()) == plain(answer)
        self.news |= method.__name__ != "stopped"
        return answer

    def step(self, now, attempt=None):
        """`attempt` takes the place of the scheduler's own `step`."""
        s = self.scheduler
        claims, usage, progress = claims_of(s), limited_usage(s), progress_of(s)
        wake_at = (
            self.uncached.wake_at if now % 2 else s.wake_at
        )  # Asking must not be what keeps either right.
        may_lapse = self.news or s.reservations
        decisions = (attempt or s.step)(now)

        # A member's repr has its device too.
        assert repr(plain(decisions)) == repr(plain(self.uncached.step(now))), "short cuts change no decision"
        assert repr(claims_of(s)) == repr(claims_of(self.uncached)), "short cuts change no claim"
        assert s.pending == self.uncached.pending
        assert not decisions or now >= wake_at, f"nothing is decided before wake_at, which was {wake_at}"
        for key, (used, limit) in limited_usage(s).items():
            assert used <= max(limit, usage[key][0]), f"no decision takes a team over its limit: {key}"
        met = {d.job: plain(d.placement) for d in decisions if (d.kind, d.reason) == ("start", "preemption")}
        # A claim that needs a further victim, such as a job adopted on its nodes, has lapsed and been made again.
        claimed = {node for claim in claims.values() for role in claim for node in role}
        renewed = any(d.kind != "start" and not claimed.isdisjoint(d.previous.nodes) for d in decisions)
        lapsed = may_lapse and (renewed or not claims.items() <= (claims_of(s) | met).items())
        if decisions and not lapsed and all(d.reason != "failure" for d in decisions):
            assert progress_of(s) > progress, "each pass that decides anything raises the measure"
        self.news = False
        return decisions

    def time_before_waking(self, rng):
        """A time at which a step must decide nothing, or None."""
        now, wake_at = self.scheduler.now, self.scheduler.wake_at
        if now is None or wake_at <= now + 1:
            return None
        return now + rng.choice((1, 7, 60)) if wake_at == math.inf else math.ceil(wake_at) - 1

    def forecast(self, both):
        """The twin shows later if it has changed anything, unless `both` make one."""
        s = self.scheduler
        starts = s.forecast()
        assert list(starts) == s.pending
        assert all(start >= (-math.inf if s.now is None else s.now) for start in starts.values())
        assert all(start == math.inf for job, start in starts.items() if s.job(job).held)
        assert not both or starts == self.uncached.forecast(), "short cuts change no forecast"

    def check(self):
        s, twin = self.scheduler, self.uncached
        s.check()
        assert s.cluster.health == twin.cluster.health
        assert plain(s.running) == plain(twin.running)
        assert plain(s.unconfirmed) == plain(twin.unconfirmed)
        self.checks += 1
        if self.checks % 64 == 0:
            assert state_of(recovered(self.journal, twin)) == state_of(twin), "the journal has every change"
