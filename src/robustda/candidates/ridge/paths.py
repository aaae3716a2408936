"""A sample's out-of-fold scores at every ridge level, under each emphasis on the columns."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from robustda.candidates.ridge.downdates import RidgePath, ridge_path
from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.heldout.folds import Fold, Folds, in_order

# Ridges for standardised columns whose emphases sum to 1. Spectra need the lowest.
LEVELS = 10.0 ** np.arange(-7, 2.1, 0.5)
# The shares of the columns that the focused emphases keep, and the fewest columns.
FOCUS, FEWEST = (0.1, 0.01), 5


class Paths:
    """Of weighted, complete rows. `scales` are the columns' deviations: 0 for a constant one."""

    def __init__(self, rows: Block, folds: Folds) -> None:
        self._labels, self._folds, weights = rows.labels, folds, rows.weights_or_ones
        shares = weights / weights.sum()
        origin = shares @ rows.values
        self._values = values = rows.values - origin
        self.scales = np.sqrt(np.einsum("i,ij,ij->j", shares, values, values))
        self.scales[self.scales <= 1e-12 * np.abs(origin)] = 0.0
        values /= np.where(self.scales > 0, self.scales, np.inf)
        self._members = memberships(rows.labels, rows.labels.max() + 1) * weights
        self.freedom = max(float(np.maximum(self._members.sum(axis=1) - 1, 0).sum()), 1.0)
        self.even_emphasis = (self.scales > 0) / max(np.count_nonzero(self.scales), 1)

    @cached_property
    def even(self) -> RidgePath:
        folds = self._folds.quickest
        return self._path(folds, [self.even_emphasis] * len(folds))

    def focused(self) -> list[RidgePath]:
        return [self.mixed(mix) for mix in np.eye(1 + len(FOCUS))[1:]]

    def mixed(self, mix: Floats) -> RidgePath:
        """Under that mix of the emphases, in which the scored rows had no say."""
        return self._path(self._folds.dealt, [mix @ each for each in self._unseen_emphases])

    def emphases(self, kept: Floats | float) -> Floats:
        """(emphases, columns): even weights, then the root of F for the best columns alone."""
        members = self._members * kept
        counts, sums = members.sum(axis=1) + 1e-300, members @ self._values
        level = sums.sum(axis=0) ** 2 / counts.sum()
        between = np.maximum((sums**2 / counts[:, None]).sum(axis=0) - level, 0)
        total = np.einsum("i,ij,ij->j", members.sum(axis=0), self._values, self._values) - level
        ratios = between / (np.maximum(total - between, 0) + 0.01 * counts.sum())
        ordered, found = np.sort(ratios), [self.even_emphasis]
        for share in FOCUS:
            count = min(max(round(share * len(ratios)), FEWEST), len(ratios))
            focused = np.sqrt(ratios) * (ratios >= ordered[-count])
            found.append(focused / focused.sum() if focused.any() else self.even_emphasis)
        return np.array(found)

    @cached_property
    def _unseen_emphases(self) -> list[Floats]:
        return [self.emphases(fold.kept) for fold in self._folds.dealt]

    def _path(self, folds: list[Fold], emphases: list[Floats]) -> RidgePath:
        parts = []
        for fold, emphasis in zip(folds, emphases, strict=True):
            used = np.flatnonzero(emphasis) if emphasis.any() else np.arange(1)
            values = self._values.take(used, axis=1)
            values *= np.sqrt(emphasis[used])
            members = self._members * fold.kept if self._folds.grouped else self._members
            found = values, members, self._labels, LEVELS, fold.rows, self._folds.together
            parts.append(ridge_path(*found))
        scores, shifts = zip(*parts, strict=True)
        return RidgePath(in_order(folds, list(scores)), np.mean(shifts, axis=0))
