"""What sinfo's tables mean, where that differs from any other table of nodes."""

import re
from collections.abc import Iterable

from gangsched._model.node import Node
from gangsched.formats._inventory import Inventory
from gangsched.formats.slurm._states import health, states_of

_DATE = re.compile(r"\A\s*+[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]+ [0-9:]{8} [0-9]{4}[ \t]*$", re.MULTILINE)
_FULL = {"ALLOCATED", "COMPLETING", "DRAINING", "FAILING"}


def is_meant(headers: Iterable[str]) -> bool:
    headers = set(headers)
    return not headers.isdisjoint(("NODELIST", "HOSTNAMES")) and all(map(str.isupper, headers))


def without_date(text: str) -> str:
    """`sinfo -l` prints one first."""
    return _DATE.sub("", text, count=1)


def add(node: Node, state: str, partition: str, inventory: Inventory) -> None:
    """A node is listed once for each of its partitions."""
    name, labels = (
        node.name,
        {f"partition/{each.rstrip('*')}": "true" for each in partition.split(",") if each},
    )
    if name in inventory.nodes and not labels.keys() <= inventory.nodes[name].labels.keys():
        inventory.relabel(name, labels)
        return
    states = states_of(state)
    inventory.add(node, **health(name, states, inventory))
    inventory.relabel(name, labels)
    if "MIXED" in states:
        inventory.note(
            "partly used nodes that count as full, as only `scontrol show node` says what is free", name
        )
    if "MIXED" in states or states & _FULL:
        inventory.taken.append(name)
