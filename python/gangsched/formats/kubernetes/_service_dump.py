"""What `kubectl get services,endpointslices,daemonsets -A` prints as JSON or YAML."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gangsched import _checks
from gangsched._core import NODE_LIMIT
from gangsched.fanout._services import NAME_BYTES, Family, Listed, Pods, Watcher
from gangsched.formats._inventory import reading
from gangsched.formats.kubernetes import _objects as kube
from gangsched.formats.kubernetes._kubectl import _objects

_OWNER, _MANAGER = "kubernetes.io/service-name", "endpointslice.kubernetes.io/managed-by"
_HEADLESS, _PROXY = "service.kubernetes.io/headless", "service.kubernetes.io/service-proxy-name"
_KINDS = ("Service", "EndpointSlice", "Endpoints", "DaemonSet", "Node")
_NEARLY_ALL = 0.9

# Each endpoint's node, which may be "", and the summed length of its names.
Slice = list[tuple[str, int]]


def whole(key: str, value: Any, low: int = 0, high: int = NODE_LIMIT) -> int:
    """YAML's scalars arrive as text."""
    if isinstance(value, str) and value.strip().lstrip("+-").replace("_", "").isdecimal():
        value = int(value)
    return _checks.integer(
        key, int(value) if isinstance(value, float) and value.is_integer() else value, low, high
    )


def _endpoint(endpoint: kube.Object, address: object) -> tuple[str, int]:
    node = kube.text(
        endpoint.get("nodeName") or kube.part(endpoint, "topology").get("kubernetes.io/hostname")
    )
    target = kube.part(endpoint, "targetRef")
    if not node and target.get("kind") == "Node":
        node = kube.text(target.get("name"))
    return node, len(node) + sum(
        len(kube.text(each)) for each in (address, target.get("name"), target.get("namespace"))
    )


def _first(values: object) -> object:
    return values[0] if isinstance(values, list) and values else values or ""


class Dump:
    """Gathers objects from files in any order."""

    def __init__(self) -> None:
        self.noted: dict[str, dict[str, None]] = defaultdict(dict)
        self._seen: set[tuple[str, str]] = set()
        self._specs: dict[str, kube.Object] = {}
        self._labels: dict[str, set[str]] = defaultdict(set)
        self._slices: dict[str, dict[str, list[Slice]]] = defaultdict(lambda: defaultdict(list))
        self._whole: dict[str, Slice] = {}
        self._daemons: dict[str, int | None] = {}
        self._nodes: set[str] = set()

    def note(self, what: str, name: str) -> None:
        self.noted[what][name] = None

    def read(self, file: str, document: Any) -> None:
        with reading(file):
            objects = [(kind, kube.name_of(item), item) for kind, item in _objects(document)]
            if isinstance(document, dict) and kube.part(document, "metadata").get("continue"):
                self.note("Files that hold one page of a longer list", file)
        for number, (kind, name, item) in enumerate(objects, 1):
            with reading(f"{file}, {kind} {name or number!r}"):
                if kind not in _KINDS:
                    self.note(f"Objects left out, as they are of the kind {kind}", name)
                elif not kube.part(item, "metadata").get("name"):
                    raise ValueError("it has no metadata.name")
                elif (kind, name) in self._seen:
                    self.note("Objects that are listed again, and count once", name)
                else:
                    self._seen.add((kind, name))
                    self._add(kind, name, item)

    def _add(self, kind: str, name: str, item: kube.Object) -> None:
        labels = kube.part(item, "metadata", "labels")
        if kind == "Node":
            self._nodes.add(name)
        elif kind == "DaemonSet":
            status = kube.part(item, "status")
            key = next((k for k in ("currentNumberScheduled", "desiredNumberScheduled") if k in status), "")
            self._daemons[name] = whole(key, status[key]) if key else None
        elif kind == "EndpointSlice":
            self._add_slice(name, item, labels)
        else:
            self._labels[name].update(labels)
            if kind == "Service":
                self._specs[name] = kube.part(item, "spec")
                return
            groups = [
                kube.parts(s, k)
                for s in kube.parts(item, "subsets")
                for k in ("addresses", "notReadyAddresses")
            ]
            addresses = {kube.text(each.get("ip")): each for group in groups for each in group}
            self._whole[name] = [_endpoint(each, ip) for ip, each in addresses.items()]
            if kube.part(item, "metadata", "annotations").get("endpoints.kubernetes.io/over-capacity"):
                self.note(
                    "Endpoints that were cut at 1,000 addresses, so that only slices give their size", name
                )

    def _add_slice(self, name: str, item: kube.Object, labels: kube.Object) -> None:
        owners = kube.parts(kube.part(item, "metadata"), "ownerReferences")
        owner = labels.get(_OWNER) or next(
            (o.get("name") for o in owners if o.get("kind") == "Service"), None
        )
        if not owner:
            self.note("Slices left out, as they name no service", name)
            return
        service = "".join(name.rpartition("/")[:2]) + kube.text(owner)
        self._labels[service].update(labels)
        endpoints = [_endpoint(each, _first(each.get("addresses"))) for each in kube.parts(item, "endpoints")]
        self._slices[service][kube.text(item.get("addressType")) or "IPv4"].append(endpoints)
        if labels.get(_MANAGER) not in (None, "endpointslice-controller.k8s.io"):
            self.note(
                "Services whose slices another controller writes, taken to follow the same rules", service
            )

    def _families(self, name: str) -> list[list[Slice]]:
        """The service's first family comes first."""
        first = _first(self._specs.get(name, {}).get("ipFamilies"))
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
            headless=self._specs.get(name, {}).get("clusterIP") == "None" or _HEADLESS in self._labels[name],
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
            if self._specs.get(name, {}).get("type") == "ExternalName":
                self.note("ExternalName services left out, as they have no endpoints", name)
            else:
                yield self._service(name, index, nodes)

    def watchers(self, nodes: int) -> Iterator[Watcher]:
        for name, pods in sorted(self._daemons.items()):
            yield Watcher(name, Pods(count=pods), grows=pods is None or pods >= max(1, _NEARLY_ALL * nodes))
