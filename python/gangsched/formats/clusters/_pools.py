"""A short description of a cluster as pools of identical nodes."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gangsched._cluster.catalog import checked_levels
from gangsched._core import NODE_LIMIT
from gangsched._model.node import Node
from gangsched.formats._inventory import KNOWN_LEVELS, Inventory, reading
from gangsched.formats.clusters._resources import check_memory, resource_of, split_unit
from gangsched.formats.kubernetes._schemas import Taint
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.tables._table import key as key_of
from gangsched.formats.text._schemas import (
    Count,
    PositiveCount,
    Text,
    as_integer,
    as_list,
    as_mapping,
    convert,
    respell,
)

_Amount: Any = int | float | str


class _File(Struct):
    """`topology` is the nodes in one domain of each level, or only the levels."""

    pools: list[Any]
    topology: dict[str, Any] | list[str] | str | None = None
    name: Any = None
    description: Any = None


class _Pool(Struct):
    name: Text = ""
    count: Count | None = None
    names: list[Text] | None = None
    resources: dict[str, Any] = {}
    labels: dict[str, Text] = {}
    taints: list[Taint] = []
    topology: dict[str, Any] | None = None
    cordoned: list[Text] = []
    description: Any = None


# As an error lists them: the commonest resources may be keys of the pool itself.
_POOL_KEYS = (*_Pool.__struct_fields__[:4], "cpu", "memory", "gpu", *_Pool.__struct_fields__[4:])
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


def _resource(spelling: str, amount: Any) -> tuple[str, Any] | None:
    """From keys such as gpus_per_node or memory_gib, and amounts such as 512 GB."""
    key = key_of(spelling)
    if "/" in spelling or "total" in key or (found := resource_of(key)) is None:
        return None
    written = str(convert(amount, _Amount, spelling))
    number, unit = split_unit(written.strip()) or (written, found[1])
    return found[0], number + unit if unit else amount


def _gather_widths(given: dict[str, Any]) -> dict[str, Any]:
    """Keys such as nodes_per_rack and rack_size become the topology."""
    rest = {key: value for key, value in given.items() if key_of(key) not in _WIDTH_KEYS}
    widths = {_WIDTH_KEYS[key_of(key)]: value for key, value in given.items() if key not in rest}
    if len(widths) + len(rest) < len(given) or (widths and "topology" in rest):
        raise ValueError("the topology is given twice")
    return rest | {"topology": widths} if widths else rest


def _pool_key(word: str, value: Any) -> str:
    key = _POOL_SYNONYMS.get(word, word)
    lists_hosts = isinstance(value, list) or (isinstance(value, str) and "[" in value)  # As in nodes: [a, b].
    return "names" if key == "count" and lists_hosts else key


def _taint(given: Any) -> Any:
    if isinstance(given, dict) and "key" not in given:
        raise ValueError(f"a taint must be text such as team=a:NoSchedule, or have a key, not {given!r:.60}")
    return given if isinstance(given, dict) else {"key": given}


# How a field may be written, beside the form that the schema has.
_FORMS: dict[str, Callable[[Any], Any]] = {
    "count": as_integer,
    "names": as_list,
    "cordoned": as_list,
    "taints": lambda given: list(map(_taint, as_list(given))),
    "resources": lambda given: given or {},
    "labels": lambda given: given or {},
}


def _pool(given: Any) -> _Pool:
    """The resources and labels that are keys of the pool itself are moved to where they belong."""
    given = as_mapping(given, _POOL_KEYS)
    own = {key: value for key, value in given.items() if key_of(key) in _LABEL_KEYS or _resource(key, "")}
    rest = _gather_widths({key: value for key, value in given.items() if key not in own})
    fields = respell(rest, _POOL_KEYS, _pool_key)
    pool = convert(fields | {key: form(fields[key]) for key, form in _FORMS.items() if key in fields}, _Pool)
    amounts = list(pool.resources.items())
    for spelling, value in own.items():
        if value is None:
            continue
        if (label := _LABEL_KEYS.get(key_of(spelling))) is None:
            amounts.append((spelling, value))
        elif pool.labels.setdefault(label, text := convert(value, Text, spelling)) != text:
            raise ValueError(f"{label} is given twice")
    pool.resources = {}
    for resource, amount in (_resource(*pair) or pair for pair in amounts):
        if pool.resources.setdefault(resource, amount) not in (amount,):  # NaN does not equal itself.
            raise ValueError(f"{resource} is given twice")
    return pool


def _top(document: Any) -> _File:
    """A list of pools, or one pool, will do for the whole document."""
    if isinstance(document, dict) and list(document) == ["cluster"]:
        document = document["cluster"]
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
    top = respell(
        {"pools": document} if isinstance(document, list) else document,
        _File.__struct_fields__,
        lambda word, _: _TOP_SYNONYMS.get(word, word),
    )
    if isinstance(pools := top.get("pools"), dict):
        named = all(isinstance(pool, dict) for pool in pools.values())
        top["pools"] = [{"name": name, **pool} for name, pool in pools.items()] if named else [pools]
    return convert(top, _File)


def _names(pool: _Pool, name: str, room: int) -> list[str]:
    if pool.names is not None:
        names = expand(",".join(pool.names), room)
        if pool.count not in (None, len(names)):
            raise ValueError(f"count is {pool.count}, but names has {len(names)}")
        return names
    if pool.count is None:
        if not pool.name:
            raise ValueError("a pool needs a count, or names")
        if pool.topology is not None:
            raise ValueError("a pool with a topology needs a count, or names")
        return expand(name, room)
    if pool.count > room:
        raise ValueError(f"the nodes are over the limit of {NODE_LIMIT:,}")
    return [f"{name}-{i}" for i in range(pool.count)]


def _widths(topology: dict[str, Any]) -> dict[str, int]:
    widths = {
        level: convert(as_integer(topology[level]), PositiveCount, f"the nodes in each {level}")
        for level in checked_levels(topology)
    }
    # A table's keys have no order, and a wider domain is the coarser one.
    return dict(sorted(widths.items(), key=lambda item: -item[1]))


def _read_pool(
    pool: _Pool, name: str, names: list[str], widths: dict[str, int], inventory: Inventory
) -> None:
    resources, labels, taints = pool.resources, pool.labels, list(map(str, pool.taints))
    check_memory(resources.get("memory"), inventory)
    listed = expand(",".join(pool.cordoned), NODE_LIMIT)
    flag = ",".join(listed).lower()
    cordoned = set(names if flag == "true" else [] if flag == "false" else listed)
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
        topology = top.topology
        shared = _widths(topology) if isinstance(topology, dict) else {}
        if topology is not None:
            inventory.name_levels(shared or checked_levels(as_list(topology or [])))
    # Too many nodes are refused before one is made.
    room, counted = NODE_LIMIT - len(inventory.nodes), []
    for number, given in enumerate(top.pools, 1):
        with reading(f"{file}, pool {number}"):
            pool = _pool(given)
            name = pool.name or f"pool{number}"
            names = _names(pool, name, room)
        counted.append((pool, name, names))
        room -= len(names)
    for number, (pool, name, names) in enumerate(counted, 1):
        with reading(f"{file}, pool {number}"):
            widths = shared if pool.topology is None else _widths(pool.topology)
            if widths and topology is None:
                known = inventory.levels or []
                inventory.levels = list(widths) if widths.keys() >= set(known) else known
                inventory.name_levels(widths)
            _read_pool(pool, name, names, widths, inventory)
