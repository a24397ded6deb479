"""Reads the values of options: times, amounts, quotas and topologies."""

import os
import re

import click

import gangsched as gs
from gangsched._model.trace import MAX_SECONDS
from gangsched._scheduler.rules import BACKFILLS
from gangsched.formats.text._durations import UNITS as UNITS
from gangsched.formats.text._durations import duration as duration


def amount(text: str) -> float:
    if not 0 <= (value := float(text)) <= MAX_SECONDS:
        raise ValueError(f"{text!r} is not a number from 0 to {MAX_SECONDS:g}")
    return value


def _pair(text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not {form}")
    return key.strip(), value.strip()


def column(text: str) -> tuple[str, str]:
    return _pair(text, "FIELD=HEADER, such as runtime=Elapsed")


def setting(text: str) -> tuple[str, str]:
    return _pair(text, "KEY=NUMBER, such as seats=600")


def varied(text: str) -> tuple[str, str]:
    return _pair(text, "OPTION=VALUE,..., such as spares=0,8")


def speed(text: str) -> dict[str, float]:
    shares: dict[str, float] = {}
    for part in parts(text):
        level, share = _pair(part, "LEVEL=SHARE, such as rack=0.9")
        if level in shares:
            raise ValueError(f"{text!r} has {level!r} twice")
        try:
            shares[level] = float(share)
        except ValueError:
            raise ValueError(
                f"the speed across {level!r} must be a number such as 0.9, not {share!r}"
            ) from None
    return shares


def backfill(text: str) -> str | int:
    if text in BACKFILLS:
        return text
    if not text.isdecimal() or not int(text):
        raise ValueError(f"{text!r} is not one of {', '.join(BACKFILLS)}, or a depth of 1 or more")
    return int(text)


def parts(text: str) -> list[str]:
    values = [part.strip() for part in text.split(",")]
    if not all(values):
        raise ValueError(f"{text!r} has an empty value")
    return values


def backfills(text: str) -> list[str | int]:
    return list(map(backfill, parts(text)))


def loads(text: str) -> list[float]:
    if re.fullmatch(r"\d+(,\d+)+", text.strip()):
        raise ValueError(
            f"a comma in {text!r} may be a decimal one: give each load a point, as in 0.7 or 1.0,2.0"
        )
    return list(map(amount, parts(text)))


def rules(text: str) -> list[str]:
    """Orders or policies. A file's name may have a comma, so text that names a file that exists is not split."""
    return [text] if os.path.isfile(text.rpartition(":")[0]) else parts(text)


def quota(text: str) -> tuple[str, gs.Quota]:
    """A team's name may have colons, and a resource's may not."""
    team = text.partition("=")[0].rpartition(":")[0]
    guaranteed, limit = {}, {}
    seen = set()
    for part in text[len(team) + 1 :].split(","):
        resource, _, amounts = (word.strip() for word in part.partition("="))
        least, colon, most = amounts.partition(":")
        if not (team and resource and (most if colon else least)):
            raise ValueError(f"{text!r} is not a team's guarantee and limit, as in a:gpu=64 or a:gpu=64:128")
        if resource in seen:
            raise ValueError(f"{text!r} has {resource!r} twice")
        seen.add(resource)
        if least:
            guaranteed[resource] = least
        if most:
            limit[resource] = most
    return team, gs.Quota(guaranteed, limit=limit)


def topology(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> dict[str, int] | list[str] | None:
    """Label keys for a cluster from files, and otherwise each level's width."""
    if text is None:
        return None
    if ctx.params.get("cluster"):
        if "=" in text:
            raise click.BadParameter(f"with --cluster it lists label keys, as in zone,rack, not {text!r}")
        return [key.strip() for key in text.split(",") if key.strip()]
    widths: dict[str, int] = {}
    for part in text.split(","):
        level, _, width = (word.strip() for word in part.partition("="))
        if not level or not width.isdecimal():
            raise click.BadParameter(f"{part!r} is not a level and its nodes, as in block=500,rack=20")
        if level in widths:
            raise click.BadParameter(f"{level!r} is given twice")
        widths[level] = int(width)
    return widths
