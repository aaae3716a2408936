"""Concentration steps (Rousseeuw and Van Driessen, 1999), pooled, for several starts at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.scatter import squared_norms, upper_inverse


class Concentrated(NamedTuple):
    """For each start: its subset, every row's squared distance from it, and its log volume."""

    subsets: Mask
    distances: Floats
    log_determinants: Floats


def nearest(distances: Floats, slices: list[slice], sizes: Ints) -> Mask:
    """That many nearest rows of each class, and any that tie with the last, whatever the order."""
    subsets = np.empty(distances.shape, dtype=bool)
    for rows, size in zip(slices, sizes.tolist(), strict=True):
        part = distances[:, rows]
        edge = np.partition(part, size - 1)[:, size - 1, None]
        np.less_equal(part, edge * (1 + 1e-9) + 1e-12, out=subsets[:, rows])
    return subsets


def subset_fits(
    residuals: Floats, slices: list[slice], weights: Floats, ridge: Floats
) -> tuple[Floats, Floats]:
    """Distances and log determinants under the means and pooled covariance of weighted rows.

    `weights` is (starts, rows), and `ridge` is added to each covariance's diagonal.
    """
    centred = np.empty((len(weights), *residuals.shape))
    for rows in slices:
        part = weights[:, rows]
        means = part @ residuals[rows] / part.sum(axis=1)[:, None]
        np.subtract(residuals[rows], means[:, None], out=centred[:, rows])
    freedom = np.maximum(weights.sum(axis=1) - len(slices), 1)
    scatters = (centred.mT * (weights / freedom[:, None])[:, None]) @ centred + np.diag(ridge)
    factors = np.linalg.cholesky(scatters)
    volumes = 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return squared_norms(centred @ upper_inverse(factors.mT)), volumes


def concentrate(
    residuals: Floats,
    slices: list[slice],
    distances: Floats,
    sizes: Ints,
    ridge: Floats,
    steps: int,
) -> Concentrated:
    """From (starts, rows) distances, refit to the nearest rows until nothing changes."""
    subsets = nearest(distances, slices, sizes)
    while True:
        distances, volumes = subset_fits(residuals, slices, subsets.astype(float), ridge)
        steps -= 1
        if not steps or ((following := nearest(distances, slices, sizes)) == subsets).all():
            return Concentrated(subsets, distances, volumes)
        subsets = following
