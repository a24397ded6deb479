import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gangsched import NodeSet
from gangsched._core import fail_allocation
from gangsched.fanout import MODES, Changes, Service, Sizes, count, node_change

ALL = [Service(range(250), range(250))]
ONE = Changes(0, 0, "unready")


def slice_bytes(*fills):
    return sum(908 + 126 * fill for fill in fills)


def test_a_leaver_gets_nothing_and_its_slice_is_written_twice():
    result = count(ALL, Changes(0, 0, "leave"))
    assert (result.events, result.bytes) == (2 * 249, 249 * slice_bytes(100, 99))
    assert result.by_node.bytes.tolist() == [0] + [slice_bytes(100, 99)] * 249
    assert result.by_server.events.tolist() == [98, 100, 100, 100, 100]
    assert repr(result) == "<Result of slices: 498 events, 6,695,610 bytes, and 0 bytes of first lists>"


def test_a_joiner_lists_instead_of_getting_its_own_event():
    result = count(ALL, Changes(7, 249, "join"), absent=[249])
    assert (result.bytes, result.by_node.bytes[249]) == (249 * slice_bytes(50), 0)
    lists = result.first_lists
    assert (lists.events, lists.bytes) == (1, slice_bytes(100, 100, 50))
    assert lists.by_node.bytes[249] == lists.by_server.bytes[4] == lists.bytes
    assert lists.times.tolist() == [7]


def test_changes_that_cancel_within_a_batch_cost_nothing():
    changes = Changes([0, 1], 3, ["unready", "ready"])
    assert [count(ALL, changes, batch_seconds=batch).events for batch in (0.5, 1)] == [500, 0]


def test_a_deleted_slice_is_sent_as_it_was_and_the_last_stays_empty():
    changes = Changes([0, 1], [0, 1], "leave")
    result = count([Service([0, 1], [2])], changes, slice_size=1, terminating=False)
    assert result.over_time.bytes.tolist() == [slice_bytes(1), slice_bytes(0)]


def test_whole_endpoints_grow_as_the_square_and_slices_linearly():
    small, large = (node_change(nodes, "unready") for nodes in (2000, 20_000))
    growth = [large[mode].bytes / small[mode].bytes for mode in MODES]
    assert growth == pytest.approx([100, 10, 10, 1], rel=0.01)


@given(
    hundreds=st.integers(1, 60),
    factor=st.integers(2, 8),
    event=st.sampled_from(["join", "leave", "unready"]),
    encoding=st.sampled_from(["protobuf", "json"]),
    name_bytes=st.integers(20, 200),
)
def test_one_change_is_quadratic_in_nodes_when_whole_and_linear_in_slices(
    hundreds, factor, event, encoding, name_bytes
):
    sizes = Sizes.measured(encoding, name_bytes=name_bytes)
    per_watcher = set()
    for nodes in (100 * hundreds, 100 * hundreds * factor):
        costs = node_change(nodes, event, sizes=sizes)
        watchers, members = nodes - (event == "leave"), nodes + (event == "join") - (event == "leave")
        assert costs["endpoints"].bytes == watchers * (sizes.endpoints_base + sizes.endpoints_each * members)
        per_watcher.add(costs["slices"].bytes / watchers)
    assert len(per_watcher) == 1
    assert min(per_watcher) > sizes.slice_base


def test_nothing_counts_as_nothing():
    result = count([], Changes([], [], []))
    assert (result.events, result.bytes, len(result.times), len(result.by_node.bytes)) == (0, 0, 0, 0)


def test_columns_of_any_layout_are_copied():
    nodes = np.arange(8, dtype=">u2")[::2]
    changes = Changes(np.zeros(4, np.float32), nodes, np.array(["leave"] * 4, object))
    nodes[:] = 0
    assert (changes.node.tolist(), changes.kind.tolist()) == ([0, 2, 4, 6], [1] * 4)
    assert count(ALL, changes).slices[0].tolist() == [96, 100, 50]
    assert Service("0-2", [1]) == Service(NodeSet(range(3)), {1})


