import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gangsched import NodeSet
from gangsched._core import NODE_LIMIT

EDGES = [0, *(edge + step for edge in (64, 128, 256, 512, 1024, 4096) for step in (-1, 0, 1)), 7499]
index = st.sampled_from(EDGES) | st.integers(0, 1100)
sets = st.builds(lambda few, run: few.union(run), st.frozensets(index), st.builds(range, index, index))

COMPARISONS = [operator.eq, operator.ne, operator.le, operator.lt, operator.ge, operator.gt]
METHODS = [
    "union",
    "intersection",
    "difference",
    "symmetric_difference",
    "isdisjoint",
    "issubset",
    "issuperset",
]


@settings(max_examples=40)
@given(sets, sets)
def test_operations_agree_with_frozenset(a, b):
    for op in (operator.and_, operator.or_, operator.xor, operator.sub):
        for result in (op(NodeSet(a), NodeSet(b)), op(NodeSet(a), b), op(a, NodeSet(b))):
            assert (list(result), len(result)) == (sorted(op(a, b)), len(op(a, b)))
            assert result == NodeSet(op(a, b))
    for other in (a, b, a | b, a & b):
        for op in COMPARISONS:
            assert (
                op(NodeSet(a), NodeSet(other))
                == op(NodeSet(a), other)
                == op(a, NodeSet(other))
                == op(a, other)
            )
    for method in METHODS:
        assert getattr(NodeSet(a), method)(list(b)) == getattr(a, method)(b)


@settings(max_examples=40)
@given(sets)
def test_conversions_agree_with_frozenset(plain):
    nodes = NodeSet(plain)
    assert nodes.to_array().tolist() == np.asarray(nodes).tolist() == sorted(plain)
    assert nodes.to_mask(7500).tolist() == [i in plain for i in range(7500)]
    assert (hash(nodes), bool(nodes)) == (hash(plain), bool(plain))
    for probe in [*EDGES, -1, 2**70, 64.0, 64.5, float("nan"), np.int16(63), "0", None]:
        assert (probe in nodes) == (probe in plain)
    assert NodeSet(str(nodes)) == NodeSet.from_mask(nodes.to_mask(7500)) == plain
    assert pickle.loads(pickle.dumps(nodes)) == copy.deepcopy(nodes) == plain


@pytest.mark.parametrize(
    ("nodes", "text"),
    [
        ("", ""),
        (" 128, 0 - 63,5", "0-63,128"),
        (range(9, 0, -4), "1,5,9"),
        (range(3, 4, 10**30), "3"),
        (np.array([255, 3, 3], np.uint8), "3,255"),
        (np.arange(6, dtype=">i4")[::-2], "1,3,5"),
        (iter([2, 1]), "1-2"),
        ([NODE_LIMIT - 1], str(NODE_LIMIT - 1)),
    ],
)
def test_notation(nodes, text):
    assert repr(NodeSet(nodes)) == f"NodeSet({text!r})"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([-1], "index -1 is not between"),
        ([NODE_LIMIT], f"index {NODE_LIMIT} is not between"),
        (range(10**18), "is not between"),
        (np.array([2**64 - 1], np.uint64), "is not between"),
        ("0-999999999999", "is not between"),
        ("5-3", "'5-3' is not"),
        ("1,,2", "'' is not"),
        ([1.0], "integer, not 1.0"),
        (np.ones(3, bool), "from_mask"),
        (np.zeros((2, 2), int), "must be an integer"),
    ],
)
def test_bad_indices_are_named(nodes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        NodeSet(nodes)


def test_bad_masks_are_named():
    with pytest.raises(TypeError, match="bool array, not int64"):
        NodeSet.from_mask([0, 1])
    with pytest.raises(ValueError, match="length is 5, but the set holds node 5"):
        NodeSet([5]).to_mask(5)


def test_nothing_changes_a_set():
    nodes = alias = NodeSet([1])
    alias |= {2}
    nodes.__init__([3])
    nodes.to_array()[0] = 4
    assert (nodes, alias) == ({1}, {1, 2})
