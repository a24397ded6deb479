"""Misuse that takes several steps in the right order. test_no_crash.py runs this as a program."""

import contextlib
import gc
import numbers
import weakref

import numpy as np
import pytest

import gangsched as gs
from tests.capi.table import ThroughC, handles, place


def grow(cluster):
    """Every gang that was compiled is now out of date, and freed unless something keeps it."""
    cluster.add([gs.Node(f"new{len(cluster) + i}") for i in range(600)])
    cluster.explain(gs.Gang(1))
    gc.collect()


def a_number_whose_comparisons_lie():
    class Far:
        __lt__ = __ge__ = __eq__ = lambda *_: True

        def __int__(self):
            return 2**30

    numbers.Real.register(Far)
    assert Far() not in gs.NodeSet([1])


def a_name_that_turns_into_another():
    class Turncoat:
        def __init__(self, *names):
            self.names = list(names)

        def __hash__(self):
            self.name = self.names.pop(0) if len(self.names) > 1 else self.names[0]
            return hash(self.name)

        def __eq__(self, other):
            return other == self.name

    s = gs.Scheduler(gs.Cluster.uniform(4))
    s.submit("a", gs.Gang(1))
    s.submit("b", gs.Gang(2))
    s.finish(Turncoat("a", "a", "b"))
    grow(s.cluster)
    assert [decision.job for decision in s.step(0)] == ["b"]
    s.check()


def a_name_that_raises_midway():
    class Name:
        def __hash__(self):
            if next(left) == 0:
                raise ArithmeticError
            return 0

    for enter in (
        lambda s: s.submit(Name(), gs.Gang(1)),
        lambda s: s.adopt(Name(), gs.Gang(1), [0], started=0),
    ):
        s, left = gs.Scheduler(gs.Cluster.uniform(4)), iter([1, 0])
        with pytest.raises(ArithmeticError):
            enter(s)
        assert (s.pending, s.running, s.cluster.placements) == ([], {}, [])
        s.check()


def subclasses_that_undo_a_check():
    for name, lie in [("size", -1), ("min_size", 0), ("segment", ("node", 0))]:
        kind = type("Odd", (gs.Gang,), {name: property(lambda _, lie=lie: lie, lambda *_: None)})
        gang, honest = kind.__new__(kind), gs.Gang(2)
        for slot in gs.Gang.__slots__:
            object.__setattr__(gang, slot, getattr(honest, slot))
        with pytest.raises(ValueError, match="gang"):
            gs.Cluster.uniform(4).place(gang)

    trace = gs.Trace([0], [1], [1])
    trace.size.base.flags.writeable = True
    trace.size.base[0] = -(2**30)
    with pytest.raises(ValueError, match="size"):
        gs.simulate(gs.Cluster.uniform(4), trace)


def times_that_stop_being_numbers():
    checkpoints, faults = gs.Checkpoints(2), gs.Faults(node=[0], start=[1], end=[2])
    object.__setattr__(checkpoints, "cost", float("nan"))
    faults.start.flags.writeable = True
    faults.start[0] = np.nan
    for options in ({"checkpoints": checkpoints}, {"faults": faults}):
        with pytest.raises(ValueError, match="not nan"):
            gs.simulate(gs.Cluster.uniform(4), gs.Trace([0], [9], [1]), **options)


def a_time_that_changes_once_it_is_checked():
    class Time(float):
        def __float__(self):
            return next(answers, float("nan"))

    faults = gs.Faults(node=[0], start=[1], end=[2])
    for name in ("restart_time", "grace_period"):
        answers = iter([0.0])
        result = gs.simulate(gs.Cluster.uniform(1), gs.Trace([0], [9], [1]), faults=faults, **{name: Time()})
        assert result.end.tolist() == [11]


def requests_of_a_cluster_with_no_resources():
    s = gs.Scheduler(gs.Cluster.uniform(4))
    gang = gs.Gang.of({"a": gs.Gang(1), "b": gs.Gang(2, {"gpu": 1})})
    assert s.cluster.explain(gang).verdict == "never"
    s.submit("a", gang)
    assert s.step(0) == []
    s.cluster.add(gs.Node("new", {"gpu": 2}))
    assert [len(decision.placement) for decision in s.step(1)] == [3]


def a_cluster_that_was_never_set_up():
    with pytest.raises(RuntimeError, match="not been set up"):
        gs.Cluster.__new__(gs.Cluster).cordon([])


