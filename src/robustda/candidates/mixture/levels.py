"""Points for the rare levels, which have no part in the mixture's shapes."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.data.levels import prior_rows
from robustda.data.schema import Schema
from robustda.heldout.folds import Fold, Folds, gathered


class LevelPoints:
    """A level's points for a class are the log of how much commoner the class is at that level."""

    def __init__(
        self, schema: Schema, shaping: Ints, rows: Block, unknown: Mask, worth: float
    ) -> None:
        self._width = len(schema.owners)
        self._rare = np.delete(np.arange(self._width), shaping)
        self._owners = schema.owners[self._rare]
        self._held = (rows.values[:, self._rare] == 1) & ~unknown[:, self._rare]
        self._members = (
            memberships(rows.labels, rows.labels.max() + 1) * rows.weights_or_ones * worth
        )

    def points(self, kept: Floats | float = 1.0) -> Floats:
        """(classes, columns), with none for the shaping columns."""
        members, points = self._members * kept, np.zeros((len(self._members), self._width))
        counts, sizes = members @ self._held, members.sum(axis=1) + 1e-9
        shares, prior = sizes[:, None] / sizes.sum(), prior_rows(counts, sizes, self._owners)
        # A level that one row alone has would give that row's class away.
        shown = np.count_nonzero(self._held[members.any(axis=0)], axis=0) > 1
        ratios = (counts / shares + prior) / (counts.sum(axis=0) + prior)
        points[:, self._rare] = np.log(ratios) * shown
        return points

    def held_out(self, folds: Folds) -> Floats:
        def scored(fold: Fold) -> Floats:
            return self.points(fold.kept)[:, self._rare] @ self._held[fold.rows].T

        return gathered(folds.dealt, scored)
