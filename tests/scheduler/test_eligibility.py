"""Dependencies, times of eligibility, and the time for which a job runs before it may be preempted."""

import math

import pytest

import gangsched as gs


def started(s, now):
    return [d.job for d in s.step(now) if d.kind == "start"]


def test_a_job_waits_for_all_that_it_comes_after_and_blocks_nobody():
    s = gs.Scheduler(gs.Cluster.uniform(4), backfill="none")
    s.submit("a", gs.Gang(1), estimate=10)
    s.submit("b", gs.Gang(1), estimate=20)
    s.submit("train", gs.Gang(4), after=["a", "b"])
    s.submit("other", gs.Gang(1), estimate=5)
    assert started(s, 0) == ["a", "b", "other"]
    assert (s.explain("train").reason, s.forecast()) == ("dependency", {"train": 20})
    s.finish("a")
    s.submit("a", gs.Gang(1), held=True)  # Another job of that name.
    assert (started(s, 10), s.job("train").after) == ([], ("b",))
    s.finish("b")
    s.finish("other")
    assert (s.wake_at, started(s.copy(), 11), started(s, 11)) == (10, ["train"], ["train"])


def test_a_job_starts_when_it_is_eligible_and_a_failed_step_does_not_let_it_in_early():
    def order(view):
        assert view.now < 60
        return view.size

    s = gs.Scheduler(gs.Cluster.uniform(1), order=order)
    s.submit("job", gs.Gang(1), eligible=50)
    assert (started(s, 0), s.wake_at, s.explain("job").reason) == ([], 50, "eligible")
    with pytest.raises(AssertionError):
        s.step(60)
    assert (started(s, 49), started(s, 50)) == ([], ["job"])


def test_a_job_is_preempted_only_once_it_has_run_for_the_minimum():
    s = gs.Scheduler(gs.Cluster.uniform(1), min_runtime=600)
    s.adopt("low", gs.Gang(1), [0], started=0)
    s.submit("high", gs.Gang(1), priority=1)
    assert (s.step(10), s.wake_at, s.forecast()) == ([], 600, {"high": 600})
    assert [(d.kind, d.job) for d in s.step(600)] == [("stop", "low")]
    trace = gs.Trace([0, 10], [5000, 50], [1, 1], priority=[0, 1])
    assert gs.simulate(gs.Cluster.uniform(1), trace, min_runtime=600).start.tolist() == [0, 600]


@pytest.mark.parametrize(
    ("after", "error", "cause"),
    [(["job"], ValueError, "cycle"), (["gone"], ValueError, "unknown job 'gone'"), ("ab", TypeError, "list")],
)
def test_a_bad_dependency_is_refused(after, error, cause):
    s = gs.Scheduler(gs.Cluster.uniform(1))
    with pytest.raises(error, match=cause):
        s.submit("job", gs.Gang(1), after=after)
    assert not s.pending


def test_a_replay_keeps_dependencies_on_jobs_that_come_later_or_have_ended():
    trace = gs.Trace(
        [0, 5, 100, 0, 0], [10] * 5, [1, 1, 1, 9, 1], job_id=list("abcde"),
        after=[["b"], None, ["a", "b"], [], "d"], eligible=[math.nan, 7, math.nan, math.nan, math.nan],
    )  # fmt: skip
    simulation = gs.Simulation(gs.Cluster.uniform(4), trace).run(until=6)
    assert simulation.scheduler.job(0).after == (1,)
    result = simulation.copy().run().result()
    assert result.start[:3].tolist() == [17, 7, 100]
    assert "wait for a job that never ends" in result.notes[-1]
    assert trace[[0, 2]].after.tolist() == [(), ("a",)]


def test_a_cycle_in_a_trace_is_named():
    with pytest.raises(ValueError, match=r"cycle: job 'a' after 'c' after 'b' after 'a'"):
        gs.Trace([0] * 3, [1] * 3, [1] * 3, job_id=list("abc"), after=["c", "a", "b"])
    with pytest.raises(ValueError, match=r"after\[0\] names the job 7"):
        gs.Trace([0], [1], [1], after=[[7]])
