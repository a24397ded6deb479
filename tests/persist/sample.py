"""The sample of each version, and how its host goes on. No sample or sequel may ever be written again."""

import math
from pathlib import Path

import gangsched as gs
from tests.property.machine import members_of

SAMPLE = Path(__file__).with_name("version-1.gangsched")
SEQUEL = Path(__file__).with_name("version-1-sequel.json")
SAMPLE_2 = Path(__file__).with_name("version-2.gangsched")
SEQUEL_2 = Path(__file__).with_name("version-2-sequel.json")
SAMPLE_3 = Path(__file__).with_name("version-3.gangsched")
SEQUEL_3 = Path(__file__).with_name("version-3-sequel.json")
SAMPLE_4 = Path(__file__).with_name("version-4.gangsched")
SEQUEL_4 = Path(__file__).with_name("version-4-sequel.json")


def go_on(s):
    """Confirms what is owed, and ends the jobs one at a time. Returns the decisions."""
    decisions = []
    s.submit("late", gs.Gang(2, {"gpu": 4}), team="b", estimate=5)
    for now in range(100, 400, 10):
        owing = [job for job in s.running if s.explain(job).reason == "stopping"]
        for job in owing + ["elastic"] * (now == 100 and "elastic" not in owing):
            s.stopped(job)
        for d in s.step(now):
            decisions.append([now, d.kind, d.reason, repr(d.job), members_of(d.placement)])
            if d.kind == "resize" and len(d.placement) < len(d.previous):
                s.stopped(d.job)
        if now > 110 and s.running:
            s.finish(next(iter(s.running)))
        s.check()
    return decisions


def go_on_2(s):
    """Steps whenever `wake_at` says so or a job ends by its estimate. Returns the decisions."""
    decisions, now = [], 30
    s.update("held", held=False)
    s.submit("late", gs.Gang(1), team="new", estimate=15)
    while now < math.inf:
        for job in s.unconfirmed:
            s.stopped(job)
        made = s.step(now)
        decisions += [[now, d.kind, d.reason, d.job, members_of(d.placement)] for d in made]
        if not made:
            ends = {job: s.job(job).started + s.job(job).estimate for job in s.running}
            now = min([max(s.wake_at, now + 1), *ends.values()])
            for job in [job for job, end in ends.items() if end <= now]:
                s.finish(job)
        s.check()
    return decisions
