"""How far from its nearest class a sound new row tends to be, learnt from the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints

QUANTILES = 48
# Rows within this multiple of the kept rows' 99% point are part of the tail, set aside or not.
# More takes in real tails, and also more dirt.
NOT_GROSS = 3.0
# Further rows are too, while each doubling of the distance leaves at most this share beyond it.
THINNING = 0.75
# The share of the rows to which the tail is fitted, and the fewest rows that it takes.
TAIL_SHARE = 0.1
TAIL_ROWS = 10
# Among thousands of columns all distances are alike, and the least bias would put every new row
# past a tail lighter than this (one over its power).
LIGHTEST_TAIL = 0.05


@dataclass(frozen=True, eq=False)
class DistanceTail:
    """Squared distances, rising, and the chance that a sound row lies beyond each.

    Past the last, the chance falls as a power of the distance. Distances are measured with
    `slack` added to the scatter's diagonal.
    """

    distances: Floats
    chances: Floats
    power: float
    slack: Floats

    def p_values(self, distances: Floats, cells: Ints | None = None) -> Floats:
        """The chance of a squared distance this large, on that many cells of a row."""
        if cells is not None:
            distances = chi2.equivalent(distances, cells, len(self.slack))
        inside = np.interp(distances, np.r_[0, self.distances], np.log(np.r_[1, self.chances]))
        beyond = np.log(np.maximum(distances / self.distances[-1], 1))
        return np.exp(inside - self.power * beyond)


@lru_cache(maxsize=256)
def _ranks(n: int) -> Ints:
    """Ranks counted from the top, closer together in the tail, where p-values matter."""
    return np.unique(np.geomspace(1, n, QUANTILES).round().astype(np.intp))[::-1]


def tail_of(distances: Floats, weights: Floats | None, slack: Floats) -> DistanceTail:
    """From held-out rows' distances to their nearest class, and their weights in the fit."""
    if weights is not None:
        kept = np.sort(distances[weights >= 0.5])
        if len(kept):
            distances = distances[
                distances <= end_of_tail(distances, kept[int(0.99 * (len(kept) - 1))])
            ]
    ordered = np.maximum(np.sort(distances), 1e-12)
    n = len(ordered)
    tail = np.log(ordered[-max(TAIL_ROWS, int(TAIL_SHARE * n)) - 1 :])
    excess = float(tail.sum() - len(tail) * tail[0]) / max(len(tail) - 1, 1)
    ranks = _ranks(n)
    return DistanceTail(
        ordered[n - ranks], ranks / (n + 1), 1 / min(max(excess, LIGHTEST_TAIL), 1), slack
    )


def end_of_tail(distances: Floats, edge: float) -> float:
    """Where the gross outliers begin. A real tail thins out with each doubling of the distance."""
    end = NOT_GROSS * edge
    while True:
        last, here, far = (np.count_nonzero(distances > reach * end) for reach in (0.5, 1, 2))
        # Dirt further out hides the thinning of the whole, but not that of each well-filled step.
        thins = here <= THINNING * last or 0 < here - far <= THINNING * (last - here) - 2
        if not here or not thins:
            return end
        end *= 2
