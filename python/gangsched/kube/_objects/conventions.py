"""The labels and annotations by which pods give their gang, its size, their rank and their topology."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from gangsched._model.selectors import parse_selector
from gangsched.kube._objects.fields import Labels, Object, dig
from gangsched.kube._objects.groups import COSCHEDULING, KAI, KUBERNETES, VOLCANO, WORKLOAD

LONE = "pod"
NAMELESS = "nameless"  # It gives a gang's size, but no name.
_EARLY = "pod-group.scheduling.sigs.k8s.io"
_KUEUE = "kueue.x-k8s.io"
_KOORDINATOR = "gang.scheduling.koordinator.sh"
_JOBSET = "jobset.sigs.k8s.io"
_SIZES = (f"{_EARLY}/min-available", f"{_KUEUE}/pod-group-total-count", f"{_KOORDINATOR}/min-available")
# The conventions that have no PodGroup, and where their pods give the size.
SIZE_FIELDS = {
    _EARLY: f"the label {_SIZES[0]}",
    _KUEUE: f"the annotation {_SIZES[1]}",
    _KOORDINATOR: f"the annotation {_SIZES[2]}",
}
_JOB_RANKS = (f"{_JOBSET}/job-global-index", f"{_JOBSET}/job-index", "replicaIndex")
_POD_RANKS = (
    "batch.kubernetes.io/job-completion-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "apps.kubernetes.io/pod-index",
    f"{_KUEUE}/pod-group-pod-index",
    "training.kubeflow.org/replica-index",
)
_PODSET = f"{_KUEUE}/podset-"
_READ_OF_PODSETS = frozenset(
    f"{_PODSET}{name}"
    for name in (
        *("required-topology", "preferred-topology", "unconstrained-topology"),
        *("group-name", "slice-required-topology", "slice-size"),
    )
)
# Each changes where a pod may go, or which pods must start with it.
_UNMODELLED = frozenset(
    {"gpu-fraction", "gpu-memory", "yunikorn.apache.org/task-group-name", f"{_KOORDINATOR}/groups"}
)


class GangKey(NamedTuple):
    convention: str  # For one with a PodGroup, that kind's API group.
    namespace: str
    name: str  # For a Workload: its name, its group's and any replica key, with slashes between them.

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Topology(NamedTuple):
    """The pods of one `podset` share a domain of `required`. Those keys, and the one of `slices`, are node labels."""

    podset: Hashable = None
    required: str | None = None
    preferred: str | None = None
    slices: tuple[str, int] | None = None


def whole_number(text: str) -> int | None:
    """Above 0."""
    return int(text) if re.fullmatch("0{0,9}[1-9][0-9]{0,8}", text) else None


def gang_of(pod: Object, given: Labels) -> tuple[GangKey, str | None]:
    """A pod's gang, by the first convention that it follows, and any size that the pod itself gives.

    `given` has its labels and its annotations, as projects move keys from the one to the other.
    """
    metadata, workload = pod["metadata"], pod["spec"].get("workloadRef") or {}
    names = {
        KUBERNETES.convention: dig(pod, "spec", "schedulingGroup", "podGroupName"),
        WORKLOAD.convention: "/".join(
            filter(None, map(workload.get, ("name", "podGroup", "podGroupReplicaKey")))
        ),
        COSCHEDULING.convention: given.get("scheduling.x-k8s.io/pod-group") or given.get(_EARLY),
        _EARLY: given.get(f"{_EARLY}/name"),
        VOLCANO.convention: given.get("scheduling.k8s.io/group-name")
        or given.get("scheduling.volcano.sh/group-name"),
        _KUEUE: given.get(f"{_KUEUE}/pod-group-name"),
        KAI.convention: given.get("pod-group-name"),
        _KOORDINATOR: given.get(f"{_KOORDINATOR}/name"),
    }
    size = next((given[key] for key in _SIZES if key in given), None)
    for convention, name in names.items():
        if name:
            return GangKey(convention, metadata["namespace"], name), size
    if size in (None, "1"):
        return GangKey(LONE, metadata["namespace"], metadata["name"]), "1"
    return GangKey(NAMELESS, metadata["namespace"], metadata["name"]), None


def _number(text: str) -> int:
    match = re.search(r"[0-9]{1,9}\Z", text)
    return int(match[0]) if match else 0


def rank_of(name: str, given: Labels) -> tuple[int, int]:
    """That of its Job among a JobSet's, and its own: from a label, or else from the end of its name."""
    return (
        _number(next((given[key] for key in _JOB_RANKS if key in given), "")),
        _number(next((given[key] for key in _POD_RANKS if key in given), name)),
    )


def _podset(given: Labels, required: str, requests: Hashable, selector: str) -> Hashable:
    """Kueue makes a PodSet of each template. Other gangs are one, unless their selectors name different domains."""
    names = f"{_PODSET}group-name", f"{_KUEUE}/podset", f"{_KUEUE}/role-hash", f"{_JOBSET}/replicatedjob-name"
    if named := next(((key, given[key]) for key in names if given.get(key)), None):
        return named
    if f"{_KUEUE}/pod-group-name" in given:
        return requests, selector
    return tuple(sorted({each for term in parse_selector(selector) for each in term if each.key == required}))


def topology_of(given: Labels, requests: Hashable, selector: str) -> Topology:
    required, preferred, by = (
        given.get(f"{_PODSET}{kind}-topology") or None for kind in ("required", "preferred", "slice-required")
    )
    size = whole_number(given.get(f"{_PODSET}slice-size", ""))
    if by and not size:
        raise ValueError(f"{_PODSET}slice-size must be a whole number above 0")
    podset = _podset(given, required, requests, selector) if required else None
    return Topology(podset, required, preferred, (by, size) if by and size else None)


def unmodelled_keys(given: Labels) -> list[str]:
    return [
        f"annotation {key}"
        for key in given
        if key in _UNMODELLED or (key.startswith(_PODSET) and key not in _READ_OF_PODSETS)
    ]
