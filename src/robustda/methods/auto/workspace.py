"""The standardised sample on which the default fit makes its choices, and trial fits to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.distances import LeftOut, leave_one_out
from robustda.core.estimate import Estimate
from robustda.core.impute import expected_values, lost_products
from robustda.core.limits import Limits
from robustda.core.moments import block_estimate
from robustda.core.rows import Block
from robustda.core.scatter import DenseScatter, combine
from robustda.core.spread import LARGEST, NORMAL_MAD
from robustda.methods.shared.standardise import Standardised, own_span

# A cell this many robust deviations beyond every class is wild. Less repairs real tails; more
# leaves bad cells to cost their whole row.
WILD = 6.0
# A row is repaired if at most this share of its cells is wild, so never in under five columns:
# there the other cells are too few to vouch for it, and dropping such rows costs little.
REPAIRABLE = 0.2
# The ridge for judging rows, in standardised units: a floor, and a part that grows as the square
# of columns over rows. More ridge steadies the distances, and hides breaks in tight correlations.
LEAST_RIDGE = 0.002
WIDE_RIDGE = 2.0
# A class's scatter for judging rows borrows the pooled shape with this many rows per column.
BORROWED_ROWS = 5


class Trial(NamedTuple):
    """A fit to weighted rows, whose unknown cells have been filled in."""

    weights: Floats
    values: Floats
    estimate: Estimate
    left_out: LeftOut
    distances: Floats  # from the row's own class, leaving it out


class Workspace:
    """The sample in standardised units, with its blank and wild cells marked.

    In a wide table those cells are simply put at their class's median, and the rows are then
    rotated into their own span.
    """

    def __init__(self, sample: Block, counts: Floats, quadratic: bool, wide: bool) -> None:
        self.sample, self.quadratic, self.wide = sample, quadratic, wide
        self.labels, self.n_classes = sample.labels, len(counts)
        n, self.n_columns = sample.values.shape
        self.own = self.labels, np.arange(n)
        self.counts, self.sizes = counts, np.bincount(self.labels)
        self.log_priors = np.log(counts / counts.sum())
        self.standard = standard = Standardised(sample, self.n_classes)

        medians, reach = standard.spread.medians, WILD / NORMAL_MAD * standard.spread.class_steps
        self.limits = Limits.spanning(medians - reach, medians + reach, standard.spread)
        self.most_wild = int(REPAIRABLE * self.n_columns)
        self.marked = self.limits.outside(sample.values, self.most_wild) | np.isnan(sample.values)
        huge = (np.abs(sample.values) > LARGEST) & ~self.marked
        self.usable = ~np.asarray(huge.any(axis=1))
        self.unknown = self.marked if self.marked.any() and not wide else None

        self.residuals = np.where(self.marked, 0.0, standard.residuals)
        self.offsets = standard.offsets
        self.least_ridge = LEAST_RIDGE + WIDE_RIDGE * min(self.n_columns / n, 1) ** 2
        self.ridge = standard.slack + self.least_ridge
        if wide:
            rotated = own_span(np.concatenate([self.residuals, self.offsets]))
            self.residuals, self.offsets = rotated[:n], rotated[n:]
            self.ridge = np.full(len(rotated), self.least_ridge)
        self.values = self.residuals + self.offsets.take(self.labels, axis=0)

    def fit(self, weights: Floats, last: Trial | None = None) -> Trial:
        """Fit to the weighted rows, after filling their unknown cells from the last trial."""
        values, lost, weights = self.values, None, weights * self.usable
        if self.unknown is not None and last is not None:
            values = expected_values(last.estimate, values, self.labels, self.unknown)
            lost = lost_products(last.estimate, self.labels, self.unknown, weights)
        block = Block(values, self.labels, weights)
        estimate = block_estimate(block, self.n_classes, self.quadratic, False, lost)
        centres = np.where(estimate.counts[:, None] > 0, estimate.centres, self.offsets)
        estimate, influence = self._steadied(estimate, centres)
        left_out = leave_one_out(estimate, block, influence)
        return Trial(weights, values, estimate, left_out, left_out.distances[self.own])

    def _steadied(self, estimate: Estimate, centres: Floats) -> tuple[Estimate, Floats]:
        pooled = estimate.pooled.with_ridge(self.ridge)
        if not self.quadratic:
            influence = np.full((1, self.n_classes), 1 / max(estimate.freedom, 1))
            return Estimate(centres, (pooled,), estimate.counts), influence
        # Each class borrows the pooled shape at its own size, lest a narrow class's outliers hide
        # in the spread of a wide one.
        assert isinstance(pooled, DenseScatter)
        freedom, borrowed = estimate.class_freedom, BORROWED_ROWS * (self.n_columns + 2)
        traces = np.array(
            [np.vdot(pooled.inverse, s.dense()) for s in (*estimate.scatters, pooled)]
        )
        sizes = (freedom * traces[:-1] / max(traces[-1], 1e-9) + 1) / (freedom + 1)
        scatters = []
        for own, size, rows in zip(estimate.scatters, sizes, freedom, strict=True):
            blend = combine([own, pooled], np.array([rows, borrowed * size]) / (rows + borrowed))
            scatters.append(blend.with_ridge(self.ridge - self.least_ridge * max(1 - size, 0)))
        influence = (borrowed * sizes / max(estimate.freedom, 1))[:, None] + np.eye(self.n_classes)
        influence /= (freedom + borrowed)[:, None]
        return Estimate(centres, tuple(scatters), estimate.counts), influence

    def evidence(self, trial: Trial) -> Block:
        """The sample in its own units, with the trial's weights and its repairs."""
        medians, values = self.standard.spread.medians, self.sample.values
        if self.wide:
            values = np.where(self.marked, medians[self.labels], values)
        elif self.unknown is not None:
            values = np.where(
                self.unknown, trial.values * self.standard.scales + medians[0], values
            )
        return self.sample.weighted(trial.weights, values)

    def estimate(self, trial: Trial) -> Estimate:
        """The weighted means and covariances of the sample, in its own units and with no ridge."""
        lost = None
        if self.unknown is not None:
            lost = lost_products(trial.estimate, self.labels, self.unknown, trial.weights)
            lost *= np.outer(self.standard.scales, self.standard.scales)
        return block_estimate(self.evidence(trial), self.n_classes, self.quadratic, self.wide, lost)

    def in_original_units(self, trial: Trial) -> Estimate:
        """The trial's estimate, for judging rows that are not in the sample."""
        scales, estimate = self.standard.scales, trial.estimate
        if self.wide:
            estimate = self.estimate(trial)
            ridge = self.least_ridge * scales**2
            return estimate.changed(scatters=tuple(s.with_ridge(ridge) for s in estimate.scatters))
        centres = estimate.centres * scales + self.standard.spread.medians[0]
        scatters = tuple(scatter.in_units(scales) for scatter in estimate.scatters)
        return Estimate(centres, scatters, estimate.counts)
