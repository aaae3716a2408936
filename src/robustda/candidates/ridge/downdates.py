"""Leave-one-out scores of the linear rule at many ridge levels, from one eigendecomposition."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.scatter import squared_norms

# Directions with less than this share of the largest one's variance are rounding error.
ROUNDING = 1e-13


class RidgePath(NamedTuple):
    """What each ridge level makes of rows that took no part in the fit.

    Attributes
    ----------
    scores
        (levels, classes, rows): log densities, less each row's mean.
    shifts
        (levels, classes): what the scores add to the plain rule's. A centre is off by its sampling
        error in every column, so a small class would seem further from every row than it is.
    """

    scores: Floats
    shifts: Floats


class _OnAxes(NamedTuple):
    """Residuals and centres on the scatter's axes, and their products off those axes."""

    variances: Floats
    rows: Floats
    centres: Floats
    row_row: Floats
    centre_row: Floats
    centre_centre: Floats


def ridge_path(
    values: Floats, members: Floats, labels: Ints, levels: Floats, rows: Ints, copies: Floats
) -> RidgePath:
    """Those rows' scores under W + level * I, where W is the within-class sum of squares.

    Leaving out a row and its copies, with the residual r, takes c r r' from W, and Sherman and
    Morrison give the rest.
    """
    counts, weights = members.sum(axis=1), members.sum(axis=0)
    centres = members @ values / counts[:, None]
    span = _span(values - centres[labels], centres - centres.mean(axis=0), weights)
    inverse, ridge = 1 / (span.variances + levels[:, None]), levels[:, None, None]
    pulls = span.centres * inverse[:, None, :]
    near = inverse @ (span.rows**2).T + span.row_row / levels[:, None]
    towards = pulls @ span.rows[rows].T + span.centre_row[:, rows] / ridge
    between = pulls @ span.centres.T + span.centre_centre / ridge

    taken = weights * copies
    others = counts[labels] - taken
    others[others < 1e-9 * taken] = 0.0
    stretch = np.where(others > 0, counts[labels] / np.maximum(others, 1e-300), 1.0)
    gain = taken * stretch / np.maximum(1 - taken * stretch * near, 1e-12)
    noise = (near + near**2 * gain) * stretch @ weights / weights.sum()

    own, each, near = labels[rows], np.arange(len(rows)), near[:, None, rows]
    lengths = between.diagonal(axis1=1, axis2=2)
    cross = near + towards[:, None, own, each] - towards
    apart = lengths[:, None, own] + lengths[:, :, None] - 2 * between[:, :, own]
    distances = 2 * cross - near + apart + cross**2 * gain[:, None, rows]
    distances[:, own, each] *= stretch[rows] ** 2

    squares, left = members**2 @ copies, members[:, rows] * copies[rows]
    rest = counts[:, None] - left
    errors = np.where(rest > 0, (squares[:, None] - left**2) / np.maximum(rest, 1e-100) ** 2, 0)
    scores = 0.5 * (noise[:, None, None] * errors - distances)
    scores[:, :, others[rows] <= 0] = 0.0  # The only row of a class cannot be held out.
    shifts = 0.5 * noise[:, None] * squares / counts**2
    return RidgePath(scores - scores.mean(axis=1, keepdims=True), shifts)


def _span(residuals: Floats, centres: Floats, weights: Floats) -> _OnAxes:
    (n, p), g, roots = residuals.shape, len(centres), np.sqrt(weights)[:, None]
    if p <= n:
        weighted = residuals * roots
        variances, axes = np.linalg.eigh(weighted.T @ weighted)
        nothing = np.zeros(n), np.zeros((g, n)), np.zeros((g, g))
        return _OnAxes(np.maximum(variances, 0), residuals @ axes, centres @ axes, *nothing)
    gram, products = residuals @ residuals.T, centres @ residuals.T
    variances, axes = np.linalg.eigh(gram * roots * roots.T)
    real = variances > ROUNDING * max(variances[-1], 1e-300)
    axes = axes[:, real] * roots / np.sqrt(variances[real])
    rows, places = gram @ axes, products @ axes
    outside = weights == 0
    return _OnAxes(
        variances[real],
        rows,
        places,
        np.maximum(gram.diagonal() - squared_norms(rows), 0) * outside,
        (products - places @ rows.T) * outside,
        centres @ centres.T - places @ places.T,
    )
