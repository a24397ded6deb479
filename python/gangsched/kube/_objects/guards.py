"""What may refuse our writes: disruption budgets, and admission webhooks and policies."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gangsched.kube._objects.fields import LabelSelector, Name, Object, dig, matches, read_selector
from gangsched.kube._objects.pods import Pod

_ADMISSION = "/apis/admissionregistration.k8s.io"
ADMISSION_PATHS = (
    [f"{_ADMISSION}/v1/validatingwebhookconfigurations"],
    [f"{_ADMISSION}/v1/mutatingwebhookconfigurations"],
    [f"{_ADMISSION}/v1/validatingadmissionpolicies"],
)
# The request that each mode makes for a pod: its operation, and the ways for a rule to name its resource.
_WRITES = {
    "bind": ("CREATE", {"pods/binding", "pods/*", "*/binding", "*/*"}),
    "gate": ("UPDATE", {"pods", "*", "*/*", "pods/*"}),
}


class Budget(NamedTuple):
    selector: LabelSelector
    allowed: int


def read_budget(item: Object) -> Budget:
    return Budget(
        read_selector(dig(item, "spec", "selector")), dig(item, "status", "disruptionsAllowed") or 0
    )


def overspent(budgets: Mapping[Name, Budget], pods: Iterable[Pod]) -> Name | None:
    """A budget that would not let all of them go. Only a pod that is ready uses one up."""
    ready = [pod for pod in pods if pod.ready and not pod.terminating]
    for (namespace, name), budget in budgets.items():
        if (
            sum(pod.namespace == namespace and matches(budget.selector, pod.labels) for pod in ready)
            > budget.allowed
        ):
            return namespace, name
    return None


def inspects_writes(mode: str, item: Object) -> bool:
    """Whether a webhook's configuration, or a policy, has a say in the request that places a pod."""
    operation, resources = _WRITES[mode]
    rules = [rule for hook in item.get("webhooks") or () for rule in hook.get("rules") or ()]
    return any(
        {"", "*"} & set(rule.get("apiGroups") or ())
        and {operation, "*"} & set(rule.get("operations") or ())
        and resources & set(rule.get("resources") or ())
        for rule in (*rules, *(dig(item, "spec", "matchConstraints", "resourceRules") or ()))
    )
