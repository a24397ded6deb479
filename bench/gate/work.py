"""The work that the gate counts. This file is the program that valgrind runs.

Each function sets up, and then does its work inside `counted`. The inputs come from `random.random` alone, whose
stream Python keeps from release to release, and share nothing with the timed benchmarks, which are free to change.
"""

import ctypes
import gc
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from random import Random
from typing import Any

import gangsched as gs
from gangsched import fanout

NODES, ALIVE, CYCLES = 7500, 32, 4096
NODE = {"gpu": 8, "cpu": 128, "memory": 1024 << 30}


@cache
def probe() -> ctypes.PyDLL:
    library = ctypes.PyDLL(os.environ["GANGSCHED_GATE_PROBE"])
    library.churn.argtypes = ctypes.py_object, ctypes.py_object, ctypes.c_char_p, ctypes.c_long
    library.churn.restype = ctypes.c_long
    return library


@contextmanager
def counted(name: str, units: int) -> Iterator[None]:
    label = f"{units} {name}".encode()
    gc.disable()  # When it runs depends on all that was imported.
    probe().start()
    yield
    probe().stop(label)
    gc.enable()


def draws(seed: int, bound: int, count: int) -> list[int]:
    rng = Random(seed)
    return [int(rng.random() * bound) for _ in range(count)]


def labelled() -> tuple[gs.Cluster, list[gs.Gang]]:
    """Gangs of 1 to 1,024, whose selector matches 90% of the nodes."""
    models = ["h100" if draw else "a100" for draw in draws(0, 10, NODES)]
    cluster = gs.Cluster([gs.Node(f"n{i}", {"gpu": 8}, labels={"model": m}) for i, m in enumerate(models)])
    return cluster, [gs.Gang(2**power, selector="model=h100") for power in range(11)]


def churn(cluster: gs.Cluster, gangs: list[gs.Gang]) -> int:
    """Releases the oldest placement before each new one. Returns how many fitted."""
    place, release, alive, placed = cluster.place, cluster.release, [None] * ALIVE, 0
    for cycle, gang in enumerate(gangs):
        if (old := alive[cycle % ALIVE]) is not None:
            release(old)
        alive[cycle % ALIVE] = new = place(gang)
        placed += new is not None
    return placed


def count_churn(name: str, cluster: gs.Cluster, gangs: list[gs.Gang], cycles: int) -> None:
    chosen = [gangs[draw] for draw in draws(1, len(gangs), cycles)]
    with counted(name, cycles):
        placed = churn(cluster, chosen)
    assert placed > cycles / 2
    cluster.check()


def python() -> None:
    count_churn("release and place from Python", *labelled(), CYCLES)


def c_api() -> None:
    cluster, gangs = labelled()
    choices = bytes(draws(1, len(gangs), CYCLES))
    with counted("release and place from C", CYCLES):
        placed = probe().churn(cluster, gangs, choices, CYCLES)
    assert placed > CYCLES / 2
    cluster.check()


