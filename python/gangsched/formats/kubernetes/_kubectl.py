"""What `kubectl get nodes,pods` prints as JSON or YAML."""

from collections.abc import Iterator
from typing import Any

from gangsched.formats._inventory import Inventory, Work, reading
from gangsched.formats.kubernetes import _objects as kube


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and not first.keys().isdisjoint(
        ("apiVersion", "kind", "items", "metadata")
    )


def _objects(document: Any, kind: str = "") -> Iterator[tuple[str, kube.Object]]:
    """The items of a NodeList or a PodList do not say their own kind."""
    if isinstance(document, list):
        for item in document:
            yield from _objects(item, kind)
        return
    if not isinstance(document, dict):
        raise ValueError(f"expected a Kubernetes object, not {document!r:.60}")
    kind = kube.text(document.get("kind")) or kind
    if "items" in document:
        yield from _objects(kube.parts(document, "items"), kind.removesuffix("List"))
    else:
        yield kind or ("Pod" if "containers" in kube.part(document, "spec") else "Node"), document


def _read_pod(pod: kube.Object, name: str, inventory: Inventory) -> None:
    if name and name in inventory.pods:
        inventory.note("pods that are listed again, and are charged once", name)
        return
    inventory.pods.add(name)
    if kube.has_ended(pod):
        inventory.note("pods left out, as they have ended", name)
    elif not kube.node_of(pod):
        inventory.note("pods left out, as they have no node yet", name)
    else:
        units = kube.pod_units(pod, pod_level=False)
        inventory.work.append(Work(name, kube.node_of(pod), units, kube.is_permanent(pod)))
        if kube.part(pod, "spec", "resources") and units != kube.pod_units(pod):
            inventory.note(
                "pods charged for their containers only, as in `kubectl describe node`, though kube-scheduler "
                "holds their larger pod-level requests",
                name,
            )
        # The others concern only where this pod went, and not what may join it.
        for constraint in kube.unmodelled(pod):
            if constraint in ("pod anti-affinity", "host ports", "resource claims"):
                inventory.note(f"running pods with {constraint}, which placement does not model", name)


def read(file: str, document: Any, inventory: Inventory) -> set[str]:
    """Returns the kinds that it met."""
    with reading(file):
        objects = [(kind, kube.name_of(item), item) for kind, item in _objects(document)]
        if isinstance(document, dict) and kube.part(document, "metadata").get("continue"):
            inventory.note("files that hold one page of a longer list", file)
    for number, (kind, name, item) in enumerate(objects, 1):
        with reading(f"{file}, {kind} {name or number!r}"):
            if kind == "Node":
                node = kube.read_node(item)
                inventory.add(node, cordoned=kube.is_cordoned(item), failed=not kube.is_ready(item))
                if not node.resources:
                    inventory.note("nodes that report no resources", name)
            elif kind == "Pod":
                _read_pod(item, name, inventory)
            else:
                inventory.note(f"objects left out, as they are of the kind {kind}", name)
    return {kind for kind, _, _ in objects}
