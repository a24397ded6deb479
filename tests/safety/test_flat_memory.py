"""Memory in use does not grow with the number of calls."""

import ctypes
import gc
import os
import sys

import pytest

import gangsched as gs
from gangsched import fanout
from gangsched._cluster import compiler

LIBC = ctypes.CDLL(None)
SANITIZED = "GANGSCHED_SANITIZED" in os.environ
pytestmark = pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc's mallinfo2")


class MallInfo(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]


def in_use():
    """The bytes that malloc has handed out, and the least that Python's small objects can take."""
    gc.collect()
    # The cache of types keeps thousands of names alive.
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    if SANITIZED:
        count = LIBC["__sanitizer_get_current_allocated_bytes"]
        count.restype = ctypes.c_size_t
        return count()
    LIBC.mallinfo2.restype = MallInfo
    fields = LIBC.mallinfo2().fields
    return fields[4] + fields[7] + 16 * sys.getallocatedblocks()


def growth(work, turns):
    """The least over two later stretches, since a cache or a table may still grow once."""
    marks = []
    for stretch in range(3):
        for turn in range(stretch * turns, (stretch + 1) * turns):
            work(turn)
        marks.append(in_use())
    return min(marks[1] - marks[0], marks[2] - marks[1])


def test_a_leak_of_the_smallest_kind_would_show():
    kept = []
    assert growth(lambda turn: kept.append(gs.NodeSet()), 1000) > 64_000


def test_ten_million_places_and_releases():
    cluster, gangs = gs.Cluster.uniform(7500), [gs.Gang(size) for size in (1, 8, 64, 300)] * 25
    place, release, ring = cluster.place, cluster.release, cluster.place_many([1] * 100)[:]

    def cycle(times):
        for _ in range(times // 100):
            for at, gang in enumerate(gangs[:50]):
                release(ring[at])
                ring[at] = place(gang)

    cycle(20_000)
    before = in_use()
    cycle(200_000 if SANITIZED else 10_000_000)
    assert in_use() - before < 50_000
    cluster.check()


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_a_long_lived_scheduler(backfill):
    cluster = gs.Cluster.uniform(32, {"gpu": 8}, topology={"rack": 8})
    s, kinds = gs.Scheduler(cluster, backfill=backfill, order="fair", spares=1), set()
    gangs = [gs.Gang(9, min_size=2), gs.Gang(6, {"gpu": 3}), gs.Gang(5, within="rack"), gs.Gang(12)]

    def work(turn):
        s.submit(f"job {turn}", gangs[turn % 4], estimate=9, priority=turn % 3, team="ab"[turn % 2])
        if turn >= 10:
            s.finish(f"job {turn - 10}")
        s.fail(turn % 32)
        s.recover((turn - 2) % 32)
        for d in s.step(turn):
            kinds.add(d.kind)
            if d.kind == "stop" or (d.kind == "resize" and len(d.placement) < len(d.previous)):
                s.stopped(d.job)

    assert growth(work, 1500) < 15_000
    assert kinds == {"start", "stop", "resize", "repair"}


def test_gangs_and_selectors_that_never_repeat(monkeypatch):
    monkeypatch.setattr(compiler, "_CACHED_GANGS", 50)  # The caches fill and empty within each stretch.
    cluster = gs.Cluster([gs.Node(f"n{i}", {"memory": "1Ti"}, labels={"id": str(i)}) for i in range(64)])

    def work(turn):
        gang = gs.Gang(1, {"memory": turn + 1}, selector=f"id notin ({turn % 64},x{turn})")
        cluster.release(cluster.place(gang))

    assert growth(work, 1000) < 15_000


def test_whole_clusters_replays_and_counts_are_freed():
    trace, faults = gs.Trace([0, 1, 1], [5, 5, 2], [2, 7, 3]), gs.Faults(node=[0], start=[2], end=[3])

    def work(turn):
        s = gs.Scheduler(gs.Cluster.uniform(8), spares=1)
        s.submit("a", gs.Gang(2))
        s.step(0)
        gs.simulate(s.copy().cluster, trace, faults=faults)
        fanout.Storm(4, joining=2).run()

    assert growth(work, 60) < 2_000
