"""A table with a row for each node, or for each group of identical nodes."""

import math
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np

from gangsched._core import NODE_LIMIT
from gangsched._model.node import Node
from gangsched._model.quantities import Quantity, show_amounts
from gangsched.formats._inventory import KNOWN_LEVELS, Inventory, reading
from gangsched.formats.clusters._resources import check_memory, is_plain, resource_of, split_unit
from gangsched.formats.slurm import _sinfo
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.slurm._values import gres
from gangsched.formats.tables._cells import numbers
from gangsched.formats.tables._table import Table

_NAMES = (
    *("name", "node_name", "nodename", "node", "hostname", "host_name", "host"),
    *("sn", "machine", "machine_id", "node_id", "nodelist", "hostnames", "id"),
)
_POOLS = ("pool", "pool_name", "node_pool", "nodepool")
_COUNTS = ("count", "nodes", "node_count", "num_nodes")
_MODELS = ("model", "gpu_model", "gpu_type")
_CORDONS = ("cordoned", "unschedulable", "drained")
_STATES = ("state", "status")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", "", "<none>"), False)
_CLOSED = re.compile("drain|drng|cordon|maint|disabled|unschedulable|resv|reserved")
_DOWN = re.compile(r"down|fail|inactive|not.?ready|offline|unknown|\*")


def known(key: str) -> bool:
    others = (*_NAMES, *_COUNTS, *_MODELS, *_CORDONS, *KNOWN_LEVELS, "taints", "gres")
    return key in others or resource_of(key) is not None


def _amounts(table: Table, column: str, resource: str, suffix: str) -> list[Quantity | None]:
    """A cell's own unit, as in 512Gi or 512 GB, comes before the header's."""
    cells = table.text(column).tolist()
    found = [split_unit(cell) if resource != "gpu" else None for cell in cells]
    if any(found) or "<none>" in cells:
        bare = [m[0] if m else cell.replace("<none>", "") for m, cell in zip(found, cells, strict=True)]
        table = replace(table, columns={**table.columns, column: np.array(bare, table.text(column).dtype)})
    values = numbers(table, column)
    table.require(column, ~(values < 0) & ~np.isinf(values), "0 or more")
    if resource == "gpu":
        table.require(column, ~(values % 1 > 0), "a whole number")
    suffixes = [match[1] if match else suffix for match in found]
    return [
        None if math.isnan(value) else f"{Decimal(repr(value)):f}{unit}"
        for value, unit in zip(values.tolist(), suffixes, strict=True)
    ]


def _resource_columns(table: Table, grouped: bool) -> dict[str, tuple[str, str]]:
    """Each with its resource and suffix. In a table of groups, a total is not what one node has."""
    columns: dict[str, tuple[str, str]] = {}
    chosen: dict[str, str] = {}
    for column in sorted(table.columns, key=lambda column: not is_plain(column)):
        if (found := resource_of(column)) is None or (grouped and "total" in column):
            continue
        first = chosen.setdefault(found[0], column)
        if first == column:
            columns[column] = found
        elif is_plain(first) == is_plain(column):
            both = f"{table.headers[first]!r} and {table.headers[column]!r}"
            raise ValueError(f"{table.name}: the columns {both} both give {found[0]}: remove one")
    return columns


def _label_key(table: Table, column: str) -> str:
    """A key such as example.com/rack keeps its spelling."""
    if column == table.find(*_MODELS):
        return "model"
    return table.headers[column] if re.fullmatch(r"[\w.-]+/[\w.-]+", table.headers[column]) else column


def _names(name: str, count: float, room: int, listed: bool) -> list[str]:
    """A host list is `listed` even when it has no brackets."""
    if not name:
        raise ValueError("the node has no name")
    if math.isnan(count) or listed or "[" in name:
        names = expand(name, room) if listed or "[" in name else [name]
        if not math.isnan(count) and count != len(names):
            raise ValueError(f"the count is {count:g}, but {name[:60]!r} names {len(names)}")
        return names
    if not 0 <= count <= room or count % 1:
        raise ValueError(
            f"the count must be a whole number, within the limit of {NODE_LIMIT:,} nodes, not {count:.12g}"
        )
    return [f"{name}-{i}" for i in range(int(count))]


