"""The nodes and partitions that a log shows, where nothing else describes them."""

from collections import defaultdict
from collections.abc import Sequence

from gangsched._core import NODE_LIMIT
from gangsched._model.node import Node
from gangsched.formats._inventory import Inventory
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.slurm._requests import Request


def _peak(changes: list[tuple[float, int]]) -> int:
    """At one instant, ends come first."""
    most = held = 0
    for _, change in sorted(changes):
        held += change
        most = max(most, held)
    return most


def inventory_of(
    requests: Sequence[Request], hosts: Sequence[str], starts: Sequence[float], ends: Sequence[float]
) -> Inventory:
    """A node is in each partition that used it, and has the most CPUs and GPUs that jobs held on it at once."""
    partitions: dict[str, dict[str, str]] = defaultdict(dict)
    changes: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    lists = {text: expand(text) for text in set(hosts)}
    for request, text, start, end in zip(requests, hosts, starts, ends, strict=True):
        amounts = {"cpu": -(-request.cpus // request.nodes), "gpu": -(-request.gpus // request.nodes)}
        for name in lists[text]:
            partitions[name] |= {f"partition/{each}": "true" for each in request.partition.split(",") if each}
            for resource, amount in amounts.items():
                if amount and start < end:
                    changes[name, resource] += (start, amount), (end, -amount)
        if len(partitions) > NODE_LIMIT:
            raise ValueError(f"the node lists are over the limit of {NODE_LIMIT:,} nodes")
    inventory = Inventory()
    for name, labels in sorted(partitions.items()):
        resources = {key: _peak(changes[name, key]) for key in ("cpu", "gpu") if (name, key) in changes}
        inventory.add(Node(name, resources, labels=labels))
    return inventory
