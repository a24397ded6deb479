"""Counting fan-out through the C API."""

import math
from ctypes import byref, c_int64

import pytest

from gangsched import fanout
from gangsched._core import fail_allocation
from tests.capi.table import NULL, C, Traffic, api, listed, ok, refused

SERVICES = [fanout.Service(range(250), range(250)), fanout.Service("0-9", range(100, 250))]
KINDS = {"join": C.JOIN, "leave": C.LEAVE, "unready": C.UNREADY, "ready": C.READY}
ROWS = [
    (0, 249, "join", -1),
    (3, 3, "leave", -1),
    (3.5, 4, "unready", -1),
    (3.5, 20, "join", 1),
    (7, 4, "ready", 0),
    (9, 3, "join", -1),
    (12, 5, "leave", 1),
]


@pytest.fixture
def opened():
    handles = []

    def open_one(services=SERVICES, **options):
        handles.append(api.fanout_open(services, options or NULL))
        return handles[-1]

    yield open_one
    for handle in [*handles, None]:
        api.fanout_close(handle)


def read(handle, part, ledger=C.WATCH_EVENTS):
    return [(entry.events, entry.bytes) for entry in listed(api.fanout_read, Traffic, handle, ledger, part)]


@pytest.mark.parametrize("mode", fanout.MODES)
@pytest.mark.parametrize(
    "more", [{}, {"batch_seconds": 1, "sizes": "json", "servers": 3, "interval_seconds": 5}]
)
def test_it_counts_as_python_does(opened, mode, more):
    options = {"mode": mode, "absent": [249], **more}
    handle = opened(**options)
    result = fanout.count(SERVICES, fanout.Changes(*zip(*ROWS, strict=True)), **options)
    for time, node, kind, service in ROWS:
        ok(api.fanout_change(handle, time, KINDS[kind], node, service))
    ok(api.fanout_finish(handle))
    for ledger, traffic in [(C.WATCH_EVENTS, result), (C.FIRST_LISTS, result.first_lists)]:
        assert read(handle, C.SENT, ledger) == [(traffic.events, traffic.bytes)]
        assert read(handle, C.DELIVERED, ledger) == [(traffic.delivered_events, traffic.delivered_bytes)]
        for name in ("by_service", "by_node", "by_server", "over_time"):
            counts = getattr(traffic, name)
            assert read(handle, getattr(C, name.upper()), ledger) == list(
                zip(counts.events, counts.bytes, strict=True)
            )
        intervals = listed(api.fanout_read, Traffic, handle, ledger, C.OVER_TIME)
        assert [entry.start for entry in intervals] == traffic.times.tolist()


def test_refused_calls_change_nothing(opened):
    handle, count = opened(), c_int64()
    ok(api.fanout_change(handle, 5, C.LEAVE, 3, C.WHOLE_NODE))
    for words, *change in [
        *(("time must", bad, C.LEAVE, 4, -1) for bad in (4, math.nan, math.inf, 2e18)),
        *((f"no kind {bad}", 9, bad, 4, -1) for bad in (-1, 4, 257)),
        *((f"unknown node {bad}", 9, C.LEAVE, bad, -1) for bad in (-1, 250)),
        *((f"unknown service {bad}", 9, C.LEAVE, 4, bad) for bad in (-2, 2)),
        ("already there", 9, C.JOIN, 4, -1),
        ("node 3 is away", 9, C.LEAVE, 3, -1),
        ("already has a pod on node 4", 9, C.JOIN, 4, 1),
        ("no pod on node 40", 9, C.LEAVE, 40, 1),
    ]:
        refused(api.fanout_change(handle, *change), words)
    for words, *arguments in [
        ("NULL", None, 0, C.SENT),
        ("no ledger 2", handle, 2, C.SENT),
        ("no part 6", handle, 0, 6),
        *(("only after fanout_finish", handle, 0, part) for part in (C.BY_NODE, C.BY_SERVER)),
    ]:
        refused(api.fanout_read(*arguments, None, 0, byref(count)), words)
    refused(api.fanout_read(handle, 0, C.SENT, (Traffic * 1)(), 1, None), "count is NULL")
    refused(
        api.fanout_read(handle, 0, C.BY_SERVICE, (Traffic * 1)(), 1, byref(count)), "room for 2", C.TOO_SMALL
    )
    refused(api.fanout_change(None, 9, C.LEAVE, 4, -1), "NULL")
    refused(api.fanout_finish(None), "NULL")

    expected = fanout.count(SERVICES, fanout.Changes(5, 3, "leave"))
    assert read(handle, C.SENT) == [(0, 0)]
    ok(api.fanout_change(handle, 6, C.READY, 4, -1))
    assert read(handle, C.SENT) == [(expected.events, expected.bytes)]
    ok(api.fanout_finish(handle))
    refused(api.fanout_finish(handle), "has been finished")
    refused(api.fanout_change(handle, 9, C.LEAVE, 4, -1), "has been finished")
    assert read(handle, C.SENT) == [(expected.events, expected.bytes)]


