"""A table's column: numbers, numpy times, or text that is not yet parsed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TEXT = np.dtypes.StringDType()
Column = NDArray[Any]


def as_text(values: Column) -> Column:
    if values.dtype.kind != "f":
        return values if values.dtype == TEXT else values.astype(TEXT)
    text = values.astype(TEXT)
    whole = (values == np.floor(values)) & (np.abs(values) < 2**63)
    text[whole] = values[whole].astype(np.int64).astype(TEXT)
    text[np.isnan(values)] = ""
    return text
