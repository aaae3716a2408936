"""Pooling, shrinkage and a penalty, for the scatter of any method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.rank import regular_estimate
from robustda.core.scatter import DenseScatter, Scatter, combine


class Regularised(NamedTuple):
    estimate: Estimate
    influence: Floats  # as `leave_one_out` takes it
    shrinkage: float
    pooling: float


def regularise(
    estimate: Estimate, shrinkage: float, pooling: float, penalty: Floats | None = None
) -> Regularised:
    """Blend the classes' scatters, shrink them towards a diagonal, and add the penalty.

    Pooling is Friedman's (1989): class k's cross-products get weight 1, and the other classes'
    the weight `pooling`. The penalty is Hastie, Buja and Tibshirani's (1995), added as it is.
    """
    scatters, pooled = estimate.scatters, estimate.pooled.variances
    influence = np.full((1, len(estimate.centres)), 1 / estimate.freedom)
    if estimate.quadratic:
        scatters, influence = _blended(estimate, pooling)
    if shrinkage:
        scatters = tuple(
            s.scaled(1 - shrinkage, shrinkage * diagonal_target(s.variances, pooled))
            for s in scatters
        )
    if penalty is not None:
        scatters = tuple(DenseScatter(s.dense() + penalty) for s in scatters)
    if scatters is not estimate.scatters:
        estimate = estimate.changed(scatters=scatters)
    return Regularised(regular_estimate(estimate), influence * (1 - shrinkage), shrinkage, pooling)


def _blended(estimate: Estimate, pooling: float) -> tuple[tuple[Scatter, ...], Floats]:
    """Each class's blend, and the coefficient in it of each class's cross-products."""
    own, total = estimate.class_freedom, estimate.class_freedom.sum()
    levels = np.where(own > 0, pooling, 1.0)  # A single row has no scatter of its own.
    divisors = (1 - levels) * own + levels * total
    weights = np.column_stack([(1 - levels) * own, levels * total]) / divisors[:, None]
    pairs = zip(estimate.scatters, weights, strict=True)
    scatters = tuple(combine([scatter, estimate.pooled], pair) for scatter, pair in pairs)
    return scatters, (levels[:, None] + np.diag(1 - levels)) / divisors[:, None]


def diagonal_target(variances: Floats, pooled: Floats) -> Floats:
    """The pooled variances at these ones' overall size. A small class's own are too noisy."""
    if np.array_equal(variances, pooled) or not pooled.any():
        return pooled
    return pooled * np.mean(variances[pooled > 0] / pooled[pooled > 0])
