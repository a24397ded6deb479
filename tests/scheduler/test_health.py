"""Health checks, repairs and spares, by example."""

import gangsched as gs
from tests.support.hosts import nodes_of, run, scheduler, step


def test_nodes_that_fail_together_are_replaced_in_one_repair_ahead_of_new_work():
    s = scheduler(503)
    run(s, "job", 500, preemptible=False)
    s.fail([7, 300])
    s.submit("new", gs.Gang(3), priority=9)
    (repair,) = s.step(1)
    assert (repair.kind, repair.job, len(repair.placement.nodes)) == ("repair", "job", 500)
    assert list(repair.previous.nodes - repair.placement.nodes) == [7, 300]
    assert step(s, 2) == {}


def test_a_repair_keeps_the_gang_within_its_rack():
    s = scheduler(8, {"rack": 4})
    run(s, "job", gs.Gang(3, within="rack"))
    s.fail(0)
    assert step(s) == {"job": "repair"}
    assert nodes_of(s, "job") == [1, 2, 3]
    s.fail(1)
    assert step(s) == {"job": "stop"}
    s.stopped("job")
    assert step(s) == {"job": "start"}
    assert nodes_of(s, "job") == [4, 5, 6]


def test_without_a_replacement_a_gang_shrinks_by_whole_segments_and_grows_back():
    s = scheduler(4, {"rack": 2})
    run(s, "job", gs.Gang(4, min_size=2, segment=("rack", 2)))
    s.fail(0)
    assert step(s) == {"job": "resize"}
    assert nodes_of(s, "job") == [2, 3]
    s.stopped("job")
    s.recover(0)
    assert step(s) == {"job": "resize"}
    assert nodes_of(s, "job") == [0, 1, 2, 3]


def test_a_job_stopped_by_a_failure_keeps_its_place():
    s = scheduler(2)
    run(s, "job", 2)
    s.submit("later", gs.Gang(2))
    s.fail(0)
    assert step(s) == {"job": "stop"}
    s.stopped("job")
    assert s.pending == ["job", "later"]
    s.recover(0)
    assert step(s) == {"job": "start"}


def test_new_and_recovered_nodes_wait_for_their_preflight():
    s = scheduler(1, preflight=True)
    s.cluster.add(gs.Node("new", {"gpu": 8}))
    s.fail(0)
    s.recover(0)
    s.submit("job", gs.Gang(1))
    assert (step(s), list(s.cluster.health["preflight"])) == ({}, [0, 1])
    s.report("new", "passed")
    assert step(s) == {"job": "start"}
    assert nodes_of(s, "job") == [1]


def test_only_idle_nodes_are_retested():
    s = scheduler(3)
    run(s, "busy", 1)
    s.fail(2)
    assert list(s.retest()) == [1]
    s.submit("job", gs.Gang(1))
    assert step(s) == {}
    s.report(1, "passed")
    assert step(s) == {"job": "start"}


def test_a_failed_check_cordons_or_evicts_by_its_severity():
    s = scheduler(3)
    run(s, "job", 2)
    s.report(0, "degraded")
    assert step(s) == {}
    s.report(1, "failed")
    assert step(s) == {"job": "repair"}
    assert nodes_of(s, "job") == [0, 2]
    assert [list(s.cluster.health[state]) for state in ("cordoned", "failed", "ready")] == [[0], [1], [2]]


def test_spares_serve_only_repairs_and_are_refilled_first():
    s = scheduler(4, spares=1)
    run(s, "job", 3)
    s.submit("new", gs.Gang(1))
    assert (step(s), list(s.cluster.health["spare"])) == ({}, [3])
    s.fail(0)
    assert step(s) == {"job": "repair"}
    s.recover(0)
    assert (step(s), list(s.cluster.health["spare"])) == ({}, [0])


def test_a_retest_leaves_alone_the_nodes_that_a_job_was_stopped_for():
    s = scheduler(5)
    run(s, "low", 2)
    s.submit("high", gs.Gang(4), priority=1)
    assert step(s) == {"low": "stop"}
    s.stopped("low")
    assert list(s.retest()) == [4]
    assert step(s) == {"high": "start"}
