"""The frame of the scatter methods: search on a bounded sample, then refine on all rows."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.estimate import Estimate, Recorded
from robustda.core.moments import weighted_estimate
from robustda.core.rows import ArrayRows, Rows
from robustda.methods.base import Method
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search_sample import SearchSample
from robustda.progress import track

# Under a quadratic rule, a class with fewer rows keeps those that the pooled fit keeps.
LEAST_CLASS = 10
# Smaller weights are reported as 0, so that a row of 1e300 adds nothing to a weighted sum.
NEGLIGIBLE = 1e-4


class Weighting(NamedTuple):
    """A method's answer: its scatter is `factor` times the covariance under `weights`.

    `centring` weighs the rows for the centres, where that differs.
    """

    weights: Floats
    factor: float
    centring: Floats | None = None


class Search(Method):
    """A method that comes down to a weight for each row and a consistency factor."""

    #: The share of tied rows beyond which it would fit them alone, unless the column has slack.
    tolerated_ties: ClassVar[float] = 0.4

    @abstractmethod
    def search(self, sample: SearchSample) -> Fit:
        """The costly part, which finds the sound rows of the sample."""

    @abstractmethod
    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        """The steps from there. They are taken on the sample, and again on a larger table."""

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        return self._by_class(rows) if quadratic else self._pooled(rows)

    def _pooled(self, rows: Rows) -> Estimate:
        sample = SearchSample(rows, self.tolerated_ties)
        found = self.refine(sample, self.search(sample))
        if not sample.covers_table():
            pool, fit = sample.whole(sample.fit(found.weights))
            return _in_units(sample, pool, self.refine(pool, fit))
        estimate = _in_units(sample, sample, found)
        weights = np.empty(rows.n_rows)
        weights[sample.positions] = estimate.weigh(Block(sample.residuals, sample.labels))
        return estimate.changed(weigh=Recorded(weights))

    def _by_class(self, rows: Rows) -> Estimate:
        block, small = rows.collect(), (rows.counts < LEAST_CLASS) | (rows.sizes < 3)
        weights, parts = np.empty(len(block)), []
        pooled = self._pooled(rows) if small.any() else None
        for k in track(range(rows.n_classes), "Fitting classes"):
            own = block.take(block.labels == k)
            alone = ArrayRows(own.values, np.zeros_like(own.labels), 1, own.weights)
            if pooled is not None and small[k]:
                part = weighted_estimate(alone, Recorded(pooled.weigh(own)))
                part = part.changed(centres=pooled.centres[k, None])
            else:
                part = self._pooled(alone)
            weights[own.index] = part.weigh(alone.block)
            parts.append(part)
        return Estimate(
            np.concatenate([part.centres for part in parts]),
            tuple(part.pooled for part in parts),
            np.concatenate([part.counts for part in parts]),
            Recorded(weights),
        )


def _in_units(sample: SearchSample, pool: PooledRows, found: Weighting) -> Estimate:
    """The estimate in the table's own units. A typical row's weight is reported as 1."""
    standard, estimate = sample.standard, pool.estimate(found.weights, found.centring)
    weights = np.minimum(found.weights / max(pool.median(found.weights), 1e-9), 1)
    weights[weights < NEGLIGIBLE] = 0.0
    counts = pool.class_sums(weights)
    kept, g = counts.sum(), len(counts)
    if kept < g + 0.5 and weights.min() < 1:  # There are too few rows to set any aside.
        return _in_units(sample, pool, Weighting(np.ones(len(weights)), 1.0))
    # One sample's formulas allow for one centre. Leave-one-out scores, which matter most where
    # rows are few, take the scatter for a plain covariance.
    factor = (kept if pool.crowded else found.factor * (kept - 1)) / (kept - g)
    scatter = estimate.pooled.in_units(standard.scales * factor**0.5)
    if pool.crowded:
        scatter = scatter.with_ridge(min(sample.width_ridge, 1) * standard.scales**2)
    centres = standard.spread.medians + estimate.centres * standard.scales
    return Estimate(centres, (scatter,), counts, Recorded(weights))
