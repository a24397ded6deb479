"""The fields of Kubernetes' objects that are read. Any may be missing or null, and all others are ignored.

Flags and numbers are `Text`, since that is how they arrive from YAML. `Any` is a field that only has to be there.
"""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Any, TypeAlias, TypeVar

from msgspec import field

from gangsched.formats.text._schemas import OrNull, Schema, Text

_T = TypeVar("_T")
Many: TypeAlias = OrNull[tuple[_T, ...]]
Texts: TypeAlias = OrNull[dict[str, Text]]
Unread: TypeAlias = OrNull[dict[str, Any]]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class _Part(Schema, frozen=True, rename="camel"):
    pass


class Reference(_Part, frozen=True):
    kind: Text = ""
    namespace: Text = ""
    name: Text = ""


class ListMetadata(Reference, frozen=True):
    next_page: Text = field(default="", name="continue")


class Envelope(_Part, frozen=True):
    """Any object or list of objects, before its kind is known."""

    kind: Text = ""
    metadata: OrNull[ListMetadata] = ListMetadata()
    items: Many[Any] = ()
    spec: Any = None


class Metadata(_Part, frozen=True):
    name: Text = ""
    labels: Texts = {}
    annotations: Unread = {}
    owner_references: Many[Reference] = ()


class Object(_Part, frozen=True):
    metadata: OrNull[Metadata] = Metadata()


class Condition(_Part, frozen=True):
    type: Text = ""
    status: Text = ""
    reason: Text = ""


class Taint(_Part, frozen=True):
    key: Text = ""
    value: Text = ""
    effect: Text = ""

    def __str__(self) -> str:
        return (
            self.key + (f"={self.value}" if self.value else "") + (f":{self.effect}" if self.effect else "")
        )


class NodeSpec(_Part, frozen=True):
    unschedulable: Text = ""
    taints: Many[Taint] = ()


class NodeStatus(_Part, frozen=True):
    allocatable: Texts = {}
    capacity: Texts = {}
    conditions: Many[Condition] = ()


class Node(Object, frozen=True):
    spec: OrNull[NodeSpec] = NodeSpec()
    status: OrNull[NodeStatus] = NodeStatus()


class Resources(_Part, frozen=True):
    requests: Texts = {}
    limits: Texts = {}


class Port(_Part, frozen=True):
    host_port: Text = ""


class Container(_Part, frozen=True):
    name: Text = ""
    resources: OrNull[Resources] = Resources()
    restart_policy: Text = ""
    ports: Many[Port] = ()


class Requirement(_Part, frozen=True):
    key: Text = ""
    operator: Text = ""
    values: Many[Text] = ()


class Term(_Part, frozen=True):
    match_expressions: Many[Requirement] = ()
    match_fields: Many[Requirement] = ()


class NodeSelector(_Part, frozen=True):
    node_selector_terms: Many[Term] = ()


class NodeAffinity(_Part, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: Any = field(default=None, name=_PREFERRED)


class PodAffinity(_Part, frozen=True):
    required: Any = field(default=None, name=_REQUIRED)
    preferred: Any = field(default=None, name=_PREFERRED)


class Affinity(_Part, frozen=True):
    node_affinity: OrNull[NodeAffinity] = NodeAffinity()
    pod_affinity: OrNull[PodAffinity] = PodAffinity()
    pod_anti_affinity: OrNull[PodAffinity] = PodAffinity()


class Toleration(Taint, frozen=True):
    operator: Text = ""


class Spread(_Part, frozen=True):
    when_unsatisfiable: Text = ""


class PodSpec(_Part, frozen=True):
    node_name: Text = ""
    containers: Many[Container] = ()
    init_containers: Many[Container] = ()
    resources: OrNull[Resources] = Resources()
    overhead: Texts = {}
    node_selector: Texts = {}
    affinity: OrNull[Affinity] = Affinity()
    tolerations: Many[Toleration] = ()
    topology_spread_constraints: Many[Spread] = ()
    host_network: Text = ""
    volumes: Many[dict[str, Any]] = ()
    resource_claims: Any = None


class ContainerStatus(_Part, frozen=True):
    name: Text = ""
    resources: OrNull[Resources] = Resources()
    allocated_resources: Texts = {}


class PodStatus(_Part, frozen=True):
    phase: Text = ""
    conditions: Many[Condition] = ()
    container_statuses: Many[ContainerStatus] = ()
    init_container_statuses: Many[ContainerStatus] = ()


class Pod(Object, frozen=True):
    spec: OrNull[PodSpec] = PodSpec()
    status: OrNull[PodStatus] = PodStatus()


class ServiceSpec(_Part, frozen=True):
    type: Text = ""
    cluster_ip: Text = field(default="", name="clusterIP")
    ip_families: Many[Text] | str = ()


class Service(Object, frozen=True):
    spec: OrNull[ServiceSpec] = ServiceSpec()


class Endpoint(_Part, frozen=True):
    """A slice's has `addresses`, and that of an Endpoints object has an `ip`."""

    addresses: Many[Text] | str = ()
    ip: Text = ""
    node_name: Text = ""
    topology: Texts = {}
    target_ref: OrNull[Reference] = Reference()


class EndpointSlice(Object, frozen=True):
    address_type: Text = ""
    endpoints: Many[Endpoint] = ()


class Subset(_Part, frozen=True):
    addresses: Many[Endpoint] = ()
    not_ready_addresses: Many[Endpoint] = ()


class Endpoints(Object, frozen=True):
    subsets: Many[Subset] = ()


class DaemonSetStatus(_Part, frozen=True):
    current_number_scheduled: Text | None = None
    desired_number_scheduled: Text | None = None


class DaemonSet(Object, frozen=True):
    status: OrNull[DaemonSetStatus] = DaemonSetStatus()
