"""A user's program, in which no value may be Any. test_types.py gives it to the type checkers."""

from collections.abc import Hashable
from typing import Literal, assert_type

import gangsched as gs


def host(cluster: gs.Cluster) -> None:
    scheduler: gs.Scheduler[str] = gs.Scheduler(cluster, order=gs.Multifactor())
    scheduler.submit("a", gs.Gang(2))
    for decision in scheduler.step(0):
        assert_type(decision.job, str)
        assert_type(decision.kind, Literal["start", "stop", "resize", "repair"])
        assert_type(decision.reason, Literal["room", "failure", "preemption"])
    assert_type(scheduler.running, dict[str, gs.Placement])
    assert_type(scheduler.copy().pending, list[str])
    assert_type(scheduler.forecast(), dict[str, float])
    assert_type(scheduler.job("a").after, tuple[str, ...])
    assert_type(scheduler.explain("a").verdict, Literal["now", "later", "never", "unknown"])
    assert_type(gs.Scheduler(cluster).pending, list[Hashable])
    assert_type(gs.Multifactor().half_life, float)


def replays(cluster: gs.Cluster, trace: gs.Trace) -> None:
    summary = gs.simulate(cluster, trace).summary()
    assert_type(summary["mean_wait"], float)
    assert_type(summary["preemptions"], int)
    for row in gs.compare(cluster, trace, backfill=["none", "easy"]).summary():
        assert_type(row["label"], str)
        assert_type(row["intervals"]["goodput"], tuple[float, float])
        if row["differences"] is not None:
            assert_type(row["differences"]["mean_wait"]["low"], float)


def others(view: gs.View) -> None:
    assert_type(gs.load("state"), gs.Cluster | gs.Scheduler)
    assert_type(view.queue, gs.QueueView | None)
    assert_type(gs.fanout.job_start(1, 1, [gs.fanout.Watch("pods", [0])])["pods"].bytes, int)
    assert_type(gs.capacity(100)["arp"].breaks_at_nodes, int | None)
