"""What a rule makes of training rows that it is not allowed to have seen."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import row_counts
from robustda.core.densities import normal_densities
from robustda.core.distance_tail import unscaled
from robustda.core.distances import leave_one_out
from robustda.core.estimate import Estimate
from robustda.core.limits import Limits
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
        without_filled(rule, log_densities, rows.values, unknown, rows.values, unknown)
        densities, values, blank = normal_densities(rule), rows.values[filled], unknown[filled]
        added = densities.distances(values) - densities.distances(values, blank)
        distances[:, filled] = np.maximum(distances[:, filled] - added, 0)
    return log_densities, distances


def as_new_rows(
    rule: Estimate, sample: Block, evidence: Block, influence: Floats, limits: Limits | None
) -> tuple[Floats, Floats]:
    """`left_out_scores` of the sample as it was given, since no one repairs a new row's cells.

    As at prediction, impossible cells play no part in the log densities, but count in distances.
    """
    unknown = None if evidence.values is sample.values else evidence.values != sample.values
    log_densities, distances = left_out_scores(rule, evidence, influence, unknown)
    distances = distances * unscaled(rule, evidence, 0.0)
    if unknown is None:
        return log_densities, distances
    rows = np.flatnonzero(row_counts(unknown & ~np.isnan(sample.values)))
    if len(rows):
        densities, given, mended = (
            normal_densities(rule),
            sample.values[rows],
            evidence.values[rows],
        )
        blank = np.isnan(given)
        unused = blank if limits is None else blank | limits.outside(given)
        log_densities[:, rows] += densities.partial_log_densities(given, unused)
        log_densities[:, rows] -= densities.partial_log_densities(mended, unknown[rows])
        distances[:, rows] += densities.distances(
            densities.residuals(given, blank) + densities.origin, blank
        )
        distances[:, rows] -= densities.distances(mended, unknown[rows])
    return log_densities, distances


def without_filled(
    rule: Estimate, scores: Floats, filled: Floats, changed: Mask, given: Floats, blank: Mask
) -> Floats:
    """Move the log densities of filled rows, in place, to those of the given rows' known cells."""
    rows, densities = np.flatnonzero(row_counts(changed)), normal_densities(rule)
    scores[:, rows] += densities.partial_log_densities(given[rows], blank[rows])
    scores[:, rows] -= densities.log_densities(filled[rows])
    return scores
