"""The sample as the search sees it: the columns themselves, or their normal scores."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import memberships
from robustda.core.columns.spread import FEW_TIES, class_slices
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.model.flexible.screening import Screened
from robustda.model.flexible.subgroups import Memberships

# A component's variance in a column is at least this, times the chance that two rows tie there.
TIE_FLOOR = 0.5


class SampleView:
    """The screened sample, as it is or as normal scores, in units of its spread within classes."""

    def __init__(
        self, screened: Screened, labels: Ints, n_classes: int, ranked: bool = False
    ) -> None:
        filled, blind, weights = screened.filled, screened.blind, screened.weights
        self.labels, self.slices = labels, class_slices(labels, n_classes)
        self.screened, self.ranks = screened, None
        seen = np.where(screened.unknown, np.nan, filled)[weights > 0]
        if ranked:
            self.ranks = NormalScores.of(seen)
            filled = self.ranks.forward(filled)
            blind = filled if blind is screened.filled else self.ranks.forward(blind)
        self.origin = filled[weights.argmax()]
        members = memberships(labels, n_classes) * (weights + 1e-12)
        gaps, shares = filled - self.origin, weights / weights.sum()
        means = members @ gaps / members.sum(axis=1, keepdims=True)
        between = means[labels] - shares @ gaps
        self.units = np.sqrt(shares @ (gaps - means[labels]) ** 2 + 0.01 * shares @ between**2)
        flat = self.units <= 1e-14 * np.abs(self.origin)
        self.units[flat] = np.maximum(np.abs(self.origin[flat]), 1)
        self.values = gaps / self.units
        self.blind = self.values if blind is filled else (blind - self.origin) / self.units
        self.lost = shares @ screened.unknown
        ties = _tie_chances(seen)
        self.floor, self.continuous = TIE_FLOOR * ties, ties < FEW_TIES

    def folds(self, count: int) -> Ints:
        """Rows dealt in turn, whatever their order and units. Copies stay together."""
        sizes = (
            self.values - self.screened.weights @ self.values / self.screened.weights.sum()
        ) ** 2
        keys = (sizes @ np.linspace(1, 2, sizes.shape[1])).astype(np.float32)
        order, folds = np.lexsort((keys, self.labels)), np.empty(len(keys), dtype=np.intp)
        folds[order] = np.r_[0, np.diff(keys[order]) != 0].cumsum() % count
        return folds

    def clumps(self) -> Memberships:
        """A subgroup for the body of each class, and one for each of its clumps."""
        clumps = self.screened.clumps
        return [1.0 * (clumps[r] == np.arange(clumps[r].max() + 1)[:, None]) for r in self.slices]

    def whole_classes(self) -> Memberships:
        """One subgroup for each class, without its clumps."""
        return [own[:1] for own in self.clumps()]


def _tie_chances(values: Floats) -> Floats:
    """For each column, the chance that two of its cells are equal."""
    ordered, n = np.sort(values.T), len(values)
    places = np.arange(1, n)
    starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), axis=1)
    return 2 * (places - starts).sum(axis=1) / np.maximum((ordered == ordered).sum(axis=1), 1) ** 2
