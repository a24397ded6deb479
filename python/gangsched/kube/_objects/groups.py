"""The objects that describe a gang: each project's PodGroup, and Kubernetes 1.35's Workload."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gangsched.kube._objects.fields import Object, dig


class Group(NamedTuple):
    """`required` and `preferred` are node labels. `tier` is the highest of Volcano's, by number or by name."""

    minimum: int
    required: str | None = None
    preferred: str | None = None
    tier: int | str | None = None
    tier_is_required: bool = True
    task_minimums: Mapping[str, int] = {}
    queue: str | None = None
    preemptible: bool = True
    unmodelled: tuple[str, ...] = ()
    status: Mapping[str, Any] = {}
    path: str = ""


def _at_least_one(value: object) -> int:
    """A group that asks for no minimum, or for no gang scheduling, starts pod by pod."""
    return max(value, 1) if isinstance(value, int) else 1


def _unread(part: Object, known: set[str], prefix: str = "") -> tuple[str, ...]:
    return tuple(f"{prefix}{field}" for field, value in part.items() if value and field not in known)


def _coscheduling(spec: Object) -> Group:
    known = {"minMember", "minResources", "scheduleTimeoutSeconds"}
    return Group(_at_least_one(spec.get("minMember")), unmodelled=_unread(spec, known))


def _volcano(spec: Object) -> Group:
    known = {"minMember", "minResources", "minTaskMember", "networkTopology", "priorityClassName", "queue"}
    minimum, tasks = _at_least_one(spec.get("minMember")), spec.get("minTaskMember") or {}
    topology = spec.get("networkTopology") or {}
    return Group(
        minimum,
        tier=topology.get("highestTierName") or topology.get("highestTierAllowed", 1) if topology else None,
        tier_is_required=topology.get("mode") != "soft",
        task_minimums=tasks if sum(tasks.values()) <= minimum else {},  # As Volcano has it.
        queue=spec.get("queue"),
        unmodelled=_unread(spec, known),
    )


def _kai(spec: Object) -> Group:
    known = {"minMember", "topologyConstraint", "queue", "priorityClassName", "preemptibility"}
    known |= {"markUnschedulable", "schedulingBackoff", "parallelism", "completions", "backoffLimit"}
    levels = (
        dig(spec, "topologyConstraint", f"{kind}TopologyLevel") or None for kind in ("required", "preferred")
    )
    return Group(
        _at_least_one(spec.get("minMember")),
        next(levels),
        next(levels),
        queue=spec.get("queue"),
        preemptible=spec.get("preemptibility") != "non-preemptible",
        unmodelled=_unread(spec, known),
    )


def _kubernetes(spec: Object) -> Group:
    constraints = spec.get("schedulingConstraints") or {}
    keys = [each["key"] for each in constraints.get("topology") or ()]
    unmodelled = _unread(constraints, {"topology"}, "schedulingConstraints.")
    unmodelled += ("second topology constraint",) * (len(keys) > 1)
    unmodelled += ("resourceClaims",) * bool(spec.get("resourceClaims"))
    policy = spec.get("schedulingPolicy") or spec.get("policy")
    return Group(
        _at_least_one(dig(policy, "gang", "minCount")), next(iter(keys), None), unmodelled=unmodelled
    )


class GroupKind(NamedTuple):
    """The first of `versions` that the server has is used. A Workload holds several groups, and a PodGroup one."""

    api_group: str
    versions: tuple[str, ...]
    read_spec: Callable[[Object], Group]
    plural: str = "podgroups"

    @property
    def convention(self) -> str:
        return self.api_group if self.plural == "podgroups" else f"{self.plural}.{self.api_group}"

    @property
    def paths(self) -> list[str]:
        return [f"/apis/{self.api_group}/{version}/{self.plural}" for version in self.versions]

    def read(self, item: Object) -> dict[str, Group]:
        """By the name of the group within the object, which is empty for a PodGroup."""
        metadata, spec = item["metadata"], item.get("spec") or {}
        try:
            if self.plural != "podgroups":
                return {each["name"]: self.read_spec(each) for each in spec.get("podGroups") or ()}
            group = self.read_spec(spec)
        except (
            AttributeError,
            LookupError,
            TypeError,
        ):  # A custom resource may have been installed with no schema.
            group = Group(1, unmodelled=("malformed spec",))
        path = (
            f"/apis/{item.get('apiVersion')}/namespaces/{metadata['namespace']}/podgroups/{metadata['name']}"
        )
        return {"": group._replace(status=item.get("status") or {}, path=path)}


COSCHEDULING = GroupKind("scheduling.x-k8s.io", ("v1alpha1",), _coscheduling)
VOLCANO = GroupKind("scheduling.volcano.sh", ("v1beta1",), _volcano)
KAI = GroupKind("scheduling.run.ai", ("v2alpha2",), _kai)
KUBERNETES = GroupKind("scheduling.k8s.io", ("v1", "v1beta1", "v1alpha3", "v1alpha2"), _kubernetes)
WORKLOAD = GroupKind("scheduling.k8s.io", ("v1alpha1",), _kubernetes, "workloads")
GROUP_KINDS = (COSCHEDULING, VOLCANO, KAI, KUBERNETES, WORKLOAD)
