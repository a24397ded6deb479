"""Every public value survives copy, deepcopy and pickle, and a pickle opens in another process."""

import copy
import ctypes
import functools
import pickle
import sys

import numpy as np
import pytest
from scipy import LowLevelCallable

import gangsched as gs
from gangsched import fanout
from tests.property.machine import WAYS, members_of, through_a_pickle, twin_of
from tests.support.samples import ROOT
from tests.support.tools import run


@functools.cache
def values():
    """Each with a function that shows what it holds or does."""
    cluster = gs.Cluster.uniform(8, {"gpu": 8, "cpu": 4}, topology={"rack": 4})
    gang = gs.Gang.of(
        {"a": gs.Gang(2, {"cpu": "500m"}, selector="!x"), "b": gs.Gang(2, min_size=1)}, near="rack"
    )
    trace = gs.Trace([0, 1, 2], [50, 60, 70], [8, 4, 4], team=["a", "b", "a"])
    faults = gs.Faults(1, node=[0], start=[5], end=[20])
    result = gs.simulate(cluster, trace, faults=faults, rng=0)
    changes = fanout.Changes([0, 1], [1, 2], ["leave", "unready"])
    service = fanout.Service(range(4), range(4))
    counted = fanout.count([service], changes)
    storm, idle = fanout.Storm(20, joining=5), cluster.copy()
    s = gs.Scheduler(cluster)
    s.submit("job", gang)
    (decision,) = s.step(0)
    timed = gs.Scheduler(gs.Cluster.uniform(1))
    for job in "ab":
        timed.submit(job, gs.Gang(1), estimate=10)
    timed.step(0)
    return [
        (gang, repr),
        (gs.Node("n", {"memory": "1Ti"}, labels={"a": "b"}, taints=["t"]), repr),
        (gs.NodeSet("0-63,128"), repr),
        (gs.Quota({"cpu": 0.5}, limit={"gpu": 8}), repr),
        (gs.Checkpoints(60, 5), repr),
        (cluster.explain(gang), str),
        (s.explain("job"), str),
        (timed.explain("b"), lambda why: (str(why), why.reason, why.start)),
        (s.job("job"), repr),
        (gs.Reservation("0-3", 5, float("inf"), teams=["a"]), repr),
        (gs.Reservation(["n1", 2], 5, 6), repr),
        (decision, lambda d: (repr(d), members_of(d.placement))),
        (decision.placement, members_of),
        (cluster.place_many([1, 99, 2]), lambda batch: list(map(members_of, batch))),
        (cluster, lambda c: (str(c.free), list(map(members_of, c.placements)))),
        (s, lambda s: (repr(s), members_of(s.running["job"]))),
        (trace, lambda t: (t.runtime.tolist(), t.team.tolist(), t.submit.flags.writeable)),
        (faults, lambda f: gs.simulate(idle, trace, faults=f, rng=0).end.tolist()),
        (result, lambda r: (r.summary(), str(r.nodes(1)))),
        (service, lambda each: fanout.count([each], changes).bytes),
        (changes, lambda c: (fanout.count([service], c).bytes, c.node.flags.writeable)),
        (counted, lambda r: (r.bytes, r.by_node.bytes.tolist())),
        (counted.first_lists, lambda t: t.by_node.events.tolist()),
        (fanout.Sizes.measured("json"), repr),
        (fanout.Services(), lambda each: fanout.rank(each, nodes=10).total),
        (fanout.rank(fanout.Services(), nodes=10), lambda ranking: ranking.services),
        (fanout.replay(result)["slices"], lambda line: (line.bytes, line.times.tolist())),
        (storm, lambda each: (each.run().settle_seconds, dict(each.coefficients))),
        (storm.run(), lambda each: (each.outcome, each.requests)),
    ]


def assert_alike(twins):
    for twin, (value, show) in zip(twins, values(), strict=True):
        assert type(twin) is type(value)
        assert show(twin) == show(value)


@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, through_a_pickle])
def test_every_value_is_copied(way):
    assert_alike([way(value) for value, _ in values()])


def test_pickles_open_in_another_process(tmp_path):
    path = tmp_path / "values.pickle"
    path.write_bytes(pickle.dumps([value for value, _ in values()], protocol=2))
    code = (
        "import pickle, sys; twins = pickle.load(open(sys.argv[1], 'rb'));"
        "from tests.persist.test_values import assert_alike; assert_alike(twins)"
    )
    run(sys.executable, "-c", code, path, cwd=ROOT)


@pytest.mark.parametrize("way", [copy.deepcopy, through_a_pickle])
def test_what_is_copied_together_belongs_together(way):
    cluster = gs.Cluster.uniform(8)
    released, placement, batch = (
        cluster.place(gs.Gang(1)),
        cluster.place(gs.Gang(1)),
        cluster.place_many([1, 9]),
    )
    cluster.release(released)
    s = gs.Scheduler(cluster)
    s.submit("job", gs.Gang(2))
    placement, batch, released, (decision,), twin = way((placement, batch, released, s.step(0), s))
    assert twin.running["job"] == decision.placement
    twin.cluster.release(placement)
    twin.cluster.release(batch)
    with pytest.raises(ValueError, match="already been released"):
        twin.cluster.release(released)
    twin.finish("job")
    assert (len(twin.cluster.free), len(cluster.free)) == (8, 4)


class Host:
    def __init__(self):
        self.scheduler = gs.Scheduler(gs.Cluster.uniform(4), policy=self.highest)
        self.scheduler.submit(self, gs.Gang(1))
        self.scheduler.step(0)

    def highest(self, view):
        return view.nodes


@pytest.mark.parametrize("way", [copy.deepcopy, through_a_pickle])
def test_a_policy_and_a_job_may_refer_back_to_the_scheduler(way):
    twin = way(Host().scheduler)
    (host,) = twin.running
    assert host.scheduler is twin
    twin.submit("next", gs.Gang(1))
    assert str(twin.step(1)[0].placement.nodes) == "2"


def test_a_native_policy_is_shared_by_a_deep_copy():
    array = [ctypes.c_int64, ctypes.POINTER(ctypes.c_int64)]
    kind = ctypes.CFUNCTYPE(ctypes.c_int, *array * 3, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p)
    policy = LowLevelCallable(kind(lambda *arguments: 1))
    assert copy.deepcopy(gs.Scheduler(gs.Cluster.uniform(2), policy=policy)).policy is policy


@pytest.mark.parametrize("way", WAYS)
def test_numpys_strings_and_the_notes_are_kept(way):
    name = np.str_("a")
    cluster = gs.Cluster([gs.Node(name, {name: 1}, labels={name: name}, taints=[name])], topology=[name])
    cluster.notes = ("A note.",)
    s = gs.Scheduler(cluster, quotas={name: gs.Quota({name: 1})}, policy=np.str_("tight"))
    s.submit(name, gs.Gang.of({name: gs.Gang(1, tolerations=[name])}), team=name)
    twin = twin_of(s, way)
    assert (twin.cluster.node(0), twin.cluster.notes) == (cluster.node(0), ("A note.",))
    assert list(twin.step(0)[0].placement.roles) == ["a"]
