"""Fisher's canonical axes, and the distances between the classes' centres."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.scatter import squared_norms


class Canonical(NamedTuple):
    """Canonical scores are `(x - origin) @ scalings`, with unit pooled variance."""

    origin: Floats
    scalings: Floats
    eigenvalues: Floats  # between-class over within-class sum of squares, per axis


def canonical(estimate: Estimate) -> Canonical:
    """Fisher's axes, each signed so that the first class to lie off its zero is negative."""
    scatter, counts, (g, p) = estimate.pooled, estimate.counts, estimate.centres.shape
    origin = counts @ estimate.centres / counts.sum()
    gaps = estimate.centres - origin
    if estimate.axes is None:
        between = scatter.whiten(gaps) * np.sqrt(counts)[:, None]
        directions = np.linalg.svd(between, full_matrices=False)[2][: min(g - 1, p)]
        axes = scatter.coefficients(directions)
    else:
        lengths = np.sqrt(np.vecdot(scatter.times(estimate.axes), estimate.axes))
        axes = estimate.axes / lengths[:, None]
    centroids = gaps @ axes.T
    first = (np.abs(centroids) > 1e-6 * np.abs(centroids).max(axis=0)).argmax(axis=0)
    signs = np.where(centroids[first, np.arange(len(axes))] > 0, -1.0, 1.0)
    return Canonical(origin, axes.T * signs, counts @ centroids**2 / max(estimate.freedom, 1e-9))


def separations(estimate: Estimate) -> Floats:
    """The Mahalanobis distance between each pair of centres, under the pooled scatter."""
    fisher = canonical(estimate)
    centroids = (estimate.centres - fisher.origin) @ fisher.scalings
    return np.array([np.sqrt(squared_norms(centroids - centroid)) for centroid in centroids])
