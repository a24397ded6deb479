"""The kinds of object that are watched: how large they are, and what is written to them at each change.

Sizes are of whole watch events, measured on Kubernetes 1.34.3 with a stand-in for the kubelet, as bench/watching.py
does. A write's size is given as its difference from that of a running pod or a ready node. That difference is status,
so it hardly depends on the rest of the object.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

# In protobuf, its metadata alone, in JSON, and its metadata alone.
Forms: TypeAlias = tuple[int, int, int, int]
_SAME: Forms = (0, 0, 0, 0)


def form_of(encoding: str, *, metadata_only: bool) -> int:
    return 2 * (encoding == "json") + metadata_only


class Write(NamedTuple):
    difference: Forms = _SAME
    is_on_node: bool = True  # Whether a watcher of only its own node's objects gets it.


class Kind(NamedTuple):
    """`writes` and `growth` are by the kind of change. `per_node` and `fixed` are the assumed numbers of objects."""

    sizes: Forms
    per_node: float = 0
    fixed: float = 0
    writes: Mapping[str, tuple[Write, ...]] = {}
    growth: Mapping[str, int] = {}
    namespace: str | None = None  # If it is not that of the workload.


_POD = {
    "pod_start": (
        Write((-1650, -912, -2600, -1003), is_on_node=False),  # It is created,
        Write((-1593, -909, -2449, -1000)),  # bound,
        Write((-290, -36, -390, -36)),  # reported as being created,
        Write(),  # and as running.
    ),
    "pod_end": (
        Write((186, 42, 285, 42)),  # Its container has exited,
        Write((189, 42, 288, 42)),  # its phase follows,
        Write((87, -60, 170, -76)),  # its Job lifts its finalizer,
        Write((99, -48, 244, -2)),  # it is marked for deletion,
        Write((98, -49, 243, -3)),  # and it is deleted.
    ),
    "unready": (Write(),),  # For each pod on the node.
    "ready": (Write(),),
}
_NODE = {
    "join": (
        Write((-613, -691, -780, -856)),  # It registers,
        Write((-444, -548, -508, -637)),  # gets a range of addresses
        Write((-338, -442, -404, -533)),  # and an annotation,
        Write((-33, -79, -7, -79)),  # turns ready,
        Write((-104, -104, -104, -104)),  # and loses its taint.
    ),
    "leave": (Write(),),
    "status_report": (Write(),),
    "unready": (Write(),) * 3,  # Its conditions, and two taints.
    "ready": (Write(),) * 3,
}
_EVENT = {
    "join": (Write(),) * 6,
    "pod_start": (Write(is_on_node=False),) * 4,  # Scheduled, Pulled, Created and Started.
    "unready": (Write(),),
    "ready": (Write(),),
}
_LEASE = dict.fromkeys(("join", "heartbeat", "leave"), (Write(),))
_WITH_ITS_NODE = {"join": 1, "leave": -1}

KNOWN = {
    "pods": Kind((5120, 3437, 7139, 3897), 20, writes=_POD, growth={"pod_start": 1, "pod_end": -1}),
    "nodes": Kind((5962, 2503, 7671, 2876), 1, writes=_NODE, growth=_WITH_ITS_NODE, namespace=""),
    "leases": Kind(
        (513, 487, 843, 740), 1, writes=_LEASE, growth=_WITH_ITS_NODE, namespace="kube-node-lease"
    ),
    "events": Kind((638, 439, 1092, 635), 20, writes=_EVENT),
    # These two are assumed.
    "configmaps": Kind((2400, 500, 2700, 700), fixed=500),
    "secrets": Kind((3400, 500, 4700, 700), fixed=500),
}
LIST_BYTES = {"protobuf": 37, "json": 86}  # Of a page, beside its objects.
HEARTBEAT_SECONDS, STATUS_SECONDS = 10, 300  # The kubelet's defaults.
