"""A short description of a cluster as pools of identical nodes."""

from typing import Any

from gangsched import _checks
from gangsched._cluster.catalog import checked_levels
from gangsched._core import NODE_LIMIT
from gangsched._model.node import Node
from gangsched._model.quantities import Quantity
from gangsched.formats._inventory import KNOWN_LEVELS, Inventory, reading
from gangsched.formats.clusters._resources import check_memory, resource_of, split_unit
from gangsched.formats.kubernetes._objects import part, taint_text, text
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.tables._table import key as key_of

_TOP_KEYS = ("pools", "topology", "name", "description")
_RESOURCES = ("cpu", "memory", "gpu")
_POOL_KEYS = (
    "name",
    "count",
    "names",
    "resources",
    *_RESOURCES,
    "labels",
    "taints",
    "topology",
    "cordoned",
    "description",
)
_TOP_SYNONYMS = dict.fromkeys(
    ("pool", "nodes", "node", "nodepools", "nodepool", "nodegroups", "groups"), "pools"
)
_POOL_SYNONYMS = {
    **dict.fromkeys(("nodes", "size", "nodecount", "numnodes", "replicas"), "count"),
    **dict.fromkeys(("capacity", "allocatable"), "resources"),
    **dict.fromkeys(("hosts", "hostnames", "nodelist", "nodenames"), "names"),
    "prefix": "name",
}
_WIDTH_KEYS = {
    form.format(level): level
    for level in KNOWN_LEVELS
    for form in ("nodes_per_{}", "{}_size", "nodesper{}", "{}size")
}
_LABEL_KEYS = {
    "model": "model",
    "gpu_model": "model",
    "gpu_type": "model",
    "instance_type": "instance_type",
} | {key: key for key in KNOWN_LEVELS}


def _fields(given: Any, keys: tuple[str, ...], synonyms: dict[str, str]) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"expected keys such as {', '.join(keys[:3])}, not {given!r:.60}")
    fields = {}
    for spelling, value in given.items():
        key = "".join(filter(str.isalnum, spelling.lower()))
        key = synonyms.get(key, key)
        if key == "count" and (isinstance(value, list) or (isinstance(value, str) and "[" in value)):
            key = "names"  # As in nodes: [a, b].
        if key in fields:
            raise ValueError(f"{spelling!r} gives {key} a second time")
        if key in keys:
            if value is not None:
                fields[key] = value
        elif not spelling.startswith(("x-", "$")):
            raise ValueError(f"unknown key {spelling!r:.60}: the keys are {', '.join(keys)}")
    return fields


def _resource(spelling: str, amount: Any) -> tuple[str, Any] | None:
    """From keys such as gpus_per_node or memory_gib, and amounts such as 512 GB."""
    key = key_of(spelling)
    if "/" in spelling or "total" in key or (found := resource_of(key)) is None:
        return None
    if isinstance(amount, dict | list):
        raise ValueError(f"{spelling} must be an amount such as 8 or 512Gi, not {amount!r:.60}")
    number, unit = split_unit(text(amount).strip()) or (text(amount), found[1])
    return found[0], number + unit if unit else amount


def _gather_widths(given: dict[str, Any]) -> dict[str, Any]:
    """Keys such as nodes_per_rack and rack_size become the topology."""
    rest = {key: value for key, value in given.items() if key_of(key) not in _WIDTH_KEYS}
    widths = {_WIDTH_KEYS[key_of(key)]: value for key, value in given.items() if key not in rest}
    if len(widths) + len(rest) < len(given) or (widths and "topology" in rest):
        raise ValueError("the topology is given twice")
    return rest | {"topology": widths} if widths else rest


def _pool(given: Any) -> dict[str, Any]:
    """Its fields, with the resources and labels that are keys of the pool itself moved to where they belong."""
    own = {}
    if isinstance(given, dict):
        own = {k: v for k, v in given.items() if key_of(k) in _LABEL_KEYS or _resource(k, "")}
        given = _gather_widths({key: value for key, value in given.items() if key not in own})
    pool = _fields(given, _POOL_KEYS, _POOL_SYNONYMS)
    labels = {key: text(value) for key, value in part(pool, "labels").items()}
    amounts = list(part(pool, "resources").items())
    for spelling, value in own.items():
        if value is None:
            continue
        if (label := _LABEL_KEYS.get(key_of(spelling))) is None:
            amounts.append((spelling, value))
        elif labels.setdefault(label, text(value)) != text(value):
            raise ValueError(f"{label} is given twice")
    resources: dict[str, Quantity] = {}
    for resource, amount in (_resource(*pair) or pair for pair in amounts):
        if resources.setdefault(resource, amount) != amount:
            raise ValueError(f"{resource} is given twice")
    return pool | {"resources": resources, "labels": labels}


