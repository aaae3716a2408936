"""What a rule makes of training rows that it is not allowed to have seen."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST
from robustda.core.densities import Densities, normal_densities
from robustda.core.distance_tail import unscaled
from robustda.core.distances import LeftOut, leave_one_out
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter


def as_new_rows(
    rule: Estimate, left_out: LeftOut, sample: Block, evidence: Block, limits: Limits | None
) -> tuple[Floats, Floats]:
    """(classes, rows): leave-one-out log densities and squared distances of the sample as given.

    `left_out` is of the evidence, whose cells were filled and repaired from the row's own class.
    No one does that for a new row. As at prediction, impossible cells play no part in the log
    densities, but count in the distances.
    """
    distances = left_out.distances * unscaled(rule, evidence, 0.0)
    if rule.axes is not None:
        scatter = DenseScatter(rule.pooled.times(rule.axes) @ rule.axes.T)
        along = Estimate(rule.centres @ rule.axes.T, (scatter,), rule.counts)
        projected = Block(evidence.values @ rule.axes.T, evidence.labels, evidence.weights)
        left_out = leave_one_out(along, projected)
    scores = left_out.log_densities
    # A row whose squares overflow is far from every class, and says nothing of which.
    overflowed = ~np.isfinite(scores.sum(axis=0) + distances.sum(axis=0))
    if overflowed.any():
        scores, distances = (
            np.where(overflowed, 0.0, scores),
            np.where(overflowed, LARGEST, distances),
        )
    if evidence.values is sample.values:
        return scores, distances
    rows = np.flatnonzero(row_counts(evidence.values != sample.values))
    if not len(rows):
        return scores, distances
    densities, given, mended = normal_densities(rule), sample.values[rows], evidence.values[rows]
    blank = np.isnan(given)
    unused = blank if limits is None else blank | limits.outside(given)
    scored = given
    if isinstance(rule.scatters[0], LowRankScatter):
        # The marginal of a wide row takes a solve of its own, and a neutral cell does as well.
        scored, given = np.where(unused, densities.origin, given), np.where(blank, mended, given)
        blank = unused = np.zeros_like(blank)
    scores[:, rows] += gain_over_filled(densities, scored, unused, mended)
    distances[:, rows] += densities.finite_distances(given, blank) - densities.distances(mended)
    return scores, np.maximum(distances, 0)


def gain_over_filled(densities: Densities, given: Floats, unused: Mask, filled: Floats) -> Floats:
    """What takes the log densities of filled rows to those of the given rows' other cells."""
    return densities.partial_log_densities(given, unused) - densities.log_densities(filled)
