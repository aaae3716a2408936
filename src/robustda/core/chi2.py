"""Chi-square points. SciPy is imported on first use, since scoring new rows does not need it."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from robustda.core.arrays import Floats, Ints


@lru_cache(maxsize=1024)
def quantile(probability: float, freedom: float) -> float:
    from scipy.special import gammaincinv

    return 2 * float(gammaincinv(freedom / 2, probability))


@lru_cache(maxsize=1024)
def trimmed_variance(cutoff: float, freedom: float) -> float:
    """The variance left in normal rows that are kept within this squared distance."""
    from scipy.special import gammainc

    return float(gammainc(freedom / 2 + 1, cutoff / 2) / gammainc(freedom / 2, cutoff / 2))


def equivalent(distances: Floats, freedom: Ints | Floats, wanted: float) -> Floats:
    """Squared distances on `freedom` cells, as equally rare ones on `wanted` cells.

    By Wilson and Hilferty, the cube root of a chi-square over its freedom is nearly normal.
    """
    freedom = np.maximum(freedom, 1)
    normal = (np.cbrt(distances / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
    root = 1 - 2 / (9 * wanted) + normal / np.sqrt(4.5 * wanted)
    return np.where(freedom == wanted, distances, wanted * np.maximum(root, 0) ** 3)
