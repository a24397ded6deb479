"""Kubernetes' Node and Pod objects, as plain dicts, in this library's terms. There is no I/O here.

An object of the wrong shape raises ValueError, which names the field but not the object.
"""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

from gangsched._model.node import Node
from gangsched._model.quantities import Quantity, _exact, scale, show_amounts
from gangsched._model.selectors import checked_selector, checked_taints

Object: TypeAlias = Mapping[str, Any]
Amounts: TypeAlias = dict[str, Fraction]

NO_NODE = "kubernetes.io/hostname,!kubernetes.io/hostname"
BY_FIELD = "node affinity by field"
# Volumes that only some nodes can attach, or only one at a time.
_DISKS = frozenset(
    {"awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk", "iscsi", "rbd", "vsphereVolume"}
)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


def part(parent: Object, *path: str) -> Object:
    """The object at the end of the path, which is empty if anything on the way is missing or null."""
    for key in path:
        parent = parent.get(key) or {}
        if not isinstance(parent, dict):
            raise ValueError(f"{key} must be an object, not {parent!r:.60}")
    return parent


def parts(parent: Object, key: str) -> list[Object]:
    items = parent.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"{key} must be a list of objects, not {items!r:.60}")
    return items


def text(value: object) -> str:
    """A scalar as text, since a file written by hand may leave out the quotes."""
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, not {value!r:.60}")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def name_of(item: Object) -> str:
    """With its namespace, if it has one."""
    metadata = part(item, "metadata")
    return "/".join(text(metadata[key]) for key in ("namespace", "name") if metadata.get(key))


def is_cordoned(node: Object) -> bool:
    return text(part(node, "spec").get("unschedulable")).lower() == "true"


def is_ready(node: Object) -> bool:
    """A node that reports no Ready condition is left to its taints."""
    conditions = parts(part(node, "status"), "conditions")
    return all(
        text(each.get("status")).lower() == "true" for each in conditions if each.get("type") == "Ready"
    )


def taint_text(taint: Object) -> str:
    key, value, effect = (text(taint.get(field)) for field in ("key", "value", "effect"))
    return key + (f"={value}" if value else "") + (f":{effect}" if effect else "")


def read_node(node: Object) -> Node:
    """It leaves out the taints that only repeat `is_cordoned` and `is_ready`, which the caller must apply."""
    repeated = ["node.kubernetes.io/unschedulable"] if is_cordoned(node) else []
    if not is_ready(node):
        repeated += ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
    amounts = part(node, "status", "allocatable") or part(node, "status", "capacity")
    return Node(
        text(part(node, "metadata").get("name")),
        {resource: text(amount) for resource, amount in amounts.items()},
        labels={key: text(value) for key, value in part(node, "metadata", "labels").items()},
        taints=[
            taint_text(each)
            for each in parts(part(node, "spec"), "taints")
            if each.get("key") not in repeated
        ],
    )


@lru_cache(4096)
def _amount(resource: str, quantity: str) -> Fraction:
    if (amount := _exact(resource, quantity)) < 0:
        raise ValueError(f"the amount of {resource!r} must not be negative, but is {quantity!r}")
    return amount


def _amounts(parent: Object, *path: str) -> Amounts:
    return {resource: _amount(resource, text(amount)) for resource, amount in part(parent, *path).items()}


