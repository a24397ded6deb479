import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gangsched import fanout
from gangsched._core import fail_allocation
from gangsched.fanout import Sizes, Storm, _storm
from tests.fanout import storm_model

# A join is one request of a second, and nothing else happens.
BARE = {
    "requests_per_second": 1,
    "join_requests": 1,
    "services": 0,
    "heartbeat_seconds": 1e12,
    "retry_jitter": 0,
}
CHOICES = {
    "requests_per_second": [2, 8, 50],
    "bytes_per_second": [2e3, 5e4, 1e9],
    "seats": [1, 3],
    "queue_length": [0, 2, 30],
    "queue_wait_seconds": [0, 0.5, 15],
    "retry_seconds": [0.5, 2],
    "max_retry_seconds": [1, 32],
    "retry_jitter": [0, 0.5],
    "heartbeat_seconds": [3, 10, 1e6],
    "join_requests": [1, 3],
    "services": [0, 1, 2],
    "reconnect_seconds": [0, 2],
    "relist_share": [0, 0.5, 1],
    "give_up_seconds": [5, 60],
}
spreads = st.sampled_from([0, 1, 7.5, 30])


@st.composite
def cases(draw):
    servers = draw(st.integers(1, 5))
    return {
        "nodes": draw(st.integers(0, 20)),
        "joining": draw(st.integers(0, 12)),
        "servers": servers,
        "lost_servers": draw(st.integers(0, servers - 1)),
        "mode": draw(st.sampled_from(fanout.MODES)),
        "coefficients": {name: draw(st.sampled_from(each)) for name, each in CHOICES.items()},
        "rng": draw(st.integers(0, 9)),
    }


def bare(joining, **numbers):
    return Storm(0, joining=joining, servers=1, coefficients=BARE | numbers)


@settings(max_examples=200)
@given(cases(), spreads)
def test_the_core_agrees_with_the_model(case, spread):
    def figures():
        storm = Storm(**case)
        return storm.run(spread), storm._run(spread, until_refusal=True) | {"steps": None}

    compiled = figures()
    with mock.patch.object(_storm, "run_storm", storm_model.run_storm):
        assert figures() == compiled


@given(cases(), spreads)
def test_a_settled_storm_served_every_errand_once(case, spread):
    result, numbers, joining = Storm(**case).run(spread), case["coefficients"], case["joining"]
    served = {kind: sent - result.refused[kind] for kind, sent in result.requests.items()}
    assert min(served.values()) >= 0
    if result.outcome != "settled":
        assert result.settle_seconds is None
        assert result.seconds == spread + numbers["give_up_seconds"]
        return
    left = case["servers"] - case["lost_servers"]
    moved = sum(node % case["servers"] >= left for node in range(case["nodes"]))
    listers = case["lost_servers"] if case["mode"] == "relay" else joining + moved
    assert result.joined == joining
    assert served["registration"] == joining * numbers["join_requests"]
    assert served["list"] == listers * numbers["services"]
    work = (served["registration"] + served["list"]) / numbers["requests_per_second"]
    work += (result.watch_bytes + result.list_bytes) / numbers["bytes_per_second"]
    assert result.settle_seconds >= work / left - 1e-9


@settings(max_examples=40)
@given(cases())
def test_the_smallest_spread_is_clean_and_the_one_below_is_not(case):
    with mock.patch.object(_storm, "MAX_STEPS", 20_000):
        storm = Storm(**case)
        smallest = storm.smallest_spread()
        if smallest is not None:
            result = storm.run(smallest)
            assert (result.outcome, result.refused_share) == ("settled", 0)
        if smallest != 0:
            below = storm.run(max((each for each in _storm.SPREADS if each < (smallest or 0)), default=0))
            assert below.refused_share > 0 or below.outcome != "settled"


@pytest.mark.parametrize("mode", fanout.MODES)
@pytest.mark.parametrize("nodes", [195, 1200])
def test_slow_joins_cost_what_the_fan_out_counts(mode, nodes):
    result = Storm(nodes, joining=10, mode=mode, sizes="json", coefficients={"services": 3}).run(100)
    counted = fanout.node_change(nodes, "join", count=10, sizes="json")[mode]
    assert result.watch_bytes == 3 * counted.bytes
    assert result.list_bytes == 3 * counted.first_lists.bytes


def test_a_full_server_refuses_and_the_waits_double():
    # Two are held, to 1 s and 2 s. At 1.25 s one of three gets in, and 2.5 s later the other two do.
    result = bare(5, seats=1, queue_length=1, retry_seconds=1.25).run()
    assert (result.requests["registration"], result.refused["registration"]) == (10, 5)
    assert (result.refused_share, result.settle_seconds) == (0.5, 1.25 + 2.5 + 2)


