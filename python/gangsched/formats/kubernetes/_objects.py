"""Kubernetes' nodes and pods in this library's terms. There is no I/O here."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from gangsched._model.node import Node
from gangsched._model.quantities import _exact, scale
from gangsched._model.selectors import checked_selector, checked_taints
from gangsched.formats.kubernetes import _schemas as api

Amounts: TypeAlias = dict[str, Fraction]

NO_NODE = "kubernetes.io/hostname,!kubernetes.io/hostname"
ENDED = ("Succeeded", "Failed")
BY_FIELD = "node affinity by field"
# Volumes that only some nodes can attach, or only one at a time.
_DISKS = frozenset(
    {"awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk", "iscsi", "rbd", "vsphereVolume"}
)
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


def is_cordoned(node: api.Node) -> bool:
    return node.spec.unschedulable.lower() == "true"


def is_ready(node: api.Node) -> bool:
    """A node that reports no Ready condition is left to its taints."""
    return all(each.status.lower() == "true" for each in node.status.conditions if each.type == "Ready")


def read_node(node: api.Node) -> Node:
    """It leaves out the taints that only repeat `is_cordoned` and `is_ready`, which the caller must apply."""
    repeated = ["node.kubernetes.io/unschedulable"] if is_cordoned(node) else []
    if not is_ready(node):
        repeated += ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
    return Node(
        node.metadata.name,
        node.status.allocatable or node.status.capacity,
        labels=node.metadata.labels,
        taints=[str(taint) for taint in node.spec.taints if taint.key not in repeated],
    )


@lru_cache(4096)
def _amount(resource: str, quantity: str) -> Fraction:
    if (amount := _exact(resource, quantity)) < 0:
        raise ValueError(f"the amount of {resource!r} must not be negative, but is {quantity!r}")
    return amount


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    return {resource: _amount(resource, quantity) for resource, quantity in quantities.items()}


def _plus(one: Amounts, other: Amounts) -> Amounts:
    return one | {key: one[key] + amount if key in one else amount for key, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {key: max(one[key], amount) if key in one else amount for key, amount in other.items()}


def _container_requests(container: api.Container, status: api.PodStatus) -> Amounts:
    """While it is being resized, a container holds the larger of what it asks for and what it has."""
    asked = _amounts(container.resources.limits) | _amounts(container.resources.requests)
    held: Amounts = {}
    for each in (*status.container_statuses, *status.init_container_statuses):
        if each.name == container.name:
            held = _larger(_amounts(each.resources.requests), _amounts(each.allocated_resources))
    refused = any(
        each.type == "PodResizePending" and each.reason == "Infeasible" for each in status.conditions
    )
    return held if held and refused else _larger(asked, held)


def pod_units(pod: api.Pod, *, pod_level: bool = True) -> dict[str, int]:
    """What the pod takes of its node, in the core's units. That includes one of `pods`.

    The scheduler counts requests made for the pod as a whole. Without `pod_level` they are left out, as
    `kubectl describe node` 1.34 does.
    """
    spec, status = pod.spec, pod.status
    total: Amounts = {}
    peak: Amounts = {}
    for container in spec.init_containers:
        with_sidecars = _plus(total, _container_requests(container, status))
        peak = _larger(peak, with_sidecars)
        if container.restart_policy == "Always":
            total = with_sidecars
    for container in spec.containers:
        total = _plus(total, _container_requests(container, status))
    total = _larger(total, peak)
    # The pod's own limit stands in for a request only where no container makes one.
    own = {key: amount for key, amount in _amounts(spec.resources.limits).items() if key not in total}
    own |= _amounts(spec.resources.requests)
    if pod_level:
        total |= {key: own[key] for key in own if key in ("cpu", "memory") or key.startswith("hugepages-")}
    total = _plus(total, _amounts(spec.overhead))
    return {key: math.ceil(amount * scale(key)) for key, amount in total.items() if amount} | {"pods": 1}


def has_ended(pod: api.Pod) -> bool:
    """A terminating pod has not: it still holds its room."""
    return pod.status.phase in ENDED


def lasts_with_its_node(annotations: Container[str], owner_kinds: Iterable[str]) -> bool:
    """Whether a pod is a DaemonSet's or a static one."""
    return "kubernetes.io/config.mirror" in annotations or not {"DaemonSet", "Node"}.isdisjoint(owner_kinds)