def _groups(table: Table, name: str | None, count: str | None, before: int) -> list[list[str]]:
    """Each row's names, so that too many are refused before a node is made."""
    counts = numbers(table, count).tolist() if count else [math.nan] * len(table)
    stems = table.text(name).tolist() if name else None
    groups = []
    for i, number in enumerate(table.rows.tolist()):
        with reading(f"{table.name}, row {number}"):
            stem = stems[i] if stems else f"pool{i + 1}" if count else f"n{before}"
            groups.append(_names(stem, counts[i], NODE_LIMIT - before, name in ("nodelist", "nodes")))
        before += len(groups[-1])
    return groups


def _node(name: str, resources: dict[str, Quantity], labels: dict[str, str], row: dict[str, str]) -> Node:
    if "gres" in row:
        units, models = gres(row["gres"])
        resources = {**show_amounts(units), **resources}
        labels = {"model": models.pop(), **labels} if len(models) == 1 else labels
    taints = re.findall(r"[^\s,;]+", row.get("taints", "").replace("<none>", ""))
    return Node(name, resources, labels=labels, taints=taints)


def read(table: Table, inventory: Inventory) -> None:
    name, count, cordon, state = (table.find(*keys) for keys in (_NAMES, _COUNTS, _CORDONS, _STATES))
    if table.find(
        "submit", "submit_time", "runtime", "duration", "creation_time", "job_id", "submission_time"
    ):
        raise ValueError(f"{table.name}: this is a table of jobs, not of nodes")
    if len(table) > NODE_LIMIT:
        raise ValueError(f"{table.name}: the nodes are over the limit of {NODE_LIMIT:,}")
    if count == "nodes" and len(table) and all(cell[:1].isalpha() for cell in table.text(count).tolist()):
        name, count = count, None
    if count and not name:
        name = table.find(*_POOLS)
    groups = _groups(table, name, count, len(inventory.nodes))
    columns = _resource_columns(table, any(len(group) > 1 for group in groups))
    if sinfo := _sinfo.is_meant(table.headers.values()):
        columns |= {"memory": ("memory", "Mi")} if "memory" in columns else {}
        for column in columns:
            if np.strings.endswith(table.text(column), "+").any():
                inventory.note(
                    f"rows whose nodes differ in {column}, and all get the least: run sinfo with -N"
                )
                table.columns[column] = np.strings.rstrip(table.text(column), "+")
    amounts = {found[0]: _amounts(table, column, *found) for column, found in columns.items()}
    for resource, values in amounts.items():
        if empty := [
            group[0] for group, value in zip(groups, values, strict=True) if group and value is None
        ]:
            inventory.note(f"rows with no value for {resource}, whose nodes have none", *empty)
    for amount in set(amounts.get("memory", ())):
        check_memory(amount, inventory)
    if not amounts and "gres" not in table.columns:
        inventory.note(f"{table.name} has no column for cpu, memory or gpu, so only gangs of whole nodes fit")
    cells = {column: table.text(column).tolist() for column in table.columns if column not in columns}
    keys = {
        c: _label_key(table, c) for c in cells if c not in (name, count, cordon, "taints") and c[0] != "#"
    }
    if odd := [key for c, key in keys.items() if c != state and (not known(c) or resource_of(c))]:
        inventory.note("columns that are read as labels", *odd)
    for sentence in table.notes:
        inventory.note(f"{table.name}: {sentence.rstrip('.')}")
    for i, number in enumerate(table.rows.tolist()):
        row = {column: values[i] for column, values in cells.items()}
        with reading(f"{table.name}, row {number}"):
            resources = {key: amount for key, values in amounts.items() if (amount := values[i]) is not None}
            labels = {key: row[column] for column, key in keys.items() if row[column]}
            flag, status = row.get(cordon or "", "").lower(), row.get(state or "", "").lower()
            if flag not in _FLAGS:
                raise ValueError(f"{cordon!r} must be true or false, not {flag[:60]!r}")
            closed, down = _FLAGS[flag] or bool(_CLOSED.search(status)), bool(_DOWN.search(status))
            for each in groups[i]:
                node = _node(each, resources, labels, row)
                if sinfo:
                    _sinfo.add(node, status, row.get("partition", ""), inventory)
                else:
                    inventory.add(node, cordoned=closed, failed=down)
