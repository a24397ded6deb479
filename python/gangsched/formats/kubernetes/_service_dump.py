"""What `kubectl get services,endpointslices,daemonsets -A` prints as JSON or YAML."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gangsched.fanout._services import NAME_BYTES, Family, Listed, Pods, Watcher
from gangsched.formats._inventory import reading
from gangsched.formats.kubernetes import _kubectl
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import Count, as_integer, convert

_OWNER, _MANAGER = "kubernetes.io/service-name", "endpointslice.kubernetes.io/managed-by"
_HEADLESS, _PROXY = "service.kubernetes.io/headless", "service.kubernetes.io/service-proxy-name"
_KINDS: dict[str, type[api.Object]] = {
    "Service": api.Service,
    "EndpointSlice": api.EndpointSlice,
    "Endpoints": api.Endpoints,
    "DaemonSet": api.DaemonSet,
    "Node": api.Object,
}
_NEARLY_ALL = 0.9

# Each endpoint's node, which may be "", and the summed length of its names.
Slice = list[tuple[str, int]]


def _first(values: tuple[str, ...] | str) -> str:
    return values if isinstance(values, str) else next(iter(values), "")


def _endpoint(endpoint: api.Endpoint, address: str) -> tuple[str, int]:
    node, target = (
        endpoint.node_name or endpoint.topology.get("kubernetes.io/hostname", ""),
        endpoint.target_ref,
    )
    if not node and target.kind == "Node":
        node = target.name
    return node, len(node + address + target.name + target.namespace)


def _scheduled(status: api.DaemonSetStatus) -> int | None:
    pods = status.current_number_scheduled or status.desired_number_scheduled
    return convert(as_integer(pods), Count, "the number of its scheduled pods") if pods else None


class Dump:
    """Gathers objects from files in any order."""

    def __init__(self) -> None:
        self.noted: dict[str, dict[str, None]] = defaultdict(dict)
        self._seen: set[tuple[str, str]] = set()
        self._specs: dict[str, api.ServiceSpec] = defaultdict(api.ServiceSpec)
        self._labels: dict[str, set[str]] = defaultdict(set)
        self._slices: dict[str, dict[str, list[Slice]]] = defaultdict(lambda: defaultdict(list))
        self._whole: dict[str, Slice] = {}
        self._daemons: dict[str, int | None] = {}
        self._nodes: set[str] = set()

    def note(self, what: str, name: str) -> None:
        self.noted[what][name] = None

    def read(self, file: str, document: Any) -> None:
        with reading(file):
            items = list(_kubectl.items(document))
        if _kubectl.is_one_page(document):
            self.note("Files that hold one page of a longer list", file)
        for number, item in enumerate(items, 1):
            if item.kind not in _KINDS:
                self.note(f"Objects left out, as they are of the kind {item.kind}", item.name)
                continue
            with reading(item.place(file, number)):
                found = convert(item.fields, _KINDS[item.kind])
                if not found.metadata.name:
                    raise ValueError("it has no metadata.name")
                if (item.kind, item.name) in self._seen:
                    self.note("Objects that are listed again, and count once", item.name)
                else:
                    self._seen.add((item.kind, item.name))
                    self._add(item.name, found)

    def _add(self, name: str, found: api.Object) -> None:
        match found:
            case api.Service():
                self._labels[name].update(found.metadata.labels)
                self._specs[name] = found.spec
            case api.EndpointSlice():
                self._add_slice(name, found)
            case api.Endpoints():
                self._add_endpoints(name, found)
            case api.DaemonSet():
                self._daemons[name] = _scheduled(found.status)
            case _:
                self._nodes.add(name)

    def _add_endpoints(self, name: str, found: api.Endpoints) -> None:
        self._labels[name].update(found.metadata.labels)
        by_ip = {
            each.ip: each for part in found.subsets for each in (*part.addresses, *part.not_ready_addresses)
        }
        self._whole[name] = [_endpoint(each, ip) for ip, each in by_ip.items()]
        if found.metadata.annotations.get("endpoints.kubernetes.io/over-capacity"):
            self.note("Endpoints that were cut at 1,000 addresses, so that only slices give their size", name)

    def _add_slice(self, name: str, found: api.EndpointSlice) -> None:
        labels = found.metadata.labels
        owners = (each.name for each in found.metadata.owner_references if each.kind == "Service")
        if not (owner := labels.get(_OWNER) or next(owners, "")):
            self.note("Slices left out, as they name no service", name)
            return
        service = "".join(name.rpartition("/")[:2]) + owner
        self._labels[service].update(labels)
        endpoints = [_endpoint(each, _first(each.addresses)) for each in found.endpoints]
        self._slices[service][found.address_type or "IPv4"].append(endpoints)
        if labels.get(_MANAGER) not in (None, "endpointslice-controller.k8s.io"):
            self.note(
                "Services whose slices another controller writes, taken to follow the same rules", service
            )

    def _families(self, name: str) -> list[list[Slice]]:
        """The service's first family comes first."""
        first = _first(self._specs[name].ip_families)
        families = sorted(self._slices.get(name, {}).items(), key=lambda item: (item[0] != first, item[0]))
        return [[each for each in slices if each] for _, slices in families if any(slices)]

    def _service(self, name: str, index: dict[str, int], nodes: int) -> Listed:
        families, unpacked = [], name not in self._slices
        for slices in ([[self._whole.get(name, [])]] if unpacked else self._families(name)) or [[]]:
            endpoints = [each for part in slices for each in part]
            node = np.array([index.get(host, -1) for host, _ in endpoints], np.int64)
            length = min(round(sum(n for _, n in endpoints) / len(node)), 10_000) if endpoints else NAME_BYTES
            fills = np.array(list(map(len, slices)), np.int64)
            families.append(Family.packed(node, length) if unpacked else Family(node, fills, length))
        node = families[0].node
        if (node < 0).any():
            self.note(
                "Services with endpoints that name no node, which take room but follow no node's change", name
            )
        if unpacked and name not in self._whole:
            self.note("Services with no slice in the files, taken to be empty", name)
        hosts = len(np.unique(node[node >= 0]))
        grows = hosts >= max(2, _NEARLY_ALL * nodes)
        return Listed(
            name,
            Pods(per_node=round(int((node >= 0).sum()) / hosts)) if grows else None,
            dumped=tuple(families),
            headless=self._specs[name].cluster_ip == "None" or _HEADLESS in self._labels[name],
            other_proxy=_PROXY in self._labels[name],
        )

    def _names(self) -> list[str]:
        parts = [
            each for families in self._slices.values() for slices in families.values() for each in slices
        ]
        return sorted(
            self._nodes.union(n for part in (*parts, *self._whole.values()) for n, _ in part) - {""}
        )

    def nodes(self) -> int:
        """A dump without Node objects shows only the nodes that have an endpoint or a DaemonSet's pod."""
        return max([len(self._names()), *(pods or 0 for pods in self._daemons.values())])

    def services(self, nodes: int) -> Iterator[Listed]:
        index = {name: i for i, name in enumerate(self._names())}
        for name in sorted(self._labels):
            if self._specs[name].type == "ExternalName":
                self.note("ExternalName services left out, as they have no endpoints", name)
            else:
                yield self._service(name, index, nodes)

    def watchers(self, nodes: int) -> Iterator[Watcher]:
        for name, pods in sorted(self._daemons.items()):
            yield Watcher(name, Pods(count=pods), grows=pods is None or pods >= max(1, _NEARLY_ALL * nodes))
