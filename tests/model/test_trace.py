import pickle

import numpy as np
import pytest

import gangsched as gs

COLUMNS = {"submit": [5, 0, 86400], "runtime": [10, 0, 2.5], "size": [1, 4.0, 2], "estimate": [3, None, 9]}


def test_columns_are_typed_and_kept_as_given():
    trace = gs.Trace(**COLUMNS)
    assert trace.submit.tolist() == [5, 0, 86400]
    np.testing.assert_array_equal(trace.estimate, [3, np.nan, 9])
    assert trace.job_id.tolist() == [0, 1, 2]
    assert [trace.submit.dtype, trace.runtime.dtype, trace.size.dtype] == [np.float64, np.float64, np.int64]
    assert (len(trace), trace.nodes, trace.notes) == (3, None, ())
    assert np.isnan(gs.Trace([0], [1], [1]).estimate).all()


def test_nothing_can_change_a_trace():
    submit = np.arange(6.0)
    trace = gs.Trace(submit[::2], [1, 1, 1], [1, 1, 1])
    submit[:] = -1
    assert trace.submit.tolist() == [0, 2, 4]
    assert trace.submit.flags.c_contiguous
    with pytest.raises(ValueError, match="read-only"):
        trace.size[0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        trace.size.flags.writeable = True
    with pytest.raises(AttributeError):
        trace.size = [0, 0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": [1, 0, 1]}, r"size\[1\] .* not 0"),
        ({"size": [1, 1, -3]}, r"size\[2\] .* not -3"),
        ({"size": [1.5, 1, 1]}, r"size\[0\] .* not 1.5"),
        ({"size": [1, 2**70, 1]}, r"size\[1\]"),
        ({"size": [1, 10**400, 1]}, r"size\[1\] is too large"),
        ({"size": [True, True, True]}, r"size\[0\] must be a number, not True"),
        ({"size": 4}, "size must have one value for each job, not 4"),
        ({"submit": [0, np.nan, 1]}, r"submit\[1\] .* not nan"),
        ({"submit": [0, "1", 2]}, r"submit\[1\] must be a number, not '1'"),
        ({"submit": np.zeros(3, "M8[s]")}, "submit .* seconds"),
        ({"submit": [[0], [1, 2], [3]]}, "submit must have one value"),
        ({"runtime": [0, 1, -1]}, r"runtime\[2\] .* not -1"),
        ({"runtime": [np.inf, 1, 1]}, r"runtime\[0\] .* not inf"),
        ({"runtime": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, r"runtime\[1\] .* not nan"),
        ({"runtime": [1, 1]}, "runtime has length 2, but submit has length 3"),
        ({"estimate": [1, -1, 1]}, r"estimate\[1\] .* NaN for none, not -1"),
        ({"job_id": [1, None, 2]}, r"job_id\[1\] .* not None"),
        ({"nodes": 0}, "nodes must be at least 1, not 0"),
        ({"notes": "one"}, "notes must be a sequence"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gs.Trace(**COLUMNS | change)


@pytest.mark.parametrize("rows", [slice(None, None, 2), [True, False, True], [0, -1]])
def test_selecting_rows(rows):
    part = gs.Trace(**COLUMNS, job_id=["a", "b", "c"], nodes=8)[rows]
    assert (part.job_id.tolist(), part.size.tolist(), part.nodes) == (["a", "c"], [1, 2], 8)


def test_selecting_nothing_or_one_row():
    trace = gs.Trace(**COLUMNS)
    assert repr(trace[[]]) == "<Trace: 0 jobs>"
    with pytest.raises(TypeError, match="not 0"):
        trace[0]


def test_pickle_and_repr():
    trace = pickle.loads(pickle.dumps(gs.Trace(**COLUMNS, job_id=[7, "b", "é"], nodes=8, notes=["A note."])))
    assert (trace.job_id.tolist(), trace.notes) == (["7", "b", "é"], ("A note.",))
    assert not trace.runtime.flags.writeable
    assert repr(trace) == "<Trace: 3 jobs of 1 to 4 nodes over 1.0 days, for a cluster of 8>"


def test_an_infinite_estimate_is_none():
    given = np.array([np.inf, 60.0])
    trace = gs.Trace([0, 0], [10, 10], [1, 1], given)
    np.testing.assert_array_equal(trace.estimate, [np.nan, 60])
    np.testing.assert_array_equal(trace.replace(estimate=[None, float("inf")]).estimate, [np.nan, np.nan])
    assert given[0] == np.inf
    notes = gs.simulate(gs.Cluster.uniform(1), trace).notes
    assert notes == ("1 of 2 jobs have no estimate, so their runtimes stand in.",)
    with pytest.raises(ValueError, match=r"estimate\[1\] must be .* not -inf"):
        trace.replace(estimate=[1, -np.inf])
