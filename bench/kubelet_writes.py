"""What a real kubelet and scheduler write in the life of a pod and of a node. A stand-in writes them here.

The fields and their order follow the kubelet's `generateAPIPodStatus`, and its status manager, which holds a terminal
phase back until the pod's containers have stopped. No container runs.
"""

from datetime import UTC, datetime
from hashlib import sha256

_NODE_CONDITIONS = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}
_NOT_READY = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
NODE_EVENTS = {
    "Starting": "Starting kubelet.",
    "NodeHasSufficientMemory": "Node {} status is now: NodeHasSufficientMemory",
    "NodeHasNoDiskPressure": "Node {} status is now: NodeHasNoDiskPressure",
    "NodeHasSufficientPID": "Node {} status is now: NodeHasSufficientPID",
    "NodeAllocatableEnforced": "Updated Node Allocatable limit across pods",
    "NodeReady": "Node {} status is now: NodeReady",
}


def now(form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.now(UTC).strftime(form)


def digest(text):
    return sha256(text.encode()).hexdigest()


def job(name, size, variables):
    """Its pods' size is set by the number of environment `variables`."""
    resources = {"cpu": "90", "memory": "1500Gi", "nvidia.com/gpu": "8"}
    container = {
        "name": "train",
        "image": "images.test/research/train:2026-01-15",
        "command": ["torchrun", f"--nnodes={size}", "--nproc-per-node=8", "train.py"],
        "env": [{"name": f"SETTING_{i}", "value": digest(str(i))[:16]} for i in range(variables)],
        "resources": {"requests": resources, "limits": resources},
        "volumeMounts": [{"name": "memory", "mountPath": "/dev/shm"}],
    }
    spec = {
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "memory", "emptyDir": {}}],
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    return {
        "metadata": {"name": name},
        "spec": {"completionMode": "Indexed", "completions": size, "parallelism": size, "template": template},
    }


def pod_status(pod, stage):
    """`stage` is creating, running, exited or succeeded."""
    name, index = pod["metadata"]["name"], int(digest(pod["metadata"]["name"])[:4], 16)
    (container,) = pod["spec"]["containers"]
    identity, over = f"containerd://{digest(name)}", stage in ("exited", "succeeded")

    def condition(kind, value, **why):
        return {"type": kind, "status": str(value), "lastProbeTime": None, "lastTransitionTime": now(), **why}

    unready = {
        "reason": "ContainersNotReady",
        "message": f"containers with unready status: [{container['name']}]",
    }
    done = {"reason": "PodCompleted"} if over else {}
    why = unready if stage == "creating" else done
    conditions = [
        condition("PodReadyToStartContainers", stage in ("running", "exited")),
        condition("Initialized", True, **done),
        condition("Ready", stage == "running", **why),
        condition("ContainersReady", stage == "running", **why),
        condition("PodScheduled", True),
    ]
    state = (
        {"waiting": {"reason": "ContainerCreating"}}
        if stage == "creating"
        else {"running": {"startedAt": now()}}
    )
    if over:
        ending = {"exitCode": 0, "reason": "Completed", "startedAt": now(), "finishedAt": now()}
        state = {"terminated": ending | {"containerID": identity}}
    own = {
        "name": container["name"],
        "state": state,
        "lastState": {},
        "ready": stage == "running",
        "restartCount": 0,
    }
    own |= {"image": container["image"], "imageID": "", "started": stage == "running"}
    own["volumeMounts"] = container["volumeMounts"]
    host = f"10.0.{index // 256}.{index % 256}"
    status = {"hostIP": host, "hostIPs": [{"ip": host}], "startTime": now(), "observedGeneration": 1}
    if stage != "creating":
        own |= {"imageID": f"images.test/research/train@sha256:{digest('image')}", "containerID": identity}
        own |= {"allocatedResources": container["resources"]["requests"], "resources": container["resources"]}
        own["user"] = {"linux": {"uid": 0, "gid": 0, "supplementalGroups": [0]}}
        status |= {"podIP": f"10.1{host[4:]}", "podIPs": [{"ip": f"10.1{host[4:]}"}]}
    phase = {"creating": "Pending", "succeeded": "Succeeded"}.get(stage, "Running")
    conditions = [each | {"observedGeneration": 1} for each in conditions]
    return status | {"phase": phase, "conditions": conditions, "containerStatuses": [own]}


def pod_events(pod, node):
    """The scheduler's, and then the kubelet's."""
    metadata, image = pod["metadata"], pod["spec"]["containers"][0]["image"]
    return {
        "Scheduled": f"Successfully assigned {metadata['namespace']}/{metadata['name']} to {node}",
        "Pulled": f'Container image "{image}" already present on machine',
        "Created": "Created container: train",
        "Started": "Started container train",
    }


def event(kind, subject, node, reason, message):
    metadata = subject["metadata"]
    about = {key: metadata[key] for key in ("name", "namespace", "uid", "resourceVersion") if key in metadata}
    return {
        "metadata": {"name": f"{metadata['name']}.{digest(reason + metadata['uid'])[:16]}"},
        "involvedObject": about | {"kind": kind, "apiVersion": "v1"},
        "reason": reason,
        "message": message,
        "source": {"component": "kubelet", "host": node},
        "firstTimestamp": now(),
        "lastTimestamp": now(),
        "count": 1,
        "type": "Normal",
        "reportingComponent": "kubelet",
        "reportingInstance": node,
    }


def node_conditions(*, ready, at=None):
    states = _NODE_CONDITIONS | ({} if ready else {"Ready": ("False", "KubeletNotReady", _NOT_READY)})
    times = {"lastHeartbeatTime": at or now(), "lastTransitionTime": now()}
    return [
        {"type": kind, "status": status, "reason": reason, "message": message, **times}
        for kind, (status, reason, message) in states.items()
    ]


def node(name, labels, images):
    """As it registers. Its size is set by the numbers of further `labels`, and of `images`."""
    amounts = {"cpu": "96", "memory": "2113412640Ki", "pods": "110", "ephemeral-storage": "3750000000Ki"}
    amounts |= {"hugepages-1Gi": "0", "hugepages-2Mi": "0", "nvidia.com/gpu": "8"}
    own = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    system = {"machineID": digest(name)[:32], "systemUUID": digest(name)[:36], "bootID": digest(name)[28:]}
    system |= {"kernelVersion": "6.8.0-1021", "osImage": "Ubuntu 24.04.1 LTS", "operatingSystem": "linux"}
    system |= {
        "containerRuntimeVersion": "containerd://2.0.2",
        "kubeletVersion": "v1.34.3",
        "architecture": "amd64",
    }
    return {
        "metadata": {
            "name": name,
            "labels": own | {f"example.com/feature-{i}": "true" for i in range(labels)},
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": node_conditions(ready=False),
            "addresses": [
                {"type": "InternalIP", "address": "10.0.12.34"},
                {"type": "Hostname", "address": name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": system,
            "images": [
                {
                    "names": [f"images.test/image{i}@sha256:{digest(str(i))}", f"images.test/image{i}:v1"],
                    "sizeBytes": 10**9,
                }
                for i in range(images)
            ],
        },
    }


def lease(made):
    name = made["metadata"]["name"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": made["metadata"]["uid"]}
    return {
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {
            "holderIdentity": name,
            "leaseDurationSeconds": 40,
            "renewTime": now("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }
