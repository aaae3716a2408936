"""The minimum weighted covariance determinant."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.high_breakdown.concentration import nearest
from robustda.methods.shared.pooled_rows import Fit
from robustda.methods.shared.rejection import SubsetSearch
from robustda.methods.shared.search_sample import SearchSample
from robustda.methods.shared.subsets import candidates, finalists

STEPS = 30
# The steps end when none lowers a log determinant by this much.
TOLERANCE = 1e-5
# Weights are interpolated between this many ranks.
KNOTS = 64


@dataclass(frozen=True)
class MWCD(SubsetSearch):
    """As `MCD`, but within the subset a row's weight falls with the rank of its distance.

    A row at rank u, as a share of its class, weighs the chi-square quantile at 1 - u / 2. Rows at
    the subset's edge thus count least, which helps against outliers that are not far.

    Parameters
    ----------
    support, quantile, reweightings : optional
        As for `MCD`. The published estimator is the one without reweighting.

    References
    ----------
    E. Roelant, S. Van Aelst and G. Willems (2009). The minimum weighted covariance determinant
    estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(MWCD(support=0.75)).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "mwcd"
    gist = "the minimum weighted covariance determinant"
    references = (
        "Roelant, E., Van Aelst, S. and Willems, G. (2009). The minimum weighted covariance "
        "determinant estimator. Metrika 70, 177-204.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the minimum weighted covariance "
            f"determinant (Roelant, Van Aelst and Willems, 2009). {self._refinement()}"
        )

    def search(self, sample: SearchSample) -> Fit:
        from scipy.special import chdtri

        sizes = sample.support(self.support)
        distances = finalists(candidates(sample, sizes))
        knots = np.geomspace(1 / (len(sample.labels) + 1), 1, KNOTS)
        scores, volumes = chdtri(sample.dimension, knots / 2), np.full(len(distances), np.inf)
        for _ in range(STEPS):
            weights = np.interp(_ranks(distances, sample.slices), knots, scores)
            weights *= nearest(distances, sample.slices, sizes)
            before, (distances, volumes) = volumes, sample.measure_all(weights)
            if (before - volumes).max() < TOLERANCE:
                break
        return sample.fit(weights[volumes.round(8).argmin()])


def _ranks(distances: Floats, slices: list[slice]) -> Floats:
    """R / (n + 1) within each class. Rows that tie share the lowest of their ranks."""
    ranks = np.empty(distances.shape)
    for rows in slices:
        for start, own in enumerate(distances[:, rows]):
            ranks[start, rows] = (np.sort(own).searchsorted(own * (1 - 1e-9)) + 1) / (len(own) + 1)
    return ranks
