import json

import numpy as np
import pytest

import gangsched as gs
from tests.support.samples import sample

PROFILES = {
    "a": {"type": "delay", "delay": 10},
    "b": {"type": "DelayProfile", "delay": 2.5},
    "both": {"type": "composed", "repeat": 2, "seq": ["a", "b", "a"]},
    "flops": {"type": "parallel_homogeneous", "cpu": 1e9, "com": 0},
    "typo": {"type": "Delay", "delay": 10},
    "loop": {"type": "composed", "seq": ["loop"]},
}


def read(tmp_path, *jobs, **options):
    jobs = [{"id": f"w!{i}", "subtime": i, "res": 3, "profile": "a"} | job for i, job in enumerate(jobs)]
    (tmp_path / "w").write_text(json.dumps({"nb_res": 8, "jobs": jobs, "profiles": PROFILES}))
    return gs.read_trace(tmp_path / "w", **options)


def test_profiles_give_runtimes(tmp_path):
    jobs = [{"walltime": -1}, {"profile": "both"}, {"walltime": 4}, {"profile": "flops", "walltime": 7}]
    trace = read(tmp_path, *jobs, {"profile": "flops", "dependencies": ["w!0"]})
    assert trace.runtime.tolist() == [10, 45, 4, 7]
    np.testing.assert_equal(trace.estimate, [np.nan, np.nan, 4, 7])
    assert (trace.job_id[1], trace.nodes) == ("w!1", 8)
    assert set(trace.notes) == {
        "1 row was cut short: Batsim stops a job at its walltime.",
        "1 row was given the walltime as runtime: the profile's depends on a platform.",
        "1 row was dropped: the profile's runtime depends on a platform, and there is no walltime.",
        "These fields of the jobs are not modelled: dependencies.",
    }


def test_resources_are_processors(tmp_path):
    trace = read(tmp_path, {}, procs_per_node=2)
    assert (trace.size.tolist(), trace.nodes) == ([2], 4)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"profile": "loop"}, "contains itself"),
        ({"profile": "x"}, "'x' is not defined"),
        ({"profile": "typo"}, "must be 'delay', not 'Delay'"),
        ({"res": 1.5}, "res must be a whole number"),
        ({"subtime": None}, "subtime must be a number"),
    ],
)
def test_a_bad_job_is_named(tmp_path, job, cause):
    with pytest.raises(ValueError, match=rf"jobs\[1\]: .*{cause}"):
        read(tmp_path, {}, job)


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "w").write_text('{"jobs": ' + "[" * 100_000)
    with pytest.raises(ValueError, match="limit"):
        gs.read_trace(tmp_path / "w")


def test_the_sample_replays():
    trace = gs.read_trace(sample("data/traces/test_batsim_paper_workload_seed1.json"))
    assert (len(trace), trace.nodes, trace.estimate[1]) == (800, 32, 399)
    assert not np.isnan(gs.simulate(gs.Cluster.uniform(32, {"gpu": 8}), trace).start).any()
