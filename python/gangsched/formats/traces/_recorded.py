"""The starts that a log recorded. A replay can do without them, so a bad one costs nothing else."""

from collections.abc import Callable

import numpy as np

from gangsched._model.trace import MAX_SECONDS
from gangsched.formats.tables._cells import Numbers


def recorded_starts(read: Callable[[], Numbers], submit: Numbers, notes: list[str]) -> Numbers | None:
    """A start before its submit is unknown. `notes` are the reader's, to which `read` may add."""
    before = notes.copy()
    try:
        start = read()
    except ValueError as error:
        notes[:] = [*before, f"The recorded starts were left out: {error}"]
        return None
    notes[:] = dict.fromkeys(notes)
    known = (start >= submit) & (start <= MAX_SECONDS)
    return np.where(known, start, np.nan) if known.any() else None
