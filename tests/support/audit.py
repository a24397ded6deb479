"""Audit logs and dumps of a made-up cluster, in the shapes that Kubernetes 1.34 gives them."""

import itertools
import json
from datetime import UTC, datetime, timedelta

_IDS = itertools.count()


def event(verb, resource, second, *, agent="kubectl", query="", node=None, since=None, code=200, **more):
    """`since` makes it the end of a watch that began then. `more` has the `id`, the `user` and the object's fields."""

    def stamp(seconds):
        return (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).strftime(
            "%Y-%m-%dT%H:%M:%S.%fZ"
        )

    user = {"username": more.pop("user", f"system:serviceaccount:ops:{agent}")}
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": more.pop("id", None) or f"id-{next(_IDS)}",
        "stage": "ResponseStarted" if verb == "watch" and since is None else "ResponseComplete",
        "requestURI": f"/api/v1/{resource}?{query}",
        "verb": verb,
        "user": user | ({"extra": {"authentication.kubernetes.io/node-name": [node]}} if node else {}),
        "sourceIPs": ["10.0.0.1"],
        "userAgent": f"{agent}/v1.0 (linux/amd64)",
        "objectRef": {"resource": resource, "apiVersion": "v1", **more},
        "responseStatus": {"metadata": {}, "code": code},
        "requestReceivedTimestamp": stamp(second if since is None else since),
        "stageTimestamp": stamp(second),
    }


def busy(nodes=10, shipper="shipper"):
    """In 1,000 s, with a pod written every 10 s. The shipper's watches are renewed once, and a poller lists."""
    events = [
        event("patch", "pods", 10 * i, namespace="ml", name="p", subresource="status") for i in range(1, 101)
    ]
    for node in (f"n{i}" for i in range(nodes)):
        watch = {"agent": shipper, "node": node, "id": f"{node}-first"}
        events += [event("watch", "pods", 0, **watch), event("watch", "pods", 500, since=0, **watch)]
        events.append(event("watch", "pods", 501, agent=shipper, node=node))
        own = f"fieldSelector=spec.nodeName%3D{node}&watch=true"
        events.append(event("watch", "pods", 1, agent="kubelet", user=f"system:node:{node}", query=own))
    events += [event("list", "nodes", 100 * i, agent="poller") for i in range(10)]
    return sorted(events, key=lambda each: each["stageTimestamp"])


def lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def dump(nodes=10):
    def item(kind, name, **more):
        metadata = {"name": name, "managedFields": [], "annotations": {"a": "x" * 2000}} | more
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata}

    items = [
        item("Node", f"n{i}") | {"status": {"allocatable": {"nvidia.com/gpu": "4"}}} for i in range(nodes)
    ]
    items += [
        item("Pod", f"p{i:03}", namespace="ml", labels={"app": "ab"[i % 4 > 0]}) for i in range(4 * nodes)
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


METRICS = """# HELP apiserver_storage_objects [STABLE] Number of stored objects.
# TYPE apiserver_storage_objects gauge
apiserver_storage_objects{resource="nodes"} 200
apiserver_storage_objects{resource="pods"} 3000
apiserver_storage_objects{resource="widgets.example.com"} -1
etcd_request_duration_seconds_sum{operation="update",type="leases"} 40
etcd_request_duration_seconds_count{operation="update",type="leases"} 10000
etcd_request_duration_seconds_sum{operation="list",type="pods"} 900
go_memstats_heap_inuse_bytes 2e+09
"""
