"""Columns that are mostly blank, for which EM would need hundreds of steps.

Each is regressed on the fuller columns in the rows that have it (Anderson, 1957). Its own effect
of class is kept only as far as those rows show it, so that a few cells cannot sway the rule.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter

# Up to this share of blanks, a few EM steps come close enough.
SPARSE = 0.35
# Ridges to choose from, as multiples of the number of rows.
RIDGES = np.array([1e-4, 1e-3, 0.01, 0.1, 0.3, 1.0, 10.0, 1e6])
# An effect of class is shrunk to nothing at this point of the F law. More is safer with few cells.
CLASS_EFFECT_LEVEL = 0.9
# With fewer degrees of freedom, the cells can agree within classes by chance, and show no effect.
LEAST_FREEDOM = 6
# A column keeps this share of its variance for its own, so that the covariance can be inverted.
LEAST_UNEXPLAINED = 1e-4


class _Regression(NamedTuple):
    slopes: Floats
    intercepts: Floats  # by class
    variance: float


def with_sparse_columns(estimate: Estimate, rows: Block, blank: Mask, unknown: Mask) -> Estimate:
    """A pooled estimate from filled rows, with such columns' part taken from those regressions."""
    shares, labels = blank.mean(axis=0), rows.labels
    if shares.max() <= SPARSE:
        return estimate
    order = np.argsort(shares, kind="stable")
    values, centres = rows.values.copy(), estimate.centres.copy()
    matrix = estimate.pooled.dense().copy()
    for place in np.flatnonzero(shares[order] > SPARSE).tolist():
        j, known = order[place], order[:place]
        gaps = unknown[:, j]
        seen = ~gaps & (rows.weights_or_ones > 0)
        if not seen.any():
            matrix[j, known] = matrix[known, j] = 0.0
            continue
        others = values[:, known]
        slopes, intercepts, variance = _regression(
            others[seen], values[seen, j], labels[seen], len(centres)
        )
        values[gaps, j] = others[gaps] @ slopes + intercepts[labels[gaps]]
        centres[:, j] = centres[:, known] @ slopes + intercepts
        products = matrix[known[:, None], known] @ slopes
        matrix[j, known] = matrix[known, j] = products
        matrix[j, j] = products @ slopes * (1 + LEAST_UNEXPLAINED) + variance
    scatter = DenseScatter(matrix, estimate.pooled.ridge)
    return estimate.changed(centres=centres, scatters=(scatter,))


def _regression(others: Floats, cells: Floats, labels: Ints, g: int) -> _Regression:
    """Ridge regression within classes, with the ridge chosen by generalised cross-validation."""
    from scipy.special import fdtri

    n, sizes = len(cells), np.bincount(labels, minlength=g)
    means = memberships(labels, g) / np.maximum(sizes, 1)[:, None]
    groups, slopes, used = np.count_nonzero(sizes), np.zeros(others.shape[1]), 0.0
    if others.size and n > groups + 2:
        left, lengths, right = np.linalg.svd(others - (means @ others)[labels], False)
        within = cells - (means @ cells)[labels]
        along, shares = within @ left, lengths**2 / (lengths**2 + n * RIDGES[:, None])
        squares = within @ within - (shares * (2 - shares)) @ along**2
        # Counting each slope for a little more than one keeps the choice from overfitting.
        spare = n - groups - 1.4 * shares.sum(axis=1)
        best = np.where(spare > 1, squares / spare**2, np.inf).argmin()
        slopes = (along * lengths / (lengths**2 + n * RIDGES[best])) @ right
        used = float(shares[best].sum())
    residuals = cells - others @ slopes
    level = residuals.mean()
    effects, freedom = np.where(sizes > 0, means @ residuals - level, 0.0), n - groups - used
    between, kept = sizes @ effects**2, 0.0
    if groups > 1 and freedom >= LEAST_FREEDOM and between > 0:
        noise = max((residuals - level) @ (residuals - level) - between, 0) / freedom
        chance = fdtri(groups - 1, freedom, CLASS_EFFECT_LEVEL) * (groups - 1) * noise
        kept = max(1 - chance / between, 0)
    residuals -= level + kept * effects[labels]
    variance = float(residuals @ residuals) / max(n - 1 - used - kept * (groups - 1), 1)
    return _Regression(slopes, level + kept * effects, variance)
