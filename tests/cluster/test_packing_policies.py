"""The policies "aligned" and LeastFragmentation. bench/test_policies.py has their figures."""

import pickle

import numpy as np
import pytest

import gangsched as gs
from bench import packing
from tests.support.samples import sample


def racks(*taken):
    cluster = gs.Cluster.uniform(16, topology={"block": 8, "rack": 4})
    cluster.occupy(gs.Gang(len(taken)), taken)
    return cluster


@pytest.mark.parametrize(
    ("taken", "size", "nodes"),
    [([5], 2, "4,6"), ([5], 4, "0-3"), ([0, 4, 8], 5, "1-3,5-6"), ([0, 1, 2, 8, 9, 13], 6, "4-7,10-11")],
)
def test_aligned_spans_the_fewest_racks_and_keeps_empty_ones_whole(taken, size, nodes):
    assert str(racks(*taken).place(gs.Gang(size), "aligned").nodes) == nodes


def test_aligned_joins_the_rack_that_stays_in_use_longest():
    s = gs.Scheduler(gs.Cluster.uniform(12, topology={"rack": 4}), policy="aligned")
    for node, estimate in [(0, 10), (4, 1000)]:
        s.adopt(node, gs.Gang(1), [node], started=0, estimate=estimate)
    s.submit("next", gs.Gang(1), estimate=500)
    assert list(s.step(0)[0].placement.nodes) == [5]


def test_aligned_spans_less_and_starts_every_job_at_the_same_time():
    cluster = gs.Cluster.uniform(1024, topology={"block": 256, "rack": 16})
    trace = gs.generate_trace(1024, 14, load=0.85, rng=0)
    gangs = [gs.Gang(size, near="rack") for size in trace.size.tolist()]
    trace = gs.Trace(trace.submit, trace.runtime, estimate=trace.estimate, gang=gangs)
    aligned, *others = (gs.simulate(cluster, trace, policy=each) for each in ("aligned", "best_fit", "tight"))
    for other in others:
        np.testing.assert_array_equal(aligned.start, other.start)
        assert aligned.spanning()["rack"]["wider"] < other.spanning()["rack"]["wider"] - 0.04


def pod(gpu, cpu=1, **options):
    return gs.Gang(1, {"gpu": gs.Share(gpu) if 0 < gpu < 1 else gpu, "cpu": cpu}, **options)


def test_least_fragmentation_chooses_the_device():
    """The fullest device would be left with 0.3, which no pod of the workload could use."""
    cluster = gs.Cluster.uniform(1, {"gpu": 2, "cpu": 8})
    cluster.occupy(pod(0.5), [0], devices=[0])
    cluster.occupy(pod(0.3), [0], devices=[1])
    policy = pickle.loads(pickle.dumps(gs.LeastFragmentation([pod(0.5)])))
    assert [cluster.copy().place(pod(0.2), each).devices[0] for each in ("best_fit", policy)] == [0, 1]


def test_least_fragmentation_keeps_what_the_workload_needs():
    nodes = [
        gs.Node(model, {"gpu": 2, "cpu": cpu}, labels={"model": model})
        for model, cpu in [("a", 8), ("b", 32)]
    ]
    picky, hungry = [pod(1, selector="model=a")], [pod(1, cpu=4)]
    for workload, gang in [(picky, pod(1)), (hungry, pod(0, cpu=6))]:
        assert list(gs.Cluster(nodes).place(gang, gs.LeastFragmentation(workload)).nodes) == [1]


@pytest.mark.parametrize(("workload", "error"), [([], ValueError), ("jobs.csv", TypeError), ([1], TypeError)])
def test_a_bad_workload_is_named(workload, error):
    with pytest.raises(error, match="workload"):
        gs.LeastFragmentation(workload)


def test_least_fragmentation_beats_the_published_best_when_it_learns_from_a_trace():
    cluster = gs.read_cluster(sample("data/clusters/openb_node_list_gpu_node.csv"))
    path = sample("data/traces/openb_pod_list_gpuspec33.csv")
    policy = gs.LeastFragmentation(gs.read_trace(path, shares=True))
    allocated, _ = packing.pack(cluster, packing.read_pods(path), policy, seed=99)
    assert allocated > packing.PUBLISHED["gpuspec33"]["FGD"] + 0.5
