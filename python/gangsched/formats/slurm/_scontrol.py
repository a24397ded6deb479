"""What `scontrol show node` prints, with a paragraph or a line for each node."""

import re
from collections.abc import Iterator

from gangsched._model.node import Node
from gangsched._model.quantities import show_amounts
from gangsched.formats._inventory import Inventory, Work, reading
from gangsched.formats.slurm import _values
from gangsched.formats.slurm._states import health, states_of

_FIELD = re.compile(r"(?<!\S)(\w++)=(\S*)")
_FREE_TEXT = re.compile(r"(?<!\S)(?:Reason|Comment|Extra)=.*", re.IGNORECASE)

Fields = dict[str, str]


def _records(lines: list[str]) -> Iterator[tuple[int, Fields]]:
    row, fields = 0, Fields()
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("#"):
            continue
        for key, value in _FIELD.findall(_FREE_TEXT.sub("", line)):
            if key.lower() == "nodename":
                if row:
                    yield row, fields
                row, fields = number, {}
            fields.setdefault(key.lower(), "" if value in ("(null)", "N/A") else value)
    if row:
        yield row, fields


def _amounts(fields: Fields, cpu: str, memory: str, gres: str, tres: str) -> dict[str, int]:
    """The TRES field has the last word, but old versions lack it and it lists only what is accounted for."""
    units = {
        "cpu": _values.units("cpu", fields.get(cpu) or "0"),
        "memory": _values.units("memory", fields.get(memory) or "0", "M"),
    }
    return units | _values.gres(fields.get(gres, ""))[0] | _values.tres(fields.get(tres, ""))


def _labels(fields: Fields, inventory: Inventory) -> dict[str, str]:
    features = fields.get("activefeatures") or fields.get("availablefeatures") or fields.get("features", "")
    labels = {f"feature/{feature}": "true" for feature in _values.items(features)}
    labels |= {f"partition/{partition}": "true" for partition in _values.items(fields.get("partitions", ""))}
    models = _values.gres(fields.get("gres", ""))[1]
    if len(models) > 1:
        inventory.note(
            "nodes with several models of GPU, which count as one and give no label", fields["nodename"]
        )
    elif models:
        labels["model"] = models.pop()
    return labels | ({"arch": fields["arch"]} if fields.get("arch") else {})


def _domains(fields: Fields, inventory: Inventory) -> dict[str, str]:
    """From "nvl:b0,fabric:spine1:leaf3". Each topology's name is a label for the node's block or leaf switch."""
    labels: dict[str, str] = {}
    for item in _values.items(fields.get("topology", "")):
        topology, *path = item.split(":")
        own = {f"{topology}-tier{i + 1}" if i else topology: unit for i, unit in enumerate(reversed(path))}
        labels |= own
        if topology == next(iter(inventory.stated_levels), topology):
            inventory.stated_levels = max(inventory.stated_levels, list(own), key=len)
        else:
            inventory.note("further topologies, which are labels and not levels", topology)
    return labels


def read_node(fields: Fields, inventory: Inventory) -> None:
    name = fields["nodename"]
    if not fields.get("state") or not (fields.get("cputot") or fields.get("cfgtres")):
        raise ValueError(
            f"node {name!r} lacks State or CPUTot: give the whole output of `scontrol show node`"
        )
    capacity = _amounts(
        fields, "cpuefctv" if "cpuefctv" in fields else "cputot", "realmemory", "gres", "cfgtres"
    )
    capacity["memory"] = max(
        0, capacity["memory"] - _values.units("memory", fields.get("memspeclimit") or "0", "M")
    )
    used = _amounts(fields, "cpualloc", "allocmem", "gresused", "alloctres")
    node = Node(name, show_amounts(capacity), labels=_labels(fields, inventory) | _domains(fields, inventory))
    inventory.add(node, **health(name, states_of(fields["state"]), inventory))
    for item in _values.items(re.sub(r"\([^()]*\)", "", fields.get("gres", ""))):
        if not _values.gres(item)[0]:
            inventory.note("nodes with a Gres entry that is left out, as it gives nothing to count", name)
    if any(used.values()):
        inventory.work.append(Work(name, name, used))
        if (
            capacity.get("gpu")
            and "gresused" not in fields
            and "gpu" not in _values.tres(fields.get("cfgtres", ""))
        ):
            inventory.note(
                "busy nodes whose GPUs count as free, as only `scontrol -d show node` shows them", name
            )
    if fields.get("partitions"):
        inventory.note(
            "partitions are labels, as in partition/NAME: their limits and access rules are not modelled"
        )


def read(file: str, lines: list[str], inventory: Inventory) -> None:
    for row, fields in _records(lines):
        with reading(f"{file}, row {row}"):
            read_node(fields, inventory)
