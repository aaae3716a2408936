"""Each column's values as the normal quantiles of their ranks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.expression import Expression, broken_lines

# More follow a column's shape more closely, and also the chance gaps in a sample.
KNOTS = 17


@dataclass(frozen=True, eq=False)
class NormalScores:
    """(columns, knots): straight between the knots, and flat beyond the outer two."""

    knots: Floats
    scores: Floats

    @staticmethod
    def of(values: Floats) -> NormalScores:
        """From rows in which NaN is a blank. Tied values share their middle rank."""
        from scipy.special import ndtr, ndtri

        levels = ndtr(np.linspace(1, -1, KNOTS) * ndtri(min(1.5 / max(len(values), 1), 0.25)))
        knots, ranks = np.zeros((values.shape[1], KNOTS)), np.full((values.shape[1], KNOTS), 0.5)
        for j, column in enumerate(np.sort(values.T)):
            if len(seen := column[: column.searchsorted(np.inf)]):
                places = np.floor(levels[: KNOTS // 2] * (len(seen) - 1) + 0.5).astype(np.intp)
                knots[j] = seen[np.r_[places, (len(seen) - 1) // 2, -1 - places[::-1]]]
                ends = seen.searchsorted(knots[j]) + seen.searchsorted(knots[j], "right")
                ranks[j] = ends / (2 * len(seen))
        return NormalScores(knots, ndtri(ranks))

    def forward(self, values: Floats) -> Floats:
        return _through(values, self.knots, self.scores)

    def expressed(self, values: Expression) -> Expression:
        return broken_lines(values, list(self.knots), list(self.scores)).named("normal score")

    def inverse(self, scores: Floats) -> Floats:
        return _through(scores, self.scores, self.knots)


def _through(values: Floats, knots: Floats, heights: Floats) -> Floats:
    columns = np.array(values.T, order="C")
    for column, x, y in zip(columns, knots, heights, strict=True):
        column[:] = np.interp(column, x, y)
    return columns.T