def _plus(one: Amounts, other: Amounts) -> Amounts:
    return one | {key: one[key] + amount if key in one else amount for key, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {key: max(one[key], amount) if key in one else amount for key, amount in other.items()}


def _container_requests(container: Object, status: Object) -> Amounts:
    """While it is being resized, a container holds the larger of what it asks for and what it has."""
    asked = _amounts(container, "resources", "limits") | _amounts(container, "resources", "requests")
    held: Amounts = {}
    for each in (*parts(status, "containerStatuses"), *parts(status, "initContainerStatuses")):
        if each.get("name") == container.get("name"):
            held = _larger(_amounts(each, "resources", "requests"), _amounts(each, "allocatedResources"))
    refused = any(
        each.get("type") == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in parts(status, "conditions")
    )
    return held if held and refused else _larger(asked, held)


def pod_units(pod: Object, *, pod_level: bool = True) -> dict[str, int]:
    """What the pod takes of its node, in the core's units. That includes one of `pods`.

    The scheduler counts requests made for the pod as a whole. Without `pod_level` they are left out, as
    `kubectl describe node` 1.34 does.
    """
    spec, status = part(pod, "spec"), part(pod, "status")
    total: Amounts = {}
    peak: Amounts = {}
    for container in parts(spec, "initContainers"):
        with_sidecars = _plus(total, _container_requests(container, status))
        peak = _larger(peak, with_sidecars)
        if container.get("restartPolicy") == "Always":
            total = with_sidecars
    for container in parts(spec, "containers"):
        total = _plus(total, _container_requests(container, status))
    total = _larger(total, peak)
    # The pod's own limit stands in for a request only where no container makes one.
    own = {key: amount for key, amount in _amounts(spec, "resources", "limits").items() if key not in total}
    own |= _amounts(spec, "resources", "requests")
    if pod_level:
        total |= {key: own[key] for key in own if key in ("cpu", "memory") or key.startswith("hugepages-")}
    total = _plus(total, _amounts(spec, "overhead"))
    return {key: math.ceil(amount * scale(key)) for key, amount in total.items() if amount} | {"pods": 1}


def pod_requests(pod: Object) -> dict[str, Quantity]:
    """The same, as a Gang takes it."""
    return show_amounts(pod_units(pod))


def node_of(pod: Object) -> str:
    """Empty until it is bound."""
    return text(part(pod, "spec").get("nodeName"))


def has_ended(pod: Object) -> bool:
    """A terminating pod has not: it still holds its room."""
    return part(pod, "status").get("phase") in ("Succeeded", "Failed")


def is_permanent(pod: Object) -> bool:
    """Whether it is a DaemonSet's or a static pod, which lasts as long as its node."""
    metadata = part(pod, "metadata")
    return "kubernetes.io/config.mirror" in part(metadata, "annotations") or any(
        owner.get("kind") in ("DaemonSet", "Node") for owner in parts(metadata, "ownerReferences")
    )


def _requirement(expression: Object) -> str:
    key, operator = text(expression.get("key")), text(expression.get("operator"))
    values = expression.get("values") or []
    if operator not in _OPERATORS or not isinstance(values, list):
        raise ValueError(f"{expression!r:.120} is not a node selector requirement")
    for value in values or [""]:
        checked_selector({key: text(value)})  # So that no key or value is read as syntax.
    if operator in ("In", "NotIn") and values == [""]:
        return f"{key}{'=' if operator == 'In' else '!='}"
    return _OPERATORS[operator].format(key=key, values=",".join(map(text, values)))


def _terms(pod: Object) -> list[Object]:
    return parts(part(pod, "spec", "affinity", "nodeAffinity", _REQUIRED), "nodeSelectorTerms")


def pod_selector(pod: Object, *, name_label: str | None = None) -> str:
    """Its node selector and its required node affinity.

    A term with `matchFields` matches no node, unless `name_label` is a label that holds each node's name.
    """
    labels = checked_selector({key: text(value) for key, value in part(pod, "spec", "nodeSelector").items()})
    if part(pod, "spec", "affinity", "nodeAffinity").get(_REQUIRED) is None:
        return labels
    terms = []
    for term in _terms(pod):
        by_name = [{**field, "key": name_label} for field in parts(term, "matchFields")]
        requirements = [*parts(term, "matchExpressions"), *by_name]
        if requirements and (name_label or not by_name):
            terms.append(",".join(filter(None, [labels, *map(_requirement, requirements)])))
    return checked_selector(" || ".join(terms) or NO_NODE)


def pod_tolerations(pod: Object) -> tuple[str, ...]:
    """One that compares numbers tolerates nothing."""
    tolerations = []
    for each in parts(part(pod, "spec"), "tolerations"):
        key, value, effect, operator = (text(each.get(f)) for f in ("key", "value", "effect", "operator"))
        suffix = f":{effect}" if effect else ""
        if operator == "Exists":
            tolerations.append(f"{key or '*'}{suffix}")
        elif operator in ("", "Equal"):
            tolerations.append(f"{key}={value}{suffix}")
    return checked_taints("toleration", tolerations)


def _constraints(pod: Object) -> Iterator[tuple[str, bool, object]]:
    """Each that is not modelled, whether it is a requirement, and what the pod has of it."""
    spec = part(pod, "spec")
    for key, name in {"podAffinity": "pod affinity", "podAntiAffinity": "pod anti-affinity"}.items():
        yield name, True, part(spec, "affinity", key).get(_REQUIRED)
        yield f"preferred {name}", False, part(spec, "affinity", key).get(_PREFERRED)
    yield "preferred node affinity", False, part(spec, "affinity", "nodeAffinity").get(_PREFERRED)
    yield BY_FIELD, True, any(term.get("matchFields") for term in _terms(pod))
    soft = [
        each.get("whenUnsatisfiable") == "ScheduleAnyway" for each in parts(spec, "topologySpreadConstraints")
    ]
    yield "topology spread", True, not all(soft)
    yield "preferred topology spread", False, any(soft)
    ports = [
        port
        for key in ("containers", "initContainers")
        for c in parts(spec, key)
        for port in parts(c, "ports")
    ]
    on_host = text(spec.get("hostNetwork")) == "true"
    yield "host ports", True, any(on_host or text(port.get("hostPort")) not in ("", "0") for port in ports)
    claims = any("persistentVolumeClaim" in each or "ephemeral" in each for each in parts(spec, "volumes"))
    yield "volume claims", True, claims
    yield "attached disks", True, any(_DISKS.intersection(each) for each in parts(spec, "volumes"))
    yield "resource claims", True, spec.get("resourceClaims")
    numeric = any(each.get("operator") in ("Gt", "Lt") for each in parts(spec, "tolerations"))
    yield "numeric tolerations", True, numeric


def unmodelled(pod: Object, *, preferences: bool = True) -> list[str]:
    """The pod's constraints that placement does not honour. Without `preferences`, only the binding ones."""
    return [name for name, required, present in _constraints(pod) if present and (required or preferences)]
