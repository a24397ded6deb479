import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import gangsched as gs
from tests.property import strategies
from tests.property.machine import assert_same
from tests.reference.cluster import ModelCluster
from tests.reference.replay import Run, replay
from tests.reference.specs import GangSpec, NodeSpec


def trace_of(rows):
    submit, runtime, size, estimate = zip(*rows, strict=True)
    return gs.Trace(submit=submit, runtime=runtime, size=size, estimate=estimate)


@pytest.mark.parametrize("backfill", ["none", "easy", "greedy"])
@settings(max_examples=settings().max_examples // 4)
@given(
    rows=strategies.jobs(9),
    scale=st.sampled_from([1, 1, 17]),
    overrun=st.sampled_from(["extend", "cut"]),
    cordoned=st.sets(st.integers(0, 7), max_size=2),
    held=st.sampled_from([0, 0, 0, 2]),
)
def test_a_replay_equals_the_model(backfill, rows, scale, overrun, cordoned, held):
    rows = [(submit, runtime, size * scale, estimate) for submit, runtime, size, estimate in rows]
    cluster, model = (
        gs.Cluster.uniform(8 * scale, {"gpu": 8}),
        ModelCluster([NodeSpec({"gpu": 8})] * (8 * scale)),
    )
    cluster.cordon(sorted(cordoned))
    model.cordoned |= cordoned
    if held:
        cluster.place(gs.Gang(held))
        model.place("held", GangSpec(held))

    result = gs.simulate(cluster, trace_of(rows), backfill=backfill, overrun=overrun)

    assert_same(cluster, model)
    started = np.flatnonzero(~np.isnan(result.start)).tolist()
    runs = {job: Run(result.start[job], result.end[job], list(result.nodes(job))) for job in started}
    room = 8 * scale - len(cordoned) - held if held else np.inf
    assert runs == replay(model, rows, backfill, overrun, room)
    np.testing.assert_array_equal(result.wait, result.start - [submit for submit, *_ in rows])
    assert result.deadlock is None


class Stuck(AssertionError):
    def __init__(self, result):
        super().__init__(f"jobs {np.flatnonzero(np.isnan(result.start))} never started")
        self.result = result


def check_that_every_job_that_fits_starts(**options):
    @settings(phases=[Phase.generate])
    @given(strategies.jobs(6))
    def every_job_that_fits_starts(rows):
        result = gs.simulate(gs.Cluster.uniform(6, {"gpu": 8}), trace_of(rows), **options)
        if np.isnan(result.start).any():
            raise Stuck(result)
        assert result.deadlock is None

    every_job_that_fits_starts()


@pytest.mark.parametrize("backfill", ["none", "easy", "greedy"])
def test_as_gangs_every_job_that_fits_starts(backfill):
    check_that_every_job_that_fits_starts(backfill=backfill)


def test_pod_by_pod_hypothesis_finds_the_deadlock():
    with pytest.raises(Stuck) as caught:
        check_that_every_job_that_fits_starts(pod_by_pod=True)
    result = caught.value.result
    assert len(result.deadlock.jobs) >= 2
    assert np.isnan(result.start[list(result.deadlock.jobs)]).all()
    assert sum(result.deadlock.held) == 6
