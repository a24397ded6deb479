"""Pausing, reading and copying a replay."""

import copy
import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gangsched as gs
from gangsched._core import fail_allocation
from tests.property.test_replay_twin import outcome, some_case
from tests.soak import draws


def assert_alike(result, whole):
    assert outcome(result) == outcome(whole)
    assert result.summary() == pytest.approx(whole.summary(), nan_ok=True)
    assert result.gpu_hours() == pytest.approx(whole.gpu_hours(), abs=1e-9)
    assert result.notes == whole.notes


def with_random_faults(seed):
    cluster, trace, options = some_case(seed)
    if seed % 3 == 0 and len(cluster) < 20:
        options["faults"] = gs.Faults(rate=200, repair_time=15)
    return cluster, trace, options


def pause_and_copy(seed):
    cluster, trace, options = with_random_faults(seed)
    rng, whole = random.Random(seed), gs.simulate(cluster, trace, **options)
    simulation, branches = gs.Simulation(cluster, trace, **options), []
    for time in sorted(rng.choice([rng.randrange(400), rng.uniform(0, 400)]) for _ in range(6)):
        assert simulation.run(until=time).now == time
        simulation.scheduler.check()
        started = simulation.result().start
        np.testing.assert_array_equal(started, np.where(whole.start <= time, whole.start, np.nan))
        branches.append(simulation)
        simulation = simulation.copy()
    for each in (simulation, *rng.sample(branches, 2)):
        assert_alike(each.run().result(), whole)


def change_the_rules(seed):
    """A copy with other rules is sound, and leaves its source alone."""
    cluster, trace, options = with_random_faults(seed)
    rng, others = random.Random(seed), with_random_faults(seed + 1)[2]
    others |= draws.random_options(rng, len(cluster)) | {"reservations": (), "faults": None}
    del others["preflight"]
    changes = {name: others[name] for name in rng.sample(sorted(others), rng.choice([1, 3, len(others)]))}
    simulation = gs.Simulation(cluster, trace, **options)
    assert_alike(simulation.copy(**changes).run().result(), gs.simulate(cluster, trace, **options | changes))

    time = rng.randrange(300)
    before, branch = simulation.run(until=time).result().start, simulation.copy(**changes)
    branch.run(until=time + 20).scheduler.check()
    result = branch.run().result()
    np.testing.assert_array_equal(result.start[before >= 0], before[before >= 0])
    assert not (result.start[np.isnan(before)] < time).any()
    assert min(result.gpu_hours().values()) > -1e-9
    assert not branch.scheduler.cluster.placements
    assert_alike(simulation.run().result(), gs.simulate(cluster, trace, **options))


