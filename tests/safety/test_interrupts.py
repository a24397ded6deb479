"""Ctrl-C ends a long call, and leaves everything as it was."""

import signal
from ctypes import byref, c_int64

import numpy as np
import pytest

import gangsched as gs
from gangsched import fanout
from gangsched._persist.schedulers import describe_scheduler
from tests.capi.table import C, api, refused


def interrupt(call, inside):
    """Raises KeyboardInterrupt from the fourth signal in a row that finds Python at one instruction of `inside`.

    Compiled code that never looks for signals gets only one, once it has returned.
    """
    places = []

    def handle(_, frame):
        places.append((frame.f_code.co_name, frame.f_lasti))
        if places[-4:] == [(inside, frame.f_lasti)] * 4:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def idle(nodes=20_000, **options):
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8, "cpu": 64}, topology={"block": 1000, "rack": 10})
    return gs.Scheduler(cluster, **options)


def long_queue():
    """Its last job fits now, but only if it delays none of the others."""
    s = idle(backfill="conservative")
    for job in range(199):
        s.submit(job, gs.Gang(100), estimate=100 + job)
    s.step(0)
    gangs = [gs.Gang(size, {"gpu": 5}, within="block") for size in range(500, 1000, 50)]
    for job in range(200, 3000):
        s.submit(job, gangs[job % 10], estimate=100 + job % 97)
    s.submit(3000, gs.Gang(1), estimate=1e6)
    return s


def many_preemptions():
    s, victim, gang = idle(), gs.Gang(5), gs.Gang(9, {"gpu": 5}, within="rack")
    for job in range(4000):
        s.submit(job, victim)
    s.step(0)
    for job in range(4000, 6000):
        s.submit(job, gang, priority=1)
    return s


def hard_gang(count):
    """Its roles fit a rack only in part, and no bound says how much of each does."""
    shapes = [{"gpu": 1 + i % 5, "cpu": 29 - 4 * i % 23} for i in range(count)]
    roles = {f"role{i}": gs.Gang(6 + i % 3, shape, min_size=1) for i, shape in enumerate(shapes)}
    return gs.Gang.of(roles, within="rack")


def many_searches():
    s, gang = idle(1000), hard_gang(5)
    for job in range(100):
        s.submit(job, gang)
    return s


def one_after_another(jobs, size):
    return gs.Trace(np.arange(jobs) * 2, np.ones(jobs), np.full(jobs, size))


def step(s):
    s.step(1)


def search(s):
    s.cluster.place(hard_gang(20))


def count_flapping(_):
    changes = fanout.Changes(np.arange(16_000), 0, ["leave", "join"] * 8000)
    fanout.count([fanout.Service(range(200), range(200))] * 20_000, changes)


SMALL = [gs.Gang(1, {"cpu": "1m"})] * 200_000
# How to make a scheduler, a call that takes long, and the function in which that calls the core.
CASES = {
    "deep backfill": (long_queue, step, "step"),
    "many preemptions": (many_preemptions, step, "step"),
    "many searches": (many_searches, step, "step"),
    "one search": (idle, search, "search"),
    "forecast": (long_queue, lambda s: s.forecast(), "_work_out"),
    "explain": (long_queue, lambda s: s.explain(2999).start, "_work_out"),
    "many gangs": (idle, lambda s: s.cluster.place_many(SMALL, "spread"), "place_many"),
    "many sizes": (
        lambda: idle(100_000),
        lambda s: s.cluster.place_many([1] * 100_000, "random"),
        "place_many",
    ),
    "replay": (
        idle,
        lambda s: gs.simulate(s.cluster, one_after_another(9000, 1), policy="random"),
        "_run",
    ),
    "pod by pod": (
        idle,
        lambda s: gs.simulate(s.cluster, one_after_another(20_000, 20_000), pod_by_pod=True),
        "replay_pod_by_pod",
    ),
    "fan-out": (idle, count_flapping, "count"),
}


def state(s):
    """All but the effort spent, and whether a pass is known to be needless."""
    saved = describe_scheduler(s)
    saved.passes = saved.attempts = saved.settled_until = 0
    return saved, s.cluster.available("cpu").tolist(), s.cluster.placements, s.cluster._commits


@pytest.mark.parametrize(("new_scheduler", "call", "inside"), CASES.values(), ids=CASES)
def test_a_long_call_is_interrupted(new_scheduler, call, inside):
    s = new_scheduler()
    before = state(s)
    interrupt(lambda: call(s), inside)
    assert state(s) == before


def test_a_c_call_gives_a_status_and_python_then_gets_the_interrupt():
    s, statuses = long_queue(), []
    before, handle = state(s), api.scheduler_of(s)

    def c_step():
        # The interrupt comes as soon as Python runs again, so it is compiled code that keeps the status.
        statuses.extend(map(api.step, [handle], [1], [None], [0], [byref(c_int64())]))

    interrupt(c_step, "c_step")
    refused(*statuses, "KeyboardInterrupt", C.FAILED)
    assert state(s) == before
