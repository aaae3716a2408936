"""The standardised sample on which the default fit makes its choices, and trial fits to it."""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.classes import expansion, memberships
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST, NORMAL_MAD
from robustda.core.densities import normal_densities
from robustda.core.distances import LeavingOut
from robustda.core.estimate import Estimate
from robustda.core.held_out import gain_over_filled
from robustda.core.high_breakdown.standardise import Standardised, own_span
from robustda.core.impute import expected_values, lost_products
from robustda.core.moments import block_estimate
from robustda.core.scatter import DenseScatter, combine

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
    left_out: LeavingOut
    distances: Floats  # from the row's own class, leaving it out


class Workspace:
    """The sample in standardised units, with its blank and wild cells marked.

    In a wide table those cells are simply put at their class's median, and the rows are then
    rotated into their own span. `ignored` rows play no part in their class's median and spread.
    """

    def __init__(
        self,
        sample: Block,
        counts: Floats,
        quadratic: bool,
        wide: bool,
        ignored: Mask | None = None,
    ) -> None:
        self.ignored = ignored
        self.sample, self.quadratic, self.wide = sample, quadratic, wide
        self.labels, self.n_classes = sample.labels, len(counts)
        n, self.n_columns = sample.values.shape
        self.counts, self.sizes = counts, np.bincount(self.labels)
        self.log_priors = np.log(counts / counts.sum())
        self.expansion = expansion(self.labels, counts)
        self.standard = standard = Standardised(sample, self.n_classes, ignored)
        self.blank = np.isnan(sample.values)
        self.most_wild = int(REPAIRABLE * self.n_columns)
        self.least_ridge = LEAST_RIDGE + WIDE_RIDGE * min(self.n_columns / n, 1) ** 2
        self.ridge = standard.slack + self.least_ridge
        medians, reach = standard.spread.medians, WILD / NORMAL_MAD * standard.spread.class_steps
        limits = Limits.spanning(medians - reach, medians + reach, standard.spread)
        wild = limits.outside(sample.values, self.most_wild)
        self._mark(limits.over_subgroups(sample, wild, medians))

    def _mark(self, limits: Limits) -> None:
        self.limits, values = limits, self.sample.values
        self.wild = limits.outside(values, self.most_wild)
        self.marked = self.wild | self.blank
        self.usable = ~np.asarray(((np.abs(values) > LARGEST) & ~self.marked).any(axis=1))
        self.unknown: Mask | None = self.marked if self.marked.any() and not self.wide else None
        self.residuals: Floats = np.where(self.marked, 0.0, self.standard.residuals)
        self.offsets = self.standard.offsets
        if self.wide:
            rotated = own_span(np.concatenate([self.residuals, self.offsets]))
            self.residuals, self.offsets = rotated[: len(values)], rotated[len(values) :]
            self.ridge = np.full(len(rotated), self.least_ridge)
        self.values = self.residuals + self.offsets.take(self.labels, axis=0)

    def with_real_tails(self) -> Workspace:
        """The same sample, in which no cell is wild that an unbroken tail leads up to."""
        if not self.wild.any():
            return self
        wider = copy(self)
        wider._mark(self.limits.along_tails(self.sample.values, self.standard.spread.medians))
        return wider

    def unrepaired(self, trial: Trial) -> Trial:
        """The trial with its wild cells as they were given, and only its blanks filled."""
        if not self.wild.any():
            return trial
        given = self.standard.residuals + self.offsets[self.labels]
        return trial._replace(values=np.where(self.wild, given, trial.values))

    def log_densities(
        self, trial: Trial, rows: slice | Ints, marks: Workspace | None = None
    ) -> Floats:
        """Of those rows, left out, on the cells not marked here or, if given, in `marks`."""
        marks, scores = marks or self, trial.left_out.of(rows).log_densities
        if self.unknown is not None or marks.unknown is not None:
            odd = np.flatnonzero(row_counts(self.marked[rows] | marks.marked[rows]))
            at = np.arange(len(self.labels))[rows][odd]
            parts = marks.values[at], marks.marked[at], trial.values[at]
            scores[:, odd] += gain_over_filled(normal_densities(trial.estimate), *parts)
        return scores

    def fit(self, weights: Floats, last: Trial | None = None) -> Trial:
        """Fit to the weighted rows, after filling their unknown cells from the last trial."""
        values, lost, weights = self.values, None, weights * self.usable
        if self.unknown is not None and last is not None:
            values = expected_values(last.estimate, values, self.labels, self.unknown)
            lost = lost_products(last.estimate, self.labels, self.unknown, weights)
        elif self.unknown is not None:
            # Cells at their medians have no spread. Without this, a mostly blank column would
            # seem flat, and the rows that have it would be outliers.
            members = memberships(self.labels, self.n_classes) if self.quadratic else True
            counts = np.atleast_2d(members * weights) @ self.blank
            lost = (counts * (1 - self.standard.spread.ties))[:, None] * np.eye(self.n_columns)
        block = Block(values, self.labels, weights)
        estimate = block_estimate(block, self.n_classes, self.quadratic, False, lost)
        centres = np.where(estimate.counts[:, None] > 0, estimate.centres, self.offsets)
        estimate, influence = self._steadied(estimate, centres)
        left_out = LeavingOut(estimate, block, influence)
        return Trial(weights, values, estimate, left_out, left_out.own)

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
