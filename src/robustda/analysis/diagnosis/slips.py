"""The usual slips that would explain a bad cell."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints

# A correction fits if it lands within this many deviations of the expected value.
FITS = 3.5
CODES = [sign * code for code in (99, 999, 9999, 99999, 999999, 99.9, 999.9) for sign in (1, -1)]
# These are codes for a missing value only if nothing else explains them.
WEAK_CODES = [0, -1, -9]
CORRECTIONS = {
    0.1: "decimal slip?",
    10.0: "decimal slip?",
    0.01: "100 times too large: decimal slip or wrong unit?",
    100.0: "100 times too small: decimal slip or wrong unit?",
    0.001: "1,000 times too large: wrong unit?",
    1000.0: "1,000 times too small: wrong unit?",
    -1.0: "wrong sign?",
}
# A slip is a position in this list.
NOTES = ("", "missing-value code?", "swapped with {other}?", *CORRECTIONS.values())
NONE, CODE, SWAP = 0, 1, 2


def likely_slips(values: Floats, expected: Floats, deviations: Floats) -> Ints:
    """For each bad cell, the slip that best explains it, or `NONE`."""
    with np.errstate(over="ignore", invalid="ignore"):
        misses = np.abs(np.outer(list(CORRECTIONS), values) - expected) / deviations
    # Where about zero is expected, any value fits once it is divided by enough.
    fits = (misses.min(axis=0) <= FITS) & (np.abs(expected) > 2 * deviations)
    slips = np.where(np.isin(values, WEAK_CODES), CODE, NONE)
    slips = np.where(fits, SWAP + 1 + misses.argmin(axis=0), slips)
    return np.where(np.isin(values, CODES), CODE, slips)
