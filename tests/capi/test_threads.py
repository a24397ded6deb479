"""Calls on one object never corrupt it, and separate objects run in parallel."""

import ctypes
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int, c_int64, c_void_p
from pathlib import Path

import pytest
from scipy import LowLevelCallable

import gangsched as gs
from gangsched import fanout
from tests.capi.table import NULL, C, ThroughC, Traffic, api, compiled, handles, listed, ok, place
from tests.cluster.test_native_policies import ARGUMENTS

GANG = gs.Gang(5)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """It is built against the released header of version 1, whose clients must keep working."""
    here = Path(__file__).parent
    return str(compiled(here / "threads.c", tmp_path_factory.mktemp("threads"), here / "version1"))


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def in_c(library, cluster, scheduler=None, *, policy=NULL, first_job=0, turns=1, loader=ctypes.CDLL):
    """Runs a thread of threads.c. With PyDLL as the loader, this thread keeps the GIL all the while."""
    c, error = loader(library), ctypes.create_string_buffer(512)
    c.start.argtypes, c.start.restype = [c_void_p] * 4 + [c_int64] * 2, c_void_p
    c.join.argtypes, c.join.restype = [c_void_p, c_char_p], c_int64
    handle = None if scheduler is None else api.scheduler_of(scheduler)
    work = c.start(ctypes.addressof(api), *handles(cluster, GANG, policy), handle, first_job, turns)
    return c.join(work, error), error.value.decode()


def together(*tasks):
    barrier = threading.Barrier(len(tasks))
    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(lambda task: (barrier.wait(), task())[1], tasks))


@pytest.mark.parametrize("policy", ["best_fit", lambda view: -view.nodes], ids=["built_in", "python"])
def test_many_threads_on_one_scheduler_and_its_cluster(library, policy):
    cluster = gs.Cluster.uniform(24, {"gpu": 8})
    scheduler, turns = gs.Scheduler(cluster, policy=policy), 20_000 if isinstance(policy, str) else 300

    def placing():
        for _ in range(200):
            if (placement := cluster.place(gs.Gang(3, {"gpu": 5}), policy)) is not None:
                assert not placement.nodes & cluster.free
                cluster.release(placement)
            cluster.release(cluster.place_many([1, 2]))

    def scheduling():
        for job in range(-200, 0):
            scheduler.submit(job, GANG, estimate=5)
            scheduler.step(0)
            with pytest.raises(ValueError, match="already been submitted"):
                scheduler.adopt(job, gs.Gang(1, {"gpu": 1}), [0], started=0)
            scheduler.finish(job)

    def growing():
        for turn in range(15):
            cluster.add([gs.Node(f"new{turn}.{i}", {"gpu": 8}) for i in range(40)])
            cluster.cordon(range(len(cluster) - 39, len(cluster)))
            scheduler.check()
            scheduler.copy().check()
            pickle.loads(pickle.dumps(cluster)).check()

    shared = cluster.occupy(gs.Gang(1, {"gpu": 4}), [0])
    natives = [
        lambda i=i: in_c(library, cluster, scheduler, policy=policy, first_job=i * turns, turns=turns)
        for i in range(3)
    ]
    for placed, error in together(*natives, placing, placing, scheduling, growing)[:3]:
        assert placed > 0, error
    scheduler.check()
    assert (scheduler.running, scheduler.pending, cluster.placements) == ({}, [], [shared])


def test_many_threads_on_one_fanout():
    services = [fanout.Service(range(2000), range(2000))]
    handle = api.fanout_open(services, NULL)

    def leave(first):
        for node in range(first, 2000, 8):
            ok(api.fanout_change(handle, 0, C.LEAVE, node, C.WHOLE_NODE))

    together(*(lambda first=first: leave(first) for first in range(4)))
    ok(api.fanout_finish(handle))
    [sent] = listed(api.fanout_read, Traffic, handle, C.WATCH_EVENTS, C.SENT)
    api.fanout_close(handle)
    assert (
        sent.bytes
        == fanout.count(services, fanout.Changes(0, [n for n in range(2000) if n % 8 < 4], "leave")).bytes
    )


def test_a_c_thread_needs_no_gil(library):
    cluster = gs.Cluster.uniform(24)
    scheduler = gs.Scheduler(cluster)
    ThroughC(scheduler).step(0)
    assert in_c(library, cluster, scheduler, turns=1000, loader=ctypes.PyDLL) == (1000, "")


def test_a_c_thread_learns_why_a_python_policy_failed(library):
    cluster = gs.Cluster.uniform(24)
    expected = C.FAILED, "ZeroDivisionError: division by zero"
    assert in_c(library, cluster, policy=lambda view: 1 / 0) == expected
    assert in_c(library, cluster, gs.Scheduler(cluster, policy=lambda view: 1 / 0)) == expected
    assert in_c(library, cluster, gs.Scheduler(cluster, order=lambda queue: 1 / 0)) == expected
    failing = LowLevelCallable(ctypes.CFUNCTYPE(c_int, *ARGUMENTS)(lambda *_: 1))
    assert in_c(library, cluster, policy=failing) == (C.FAILED, "memory ran out, or a native policy failed")
    assert len(cluster.free) == 24


def step(host):
    host.submit(0, GANG)
    return host.step(0)


@pytest.mark.parametrize(
    "use",
    [
        lambda cluster, policy: cluster.place(GANG, policy),
        lambda cluster, policy: cluster.place_many([5], policy)[0],
        lambda cluster, policy: step(gs.Scheduler(cluster, policy=policy)),
        lambda cluster, policy: place(*handles(cluster, GANG, policy)),
        lambda cluster, policy: step(ThroughC(gs.Scheduler(cluster, policy=policy))),
    ],
    ids=["place", "place_many", "step", "c_place", "c_step"],
)
def test_separate_objects_run_in_parallel(library, use):
    """Neither policy returns until the other has begun, which any shared lock, or the GIL, would prevent."""
    meet, arrived = ctypes.CDLL(library).meet, c_int(0)
    meet.argtypes, meet.restype = ARGUMENTS, c_int
    policy = LowLevelCallable(meet, ctypes.cast(ctypes.pointer(arrived), c_void_p))
    assert all(together(*[lambda: use(gs.Cluster.uniform(8), policy)] * 2))
    assert arrived.value >= 2