def is_permanent(pod: api.Pod) -> bool:
    return lasts_with_its_node(
        pod.metadata.annotations, (each.kind for each in pod.metadata.owner_references)
    )


def _requirement(key: str, expression: api.Requirement) -> str:
    operator, values = expression.operator, expression.values
    if operator not in _OPERATORS:
        raise ValueError(f"the node selector's operator for {key!r:.60} is unknown: {operator!r:.60}")
    for value in values or [""]:
        checked_selector({key: value})  # So that no key or value is read as syntax.
    if operator in ("In", "NotIn") and values == ("",):
        return f"{key}{'=' if operator == 'In' else '!='}"
    return _OPERATORS[operator].format(key=key, values=",".join(values))


def pod_selector(pod: api.Pod, *, name_label: str | None = None) -> str:
    """Its node selector and its required node affinity.

    A term with `matchFields` matches no node, unless `name_label` is a label that holds each node's name.
    """
    labels = checked_selector(pod.spec.node_selector)
    if (required := pod.spec.affinity.node_affinity.required) is None:
        return labels
    terms = []
    for term in required.node_selector_terms:
        if (term.match_expressions or term.match_fields) and (name_label or not term.match_fields):
            by_label = [_requirement(each.key, each) for each in term.match_expressions]
            by_name = [_requirement(name_label or "", each) for each in term.match_fields]
            terms.append(",".join(filter(None, [labels, *by_label, *by_name])))
    return checked_selector(" || ".join(terms) or NO_NODE)


def pod_tolerations(pod: api.Pod) -> tuple[str, ...]:
    """One that compares numbers tolerates nothing."""
    tolerations = []
    for each in pod.spec.tolerations:
        suffix = f":{each.effect}" if each.effect else ""
        if each.operator == "Exists":
            tolerations.append(f"{each.key or '*'}{suffix}")
        elif each.operator in ("", "Equal"):
            tolerations.append(f"{each.key}={each.value}{suffix}")
    return checked_taints("toleration", tolerations)


def _constraints(spec: api.PodSpec) -> Iterator[tuple[str, bool, object]]:
    """Each that is not modelled, whether it is a requirement, and what the pod has of it."""
    affinity, of_nodes = spec.affinity, spec.affinity.node_affinity
    for name, rule in (
        ("pod affinity", affinity.pod_affinity),
        ("pod anti-affinity", affinity.pod_anti_affinity),
    ):
        yield name, True, rule.required
        yield f"preferred {name}", False, rule.preferred
    yield "preferred node affinity", False, of_nodes.preferred
    terms = of_nodes.required.node_selector_terms if of_nodes.required else ()
    yield BY_FIELD, True, any(term.match_fields for term in terms)
    soft = [each.when_unsatisfiable == "ScheduleAnyway" for each in spec.topology_spread_constraints]
    yield "topology spread", True, not all(soft)
    yield "preferred topology spread", False, any(soft)
    ports = [port.host_port for each in (*spec.containers, *spec.init_containers) for port in each.ports]
    yield "host ports", True, any(spec.host_network == "true" or port not in ("", "0") for port in ports)
    yield (
        "volume claims",
        True,
        any("persistentVolumeClaim" in each or "ephemeral" in each for each in spec.volumes),
    )
    yield "attached disks", True, any(_DISKS.intersection(each) for each in spec.volumes)
    yield "resource claims", True, spec.resource_claims
    yield "numeric tolerations", True, any(each.operator in ("Gt", "Lt") for each in spec.tolerations)


def unmodelled(pod: api.Pod, *, preferences: bool = True) -> list[str]:
    """The pod's constraints that placement does not honour. Without `preferences`, only the binding ones."""
    return [
        name for name, required, present in _constraints(pod.spec) if present and (required or preferences)
    ]
