"""What `scontrol show node` prints, with a paragraph or a line for each node."""

import re
from collections import Counter
from collections.abc import Iterator

from gangsched._model.node import Node
from gangsched._model.quantities import show_amounts, to_units
from gangsched.formats._inventory import Inventory, Work, reading
from gangsched.formats.slurm._states import health, states_of

_FIELD = re.compile(r"(?<!\S)(\w++)=(\S*)")
_FREE_TEXT = re.compile(r"(?<!\S)(?:Reason|Comment|Extra)=.*", re.IGNORECASE)
_SIZE = re.compile(r"([0-9.]+)([KMGTP]?)", re.IGNORECASE)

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


def _items(text: str) -> list[str]:
    return [item for item in text.split(",") if item]


def _units(resource: str, amount: str, unit: str = "") -> int:
    """Slurm's suffixes are powers of 1,024."""
    if (match := _SIZE.fullmatch(amount)) is None:
        raise ValueError(f"the amount of {resource!r} must be a number, not {amount!r:.40}")
    unit = match[2].upper() or unit
    return to_units(resource, match[1] + (unit and f"{unit}i"))


def _tres(text: str) -> dict[str, int]:
    """From "cpu=80,mem=386619M,gres/gpu=8,gres/gpu:a100=8", where the last repeats a part of the one before."""
    units: dict[str, int] = {}
    typed: Counter[str] = Counter()
    for item in _items(text):
        key, _, amount = item.lower().partition("=")
        resource, _, model = key.removeprefix("gres/").partition(":")
        if key == "mem":
            units["memory"] = _units("memory", amount, "M")
        elif model and key.startswith("gres/"):
            typed[resource] += _units(resource, amount)
        elif key == "cpu" or key.startswith("gres/"):
            units[resource] = _units(resource, amount)
    return {**typed, **units}


def read_gres(text: str) -> tuple[dict[str, int], set[str]]:
    """The amounts and the GPU models in "gpu:a100:4(S:0-1),gpu:t4:2". An entry without a count is left out."""
    units: Counter[str] = Counter()
    models: set[str] = set()
    for item in _items(re.sub(r"\([^()]*\)", "", text)):
        resource, *words = item.split(":")
        if words and _SIZE.fullmatch(words[-1]) and "no_consume" not in words:
            units[resource.lower()] += _units(resource, words[-1])
            if resource.lower() == "gpu":
                models.update(filter(None, words[:-1]))
    return dict(units), models


def _amounts(fields: Fields, cpu: str, memory: str, gres: str, tres: str) -> dict[str, int]:
    """The TRES field has the last word, but old versions lack it and it lists only what is accounted for."""
    units = {
        "cpu": _units("cpu", fields.get(cpu) or "0"),
        "memory": _units("memory", fields.get(memory) or "0", "M"),
    }
    return units | read_gres(fields.get(gres, ""))[0] | _tres(fields.get(tres, ""))


def _labels(fields: Fields, inventory: Inventory) -> dict[str, str]:
    features = fields.get("activefeatures") or fields.get("availablefeatures") or fields.get("features", "")
    labels = {f"feature/{feature}": "true" for feature in _items(features)}
    labels |= {f"partition/{partition}": "true" for partition in _items(fields.get("partitions", ""))}
    models = read_gres(fields.get("gres", ""))[1]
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
    for item in _items(fields.get("topology", "")):
        topology, *path = item.split(":")
        own = {f"{topology}-tier{i + 1}" if i else topology: unit for i, unit in enumerate(reversed(path))}
        labels |= own
        if topology == next(iter(inventory.stated_levels), topology):
            inventory.stated_levels = max(inventory.stated_levels, list(own), key=len)
        else:
            inventory.note("further topologies, which are labels and not levels", topology)
    return labels


def _read_node(fields: Fields, inventory: Inventory) -> None:
    name = fields["nodename"]
    if not fields.get("state") or not (fields.get("cputot") or fields.get("cfgtres")):
        raise ValueError(
            f"node {name!r} lacks State or CPUTot: give the whole output of `scontrol show node`"
        )
    capacity = _amounts(
        fields, "cpuefctv" if "cpuefctv" in fields else "cputot", "realmemory", "gres", "cfgtres"
    )
    capacity["memory"] = max(0, capacity["memory"] - _units("memory", fields.get("memspeclimit") or "0", "M"))
    used = _amounts(fields, "cpualloc", "allocmem", "gresused", "alloctres")
    node = Node(name, show_amounts(capacity), labels=_labels(fields, inventory) | _domains(fields, inventory))
    inventory.add(node, **health(name, states_of(fields["state"]), inventory))
    for item in _items(re.sub(r"\([^()]*\)", "", fields.get("gres", ""))):
        if not read_gres(item)[0]:
            inventory.note("nodes with a Gres entry that is left out, as it gives nothing to count", name)
    if any(used.values()):
        inventory.work.append(Work(name, name, used))
        if capacity.get("gpu") and "gresused" not in fields and "gpu" not in _tres(fields.get("cfgtres", "")):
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
            _read_node(fields, inventory)
