"""The choices made on the sample, applied to every row of a larger table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits
from robustda.core.densities import Densities, normal_densities
from robustda.core.distances import own_distances
from robustda.core.estimate import Estimate, Recorded
from robustda.core.impute import expected_values, lost_products
from robustda.core.moments import Weighed, block_estimate, block_moments
from robustda.core.rows import Rows
from robustda.methods.auto.labels import LabelNoise
from robustda.methods.auto.screen import Screen
from robustda.methods.auto.tails import Taper


@dataclass(frozen=True, eq=False)
class Cleaner:
    """Repairs rows and weighs them, by their distance under the judge and by their label."""

    judge: Estimate
    limits: Limits
    most_wild: int
    taper: Taper
    screen: Screen | None
    noise: LabelNoise | None

    def __call__(self, block: Block) -> Floats:
        return self._clean(self._rule(), block)[1]

    def _rule(self) -> Densities:
        return normal_densities(self.judge)

    @np.errstate(all="ignore")
    def _clean(self, rule: Densities, block: Block) -> tuple[Floats, Floats, Ints, Mask]:
        """The repaired values, the weights, the repaired rows that count, and their gaps."""
        values, labels = block.values, block.labels
        distances = own_distances(self.judge, values, labels)
        # A wild cell in a row that is within the cut-off does no harm, and is left.
        rows = np.flatnonzero(~(distances <= self.taper.cutoff))
        odd = values.take(rows, axis=0)
        gaps = np.isnan(odd) | self.limits.outside(odd, self.most_wild)
        fixable = np.flatnonzero(row_counts(gaps))
        rows, gaps = rows[fixable], gaps.take(fixable, axis=0)
        filled = expected_values(self.judge, odd.take(fixable, axis=0), labels[rows], gaps)
        distances[rows] = own_distances(self.judge, filled, labels[rows])
        weights = self.taper.weights(distances, labels)
        if self.screen is not None:
            weights *= self.screen.passes(values, labels)
        kept = weights[rows] > 0
        if kept.any():
            values = values.copy()
            values[rows] = filled
        if self.noise is not None:
            weights = np.where(
                weights, weights * self.noise.right(rule.log_densities(values), labels), 0
            )
        return values, weights, rows[kept], gaps[kept]

    def _moments(self, rule: Densities, record: bool, block: Block) -> Weighed:
        values, weights, rows, gaps = self._clean(rule, block)
        cleaned = block.weighted(weights, values)
        moments = block_moments(cleaned, len(self.judge.centres), self.judge.quadratic)
        if len(rows) and cleaned.weights is not None:
            lost = lost_products(self.judge, block.labels[rows], gaps, cleaned.weights[rows])
            moments = replace(moments, products=moments.products + lost)
        return Weighed(moments, [weights] if record else [])

    def estimate(self, rows: Rows) -> Estimate:
        """The weighted means and covariances of all the rows, in one pass."""
        if rows.wide:
            block = rows.collect()
            values, weights, *_ = self._clean(self._rule(), block)
            cleaned = block.weighted(weights, values)
            estimate = block_estimate(cleaned, rows.n_classes, self.judge.quadratic, wide=True)
            return estimate.changed(weigh=Recorded(weights) if rows.in_memory else self)
        return rows.reduce(partial(self._moments, self._rule(), rows.in_memory)).estimate(self)
