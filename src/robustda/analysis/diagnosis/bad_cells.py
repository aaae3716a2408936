"""Which few cells, if any, make a row far from a class."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustda.analysis.diagnosis import slips
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete
from robustda.core.distance_tail import DistanceTail
from robustda.core.scatter import Scatter

# A row does not fit a class below this p-value. Lower makes fewer false alarms, and finds less.
MISFIT = 0.005
# A cell is blamed only if it is this many deviations from what the rest of its row predicts.
BLAMED = 3.5
# Past this many it is blamed even if the row, among many columns, is not far as a whole.
GLARING = 8.0
# Cells are blamed one by one this many times; impossible ones are blamed all at once.
MOST_STEPS = 6
# "A few" cells are two, or this share of the row, and never most of it.
FEW = 0.2


class Explanation(NamedTuple):
    """For each row: whether a few cells explain it, and which."""

    explained: Mask
    rest: Floats  # the squared distance without them
    cells: Mask
    column: Ints
    other_column: Ints
    expected: Floats
    slip: Ints

    def take(self, rows: Ints | Mask) -> Explanation:
        fields: tuple[Any, ...] = self
        return Explanation(*(field[rows] for field in fields))


def surprises(scatter: Scatter, residuals: Floats, unknown: Mask) -> tuple[Floats, Floats]:
    """The rows with unknown cells filled, and each cell's distance from its conditional mean."""
    if unknown.any():
        residuals = complete(scatter, residuals, unknown).residuals
    return residuals, np.abs(scatter.solve(residuals)) / np.sqrt(scatter.precisions)


class Examiner(NamedTuple):
    """Looks for bad cells under one scatter. Only `numeric` columns can hold one."""

    scatter: Scatter
    tail: DistanceTail
    numeric: Mask

    def explain(self, values: Floats, centres: Floats, impossible: Mask) -> Explanation:
        blank, index = np.isnan(values), np.arange(len(values))
        present = values.shape[1] - blank.sum(axis=1)
        few = np.maximum(np.minimum(present // 2, 2), (FEW * present).astype(int))
        cells, residuals, rest, fits = self._blame(values - centres, blank, impossible, few)

        expected, count = centres + residuals, cells.sum(axis=1)
        deviations = self.scatter.precisions**-0.5
        sizes = np.where(cells, np.abs(values - expected) / deviations, -1.0)
        worst = sizes.argmax(axis=1)
        sizes[index, worst] = -1.0
        second = np.where(count > 1, sizes.argmax(axis=1), -1)
        slip = slips.likely_slips(values[index, worst], expected[index, worst], deviations[worst])

        mended = np.where(cells | blank, expected, values)
        mended[index, worst], mended[index, second] = values[index, second], values[index, worst]
        swapped = (count == 2) & self._fits(self.scatter.distances(mended - centres), present)
        # An impossible cell is to blame even where the rest of its row lies in the tail.
        fits |= impossible.any(axis=1) & (rest < 2 * self.tail.distances[-1])
        explained = swapped | (fits & (count > 0) & (count <= few))
        slip[swapped] = slips.SWAP
        return Explanation(explained, rest, cells, worst, second, expected[index, worst], slip)

    def _fits(self, distances: Floats, cells: Ints) -> Mask:
        return self.tail.p_values(distances, cells) >= MISFIT

    def _blame(
        self, residuals: Floats, blank: Mask, impossible: Mask, few: Ints
    ) -> tuple[Mask, Floats, Floats, Mask]:
        """Take out the impossible cells, then the most surprising in turn, until the rest fits.

        Gives those cells, the residuals with them filled, their distance, and whether that fits.
        """
        cells, (n, p) = impossible.copy(), residuals.shape
        filled, rest, fits = np.empty((n, p)), np.empty(n), np.empty(n, dtype=bool)
        rows: Ints = np.arange(n)
        for step in range(MOST_STEPS + 1):
            unknown = blank[rows] | cells[rows]
            filled[rows], sizes = surprises(self.scatter, residuals[rows], unknown)
            rest[rows] = self.scatter.distances(filled[rows])
            fits[rows] = self._fits(rest[rows], p - unknown.sum(axis=1))
            sizes *= self.numeric & ~unknown
            more = sizes.max(axis=1) > np.where(fits[rows], GLARING, BLAMED)
            more &= cells[rows].sum(axis=1) < np.maximum(few[rows], 2)  # Two may be a swap.
            if step == MOST_STEPS or not more.any():
                break
            rows = rows[more]
            cells[rows, sizes[more].argmax(axis=1)] = True
        return cells, filled, rest, fits
