"""A core of each class that outliers cannot be in, grown out to all the rows that belong."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.cleaning.sparse_columns import with_sparse_columns
from robustda.core import chi2
from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST, NORMAL_MAD, Spread, lower_median, spread
from robustda.core.distances import LeavingOut
from robustda.core.estimate import Estimate
from robustda.core.high_breakdown.concentration import concentrate
from robustda.core.high_breakdown.standardise import Standardised
from robustda.core.high_breakdown.starts import starting_distances
from robustda.core.impute import expected_values, lost_products
from robustda.core.moments import block_estimate
from robustda.core.scatter import diagonal_scatter

# The share of each class in the core. The rest is the most that can be outliers.
CORE = 0.55
CONCENTRATION_STEPS, GROWTH_STEPS = 4, 6
# The first step out of the core goes only to this quantile, since the core's shape is rough.
FIRST_STEP = 0.9
# The cut-off is this many robust deviations above the median log distance, and at least this
# point of the chi-square law. Less trims real tails; more lets a near cluster in.
SPREADS, LEAST_LEVEL = 2.2, 0.999
# Until there is a core, a cell this many robust deviations beyond every class is left out.
WILD = 6.0
# Cells are blamed only if they are at most this share of their row.
REPAIRABLE = 0.2
# The ridge, in standardised units: a floor, and a part that grows as the square of columns over
# rows. More steadies the distances, and hides breaks in tight correlations.
LEAST_RIDGE, WIDE_RIDGE = 0.002, 2.0


class Core(NamedTuple):
    """Robust centres and a pooled scatter, with the sample's squared distances from its classes."""

    estimate: Estimate
    distances: Floats
    cutoff: float
    spread: Spread


def grown_core(sample: Block, n_classes: int, worth: float) -> Core:
    """From a sample that is sorted by class, whose rows are each `worth` that many."""
    space = _Workspace(sample, n_classes, worth)
    keep, estimate = space.first_rows(), None
    # Filled cells take a few fits to settle, even when the same rows are kept.
    least = 1 if space.unknown is None else 3
    for step in range(1, GROWTH_STEPS + 1):
        estimate, block = space.fit(keep, estimate)
        distances = LeavingOut(estimate, block).own
        cutoff = cutoff_for(distances[keep], chi2.quantile(LEAST_LEVEL, space.n_columns))
        within = (distances <= cutoff) & space.usable
        # In a tiny class each row puts the others out, which would leave nothing of its spread.
        within |= keep & (np.bincount(sample.labels, within) < 2)[sample.labels]
        if step >= least and (within == keep).all():
            break
        keep = within
    assert estimate is not None
    if space.unknown is not None:
        estimate = with_sparse_columns(estimate, block, np.isnan(sample.values), space.unknown)
    scales, columns = space.standard.scales, space.standard.spread
    centres = estimate.centres * scales + columns.medians[0]
    estimate = Estimate(centres, (estimate.pooled.in_units(scales),), estimate.counts)
    return Core(estimate, distances, cutoff, columns)


def diagonal_core(sample: Block, n_classes: int) -> Core:
    """Medians and median deviations alone, where the rows are too few to show correlations."""
    columns = spread(sample, n_classes)
    variances = (columns.steps / NORMAL_MAD) ** 2 + columns.slack
    counts = np.bincount(sample.labels, minlength=n_classes).astype(float)
    squares = (sample.values - columns.medians.take(sample.labels, axis=0)) ** 2 / variances
    distances = np.minimum(np.nan_to_num(squares, copy=False), (WILD + 2) ** 2).sum(axis=1)
    cutoff = cutoff_for(distances, 1.5 * lower_median(distances))
    estimate = Estimate(columns.medians, (diagonal_scatter(variances),), counts)
    return Core(estimate, distances, cutoff, columns)


def wild_limits(columns: Spread) -> Limits:
    reach = WILD / NORMAL_MAD * columns.class_steps
    return Limits.spanning(columns.medians - reach, columns.medians + reach, columns)


def cutoff_for(distances: Floats, least: float) -> float:
    logs = np.log(distances + 1e-9)
    median = float(_medians(logs))
    # A robust deviation is no guide past a decade: it then measures ties, not tails.
    deviation = min(float(_medians(np.abs(logs - median))) / NORMAL_MAD, 1.2)
    return max(float(np.exp(median + SPREADS * deviation)), least)


def _medians(distances: Floats) -> Floats:
    middle = distances.shape[-1] // 2
    return np.partition(distances, middle)[..., middle]


class _Workspace:
    """The sample in standardised units, with its blank and wild cells at their class's median."""

    def __init__(self, sample: Block, n_classes: int, worth: float) -> None:
        self.labels, self.n_classes = sample.labels, n_classes
        n, self.n_columns = sample.values.shape
        self.standard = standard = Standardised(sample, n_classes)
        crowding = min(self.n_columns / (n * worth), 1)
        self.ridge = standard.slack + LEAST_RIDGE + WIDE_RIDGE * crowding**2

        limits = wild_limits(standard.spread)
        self.unknown: Mask | None = None
        self.residuals, self.usable = standard.residuals, np.ones(n, dtype=bool)
        if not limits.inside(sample.values).all():
            self.blank = np.isnan(sample.values)
            marked = self.blank | limits.outside(sample.values, int(REPAIRABLE * self.n_columns))
            self.usable = ~np.asarray(((np.abs(sample.values) > LARGEST) & ~marked).any(axis=1))
            if marked.any():
                self.unknown, self.residuals = marked, np.where(marked, 0.0, standard.residuals)
        self.values = self.residuals + standard.offsets.take(self.labels, axis=0)

    def first_rows(self) -> Mask:
        """Concentration steps from the rows that all the starts call near, and one step outward.

        Running each start and keeping the lowest determinant would favour a tight clump of
        outliers.
        """
        starts, p = starting_distances(self.residuals), self.n_columns
        half = (starts.shape[1] + 1) // 2
        inner = np.partition(starts, half - 1)[:, :half].mean(axis=1, keepdims=True)
        start = (starts / (inner + 1e-9)).max(axis=0, keepdims=True)
        sizes = np.ceil(CORE * np.bincount(self.labels)).astype(int)
        core = concentrate(
            self.residuals, self.standard.slices, start, sizes, self.ridge, CONCENTRATION_STEPS
        )
        step = chi2.quantile(FIRST_STEP, p) / chi2.quantile(0.5, p)
        keep = core.subsets[0] | (core.distances[0] <= step * _medians(core.distances[0]))
        return keep & self.usable if self.usable[keep].any() else keep

    def fit(self, keep: Mask, last: Estimate | None) -> tuple[Estimate, Block]:
        """One EM step on the kept rows, and the rows as it filled them."""
        values, lost, weights = self.values, None, keep.astype(float)
        if self.unknown is not None and last is not None:
            values = expected_values(last, values, self.labels, self.unknown)
            lost = lost_products(last, self.labels, self.unknown, weights)
        elif self.unknown is not None:
            # Cells at their medians have no spread. Without this, a mostly blank column would
            # seem flat, and the rows that have it would be outliers.
            lost = np.diag(weights @ self.blank * (1 - self.standard.spread.ties))[None]
        block = Block(values, self.labels, weights)
        found = block_estimate(block, self.n_classes, False, False, lost)
        centres = np.where(found.counts[:, None] > 0, found.centres, self.standard.offsets)
        return Estimate(centres, (found.pooled.with_ridge(self.ridge),), found.counts), block
