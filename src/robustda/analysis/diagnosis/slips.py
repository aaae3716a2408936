"""The usual slips that would explain a bad cell."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints

# A correction fits if it lands within this many deviations of the expected value. More names more
# real slips, and more that fit by chance.
FITS = 3.0
# It must also land within this factor, since in a skewed column some power of ten always fits.
NEAR = 2.5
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
NOTES = (
    "",
    "missing-value code?",
    "swapped with {other}?",
    *CORRECTIONS.values(),
    "outside its valid range",
)
NONE, CODE, SWAP, INVALID = 0, 1, 2, len(NOTES) - 1


def likely_slips(values: Floats, expected: Floats, sound: Floats, usual: Floats) -> Ints:
    """For each bad cell, the one slip whose correction fits, or `NONE`.

    `sound` and `usual` are (2, cells): the range for the cell in its row, and its column's range.
    """
    low, high = np.maximum(sound[0], usual[0]), np.minimum(sound[1], usual[1])
    with np.errstate(over="ignore", invalid="ignore"):
        corrected = np.outer(list(CORRECTIONS), values)
    fits = (corrected >= low) & (corrected <= high)
    # Where zero is sound, any value fits once it is divided by enough.
    fits[:-1] &= (low > 0) | (high < 0)
    fits[-1] &= np.where(values < 0, usual[0] >= 0, usual[1] <= 0)
    alone = fits.sum(axis=0) == 1
    sizes = np.abs(corrected[:-1])
    fits[:-1] &= (sizes < NEAR * np.abs(expected)) & (NEAR * sizes > np.abs(expected))
    slips = np.where(np.isin(values, WEAK_CODES), CODE, NONE)
    slips = np.where(alone & fits.any(axis=0), SWAP + 1 + fits.argmax(axis=0), slips)
    return np.where(np.isin(values, CODES), CODE, slips)
