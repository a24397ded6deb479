"""One value of each class that the release can pickle, and how a loaded one is put to use."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gangsched as gs
from gangsched import fanout
from tests.release.observe import observe

SERVICES = """\
nodes = 12
[services.web]
pods = 20
dual_stack = true
[[watchers]]
name = "proxy"
nodes = "0-9"
"""
DUMP = """{"kind": "List", "items": [
{"kind": "Service", "metadata": {"name": "web", "namespace": "a"}, "spec": {"clusterIP": "10.0.0.1"}},
{"kind": "EndpointSlice", "addressType": "IPv4", "endpoints": [{"addresses": ["10.1.0.1"], "nodeName": "n0"}],
 "metadata": {"name": "web-1", "namespace": "a", "labels": {"kubernetes.io/service-name": "web"}}}]}"""
OUTAGES = "node,start,end,state\na,2024-01-01 10:00,2024-01-01 12:00,down\nb,2024-01-02 10:00,,drain\n"
GANG = gs.Gang(4, {"gpu": 2, "cpu": "500m"}, min_size=2, selector="!spot", tolerations=["t"], within="rack")
ROLES = gs.Gang.of({"head": gs.Gang(1, {"cpu": 1}), "workers": gs.Gang(2, segment=("rack", 2))}, near="rack")


def _read(reader, text):
    """By a relative path, since some values keep the name of their file."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("sample").write_text(text, encoding="utf-8")
        return reader("sample")


def _cluster():
    return gs.Cluster.uniform(8, {"gpu": 8, "cpu": 4}, topology={"rack": 4})


def _placing():
    cluster, views = _cluster(), []
    node = gs.Node("x", {"gpu": 4, "memory": "1Ti"}, labels={"rack": "r9"}, taints=["t:NoSchedule"])
    cluster.add(node)
    cluster.cordon([7])
    cluster.place(gs.Gang(1, {"gpu": 1}), lambda view: views.append(view) or view.nodes)
    return {
        "node": node,
        "node_set": gs.NodeSet("0-63,128"),
        "gang": GANG,
        "gang_of_roles": ROLES,
        "optimum": gs.optimum(_cluster(), gs.Gang(8), level="rack"),
        "placement": cluster.place(ROLES),
        "batch": cluster.place_many([1, 99]),
        "explanation": cluster.explain(gs.Gang(6)),
        "view": views[0],
        "cluster": cluster,
    }


def _scheduling():
    """The scheduler is in the middle of a preemption."""
    quota, views = gs.Quota({"gpu": 32}, limit={"gpu": 64}), []
    scheduler = gs.Scheduler(_cluster(), quotas={"a": quota, "b": quota}, spares=1, rng=0)
    scheduler.submit("long", gs.Gang(6), team="a", estimate=100)
    scheduler.submit(("small", 1), GANG, team="a")
    scheduler.step(0)
    scheduler.submit("urgent", gs.Gang(3), team="b", priority=1, estimate=10)
    decision, *_ = scheduler.step(5)
    ordered = gs.Scheduler(_cluster(), order=lambda view: views.append(view) or view.size)
    for size in (8, 2):
        ordered.submit(size, gs.Gang(size), team="a")
    ordered.step(0)
    return {
        "quota": quota,
        "decision": decision,
        "job_explanation": scheduler.explain("urgent"),
        "queue_view": views[0],
        "scheduler": scheduler,
    }


def _fail(view):
    if len(view.nodes):
        raise ValueError("this policy fails")


def _replaying():
    columns = {"team": ["a", "b", "a"], "priority": [0, 1, 0], "job_id": ["x", "y", "z"]}
    trace = gs.Trace([0, 1, 2], [50, 60, 70], [8, 4, 4], [60, 60, 90], **columns, nodes=8, notes=["A note."])
    faults, checkpoints = gs.Faults(1, node=[0], start=[5], end=[20]), gs.Checkpoints(20, 1)
    result = gs.simulate(_cluster(), trace, faults=faults, checkpoints=checkpoints, rng=0)
    with ThreadPoolExecutor(1) as executor:
        comparison = gs.compare(_cluster(), trace, policy=["tight", _fail], executor=executor)
    return {
        "trace": trace,
        "trace_of_gangs": gs.Trace([0, 1], [5, 6], gang=[GANG, ROLES]),
        "trace_of_gpus": gs.Trace([0, 1], [5, 6], gpus=[2, 12]),
        "checkpoints": checkpoints,
        "faults": faults,
        "fault_log": _read(gs.read_faults, OUTAGES),
        "result": result,
        "deadlocked_result": gs.simulate(
            _cluster(), gs.Trace([0, 0], [9, 9], [6, 6]), pod_by_pod=True, rng=0
        ),
        "comparison": comparison,
        "timeline": fanout.replay(result)["slices"],
    }


def _watching():
    service, changes = (
        fanout.Service(range(4), range(4)),
        fanout.Changes([0, 1], [1, 2], ["leave", "unready"]),
    )
    counted, storm = fanout.count([service], changes), fanout.Storm(20, joining=5)
    services = _read(gs.read_services, SERVICES)
    return {
        "service": service,
        "changes": changes,
        "fanout_result": counted,
        "traffic": counted.first_lists,
        "sizes": fanout.Sizes.measured("json"),
        "services": services,
        "dumped_services": _read(gs.read_services, DUMP),
        "ranking": fanout.rank(services),
        "storm": storm,
        "storm_result": storm.run(),
        "capacity": gs.capacity(5000, remedies=["slices"]),
    }


def _error():
    try:
        gs.Gang(-1)
    except ValueError as error:
        return error


def values():
    return _placing() | _scheduling() | _replaying() | _watching() | {"error": _error()}


def run_out(scheduler, now):
    """Confirms each stop, and ends the running jobs one at a time. Returns the decisions."""
    steps = []
    for time in range(now, now + 60, 10):
        for job in list(scheduler.running):
            if scheduler.explain(job).reason == "stopping":
                scheduler.stopped(job)
        steps.append(observe(scheduler.step(time)))
        if scheduler.running:
            scheduler.finish(next(iter(scheduler.running)))
        scheduler.check()
    return steps


def _reports(subject):
    with tempfile.TemporaryDirectory() as folder:
        gs.write_report(subject, path := Path(folder, "report.html"))
        return "<svg" in (text := path.read_text(encoding="utf-8")) or "<img" in text


def use(value):
    """What a loaded value holds, and then what it does. This may change the value."""
    seen = {"holds": observe(value)}
    if isinstance(value, gs.Scheduler):
        seen["decisions"] = run_out(value, 10)
    elif isinstance(value, gs.Cluster):
        value.release(value.placements[0])
        seen["places"] = observe([value.place(GANG), value.place(gs.Gang(1), "random")])
        value.check()
    elif isinstance(value, gs.Gang):
        seen["places"] = observe(_cluster().place(value))
    elif isinstance(value, gs.Trace):
        seen["starts"] = observe(gs.simulate(_cluster(), value[::-1]).start)
    elif isinstance(value, gs.Result):
        seen["traffic"] = observe(fanout.replay(value)["slices"])
    elif isinstance(value, gs.Comparison):
        seen["has pictures in its report"] = _reports(value)
    return seen
