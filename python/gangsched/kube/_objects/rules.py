"""What a pod requires of other pods: affinity, anti-affinity, spread and host ports.

A host port is an anti-affinity. The pod gets a label for the port, and avoids the nodes of other pods with that label.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gangsched.kube._objects.fields import (
    Labels,
    LabelSelector,
    Object,
    Requirement,
    dig,
    matches,
    read_selector,
)
from gangsched.kube._objects.nodes import NAME_LABEL

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ANY_ADDRESS = "0.0.0.0"
_EVERYWHERE: LabelSelector = frozenset()
# Annotations that ask for a domain of one's own, and the labels that say whose own. The first that a pod has counts.
_EXCLUSIVE = {
    "alpha.jobset.sigs.k8s.io/exclusive-topology": (
        "jobset.sigs.k8s.io/job-key",
        "batch.kubernetes.io/job-name",
    ),
    "leaderworkerset.sigs.k8s.io/exclusive-topology": ("leaderworkerset.sigs.k8s.io/group-key",),
    "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology": ("leaderworkerset.sigs.k8s.io/subgroup-key",),
}


class Term(NamedTuple):
    """Some pods, and the node label whose domains they are counted by."""

    key: str
    selector: LabelSelector
    namespaces: frozenset[str] = frozenset()
    namespace_selector: LabelSelector | None = _EVERYWHERE

    def selects(self, namespace: str, labels: Labels, namespaces: Mapping[str, Labels]) -> bool:
        if not matches(self.selector, labels):
            return False
        if namespace in self.namespaces or self.namespace_selector is None:
            return namespace in self.namespaces
        own = namespaces.get(namespace) or {"kubernetes.io/metadata.name": namespace}
        return matches(self.namespace_selector, own)

    @property
    def cause(self) -> str:
        return "host ports" if self.key == NAME_LABEL else "pod anti-affinity"


class Spread(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


class Rules(NamedTuple):
    repels: tuple[Term, ...] = ()
    attracts: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()


NO_RULES = Rules()


def _selector(given: Object, labels: Labels) -> LabelSelector:
    return read_selector(given.get("labelSelector")) | {
        Requirement(key, operator, frozenset({labels[key]}))
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in given.get(field) or ()
        if key in labels
    }


def _terms(spec: Object, kind: str, namespace: str, labels: Labels) -> Iterator[Term]:
    for given in dig(spec, "affinity", kind, REQUIRED) or ():
        listed, chosen = given.get("namespaces"), given.get("namespaceSelector")
        yield Term(
            given["topologyKey"],
            _selector(given, labels),
            frozenset(listed or ([namespace] if chosen is None else ())),
            None if chosen is None else read_selector(chosen),
        )


def _spreads(spec: Object, namespace: str, labels: Labels) -> Iterator[Spread]:
    for given in spec.get("topologySpreadConstraints") or ():
        if given.get("whenUnsatisfiable") != "ScheduleAnyway":
            yield Spread(
                Term(given["topologyKey"], _selector(given, labels), frozenset({namespace}), None),
                given["maxSkew"],
                given.get("minDomains") or 1,
                given.get("nodeAffinityPolicy") != "Ignore",
                given.get("nodeTaintsPolicy") == "Honor",
            )


def _host_ports(spec: Object) -> Iterator[tuple[str, str]]:
    """Each port and its address. An init container's count only if it is a sidecar."""
    sidecars = [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    for container in (*spec["containers"], *sidecars):
        for port in container.get("ports") or ():
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                yield f"port {port.get('protocol') or 'TCP'} {number}", port.get("hostIP") or _ANY_ADDRESS


def _exclusive(annotations: Labels, labels: Labels) -> Iterator[tuple[Term, Term]]:
    """The affinity and the anti-affinity that an operator's webhook gives to only one pod of the group."""
    for annotation in _EXCLUSIVE.keys() & annotations.keys():
        if label := next((each for each in _EXCLUSIVE[annotation] if each in labels), None):
            key, own = annotations[annotation], frozenset({labels[label]})
            others = frozenset({Requirement(label, "Exists"), Requirement(label, "NotIn", own)})
            yield Term(key, frozenset({Requirement(label, "In", own)})), Term(key, others)


def unread_exclusivity(annotations: Labels, labels: Labels) -> list[str]:
    return [
        f"annotation {annotation} without the label {keys[0]}"
        for annotation, keys in _EXCLUSIVE.items()
        if annotation in annotations and labels.keys().isdisjoint(keys)
    ]


def read_rules(item: Object, labels: dict[str, str]) -> Rules:
    """Adds the labels of its ports to `labels`."""
    spec, namespace = item["spec"], item["metadata"]["namespace"]
    repels, attracts = list[Term](), list[Term]()
    if "affinity" in spec:
        repels += _terms(spec, "podAntiAffinity", namespace, labels)
        attracts += _terms(spec, "podAffinity", namespace, labels)
    for own, others in _exclusive(item["metadata"].get("annotations") or {}, labels):
        attracts.append(own)
        repels.append(others)
    for port, address in _host_ports(spec):
        labels[port] = labels[f"{port} {address}"] = ""
        rivals = [port] if address == _ANY_ADDRESS else [f"{port} {address}", f"{port} {_ANY_ADDRESS}"]
        repels += [Term(NAME_LABEL, frozenset({Requirement(each, "Exists")})) for each in rivals]
    spreads = tuple(_spreads(spec, namespace, labels))
    if not (repels or attracts or spreads):
        return NO_RULES
    return Rules(tuple(dict.fromkeys(repels)), tuple(dict.fromkeys(attracts)), spreads)
