"""What Slurm's commands print with --json. The keys differ from version to version."""

import re
from typing import Any

from gangsched.formats._inventory import Inventory, reading
from gangsched.formats.slurm import _scontrol


def cell(value: Any) -> str:
    """Newer versions wrap a number in an object, and give the state as a list. Zero stands for none."""
    if isinstance(value, dict) and "type" in value:
        return (
            "/".join(str(value[key]) for key in ("type", "name") if value.get(key)) + f"={value.get('count')}"
        )
    if isinstance(value, dict):
        return "" if value.get("infinite") or not value.get("set") else cell(value.get("number"))
    if isinstance(value, list):
        return ",".join(map(cell, value))
    whole = isinstance(value, float) and value.is_integer()
    return re.sub(r"[\x00-\x1f]", " ", str((int(value) if whole else value) or ""))


def at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(document: Any, key: str) -> list[Any] | None:
    """The list under that key, if the document is Slurm's."""
    found = document.get(key) if isinstance(document, dict) and "meta" in document else None
    return found if isinstance(found, list) else None


# As `scontrol show node` calls them.
_NODE_KEYS = {
    "nodename": "name",
    "cputot": "cpus",
    "realmemory": "real_memory",
    "memspeclimit": "specialized_memory",
    "gres": "gres",
    "gresused": "gres_used",
    "cfgtres": "tres",
    "alloctres": "tres_used",
    "cpualloc": "alloc_cpus",
    "allocmem": "alloc_memory",
    "partitions": "partitions",
    "activefeatures": "active_features",
    "availablefeatures": "features",
    "arch": "architecture",
}


def has_nodes(file: str, document: Any) -> bool:
    if listed(document, "sinfo") is not None:
        raise ValueError(
            f"{file}: this sinfo lists groups of nodes: save the output of `scontrol show node --json`"
        )
    return listed(document, "nodes") is not None


def read_nodes(file: str, document: Any, inventory: Inventory) -> None:
    for number, node in enumerate(listed(document, "nodes") or (), 1):
        fields = {key: cell(at(node, (name,))) for key, name in _NODE_KEYS.items()}
        fields["state"] = "+".join(
            cell(at(node, (key,))).replace(",", "+") for key in ("state", "state_flags")
        )
        if cpus := cell(at(node, ("effective_cpus",))):
            fields["cpuefctv"] = cpus
        with reading(f"{file}, node {number}"):
            _scontrol.read_node(fields, inventory)
