"""A host that confirms stops at once, and the settings that a kind of case must hold under."""

import pytest

import gangsched as gs
from tests.support.hosts import step

RESERVING = ["easy", 2, "conservative"]
BACKFILLS = ["none", *RESERVING, "greedy"]


def oldest(view):
    return view.waited


def whole(size, **options):
    return gs.Gang(size, **options)


def shared(size, **options):
    return gs.Gang(size, {"gpu": 8}, **options)


each_backfill = pytest.mark.parametrize("backfill", BACKFILLS)
each_reserving_backfill = pytest.mark.parametrize("backfill", RESERVING)
each_order = pytest.mark.parametrize("order", ["fifo", "shortest", "fair", oldest])
each_gang = pytest.mark.parametrize("gang", [whole, shared])
with_and_without_estimates = pytest.mark.parametrize("estimate", [None, 1000])


def settle(s, now=0):
    """Steps until nothing more is decided. Returns each decision's job and kind."""
    made = []
    for _ in range(20):
        decided = step(s, now)
        if not decided:
            return made
        made += decided.items()
        for job in s.unconfirmed:
            s.stopped(job)
    pytest.fail(f"the decisions do not end: {made}")


def pools(**sizes):
    names = [pool for pool, size in sizes.items() for _ in range(size)]
    return gs.Cluster(gs.Node(f"n{i}", {"gpu": 8}, labels={"pool": pool}) for i, pool in enumerate(names))


def replay(cluster, jobs, **options):
    """Each job is a dict of `Trace`'s columns. Returns their first starts."""
    defaults = {"team": None, "priority": 0, "preemptible": True}
    columns = {name: [{**defaults, **job}[name] for job in jobs] for name in {**defaults, **jobs[0]}}
    return gs.simulate(cluster, gs.Trace(**columns), **options).start.tolist()


def job(submit, runtime, gang, **columns):
    return {"submit": submit, "runtime": runtime, "gang": gang, **columns}
