"""The one place that deals with a singular covariance."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.estimate import Estimate
from robustda.core.scatter import LowRankScatter, Scatter

# Differences this small beside a column's size are rounding.
ROUNDING = 8 * np.finfo(float).eps
# A column that the others explain to one part in this many is collinear with them.
COLLINEAR = 1e10
# The variance, relative to the columns', given to a direction in which no class varies. Classes
# that differ there are separated all but surely, and half the digits are left for the rest.
TRACE = 1e-8
# The same for a direction in which one class has no spread but others do.
CLASS_TRACE = 1e-3


def varying_columns(variances: Floats, centres: Floats) -> Mask:
    """The columns that vary within some class by more than rounding."""
    return np.sqrt(variances) > ROUNDING * np.abs(centres).max(axis=0)


def regular_estimate(estimate: Estimate) -> Estimate:
    """The estimate with every scatter invertible, by the least ridge that makes it so.

    Parameters
    ----------
    estimate : Estimate

    Returns
    -------
    Estimate

    Examples
    --------
    The two columns here are copies of each other.

    >>> from robustda.methods import DenseScatter
    >>> singular = Estimate(np.eye(2), (DenseScatter(np.ones((2, 2))),), np.array([10, 10]))
    >>> regular_estimate(singular).pooled.distances(np.array([[1.0, 1.0]])).round(3).tolist()
    [1.0]
    """
    pooled = regular(estimate.pooled, estimate.centres, estimate.freedom)
    if estimate.quadratic:
        return estimate.changed(scatters=tuple(_like(s, pooled) for s in estimate.scatters))
    return estimate if pooled is estimate.pooled else estimate.changed(scatters=(pooled,))


def regular(scatter: Scatter, centres: Floats, freedom: float) -> Scatter:
    """The pooled scatter, with the least ridge that lets a rule be built on it.

    A constant column gets a variance so large that it plays no part. A column that is constant
    within classes, and a collinear one, get a trace. With fewer degrees of freedom than columns,
    the ridge is the share of the directions that the rows leave unmeasured.
    """
    variances = scatter.variances
    flat = ~varying_columns(variances, centres)
    if flat.any():
        size, span = np.abs(centres).max(axis=0), np.ptp(centres, axis=0)
        ridge = np.where(span > ROUNDING * size, TRACE * span**2, np.maximum(size, 1) ** 2)
        scatter = scatter.with_ridge(ridge * flat)
    if invertible(scatter):
        return scatter
    unmeasured = 1 - freedom / max(len(flat) - flat.sum(), 1)
    return scatter.with_ridge(scatter.ridge + max(unmeasured, TRACE) * variances)


def _like(scatter: Scatter, pooled: Scatter) -> Scatter:
    """One class's scatter with the pooled one's ridge, and more if it alone is singular."""
    scatter = scatter.with_ridge(pooled.ridge)
    if invertible(scatter, pooled.deviations):
        return scatter
    return scatter.with_ridge(pooled.ridge + CLASS_TRACE * pooled.variances)


def invertible(scatter: Scatter, deviations: Floats | None = None) -> bool:
    """Whether every column keeps some variance of its own, beside these deviations or its own."""
    own = scatter.deviations
    if not own.all():
        return False
    variances = (own if deviations is None else deviations) ** 2
    if isinstance(scatter, LowRankScatter):
        return bool(((scatter.diagonal + scatter.ridge) * COLLINEAR > variances).all())
    try:
        return bool((scatter.precisions * variances).max() < COLLINEAR)
    except np.linalg.LinAlgError:
        return False
