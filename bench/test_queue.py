"""A pass over 100,000 waiting jobs on 7,500 nodes, beside trying each of them, and a year with failures."""

import time

import pytest

import gangsched as gs
from bench.hosts import MIXED, NODES, PLAIN, SETTINGS, Backlog

WAITING, ROUNDS = 100_000, 50
# A conservative pass may reserve for every job, and is too slow over the whole queue.
SHORT_QUEUES = {("plain", "conservative"): 10_000, ("mixed", "conservative"): 300}


@pytest.fixture(
    scope="module",
    params=[(shapes, setting) for shapes in ("plain", "mixed") for setting in SETTINGS],
    ids=", ".join,
)
def backlog(request):
    shapes, setting = request.param
    waiting = SHORT_QUEUES.get(request.param, WAITING)
    backlog = Backlog(PLAIN if shapes == "plain" else MIXED, setting, waiting)
    backlog.name = f"{waiting:,} {shapes}, {setting}"
    return backlog


@pytest.mark.benchmark(timer=time.thread_time)
def test_pass_after_a_finish(measure, backlog):
    before = set(backlog.running)
    work = f"pass after a finish: {backlog.name}"
    measure(work, backlog.step, unit="pass", setup=backlog.finish_one, rounds=ROUNDS, mean=True)
    backlog.obey()
    backlog.scheduler.check()
    assert len(backlog.scheduler.pending) >= 0.8 * backlog.waiting
    assert set(backlog.running) - before


@pytest.mark.benchmark(timer=time.thread_time)
def test_trying_each_job(measure, backlog):
    backlog.obey()
    backlog.settle()
    gangs = [backlog.gangs[job] for job in backlog.scheduler.pending]
    cluster = backlog.cluster

    def try_each():
        for gang in gangs:
            if (placement := cluster.place(gang)) is not None:
                cluster.release(placement)

    measure(
        f"pass after a finish: {backlog.name}", try_each, unit="pass", peer="trying each", target=10, rounds=3
    )
    backlog.scheduler.check()


def test_pass_after_no_change(measure, backlog):
    backlog.obey()
    backlog.settle()
    measure(f"pass after no change: {backlog.name}", backlog.step, unit="pass", rounds=1000)
    assert backlog.decisions == []


@pytest.mark.benchmark(timer=time.thread_time)
def test_a_year_with_failures(measure):
    cluster, trace = gs.Cluster.uniform(NODES, {"gpu": 8}), gs.generate_trace(NODES, 365, rng=0)
    options = {
        "faults": gs.Faults(0.005),
        "checkpoints": gs.Checkpoints(1800, 30),
        "restart_time": 300,
        "spares": 8,
    }
    result = measure(
        "a year with failures", lambda: gs.simulate(cluster, trace, **options), unit="year", rounds=2
    )
    hours = result.gpu_hours()
    assert hours["lost"] > 0
    assert sum(hours.values()) == pytest.approx(8 * NODES * result.summary()["makespan"] / 3600)
