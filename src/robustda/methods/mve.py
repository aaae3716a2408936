"""The minimum volume ellipsoid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.high_breakdown.concentration import nearest
from robustda.methods.shared.pooled_rows import Fit
from robustda.methods.shared.rejection import SubsetSearch
from robustda.methods.shared.search_sample import SearchSample
from robustda.methods.shared.subsets import candidates

# More steps give a slightly smaller ellipsoid, and nearly the same fit after reweighting.
STEPS = 10
# The part of a subset's weight that is spread evenly at each step, so that a row can join it.
EVEN = 0.05


@dataclass(frozen=True)
class MVE(SubsetSearch):
    """Find the smallest ellipsoid that covers h rows, placed at each class's centre, then reweight.

    The best candidates are tightened by Titterington's steps, which move weight to the rows on the
    ellipsoid's surface. The raw estimate is the mean and covariance of the rows covered.

    Parameters
    ----------
    support, quantile, reweightings : optional
        As for `MCD`.

    References
    ----------
    P. J. Rousseeuw (1985). Multivariate estimation with high breakdown point.

    D. M. Titterington (1978). Estimation of correlation coefficients by ellipsoidal trimming.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(MVE(support=0.75)).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "mve"
    gist = "the minimum volume ellipsoid"
    references = (
        "Rousseeuw, P. J. (1985). Multivariate estimation with high breakdown point. Mathematical "
        "Statistics and Applications B, 283-297.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated from the observations within the "
            f"minimum volume ellipsoid (Rousseeuw, 1985). {self._refinement()}"
        )

    def search(self, sample: SearchSample) -> Fit:
        sizes = sample.support(self.support)
        # More concentration would draw the candidates to the MCD's subset.
        found, h = candidates(sample, sizes, not self.reweightings, steps=1), int(sizes.sum())
        volumes = _log_volumes(sample, found.distances, found.log_determinants, h)
        chosen = volumes.argsort(kind="stable")[: 1 + len(volumes) // 10]
        distances, weights = found.distances[chosen], found.subsets[chosen].astype(float)
        least, best = volumes[chosen[0]], distances[0]
        for _ in range(0 if sample.crowded else STEPS):
            weights *= 1 + distances
            weights = weights / weights.sum(axis=1, keepdims=True) + EVEN / h
            weights *= nearest(distances, sample.slices, sizes)
            distances, determinants = sample.measure_all(weights)
            volumes = _log_volumes(sample, distances, determinants, h)
            if volumes.min() < least:
                least, best = volumes.min(), distances[volumes.argmin()]
        return sample.fit(nearest(best[None], sample.slices, sizes)[0].astype(float))


def _log_volumes(
    sample: SearchSample, distances: Floats, log_determinants: Floats, h: int
) -> Floats:
    """Twice the log volume of each ellipsoid, once it is stretched to cover h rows."""
    radii = np.maximum(np.partition(distances, h - 1)[:, h - 1], 1e-12)
    return (log_determinants + sample.dimension * np.log(radii)).round(8)
