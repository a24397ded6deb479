"""Placing through the C API."""

import random
import time
from ctypes import byref, c_int32, c_int64, c_uint64

import pytest

import gangsched as gs
from gangsched._core import fail_allocation
from tests.capi.table import NULL, C, api, handles, members, ok, place, refused

GANGS = [
    gs.Gang(3),
    gs.Gang(70, min_size=20),
    gs.Gang(9, {"gpu": 3}),
    gs.Gang(6, within="rack"),
    gs.Gang(12, near="rack"),
    gs.Gang(5, {"gpu": 1}, spread="rack"),
    gs.Gang(8, segment=("rack", 4)),
    gs.Gang.of({"workers": gs.Gang(5), "leader": gs.Gang(2, {"gpu": 1})}, within="block"),
]


def node(i):
    """Domains are interleaved, so that topology order is not the order of indices."""
    return gs.Node(f"n{i}", {"gpu": 8}, labels={"block": f"b{i % 3}", "rack": f"r{i % 4}"})


@pytest.mark.parametrize(
    "policy", ["best_fit", "first_fit", "tight", "spread", "random", lambda view: view.nodes % 7]
)
def test_it_places_as_python_does_while_nodes_come_and_go(policy):
    ours, theirs = (gs.Cluster(map(node, range(100)), topology=["block", "rack"]) for _ in range(2))
    cluster, gangs = api.cluster_of(ours), [handles(ours, gang, policy)[1] for gang in GANGS]
    rng, held, refusals = random.Random(0), [], 0
    for turn in range(200):
        if turn % 60 == 59:
            for each in (ours, theirs):
                each.add(map(node, range(turn * 10, turn * 10 + (500 if turn > 170 else 5))))
                each.cordon(turn % 100)
        if held and rng.random() < 0.35:
            ticket, placement = held.pop(rng.randrange(len(held)))
            assert members(cluster, ticket) == placement.members.tolist()
            ok(api.release(cluster, ticket))
            theirs.release(placement)
        else:
            which = rng.randrange(len(GANGS))
            ticket, placement = place(cluster, gangs[which]), theirs.place(GANGS[which], policy)
            assert bool(ticket) == (placement is not None)
            held += [(ticket, placement)] if ticket else []
            refusals += not ticket
        assert ours.available("gpu").tolist() == theirs.available("gpu").tolist()
    assert refusals
    ours.check()


def test_handles_are_made_once():
    cluster = gs.Cluster.uniform(4)
    assert api.version == 4
    assert (
        handles(cluster, gs.Gang(2))
        == handles(cluster, gs.Gang(2), None)
        == handles(cluster, gs.Gang(2), "best_fit")
    )
    assert handles(cluster, gs.Gang(2)) != handles(cluster, gs.Gang(2), "spread")


def test_bad_objects_raise():
    cluster = gs.Cluster.uniform(4)
    handle = api.cluster_of(cluster)
    for call, arguments, error, words in [
        (api.cluster_of, [NULL], ValueError, "NULL"),
        (api.cluster_of, [3], TypeError, "must be a Cluster, not int"),
        (api.cluster_of, [gs.Cluster.__new__(gs.Cluster)], TypeError, "must be a Cluster"),
        (api.gang_of, [None, gs.Gang(1), NULL], ValueError, "NULL"),
        (api.gang_of, [handle, NULL, NULL], ValueError, "NULL"),
        (api.gang_of, [handle, 3, NULL], TypeError, "must be a Gang"),
        (api.gang_of, [handle, gs.Gang(1), "worst"], ValueError, "worst"),
        (api.gang_of, [handle, gs.Gang(1, within="rack"), NULL], ValueError, "rack"),
    ]:
        with pytest.raises(error, match=words):
            call(*arguments)


