"""Whom a job stops. The state machine holds each rule to the model."""

import math

import numpy as np
import pytest

import gangsched as gs


def full(victims, **options):
    """The oldest job has only just saved its work."""
    s = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}), victims=victims, **options)
    for node, (job, started) in enumerate({"saved": 0, "old": 10, "new": 50}.items()):
        s.adopt(job, gs.Gang(1), [node], started=started)
    s.adopt("safe", gs.Gang(1), [3], started=99, preemptible=False)
    s.update("saved", checkpointed=95)
    s.submit("urgent", gs.Gang(1), priority=1)
    return s


def stopped(s):
    return [decision.job for decision in s.step(100) if decision.kind == "stop"]


@pytest.mark.parametrize(
    ("victims", "job"), [("lowest", "new"), ("least_lost", "saved"), (lambda view: view.lost, "old")]
)
def test_each_rule(victims, job):
    assert stopped(full(victims)) == [job]


def test_a_function_sees_only_those_that_may_be_stopped():
    views = []
    stopped(full(lambda view: views.append(view) or view.lost))
    (view,) = views
    assert view.job.tolist() == ["new", "old", "saved"]
    assert (view.now, view.started.tolist(), view.lost.tolist()) == (100, [50, 10, 0], [400, 720, 40])


@pytest.mark.parametrize("scores", [[math.nan] * 3, [1], None, ["a"] * 3])
def test_bad_scores_change_nothing(scores):
    answers = [[0, 1, 0], scores]
    s = full(lambda view: answers.pop())
    with pytest.raises((TypeError, ValueError), match="victims"):
        s.step(100)
    assert not s.unconfirmed
    assert stopped(s) == ["old"]


def test_an_unknown_rule_is_named():
    with pytest.raises(ValueError, match="'oldest'"):
        full("oldest")


def test_least_lost_loses_less_in_a_replay():
    trace = gs.generate_trace(128, 7, load=0.95, rng=0)
    priority = np.random.default_rng(0).integers(2, size=len(trace))
    trace = gs.Trace(trace.submit, trace.runtime, trace.size, priority=priority)
    lowest, least = (
        gs.simulate(
            gs.Cluster.uniform(128), trace, victims=rule, checkpoints=gs.Checkpoints(3600)
        ).gpu_hours()
        for rule in ("lowest", "least_lost")
    )
    assert least["lost"] < 0.8 * lowest["lost"]
