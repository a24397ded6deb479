"""Shares of one GPU. The state machines hold them to the model."""

import math
import pickle

import numpy as np
import pytest

import gangsched as gs
from tests.property.machine import WAYS


def share(fraction, size=1, **options):
    return gs.Gang(size, {"gpu": gs.Share(fraction)}, **options)


@pytest.fixture
def cluster():
    """Each of its two devices has 0.4 free."""
    cluster = gs.Cluster.uniform(1, {"gpu": 2, "cpu": 8})
    assert cluster.place(share(0.6, 2)).devices.tolist() == [0, 1]
    return cluster


@pytest.mark.parametrize("way", [lambda same: same, *WAYS])
def test_two_devices_do_not_add_up(cluster, way):
    cluster = way(cluster)
    assert cluster.place(share(0.6)) is None
    assert cluster.place(gs.Gang(1, {"gpu": 0.1})) is None
    why = cluster.explain(share(0.6))
    assert (why.verdict, why.causes) == ("later", {"busy": 1})
    assert cluster.place(share(0.2, 5, min_size=1)).devices.tolist() == [0, 0, 1, 1]
    cluster.check()


def test_a_device_is_whole_again_once_its_last_share_has_gone(cluster):
    (both,), small = cluster.placements, cluster.place(share(0.1))
    cluster.release(both)
    assert cluster.available("gpu").tolist() == [1]
    cluster.release(small)
    assert (cluster.available("gpu").tolist(), list(cluster.free)) == ([2], [0])


@pytest.mark.parametrize("parts", [*range(1, 17), 20, 100, 1000])
def test_equal_parts_fill_a_device_exactly(parts):
    assert len(gs.Cluster.uniform(1, {"gpu": 1}).place(share(1 / parts, 2000, min_size=1))) == parts


@pytest.mark.parametrize("fraction", [0, -0.5, 1.001, math.nan, math.inf])
def test_a_share_outside_0_to_1_is_refused(fraction):
    with pytest.raises(ValueError, match="share of one GPU"):
        gs.Share(fraction)


def test_only_a_request_for_gpus_is_a_share():
    with pytest.raises((TypeError, ValueError), match="cpu"):
        gs.Gang(1, {"cpu": gs.Share(0.5)})
    with pytest.raises((TypeError, ValueError), match="gpu"):
        gs.Node("a", {"gpu": gs.Share(0.5)})


def test_it_is_a_value():
    gang = share(0.46)
    assert pickle.loads(pickle.dumps(gang)) == gang == gs.Gang(1, gang.requests) != gs.Gang(1, {"gpu": 0.46})
    assert "Share(0.46)" in repr(gang)


def test_running_work_keeps_its_devices(cluster):
    assert cluster.occupy(share(0.3), [0], devices=[1]).devices.tolist() == [1]
    for devices in ([1], [2], [0, 0]):
        with pytest.raises(ValueError, match=r"room|device"):
            cluster.occupy(share(0.3), [0], devices=devices)
    assert cluster.place(share(0.4)).devices.tolist() == [0]


def test_roles_share_devices():
    roles = {"small": share(0.3, 2), "large": share(0.7, 2), "whole": gs.Gang(1, {"gpu": 1})}
    cluster = gs.Cluster.uniform(1, {"gpu": 3})
    assert cluster.place(gs.Gang.of(roles)).devices.tolist() == [0, 1, 0, 1, -1]


def test_a_limit_counts_fractions():
    s = gs.Scheduler(gs.Cluster.uniform(2, {"gpu": 8}), quotas={"a": gs.Quota(limit={"gpu": 1})})
    for job in range(4):
        s.submit(job, share(0.3), team="a")
    assert [decision.job for decision in s.step(0)] == [0, 1, 2]
    assert (s.usage("a"), s.explain(3).reason) == ({"gpu": pytest.approx(0.9)}, "quota")


def test_preemption_frees_one_device():
    s = gs.Scheduler(gs.Cluster.uniform(1, {"gpu": 2}))
    for job, (fraction, device) in enumerate([(0.5, 0), (0.3, 1), (0.4, 0), (0.6, 1)]):
        s.adopt(job, share(fraction), [0], devices=[device], started=job)
    s.submit("urgent", share(0.7), priority=1)
    assert [(decision.kind, decision.job) for decision in s.step(10)] == [("stop", 3)]
    s.stopped(3)
    assert s.step(10)[0].placement.devices.tolist() == [1]


def test_backfill_leaves_a_reserved_device_alone():
    gangs = [share(0.5), share(0.9), share(0.4), share(0.4), share(0.1)]
    trace = gs.Trace([0, 1, 2, 3, 4], [100, 10, 500, 50, 500], gang=gangs)
    result = gs.simulate(gs.Cluster.uniform(1, {"gpu": 1}), trace)
    assert result.start.tolist() == [0, 100, 110, 3, 4]
    assert result.gpu_hours()["useful"] == pytest.approx((50 + 9 + 200 + 20 + 50) / 3600)


@pytest.mark.parametrize(
    "text",
    [
        "submit,runtime,gpus\n0,10,0.46\n0,10,2\n0,10,1\n",
        "creation_time,deletion_time,num_gpu,gpu_milli\n0,10,1,460\n0,10,2,1000\n0,10,1,1000\n",
        "submit;runtime;gpus\r\n0;10;0,46\r\n0;10;2\r\n0;10;1\r\n",
    ],
)
def test_a_reader_keeps_shares_only_if_asked(tmp_path, text):
    (path := tmp_path / "jobs.csv").write_text(text, newline="")
    cluster = gs.Cluster.uniform(1, {"gpu": 8})
    hours = [
        gs.simulate(cluster, gs.read_trace(path, **options)).gpu_hours()["useful"] * 360
        for options in ({}, {"shares": True})
    ]
    np.testing.assert_allclose(hours, [4, 3.46])
