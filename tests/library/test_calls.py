"""The library through ctypes, where it joins this interpreter. The signatures are read from its header."""

import ctypes
import json
import math
import re
from ctypes import byref, c_char_p, c_double, c_int, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

import pytest

import gangsched as gs
from gangsched import fanout
from tests.capi.table import C, JobStatus, Terms, Traffic, constants

HEADER = re.sub(r"/\*.*?\*/", "", (Path(gs.get_include()) / "libgangsched.h").read_text(), flags=re.S)
SIGNATURES = dict(re.findall(r"^int gsched_(\w+)\((.*?)\);", HEADER, re.S | re.M))
_LIBRARY = ctypes.CDLL(str(next(Path(gs.get_include()).with_name("lib").glob("libgangsched*1*"))))
_LIBRARY.gsched_error.restype = c_char_p
_NUMBERS = {"int": c_int, "int32_t": c_int32, "int64_t": c_int64, "double": c_double}


def declared(name, parameters):
    function = getattr(_LIBRARY, f"gsched_{name}")
    kinds = [each.split() for each in parameters.split(",") if each != "void"]
    function.argtypes = [c_void_p if "*" in each[-1] else _NUMBERS.get(each[0], c_uint64) for each in kinds]
    return function


lib = SimpleNamespace(**{name: declared(name, parameters) for name, parameters in SIGNATURES.items()})


class Decision(ctypes.Structure):
    _fields_ = (
        ("codes", c_int32 * 2),
        ("members", c_int64),
        ("before", c_int64),
        ("job", ctypes.c_char * 512),
    )


def ok(status):
    assert status == C.OK, _LIBRARY.gsched_error()


def refused(status, words, expected=C.INVALID):
    assert (status, words) == (expected, words if words in (why := _LIBRARY.gsched_error().decode()) else why)


def text(given):
    return json.dumps(given).encode()


def opened(function, *arguments):
    ok(
        function(
            *(text(each) if isinstance(each, dict) else each for each in arguments), byref(out := c_uint64())
        )
    )
    return out.value


def read_scheduler(*paths):
    names = (c_char_p * len(paths))(*map(bytes, paths))
    return opened(lib.scheduler_read, names, len(paths), byref(c_uint64()))


def ask(handle, method, **arguments):
    count = c_int64()
    assert lib.ask(handle, method.encode(), text(arguments), None, 0, byref(count)) == C.TOO_SMALL, (
        _LIBRARY.gsched_error()
    )
    ok(
        lib.ask(
            handle,
            method.encode(),
            text(arguments),
            out := ctypes.create_string_buffer(count.value),
            count,
            byref(count),
        )
    )
    return json.loads(out.value)


def tell(handle, method, **arguments):
    ok(lib.tell(handle, method.encode(), text(arguments)))


def step(scheduler, now):
    ok(lib.step(scheduler, now, out := (Decision * 9)(), 9, byref(count := c_int64())))
    return [(each.codes[0], each.job.decode(), each.members) for each in out[: count.value]]


@pytest.fixture
def cluster():
    return opened(lib.cluster_open, {"nodes": 8, "resources": {"gpu": 8}, "topology": {"rack": 4}})


def test_its_constants_are_those_of_the_table():
    own = dict(constants(HEADER.replace("GSCHED_", "GANGSCHED_")))
    assert len(own) > 35
    assert own.items() <= vars(C).items()
    assert lib.version() == int(re.search(r"define GSCHED_VERSION (\d+)", HEADER)[1])


