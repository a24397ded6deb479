"""Slurm's ways to write durations, dates, counts and lists of trackable resources (TRES)."""

import math
import re
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache

from gangsched._model.quantities import to_units

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.IGNORECASE)
_DURATION = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,12})(?::([0-9]{1,9}))?(?::([0-9]{1,9}))?")
_ENDLESS = ("unlimited", "infinite", "-1")


def items(text: str) -> list[str]:
    return [item for each in text.split(",") if (item := each.strip())]


@lru_cache(4096)
def duration(name: str, text: str) -> float:
    """One number is minutes, two are minutes and seconds, and after days the first is hours."""
    if text.lower() in _ENDLESS:
        return math.inf
    if not (match := _DURATION.fullmatch(text)):
        raise ValueError(f"{name} must be a time such as 30, 2:00:00 or 7-0, not {text!r:.40}")
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    return 86400.0 * int(days or 0) + sum(
        unit * int(part or 0) for unit, part in zip(units, parts, strict=True)
    )


def instant(name: str, text: str) -> float:
    """Slurm prints local times with no zone. Like a log's, they are kept as if they were in UTC."""
    if text.lower() in ("", "unknown", "n/a", "none", "0"):
        return math.nan
    if re.fullmatch("[0-9]{9,11}", text):
        return float(text)
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"{name} must be a date such as 2024-01-31T08:00:00, not {text!r:.40}: unset SLURM_TIME_FORMAT"
        ) from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


@lru_cache(4096)
def count(name: str, text: str) -> int:
    """Slurm writes 1,536 as 1.50K."""
    if not (match := _SIZE.fullmatch(text)) or not (match[2] or float(match[1]).is_integer()):
        raise ValueError(f"{name} must be a whole number, not {text!r:.40}")
    number: int = round(float(match[1]) * 1024 ** " KMGTP".index(match[2].upper() or " "))
    return number


def units(resource: str, amount: str, unit: str = "") -> int:
    """Slurm's suffixes are powers of 1,024."""
    if (match := _SIZE.fullmatch(amount)) is None:
        raise ValueError(f"the amount of {resource!r} must be a number, not {amount!r:.40}")
    unit = match[2].upper() or unit
    return to_units(resource, match[1] + (unit and f"{unit}i"))


def tres(text: str) -> dict[str, int]:
    """From "cpu=80,mem=386619M,gres/gpu=8,gres/gpu:a100=8", where the last repeats a part of the one before."""
    found: dict[str, int] = {}
    typed: Counter[str] = Counter()
    for item in items(text):
        key, _, amount = item.lower().partition("=")
        resource, _, model = key.removeprefix("gres/").partition(":")
        if key == "mem":
            found["memory"] = units("memory", amount, "M")
        elif model and key.startswith("gres/"):
            typed[resource] += units(resource, amount)
        elif key == "cpu" or key.startswith("gres/"):
            found[resource] = units(resource, amount)
    return {**typed, **found}


def gres(text: str) -> tuple[dict[str, int], set[str]]:
    """The amounts and the GPU models in "gpu:a100:4(S:0-1),gpu:t4:2". An entry without a count is left out."""
    found: Counter[str] = Counter()
    models: set[str] = set()
    for item in items(re.sub(r"\([^()]*\)", "", text)):
        resource, *words = item.split(":")
        if words and _SIZE.fullmatch(words[-1]) and "no_consume" not in words:
            found[resource.lower()] += units(resource, words[-1])
            if resource.lower() == "gpu":
                models.update(filter(None, words[:-1]))
    return dict(found), models
