"""The little of a Pod that the scheduler keeps."""

import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import msgspec

from gangsched._model.quantities import LARGEST
from gangsched.formats.kubernetes import _objects as objects
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert
from gangsched.kube._objects import conventions
from gangsched.kube._objects.conventions import GangKey, Topology
from gangsched.kube._objects.fields import Object, dig, is_true, seconds_of
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.rules import REQUIRED, Rules, read_rules, unread_exclusivity
from gangsched.kube._objects.selectors import without_pins
from gangsched.kube._settings import Settings

PLAN_ANNOTATION = "gangsched/plan"
NODE_ANNOTATION = "gangsched/node"  # On a pod whose gate has been lifted.

Requests = tuple[tuple[str, int], ...]


class PodShape(NamedTuple):
    """Pods of one shape can be one role."""

    requests: Requests
    rules: Rules
    selector: str = ""
    tolerations: tuple[str, ...] = ()
    topology: Topology = Topology()


class PlanRecord(msgspec.Struct, frozen=True):
    id: str = ""
    gang: str = ""
    members: int = 0
    minimum: int = 0
    time: int = 0


@dataclass(slots=True)
class Pod:
    """Another scheduler's pod has only the fields before `gang`."""

    uid: str
    namespace: str
    name: str
    labels: dict[str, str]
    shape: PodShape
    node: str
    nominated: str
    priority: int
    ended: bool
    permanent: bool
    leaves_at: float | None  # The end of its grace, once it is terminating.
    gang: GangKey | None = None
    gang_size: str | None = None
    task: str | None = None
    rank: tuple[int, int] = (0, 0)
    promised: str = ""  # The node that it was narrowed to, for kube-scheduler to bind.
    plan: PlanRecord | None = None
    running: bool = False
    succeeded: bool = False
    failed: bool = False  # Or was disrupted, as opposed to having been deleted by its owner.
    failures: int = 0  # Of its forerunners, as its Job counts them for its index.
    gated: bool = False  # By others.
    controller: str | None = None  # The uid of what would recreate it.
    claims: tuple[str, ...] = ()
    unmodelled: tuple[str, ...] = ()
    preempts: bool = True
    deadline: float | None = None
    created: float = 0
    where: bytes = b""  # The JSON of the fields that say which nodes suit it.
    version: str = field(default="", compare=False)
    ready: bool = field(default=False, compare=False)
    told: tuple[str, str] | None = field(default=None, compare=False)  # Its condition's reason and message.

    @property
    def requests(self) -> Requests:
        return self.shape.requests

    @property
    def terminating(self) -> bool:
        return self.leaves_at is not None

    @property
    def bound_at(self) -> float | None:
        return min(max(self.plan.time, 0), 2**40) if self.plan else None

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def order(self) -> tuple[object, ...]:
        return -self.priority, self.created, self.rank, self.name

    def become(self, newer: "Pod") -> None:
        """In place, so that whoever holds the pod sees how it ended, even after it is gone."""
        newer.failed = (newer.failed or (self.failed and self.ended)) and not newer.succeeded
        for name in self.__slots__:
            setattr(self, name, getattr(newer, name))


@lru_cache(4096)
def _shared(shape: PodShape) -> PodShape:
    return shape


# The pods of a cluster are of few kinds, so these two are remembered by the JSON of the fields that they read.


@lru_cache(4096)
def _requests(fields: bytes) -> Requests:
    try:
        units = objects.pod_units(convert(msgspec.json.decode(fields), api.Pod))
    except ValueError:  # The server takes quantities, such as 1e1000, that no node has room for.
        units = {"pods": LARGEST}
    return tuple(sorted((name, min(amount, LARGEST)) for name, amount in units.items()))


@lru_cache(4096)
def _constraints(fields: bytes) -> tuple[bytes, str, tuple[str, ...], tuple[str, ...]]:
    """The same bytes to share, its selector, its tolerations, and what only kube-scheduler can see to."""
    typed = convert({"spec": msgspec.json.decode(fields)}, api.Pod)
    unmodelled = tuple(
        name for name in objects.unmodelled(typed, preferences=False) if name != objects.BY_FIELD
    )
    return (
        fields,
        objects.pod_selector(typed, name_label=NAME_LABEL),
        objects.pod_tolerations(typed),
        unmodelled,
    )


def _only(part: Object, *keys: str) -> Object:
    return {key: part[key] for key in keys if key in part}


def _amounts(spec: Object, status: Object) -> bytes:
    asked, held = _only(spec, "resources", "overhead"), {}
    for key in ("containers", "initContainers"):
        asked[key] = [_only(each, "name", "resources", "restartPolicy") for each in spec.get(key) or ()]
    for key in ("containerStatuses", "initContainerStatuses"):
        held[key] = [_only(each, "name", "resources", "allocatedResources") for each in status.get(key) or ()]
    resizes = (each for each in status.get("conditions") or () if each.get("type") == "PodResizePending")
    held["conditions"] = [_only(each, "type", "reason") for each in resizes]
    return msgspec.json.encode({"spec": asked, "status": held})