def test_a_request_that_would_wait_too_long_is_refused_when_its_time_is_up():
    result = bare(4, seats=1, queue_wait_seconds=2.5).run()
    assert (result.refused["registration"], result.settle_seconds) == (1, 2.5 + 1 + 1)


def test_the_smallest_spread_lets_the_server_keep_up():
    # The last of 100 comes at 0.99 T, when 90 must be done: T > 90.9.
    assert bare(100, seats=1, queue_length=9).smallest_spread() == 91.0
    assert bare(10, seats=1, queue_length=9).smallest_spread() == 0


@pytest.mark.parametrize(
    ("mode", "share", "lists", "listed"), [("slices", 1, 200, 200), ("slices", 0, 200, 0), ("relay", 1, 1, 1)]
)
def test_a_lost_servers_watchers_come_back(mode, share, lists, listed):
    result = Storm(1000, lost_servers=1, mode=mode, coefficients={"relist_share": share}).run()
    assert (result.requests["list"], result.list_bytes) == (lists, listed * (10 * 908 + 1000 * 126))


def test_four_servers_may_never_carry_what_five_did():
    numbers = {"requests_per_second": 2.2, "give_up_seconds": 500}
    assert Storm(100, joining=1, coefficients=numbers).run().outcome == "settled"
    storm = Storm(100, joining=1, lost_servers=1, coefficients=numbers)
    assert storm.heartbeat_load == 26 / 22
    assert (storm.run().outcome, storm.run().seconds, storm.smallest_spread()) == ("overloaded", 500, None)


def test_a_spread_that_is_clean_by_luck_is_passed_over():
    storm = Storm(7000, joining=500)
    assert storm.run(0.495).refused_share == 0 < storm.run(1).refused_share
    assert storm.run(3.5).refused_share > 0
    assert storm.smallest_spread() > 3.5


def test_no_spread_helps_when_the_loss_alone_is_refused():
    numbers = {"seats": 1, "queue_length": 0, "reconnect_seconds": 0}
    assert Storm(100, joining=5, lost_servers=1, coefficients=numbers).smallest_spread() is None


def test_the_steps_are_bounded(monkeypatch):
    monkeypatch.setattr(_storm, "MAX_STEPS", 1000)
    result = Storm(100, joining=2).run(1e9)
    assert (result.outcome, result.joined) == ("gave_up", 1)
    assert result.seconds < 100
    assert Storm(100, joining=200).smallest_spread() is None


def test_a_signal_stops_a_run(monkeypatch):
    def interrupt(*_):
        raise InterruptedError

    monkeypatch.setattr(_storm, "MAX_STEPS", 2**62)
    storm, before = Storm(1000, joining=2), signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(InterruptedError):
            storm.run(1e9)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("nth", [1, 2, 3, 4])
def test_a_failed_allocation_leaves_the_storm_whole(nth):
    storm = Storm(50, joining=5)
    expected = storm.run()
    fail_allocation(nth)
    try:
        with pytest.raises(MemoryError):
            storm.run()
    finally:
        fail_allocation(0)
    assert storm.run() == expected


def test_the_seed_decides():
    first, again, other = (
        Storm(500, lost_servers=1, rng=rng).run() for rng in (1, np.random.default_rng(1), 2)
    )
    assert first == again != other


def test_sizes_of_nothing_leave_only_requests():
    sizes = Sizes(endpoints_base=0, endpoints_each=0, slice_base=0, slice_each=0)
    result = Storm(10, joining=3, sizes=sizes).run()
    assert (result.outcome, result.watch_bytes, result.list_bytes) == ("settled", 0, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"coefficients": {"seets": 1}}, "unknown key 'seets'"),
        ({"coefficients": {"queue_length": -1}}, "queue_length must be at least 0, not -1"),
        ({"coefficients": {"requests_per_second": 0}}, "requests_per_second must be at least"),
        ({"coefficients": {"relist_share": 2}}, "relist_share must be at most 1"),
        ({"coefficients": [1]}, "coefficients must be a Mapping"),
        ({"lost_servers": 5}, "lost_servers must be at most 4"),
        ({"joining": -1}, "joining must be at least 0"),
        ({"mode": "slice"}, "mode must be one of"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Storm(10, **options)


def test_the_docs_give_every_coefficient():
    page = (Path(__file__).parents[2] / "docs/reference/storms.md").read_text()
    for name, each in Storm(1).coefficients.items():
        assert f"| `{name}` | {each.value:,.12g} | {each.label} | {each.source} |" in page
