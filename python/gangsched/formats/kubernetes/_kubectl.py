"""What `kubectl get nodes,pods` prints as JSON or YAML."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gangsched.formats._inventory import Inventory, Work, reading
from gangsched.formats.kubernetes import _objects as kube
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert


class Item(NamedTuple):
    """An object whose fields are yet to be checked. Its name has the namespace, if there is one."""

    kind: str
    name: str
    fields: dict[str, Any]

    def place(self, file: str, number: int) -> str:
        return f"{file}, {self.kind} {self.name or number!r}"


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and not first.keys().isdisjoint(
        ("apiVersion", "kind", "items", "metadata")
    )


def items(document: Any, kind: str = "") -> Iterator[Item]:
    """The items of a NodeList or a PodList do not say their own kind."""
    if isinstance(document, list | tuple):
        for each in document:
            yield from items(each, kind)
        return
    found = convert(document, api.Envelope, "" if isinstance(document, dict) else "a Kubernetes object")
    kind = found.kind or kind
    if "items" in document:
        yield from items(found.items, kind.removesuffix("List"))
    else:
        guess = "Pod" if isinstance(found.spec, dict) and "containers" in found.spec else "Node"
        yield Item(
            kind or guess, "/".join(filter(None, [found.metadata.namespace, found.metadata.name])), document
        )


def is_one_page(document: Any) -> bool:
    return isinstance(document, dict) and bool(convert(document, api.Envelope).metadata.next_page)


def _read_node(found: api.Node, name: str, inventory: Inventory) -> None:
    node = kube.read_node(found)
    inventory.add(node, cordoned=kube.is_cordoned(found), failed=not kube.is_ready(found))
    if not node.resources:
        inventory.note("nodes that report no resources", name)


def _read_pod(pod: api.Pod, name: str, inventory: Inventory) -> None:
    if name and name in inventory.pods:
        inventory.note("pods that are listed again, and are charged once", name)
        return
    inventory.pods.add(name)
    if kube.has_ended(pod):
        inventory.note("pods left out, as they have ended", name)
    elif not pod.spec.node_name:
        inventory.note("pods left out, as they have no node yet", name)
    else:
        units = kube.pod_units(pod, pod_level=False)
        inventory.work.append(Work(name, pod.spec.node_name, units, kube.is_permanent(pod)))
        if pod.spec.resources != api.Resources() and units != kube.pod_units(pod):
            inventory.note(
                "pods charged for their containers only, as in `kubectl describe node`, though kube-scheduler "
                "holds their larger pod-level requests",
                name,
            )
        # The others concern only where this pod went, and not what may join it.
        for constraint in kube.unmodelled(pod):
            if constraint in ("pod anti-affinity", "host ports", "resource claims"):
                inventory.note(f"running pods with {constraint}, which placement does not model", name)


def read(file: str, document: Any, inventory: Inventory) -> None:
    with reading(file):
        found = list(items(document))
    if is_one_page(document):
        inventory.note("files that hold one page of a longer list", file)
    for number, item in enumerate(found, 1):
        with reading(item.place(file, number)):
            if item.kind == "Node":
                _read_node(convert(item.fields, api.Node), item.name, inventory)
            elif item.kind == "Pod":
                _read_pod(convert(item.fields, api.Pod), item.name, inventory)
            else:
                inventory.note(f"objects left out, as they are of the kind {item.kind}", item.name)
