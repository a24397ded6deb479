"""Reads dates. dateutil finds the format of each layout once, and numpy applies it to all the layout's cells."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gangsched.formats.tables._cells import Layout, Numbers

_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE = re.compile(rf"(?:(?<![a-z])|(?<=[ap]m))(?:{'|'.join(_ZONES)})(?![a-z])")
# An offset makes the name after it needless, as in +0100 CET or +01:00[Europe/Paris].
_NAMED_OFFSET = re.compile(
    r"([+-]00:?00|\+00?|(?<=:00)-00?|(?<= )-00?)( [a-z]{3,5}|\[[a-z_/-]+\])(?=$| 0000$)"
)
# Spellings that dateutil does not know, each with one of the same length that it does.
_RESPELLINGS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"(?<=0)_(?=0)", " "),
    (
        r"^(0{8}|(?:[a-z]+,? )??(?:(?:0++|[a-z]{3,}+)(?:st|nd|rd|th)?[-/., ]*+){2}(?:0{4}|(?<! )00?))[-:](?=0)",
        r"\1 ",
    ),
    (r"(?<=[^.][ t])(00?)\.(00)\.(00)(?![0.])", r"\1:\2:\3"),
    (r"(?<=[^.][ t])(00?)\.(00)(?![0.])", r"\1:\2"),
    (r"(?<=0)\.(?= ?[a-z]| 0)", " "),
    (r"(?<![a-z])([ap])\.m", r"\1m "),
    (r"^(tue|thu)[rs]{1,2}\b", lambda match: match[1].ljust(len(match[0]))),
)
_SHORT_YEAR = re.compile("(?<!0)00(?!0)")
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")

Span = tuple[int, int]


class Format(NamedTuple):
    spans: dict[
        str, Span
    ]  # Where the digits of each field are. "hours" and "minutes" are those of the offset.
    month: int  # If a name gives it.
    half: str  # "a" or "p" on a 12-hour clock.
    zone: int  # Hours east of UTC.
    sign: int  # Of the offset.

    @property
    def has_day(self) -> bool:
        return "day" in self.spans

    @property
    def either_order(self) -> bool:
        """Whether the day and the month are numbers before the year, so that either may come first."""
        return "month" in self.spans and self.spans["month"] < self.spans["year"]


def _parsed(text: str) -> dict[str, int]:
    from dateutil import parser

    found = parser.parse(text, default=datetime(2000, 1, 1))
    offset = found.utcoffset()
    east = int(offset.total_seconds()) // 60 if offset else 0
    hours, minutes = divmod(abs(east), 60)
    fields = {field: getattr(found, field) for field in _FIELDS}
    return fields | {"hours": hours, "minutes": minutes, "sign": -1 if east < 0 else 1}


def _spans(form: str, example: str, base: dict[str, int]) -> dict[str, Span]:
    """A digit belongs to the field that changes when the digit does."""
    spans: dict[str, Span] = {}
    for place in (i for i, character in enumerate(form) if character == "0"):
        digit = "0" if "00" in form[max(place - 1, 0) : place + 2] else "2"
        other = _parsed(example[:place] + digit + example[place + 1 :])
        changed = [field for field in base if other[field] != base[field]]
        if not changed and spans.get("microsecond", (0, 0))[1] == place:
            changed = ["microsecond"]  # dateutil drops the finer digits.
        if len(changed) != 1:
            raise ValueError(form)
        spans[changed[0]] = spans.get(changed[0], (place,))[0], place + 1
    return spans


@lru_cache(4096)
def format_of(form: str) -> Format | None:
    """None unless a layout's form is a whole date, a time of day, or both."""
    form = _NAMED_OFFSET.sub(lambda match: match[1].ljust(len(match[0])), form)
    zone = _ZONE.search(form)
    form = _ZONE.sub(lambda match: " " * len(match[0]), form, 1)
    for pattern, spelling in _RESPELLINGS:
        form = re.sub(pattern, spelling, form)
    example = form.replace("0", "1")  # Every field may be 1 or 11.
    try:
        spans = _spans(form, example, base := _parsed(example))
    except (ValueError, ArithmeticError):
        return None
    named = "month" not in spans and re.search("[a-z]{3}", form)
    dated = {"year", "day"} <= spans.keys() and ("month" in spans or named)
    # dateutil would guess at the year in 240131 or 1-2-3.
    if dated and "0000" not in form[slice(*spans["year"])] and not _SHORT_YEAR.match(form, spans["year"][0]):
        return None
    if not dated and (spans.keys() & {"year", "month", "day"} or "hour" not in spans):
        return None
    half = re.search(r"(?<![a-z])([ap])m?(?![a-z])", form)
    return Format(spans, base["month"], half[1] if half else "", _ZONES[zone[0]] if zone else 0, base["sign"])


def seconds(layout: Layout, found: Format, dayfirst: bool | None) -> Numbers:
    """Since 1970, and NaN where there is no such date or time."""

    def part(name: str) -> Numbers:
        return layout.digits(found.spans.get(name, (0, 0)))

    year, month, day, hour, minute = map(part, _FIELDS[:5])
    if found.spans["year"][1] - found.spans["year"][0] == 2:
        year += np.where(year < 69, 2000, 1900)
    if "month" not in found.spans:
        month += found.month
    elif found.either_order and dayfirst:
        day, month = month, day
    second = layout.decimal(found.spans.get("second", (0, 0)), found.spans.get("microsecond", (0, 0)))
    good = (month >= 1) & (month <= 12) & (hour <= (12 if found.half else 24)) & (minute < 60) & (second < 61)
    if found.half:
        hour = hour % 12 + 12 * (found.half == "p")
    months = ((year - 1970) * 12 + month - 1).astype(np.int64)
    starts = np.arange(months.min(), months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    months -= months.min()
    days = starts[months] + day - 1
    good &= (day >= 1) & (days < starts[months + 1])
    offset = (part("hours") * 60 + part("minutes")) * found.sign + found.zone * 60
    return np.where(good, days * 86400 + hour * 3600 + (minute - offset) * 60 + second, np.nan)
