"""Slurm's topology.conf, with switches or with blocks, and what `scontrol show topology` prints."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from gangsched._core import DEPTH_LIMIT, NODE_LIMIT
from gangsched.formats._inventory import Inventory, reading
from gangsched.formats.slurm._conf import FIELD, joined_lines
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.text._text import bad_row

_TIERS = ("switch", "spine", "core")


Aggregates = dict[int, dict[str, str]]  # By their size in nodes: the one that each node is in.


class _Switch(NamedTuple):
    row: int
    nodes: list[str]
    children: list[str]


def _parse(file: str, lines: list[str], inventory: Inventory) -> tuple[dict[str, _Switch], bool, Aggregates]:
    """Also whether they are blocks, and the larger blocks that scontrol lists."""
    aggregates: Aggregates = {}
    switches: dict[str, _Switch] = {}
    room, blocks = NODE_LIMIT, False
    for row, entry in joined_lines(lines):
        fields = {key.lower(): value.strip('"').replace("(null)", "") for key, value in FIELD.findall(entry)}
        for key in sorted(fields.keys() & {"linkspeed", "blocksizes"}):
            inventory.note(f"{'LinkSpeed' if key == 'linkspeed' else 'BlockSizes'} is not modelled")
        if "aggregatedblock" in fields:
            with reading(f"{file}, row {row}"):
                if not re.fullmatch("[0-9]{1,9}", size := fields.get("blocksize", "")):
                    raise ValueError(f"an aggregated block needs a BlockSize, not {size!r:.40}")
                nodes = expand(fields.get("nodes", ""), room)
            aggregates.setdefault(int(size), {}).update(dict.fromkeys(nodes, fields["aggregatedblock"]))
            room -= len(nodes)
            continue
        name = fields.get("switchname") or fields.get("blockname")
        if not name:
            if entry.lower().startswith(("switchname", "blockname")):
                raise bad_row(file, row, "the switch or block has no name")
            if "blocksizes" not in fields:
                inventory.note(f"rows of {file} left out, as they name no switch or block", str(row))
            continue
        with reading(f"{file}, row {row}"):
            if name in switches:
                raise ValueError(f"{name!r} is defined twice")
            if "blockname" not in fields and fields.keys().isdisjoint(("nodes", "switches")):
                raise ValueError(f"the switch {name!r} has neither Nodes nor Switches")
            children = expand(fields.get("switches", ""), room)
            # For a switch above the leaves, scontrol repeats all the nodes below it.
            nodes = (
                []
                if children and "level" in fields
                else expand(fields.get("nodes", ""), room - len(children))
            )
        switches[name] = _Switch(row, nodes, children)
        room -= len(nodes) + len(children)
        blocks |= "blockname" in fields
    return switches, blocks, aggregates


def _heights(file: str, switches: dict[str, _Switch]) -> dict[str, int]:
    for switch in switches.values():
        for child in switch.children:
            if child not in switches:
                raise ValueError(f"{file}, row {switch.row}: the switch {child!r} is not defined")
    heights: dict[str, int] = {}
    try:
        for name in TopologicalSorter(
            {name: each.children for name, each in switches.items()}
        ).static_order():
            heights[name] = max((heights[child] + 1 for child in switches[name].children), default=0)
    except CycleError as error:
        name = error.args[1][0]
        raise ValueError(f"{file}, row {switches[name].row}: the switch {name!r} is below itself") from None
    if max(heights.values(), default=0) >= DEPTH_LIMIT:
        raise ValueError(f"{file}: the switches are over the limit of {DEPTH_LIMIT} levels")
    return heights


def read(file: str, lines: list[str], inventory: Inventory) -> None:
    if inventory.wiring:
        raise ValueError(f"{file}: a cluster has only one topology file")
    switches, blocks, aggregates = _parse(file, lines, inventory)
    heights = _heights(file, switches)
    tiers = ("block",) if blocks else _TIERS
    levels = [
        tiers[i] if i < len(tiers) else f"tier{i + 1}" for i in range(max(heights.values(), default=0) + 1)
    ]
    parents: dict[str, str] = {}
    for name in sorted(switches, key=heights.__getitem__):
        for child in switches[name].children:
            if parents.setdefault(child, name) != name:
                inventory.note("switches with several parents, which count under the first", child)
    roots = set()
    for name, switch in switches.items():
        labels, top = {}, name
        for height, level in enumerate(levels):
            # Where a branch skips a tier, the switch below stands for it.
            if top in parents and heights[parents[top]] <= height:
                top = parents[top]
            labels[level] = top
        for node in switch.nodes:
            roots.add(top)
            if inventory.wiring.setdefault(node, labels) is not labels:
                inventory.note("nodes on several switches, which count under the first", node)
    if len(roots) > 1 and not blocks:
        inventory.note(
            f"no switch joins the {len(roots):,} at the top, so Slurm would keep a job under one of them: "
            f"a gang does so only within {levels[-1]}"
        )
    for size, blocks_of in sorted(aggregates.items()):
        for node, labels in inventory.wiring.items():  # The nodes of a block share their labels.
            labels[f"block{size}"] = blocks_of.get(node, labels[levels[-1]])
        levels.append(f"block{size}")
    inventory.levels = list(dict.fromkeys([*reversed(levels), *(inventory.levels or ())]))
