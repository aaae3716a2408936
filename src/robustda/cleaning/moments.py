"""The classes' means and covariances, from rows as a screen leaves them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustda.cleaning.screen import Reading, Screen, Verdict
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.spread import NORMAL_MAD
from robustda.core.estimate import Estimate, Recorded
from robustda.core.moments import Weighed, block_estimate, block_moments
from robustda.core.rows import Rows


@dataclass(frozen=True, eq=False)
class Cleaner:
    """Repairs any rows of a table and weighs them, as its sample was.

    Attributes
    ----------
    trust
        From repaired values and labels, the chance that each label is right.
    balance
        By position, factors on the rows' weights that even out the groups.
    """

    screen: Screen
    reading: Reading
    trust: Callable[[Floats, Ints], Floats] | None = None
    balance: Floats | None = None

    def __call__(self, block: Block) -> Floats:
        return self.judged(block)[1]

    @np.errstate(all="ignore")
    def judged(self, block: Block) -> tuple[Verdict, Floats]:
        verdict = self.screen.verdict(block)
        weights = self.screen.weights(verdict, self.reading)
        if self.trust is not None:
            weights = np.where(weights, weights * self.trust(verdict.filled, block.labels), 0)
        return verdict, weights

    def cleaned(self, block: Block, verdict: Verdict, weights: Floats) -> Block:
        if self.balance is not None:
            weights = weights * self.balance[block.index]
        return block.weighted(weights, verdict.filled)

    def estimate(self, rows: Rows, by_class: bool) -> Estimate:
        """Of all the rows, in one pass."""
        if not rows.wide:
            return rows.reduce(partial(self._moments, by_class, rows.in_memory)).estimate(self)
        block = rows.collect()
        verdict, weights = self.judged(block)
        found = block_estimate(
            self.cleaned(block, verdict, weights), rows.n_classes, by_class, True
        )
        return found.changed(weigh=Recorded(weights) if rows.in_memory else self)

    def _moments(self, by_class: bool, record: bool, block: Block) -> Weighed:
        verdict, weights = self.judged(block)
        rows = self.cleaned(block, verdict, weights)
        moments = block_moments(rows, len(self.screen.cutoffs), by_class)
        lost = self.screen.lost_products(verdict, block.labels, rows.weights_or_ones, by_class)
        if lost is not None:
            moments = replace(moments, products=moments.products + lost)
        return Weighed(moments, [weights] if record else [])


def unflattened(estimate: Estimate, screen: Screen, sample: Block) -> Estimate:
    """With the variance that a column has lost to rejection, or to its blanks.

    A tied column keeps one step's worth, or its rarer levels would rule a class out for good. A
    column that is seen in few rows has a rough centre and rough slopes, so it gets variance on the
    scale of the whole column: a few cells can be close within classes by chance.
    """
    columns, spread, g = screen.columns, screen.spread, len(estimate.centres)
    varies = spread.ties < 1
    least = np.where(varies, spread.steps**2 / max(estimate.freedom, 10), 0.0)
    lacking = np.zeros(sample.values.shape[1])
    lacking[columns] = np.maximum(least - estimate.pooled.variances[columns], 0)
    if (blanks := np.isnan(sample.values).mean(axis=0)[columns]).any():
        whole = varies * (spread.steps / NORMAL_MAD) ** 2 + spread.medians.var(axis=0)
        roughness = np.minimum((g + 2) / np.maximum(len(sample) * (1 - blanks), 1), 1) * blanks
        lacking[columns] += blanks * whole * (1.0 if screen.diagonal else roughness)
    if not estimate.counts.all():
        centres = np.tile(screen.typical, (g, 1))
        centres[:, columns] = spread.medians
        kept = estimate.counts[:, None] > 0
        estimate = estimate.changed(centres=np.where(kept, estimate.centres, centres))
    if not lacking.any():
        return estimate
    return estimate.changed(scatters=tuple(s.scaled(1, lacking) for s in estimate.scatters))
