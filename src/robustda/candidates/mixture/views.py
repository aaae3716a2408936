"""The sample as the mixture's search sees it: the shaping columns, or their normal scores."""

from __future__ import annotations

import numpy as np

from robustda.candidates.mixture.subgroups import Memberships
from robustda.candidates.training import Training
from robustda.core.arrays import Floats
from robustda.core.classes import memberships
from robustda.core.columns.spread import FEW_TIES, class_slices
from robustda.core.mixtures.normal_scores import NormalScores

# A component's variance in a column is at least this, times the chance that two rows tie there.
TIE_FLOOR = 0.5


class SampleView:
    """In units of the spread within classes.

    Attributes
    ----------
    values, blind
        The rows with their unknown cells filled from their own class, and without their label.
    lost
        For each column, the share of its cells that were filled in.
    """

    def __init__(self, data: Training, ranked: bool = False) -> None:
        labels, columns, g = data.labels, data.screen.columns, len(data.counts)
        weights = data.rows.weights_or_ones
        self.labels, self.slices = labels, class_slices(labels, g)
        self._clumps = data.verdict.clumps
        self.unknown, filled = data.unknown[:, columns], data.rows.values.take(columns, axis=1)
        blind = data.screen.blind(data.verdict) if self.unknown.any() else filled
        seen = np.where(self.unknown, np.nan, filled)[weights > 0]
        self.ranks = NormalScores.of(seen) if ranked else None
        if self.ranks is not None:
            alike, filled = blind is filled, self.ranks.forward(filled)
            blind = filled if alike else self.ranks.forward(blind)
        self.origin = filled[weights.argmax()]
        members = memberships(labels, g) * (weights + 1e-12)
        gaps, shares = filled - self.origin, weights / weights.sum()
        means = members @ gaps / members.sum(axis=1, keepdims=True)
        between = means[labels] - shares @ gaps
        self.units = np.sqrt(shares @ (gaps - means[labels]) ** 2 + 0.01 * shares @ between**2)
        flat = self.units <= 1e-14 * np.abs(self.origin)
        self.units[flat] = np.maximum(np.abs(self.origin[flat]), 1)
        self.values = gaps / self.units
        self.blind = self.values if blind is filled else (blind - self.origin) / self.units
        self.lost = shares @ self.unknown
        ties = _tie_chances(seen)
        self.floor, self.continuous = TIE_FLOOR * ties, ties < FEW_TIES

    def clumps(self) -> Memberships:
        """A subgroup for the body of each class, and one for each of its clumps."""
        parts = (self._clumps[rows] for rows in self.slices)
        return [1.0 * (own == np.unique(own)[:, None]) for own in parts]


def _tie_chances(values: Floats) -> Floats:
    """For each column, the chance that two of its cells are equal."""
    ordered, n = np.sort(values.T), len(values)
    places = np.arange(1, n)
    starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), axis=1)
    return 2 * (places - starts).sum(axis=1) / np.maximum((ordered == ordered).sum(axis=1), 1) ** 2