def test_null_and_foreign_arguments_change_nothing():
    ours, other = gs.Cluster.uniform(4), gs.Cluster.uniform(4)
    (cluster, gang), (foreign, foreign_gang) = handles(ours, gs.Gang(2)), handles(other, gs.Gang(2))
    ticket, foreign_ticket, out = place(cluster, gang), place(foreign, foreign_gang), c_uint64(7)
    refused(api.place(None, gang, byref(out)), "NULL")
    assert out.value == 0
    refused(api.place(cluster, None, byref(out)), "NULL")
    refused(api.place(cluster, gang, None), "NULL")
    refused(api.place(cluster, foreign_gang, byref(out)), "another cluster")
    refused(api.release(None, ticket), "NULL")
    refused(api.members(None, ticket, None, 0, byref(c_int64())), "NULL")
    refused(api.members(cluster, ticket, (c_int32 * 2)(), 2, None), "count is NULL")
    for wrong in (0, foreign_ticket, ticket + 1, 2**64 - 1):
        refused(api.release(cluster, wrong), "not made on this cluster")
    assert ours.free == other.free == {2, 3}


def test_a_stale_ticket_does_not_free_its_successor():
    ours = gs.Cluster.uniform(2)
    cluster, gang = handles(ours, gs.Gang(2))
    stale = place(cluster, gang)
    ok(api.release(cluster, stale))
    refused(api.release(cluster, stale), "already been released")
    fresh = place(cluster, gang)
    refused(api.release(cluster, stale), "already been released")
    refused(api.members(cluster, stale, None, 0, byref(c_int64())), "already been released")
    assert (members(cluster, fresh), len(ours.free)) == ([0, 1], 0)


def test_a_short_array_is_left_alone():
    ours = gs.Cluster.uniform(4)
    cluster, gang = handles(ours, gs.Gang(3))
    ticket, out, count = place(cluster, gang), (c_int32 * 3)(-1, -1, -1), c_int64()
    for array, capacity in [(out, 2), (out, -1), (None, 3)]:
        refused(api.members(cluster, ticket, array, capacity, byref(count)), "room for 3", C.TOO_SMALL)
        assert (count.value, out[:]) == (3, [-1, -1, -1])


def test_python_sees_a_placement_and_may_release_only_a_copy():
    ours = gs.Cluster.uniform(4)
    place(*handles(ours, gs.Gang(3)))
    with pytest.raises(ValueError, match="C API"):
        ours.release(ours.placements[0])
    twin = ours.copy()
    twin.release(twin.placements[0])
    assert (len(ours.free), len(twin.free)) == (1, 4)


def test_a_policy_that_fails_is_reported_in_whole_characters():
    def policy(view):
        raise KeyError("x" + "é" * 400)

    ours = gs.Cluster.uniform(4)
    refused(api.place(*handles(ours, gs.Gang(2), policy), byref(c_uint64())), "KeyError: 'xé", C.FAILED)
    assert len(ours.free) == 4


def test_an_interrupt_is_not_swallowed():
    def policy(view):
        raise KeyboardInterrupt

    def call():
        api.place(*handles(ours, gs.Gang(2), policy), byref(c_uint64()))
        time.sleep(0.01)

    ours = gs.Cluster.uniform(4)
    with pytest.raises(KeyboardInterrupt):
        call()


def test_a_policy_may_read_but_not_change():
    def policy(view):
        refused(api.release(cluster, first), "may not change")
        refused(api.place(cluster, gang, byref(c_uint64())), "may not change")
        return view.nodes * len(members(cluster, first))

    ours = gs.Cluster.uniform(4)
    cluster, gang = handles(ours, gs.Gang(1))
    first = place(cluster, gang)
    assert members(cluster, place(*handles(ours, gs.Gang(1), policy))) == [3]
    ours.check()


def test_a_cold_place_reports_no_memory_and_a_warm_one_needs_none():
    ours = gs.Cluster.uniform(7500)
    cluster, gang = handles(ours, gs.Gang(5000))
    try:
        fail_allocation(1)
        refused(api.place(cluster, gang, byref(c_uint64())), "MemoryError", C.FAILED)
        assert len(ours.free) == 7500
        for turn in range(100):
            fail_allocation(turn >= 10)
            ok(api.release(cluster, place(cluster, gang)))
    finally:
        left = fail_allocation(0)
    assert left == 1
