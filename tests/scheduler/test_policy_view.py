"""What a placement policy sees in a scheduler, and when it is asked."""

import ctypes
import math
import pickle
import sysconfig
from collections import Counter

import numpy as np
import pytest
from scipy import LowLevelCallable

import gangsched as gs
from tests.property.test_replay_twin import some_case
from tests.support.tools import run, tool


def busy(policy):
    """Job 7 is about to be placed, at time 10. Node 3 is taken whole until 50, and node 1 in part until 100."""
    labels = [{"rack": f"r{i // 2}", "model": "ab"[i % 2]} for i in range(4)]
    nodes = [gs.Node(f"n{i}", {"gpu": 2 + i % 2}, labels=each) for i, each in enumerate(labels)]
    s = gs.Scheduler(gs.Cluster(nodes, topology=["rack"]), policy=policy, backfill="none")
    s.adopt(1, gs.Gang(1, {"gpu": gs.Share(0.25)}), [1], devices=[1], started=0, estimate=100)
    s.adopt(2, gs.Gang(1), [3], started=0, estimate=50)
    s.submit(7, gs.Gang(1, {"gpu": 1}), estimate=30, submitted=0)
    s.submit(8, gs.Gang(4), estimate=60, submitted=4)
    return s


def seen(view):
    return {
        "terms": [view.job, view.now, view.estimate],
        "queue": [len(view.queue.job), *view.queue.size, *view.queue.estimate, *view.queue.waited],
        "free_at": view.free_at.tolist(),
        "domain_free_at": view.domain_free_at("rack").tolist(),
        "capacity": view.capacity("gpu").tolist(),
        "label": (view.label("model") == "b").tolist(),
        "devices": view.devices("gpu").ravel().tolist(),
    }


EXPECTED = {
    "terms": [7, 10, 30],
    "queue": [1, 4, 60, 6],
    "free_at": [10, 100, 10],
    "domain_free_at": [100, 100, 50],
    "capacity": [2, 3, 2],
    "label": [False, True, False],
    "devices": [1, 1, 0, 1, 0.75, 1, 1, 1, 0],
}


def test_it_sees_the_job_the_time_and_the_queue_even_later():
    views, answers = [], []

    def policy(view):
        views.extend([view, pickle.loads(pickle.dumps(view))])
        answers.append(seen(view))
        return view.nodes

    s = busy(policy)
    s.step(10)
    s.finish(1)
    s.finish(8)
    s.step(20)
    assert [*answers, *map(seen, views)] == [EXPECTED] * 3


def test_outside_a_scheduler_there_is_no_job():
    views, cluster = [], gs.Cluster.uniform(2, {"gpu": 2})
    for _ in range(2):
        cluster.place(gs.Gang(1, {"gpu": 1}), lambda view: views.append(view) or view.nodes)
    view = views[1]
    assert (view.job, view.now, view.estimate, view.queue) == (None,) * 4
    assert (view.free_at.tolist(), view.label("model").tolist()) == ([0, math.inf], ["", ""])


NATIVE = """
#include "gangsched.h"
int policy(gangsched_view *view, double *scores, void *user_data) {
    double *out = user_data;
    gangsched_waiting first;
    int64_t job;
    uint8_t matches[3];
    if (view->job(view, &job) || view->label(view, "model", "b", matches)) return 1;
    *out++ = job, *out++ = view->now, *out++ = view->estimate, *out++ = view->queue(view, &first, 1);
    *out++ = first.members, *out++ = first.estimate, *out++ = first.waited;
    for (int i = 0; i < 3; i++) {
        out[i] = view->free_at[i], out[3 + i] = view->domain_free_at[i];
        out[6 + i] = view->capacity[i], out[9 + i] = scores[i] = matches[i];
    }
    return view->devices(view, 0, 3, out + 12);
}
"""


def test_a_native_policy_sees_the_same(tmp_path):
    (source := tmp_path / "policy.c").write_text(NATIVE)
    includes = f"-I{gs.get_include()}", f"-I{sysconfig.get_path('include')}"
    run(tool("cc"), "-shared", "-fPIC", *includes, source, "-o", tmp_path / "policy.so")
    function, out = ctypes.CDLL(str(tmp_path / "policy.so")).policy, np.zeros(28)
    signature = "int (gangsched_view *, double *, void *)"
    (decision,) = busy(LowLevelCallable(function, ctypes.c_void_p(out.ctypes.data), signature)).step(10)
    assert list(decision.placement.nodes) == [1]
    assert out.tolist() == [each for values in EXPECTED.values() for each in values]


@pytest.mark.parametrize("seed", range(40))
def test_it_is_asked_once_for_each_job_that_starts(seed):
    cluster, trace, options = some_case(seed)
    calls = Counter()

    def policy(view):
        calls[view.job, view.now] += 1
        return -view.free_at

    options |= {"policy": policy, "preemption": False, "faults": None, "grow": False}
    start = gs.simulate(cluster, trace, **options).start
    assert calls == {(job, time): 1 for job, time in enumerate(start.tolist()) if time >= 0}
