"""A cluster of 7,500 nodes with 20 pods on each, and a stand-in for its API server that only lists.

The objects have the fields, and about the sizes, that a real server sends. `python -m bench.large_cluster PORT` serves.
"""

import asyncio
import json
import sys

from aiohttp import web

from tests.kube import objects
from tests.support.control_plane import LOOPBACK

NODE_COUNT, DAEMONS, OTHERS, GANG_SIZE = 7500, 8, 11, 25
PODS_A_NODE = DAEMONS + OTHERS + 1
DATE = "2026-01-01T00:00:00Z"


def _managed(count):
    fields = {f"f:field{i}": {".": {}, "f:name": {}, "f:value": {}} for i in range(count)}
    return [
        {
            "manager": "kubelet",
            "operation": "Update",
            "time": DATE,
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        }
    ]


def served(item, namespace="default"):
    name = item["metadata"]["name"]
    item["metadata"] |= {
        "uid": f"uid-{name}",
        "namespace": namespace,
        "resourceVersion": "1",
        "creationTimestamp": DATE,
    }
    return item


def node(index):
    made = served(
        objects.node(
            f"n{index}", labels={"rack": f"r{index // 30}"} | {f"label{i}": "value" for i in range(12)}
        )
    )
    made["metadata"]["managedFields"] = _managed(50)
    made["status"]["images"] = [
        {"names": [f"images.test/image{i}@sha256:{i:064}"], "sizeBytes": i} for i in range(30)
    ]
    made["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastHeartbeatTime": DATE}]
    return made


def pod(index):
    """On each node: DaemonSets' pods, two with host ports, then other schedulers', then one of ours."""
    place, slot = divmod(index, PODS_A_NODE)
    name, host = f"p{index}", f"n{place}"
    labels = {"app": f"app{slot}", "pod-template-hash": f"hash{place // 50}", "instance": name}
    if slot < DAEMONS + OTHERS:
        owner = "DaemonSet" if slot < DAEMONS else "ReplicaSet"
        made = objects.foreign(name, host, gpus=0, cpu=f"{100 + slot}m", owner=owner, labels=labels)
        if slot < 2:
            made["spec"]["containers"][0]["ports"] = [{"containerPort": 9100 + slot, "hostPort": 9100 + slot}]
    else:
        options = {
            "minimum": GANG_SIZE,
            "first": place,
            "gpus": 4,
            "owner": "Job",
            "labels": labels,
            "nodeName": host,
        }
        (made,) = objects.gang(f"g{place // GANG_SIZE}", 1, **options)
    container = made["spec"]["containers"][0]
    container["env"] = [{"name": f"VARIABLE_{i}", "value": f"{name}-{i}"} for i in range(12)]
    container["volumeMounts"] = [{"name": f"token-{name}", "mountPath": "/var/run/secrets", "readOnly": True}]
    made["spec"]["volumes"] = [
        {"name": f"token-{name}", "projected": {"sources": [{"serviceAccountToken": {}}]}}
    ]
    made["spec"]["tolerations"] = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists"} for key in ("a", "b")
    ]
    made["metadata"]["managedFields"] = _managed(55)
    kinds = "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
    made["status"] = {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": DATE} for kind in kinds],
        "containerStatuses": [
            {
                "name": "main",
                "containerID": f"id://{index:064}",
                "resources": container["resources"],
                "ready": True,
            }
        ],
    }
    return served(made)


def _pages(make, count, size=500):
    for first in range(0, count, size):
        metadata = {
            "resourceVersion": "1",
            "continue": str(first // size + 1) if first + size < count else "",
        }
        items = [make(index) for index in range(first, min(first + size, count))]
        yield json.dumps({"metadata": metadata, "items": items}, separators=(",", ":")).encode()


def serve(port):
    lists = {"nodes": list(_pages(node, NODE_COUNT)), "pods": list(_pages(pod, NODE_COUNT * PODS_A_NODE))}

    async def answer(request):
        if (pages := lists.get(request.match_info["path"].removeprefix("api/v1/"))) is None:
            return web.Response(status=404)
        if "watch" not in request.query:
            return web.Response(body=pages[int(request.query.get("continue", 0))])
        await web.StreamResponse().prepare(request)
        await asyncio.Event().wait()

    application = web.Application()
    application.add_routes([web.get("/{path:.*}", answer)])
    megabytes = sum(len(page) for pages in lists.values() for page in pages) // 10**6
    web.run_app(application, host=LOOPBACK, port=port, print=lambda _: print(megabytes, flush=True))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
