import pickle

import numpy as np
import pytest

import gangsched as gs


def cluster_of(*widths, resource="gpu", **options):
    return gs.Cluster([gs.Node(f"m{i}", {resource: n, "cpu": 64}, **options) for i, n in enumerate(widths)])


def replay(cluster, gpus, **columns):
    return gs.simulate(cluster, gs.Trace([0] * len(gpus), [10] * len(gpus), gpus=gpus, **columns))


def members(gang, whole):
    return [
        (part.requests or {"gpu": whole})["gpu"]
        for part in gang.roles.values() or [gang]
        for _ in range(part.size)
    ]


@pytest.mark.parametrize(
    ("widths", "gpus", "expected"),
    [
        ([8, 8], 3, [3]),
        ([8, 8], 16, [8, 8]),
        ([8, 8], 12, [6, 6]),
        ([8, 8], 9, [8, 1]),
        ([8, 4], 12, [8, 4]),
        ([8, 4, 4, 0], 16, [4] * 4),
        ([16] + [8] * 10, 16, [8, 8]),
        ([3, 2], 5, [3, 2]),
    ],
)
def test_members_suit_the_nodes(widths, gpus, expected):
    result = replay(cluster_of(*widths), [gpus])
    assert (members(result.trace.gang[0], widths[0]), result.start[0]) == (expected, 0)
    assert result.trace.size[0] == len(expected)


@pytest.mark.parametrize("widths", [[8] * 4, [8, 4, 2, 1], [7, 5, 3]])
def test_every_count_up_to_the_cluster_runs_with_exactly_its_gpus(widths):
    counts = list(range(1, sum(widths) + 2))
    result = replay(cluster_of(*widths), counts)
    assert [sum(members(gang, widths[0])) for gang in result.trace.gang] == counts
    assert np.isnan(result.start).tolist() == [False] * sum(widths) + [True]


def test_small_jobs_share_a_node():
    assert replay(cluster_of(8), [4, 2, 2, 1]).start.tolist() == [0, 0, 0, 10]


def test_a_kubernetes_gpu_and_its_taint():
    cluster = cluster_of(4, 4, resource="nvidia.com/gpu", taints=["nvidia.com/gpu=present:NoSchedule"])
    result = replay(cluster, [8], gang=[gs.Gang(1, {"cpu": 100})])
    assert (result.trace.gang[0].requests, result.start[0]) == ({"cpu": 50, "nvidia.com/gpu": 4}, 0)


def test_what_the_cluster_lacks_is_left_out_with_a_note():
    gang = gs.Gang(1, {"cpu": 1, "memory": "1Gi"}, selector="model in (T4)")
    result = replay(cluster_of(8), [1], gang=[gang])
    assert result.trace.gang[0] == gs.Gang(1, {"cpu": 1, "gpu": 1})
    assert sum("left out" in note for note in result.notes) == 2
    assert np.isnan(replay(cluster_of(8, labels={"model": "A10"}), [1], gang=[gang]).start[0])
    assert "each GPU became a whole node" in replay(cluster_of(0, 0), [2]).notes[-1]


def test_gpus_survive_slicing_and_pickling():
    trace = pickle.loads(pickle.dumps(gs.Trace([0, 0, 0], [1, 1, 1], [1, 2, 1], gpus=[5, None, 16])[1:]))
    assert trace.gpus.tolist() == [0, 16]
    assert gs.simulate(cluster_of(8, 8), trace).trace.size.tolist() == [2, 2]
    with pytest.raises(ValueError, match=r"gpus\[0\] must be a whole number"):
        gs.Trace([0], [1], gpus=[0.5])
