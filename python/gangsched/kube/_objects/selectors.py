"""Combines and takes apart the node selectors that are made from pods and volumes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from gangsched.formats.kubernetes._objects import NO_NODE
from gangsched.kube._objects.nodes import HOSTNAME, NAME_LABEL

Pin = tuple[str, str]  # A label that names a host, and its value.
_PIN = re.compile(rf"(?:^|,) ?({re.escape(HOSTNAME)}|{NAME_LABEL})(?:=([^, ]+)| in \(([^,)]+)\))(?=,| ?$)")


def both(*selectors: str) -> str:
    alternatives = [selector.split("||") for selector in selectors if selector]
    return " || ".join(",".join(term.strip() for term in terms) for terms in product(*alternatives))


def among(key: str, values: Iterable[str]) -> str:
    listed = sorted(values)
    return NO_NODE if not listed else f"{key}=" if listed == [""] else f"{key} in ({','.join(listed)})"


def outside(key: str, values: Iterable[str]) -> str:
    listed = sorted(values)
    return "" if not listed else f"{key}!=" if listed == [""] else f"{key} notin ({','.join(listed)})"


@lru_cache(4096)
def without_pins(selector: str) -> str:
    terms = [_PIN.sub("", term).strip(", ") for term in selector.split("||")]
    return " || ".join(terms) if all(terms) else ""


@lru_cache(4096)
def split_pin(selector: str) -> tuple[str, Pin | None]:
    """The rest of a selector that names one host, and that host."""
    pins = {(key, equal or listed) for key, equal, listed in _PIN.findall(selector)}
    return (selector, None) if len(pins) != 1 or "||" in selector else (without_pins(selector), pins.pop())
