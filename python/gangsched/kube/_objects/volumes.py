"""Volume claims, and the nodes that can mount their volumes."""

from collections.abc import Mapping
from typing import NamedTuple

from gangsched.formats.kubernetes import _objects as objects
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert
from gangsched.kube._objects.fields import Name, Object, dig
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.rules import REQUIRED
from gangsched.kube._objects.selectors import among, both

_ZONES = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class Claim(NamedTuple):
    volume: str | None  # None until it is bound.
    for_one_pod: bool
    terminating: bool


def read_claim(item: Object) -> Claim:
    metadata, spec = item["metadata"], item["spec"]
    completed = dig(metadata, "annotations", "pv.kubernetes.io/bind-completed")
    bound = completed or dig(item, "status", "phase") == "Bound"
    for_one_pod = "ReadWriteOncePod" in (spec.get("accessModes") or ())
    return Claim(spec.get("volumeName") if bound else None, for_one_pod, "deletionTimestamp" in metadata)


def read_volume(item: Object) -> str:
    """A selector, from its node affinity and from the older labels that list its zones."""
    affinity = {"nodeAffinity": {REQUIRED: dig(item, "spec", "nodeAffinity", "required")}}
    labels, zones = item["metadata"].get("labels") or {}, []
    for key in _ZONES:
        if value := labels.get(key) or labels.get(key.replace("topology", "failure-domain.beta")):
            zones.append(f"{among(key, value.split('__'))} || {','.join(f'!{each}' for each in _ZONES)}")
    try:
        typed = convert({"spec": {"affinity": affinity}}, api.Pod)
        return both(objects.pod_selector(typed, name_label=NAME_LABEL), *zones)
    except ValueError:
        return objects.NO_NODE


def selector_for(pod: Pod, claims: Mapping[Name, Claim], volumes: Mapping[str, str], *, alone: bool) -> str:
    """The nodes that can mount all of a pod's volumes. Raises ValueError with what it waits for.

    Unless it is `alone`, kube-scheduler sees to the claims that are unbound.
    """
    selectors = []
    for name in pod.claims:
        if (claim := claims.get((pod.namespace, name))) is None or claim.terminating:
            raise ValueError(f"its volume claim {name} {'is being deleted' if claim else 'does not exist'}")
        if claim.volume is not None and claim.volume not in volumes:
            raise ValueError(f"the volume {claim.volume} of its claim {name} does not exist")
        if alone and claim.volume is None:
            raise ValueError(
                f"its volume claim {name} is not bound, and only --mode gate gets one bound for a pod"
            )
        if alone and claim.for_one_pod:
            raise ValueError(f"its volume claim {name} is ReadWriteOncePod, which needs --mode gate")
        selectors.append(volumes.get(claim.volume or "", ""))
    return both(*dict.fromkeys(selectors))