def _where(spec: Object) -> bytes:
    fields = _only(spec, "nodeSelector", "tolerations") | {"resourceClaims": bool(spec.get("resourceClaims"))}
    if required := dig(spec, "affinity", "nodeAffinity", REQUIRED):
        fields["affinity"] = {"nodeAffinity": {REQUIRED: required}}
    kinds = {kind for each in spec.get("volumes") or () for kind in each} - {
        "persistentVolumeClaim",
        "ephemeral",
    }
    return msgspec.json.encode(fields | {"volumes": [dict.fromkeys(sorted(kinds))]})


def _claims(name: str, spec: Object) -> tuple[str, ...]:
    return tuple(
        dig(each, "persistentVolumeClaim", "claimName") or f"{name}-{each['name']}"
        for each in spec.get("volumes") or ()
        if "persistentVolumeClaim" in each or "ephemeral" in each
    )


@lru_cache(4096)
def _plan(record: str) -> PlanRecord | None:
    try:
        return msgspec.json.decode(record, type=PlanRecord)
    except msgspec.DecodeError:
        return None


def _told(status: Object) -> tuple[str, str] | None:
    for condition in status.get("conditions") or ():
        if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False"):
            return condition.get("reason", ""), condition.get("message", "")
    return None


def _gates(item: Object) -> list[str]:
    return [each["name"] for each in item["spec"].get("schedulingGates") or ()]


def promised_node(item: Object, settings: Settings) -> str:
    lifted = settings.mode == "gate" and settings.gate not in _gates(item)
    return (lifted and dig(item, "metadata", "annotations", NODE_ANNOTATION)) or ""


def _is_ours(item: Object, settings: Settings) -> bool:
    if settings.mode == "gate":
        return settings.gate in _gates(item) or bool(promised_node(item, settings))
    return bool(item["spec"].get("schedulerName") == settings.scheduler_name)


def _read_placement(pod: Pod, spec: Object, given: dict[str, str], settings: Settings) -> None:
    unmodelled = conventions.unmodelled_keys(given) + unread_exclusivity(given, pod.labels)
    try:
        pod.where, selector, tolerations, left_to_others = _constraints(_where(spec))
        topology = conventions.topology_of(given, pod.requests, without_pins(selector))
        pod.shape = _shared(pod.shape._replace(selector=selector, tolerations=tolerations, topology=topology))
        unmodelled += left_to_others if settings.mode == "bind" else ()
    except ValueError as error:
        unmodelled.append(f"selector, tolerations or topology ({error})")
    pod.unmodelled, pod.claims = tuple(unmodelled), _claims(pod.name, spec)


def _read_own(pod: Pod, item: Object, settings: Settings) -> None:
    metadata, spec, status = item["metadata"], item["spec"], item.get("status") or {}
    given = (metadata.get("annotations") or {}) | (metadata.get("labels") or {})
    _read_placement(pod, spec, given, settings)
    pod.gang, pod.gang_size = conventions.gang_of(item, given)
    pod.task, pod.rank = given.get("volcano.sh/task-spec"), conventions.rank_of(pod.name, given)
    pod.promised = "" if pod.node or pod.terminating else promised_node(item, settings)
    pod.plan = _plan(given.get(PLAN_ANNOTATION, "")) if pod.node or pod.promised else None
    phase = status.get("phase")
    pod.running, pod.succeeded, pod.ready = phase == "Running", phase == "Succeeded", is_true(item, "Ready")
    # A pod that is deleted also ends as Failed, if the signal kills it.
    pod.failed = not pod.succeeded and (
        is_true(item, "DisruptionTarget") or (phase == "Failed" and not pod.terminating)
    )
    pod.failures = conventions.whole_number(given.get("batch.kubernetes.io/job-index-failure-count", "")) or 0
    pod.gated = any(settings.mode == "bind" or gate != settings.gate for gate in _gates(item))
    owners = metadata.get("ownerReferences") or ()
    pod.controller = next((sys.intern(owner["uid"]) for owner in owners if owner.get("controller")), None)
    pod.preempts, pod.deadline = spec.get("preemptionPolicy") != "Never", spec.get("activeDeadlineSeconds")
    pod.created, pod.version = seconds_of(metadata["creationTimestamp"]), metadata["resourceVersion"]
    pod.told = _told(status)


def read_pod(item: Object, settings: Settings) -> Pod | None:
    """None for another scheduler's pod that neither holds room nor has been nominated for some."""
    metadata, spec, status = item["metadata"], item["spec"], item.get("status") or {}
    node, ended = spec.get("nodeName") or "", status.get("phase") in objects.ENDED
    nominated = "" if node else status.get("nominatedNodeName") or ""
    kinds = (owner.get("kind") for owner in metadata.get("ownerReferences") or ())
    permanent = bool(node) and objects.lasts_with_its_node(metadata.get("annotations") or {}, kinds)
    ours = _is_ours(item, settings) and not permanent
    if not ours and (ended or not (node or nominated)):
        return None
    labels = {sys.intern(key): sys.intern(value) for key, value in (metadata.get("labels") or {}).items()}
    pod = Pod(
        metadata["uid"],
        sys.intern(metadata["namespace"]),
        metadata["name"],
        labels,
        _shared(PodShape(_requests(_amounts(spec, status)), read_rules(item, labels))),
        sys.intern(node),
        nominated,
        spec.get("priority") or 0,
        ended,
        permanent,
        seconds_of(metadata["deletionTimestamp"]) if "deletionTimestamp" in metadata else None,
    )
    if ours:
        _read_own(pod, item, settings)
    return pod
