"""What a rule makes of training rows that it is not allowed to have seen."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block, block_slices
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST
from robustda.core.densities import normal_densities
from robustda.core.distances import LeftOut, leave_one_out
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter


def scores_as_new(
    rule: Estimate, left_out: LeftOut, given: Floats, used: Block, limits: Limits | None
) -> Floats:
    """(classes, rows): leave-one-out log densities of rows as they were given.

    `left_out` is of the rows as the fit used them, with cells filled and repaired from their own
    class. No one does that for a new row. As at prediction, impossible cells play no part.
    """
    if rule.axes is not None:
        scatter = DenseScatter(rule.pooled.times(rule.axes) @ rule.axes.T)
        along = Estimate(rule.centres @ rule.axes.T, (scatter,), rule.counts)
        left_out = leave_one_out(along, used.with_values(used.values @ rule.axes.T))
    scores = left_out.log_densities
    if len(rows := _changed(given, used.values)):
        densities, cells = normal_densities(rule), given[rows]
        unused = np.isnan(cells) if limits is None else np.isnan(cells) | limits.outside(cells)
        if isinstance(rule.scatters[0], LowRankScatter):
            # The marginal of a wide row takes a solve of its own, and a neutral cell does as well.
            cells, unused = np.where(unused, densities.origin, cells), np.zeros_like(unused)
        scores[:, rows] += densities.partial_log_densities(cells, unused)
        scores[:, rows] -= densities.log_densities(used.values[rows])
    # A row whose squares overflow is far from every class, and says nothing of which.
    if not np.isfinite(scores.sum()):
        scores[:, ~np.isfinite(scores.sum(axis=0))] = 0.0
    return scores


def distances_as_new(rule: Estimate, left_out: LeftOut, given: Floats, used: Block) -> Floats:
    """The same rows' squared distances, in which every cell that is not blank counts."""
    distances = left_out.distances * unscaled(rule, used)
    if len(rows := _changed(given, used.values)):
        densities, cells, filled = normal_densities(rule), given[rows], used.values[rows]
        blank = np.isnan(cells)
        if isinstance(rule.scatters[0], LowRankScatter):
            cells, blank = np.where(blank, filled, cells), np.zeros_like(blank)
        distances[:, rows] += densities.finite_distances(cells, blank) - densities.distances(filled)
    return np.nan_to_num(distances, copy=False, nan=LARGEST).clip(0, LARGEST)


def _changed(given: Floats, used: Floats) -> Ints:
    return np.arange(0) if used is given else np.flatnonzero(row_counts(used != given))


def unscaled(estimate: Estimate, rows: Block) -> Floats | float:
    """How much further each row would be, had it not helped to set the columns' variances.

    A wide table's scatter leans on its diagonal, which a rank-one downdate leaves as it is.
    """
    crowding = rows.values.shape[1] / max(estimate.freedom, 1)
    if 4 * crowding <= 1:
        return 1.0
    variances, found = estimate.pooled.variances + 1e-300, []
    for at in block_slices(*rows.values.shape):
        some = rows.take(at)
        squares = (some.values - estimate.centres[some.labels]) ** 2 / variances
        rates = (some.weights_or_ones / max(estimate.freedom, 2))[:, None]
        without = squares * (1 - rates) / np.maximum(1 - rates * squares, 0.2)
        found.append(without.sum(axis=1) / squares.sum(axis=1))
    return np.nan_to_num(np.concatenate(found), nan=1.0) ** min(crowding, 1)
