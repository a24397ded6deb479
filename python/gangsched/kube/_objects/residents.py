"""The pods that hold room on a node, indexed for the rules that other pods have about them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from gangsched.kube._objects.fields import Labels
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.rules import Term

_K = TypeVar("_K", bound=Hashable)
Pods = dict[str, Pod]  # By uid.


def enter(index: dict[_K, Pods], key: _K, pod: Pod, *, present: bool) -> None:
    if present:
        index.setdefault(key, {})[pod.uid] = pod
    elif index[key].pop(pod.uid) and not index[key]:
        del index[key]


class Residents:
    def __init__(self, namespaces: Mapping[str, Labels]) -> None:
        self._namespaces = namespaces
        self.on_node: dict[str, Pods] = {}
        self.repelling: dict[Term, Pods] = {}  # The pods that have each term of anti-affinity.
        self._by_label: dict[str, dict[str, Pods]] = {}  # Only for the keys that have been asked about.

    def enter(self, pod: Pod, node: str, *, present: bool) -> None:
        enter(self.on_node, node, pod, present=present)
        for term in pod.shape.rules.repels:
            enter(self.repelling, term, pod, present=present)
        for key in self._by_label.keys() & pod.labels.keys():
            enter(self._by_label[key], pod.labels[key], pod, present=present)

    def _everyone(self) -> Iterable[Pod]:
        return (pod for pods in self.on_node.values() for pod in pods.values())

    def _candidates(self, term: Term) -> Iterable[Pod]:
        usable = [each for each in term.selector if each.operator in ("In", "Exists")]
        if not usable:
            return self._everyone()
        key, operator, values = min(usable, key=lambda each: (each.operator != "In", each.key))
        if key not in self._by_label:
            self._by_label[key] = {}
            for pod in self._everyone():
                if key in pod.labels:
                    enter(self._by_label[key], pod.labels[key], pod, present=True)
        by_value = self._by_label[key]
        return (
            pod
            for value in (values if operator == "In" else by_value)
            for pod in by_value.get(value, {}).values()
        )

    def selected(self, term: Term) -> list[Pod]:
        return [
            pod for pod in self._candidates(term) if term.selects(pod.namespace, pod.labels, self._namespaces)
        ]
