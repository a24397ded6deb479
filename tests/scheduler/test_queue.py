"""Orders, depths of backfill and bad input, by example."""

import pytest

import gangsched as gs
from tests.support.hosts import run, scheduler, step


@pytest.mark.parametrize(
    ("order", "expected"),
    [("fifo", "xyz"), ("shortest", "yzx"), ("fair", "zxy"), (lambda view: view.size, "yxz")],
)
def test_the_order_applies_within_a_priority(order, expected):
    s = scheduler(4, order=order)
    run(s, "busy", 4, team="a", preemptible=False)
    s.submit("x", gs.Gang(2), team="a")
    s.submit("y", gs.Gang(3), team="a", estimate=10)
    s.submit("z", gs.Gang(1), team="b", estimate=20)
    s.submit("urgent", gs.Gang(1), team="a", priority=1)
    assert step(s) == {}
    assert s.pending == ["urgent", *expected]


@pytest.mark.parametrize(
    ("backfill", "started"),
    [("none", []), ("easy", ["long"]), (1, ["long"]), (2, ["short"]), ("conservative", ["short"])],
)
def test_a_depth_protects_so_many_blocked_jobs(backfill, started):
    s = scheduler(4, backfill=backfill)
    run(s, "busy", 3, estimate=10)
    for job, size, estimate in [("first", 2, 10), ("second", 4, 10), ("long", 1, 21), ("short", 1, 20)]:
        s.submit(job, gs.Gang(size), estimate=estimate)
    assert list(step(s)) == started


@pytest.mark.parametrize("backfill", ["easy", 2, "conservative"])
def test_an_overrun_job_lets_nothing_delay_the_head(backfill):
    s = scheduler(4, backfill=backfill)
    run(s, "late", 2, estimate=10)
    s.submit("head", gs.Gang(3), estimate=10)
    assert step(s, 50) == {}
    s.submit("wide", gs.Gang(2), estimate=5)
    s.submit("narrow", gs.Gang(1), estimate=5)
    assert step(s, 50) == {"narrow": "start"}
    s.finish("late")
    assert step(s, 51) == {"head": "start"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.finish("ghost"), "unknown job 'ghost'"),
        (lambda s: s.stopped("ghost"), "unknown job 'ghost'"),
        (lambda s: s.explain("ghost"), "unknown job 'ghost'"),
        (lambda s: s.stopped("running"), "'running' has no stop"),
        (lambda s: s.stopped("waiting"), "'waiting' has no stop"),
        (lambda s: s.submit("running", gs.Gang(1)), "'running' has already been submitted"),
        (lambda s: s.submit("waiting", gs.Gang(1), priority=9), "'waiting' has already been submitted"),
        (lambda s: s.submit("new", gs.Gang(1), team="b"), "unknown team 'b'"),
        (lambda s: s.usage("b"), "unknown team 'b'"),
        (lambda s: s.submit("new", gs.Gang(1), estimate=-1), "estimate.*-1"),
        (lambda s: s.submit("new", gs.Gang(1), priority=2**31), "priority.*2147483648"),
        (lambda s: s.fail([0, 9]), "unknown node 9"),
        (lambda s: s.retest([3, "ghost"]), "unknown node 'ghost'"),
        (lambda s: s.report([0], "broken"), "result.*'broken'"),
        (lambda s: gs.Quota({"gpu": 9}, limit={"gpu": 8}), "guarantee of 9 'gpu' is above its limit of 8"),
        (lambda s: gs.Quota({"gpu": -1}), "-1"),
        (lambda s: gs.Faults(-0.5), "rate.*-0.5"),
        (lambda s: gs.Scheduler(s.cluster, backfill=0), "backfill.*0"),
        (lambda s: gs.Scheduler(s.cluster, order="lifo"), "order.*'lifo'"),
        (lambda s: gs.Scheduler(s.cluster, quotas={"a": gs.Quota({"tpu": 1})}, spares=1), "'tpu'"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    def state():
        return s.running, s.pending, s.usage("a"), s.cluster.health, s.cluster.free

    s = scheduler(4, quotas={"a": gs.Quota({"gpu": 16})})
    run(s, "running", 2, team="a")
    s.submit("waiting", gs.Gang(4))
    before = state()
    with pytest.raises(ValueError, match=message):
        call(s)
    assert step(s) == {}
    assert state() == before


def test_the_whole_nodes_of_a_gang_that_also_shares_count_towards_its_teams_share():
    cluster = gs.Cluster(
        gs.Node(f"n{i}", {"gpu": gpus}, labels={"gpus": str(gpus)}) for i, gpus in enumerate((1, 1, 16, 16))
    )
    s = gs.Scheduler(cluster, order="fair")
    mixed = gs.Gang.of({"whole": gs.Gang(2, selector="gpus=1"), "shared": gs.Gang(1, {"gpu": 1})})
    s.submit("half of the nodes", mixed, team="a")
    s.submit("a quarter of the GPUs", gs.Gang(1, {"gpu": 8}), team="b")
    assert len(s.step(0)) == 2
    for team in "ab":
        s.submit(team, gs.Gang(4), team=team)
    assert s.pending == ["b", "a"]
