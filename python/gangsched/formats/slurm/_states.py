"""The states of Slurm's nodes, as scontrol prints them and as sinfo shortens them."""

import re

from gangsched.formats._inventory import Inventory

_WORD = re.compile(r"\w+|[^\w+]")
_DOWN = {
    "DOWN",
    "ERROR",
    "FAIL",
    "FAILING",
    "FUTURE",
    "INVAL",
    "INVALID_REG",
    "NOT_RESPONDING",
    "UNKNOWN",
    "*",
}
_CLOSED = {"DRAIN", "DRAINED", "DRAINING", "MAINT", "MAINTENANCE", "RESERVED", "BLOCKED", "PERFCTRS", "$"}
_CLOSED |= {"REBOOT", "REBOOT_REQUESTED", "REBOOT_ISSUED", "@", "^", "POWER_DOWN", "POWERING_DOWN", "!", "%"}
_OPEN = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "-", "CLOUD", "POWER", "POWERED_DOWN", "~"}
_OPEN |= {"POWER_UP", "POWERING_UP", "#", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE"}
_SHORT = {
    **{"ALLOC": "ALLOCATED", "MIX": "MIXED", "COMP": "COMPLETING", "DRNG": "DRAINING", "FAILG": "FAILING"},
    **{"FUTR": "FUTURE", "NPC": "PERFCTRS", "PLND": "PLANNED", "POW_DN": "POWER_DOWN", "POW_UP": "POWER_UP"},
    **{"RESV": "RESERVED", "UNK": "UNKNOWN", "BOOT": "REBOOT", "BLOCK": "BLOCKED"},
}


def states_of(text: str) -> set[str]:
    return {_SHORT.get(word, word) for word in _WORD.findall(text.upper())}


def health(name: str, states: set[str], inventory: Inventory) -> dict[str, bool]:
    """The options of `Inventory.add`."""
    if states & {"POWER_UP", "POWERING_UP", "#", "POWERED_DOWN", "~"}:  # It is not expected to respond yet.
        states = states - {"NOT_RESPONDING", "*"}
    if inventory.has_reservations:  # Those say for how long.
        states = states - {"RESERVED", "MAINT", "MAINTENANCE", "$"}
    unknown = states - _DOWN - _CLOSED - _OPEN
    for state in sorted(unknown):
        inventory.note(f"nodes in the unknown state {state}, taken as cordoned", name)
    return {"cordoned": bool(states & _CLOSED or unknown), "failed": bool(states & _DOWN)}
