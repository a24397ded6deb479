"""A length of time, as people type it in options and settings."""

import math

from gangsched._model.trace import MAX_SECONDS

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: str) -> float:
    try:
        seconds = float(text[:-1]) * UNITS[text[-1]] if text[-1:] in UNITS else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(
            f"{text!r} is not a time from 0 to {MAX_SECONDS:g} seconds, such as 90, 5m, 1.5h or 2d"
        )
    return seconds