@pytest.mark.parametrize("check", [pause_and_copy, change_the_rules])
@pytest.mark.parametrize("seed", range(30))
def test_with_every_option(check, seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("check", [pause_and_copy, change_the_rules])
def test_with_many_more(check):
    for seed in range(30, 600):
        check(seed)


@pytest.fixture
def paused():
    trace = gs.Trace([0, 10, 20, 500], [100, 50, 30, 1], [3, 4, 1, 1], team=["a", "b", "a", "b"])
    return gs.Simulation(gs.Cluster.uniform(4, {"gpu": 8}, topology={"rack": 2}), trace).run(until=15)


def test_the_scheduler_shows_the_present_and_cannot_change_it(paused):
    s = paused.scheduler
    assert (s.now, s.pending, s.forecast(), s.usage("a")) == (15, [1], {1: 100}, {"gpu": 24})
    assert s.job(0) == gs.JobStatus("running", gs.Gang(3), 0, "a", 100, 0, 0, True, True, False)
    s.finish(0)
    assert list(paused.scheduler.running) == [0]
    assert paused.run().result().start.tolist() == [0, 100, 20, 500]


def test_new_rules_apply_from_now(paused):
    assert paused.copy(backfill="none").run().result().start.tolist() == [0, 100, 150, 500]
    limited = paused.copy(quotas={"a": gs.Quota(limit={"gpu": 24}), "b": gs.Quota()})
    assert limited.run().result().start.tolist() == [0, 100, 150, 500]
    assert copy.deepcopy(paused).run().result().start.tolist() == [0, 100, 20, 500]
    assert (paused.now, paused.done) == (15, False)


def test_new_rules_start_nothing_in_the_past_of_a_replay_that_had_stopped():
    """The fault came after the replay had given up on its job."""
    options = {"spares": 1, "faults": gs.Faults(node=[0], start=[10], end=[20])}
    simulation = gs.Simulation(gs.Cluster.uniform(2), gs.Trace([0], [5], [2]), **options).run(until=100)
    assert simulation.copy(spares=0).run().result().start.tolist() == [100]
    change_the_rules(508)


def test_a_job_that_was_stopped_keeps_its_place_in_a_copy():
    """It has 10 s left, but ranks by the 100 s that it first asked for."""
    trace = gs.Trace([0, 90, 91], [100, 20, 50], [1, 1, 1], priority=[0, 1, 0])
    simulation = gs.Simulation(gs.Cluster.uniform(1), trace, order="shortest", checkpoints=gs.Checkpoints(10))
    assert simulation.run(until=95).scheduler.pending == [2, 0]
    assert simulation.copy().run().result().end.tolist() == [170, 110, 160]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda s: s.run(until=14), ValueError, "backwards: until is 14"),
        (lambda s: s.run(until=math.nan), ValueError, "until"),
        (lambda s: s.run(until="1h"), TypeError, "until"),
        (lambda s: s.copy(polcy="tight"), TypeError, "no option 'polcy'"),
        (lambda s: s.copy(policy="tihgt"), ValueError, "tihgt"),
        (lambda s: s.copy(speed={"row": 0.5}), ValueError, "row"),
        (lambda s: s.copy(quotas={"a": gs.Quota()}), ValueError, "'b'"),
        (lambda s: s.copy(pod_by_pod=True), ValueError, "pod_by_pod"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(paused, call, error, cause):
    with pytest.raises(error, match=cause):
        call(paused)
    assert paused.now == 15
    assert paused.run().result().start.tolist() == [0, 100, 20, 500]


@pytest.mark.parametrize("option", ["policy", "order", "speed"])
def test_it_goes_on_after_a_function_has_raised(option):
    cluster, trace = gs.Cluster.uniform(16), gs.generate_trace(16, 2, load=1.2, rng=1)
    calls, period = [], math.inf

    def function(first, placement=None):
        calls.append(None)
        if len(calls) % period == period - 1:
            raise KeyError
        return 0.5 if option == "speed" else first.nodes if option == "policy" else first.size

    whole, period, raised = gs.simulate(cluster, trace, **{option: function}), 37, 0
    simulation = gs.Simulation(cluster, trace, **{option: function})
    while not simulation.done:
        try:
            simulation.run()
        except KeyError:
            raised += 1
    assert raised
    assert_alike(simulation.result(), whole)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("call", [gs.Simulation.copy, gs.Simulation.result, gs.Simulation.scheduler.fget])
def test_running_out_of_memory_in_a_read_changes_nothing(seed, call):
    cluster, trace, options = some_case(seed)
    simulation = gs.Simulation(cluster, trace, **options).run(until=40)
    for nth in itertools.count(1):
        fail_allocation(nth)
        try:
            call(simulation)
            break
        except MemoryError:
            pass
        finally:
            fail_allocation(0)
    assert_alike(simulation.run().result(), gs.simulate(cluster, trace, **options))


def test_copies_run_side_by_side():
    trace = gs.generate_trace(64, 5, rng=0)
    policy = gs.LeastFragmentation([gs.Gang(1, {"gpu": gs.Share(0.5)})])
    simulation = gs.Simulation(gs.Cluster.uniform(64, {"gpu": 8}), trace, policy=policy).run(until=86400)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: simulation.copy().run().result(), range(8)))
    for result in results:
        assert_alike(result, simulation.run().result())
