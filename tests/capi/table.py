"""The C API through ctypes. The layout and the constants are read from the header, as a compiler would."""

import ctypes
import re
import sysconfig
from ctypes import byref, c_char_p, c_double, c_int, c_int32, c_int64, c_uint64, c_void_p, py_object
from pathlib import Path
from types import SimpleNamespace

import gangsched as gs
from tests.support.tools import run, tool

HEADER = re.sub(r"/\*.*?\*/", "", (Path(gs.get_include()) / "gangsched.h").read_text(), flags=re.S)
TYPES = {"int": c_int, "int32_t": c_int32, "int64_t": c_int64, "double": c_double, "void": None}
TYPES |= {"gangsched_placement": c_uint64, "PyObject": py_object, "const char *": c_char_p}


def ctype(declaration):
    first = declaration.split()[0]
    return TYPES.get(declaration, c_void_p) if "*" in declaration and first != "PyObject" else TYPES[first]


def structure(name):
    body = re.search(r"typedef struct \{([^}]*)\} " + name + ";", HEADER)[1]
    fields = []
    for member in map(str.strip, body.split(";")[:-1]):
        if call := re.fullmatch(r"(.*?)\(\*(\w+)\)\((.*)\)", member, re.S):
            kind = (
                ctypes.PYFUNCTYPE if "PyObject" in member else ctypes.CFUNCTYPE
            )  # The second drops the GIL.
            arguments = [ctype(each.strip()) for each in call[3].split(",") if each != "void"]
            fields.append((call[2], kind(ctype(call[1].strip()), *arguments)))
        else:
            fields.append((member.split()[-1], ctype(member)))
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def constants():
    for body in re.findall(r"enum \{(.*?)\}", HEADER, re.S):
        for index, (name, value) in enumerate(re.findall(r"GANGSCHED_(\w+)(?: = (-?\d+))?", body)):
            yield name, int(value or index)


C = SimpleNamespace(**dict(constants()))
Decision, Traffic = structure("gangsched_decision"), structure("gangsched_traffic")
pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
api = structure("gangsched_api").from_address(pointer_of(gs._C_API, b"gangsched._C_API"))
NULL = py_object()
KINDS = {C.START: "start", C.STOP: "stop", C.RESIZE: "resize", C.REPAIR: "repair"}
REASONS = {C.FOR_ROOM: "room", C.FOR_FAILURE: "failure", C.FOR_PREEMPTION: "preemption"}


def ok(status):
    assert status == C.OK, (status, api.last_error())


def refused(status, words, expected=C.INVALID):
    assert status == expected, (status, api.last_error())
    assert words in api.last_error().decode()


def listed(function, item, *arguments):
    """Asks with an array that is too short, until it is long enough."""
    count = c_int64(0)
    while True:
        out = (item * count.value)()
        status = function(*arguments, out, len(out), byref(count))
        if status != C.TOO_SMALL:
            ok(status)
            return out[: count.value]


def handles(cluster, gang, policy=NULL):
    handle = api.cluster_of(cluster)
    return handle, api.gang_of(handle, gang, policy)


def place(cluster, gang):
    """The ticket, or 0."""
    ticket = c_uint64(7)
    status = api.place(cluster, gang, byref(ticket))
    assert status == (C.OK if ticket.value else C.NO_ROOM), api.last_error()
    return ticket.value


def members(cluster, ticket):
    return listed(api.members, c_int32, cluster, ticket)


class ThroughC:
    """A Scheduler's calls, made through the C API."""

    def __init__(self, scheduler):
        self.scheduler, self.handle = scheduler, api.scheduler_of(scheduler)

    def submit(self, job, gang, estimate=None, priority=0, team=None, preemptible=True):
        gang = handles(self.scheduler.cluster, gang)[1]
        team = C.NO_TEAM if team is None else api.team_of(self.handle, team)
        estimate = float("inf") if estimate is None else estimate
        ok(api.submit(self.handle, job, gang, estimate, priority, team, preemptible))

    def decisions(self, now):
        return listed(api.step, Decision, self.handle, now)

    def step(self, now):
        """As `summary` gives them."""
        made = self.decisions(now)
        assert [d.members for d in made] == [len(self.members(d.job)) for d in made]
        return [
            (KINDS[d.kind], d.job, self.members(d.job), d.members_before, REASONS[d.reason]) for d in made
        ]

    def members(self, job):
        return listed(api.job_members, c_int32, self.handle, job)

    def stopped(self, job):
        ok(api.stopped(self.handle, job))

    def finish(self, job):
        ok(api.finish(self.handle, job))

    def fail(self, nodes):
        ok(api.fail(self.handle, (c_int32 * len(nodes))(*nodes), len(nodes)))

    def recover(self, nodes):
        ok(api.recover(self.handle, (c_int32 * len(nodes))(*nodes), len(nodes)))


def summary(decisions):
    return [
        d
        if isinstance(d, tuple)
        else (d.kind, d.job, d.placement.members.tolist(), len(d.previous or ()), d.reason)
        for d in decisions
    ]


def compiled(source, folder):
    """The path of a library built from C against the checkout's header."""
    library = folder / f"{source.stem}.so"
    flags = "-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread"
    run(
        tool("cc"), *flags, "-I", gs.get_include(), "-I", sysconfig.get_path("include"), source, "-o", library
    )
    return library
