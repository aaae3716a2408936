"""The usual slips that would explain a bad cell."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints

# A correction fits if it lands within this many deviations of the expected value. More names more
# real slips, and more that fit by chance.
FITS = 3.0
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


def likely_slips(values: Floats, low: Floats, high: Floats) -> Ints:
    """For each bad cell, the one slip whose correction lands in its sound range, or `NONE`."""
    with np.errstate(over="ignore", invalid="ignore"):
        corrected = np.outer(list(CORRECTIONS), values)
    fits = (corrected >= low) & (corrected <= high)
    # Where zero is sound, any value fits once it is divided by enough.
    fits[:-1] &= (low > 0) | (high < 0)
    slips = np.where(np.isin(values, WEAK_CODES), CODE, NONE)
    slips = np.where(fits.sum(axis=0) == 1, SWAP + 1 + fits.argmax(axis=0), slips)
    return np.where(np.isin(values, CODES), CODE, slips)