@pytest.mark.parametrize(
    ("columns", "error", "cause"),
    [
        (([2, 1], 0, "ready"), ValueError, "change 1: time goes backwards, from 2.0 to 1.0"),
        (([0, np.nan], 0, "ready"), ValueError, "change 1: time must be finite.*nan"),
        ((np.inf, 0, "ready"), ValueError, "time must be finite.*inf"),
        (("noon", 0, "ready"), TypeError, "time must hold seconds.*'noon'"),
        ((np.ma.array([0, 1], mask=[0, 1]), 0, "ready"), ValueError, "time has masked values"),
        ((0, [0, -1], "ready"), ValueError, "change 1: node must be from 0 .* not -1"),
        ((0, 2**32, "ready"), ValueError, "node must be from 0 .* not 4294967296"),
        ((0, 1.5, "ready"), TypeError, "node must hold integers.*1.5"),
        ((0, [True], "ready"), TypeError, "node must hold integers.*True"),
        ((0, [[1]], "ready"), ValueError, r"node must be .* not of shape \(1, 1\)"),
        ((0, [[1], [1, 2]], "ready"), ValueError, "node must be .* not ragged"),
        ((0, 0, ["join", "crash"]), ValueError, "change 1: kind must be one of .* not 'crash'"),
        ((0, 0, 256), ValueError, "kind must be one of .* not 256"),
        ((0, 0, None), TypeError, "kind must hold names.*None"),
        ((0, 0, "ready", -2), ValueError, "service must be from -1 .* not -2"),
        (([0], [1, 2], "ready"), ValueError, "time has 1, node has 2"),
    ],
)
def test_bad_columns(columns, error, cause):
    with pytest.raises(error, match=cause):
        Changes(*columns)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ((0, 300, "leave"), "change 0: node 300 is unknown"),
        ((0, 0, "leave", 1), "change 0: service 1 is unknown"),
        ((0, 3, "join"), "node 3 joins, but is already there; name it in absent="),
        ((0, 3, ["leave", "leave"]), "change 1: node 3 is away"),
        ((0, 3, ["leave", "join"], [-1, 0]), "change 1: node 3 is away"),
        ((0, 3, "join", 0), "service 0 already has a pod on node 3"),
        ((0, 260, "unready", 0), "service 0 has no pod on node 260"),
    ],
)
def test_impossible_changes(columns, cause):
    with pytest.raises(ValueError, match=cause):
        count(ALL, Changes(*columns), nodes=300)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mode", "all"),
        ("sizes", "xml"),
        ("nodes", 249),
        ("absent", 7),
        ("servers", 0),
        ("relays", 0),
        ("slice_size", 0),
        ("batch_seconds", -1),
        ("batch_seconds", np.nan),
        ("terminating", "no"),
        ("interval_seconds", 0),
    ],
)
def test_a_bad_option_is_named_with_its_value(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name}.*{value}"):
        count(ALL, ONE, **{name: value})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: count(ALL[0], ONE), "services must be a list"),
        (lambda: count([None], ONE), r"services\[0\] must be a Service"),
        (lambda: count(ALL, [(0, 0, "leave")]), "changes must be a Changes"),
        (lambda: Service(8, ()), "members must be a set of nodes.*8"),
        (lambda: Service((), [-1]), "watchers: node index -1"),
        (lambda: Sizes(endpoints_base=0, endpoints_each=0, slice_base=-1, slice_each=0), "slice_base.*-1"),
        (lambda: Sizes.measured("yaml"), "encoding.*yaml"),
        (lambda: node_change(5, "ready"), "event.*ready"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


def test_totals_never_wrap():
    every = np.arange(50_000)
    sizes = Sizes(endpoints_base=0, endpoints_each=2**31 - 1, slice_base=0, slice_each=0)

    def total(changes):
        stream = Changes(every[:changes], every[:changes], "unready")
        return count([Service(every, every)], stream, mode="endpoints", sizes=sizes).bytes

    assert total(1) == 50_000**2 * (2**31 - 1)
    with pytest.raises(ValueError, match="too much to count"):
        total(2)


def test_any_failed_allocation_is_a_memory_error():
    changes = Changes([0, 1, 2], 3, ["leave", "join", "unready"])
    fail_allocation(10_000)
    expected = count(ALL, changes).bytes
    allocations = 10_000 - fail_allocation(0)
    assert allocations > 10
    for nth in range(1, allocations + 1):
        fail_allocation(nth)
        try:
            with pytest.raises(MemoryError):
                count(ALL, changes)
        finally:
            fail_allocation(0)
    assert count(ALL, changes).bytes == expected