def test_placing(cluster):
    roles = {"a": {"size": 1}, "b": {"size": 2, "requests": {"gpu": {"share": 0.5}}}}
    gang = opened(lib.gang_open, cluster, {"roles": roles, "within": "rack", "policy": "first_fit"})
    ticket, out, count = opened(lib.place, cluster, gang), (c_int32 * 3)(), c_int64()
    refused(lib.members(cluster, ticket, out, 2, byref(count)), "room for 3", C.TOO_SMALL)
    ok(lib.members(cluster, ticket, out, 3, byref(count)))
    assert (list(out), ask(cluster, "free")) == ([0, 1, 1], "2-7")
    ok(lib.devices(cluster, ticket, out, 3, byref(count)))
    assert list(out) == [-1, 0, 0]
    assert lib.place(cluster, opened(lib.gang_open, cluster, {"size": 7}), byref(c_uint64())) == C.NO_ROOM
    assert ask(cluster, "explain", gang={"size": 7})["verdict"] == "later"
    ok(lib.release(cluster, ticket))
    refused(lib.release(cluster, ticket), "already been released")


def test_the_whole_scheduler_with_a_journal(cluster, tmp_path):
    journal = tmp_path / "journal"
    options = {"quotas": {"ml": {"guaranteed": {"gpu": 8}}}, "journal": str(journal)}
    s, gang = opened(lib.scheduler_open, cluster, options), opened(lib.gang_open, cluster, {"size": 6})
    ok(lib.team(s, b"ml", byref(team := c_int32())))
    ok(lib.submit(s, "é/one".encode(), gang, byref(Terms(100, math.nan, 0, team, 1, 1, 0))))
    ok(lib.submit(s, b"two", gang, None))
    tell(s, "submit", job="three", gang={"size": 1}, after=["é/one"], user="u")
    tell(s, "reserve", name="r", reservation={"nodes": "7", "start": 0, "end": "inf"})
    refused(lib.step(s, 0, None, 0, byref(c_int64())), "room for 1", C.TOO_SMALL)
    assert step(s, 0) == [(C.START, "é/one", 6)]
    assert ask(s, "forecast") == {"two": 100, "three": 100}
    assert (ask(s, "explain", job="three")["reason"], ask(s, "job", job="three")["user"]) == (
        "dependency",
        "u",
    )
    assert (ask(s, "usage", team="ml"), ask(s, "reservations")["r"]["end"]) == ({"gpu": 48}, None)
    ok(lib.update(s, b"two", C.SET_PRIORITY, byref(Terms(priority=3))))
    tell(s, "set_quota", team="ml", quota={})
    assert step(s, 1) == [(C.STOP, "é/one", 6)]
    ok(lib.job_status(s, "é/one".encode(), byref(status := JobStatus())))
    ok(lib.job_leaving(s, "é/one".encode(), (c_int32 * 6)(), 6, byref(count := c_int64())))
    assert (status.state, count.value) == (C.STOPPING, 6)
    ok(lib.close(s))
    s = read_scheduler(journal)
    ok(lib.stopped(s, "é/one".encode()))
    assert step(s, 2) == [(C.START, "two", 6)]
    tell(s, "save", path=str(tmp_path / "state"))
    assert gs.load(tmp_path / "state").pending == ask(s, "pending") == ["é/one", "three"]
    ok(lib.close(s))


def test_jobs_that_python_named_by_integers_go_by_their_digits(tmp_path):
    scheduler = gs.Scheduler(gs.Cluster.uniform(2))
    scheduler.submit(7, gs.Gang(2))
    gs.save(scheduler, path := tmp_path / "state")
    s = read_scheduler(path)
    assert (step(s, 0), ask(s, "explain", job="7")["reason"]) == ([(C.START, "7", 2)], "running")
    ok(lib.finish(s, b"7"))
    assert ask(s, "running") == {}
    scheduler.submit("7", gs.Gang(1))
    gs.save(scheduler, path)
    names = (c_char_p * 1)(bytes(path))
    refused(lib.scheduler_read(names, 1, byref(c_uint64()), byref(c_uint64())), "the same name as text")


