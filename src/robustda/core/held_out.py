"""What a rule makes of training rows that it is not allowed to have seen."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import row_counts
from robustda.core.densities import normal_densities
from robustda.core.distances import leave_one_out
from robustda.core.estimate import Estimate
from robustda.core.rows import Block
from robustda.core.scatter import DenseScatter


def left_out_scores(
    rule: Estimate, rows: Block, influence: Floats, unknown: Mask | None = None
) -> tuple[Floats, Floats]:
    """(classes, rows): leave-one-out log densities, and squared distances.

    The `unknown` cells were filled from the row's own class, so what they add is taken off again.
    """
    left_out = leave_one_out(rule, rows, influence)
    distances = left_out.distances
    if rule.axes is not None:
        scatter = DenseScatter(rule.pooled.times(rule.axes) @ rule.axes.T)
        along = Estimate(rule.centres @ rule.axes.T, (scatter,), rule.counts)
        left_out = leave_one_out(along, Block(rows.values @ rule.axes.T, rows.labels, rows.weights))
    log_densities = -0.5 * (left_out.distances + left_out.log_determinants)
    if unknown is not None and len(filled := np.flatnonzero(row_counts(unknown))):
        densities, values, blank = normal_densities(rule), rows.values[filled], unknown[filled]
        log_densities[:, filled] += densities.partial_log_densities(values, blank)
        log_densities[:, filled] -= densities.log_densities(values)
        added = densities.distances(values) - densities.distances(values, blank)
        distances[:, filled] = np.maximum(distances[:, filled] - added, 0)
    return log_densities, distances
