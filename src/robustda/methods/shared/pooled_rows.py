"""Standardised rows that share one scatter, and their distances under any weighting of them."""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.distances import LEAST_REMAINDER, own_distances
from robustda.core.estimate import Estimate, Recorded
from robustda.core.moments import weighted_estimate
from robustda.core.rows import Rows
from robustda.core.scatter import LowRankScatter, combine

# Added to weights, so that no class is left without a centre.
LEAST_WEIGHT = 1e-30
FAINT = 1e-12
# Steps on a table larger than its sample. They start from the sample's answer, so few are needed.
PASSES = 3
MOST_STEPS = 500
# Leave-one-out distances lower no objective, so steps by them need not settle.
CROWDED_STEPS = 10


class Fit(NamedTuple):
    """Row weights, and each row's squared distance under the weighted means and covariance.

    The covariance's divisor is the sum of the weights.
    """

    weights: Floats
    distances: Floats
    log_determinant: float


class PooledRows:
    """Standardised rows that are fitted by weighing them.

    Attributes
    ----------
    ridge
        Added to a covariance's diagonal when rows are judged by it.
    tied
        Whether the ridge holds slack for columns with many ties.
    crowded
        Whether there are few rows for the columns. A row then lies near any fit that it is part
        of, so its distance is taken from the fit without it, and put on a chi-square scale.
    dimension
        The degrees of freedom of a sound row's squared distance.
    copies
        For each row, how many go when it is left out: its repeats would hold the fit to it.
    stock
        The repeats of a stock row, such as a default entry, that fills much of a class.
    """

    dimension: int
    copies: Floats
    stock: Mask

    def __init__(
        self, rows: Rows, labels: Ints, counts: Floats, ridge: Floats, tied: bool, crowded: bool
    ) -> None:
        self.rows, self.labels, self.counts = rows, labels, counts
        self.ridge, self.tied, self.crowded = ridge, tied, crowded
        self.steps = CROWDED_STEPS if crowded else MOST_STEPS

    @cached_property
    def shares(self) -> Floats:
        """Each row's part in an average. Lone and stock rows say nothing of the spread."""
        lone = (self.rows.sizes == 1) & (self.rows.counts <= 1)
        shares = self.counts * ~(lone[self.labels] | self.stock) + LEAST_WEIGHT
        return shares / shares.sum()

    def median(self, values: Floats) -> float:
        if self.shares.min() == self.shares.max():
            ordered = np.sort(values)
            return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
        return float(np.quantile(values, 0.5, weights=self.shares, method="inverted_cdf"))

    def class_sums(self, values: Floats) -> Floats:
        return np.bincount(self.labels, self.counts * values, self.rows.n_classes).astype(float)

    def bounded(self, scale: float) -> float:
        """A factor on a fit's covariance, kept from following tied rows down to zero."""
        return 1.0 if self.crowded else max(scale, 1.0 if self.tied else 1e-3)

    def median_scale(self, distances: Floats) -> float:
        """The factor on the covariance that gives the distances a normal sample's median."""
        return self.median(distances) / chi2.quantile(0.5, self.dimension)

    def estimate(self, weights: Floats, centring: Floats | None = None) -> Estimate:
        """Weighted means and covariance. The means may have weights of their own."""
        total, g = self.counts.sum(), self.rows.n_classes
        found = self._moments(weights)
        scatter, centres = found.pooled.scaled((total - g) / total), found.centres
        if centring is not None:
            centres = self._moments(centring).centres
            gaps = (found.centres - centres) * np.sqrt(found.counts / total)[:, None]
            scatter = combine([scatter, LowRankScatter(gaps)], np.ones(2))
        return Estimate(centres, (scatter.with_ridge(self.ridge),), found.counts)

    def _moments(self, weights: Floats) -> Estimate:
        """Under weights that average 1, so that the divisor is the usual degrees of freedom."""
        weights = weights * (self.counts.sum() / (self.counts @ weights))
        # A column that is constant in the rows that count must come out with no variance at all.
        counted = weights > FAINT
        needed = (self.class_sums(counted.astype(float)) == 0)[self.labels]
        return weighted_estimate(self.rows, Recorded((weights + LEAST_WEIGHT) * (counted | needed)))

    def distances(self, estimate: Estimate) -> Floats:
        return np.concatenate(self.rows.reduce(partial(_distances, estimate)))

    def measure(self, weights: Floats, centring: Floats | None = None) -> Fit:
        """The fit under these weights, with plain distances even if the pool is crowded."""
        estimate = self.estimate(weights, centring)
        return Fit(weights, self.distances(estimate), estimate.pooled.log_determinant)

    def fit(self, weights: Floats, centring: Floats | None = None) -> Fit:
        return self.judged(self.measure(weights, centring))

    def judged(self, fit: Fit) -> Fit:
        if not self.crowded:
            return fit
        distances = self.left_out(fit)
        return fit._replace(distances=distances / max(self.median_scale(distances), 1e-9))

    def left_out(self, fit: Fit) -> Floats:
        """Each row's distance from the fit without it, by Sherman and Morrison's formula."""
        sums, own = self.class_sums(fit.weights), fit.weights * self.copies
        others = sums[self.labels] - own
        stretch = 1 + own / np.where(others > 1e-9 * own, others, np.inf)
        remainder = 1 - fit.distances * stretch * own / sums.sum()
        return stretch**2 * fit.distances / np.maximum(remainder, LEAST_REMAINDER)

    def keeping_half(self, kept: Floats, distances: Floats) -> Floats:
        """The rows kept, and the nearer half of any class that would lose more than half."""
        for k in np.flatnonzero(2 * self.class_sums(kept) < self.rows.counts):
            own = np.flatnonzero(self.labels == k)
            edge = np.quantile(distances[own], 0.5, weights=self.counts[own], method="inverted_cdf")
            kept[own] = distances[own] <= edge * (1 + 1e-9)
        return kept


def _distances(estimate: Estimate, block: Block) -> list[Floats]:
    return [own_distances(estimate, block.values, block.labels)]