@pytest.mark.parametrize(
    ("services", "options", "error", "words"),
    [
        ([3], None, TypeError, "must be a Service"),
        (SERVICES, [], TypeError, "options must be a dict"),
        (SERVICES, {"colour": 1}, ValueError, "colour"),
        (SERVICES, {"servers": 0}, ValueError, "servers must be at least 1"),
    ],
)
def test_bad_objects_raise(services, options, error, words):
    with pytest.raises(error, match=words):
        api.fanout_open(services, options)


def test_a_count_that_ran_out_of_memory_gives_no_figures(opened):
    handle = opened()
    ok(api.fanout_change(handle, 0, C.LEAVE, 3, -1))
    fail_allocation(1)
    status = api.fanout_finish(handle)
    fail_allocation(0)
    refused(status, "MemoryError", C.FAILED)
    refused(api.fanout_read(handle, 0, C.SENT, (Traffic * 1)(), 1, byref(c_int64())), "is lost", C.FAILED)


def test_a_count_that_overflows_gives_no_figures(opened):
    everyone = range(100_000)
    sizes = fanout.Sizes(endpoints_base=0, endpoints_each=10**6, slice_base=0, slice_each=0)
    handle = opened([fanout.Service(everyone, everyone)], mode="endpoints", sizes=sizes)
    assert {api.fanout_change(handle, node, C.UNREADY, node, -1) for node in range(1000)} == {C.OK, C.FAILED}
    refused(api.fanout_read(handle, 0, C.SENT, (Traffic * 1)(), 1, byref(c_int64())), "2**63", C.FAILED)


def test_it_counts_watches_as_python_does(opened):
    watches = [
        fanout.Watch("pods", range(250)),
        fanout.Watch("nodes", range(250), "own_node", relist_seconds=2),
    ]
    options = {"absent": [249], "watches": watches, "workloads": [{}, {"namespace": "ml"}]}
    more = [(13, 7, "pod_start", 1), (13, 7, "heartbeat", -1), (14, 8, "status_report", -1)]
    rows = [*ROWS, *more, (15, 2, "server_loss", -1), (16, 7, "pod_end", 1)]
    handle = opened(**options)
    result = fanout.count(SERVICES, fanout.Changes(*zip(*rows, strict=True)), **options).watches
    for time, node, kind, service in rows:
        ok(api.fanout_change(handle, time, getattr(C, kind.upper()), node, service))
    ok(api.fanout_finish(handle))
    for ledger, traffic in [(C.OTHER_EVENTS, result), (C.OTHER_LISTS, result.lists)]:
        assert read(handle, C.SENT, ledger) == [(traffic.events, traffic.bytes)] != [(0, 0)]
        for name in ("by_service", "by_node", "by_server", "over_time"):
            counts = getattr(traffic, name)
            expected = list(zip(counts.events, counts.bytes, strict=True))
            assert read(handle, getattr(C, name.upper()), ledger) == expected
