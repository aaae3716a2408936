"""Iterated reweighting with smooth weights, and the bisquare loss."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from robustda.core.arrays import Floats
from robustda.methods.shared.normal_constants import expectation, root
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search import Weighting

# The iteration ends when no weight moves by more than this share of the largest.
TOLERANCE = 1e-4
SCALE_STEPS = 50


def iterate(pool: PooledRows, fit: Fit, weigh: Callable[[Fit], Weighting]) -> Weighting:
    """Weigh the rows by a fit, and fit them by the weights, until the two agree."""
    found = weigh(fit)
    for _ in range(pool.steps):
        fit = pool.fit(found.weights, found.centring)
        found = weigh(fit)
        if np.abs(found.weights - fit.weights).max() < TOLERANCE * found.weights.max():
            break
    return found._replace(weights=fit.weights)


def bisquare_loss(squares: Floats) -> Floats:
    """Tukey's loss, from 0 to 1, of squared distances in units of the rejection point."""
    rest = np.maximum(1 - squares, 0)
    return 1 - rest * rest * rest


def bisquare_weights(squares: Floats) -> Floats:
    # The faint tail gives a centre to a class whose rows all lie beyond the rejection point.
    return np.maximum(1 - squares, 0) ** 2 + 1e-20 / (1 + squares)


@lru_cache(maxsize=256)
def rejection_point(breakdown: float, dimension: int) -> float:
    """The squared distance where the loss must level off to average `breakdown` at the normal."""

    def excess(point: float) -> float:
        return breakdown - expectation(lambda d: bisquare_loss(d / point), dimension)

    return root(excess, dimension, 4 * dimension / breakdown)


def m_scales(distances: Floats, breakdown: float, shares: Floats) -> Floats:
    """For each row of squared distances, the rejection point that gives that mean loss.

    `shares` are the weights of the mean.
    """
    middle = distances.shape[1] // 2
    points = np.maximum(np.partition(distances, middle)[:, middle], 1e-12) * (2.5 / breakdown)
    for _ in range(SCALE_STEPS):  # Newton's method on the logarithm, with bounded steps.
        squares = np.minimum(distances / points[:, None], 1)
        weights = (1 - squares) ** 2
        slopes = 3 * (weights * squares) @ shares
        steps = np.clip(
            (1 - weights @ shares + slopes / 3 - breakdown) / (slopes + 1e-9), -0.7, 0.7
        )
        points *= np.exp(steps)
        if np.abs(steps).max() < 1e-3:  # The error left is about the square of the last step.
            break
    return points
