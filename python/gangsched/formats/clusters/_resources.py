"""How people name and write a node's resources, in a table's header or as a pool's key."""

import re

from gangsched.formats._inventory import Inventory

_UNITS = {"": "", "bytes": "", "k": "k", "kb": "k", "mb": "M", "gb": "G", "tb": "T"}
_UNITS |= {f"{letter}i{end}": f"{letter.upper()}i" for letter in "kmgt" for end in ("", "b", "_b")}
_RESOURCES = {
    **dict.fromkeys(("cpu", "cpus", "cores", "cpu_cores", "vcpu", "vcpus", "ncpus"), ("cpu", "")),
    **dict.fromkeys(("cpu_milli", "millicores"), ("cpu", "m")),
    **dict.fromkeys(("gpu", "gpus", "ngpus", "nvidia_com_gpu"), ("gpu", "")),
    **{
        f"{word}_{unit}".rstrip("_"): ("memory", suffix)
        for word in ("memory", "mem", "ram")
        for unit, suffix in _UNITS.items()
    },
}
_FILLER = {"num", "number", "of", "count", "cap", "capacity", "allocatable", "size", "total", "per", "node"}
_WITH_UNIT = re.compile(r"([0-9][0-9.,]*)\s*(m|[kKMGTP]i?|(?i:[kmgt]i?b))")


def resource_of(key: str) -> tuple[str, str] | None:
    """The resource that a key such as number_of_gpus or memory_gib gives, and the suffix of its numbers."""
    return _RESOURCES.get("_".join(word for word in key.split("_") if word not in _FILLER))


def is_plain(key: str) -> bool:
    """Whether it is `gpus` rather than `gpu_capacity`."""
    return key in _RESOURCES


def split_unit(text: str) -> tuple[str, str] | None:
    """The number and Kubernetes' suffix, from 512Gi or 512 GB."""
    match = _WITH_UNIT.fullmatch(text)
    return match and (match[1], _UNITS.get(match[2].lower(), match[2]))


def check_memory(amount: object, inventory: Inventory) -> None:
    if re.fullmatch(r"[1-9][0-9]{0,6}(\.[0-9]+)?", str(amount)):
        inventory.note(
            "memory without a unit is read as bytes: write 512Gi, or call it memory_mib or memory_gib"
        )
