"""The ranks of each column's cells."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.rows import by_columns


def column_ranks(values: Floats) -> Floats:
    """Mid-ranks as shares between 0 and 1. A blank or infinite cell has none."""
    return by_columns(_ranks, values)


def _ranks(values: Floats) -> Floats:
    from scipy.stats import rankdata

    seen = np.isfinite(values)
    ranks = rankdata(np.where(seen, values, np.inf), axis=0)
    return np.where(seen, ranks / (seen.sum(axis=0) + 1), np.nan)
