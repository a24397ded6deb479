"""A thread that Python did not start cannot keep an exception, but still learns of every failed allocation."""

import ctypes
import re
from ctypes import c_char_p, c_int64, c_void_p
from pathlib import Path

import pytest

import gangsched as gs
from tests.capi.table import C, ThroughC, api, compiled, handles, read
from tests.property.test_out_of_memory import (
    SCENES,
    SHAPES,
    fail_each_allocation,
    saved_state,
    untouched_scheduler,
)
from tests.support.samples import ROOT

GANG = gs.Gang(3, {"gpu": 1}, within="rack")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return str(compiled(Path(__file__).with_name("one_call.c"), tmp_path_factory.mktemp("one_call")))


def in_c(library, name, scheduler, gang=GANG, job=1, loader=ctypes.CDLL):
    """With PyDLL as the loader, this thread keeps the GIL all the while."""
    call = loader(library).in_a_thread
    call.argtypes = [c_void_p] * 4 + [c_char_p, c_int64]
    handle = api.scheduler_of(scheduler)
    status = call(ctypes.addressof(api), *handles(scheduler.cluster, gang), handle, name.encode(), job)
    if status == C.FAILED:
        raise MemoryError
    assert status == C.OK


def known_to_c(scheduler, gang=GANG):
    """After this a call has no catching up to do, for which it would take the GIL."""
    handles(scheduler.cluster, gang)
    read(api.now, ctypes.c_double, api.scheduler_of(scheduler))
    return scheduler


@pytest.mark.parametrize(
    "name", ["place", "submit_with", "update", "set_quota", "reserve", "unreserve", "forecast"]
)
def test_a_call_reports_each_failure(library, name):
    assert fail_each_allocation(
        lambda: known_to_c(untouched_scheduler()), lambda s: in_c(library, name, s), saved_state
    )


@pytest.mark.parametrize("scene", SCENES)
def test_a_pass_reports_each_failure(library, scene):
    assert fail_each_allocation(
        lambda: known_to_c(SCENES[scene]()), lambda s: in_c(library, "step", s), saved_state
    )


@pytest.mark.parametrize("gang", SHAPES, ids=range(len(SHAPES)))
def test_a_search_reports_each_failure(library, gang):
    def new_scheduler():
        cluster = gs.Cluster.uniform(3000, {"gpu": 8}, topology={"block": 1000, "rack": 10, "pair": 2})
        return known_to_c(gs.Scheduler(cluster), gang)

    assert fail_each_allocation(new_scheduler, lambda s: in_c(library, "place", s, gang))


def test_the_frequent_calls_need_no_gil(library):
    s = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}, topology={"rack": 2}))
    ThroughC(s).submit(1, gs.Gang(1), team="a")
    for name in (
        "submit_with",
        "update",
        "step",
        "job_status",
        "job_members",
        "unconfirmed",
        "now",
        "wake_at",
    ):
        in_c(library, name, s, loader=ctypes.PyDLL)
    assert (s.job(1).priority, s.job(1).team) == (4, None)
    assert s.job(9999) == gs.JobStatus("running", GANG, 4, None, None, 1, 1, True, True, False)


def test_no_function_without_the_gil_asks_python_whether_it_failed():
    """That is what `except?` and `except *` do, and Cython assumes one of them where nothing is said."""
    source = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "core").rglob("*.pyx"))
    functions = re.findall(r"^cdef [^=:\n]*?(\w+)\([^:]*?\)([^():\n]*)(?:nogil|with gil):", source, re.M)
    assert len(functions) > 300
    assert [
        name for name, clause in functions if not re.match(r" (noexcept|except (NULL|-?\d+)) $", clause)
    ] == []