def schedulers_that_are_all_equal():
    class Equal(gs.Scheduler):
        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    cluster, gang = gs.Cluster.uniform(4), gs.Gang(2)
    hosts = [ThroughC(Equal(cluster)) for _ in range(2)]
    for host in hosts:
        host.submit(1, gang)
    grow(cluster)
    assert place(*handles(cluster, gang))
    gc.collect()
    for host in hosts:
        host.finish(1)
        host.scheduler.check()


def objects_that_outlive_their_cluster():
    cluster, views = gs.Cluster.uniform(8, {"gpu": 8}), []
    s = gs.Scheduler(cluster, policy=lambda view: views.append(view) or -view.nodes, spares=1)
    s.submit("a", gs.Gang(2))
    (decision,), batch = s.step(0), cluster.place_many([1, 99])
    grow(cluster)
    del s, cluster
    gc.collect()
    assert len(decision.placement.members) == 2
    assert batch.placed.tolist() == [True, False]
    assert set(views[0].available("gpu")) == {8}


def functions_that_reach_into_their_simulation():
    def meddle(seen, placement=None):
        kept.append(seen if placement is None else placement)
        for call in (simulation.run, simulation.copy, simulation.result, lambda: simulation.scheduler):
            with pytest.raises(RuntimeError):
                call()
        return 1 if placement is not None else seen.nodes if isinstance(seen, gs.View) else seen.size

    trace, kept = gs.Trace([0, 0, 1, 1], [5] * 4, [2, 2, 1, 3], priority=[0, 0, 1, 0]), []
    for option in ("policy", "order", "victims", "speed"):
        simulation, before = gs.Simulation(gs.Cluster.uniform(4), trace, **{option: meddle}), len(kept)
        assert simulation.run().result().summary()["finished"] == 4
        assert len(kept) > before
    simulation = None
    gc.collect()
    assert all(map(repr, kept))
    assert next(each.members.tolist() for each in kept if isinstance(each, gs.Placement)) == [0, 1]


def shares_on_a_cluster_that_changes():
    share = gs.Gang(3, {"gpu": gs.Share(0.4)})
    s = gs.Scheduler(gs.Cluster.uniform(1, {"gpu": 2}), policy=gs.LeastFragmentation([share]))
    for job in range(40):
        s.submit(job, share, estimate=10)
    assert len(s.step(0)) == 1
    s.cluster.add([gs.Node("wide", {"gpu": 1000, "disk": 1})])
    grow(s.cluster)
    assert max(decision.placement.devices.max() for decision in s.step(1)) < 64
    assert len(s.running) == 40
    s.check()


def cycles_are_collected():
    def tangle():
        cluster = gs.Cluster.uniform(8)
        s = gs.Scheduler(
            cluster, policy=lambda view: s and view.nodes, order=lambda q: s and q.size, spares=1
        )
        cluster.owner = s
        s.submit((s, "a"), gs.Gang(2))
        s.step(0)
        return weakref.ref(cluster)

    cluster = tangle()
    gc.collect()
    assert cluster() is None


def a_policy_that_calls_itself_without_end():
    def policy(view):
        gs.simulate(gs.Cluster.uniform(2), gs.Trace([0], [1], [1]), policy=policy)

    with pytest.raises(RecursionError):
        policy(None)


def a_finalizer_that_runs_in_the_middle_of_calls():
    s = gs.Scheduler(gs.Cluster.uniform(64, {"gpu": 8}), policy=lambda view: np.cos(view.nodes))
    ran = []

    class Litter:
        def __del__(self):
            with contextlib.suppress(RuntimeError):
                ran.append(s.cluster.explain(gs.Gang(3, {"gpu": 1})).fit)
                s.cluster.add(gs.Node(f"new{len(ran)}"))

    threshold = gc.get_threshold()
    for job in range(60):
        gc.collect(0)
        litter = Litter()
        litter.cycle = litter
        del litter
        gc.set_threshold(job + 1)
        s.submit(job, gs.Gang(1, {"gpu": job % 8 + 1}))
        s.step(job)
        gc.set_threshold(*threshold)
    s.check()
    assert ran
    assert len(s.running) == 60


if __name__ == "__main__":
    gc.freeze()
    for case in [each for name, each in globals().items() if getattr(each, "__module__", "") == "__main__"]:
        if case is not grow:
            print(case.__name__, flush=True)
            case()
