"""Held-out evidence for the training rows, kept without the rows.

A row that helped to shape its class looks more at home there than a new one would. Where that
changes what is said of it, a mark holds the correction. The mark is found again by the row's
distance from the nearest class, which no other row shares to seven digits. Marks would tell someone
who has a row what its label was, so they are never written to a model file.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints

# Rounding moves a distance by far less than this share of it, and a new row seldom comes as near.
TOLERANCE = 1e-7
# Rows with less to guess than this many bits could be recovered from their marks by trying every
# row, so they get none. With so few columns, a row has little pull on its class anyway.
LEAST_BITS = 40
# A column in which no two cells tie counts for this many.
UNTIED_BITS = 20
# In a table of more rows than this, none has enough pull for a mark.
MOST_MARKED = 10_000


class Marks(NamedTuple):
    """In rising order of `keys`, which are squared distances.

    Held out, a row is `stretch` times as far, and the log odds of its class are `shift` higher.
    """

    keys: Floats
    classes: Ints
    shift: Floats
    stretch: Floats

    @staticmethod
    def none() -> Marks:
        return Marks(np.empty(0), np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))

    @staticmethod
    def of(keys: Floats, classes: Ints, shift: Floats, stretch: Floats) -> Marks:
        usable = np.flatnonzero(np.isfinite(keys + shift + stretch) & (keys > 0))
        rows = usable[np.unique(keys[usable], return_index=True)[1]]
        return Marks(keys[rows], classes[rows], shift[rows].round(3), stretch[rows].round(3))

    def find(self, distances: Floats) -> tuple[Ints, Ints]:
        """The rows that have a mark, and their marks."""
        if not len(self.keys):
            return self.classes, self.classes
        places = self.keys.searchsorted(distances * (1 - TOLERANCE)).clip(max=len(self.keys) - 1)
        rows = np.flatnonzero(
            np.abs(self.keys[places] - distances) <= TOLERANCE * self.keys[places]
        )
        return rows, places[rows]


def guessable(values: Floats) -> bool:
    """Whether the columns are so few and so coarse that all possible rows could be tried."""
    bits = 0.0
    for column in values.T:
        counts = np.unique(column, return_counts=True)[1]
        ties = counts @ (counts - 1.0) / len(column) ** 2
        bits -= np.log2(max(float(ties), 2.0**-UNTIED_BITS))
        if bits >= LEAST_BITS:
            return False
    return True
