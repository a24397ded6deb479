"""The sample of version 1, and how its host goes on. Neither the file nor its sequel may ever be written again."""

from pathlib import Path

import gangsched as gs
from tests.property.machine import members_of

SAMPLE = Path(__file__).with_name("version-1.gangsched")
SEQUEL = Path(__file__).with_name("version-1-sequel.json")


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
