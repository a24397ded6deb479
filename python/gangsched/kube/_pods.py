"""The little of a Pod or a Node that the scheduler keeps."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from gangsched._model.node import Node
from gangsched._model.quantities import LARGEST
from gangsched.formats.kubernetes import _objects as objects
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert
from gangsched.kube._api import Object
from gangsched.kube._groups import GangKey, dig, gang_of

NAME_LABEL = "gangsched/node-name"  # Only the cluster's own copy of each node has it.
PLAN_ANNOTATION = "gangsched/plan"
_RANKS = (
    "batch.kubernetes.io/job-completion-index",
    "apps.kubernetes.io/pod-index",
    "kueue.x-k8s.io/pod-group-pod-index",
)

Requests = tuple[tuple[str, int], ...]


class PodShape(NamedTuple):
    """Pods of one shape are one role. `required` and `preferred` are label keys of the topology."""

    requests: Requests
    selector: str = ""
    tolerations: tuple[str, ...] = ()
    required: str | None = None
    preferred: str | None = None


class _PlanRecord(msgspec.Struct):
    time: int


@lru_cache(4096)
def _shared(shape: PodShape) -> PodShape:
    return shape


@dataclass(slots=True)
class Pod:
    """Another scheduler's pod has only the fields up to `permanent`."""

    uid: str
    namespace: str
    name: str
    shape: PodShape
    node: str
    ended: bool
    permanent: bool
    gang: GangKey | None = None
    gang_size: str | None = None
    succeeded: bool = False
    terminating: bool = False
    gated: bool = False
    controller: str | None = None  # The uid of what would recreate it.
    unmodelled: tuple[str, ...] = ()
    priority: int = 0
    preempts: bool = True
    deadline: float | None = None
    created: float = 0
    bound_at: float | None = None
    index: int = 0
    version: str = field(default="", compare=False)
    told: str | None = field(default=None, compare=False)  # Why its condition says that it waits.

    @property
    def requests(self) -> Requests:
        return self.shape.requests

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def order(self) -> tuple[object, ...]:
        return -self.priority, self.created, self.index, self.name

    def rank(self) -> tuple[object, ...]:
        return self.index, self.name


def _index(name: str, labels: Object) -> int:
    """Its rank, from a label or else from the end of its name."""
    match = re.search(r"[0-9]{1,9}\Z", next((labels[key] for key in _RANKS if key in labels), name))
    return int(match[0]) if match else 0


def _bound_at(annotations: Object) -> float | None:
    try:
        record = msgspec.json.decode(annotations.get(PLAN_ANNOTATION, ""), type=_PlanRecord)
    except msgspec.DecodeError:
        return None
    return min(max(record.time, 0), 2**40)


def _told(item: Object) -> str | None:
    for condition in dig(item, "status", "conditions") or ():
        if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False"):
            return str(condition.get("message", ""))
    return None


def _as_ours(pod: Pod, item: Object, typed: api.Pod) -> Pod:
    metadata, spec = item["metadata"], item["spec"]
    annotations = metadata.get("annotations") or {}
    required = annotations.get("kueue.x-k8s.io/podset-required-topology") or None
    preferred = annotations.get("kueue.x-k8s.io/podset-preferred-topology") or None
    try:
        unmodelled = tuple(n for n in objects.unmodelled(typed, preferences=False) if n != objects.BY_FIELD)
        selector = objects.pod_selector(typed, name_label=NAME_LABEL)
        shape = PodShape(pod.requests, selector, objects.pod_tolerations(typed), required, preferred)
    except ValueError as error:
        unmodelled, shape = (f"selector or tolerations ({error})",), pod.shape
    gang, size = gang_of(item)
    owners = metadata.get("ownerReferences") or ()
    return replace(
        pod,
        shape=_shared(shape),
        gang=gang,
        gang_size=size,
        succeeded=typed.status.phase == "Succeeded",
        terminating="deletionTimestamp" in metadata,
        gated=bool(spec.get("schedulingGates")),
        controller=next((owner["uid"] for owner in owners if owner.get("controller")), None),
        unmodelled=unmodelled,
        priority=spec.get("priority") or 0,
        preempts=spec.get("preemptionPolicy") != "Never",
        deadline=spec.get("activeDeadlineSeconds"),
        created=datetime.fromisoformat(metadata["creationTimestamp"]).timestamp(),
        bound_at=_bound_at(annotations),
        index=_index(pod.name, metadata.get("labels") or {}),
        version=metadata["resourceVersion"],
        told=_told(item),
    )


def read_pod(item: Object, scheduler_name: str) -> Pod | None:
    """None for another scheduler's pod that holds no room."""
    typed = convert(item, api.Pod)
    metadata, node, ended = item["metadata"], typed.spec.node_name, objects.has_ended(typed)
    permanent = objects.is_permanent(typed) and bool(node)
    ours = item["spec"].get("schedulerName") == scheduler_name and not permanent
    if not ours and (ended or not node):
        return None
    try:
        units = {name: min(amount, LARGEST) for name, amount in objects.pod_units(typed).items()}
    except ValueError:  # The server takes quantities, such as 1e1000, that no node has room for.
        units = {"pods": LARGEST}
    shape = _shared(PodShape(tuple(sorted(units.items()))))
    pod = Pod(metadata["uid"], metadata["namespace"], metadata["name"], shape, node, ended, permanent)
    return _as_ours(pod, item, typed) if ours else pod


def read_live_node(item: Object) -> Node:
    """One that is cordoned or not ready gets the taint that a controller would give it, as none may have yet."""
    typed = convert(item, api.Node)
    node = objects.read_node(typed)
    states = {"unschedulable": objects.is_cordoned(typed), "not-ready": not objects.is_ready(typed)}
    taints = [f"node.kubernetes.io/{state}:NoSchedule" for state, applies in states.items() if applies]
    if not taints:
        return node
    return Node(node.name, node.resources, labels=node.labels, taints=[*node.taints, *taints])