def _top(document: Any) -> dict[str, Any]:
    """A list of pools, or one pool, will do for the whole document."""
    if isinstance(document, dict) and list(document) == ["cluster"]:
        document = document["cluster"]
    if isinstance(document, dict) and {"meta", "nodes"} <= document.keys():
        raise ValueError("Slurm's JSON and YAML are not read: give the plain output of `scontrol show node`")
    if isinstance(document, dict):
        fields = {key_of(key).replace("_", ""): value for key, value in document.items()}
        nested = any(isinstance(fields.get(key), dict | list) for key in ("pools", *_TOP_SYNONYMS))
        hosts = fields.get("nodes")
        if isinstance(hosts, list) and hosts and all(isinstance(host, str) for host in hosts):
            nested = False
        if not nested and any(
            key in (*_POOL_SYNONYMS, "count", "names") or resource_of(key) for key in fields
        ):
            document = [document]
        else:
            document = _gather_widths(document)
    return _fields({"pools": document} if isinstance(document, list) else document, _TOP_KEYS, _TOP_SYNONYMS)


def _count(name: str, value: Any, low: int) -> int:
    digits = text(value).strip().replace("_", "").removesuffix(".0")
    return _checks.integer(
        name, int(digits) if digits.removeprefix("-").isdecimal() else value, low, NODE_LIMIT
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _hosts(value: Any, room: int) -> list[str]:
    return expand(",".join(map(text, _listed(value))), room)


def _names(pool: dict[str, Any], name: str, room: int) -> list[str]:
    count = _count("count", pool["count"], 0) if "count" in pool else None
    if "names" in pool:
        names = _hosts(pool["names"], room)
        if count not in (None, len(names)):
            raise ValueError(f"count is {count}, but names has {len(names)}")
        return names
    if count is None:
        if "name" not in pool:
            raise ValueError("a pool needs a count, or names")
        if "topology" in pool:
            raise ValueError("a pool with a topology needs a count, or names")
        return _hosts(name, room)
    if count > room:
        raise ValueError(f"the nodes are over the limit of {NODE_LIMIT:,}")
    return [f"{name}-{i}" for i in range(count)]


def _widths(topology: Any) -> dict[str, int]:
    if not isinstance(topology, dict):
        raise ValueError(f"topology must map each level to the nodes in one domain, not {topology!r:.60}")
    widths = {
        level: _count(f"the nodes in each {level}", topology[level], 1) for level in checked_levels(topology)
    }
    # A table's keys have no order, and a wider domain is the coarser one.
    return dict(sorted(widths.items(), key=lambda item: -item[1]))


def _read_pool(
    pool: dict[str, Any], name: str, names: list[str], widths: dict[str, int], inventory: Inventory
) -> None:
    resources, labels = pool["resources"], pool["labels"]
    check_memory(resources.get("memory"), inventory)
    for each in _listed(pool.get("taints")):
        if isinstance(each, dict) and "key" not in each:
            raise ValueError(
                f"a taint must be text such as team=a:NoSchedule, or have a key, not {each!r:.60}"
            )
    taints = [
        taint_text(each) if isinstance(each, dict) else text(each) for each in _listed(pool.get("taints"))
    ]
    listed = _hosts(pool.get("cordoned"), NODE_LIMIT)
    cordoned = set(names if listed == ["true"] else [] if listed == ["false"] else listed)
    if strangers := cordoned.difference(names):
        raise ValueError(f"cordoned names {min(strangers)!r}, which is not in the pool")
    # A label that the pool gives itself puts all of it in that one domain.
    widths = {level: width for level, width in widths.items() if level not in labels}
    domains = dict.fromkeys(widths, -1)
    for position, node in enumerate(names):
        for level, width in widths.items():
            position %= width
            domains[level] += position == 0
            labels[level] = f"{name}-{level}{domains[level]}"
        inventory.add(Node(node, resources, labels=labels, taints=taints), cordoned=node in cordoned)


def read(file: str, document: Any, inventory: Inventory) -> None:
    with reading(file):
        top = _top(document)
        pools, topology = top.get("pools"), top.get("topology")
        if isinstance(pools, dict):
            named = all(isinstance(pool, dict) for pool in pools.values())
            pools = [{"name": name, **pool} for name, pool in pools.items()] if named else [pools]
        if not isinstance(pools, list):
            raise ValueError(f"pools must list the pools of nodes, not {pools!r:.60}")
        shared = _widths(topology) if isinstance(topology, dict) else {}
        if topology is not None:
            inventory.name_levels(shared or checked_levels(_listed(topology or None)))
    # Too many nodes are refused before one is made.
    room, counted = NODE_LIMIT - len(inventory.nodes), []
    for number, given in enumerate(pools, 1):
        with reading(f"{file}, pool {number}"):
            pool = _pool(given)
            name = text(pool.get("name")) or f"pool{number}"
            names = _names(pool, name, room)
        counted.append((pool, name, names))
        room -= len(names)
    for number, (pool, name, names) in enumerate(counted, 1):
        with reading(f"{file}, pool {number}"):
            widths = _widths(pool["topology"]) if "topology" in pool else shared
            if widths and topology is None:
                known = inventory.levels or []
                inventory.levels = list(widths) if widths.keys() >= set(known) else known
                inventory.name_levels(widths)
            _read_pool(pool, name, names, widths, inventory)