def test_pools_and_a_slurm_site(tmp_path):
    pools = opened(lib.cluster_open, {"pools": [{"name": "h", "count": 2, "resources": {"gpu": 8}}]})
    tell(pools, "add", nodes=[{"name": "new", "resources": {"gpu": 4}}])
    assert ask(pools, "names", nodes="0-2") == ["h-0", "h-1", "new"]
    (conf := tmp_path / "slurm.conf").write_text("ClusterName=c\nNodeName=n[1-4] CPUs=64\n")
    tell(s := read_scheduler(conf), "submit", job="a", gang={"size": 4})
    assert step(s, 0) == [(C.START, "a", 4)]


def test_a_fan_out():
    given = {
        "services": [{"members": "0-99", "watchers": "0-99"}],
        "watches": [{"kind": "nodes", "watchers": "0-9"}],
    }
    handle, out = opened(lib.fanout_open, given), Traffic()
    ok(lib.fanout_change(handle, 0, C.UNREADY, 0, C.WHOLE_NODE))
    ok(lib.fanout_finish(handle))
    ok(lib.fanout_read(handle, C.WATCH_EVENTS, C.SENT, byref(out), 1, byref(c_int64())))
    assert out.bytes == fanout.node_change(100, "unready")["slices"].bytes
    ok(lib.fanout_read(handle, C.OTHER_EVENTS, C.SENT, byref(out), 1, byref(c_int64())))
    assert out.events == 30
    ok(lib.close(handle))


@pytest.mark.parametrize("name", sorted(SIGNATURES.keys() - {"version", "start"}))
def test_a_null_stale_or_wrong_handle_and_null_pointers_are_refused(cluster, name):
    function, stale = getattr(lib, name), opened(lib.scheduler_open, cluster, None)
    ok(lib.close(stale))
    live = opened(lib.scheduler_open, cluster, None)  # It takes the same entry.
    wrong = [] if name == "close" else [cluster, live, opened(lib.gang_open, cluster, {"size": 1})]
    for handle in (0, stale, 2**64 - 1, *wrong):
        status = function(
            *(None if kind is c_void_p else handle * (kind is c_uint64) for kind in function.argtypes)
        )
        assert status == C.INVALID or (handle, name) in ((live, "fail"), (live, "recover"))
        assert _LIBRARY.gsched_error()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b'{"size": 2', "the JSON"),
        (b"[]", "must be an object"),
        (b'{"size": 1, "size": 2}', "twice"),
        (b'{"size": 1, "selectr": ""}', "its keys are size, requests"),
        (b'{"size": 0}', "size must be"),
        (b'{"size": 1, "within": "row"}', "row"),
        (b"\xff", "utf-8"),
    ],
)
def test_bad_json(cluster, given, cause):
    refused(lib.gang_open(cluster, given, byref(c_uint64())), cause)


def test_names_are_checked_as_python_would_decode_them(cluster):
    s, gang = opened(lib.scheduler_open, cluster, None), opened(lib.gang_open, cluster, {"size": 1})
    edges = [
        0x41,
        0x7F,
        0x80,
        0x8F,
        0x90,
        0x9F,
        0xA0,
        0xBF,
        0xC0,
        0xC1,
        0xC2,
        0xDF,
        0xE0,
        0xED,
        0xEF,
        0xF0,
        0xF4,
        0xF5,
        0xFF,
    ]
    for name in (bytes([a, b]) + b"\x80" * more for a in edges for b in edges for more in range(4)):
        assert (lib.submit(s, name, gang, None) == C.OK) == (name.decode(errors="ignore").encode() == name), (
            name
        )
    ok(lib.submit(s, b"x" * 511, gang, None))
    refused(lib.submit(s, b"x" * 512, gang, None), "at most 511 bytes")
    refused(lib.submit(s, b"AA", gang, None), "job 'AA' has already been submitted")
    refused(lib.finish(s, b"%s%n"), "unknown job '%s%n'")
    refused(lib.tell(s, b"step", None), "can be told")
    assert "x" * 511 in ask(s, "pending")
