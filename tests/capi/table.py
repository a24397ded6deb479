"""The C API through ctypes. The layout and the constants are read from the header, as a compiler would."""

import ctypes
import math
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
        elif text := re.fullmatch(r"char (\w+)\[(\d+)\]", member):
            fields.append((text[1], ctypes.c_char * int(text[2])))
        else:
            declaration, field = re.fullmatch(r"(.*?)(\w+)", member).groups()
            fields.append((field, ctype(declaration.strip())))
    TYPES[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return TYPES[name]


def constants(header=HEADER):
    for body in re.findall(r"enum \{(.*?)\}", header, re.S):
        value = -1
        for name, given in re.findall(r"GANGSCHED_(\w+)(?: = (-?\d+))?", body):
            yield name, (value := int(given or value + 1))


C = SimpleNamespace(**dict(constants()))
Decision, Traffic = structure("gangsched_decision"), structure("gangsched_traffic")
Terms, JobStatus, Amount, Window, ExpectedStart, Explanation = (
    structure(f"gangsched_{name}")
    for name in ("terms", "job_status", "amount", "reservation", "expected_start", "explanation")
)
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


def read(function, kind, *arguments):
    out = kind()
    ok(function(*arguments, byref(out)))
    return out


def counted(kind, entries):
    """An array, and its length."""
    return (kind * len(entries))(*entries), len(entries)


def amounts(given):
    return counted(Amount, [Amount(resource.encode(), amount) for resource, amount in given.items()])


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

    def team(self, name):
        return C.NO_TEAM if name is None else api.team_of(self.handle, name)

    def terms(
        self,
        estimate=None,
        submitted=None,
        priority=0,
        team=None,
        preemptible=True,
        preempts=True,
        held=False,
    ):
        times = math.inf if estimate is None else estimate, math.nan if submitted is None else submitted
        return Terms(*times, priority, self.team(team), preemptible, preempts, held)

    def submit(self, job, gang, **options):
        gang, terms = handles(self.scheduler.cluster, gang)[1], self.terms(**options)
        if options.keys() & {"submitted", "preempts", "held"}:
            ok(api.submit_with(self.handle, job, gang, byref(terms)))
        else:
            ok(
                api.submit(
                    self.handle, job, gang, terms.estimate, terms.priority, terms.team, terms.preemptible
                )
            )

    def update(self, job, **changes):
        which = sum(getattr(C, f"SET_{name.upper()}") for name in changes)
        ok(api.update(self.handle, job, which, byref(self.terms(**changes))))

    def set_quota(self, team, quota):
        ok(api.set_quota(self.handle, team.encode(), *amounts(quota.guaranteed), *amounts(quota.limit or {})))

    def reserve(self, name, reservation):
        nodes = counted(c_int32, list(reservation.nodes))
        teams = counted(c_int32, list(map(self.team, reservation.teams)))
        window = Window(
            ctypes.addressof(nodes[0]),
            nodes[1],
            reservation.start,
            reservation.end,
            ctypes.addressof(teams[0]),
            teams[1],
        )
        ok(api.reserve(self.handle, name.encode(), byref(window)))

    def unreserve(self, name):
        ok(api.unreserve(self.handle, name.encode()))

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


def compiled(source, folder, include=None):
    """The path of a library built from C against the checkout's header, or the one in `include`."""
    library = folder / f"{source.stem}.so"
    flags = "-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread"
    run(
        tool("cc"),
        *flags,
        "-I",
        include or gs.get_include(),
        "-I",
        sysconfig.get_path("include"),
        source,
        "-o",
        library,
    )
    return library
