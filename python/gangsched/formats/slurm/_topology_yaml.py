"""Slurm's topology.yaml, rewritten as topology.conf: https://slurm.schedmd.com/topology.yaml.html"""

import json
from typing import Any

from gangsched.formats._inventory import Inventory
from gangsched.formats.slurm import _topology_conf

# For each kind: the key of its list, and the name in topology.conf of each key of an item.
_KINDS = {
    "tree": ("switches", {"switch": "SwitchName", "children": "Switches", "nodes": "Nodes"}),
    "block": ("blocks", {"block": "BlockName", "nodes": "Nodes"}),
}


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and isinstance(first.get("topology"), str)


def _is_set(file: str, topology: dict[str, Any], key: str) -> bool:
    if (text := str(topology.get(key) or "false").lower()) not in ("true", "yes", "false", "no"):
        raise ValueError(f"{file}: {key} must be true or false, not {topology[key]!r:.60}")
    return text in ("true", "yes")


def _line(file: str, item: Any, keys: dict[str, str]) -> str:
    if not isinstance(item, dict) or not item.keys() <= keys.keys():
        raise ValueError(f"{file}: {item!r:.80} must have only the keys {', '.join(keys)}")
    values = {key: ",".join(map(str, v)) if isinstance(v, list) else str(v) for key, v in item.items() if v}
    return " ".join(
        f"{keys[key]}={json.dumps(values[key], ensure_ascii=False)}" for key in keys if key in values
    )


def read(file: str, document: list[Any], inventory: Inventory) -> None:
    """It takes the cluster's default topology, which is the first unless one says so."""
    if not all(isinstance(each, dict) for each in document):
        raise ValueError(f"{file}: each topology must be a mapping")
    chosen = next((each for each in document if _is_set(file, each, "cluster_default")), document[0])
    for other in document:
        if other is not chosen:
            inventory.note("further topologies, which are left out", str(other.get("topology")))
    kind = next((kind for kind in _KINDS if kind in chosen), None)
    if kind is None:
        if not _is_set(file, chosen, "flat"):
            raise ValueError(
                f"{file}: the topology {chosen.get('topology')!r:.60} is no tree, block or flat one"
            )
        return
    key, keys = _KINDS[kind]
    if not isinstance(chosen[kind], dict) or not isinstance(listed := chosen[kind].get(key), list):
        raise ValueError(f"{file}: a {kind} topology needs a list of {key}")
    if chosen[kind].get("block_sizes"):
        inventory.note("BlockSizes is not modelled")
    _topology_conf.read(f"{file}, in its {key}", [_line(file, item, keys) for item in listed], inventory)