def fragmented(requests: list[dict[str, int] | None], members: int) -> gs.Cluster:
    """Filled with small gangs, of which a random half then end."""
    cluster = gs.Cluster.uniform(NODES, NODE, topology={"zone": 1500, "block": 300, "rack": 20})
    gangs = [gs.Gang(size, request) for size in (1, 3, 8) for request in requests]
    running = [cluster.place(gangs[draw]) for draw in draws(2, len(gangs), members // 4)]
    for placement, ends in zip(running, draws(3, 2, len(running)), strict=True):
        if ends and placement is not None:
            cluster.release(placement)
    return cluster


def shared() -> None:
    requests = [{"gpu": gpus, "cpu": 12 * gpus, "memory": gpus * 100 << 30} for gpus in (1, 2, 4)]
    gangs = [gs.Gang(size, request) for size in (1, 6, 64) for request in requests]
    count_churn("shared members", fragmented(requests, 20_000), gangs, 500)


def topology() -> None:
    gangs = [gs.Gang(8, within="rack"), gs.Gang(64, within="block", near="rack"), gs.Gang(200, near="rack")]
    count_churn("within and near racks", fragmented([None], NODES), gangs, 500)


def drawn_trace(jobs: int) -> gs.Trace:
    runtime = [60 + draw for draw in draws(4, 7200, jobs)]
    return gs.Trace(
        submit=sorted(draws(5, 200 * jobs, jobs)),
        runtime=runtime,
        size=[2**power for power in draws(6, 12, jobs)],
        estimate=[each * (1 + draw) for each, draw in zip(runtime, draws(7, 4, jobs), strict=True)],
    )


def count_replay(name: str, cluster: gs.Cluster, trace: gs.Trace, **options: Any) -> dict[str, Any]:
    with counted(f"{name}, for each job", len(trace)):
        result = gs.simulate(cluster, trace, **options)
    summary = result.summary()
    assert summary["started"] == len(trace)
    assert (result.start[1:] < result.start[:-1]).any(), "nothing was backfilled"
    return summary


def replay() -> None:
    count_replay("EASY replay", gs.Cluster.uniform(NODES, {"gpu": 8}), drawn_trace(5000), backfill="easy")


def features() -> None:
    jobs, teams = 2000, [f"t{team}" for team in range(8)]
    cluster = gs.Cluster.uniform(NODES, {"gpu": 8}, topology={"block": 500, "rack": 20})
    trace = drawn_trace(jobs)
    shapes = {
        "near": lambda size: gs.Gang(size, near="rack"),
        "within": lambda size: gs.Gang(
            size, within="rack" if size <= 16 else "block" if size <= 256 else None
        ),
        "shared": lambda size: gs.Gang(4 * size, {"gpu": 2}) if size <= 8 else gs.Gang(size),
    }
    for name, gang in shapes.items():
        count_replay(f"replay with {name} gangs", cluster, trace.replace(gang=gang))
    count_replay("conservative replay", cluster, trace, backfill="conservative")

    restarts = {"checkpoints": gs.Checkpoints(1800, 30), "restart_time": 300}
    ranked = trace.replace(priority=draws(13, 3, jobs))
    assert count_replay("replay with priorities", cluster, ranked, **restarts)["preemptions"]
    owned = trace.replace(team=[teams[draw] for draw in draws(14, len(teams), jobs)])
    quotas = dict.fromkeys(teams, gs.Quota({"gpu": NODES}))
    assert count_replay("replay with teams", cluster, owned, quotas=quotas, **restarts)["preemptions"]


def passes() -> None:
    jobs, rounds = 10_000, 100
    scheduler = gs.Scheduler(gs.Cluster.uniform(NODES, {"gpu": 8}, topology={"rack": 20}), backfill="easy")
    gangs = [gs.Gang(2**power) for power in range(9)]
    for job, (shape, seconds) in enumerate(zip(draws(8, 9, jobs), draws(9, 86_400, jobs), strict=True)):
        scheduler.submit(job, gangs[shape], estimate=600 + seconds)
    running = deque(decision.job for decision in scheduler.step(0))
    waiting = len(scheduler.pending)
    with counted("pass after a finish", rounds):
        for now in range(rounds):
            scheduler.finish(running.popleft())
            running.extend(decision.job for decision in scheduler.step(now))
    assert jobs / 2 < len(scheduler.pending) < waiting
    scheduler.check()


def fan_out() -> None:
    events, services = 20_000, [fanout.Service(range(NODES), range(NODES))] * 2
    pods = zip(
        draws(10, NODES, events // 2), draws(11, 2, events // 2), draws(12, 2, events // 2), strict=True
    )
    kinds = ("leave", "join"), ("unready", "ready")
    rows = [(node, kind, service) for node, pair, service in pods for kind in kinds[pair]]
    changes = fanout.Changes([event / 100 for event in range(events)], *zip(*rows, strict=True))
    for mode in ("slices", "endpoints"):
        with counted(f"fan-out of {mode}, for each event", events):
            result = fanout.count(services, changes, mode=mode, terminating=False)
        assert result.events == events * NODES


WORK = {each.__name__: each for each in (python, c_api, shared, topology, replay, features, passes, fan_out)}

if __name__ == "__main__":
    for name in sys.argv[1:] or WORK:
        WORK[name]()
